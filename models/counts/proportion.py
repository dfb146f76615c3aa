"""One success rate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from veribayes import priors
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.discrete import binomial
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.analytic.evidence.effect_prior import Alternative
from veribayes.analytic.evidence.proportion_evidence import NAMED_PRIORS, proportion_bayes_factor
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.beta_binomial import proportion_posterior
from veribayes.arrays import Array
from veribayes.models.base import Model, column, option
from veribayes.models.forms import Form


@dataclass(frozen=True, eq=False, repr=False)
class Proportion(Model):
    """The success rate behind one count, or behind several batches.

    ::

        theta ~ Beta(a, b)
        successes ~ Binomial(trials, theta)

    `exact().predictive(trials=20)` is the number of successes in 20 new trials.

    Examples
    --------
    >>> first = Proportion(0, 25).exact()
    >>> first["theta"].hdi()
    95% highest-density interval [0, 0.10883]
    >>> Proportion(3, 10, prior=first).exact().conjugate
    Beta(a=4.0, b=33.0)
    """

    successes: Any = column("counts", "successes in each batch")
    trials: Any = column("counts", "trials in each batch")
    prior: Any = option("uniform", "uniform, jeffreys, minimax or beta(a, b)")

    observed_name = "successes"

    def __post_init__(self) -> None:
        successes, trials = self._columns("successes", "trials").binomial("successes", "trials")
        self._set(successes=successes, trials=trials, prior=rate_prior(self.prior, trials.sum()))

    def bayes_factor(
        self, null: float = 0.5, alternative: Alternative = "two-sided", *, prior_null: float = 0.5
    ) -> BayesFactor:
        """The model's prior against the rate `null`. A one-sided `alternative` cuts it there."""
        return proportion_bayes_factor(
            self.successes,
            self.trials,
            null,
            prior=self.prior,
            alternative=alternative,
            prior_null=prior_null,
        )

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return binomial(self.trials, values["theta"][..., None])

    def _posterior(self) -> Posterior:
        return proportion_posterior(self.successes, self.trials, self.prior)

    def _joint(self) -> Form:
        return self._form(self.successes, self.trials)

    def _reduced(self) -> Form:
        return self._form(self.successes.sum(keepdims=True), self.trials.sum(keepdims=True))

    def _form(self, successes: Array, trials: Array) -> Form:
        arguments = {"successes": successes, "trials": trials, "prior": self.prior}
        return Form(build, arguments, {"row": pd.RangeIndex(len(trials))})


def rate_prior(prior: Any, trials: float) -> priors.Beta:
    """The Beta prior that an argument stands for. The minimax one depends on the trials."""
    half_root = np.sqrt(max(trials, 1)) / 2
    named = NAMED_PRIORS | {"minimax": priors.Beta(half_root, half_root)}
    resolved: priors.Beta = priors.resolve("prior", prior, (priors.Beta,), named)
    return resolved


def build(successes: Any, trials: Any, prior: Any) -> None:
    import pymc as pm

    from veribayes.models.graph import coordinates, families

    frame = coordinates.beta_frame(prior.a + successes.sum(), prior.b + (trials - successes).sum())
    theta = families.Beta(
        "theta", prior.a, prior.b, default_transform=coordinates.near(*frame, coordinates.LOGIT)
    )
    pm.Binomial("successes", trials.astype("int64"), theta, observed=successes, dims="row")
