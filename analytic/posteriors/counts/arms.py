"""The posterior of independent binomial arms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from veribayes import inputs, priors
from veribayes.analytic.distributions import Beta
from veribayes.analytic.distributions.contrast import Contrast
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.special import beta_binomial_logpmf, log_choose
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.posteriors.counts.beta_binomial import future_successes
from veribayes.arrays import Array

MAX_ARMS = 1000


@dataclass(frozen=True, eq=False)
class ArmCounts:
    """Each arm's totals, their shared prior, and the position of the control."""

    labels: pd.Index
    successes: Array
    trials: Array
    prior: priors.Beta
    control: int

    @cached_property
    def rates(self) -> Beta:
        return Beta(self.prior.a + self.successes, self.prior.b + (self.trials - self.successes))

    @property
    def pooled(self) -> float:
        """The rate of all arms together."""
        return float(self.rates.a.sum() / (self.rates.a + self.rates.b).sum())

    def mirrored(self) -> "ArmCounts":
        """With failures for successes."""
        prior = priors.Beta(self.prior.b, self.prior.a)
        return replace(self, successes=self.trials - self.successes, prior=prior)

    @property
    def others(self) -> Array:
        """The positions of all arms but the control."""
        return np.delete(np.arange(len(self.labels)), self.control)

    @property
    def rivals(self) -> pd.Index:
        """Their labels."""
        return self.labels[self.others].rename("arm")

    def contrast(self, relative: bool) -> Marginal:
        """Their differences from the control or, if `relative`, their lifts."""
        name = "lift" if relative else "difference"
        return Marginal(name, Contrast.within(self.rates, self.control, relative), self.rivals)


def arms_posterior(arms: ArmCounts, successes: Array, trials: Array) -> Posterior:
    """The rows' `successes` and `trials` matter only to the evidence."""

    def evidence() -> float:
        orderings = (
            log_choose(trials, successes).sum() - log_choose(arms.trials, arms.successes).sum()
        )
        each = beta_binomial_logpmf(arms.successes, arms.trials, arms.prior.a, arms.prior.b)
        return float(orderings + each.sum())

    def predict(trials: int = 1, group: Any = None) -> Marginal:
        labels = list(arms.labels)
        at = arms.control if group is None else labels.index(inputs.choice("group", group, labels))
        rate = Beta(arms.rates.a[at], arms.rates.b[at])
        return future_successes(trials, rate, np.ones(1), most=1e7)

    def compared(relative: bool) -> Variable:
        def formula(theta: Array) -> Any:
            rivals, control = theta[..., arms.others], theta[..., [arms.control]]
            return rivals / control - 1 if relative else rivals - control

        return Variable(
            lambda: arms.contrast(relative).distribution, ("theta",), None, formula, arms.rivals
        )

    variables = {
        "theta": Variable(lambda: arms.rates, labels=arms.labels),
        "difference": compared(relative=False),
        "lift": compared(relative=True),
    }
    return Posterior(variables, predict, evidence)
