"""The outcome of a check."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Self

import pandas as pd

from veribayes.analytic.marginal import element_name
from veribayes.analytic.posterior import Posterior
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result
from veribayes.display.words import counted, in_a_row
from veribayes.errors import InputError
from veribayes.validation.checking.features import SQUARE_SD, TAIL, TAIL_SD
from veribayes.validation.draws.arrays import Draws, as_sample, named_arrays
from veribayes.validation.scoring.matched import Matched

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

SHOWN_ROWS, SHOWN_FINDINGS = 8, 8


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


def worst_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values(["p_value", "bound"], ascending=[True, False])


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
    lacking
        The variables that were left out, wholly or in part, though nobody asked for that.
    comparison
        After a fail, the median and 95% interval of the draws and of the reference, for the worst
        element of each wrong variable. None if the reference has no quantiles.
    reference_error, reference_method
        The error of the reference's CDFs, which the tests allow for; and, unless it is exact, how
        it was computed.
    reference
        The posterior that the draws were checked against, if it was one.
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
    lacking: tuple[str, ...] = ()
    comparison: pd.DataFrame | None = None
    reference_error: float = 0.0
    reference_method: str = ""
    matched: Sequence[Matched] = ()
    reference: Posterior | None = None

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
        """True only for a pass that lacks nothing, so `assert check(...)` means what it says."""
        return self.passed and not self.lacking

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"reference": None}  # it may hold compiled code

    @property
    def title(self) -> str:
        """The verdict and, for a pass, whatever it leaves out."""
        parts = [
            f"{total - count:,} of the {total:,} elements of {name}"
            for name, (count, total) in self.elements.items()
            if count < total
        ]
        omitted = in_a_row(
            [*sorted(self.unchecked, key=lambda n: n not in self.lacking), *parts], 6
        )
        but = f", but without {omitted}" if self.passed and omitted else ""
        alone = " for each marginal" if self.passed and self._marginals_only else ""
        return f"Check of the draws: {self.verdict}{alone}{but}"

    @property
    def conclusion(self) -> str:
        """The verdict in a sentence or two."""
        if not self.checked:
            return self.findings[0]
        if self.verdict == Verdict.FAIL:
            chance = "below 1e-12" if self.p_value < 1e-12 else f"{self.p_value:.2g}"
            return f"The draws do not come from the reference distribution (p-value {chance})."
        if self.verdict == Verdict.INCONCLUSIVE:
            return "The draws cannot be shown right or wrong."
        spread = 1 - max(1 - SQUARE_SD * self.bound, 0) ** 0.5
        return (
            f"The draws match the reference distribution. That rules out a shift of more than "
            f"{self.bound:.2g} sd, a spread that is off by more than {spread:.0%}, and more than "
            f"{TAIL + TAIL_SD * self.bound:.1%} of the draws in a 1% tail."
        )

    @property
    def scope(self) -> str:
        """What was checked and what was not, in words."""
        run = f"{counted(self.chains, 'chain')} of {counted(self.draws, 'draw')}"
        if not self.checked:
            return f"Nothing was checked in the {run}."
        names = [
            name
            if total == 1
            else f"{name} ({'all' if count == total else f'{count:,} of'} {total:,})"
            for name, (count, total) in self.elements.items()
        ]
        parts = [f"Checked {in_a_row(names, 12)}, in {run}."]
        if self._marginals_only:
            parts.append("Each was checked on its own, not how they depend on each other.")
        if self.unchecked:
            parts.append(f"Not checked: {in_a_row(self.unchecked, 12)}.")
        parts += [f"An earlier run of {n:,} draws a chain: {v}." for n, v in self.earlier]
        if self.reference_method:
            error = f"Its error, of up to {self.reference_error:.2g} in a probability,"
            parts.append(f"The reference: {self.reference_method} {error} is allowed for.")
        return " ".join(parts)

    def worst(self, count: int) -> pd.DataFrame:
        """The rows of `table` with the most evidence of a fault, then the widest bounds."""
        return worst_first(self.table).head(count)

    def blocks(self) -> list[Block]:
        if not self.checked:
            return [self.conclusion, self.scope]
        blocks: list[Block] = [self.conclusion]
        if self.passed and self.lacking:
            blocks.append(
                f"That says nothing of what is left out of {in_a_row(self.lacking)}. Add those "
                "draws, or name the variables to check (variables=, or --variables)."
            )
        blocks += [f"- {finding}" for finding in self.findings[:SHOWN_FINDINGS]]
        if more := len(self.findings[SHOWN_FINDINGS:]):
            blocks.append(f"- and {counted(more, 'more finding')}")
        if self.comparison is None:
            return [*blocks, self._measurements(), self.scope]
        return [*blocks, _side_by_side(self.comparison), self.scope]

    def details(self) -> list[Block]:
        rest: list[Block] = [f"- {finding}" for finding in self.findings[SHOWN_FINDINGS:]]
        return rest if self.comparison is None else [*rest, self._measurements()]

    def figures(self) -> Sequence["Figure"]:
        return [self.plot()] if self.matched else []

    @property
    def _marginals_only(self) -> bool:
        return len(self.table) > 1 and not self.joint

    def _measurements(self) -> Table:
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
        return Table(f"Shift in posterior sds and spread as a ratio{which}", shown)

    def plot(self, variables: Sequence[str] | None = None) -> "Figure":
        """Draws over the reference density, and the error of their distribution function.

        `variables` names variables or elements, such as "theta[3]". By default the plot shows the
        worst element of each of the four worst variables.
        """
        from veribayes.validation.checking.plots import plot_report

        if not self.checked:
            raise InputError(self.conclusion)
        if not self.matched:
            raise InputError("This report was kept without its draws, so it cannot be plotted.")
        return plot_report(self.title, self.matched, self.worst(len(self.table)), variables)

    def main_table(self) -> pd.DataFrame:
        if not self.checked:
            return super().main_table()
        return self.table.assign(given=self.table["given"].map(" ".join))

    def to_dict(self) -> dict[str, object]:
        return {name: v for name, v in vars(self).items() if name not in ("matched", "reference")}


def _side_by_side(comparison: pd.DataFrame) -> Table:
    names = list(map(element_name, comparison["variable"], comparison["label"]))
    shown = comparison.drop(columns="label").assign(variable=names)
    width = (comparison["upper"] - comparison["lower"]).to_numpy()[1::2].repeat(2)
    return Table("The draws beside the reference: medians and 95% intervals", shown, width / 4)
