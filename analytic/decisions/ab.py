"""An A/B/n test of success rates: which arm is best, by how much, and whether to stop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes.analytic.decisions.advice import Advice
from veribayes.analytic.decisions.comparison import PRINTED_ARMS, ArmComparison
from veribayes.analytic.distributions import Beta, Distribution
from veribayes.analytic.distributions.contrast import Contrast
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.analytic.evidence.rate_priors import describe
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics import logit_beta
from veribayes.analytic.posteriors.counts.arms import ArmCounts
from veribayes.display.blocks import Block, Table
from veribayes.progress import progress


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(ArmComparison):
    """Independent Beta rates, compared by quadrature. `Proportions.compare` makes one.

    Attributes
    ----------
    p_best, expected_loss : DataArray
        For each arm: the probability that it is the best, and the rate that choosing it is
        expected to give up.
    rate, difference, lift : Marginal
        Each arm's rate; and for all but the control, θ - θ₀ and θ/θ₀ - 1.
    arms, contrasts : DataFrame
        The same as tables.
    advice : Advice
        Stop or continue, with the rule's error rates.
    """

    counts: ArmCounts
    looks: int = 20

    estimate = "rate"

    @cached_property
    def rate(self) -> Marginal:
        return Marginal("theta", self.counts.rates, self.labels)

    @cached_property
    def difference(self) -> Marginal:
        return self.counts.contrast(relative=False)

    @cached_property
    def lift(self) -> Marginal:
        return self.counts.contrast(relative=True)

    @cached_property
    def bayes_factor(self) -> BayesFactor:
        """The evidence that the rates differ at all."""
        return self.counts.bayes_factor()

    @property
    def tolerated(self) -> float:
        return self.epsilon or min(self.counts.pooled, 1 - self.counts.pooled) / 1000

    @cached_property
    def advice(self) -> Advice:
        best = self.arms.iloc[self.labels.get_loc(self.best)]
        return Advice(
            self.best,
            float(best["expected_loss"]),
            self.tolerated,
            1 - float(best["p_best"]),
            self.looks,
            self.counts,
            self.lower_is_better,
        )

    @cached_property
    def arms(self) -> pd.DataFrame:
        tail, rates = (1 - self.level) / 2, self.counts.rates
        shapes = (rates.b, rates.a) if self.lower_is_better else (rates.a, rates.b)
        p_best, loss = logit_beta.best(*shapes)
        successes, trials = self.counts.rows.totals()
        return pd.DataFrame(
            {
                "arm": self.labels,
                "successes": successes.astype(np.int64),
                "trials": trials.astype(np.int64),
                "rate": rates.mean(),
                "lower": rates.ppf(tail),
                "upper": rates.ppf(1 - tail),
                "p_best": p_best,
                "expected_loss": loss,
            }
        )

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        with progress("Comparing each arm with the control"):
            differences, lifts = (
                marginal.distribution.ppf(self._levels[:, None])
                for marginal in (self.difference, self.lift)
            )
        return self._contrasts_table(differences, lifts, self.difference.distribution.cdf)

    @property
    def remarks(self) -> list[str]:
        return self.counts.remarks

    def without_advice(self) -> list[Block]:
        blocks = super().without_advice()
        return blocks if self.withheld or self._is_too_early else [*blocks, self._prior]

    def details(self) -> list[Block]:
        if self.withheld:
            return []
        losses = self.arms.iloc[self._shown(PRINTED_ARMS)][["arm", "expected_loss"]]
        caption = "Expected loss: the rate that choosing an arm gives up, on average"
        return [
            Table(caption, losses.assign(expected_loss=losses["expected_loss"].round(13))),
            *self.advice.blocks()[1:],
            self.bayes_factor.sentence,
        ]

    def to_dict(self) -> dict[str, object]:
        a, b = self.counts.prior.a, self.counts.prior.b
        shared = not (np.ptp(a) or np.ptp(b))
        return super().to_dict() | {
            "bayes_factor": self.bayes_factor,
            "advice": self.advice,
            "prior": {"a": a[0], "b": b[0]} if shared else {"a": a, "b": b},
            "dispersion": self.counts.dispersion,
        }

    @property
    def _prior(self) -> str:
        prior = describe(self.counts.prior, list(self.labels))
        default = "" if self.counts.stated_prior else ", which counts as one event"
        return f"Prior on each rate: {prior}{default}."

    def _curves(self, arms: list[int]) -> tuple[list[Distribution], list[Distribution]]:
        a, b = self.counts.rates.a, self.counts.rates.b
        rates = [Beta(a[at], b[at]) for at in arms]
        return [*rates], [Contrast(Beta(a[[at]], b[[at]]), rates[0]) for at in arms[1:]]
