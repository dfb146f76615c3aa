"""What every comparison of arms says, whether of their rates or of their means."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.decisions.expected_loss import stop_or_continue
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.evidence.split import Split
from veribayes.analytic.evidence.wording import bracketed_rows, format_percent, rounded
from veribayes.arms import natural_order
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.display.words import labelled
from veribayes.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

PLOTTED_ARMS = 6
PRINTED_ARMS = 8
SELECTED = (
    "Among so many arms the leaders owe some of their lead to luck, so their lifts are overstated. "
    "A hierarchical model, as in the rank command, allows for that."
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ArmComparison(Result):
    """Independent posteriors of the arms, compared by quadrature.

    Attributes
    ----------
    subject
        What is compared, as a sentence names it: "rate of orders".
    """

    split: Split
    control_at: int
    subject: str
    level: float = 0.95
    lower_is_better: bool = False
    rope: tuple[float, float] | None = None
    epsilon: float | None = None

    estimate: ClassVar[str]  # the column of `arms` that holds each arm's estimate

    @property
    @abstractmethod
    def arms(self) -> pd.DataFrame:
        """For each arm: its data, its estimate and interval, `p_best` and `expected_loss`."""

    @property
    @abstractmethod
    def contrasts(self) -> pd.DataFrame:
        """Against the control: the `difference` and `lift` with their intervals, and `p_better`."""

    @property
    @abstractmethod
    def tolerated(self) -> float:
        """The expected loss at which to stop: `epsilon`, or by default a negligible one."""

    @abstractmethod
    def _curves(self, arms: list[int]) -> tuple[list[Distribution], list[Distribution]]:
        """The posteriors of some arms, the control first, and of the differences from it."""

    @property
    def percent(self) -> bool:
        """Whether the estimates are rates, which are shown as percentages."""
        return True

    @property
    def remarks(self) -> list[str]:
        """What a reader should know of the model."""
        return []

    @property
    def withheld(self) -> str:
        """Why the arms cannot be compared, or nothing if they can."""
        return self.split.objection

    @property
    def labels(self) -> pd.Index:
        return self.split.labels

    @property
    def p_best(self) -> "xr.DataArray":
        """The probability that each arm is the best."""
        return self._by_arm("p_best")

    @property
    def expected_loss(self) -> "xr.DataArray":
        """What choosing each arm is expected to give up."""
        return self._by_arm("expected_loss")

    @property
    def best(self) -> Hashable:
        """The arm with the least expected loss."""
        return self._label(self._ranked(-self.arms["expected_loss"].to_numpy())[0])

    @property
    def stop(self) -> bool:
        """Whether choosing the `best` arm is expected to lose no more than is `tolerated`."""
        return self._least_loss <= self.tolerated and not self.withheld

    @property
    def control(self) -> Hashable:
        return self._label(self.control_at)

    @property
    def rival(self) -> Hashable:
        """Of the arms besides the control, the likeliest to be best."""
        return self._label(self._shown(2)[1])

    @property
    def winner(self) -> Hashable:
        """The arm that is clearly the best, or None.

        At one look, equal arms have a winner in at most a share 1 - `level` of the tests.
        """
        clear = self.arms["p_best"].max() >= 1 - (1 - self.level) / len(self.labels)
        return self._label(self._leaders[0]) if clear and not self.withheld else None

    @property
    def title(self) -> str:
        return f"A/B test of {len(self.labels):,} arms"

    @property
    def sentence(self) -> str:
        """Which arm leads and how surely, and then by how much."""
        first, second = self.arms["p_best"].to_numpy()[self._leaders[:2]]
        leader, chance = labelled(self.labels[self._leaders[0]], "arm"), format_percent(first)
        if self.winner is not None:
            side = "lowest" if self.lower_is_better else "highest"
            opening = f"The {self.subject} is {side} in {leader}, with probability {chance}."
        elif first - second < 0.05 * first:
            opening = f"No arm is ahead in {self.subject}."
        else:
            opening = f"No arm is clearly the best in {self.subject}: {leader} leads, with "
            opening += f"probability {chance}."
        return f"{opening} {self._lead()}"

    def blocks(self) -> list[Block]:
        answer, *rest = self.without_advice()
        if self.withheld or self._is_too_early:
            return [answer, *rest]
        advice = stop_or_continue(self.best, self._least_loss, self.tolerated, percent=self.percent)
        if self.stop and self.winner is None:
            advice += (
                " That does not show that the arms differ, only that the choice hardly matters."
            )
        return [f"{answer} {advice}", *rest]

    def without_advice(self) -> list[Block]:
        """What is shown of a metric that does not decide."""
        if self._is_too_early:
            small = labelled(self.labels[self.split.sizes.argmin()], "arm")
            opening = f"Continue: {small} has hardly any users, too few to compare."
            return [opening, *filter(None, [self.withheld]), self._arms_shown()]
        if self.withheld:
            return [f"No advice. {self.withheld}", self._observed]
        remarks = [*self.remarks, SELECTED] if len(self.labels) > PLOTTED_ARMS else self.remarks
        return [self.sentence, *remarks, self._arms_shown(), self._contrasts_shown()]

    def brief(self) -> list[Block]:
        return self.blocks()[:1]

    def main_table(self) -> pd.DataFrame:
        return self.arms.merge(self.contrasts, how="left", on="arm")

    def to_dict(self) -> dict[str, object]:
        answer = self._attributes("best", "winner", "control", "level", "rope", "lower_is_better")
        checks = {"split": self.split.to_dict(), "withheld": self.withheld or None}
        return answer | self._attributes("arms", "contrasts", "remarks") | checks

    def figures(self) -> list[Plot]:
        return [] if self.withheld else [self.plot()]

    def plot(self) -> Plot:
        """The densities of the leading arms, and of their differences from the control."""
        from veribayes.analytic.plots.decisions import plot_arms

        shown = self._shown(PLOTTED_ARMS)
        posteriors, differences = self._curves(shown)
        chances = map(format_percent, self.arms["p_best"].iloc[shown])
        arms = list(zip(self.labels[shown], chances, posteriors, strict=True))
        title = f"The {self.subject} in each arm"
        if len(shown) < len(self.labels):
            title = f"The control and the {len(shown) - 1} leading arms of {len(self.labels):,}"
        return plot_arms(title, self.subject, arms, differences, self.percent, self.rope)

    def _by_arm(self, column: str) -> "xr.DataArray":
        by_arm: xr.DataArray = self.arms[column].set_axis(self.labels).to_xarray()
        return by_arm

    @property
    def _levels(self) -> Array:
        """Of the median and the two ends of an interval."""
        tail = (1 - self.level) / 2
        return np.array([0.5, tail, 1 - tail])

    def _contrasts_table(
        self, differences: Array, lifts: Array, cdf: Callable[[float], Array]
    ) -> pd.DataFrame:
        """From the contrasts' quantiles at `_levels`, and the CDF of the differences."""
        table = {"arm": self.labels.delete(self.control_at)}
        for name, quantiles in (("difference", differences), ("lift", lifts)):
            table.update(zip((name, f"{name}_lower", f"{name}_upper"), quantiles, strict=True))
        table["p_better"] = cdf(0.0) if self.lower_is_better else 1 - cdf(0.0)
        if self.rope:
            below, not_above = map(cdf, self.rope)
            table |= {"p_below": below, "p_rope": not_above - below, "p_above": 1 - not_above}
        return pd.DataFrame(table)

    @property
    def _least_loss(self) -> float:
        return float(self.arms["expected_loss"].iloc[self.labels.get_loc(self.best)])

    @property
    def _is_too_early(self) -> bool:
        """Whether all there is to say is that one of two arms has hardly begun."""
        return len(self.labels) == 2 and self.split.has_barely_begun and self.winner is None

    @cached_property
    def _leaders(self) -> list[int]:
        return self._ranked(self.arms["p_best"].to_numpy())

    def _ranked(self, merit: Array) -> list[int]:
        """Positions, the best first. Ties, up to rounding, go to the control and then by name."""
        merit = np.round(merit / max(abs(merit).max(), 1e-300), 9)

        def key(at: int) -> tuple[object, ...]:
            return -merit[at], at != self.control_at, natural_order(self.labels[at])

        return sorted(range(len(merit)), key=key)

    def _shown(self, most: int) -> list[int]:
        """The control, and then the other arms from the best down."""
        return [self.control_at, *(at for at in self._leaders if at != self.control_at)][:most]

    def _label(self, at: int) -> Hashable:
        label: Hashable = self.labels[[at]].tolist()[0]
        return label

    def _contrast_rows(self, arms: list[int]) -> pd.DataFrame:
        return self.contrasts.iloc[[at - 1 if at > self.control_at else at for at in arms]]

    def _lead(self) -> str:
        """The strongest rival against the control."""
        control, rival = self._shown(2)
        gap = self._contrast_rows([rival]).iloc[0]
        rows = self.arms[[self.estimate, "lower", "upper"]]
        there, here = (
            rounded(*rows.iloc[at], percent=self.percent)[0]
            + f" in {labelled(self.labels[at], 'arm')}"
            for at in (rival, control)
        )
        name = "difference" if np.isnan(gap["lift"]) else "lift"
        size, lower, upper = rounded(*ends(gap, name), percent=name == "lift", signed=True)
        interval = f"{100 * self.level:g}% interval {lower} to {upper}"
        return f"It is {there} and {here}: a {name} of {size} ({interval})."

    @property
    def _observed(self) -> Table:
        """Each arm's data alone."""
        data = self.arms.iloc[:, : self.arms.columns.get_loc(self.estimate)]
        return Table("The data", data.iloc[self.split.by_name])

    def _arms_shown(self) -> Table:
        rows = self.arms.iloc[self._shown(PRINTED_ARMS)]
        estimates = rows[[self.estimate, "lower", "upper"]].to_numpy()
        shown = rows[self._observed.frame.columns].assign(
            **{self.estimate: bracketed_rows(estimates, percent=self.percent)},
            **{"P(best)": rows["p_best"].map(format_percent)},
        )
        caption = f"Each arm, with {100 * self.level:g}% intervals"
        if len(rows) < len(self.arms):
            caption = f"The control and the {len(rows) - 1} leading arms, of {len(self.arms):,}"
        return Table(caption, shown)

    def _contrasts_shown(self) -> Table:
        rows = self._contrast_rows(self._shown(PRINTED_ARMS)[1:])
        differences = ends(rows, "difference") * (100 if self.percent else 1)
        unit = " in points" if self.percent else ""
        shown = {
            "arm": rows["arm"],
            "lift": bracketed_rows(ends(rows, "lift"), percent=True, signed=True),
            "P(better)": rows["p_better"].map(format_percent),
            f"difference{unit}": bracketed_rows(differences, signed=True),
        }
        caption = f"Against {labelled(self.control, 'arm')}"
        if self.rope:
            shown["P(same)"] = rows["p_rope"].map(format_percent)
            caption += ". Differences from {:g} to {:g} count as the same".format(*self.rope)
        return Table(caption, pd.DataFrame(shown))


def ends(rows: pd.Series | pd.DataFrame, name: str) -> Array:
    """A contrast's median, lower end and upper end, along the last axis."""
    return np.array(rows[[name, f"{name}_lower", f"{name}_upper"]], dtype=float)


def region(rope: ArrayLike | None, of_rates: bool) -> tuple[float, float] | None:
    """A region of practical equivalence, from its half-width or its two ends."""
    if rope is None:
        return None
    given = [inputs.number("rope", end) for end in np.ravel(np.array(rope, dtype=object))]
    given = [-given[0], given[0]] if len(given) == 1 else given
    limit = 1 if of_rates else np.inf
    if len(given) != 2 or not -limit < given[0] < given[1] < limit:
        example = ", such as 0.005 for half a percentage point" if of_rates else ""
        raise InputError(
            f"rope is a difference between arms: a half-width{example}, or a lower and an upper "
            f"end. It is {rope!r}."
        )
    return given[0], given[1]
