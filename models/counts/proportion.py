"""One success rate."""

from dataclasses import dataclass

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.discrete import binomial
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.analytic.evidence.effect_prior import Alternative
from veribayes.analytic.evidence.proportion_evidence import proportion_bayes_factor
from veribayes.analytic.evidence.rate_priors import NAMED_PRIORS, one_rate_prior
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.batches import Batches
from veribayes.analytic.posteriors.counts.beta_binomial import proportion_posterior
from veribayes.analytic.posteriors.counts.dispersion import checked_dispersion
from veribayes.arrays import Array
from veribayes.display.result import tells_dropped
from veribayes.models.arguments import Argument, Numbers, PriorOf, column, option
from veribayes.models.base import Clean, Model, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import rates as geometry
from veribayes.models.joint import rates as joint
from veribayes.models.reduced import rates as reduced

PRIORS = "uniform, jeffreys, minimax or beta(a, b); by default uniform, or jeffreys for rare events"


@dataclass(frozen=True, eq=False, repr=False)
class Proportion(Model):
    """The success rate behind one count, or behind several batches.

    ::

        theta ~ Beta(a, b)
        successes ~ Binomial(trials, theta)

    Batches count for less if they may vary more than chance allows.
    `exact().predictive(trials=20)` is the number of successes in 20 new trials.

    Examples
    --------
    >>> first = Proportion(0, 25).exact()
    >>> first["theta"].hdi()
    95% highest-density interval [0, 0.10883]
    >>> Proportion(3, 10, prior=first).exact().conjugate
    Beta(a=4.0, b=33.0)
    """

    successes: Numbers = column("counts", "successes in each batch")
    trials: Numbers = column("counts", "trials in each batch")
    prior: PriorOf[priors.Beta | None] = option(None, PRIORS)
    dispersion: Argument[float | None, float] = option(
        None, "how many trials count as one; by default measured from how the rows vary"
    )

    about = "The success rate behind a count"
    equations = ("successes ~ Binomial(trials, theta)",)
    glossary = {"theta": "success rate"}
    observed_name, reduction, size_name = "successes", "trials", "trials"

    tolerates = frozenset({"shape"})
    if_contradicted = "HierarchicalBinomial lets the rate vary from row to row."

    def _clean(self) -> Clean:
        successes, trials = self._columns("successes", "trials").binomial("successes", "trials")
        prior = None if self.prior is None else rate_prior(self.prior, trials.sum())
        if self.dispersion is None:
            dispersion = Batches(successes, trials, np.zeros(len(trials), int)).design_effect
        else:
            dispersion = checked_dispersion(self.dispersion)
        return {"successes": successes, "trials": trials, "prior": prior, "dispersion": dispersion}

    @property
    def _effective(self) -> tuple[float, float]:
        """The independent successes and trials that the batches are worth."""
        return self.successes.sum() / self.dispersion, self.trials.sum() / self.dispersion

    @property
    def _prior(self) -> priors.Beta:
        return self.prior or one_rate_prior(
            self.successes.sum(), self.trials.sum(), dispersion=self.dispersion
        )

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"theta": self._prior}

    def subjects(self) -> dict[str, str]:
        return {"theta": self.named("successes", "The rate of {}", "The success rate")}

    def caveats(self) -> list[str]:
        if self.dispersion == 1:
            return []
        return [
            "The rows may vary more than chance allows, so the answer is their overall rate, "
            f"and {self.dispersion:g} trials count as one. The interval allows for that."
        ]

    @property
    def describes_rows(self) -> bool:
        return self.dispersion == 1

    @tells_dropped
    def bayes_factor(
        self, null: float = 0.5, alternative: Alternative = "two-sided", *, prior_null: float = 0.5
    ) -> BayesFactor:
        """The model's prior, or by default one centred on `null`, against the rate `null`."""
        return proportion_bayes_factor(
            self.successes,
            self.trials,
            null,
            prior=self.prior,
            alternative=alternative,
            prior_null=prior_null,
            dispersion=self.dispersion,
        )

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return binomial(self.trials, values["theta"][..., None])

    def _posterior(self) -> Posterior:
        return proportion_posterior(self.successes, self.trials, self._prior, self.dispersion)

    def _joint(self) -> Form:
        return Form(
            joint.proportion,
            {"prior": self._prior, "power": None if self.dispersion == 1 else 1 / self.dispersion},
            rows_of(self.trials),
            data={"y": self.successes, "trials": self.trials},
            geometry=Form(geometry.rate, self._totals),
        )

    def _reduced(self) -> Form:
        return Form(reduced.rates, self._totals)

    @property
    def _totals(self) -> dict[str, object]:
        prior, (hits, total) = self._prior, self._effective
        return {"a": prior.a + hits, "b": prior.b + (total - hits), "dims": None}


def rate_prior(prior: priors.PriorLike, trials: float) -> priors.Beta:
    """The Beta prior that an argument stands for. The minimax one depends on the trials."""
    half_root = np.sqrt(max(trials, 1)) / 2
    named = NAMED_PRIORS | {"minimax": priors.Beta(half_root, half_root)}
    return priors.resolve("prior", prior, (priors.Beta,), named)
