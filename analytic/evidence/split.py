"""Whether the arms of an experiment got the users that they were meant to get."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs
from veribayes.arms import find_arm, natural_order
from veribayes.arrays import Array
from veribayes.errors import InputError, Option

type Plan = str | Sequence[float] | Mapping[Hashable, float]

LEVEL = 0.001  # one sound experiment in a thousand is stopped for nothing


@dataclass(frozen=True, eq=False)
class Split:
    """The `sizes` of the arms against the `planned` shares, which are None if any will do."""

    labels: pd.Index
    sizes: Array
    planned: Array | None

    @cached_property
    def p_value(self) -> float | None:
        """Of Pearson's test: the check for a sample ratio mismatch."""
        if self.planned is None or not self.sizes.any():
            return None
        expected = self.planned * self.sizes.sum()
        statistic = ((self.sizes - expected) ** 2 / expected).sum()
        return float(special.chdtrc(len(expected) - 1, statistic))

    @property
    def broken(self) -> bool:
        return self.p_value is not None and self.p_value < LEVEL

    @property
    def has_barely_begun(self) -> bool:
        """Whether an arm has under a hundred users, and under a hundredth of another's."""
        return bool(self.sizes.min() < min(100, self.sizes.max() / 100))

    @property
    def by_name(self) -> list[int]:
        """The arms' positions, in the order of their names."""
        return sorted(range(len(self.labels)), key=lambda at: natural_order(self.labels[at]))

    @property
    def objection(self) -> str:
        """Why the arms cannot be compared, or nothing if they can."""
        if self.planned is None or self.p_value is None or not self.broken:
            return ""
        by_name = self.by_name
        filled = (self.sizes / self.planned)[by_name]
        most, least = (
            f"{self.sizes[at]:,.0f} in {self.labels[at]}"
            for at in (by_name[filled.argmax()], by_name[filled.argmin()])
        )
        plan = "the planned split" if np.ptp(self.planned) else "an even split"
        p = f"p = {self.p_value:.0e}" if self.p_value > 1e-300 else "p < 1e-300"
        return (
            f"The split is broken: {most} against {least} is too uneven for {plan} ({p}). Users "
            "were lost or assigned wrongly, which can fake a difference or hide one. If the sizes "
            'were meant to differ, give the plan as the option split, such as "90,10", or "any".'
        )

    def to_dict(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("planned", "p_value", "broken")}


def planned_shares(plan: Plan, labels: pd.Index, sizes: Array) -> Array | None:
    """Each arm's share under a user's `split`. Shares without names go to the arms by size.

    >>> arms, sizes = pd.Index(["new", "old"]), np.array([98, 902])
    >>> planned_shares("90,10", arms, sizes), planned_shares("old=3,new=1", arms, sizes)
    (array([0.1, 0.9]), array([0.25, 0.75]))
    """
    if isinstance(plan, str):
        if plan in ("any", "even"):
            return None if plan == "any" else np.full(len(labels), 1 / len(labels))
        plan = _typed(plan)
    if not isinstance(plan, Mapping | Sequence | np.ndarray) or len(plan) != len(labels):
        raise InputError(
            f'split must be "even", "any", or a share for each of the {len(labels)} arms, as in ',
            Option("split", ",".join(["2"] + ["1"] * (min(len(labels), 8) - 1))),
            ".",
        )
    if isinstance(plan, Mapping):
        shares = [inputs.positive("split", share) for share in for_each_arm(plan, labels, "split")]
        return np.asarray(np.divide(shares, sum(shares)))
    rising = np.sort([inputs.positive("split", share) for share in plan])
    return np.asarray(rising[sizes.argsort().argsort()] / rising.sum())


def for_each_arm[T](named: Mapping[Hashable, T], labels: pd.Index, argument: str) -> list[T]:
    """Values given by the names of the arms, in the order of `labels`."""
    placed = {find_arm(list(labels), arm, argument): value for arm, value in named.items()}
    if absent := [label for at, label in enumerate(labels) if at not in placed]:
        raise InputError(f"{argument} must name every arm, but lacks {absent[0]!r}.")
    return [placed[at] for at in range(len(labels))]


def _typed(text: str) -> Plan:
    try:
        if "=" in text:
            pairs = (part.rpartition("=") for part in text.split(","))
            return {arm.strip(): float(share) for arm, _, share in pairs}
        return [float(share) for share in text.replace("/", ",").replace(":", ",").split(",")]
    except ValueError:
        return []
