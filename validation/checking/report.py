"""The outcome of a check."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from veribayes.analytic.marginal import element_name
from veribayes.display.result import Block, Result, Table
from veribayes.errors import InputError
from veribayes.validation.checking.features import SQUARE_SD, TAIL, TAIL_SD
from veribayes.validation.checking.matched import Matched
from veribayes.validation.draws.arrays import Draws, as_sample, named_arrays

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

SHOWN_ROWS = 8


class Verdict(StrEnum):
    """Whether draws come from a distribution."""

    PASS = "pass"
    """Any error is below a stated bound."""
    FAIL = "fail"
    """They do not, at a stated false-alarm rate."""
    INCONCLUSIVE = "inconclusive"
    """There is too little information for either."""

    def __repr__(self) -> str:
        return repr(self.value)


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return next(v for v in (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS) if v in found)


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """What `check` found.

    Attributes
    ----------
    p_value
        Of all tests together, adjusted for their number. At or below `alpha`, the verdict is fail.
    bound
        A 99% upper limit on the error of every tested feature, in its own sds. For the location
        those are posterior sds. A pass needs it below `tolerance`.
    findings
        What is wrong, or why there is no verdict, in plain words. Empty for a pass.
    table
        A row for each checked element: its `shift` in posterior sds with `shift_se`, its `spread`
        as a ratio to the right one, the shares of draws in the exact 1% tails, `ess`, `bound` and
        `p_value`. Shift and spread are measured on normal scores, so they need no moments.
    elements
        For each checked variable, how many of its elements were checked, and how many it has.
    unchecked
        The reference's variables that were not checked.
    joint
        Whether dependence between variables was tested.
    earlier
        After a retest, the draws per chain and the verdict of each run before this one.
    """

    verdict: Verdict
    p_value: float
    bound: float
    findings: tuple[str, ...]
    table: pd.DataFrame
    elements: dict[str, tuple[int, int]]
    unchecked: tuple[str, ...]
    joint: bool
    chains: int
    draws: int
    alpha: float
    tolerance: float
    earlier: tuple[tuple[int, Verdict], ...] = ()
    matched: Sequence[Matched] = field(default=(), compare=False)

    @classmethod
    def without_reference(cls, draws: Draws, reason: str) -> Self:
        """The inconclusive report on draws that have no reference. `reason` is a sentence."""
        arrays = named_arrays(draws)
        chains, length = as_sample(*next(iter(arrays.items()))).values.shape[:2]
        return cls(
            verdict=Verdict.INCONCLUSIVE,
            p_value=math.nan,
            bound=math.inf,
            findings=(reason,),
            table=pd.DataFrame(),
            elements={},
            unchecked=tuple(arrays),
            joint=False,
            chains=chains,
            draws=length,
            alpha=math.nan,
            tolerance=math.nan,
        )

    @property
    def passed(self) -> bool:
        return self.verdict == Verdict.PASS

    @property
    def checked(self) -> tuple[str, ...]:
        """The names of the variables that were checked."""
        return tuple(self.elements)

    def __bool__(self) -> bool:
        """True only for a pass, so that `assert check(...)` means what it says."""
        return self.passed

    @property
    def title(self) -> str:
        return f"Check of the draws: {self.verdict}"

    @property
    def conclusion(self) -> str:
        """The verdict in a sentence or two."""
        if not self.checked:
            return self.findings[0]
        if self.verdict == Verdict.FAIL:
            chance = "below 1e-12" if self.p_value < 1e-12 else f"{self.p_value:.2g}"
            return f"The draws do not come from the reference distribution (p-value {chance})."
        if self.verdict == Verdict.INCONCLUSIVE:
            return "The draws hold too little information to be shown right or wrong."
        spread = 1 - max(1 - SQUARE_SD * self.bound, 0) ** 0.5
        return (
            f"The draws match the reference distribution. That rules out a shift of more than "
            f"{self.bound:.2g} sd, a spread that is off by more than {spread:.0%}, and more than "
            f"{TAIL + TAIL_SD * self.bound:.1%} of the draws in a 1% tail."
        )

    @property
    def scope(self) -> str:
        """What was checked and what was not, in words."""
        chains = "1 chain" if self.chains == 1 else f"{self.chains:,} chains"
        if not self.checked:
            return f"Nothing was checked in the {chains} of {self.draws:,} draws."
        names = [
            name
            if total == 1
            else f"{name} ({'all' if count == total else f'{count:,} of'} {total:,})"
            for name, (count, total) in self.elements.items()
        ]
        shown = ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if names[12:] else "")
        parts = [f"Checked {shown}, in {chains} of {self.draws:,} draws."]
        if len(self.table) > 1 and not self.joint:
            parts.append("Each was checked on its own, not how they depend on each other.")
        if self.unchecked:
            parts.append(f"Not checked: {', '.join(self.unchecked)}.")
        parts += [f"An earlier run of {n:,} draws a chain: {v}." for n, v in self.earlier]
        return " ".join(parts)

    def worst(self, count: int) -> pd.DataFrame:
        """The rows of `table` with the most evidence of a fault, then the widest bounds."""
        return self.table.sort_values(["p_value", "bound"], ascending=[True, False]).head(count)

    def blocks(self) -> list[Block]:
        if not self.checked:
            return [self.conclusion, self.scope]
        whole = len(self.table) <= SHOWN_ROWS
        rows = self.table if whole else self.worst(SHOWN_ROWS)
        shown = pd.DataFrame(
            {
                "variable": list(map(element_name, rows["variable"], rows["label"])),
                "shift": [f"{s:+.3f} ± {se:.3f}" for s, se in rows[["shift", "shift_se"]].values],
                "spread": rows["spread"].map("{:.3f}".format).to_numpy(),
                "lower 1%": rows["lower_tail"].map("{:.2%}".format).to_numpy(),
                "upper 1%": rows["upper_tail"].map("{:.2%}".format).to_numpy(),
                "ESS": rows["ess"].round().astype(int).to_numpy(),
                "bound": rows["bound"].map("{:.3f}".format).to_numpy(),
                "p-value": rows["p_value"].map("{:.2g}".format).to_numpy(),
            }
        )
        which = "" if whole else f", for the {SHOWN_ROWS} worst of {len(self.table):,} elements"
        table = Table(f"Shift in posterior sds and spread as a ratio{which}", shown)
        return [self.conclusion, *(f"- {finding}" for finding in self.findings), table, self.scope]

    def plot(self, variables: Sequence[str] | None = None) -> "Figure":
        """Draws over the exact density, and the error of their distribution function.

        `variables` names variables or elements, such as "theta[3]". By default the plot shows the
        worst element of each of the four worst variables.
        """
        from veribayes.validation.checking.plots import plot_report

        if not self.checked:
            raise InputError(self.conclusion)
        return plot_report(self, variables)

    def main_table(self) -> pd.DataFrame:
        if not self.checked:
            return super().main_table()
        return self.table.assign(given=self.table["given"].map(" ".join))

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "matched"}
