"""An A/B/n test of a number for each user, such as revenue or a count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes.analytic.decisions.comparison import ArmComparison
from veribayes.analytic.decisions.metric import Metric
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.independent import Difference, Lift, largest
from veribayes.display.blocks import Block

MAX_ARMS = 100
BALANCE_LEVEL = 1e-4  # of the test that the arms had the same covariate


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MeanComparison(ArmComparison):
    """The arms' means of a `metric`, adjusted for the `covariate` if one is named.

    The lift is NaN unless the control's mean is clearly above zero.
    """

    metric: Metric
    covariate: str | None = None

    estimate = "mean"

    @cached_property
    def arms(self) -> pd.DataFrame:
        posteriors = self.metric.posteriors
        p_best, loss = largest(posteriors, -1 if self.lower_is_better else 1)
        _, lower, upper = np.transpose([posterior.ppf(self._levels) for posterior in posteriors])
        return pd.DataFrame(
            {
                "arm": self.labels,
                "users": self.metric.sums.n.astype(np.int64),
                "mean": self.metric.means,
                "lower": lower,
                "upper": upper,
                "p_best": p_best,
                "expected_loss": loss,
            }
        )

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        rivals = list(self.metric.posteriors)
        control = rivals.pop(self.control_at)
        differences = [Difference(rival, control) for rival in rivals]
        lifts = np.full((len(rivals), 3), np.nan)
        if self.has_lift:
            lifts[:] = [Lift(rival, control).ppf(self._levels) for rival in rivals]
        return self._contrasts_table(
            np.transpose([difference.ppf(self._levels) for difference in differences]),
            lifts.T,
            lambda x: np.array([difference.cdf(x) for difference in differences]),
        )

    @property
    def percent(self) -> bool:
        return self.metric.binary

    @property
    def tolerated(self) -> float:
        """By default a thousandth of the users' sd or, for amounts, of the mean if that is less."""
        metric, shares = self.metric, self.metric.sums.n / self.metric.sums.n.sum()
        scale, mean = float(np.sqrt(metric.variances @ shares)), float(metric.observed @ shares)
        if metric.nonnegative:
            scale = min(scale, mean, 1 - mean) if metric.binary else min(scale, mean)
        return self.epsilon or scale / 1000

    @property
    def has_lift(self) -> bool:
        control = self.metric.posteriors[self.control_at]
        return bool(control.cdf(0.0) < self._levels[1] / 10 and self.metric.means[self.control_at])

    @property
    def withheld(self) -> str:
        if self.split.broken or self.metric.imbalance >= BALANCE_LEVEL:
            return self.split.objection
        return (
            f"The arms differ in {self.covariate} by more than chance allows (p < "
            f"{BALANCE_LEVEL:g}). Either it was measured after the test began, and must be left "
            "out, or the users were not assigned at random."
        )

    @property
    def remarks(self) -> list[str]:
        if self.covariate is None:
            return []
        return [
            f"The means are adjusted for {self.covariate}, which takes away "
            f"{self.metric.explained:.0%} of the variance."
        ]

    def details(self) -> list[Block]:
        shape = "a Gamma posterior, as it is skewed" if self.metric.is_skewed else "Student's t"
        return [f"For the {self.subject}, each arm has its own variance and {shape}."]

    def to_dict(self) -> dict[str, object]:
        explained = self.metric.explained if self.covariate else None
        advice = {"stop": self.stop, "arm": self.best, "expected_loss": self._least_loss}
        return super().to_dict() | {
            "advice": advice | {"epsilon": self.tolerated},
            "covariate": self.covariate,
            "variance_explained": explained,
        }

    def _curves(self, arms: list[int]) -> tuple[list[Distribution], list[Distribution]]:
        control, *rivals = (self.metric.posteriors[at] for at in arms)
        return [control, *rivals], [Difference(rival, control) for rival in rivals]
