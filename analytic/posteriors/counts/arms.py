"""The posterior of independent binomial arms."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes.analytic.distributions import Beta
from veribayes.analytic.distributions.contrast import Contrast
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.analytic.evidence.effect_prior import Alternative
from veribayes.analytic.evidence.proportion_evidence import arms_bayes_factor
from veribayes.analytic.evidence.rate_priors import TO_ESTIMATE, TO_TEST, arms_prior
from veribayes.analytic.evidence.split import Split
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.special import beta_binomial_logpmf, log_choose
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.posteriors.counts.batches import Batches
from veribayes.analytic.posteriors.counts.beta_binomial import future_successes
from veribayes.arms import find_arm
from veribayes.arrays import Array

MAX_ARMS = 1000


@dataclass(frozen=True, eq=False)
class ArmCounts:
    """The counts of an A/B/n test, and all else that its posterior rests on.

    Attributes
    ----------
    stated_prior
        With a and b for each arm. None for the default.
    control
        Its position among the `labels`.
    dispersion
        The design effect, by which the counts are divided.
    """

    labels: pd.Index
    rows: Batches
    stated_prior: Beta | None
    control: int
    dispersion: float
    split: Split

    @cached_property
    def weights(self) -> Array | float:
        """How much each row counts."""
        return self.rows.weights / self.dispersion

    @cached_property
    def effective(self) -> tuple[Array, Array]:
        """Each arm's weighted successes and trials."""
        return self.rows.totals(self.weights)

    @cached_property
    def prior(self) -> Beta:
        return self._prior(TO_ESTIMATE)

    @cached_property
    def rates(self) -> Beta:
        successes, trials = self.effective
        return Beta(self.prior.a + successes, self.prior.b + (trials - successes))

    @property
    def pooled(self) -> float:
        """The rate of all arms together."""
        return float(self.rates.a.sum() / (self.rates.a + self.rates.b).sum())

    @property
    def others(self) -> Array:
        """The positions of all arms but the control."""
        return np.delete(np.arange(len(self.labels)), self.control)

    @property
    def rivals(self) -> pd.Index:
        """Their labels."""
        return self.labels[self.others].rename("arm")

    @property
    def remarks(self) -> list[str]:
        """Sentences on where the rows are not taken as plain binomial counts."""
        said = []
        if self.rows.is_ramped:
            said.append(
                "The split changed from period to period, so the arms are compared within periods."
            )
        if self.dispersion > 1:
            varies = "rows may vary"
            if self.rows.is_paired:
                varies = "gap between the arms may vary by period"
            text = (
                f"The {varies} more than expected by chance, and this answer allows for that: "
                f"{self.dispersion:g} trials count as one."
            )
            if self.rows.period is None:
                text += (
                    " If they are days that the arms share, name them as periods for a sharper "
                    "test."
                )
            said.append(text)
        return said

    def contrast(self, relative: bool) -> Marginal:
        """The other arms' differences from the control or, if `relative`, their lifts."""
        name = "lift" if relative else "difference"
        return Marginal(name, Contrast.within(self.rates, self.control, relative), self.rivals)

    def bayes_factor(
        self, alternative: Alternative = "two-sided", prior_null: float = 0.5
    ) -> BayesFactor:
        """Independent rates against one common rate."""
        order, prior = np.r_[self.control, self.others], self._prior(TO_TEST)
        successes, trials = (counts[order] for counts in self.effective)
        found = arms_bayes_factor(
            successes,
            trials,
            Beta(prior.a[order], prior.b[order]),
            list(self.labels[order]),
            alternative,
            prior_null,
        )
        return replace(found, remarks=tuple(self.remarks), withheld=self.split.objection)

    def _prior(self, events: float) -> Beta:
        prior = self.stated_prior or arms_prior(*self.effective, events)
        return Beta(np.full(len(self.labels), prior.a), np.full(len(self.labels), prior.b))


def arms_posterior(arms: ArmCounts) -> Posterior:
    """Weighted rows have no likelihood that sums to one, and so no evidence."""

    def evidence() -> float:
        rows, (successes, trials) = arms.rows, arms.effective
        ways = log_choose(rows.trials, rows.successes).sum() - log_choose(trials, successes).sum()
        return float(
            ways + beta_binomial_logpmf(successes, trials, arms.prior.a, arms.prior.b).sum()
        )

    def predict(trials: int = 1, group: Hashable = None) -> Marginal:
        at = arms.control if group is None else find_arm(list(arms.labels), group, "group")
        rate = Beta(arms.rates.a[at], arms.rates.b[at])
        return future_successes(trials, rate, np.ones(1), most=1e7)

    def compared(relative: bool) -> Variable:
        def formula(theta: Array) -> Array:
            rivals, control = theta[..., arms.others], theta[..., [arms.control]]
            return rivals / control - 1 if relative else rivals - control

        return Variable(
            lambda: arms.contrast(relative).distribution,
            ("theta",),
            formula=formula,
            labels=arms.rivals,
        )

    variables = {
        "theta": Variable(lambda: arms.rates, labels=arms.labels),
        "difference": compared(relative=False),
        "lift": compared(relative=True),
    }
    return Posterior(variables, predict, evidence if np.all(arms.weights == 1) else None)
