"""Stop or continue an A/B/n test by the ε rule, and how often that rule errs."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes.analytic.decisions.expected_loss import stop_or_continue
from veribayes.analytic.evidence.wording import format_percent
from veribayes.analytic.posteriors.counts.arms import ArmCounts
from veribayes.analytic.sequential.experiments import Arms, simulate
from veribayes.analytic.sequential.outcomes import Outcomes
from veribayes.analytic.sequential.stopping import StoppingRule
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result

LEADS = (0, 0.01, 0.05)  # of one arm over the others, as shares of the rate
MOST_SIMULATED_ARMS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Advice(Result):
    """Stop once the expected loss of choosing `arm` is below `epsilon`, unless the split is broken.

    Attributes
    ----------
    p_wrong : float
        The posterior probability that another arm is better.
    """

    arm: Hashable
    expected_loss: float
    epsilon: float
    p_wrong: float
    looks: int
    counts: ArmCounts
    lower_is_better: bool

    @property
    def stop(self) -> bool:
        return self.expected_loss <= self.epsilon and not self.counts.split.broken

    @cached_property
    def simulated(self) -> dict[float, Outcomes]:
        """By the true lead of one arm, as a share of the rate: how tests of this size would end.

        They are checked `looks` times. Empty with no data, or with over 20 arms.
        """
        trials, rate = self.counts.effective[1], self.counts.pooled
        if not (size := int(trials.mean())) or len(trials) > MOST_SIMULATED_ARMS:
            return {}
        rule = StoppingRule("expected-loss", self.epsilon, min_n=1, max_n=size, looks=self.looks)
        alike = Arms.alike(self.counts, size, trials, rule.by)
        rng = np.random.default_rng(0)  # the same data give the same advice
        found = {}
        for lead in LEADS:
            gap, rates = lead * min(rate, 1 - rate), alike.rates.copy()
            rates[-1] += -gap if self.lower_is_better else gap
            arms = replace(alike, rates=rates, lower_is_better=self.lower_is_better)
            runs = simulate(arms, rule, rule.schedule(), min(4000 // len(trials), 1000), rng, None)
            found[lead] = Outcomes(runs, gap)
        return found

    @property
    def sentence(self) -> str:
        if self.counts.split.broken:
            return f"No advice. {self.counts.split.objection}"
        return stop_or_continue(self.arm, self.expected_loss, self.epsilon, percent=True)

    title = "Stop or continue"

    def blocks(self) -> list[Block]:
        if self.counts.split.broken:
            return [self.sentence]
        if not self.simulated:
            chance = format_percent(self.p_wrong)
            return [self.sentence, f"Another arm is better with probability {chance}."]
        rows = [
            (
                f"{o.truth:.3g} ({lead:.0%})" if lead else "none",
                o.effect.percent,
                o.wrong.percent if lead else "-",
            )
            for lead, o in self.simulated.items()
        ]
        caption = (
            "The advice limits the loss; a stop does not show that the arms differ. In simulated "
            f"tests of this size, with {self.looks} even looks (± one standard error):"
        )
        columns = ["true lead of one arm", "stops", "stops on a worse arm"]
        return [self.sentence, Table(caption, pd.DataFrame(rows, columns=columns))]

    def to_dict(self) -> dict[str, object]:
        names = ("stop", "arm", "expected_loss", "epsilon", "p_wrong", "looks")
        rates = [
            {"lead": o.truth, "stops": asdict(o.effect), "stops_on_worse_arm": asdict(o.wrong)}
            for o in self.simulated.values()
        ]
        return self._attributes(*names) | {"error_rates": rates}
