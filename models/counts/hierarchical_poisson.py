"""Event rates of many groups that share an unknown Gamma distribution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes import priors
from veribayes.analytic.distributions import Distribution, Gamma
from veribayes.analytic.distributions.discrete import poisson
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.gamma_poisson import (
    GammaPoissonLikelihood,
    hierarchical_poisson_posterior,
)
from veribayes.analytic.posteriors.default_priors import poisson_mean
from veribayes.analytic.rankings.effects import Records
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.arguments import (
    DefaultedNumbers,
    Labels,
    Numbers,
    PriorOf,
    column,
    prior_option,
)
from veribayes.models.assumptions import BUDGET, Layer
from veribayes.models.base import Clean, group_labels
from veribayes.models.counts.summed import SummedCounts
from veribayes.models.forms import Form
from veribayes.models.geometry import hierarchies as geometry
from veribayes.models.joint import hierarchies as joint
from veribayes.models.reduced import hierarchies as reduced


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalPoisson(SummedCounts):
    """Event rates of many groups, each shrunk towards the others.

    ::

        mean ~ Gamma(1/2, with a mean ten times the largest rate of a group with events)
        1/√shape ~ half-Cauchy(1)
        rate_j ~ Gamma(shape, shape / mean)
        counts_j ~ Poisson(rate_j · exposure_j)

    1/√shape is the rates' coefficient of variation. The shape has no posterior mean, so read its
    median. With `frequencies`, a row stands for that many groups, and `rate` is that of one of
    them. `exact().predictive()` is a new group's rate, and `predictive(exposure=5)` its count.
    With `group=`, both are of a group in the data.

    Examples
    --------
    >>> from veribayes import datasets
    >>> claims = datasets.load("insurance_claims")
    >>> exact = HierarchicalPoisson(claims["claims"], frequencies=claims["policyholders"]).exact()
    >>> exact["rate"].mean().values[:4].round(2)
    array([0.16, 0.4 , 0.63, 0.86])
    """

    counts: Numbers = column("counts", "events in each group")
    exposure: DefaultedNumbers = column(
        "numbers", "each group's time or size at risk; 1 by default", None
    )
    groups: Labels = column("labels", "each group's name", None)
    frequencies: DefaultedNumbers = column(
        "counts", "for a frequency table: the groups like each row", None
    )
    mean_prior: PriorOf[priors.Gamma] = prior_option(
        None, "of the mean rate: gamma(shape, rate); a wide one by default", priors.Gamma
    )
    spread_prior: PriorOf[priors.Spread] = prior_option(
        "half-cauchy(1)",
        "of 1/sqrt(shape): half-normal(scale) or half-cauchy(scale)",
        *priors.PROPER_SPREADS,
    )

    about = "Event rates of many groups, each shrunk towards the others"
    equations = ("rate_j ~ Gamma(shape, shape / mean)", "counts_j ~ Poisson(rate_j · exposure_j)")
    glossary = {
        "mean": "average rate",
        "rate": "each group's rate",
        "shape": "how alike the groups are",
    }
    observed_name, reduction, size_name = "counts", "exposure", "exposure"
    effect_name, case_mix_columns = "rate", ("counts", "exposure")
    mean_name, spread_name, spread_power = "mean", "shape", -0.5

    def _clean(self) -> Clean:
        data = self._columns("counts", "exposure", "groups", "frequencies")
        counts, ones = data.counts("counts"), np.ones(len(data))
        exposure = ones if self.exposure is None else data.numbers("exposure")
        data.require("exposure", exposure >= 0, "not be negative")
        data.require(
            "exposure", (exposure > 0) | (counts == 0), "be above zero where there are events"
        )
        frequencies = ones if self.frequencies is None else data.counts("frequencies")
        data.require("frequencies", frequencies > 0, "be at least 1")
        if not exposure.any():
            raise InputError("exposure is zero in every row, so the data say nothing about rates.")
        mean_prior = self.mean_prior or poisson_mean(counts, exposure)
        return {
            "counts": counts,
            "exposure": exposure,
            "groups": group_labels(data.labels("groups")),
            "frequencies": frequencies,
            "mean_prior": mean_prior,
        }

    def _check(self) -> None:
        super()._check()
        if self._frequency_table and self.dispersion > 1:
            raise InputError("dispersion is for sums of rows, and not for a frequency table.")

    @property
    def _effect_in_words(self) -> str:
        rate = self.named("counts", "rate of {}", "rate")
        return rate + self.named("exposure", " per unit of {}")

    def answer(self, summary: pd.DataFrame) -> str:
        table = f" The table has {self.frequencies.sum():,.0f} groups in {len(self.counts):,} rows."
        return super().answer(summary) + (table if self._frequency_table else "")

    def population(self, values: dict[str, Array]) -> Distribution:
        return Gamma(values["shape"][..., None], (values["shape"] / values["mean"])[..., None])

    def records(self) -> Records:
        return Records.of_counts(self.counts, self.exposure, "poisson", None, self.dispersion)

    def layers(self, values: dict[str, Array], rng: np.random.Generator) -> dict[str, Layer]:
        """The groups that share a row of a frequency table have rates of their own."""
        if not self._frequency_table:
            return super().layers(values, rng)
        frequencies = self.frequencies
        if frequencies.sum() > max(BUDGET, len(frequencies)):
            frequencies = rng.multinomial(BUDGET, frequencies / frequencies.sum())
        rows = np.repeat(np.arange(len(frequencies)), frequencies.astype(int))
        few = {name: drawn[: max(BUDGET // len(rows), 1)] for name, drawn in values.items()}
        values = self.exact().complete(few, ["rate"], rng, few["mean"].shape, rows)
        counts = poisson(values["rate"] * self.exposure[rows])
        return {
            "data": Layer(counts, self.counts[rows], lambda at: self._name_row(rows[at])),
            "groups' effects": self._effects_layer(values, rows),
        }

    @property
    def _frequency_table(self) -> bool:
        return bool((self.frequencies > 1).any())

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return poisson(values["rate"] * self.exposure)

    @cached_property
    def _marginal(self) -> GammaPoissonLikelihood:
        counts, exposure = self.counts / self.dispersion, self.exposure / self.dispersion
        return GammaPoissonLikelihood(counts, exposure, self.frequencies)

    def _posterior(self) -> Posterior:
        return hierarchical_poisson_posterior(
            self._marginal, self.labels, self.mean_prior, self.spread_prior
        )

    def _joint(self) -> Form:
        others = self.frequencies - 1 if self._frequency_table else None
        counts = {"counts": self._marginal.counts, "exposure": self._marginal.exposure}
        chosen = {"mean_prior": self.mean_prior, "spread_prior": self.spread_prior}
        return Form(
            joint.hierarchical_poisson,
            {**chosen, "others": others, "power": self._power},
            {"group": self.labels},
            data={"y": self.counts, "exposure": self.exposure},
            geometry=Form(geometry.hierarchical_poisson, {**counts, "prior": self.mean_prior}),
        )

    def _reduced(self) -> Form:
        exposures, groups, events = self._marginal.by_exposure
        rates = (self.counts + 0.5)[self.exposure > 0] / self.exposure[self.exposure > 0]
        arguments = {
            "tally": self._marginal.tally,
            "exposures": exposures,
            "groups": groups,
            "events": events,
            "floor": (self._marginal.counts.max() + 1) ** -0.5,
            "typical": min(rates.std() / rates.mean(), 1),
            "mean_prior": self.mean_prior,
            "spread_prior": self.spread_prior,
        }
        return Form(reduced.hierarchical_poisson, arguments)
