"""Many z-scores, most of them from no effect."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from veribayes import priors
from veribayes.analytic.discoveries.tails import read_scores
from veribayes.analytic.discoveries.two_groups_null import null_widening, two_groups_null
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.spike import z_score
from veribayes.analytic.posteriors.mixtures.two_groups import (
    MAX_SCORE,
    Scores,
    TwoGroupsDensity,
    TwoGroupsPosterior,
    two_groups_posterior,
)
from veribayes.arrays import Array
from veribayes.models.arguments import Labels, Numbers, PriorOf, column, prior_option
from veribayes.models.base import Clean, Model, group_labels, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import mixtures as geometry
from veribayes.models.joint import mixtures as joint
from veribayes.models.reduced import mixtures as reduced

THEORETICAL = priors.Normal(0, 1)


@dataclass(frozen=True, eq=False, repr=False)
class TwoGroups(Model):
    """The share of null cases among many tests, and each test's chance of being one.

    ::

        pi0 ~ Beta(9, 1)          slab_sd ~ Gamma(4, 2)
        effect_i = 0 with probability pi0, and otherwise ~ N(0, slab_sd²)
        z_i ~ N(effect_i, 1)

    If another null fits the scores better, they are first standardised by that one.
    The effects are summed out. The exact posterior gives them back as `exact()["effect"]`, with
    P(null) as `exact()["null"].mean()` and the list to report as `exact().discoveries(q=0.1)`.
    `exact().predictive()` is a new z-score.

    A very narrow slab looks like no effect, whatever `pi0` is. The default priors therefore keep
    the slab away from zero, and favour null cases.

    Examples
    --------
    >>> exact = TwoGroups([0.3, -1.1, 0.8, 5.2, -0.2, 1.4, -4.7, 0.1]).exact()
    >>> exact.discoveries().label.tolist()
    [3, 6]
    """

    z: Numbers = column("numbers", "the z-scores of all the tests")
    labels: Labels = column("labels", "each test's name", None)
    pi0_prior: PriorOf[priors.Beta] = prior_option(
        "beta(9, 1)", "of the share of null cases: beta(a, b)", priors.Beta
    )
    slab_prior: PriorOf[priors.Gamma | priors.HalfNormal | priors.HalfCauchy] = prior_option(
        "gamma(4, 2)",
        "of slab_sd: gamma(shape, rate), half-normal(scale) or half-cauchy(scale)",
        priors.Gamma,
        *priors.PROPER_SPREADS,
    )
    null: PriorOf[priors.Normal] = prior_option(
        None,
        "of a score with no effect: normal(mean, sd); by default theoretical, unless another fits "
        "better",
        priors.Normal,
        named={"theoretical": THEORETICAL},
    )

    about = "The share of null cases among many tests, and each test's chance of being one"
    equations = (
        "effect_i = 0 with probability pi0, and otherwise ~ N(0, slab_sd²)",
        "z_i, standardised by the null, ~ N(effect_i, 1)",
    )
    glossary = {"pi0": "share with no effect", "slab_sd": "sd of the real effects"}
    observed_name = "z"
    unseen = "whether the tests are independent"
    if_contradicted = "The fdr command (false_discoveries) assumes nothing about real effects."

    def _clean(self) -> Clean:
        data = self._columns("z", "labels")
        z = read_scores(data)
        data.require("z", abs(z) <= MAX_SCORE, f"be a z-score, within ±{MAX_SCORE:,.0f}")
        return {
            "z": z,
            "labels": group_labels(data.labels("labels")).rename("test"),
            "null": self.null or two_groups_null(z, self.pi0_prior, self.slab_prior),
        }

    def null_share(self) -> Array:
        """The lower end, median and upper end of `pi0`, allowing for the doubt in a fitted null."""
        logits = special.logit(self.exact()["pi0"].ppf([0.025, 0.5, 0.975]))
        widening = 1.0 if self.null == THEORETICAL else null_widening(self._density)
        return np.asarray(special.expit(logits[1] + widening * (logits - logits[1])))

    def answer(self, summary: pd.DataFrame) -> str:
        share = pd.DataFrame([self.null_share()], columns=["lower", "median", "upper"])
        return super().answer(share.assign(variable="pi0"))

    def caveats(self) -> list[str]:
        if self.null == THEORETICAL:
            return []
        return [
            "In place of N(0, 1), scores with no effect are taken to have mean "
            f"{self.null.mean:g} and standard deviation {self.null.sd:g}, and are standardised. "
            "The answer allows for the doubt about that width; the table takes it as known."
        ]

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"pi0": self.pi0_prior, "slab_sd": self.slab_prior}

    def subjects(self) -> dict[str, str]:
        return {"pi0": "The share of tests with no effect"}

    @property
    def observed(self) -> xr.DataArray:
        scores = super().observed.copy(data=self._standard)
        return scores.rename(row="test").assign_coords(test=self.labels)

    def with_observed(self, values: Array) -> Self:
        return super().with_observed(self.null.mean + self.null.sd * values)

    @cached_property
    def _standard(self) -> Array:
        return (self.z - self.null.mean) / self.null.sd

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return z_score(values["pi0"][..., None], values["slab_sd"][..., None])

    @cached_property
    def _density(self) -> TwoGroupsDensity:
        return TwoGroupsDensity(Scores.of(self._standard), self.pi0_prior, self.slab_prior)

    def _posterior(self) -> TwoGroupsPosterior:
        return two_groups_posterior(self._density, self._standard, self.labels)

    def _joint(self) -> Form:
        placed = Form(geometry.two_groups, {"peak": self._density.peak})
        return Form(
            joint.two_groups,
            self._priors,
            rows_of(self.z),
            data={"y": self._standard},
            geometry=placed,
        )

    def _reduced(self) -> Form:
        sums = {"scores": self._density.scores, "peak": self._density.peak}
        return Form(reduced.two_groups, sums | self._priors)

    @property
    def _priors(self) -> dict[str, object]:
        return {"pi0_prior": self.pi0_prior, "slab_prior": self.slab_prior}
