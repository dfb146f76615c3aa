"""Stop or continue an A/B/n test by the ε rule, and how often that rule errs."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from veribayes.analytic.evidence.bayes_factor import format_percent
from veribayes.analytic.posteriors.counts.arms import ArmCounts
from veribayes.analytic.sequential.experiments import Arms, simulate
from veribayes.analytic.sequential.outcomes import Outcomes
from veribayes.analytic.sequential.stopping import StoppingRule
from veribayes.display.result import Block, Result, Table, format_number

LEADS = (0, 0.01, 0.05)  # of one arm over the others, as shares of the rate
MOST_SIMULATED_ARMS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Advice(Result):
    """Stop once the expected loss of choosing `arm` is below `epsilon`.

    Attributes
    ----------
    p_wrong : float
        The posterior probability that another arm is better.
    simulated : dict
        By the true lead of one arm, as a share of the rate: how tests of this size would end,
        if checked `looks` times. Empty with no data, or with over 20 arms.
    """

    arm: Any
    expected_loss: float
    epsilon: float
    p_wrong: float
    looks: int
    simulated: dict[float, Outcomes]

    @property
    def stop(self) -> bool:
        return self.expected_loss <= self.epsilon

    @property
    def sentence(self) -> str:
        loss = format_number(self.expected_loss) if self.expected_loss > 1e-13 else "below 1e-13"
        if self.stop:
            return (
                f"Stop and choose it: its expected loss, {loss}, is within ε = {self.epsilon:.3g}."
            )
        return f"Continue: its expected loss, {loss}, is above ε = {self.epsilon:.3g}."

    @property
    def title(self) -> str:
        return "Stop or continue"

    def blocks(self) -> list[Block]:
        answer: list[Block] = [f"{self.arm} leads. {self.sentence}"]
        if not self.simulated:
            return [
                *answer,
                f"Another arm is better with probability {format_percent(self.p_wrong)}.",
            ]
        rows = [
            (
                f"{o.truth:.3g} ({lead:.0%})" if lead else "none",
                o.effect.percent,
                o.wrong.percent if lead else "-",
            )
            for lead, o in self.simulated.items()
        ]
        caption = (
            "The ε rule limits the loss; a stop does not show that the arms differ. In simulated "
            f"tests of this size, with {self.looks} even looks (± one standard error):"
        )
        columns = ["true lead of one arm", "stops", "stops on a worse arm"]
        return [*answer, Table(caption, pd.DataFrame(rows, columns=columns))]

    def to_dict(self) -> dict[str, Any]:
        names = ("stop", "arm", "expected_loss", "epsilon", "p_wrong", "looks")
        rates = [
            {"lead": o.truth, "stops": asdict(o.effect), "stops_on_worse_arm": asdict(o.wrong)}
            for o in self.simulated.values()
        ]
        return {name: getattr(self, name) for name in names} | {"error_rates": rates}


def advise(
    counts: ArmCounts, arm: Any, loss: float, p_wrong: float, epsilon: float | None, looks: int
) -> Advice:
    """Advice, with the rule simulated at the pooled rate and the observed sizes of the arms."""
    rate, trials = counts.pooled, counts.trials
    epsilon = epsilon or min(rate, 1 - rate) / 1000
    simulated = {}
    if (size := int(trials.mean())) and len(trials) <= MOST_SIMULATED_ARMS:
        rule = StoppingRule("expected-loss", epsilon, min_n=1, max_n=size, looks=looks)
        count = min(4000 // len(trials), 1000)
        rng = np.random.default_rng(0)  # the same data give the same advice
        for lead in LEADS:
            rates = np.full(len(trials), rate)
            rates[-1] += lead * min(rate, 1 - rate)
            arms = Arms(rates, trials / size, rule.by, counts.prior, len(trials) - 1)
            runs = simulate(arms, rule, rule.schedule(), count, rng, None)
            simulated[lead] = Outcomes(runs, arms.truth)
    return Advice(arm, loss, epsilon, p_wrong, looks, simulated)
