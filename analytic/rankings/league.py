"""A league table, and what can be said from it."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veribayes.analytic.evidence.wording import format_percent
from veribayes.analytic.rankings.effects import Records
from veribayes.display.blocks import Block, Table, both_ends, format_number, spread_of
from veribayes.display.result import Plot, Result
from veribayes.display.words import counted, in_a_row, labelled
from veribayes.errors import InputError

PRINTED = 14  # rows; of more, half as many from each end
SPARE = 6  # rows that are not worth leaving out
LISTED = 60  # characters of names, beyond which a sentence gives one alone
IN_A_REPORT = 5000
PLAIN_NOUN = re.compile(r"(?!id$|name$|label$|code$)[a-z]+[^\W\d_hsxyz]")


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Result):
    """Groups from the highest to the lowest, or the other way if lower is `better`.

    Attributes
    ----------
    table : DataFrame
        `rank` by the `estimate`, which is the posterior mean, with its interval (`lower`, `upper`);
        the true rank's interval (`rank_lower`, `rank_upper`) and mean; the probabilities of being
        first (`p_best`), among the first `top` (`p_top`), the highest, the lowest and above the
        average; and the group's own data: `size`, `observed`, `expected`, their `ratio`, and `raw`.
    draws : int
        The independent draws behind the ranks and probabilities.
    subject, unit
        What is ranked and what has it, in the reader's words: "rate of deaths" and "hospital".
    adjusted_for
        The covariates.
    remarks, priors
        What a reader must know about the model, and the sentences that state its priors.
    """

    table: pd.DataFrame
    name: str
    top: int
    level: float
    draws: int
    better: str | None
    records: Records | None
    labels: pd.Index  # in the order of the records
    subject: str = ""
    unit: str = "group"
    adjusted_for: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    priors: tuple[str, ...] = ()

    @property
    def lower_is_better(self) -> bool:
        return self.better == "lower"

    @property
    def error(self) -> float:
        """The largest standard error of a probability."""
        return 0.5 / math.sqrt(self.draws)

    @property
    def sides(self) -> "pd.Series[str]":
        """For each row: "above" or "below" where it is clearly so against the average, else ""."""
        p, clear = self.table["p_above_average"], (1 + self.level) / 2
        return pd.Series(np.select([p >= clear, 1 - p >= clear], ["above", "below"], ""))

    @property
    def told_apart(self) -> bool:
        """Whether any group is clearly above or below the average."""
        return bool((self.sides != "").any())

    @property
    def title(self) -> str:
        return f"Ranking of {self._units(len(self.table))} by {self._subject}"

    def blocks(self) -> list[Block]:
        return [self._answer(), *self.remarks, self._shown(PRINTED), *self.priors]

    def brief(self) -> list[Block]:
        return [self._answer(), self._shown(PRINTED)]

    def details(self) -> list[Block]:
        chances = self.table[["rank", "group", "p_highest", "p_lowest", "p_top"]].head(IN_A_REPORT)
        headers = ["rank", self.unit, "P(highest)", "P(lowest)", f"P(first {self.top})"]
        shown = chances.assign(**{n: chances[n].map(self._chance) for n in chances.columns[2:]})
        caption = (
            f"From {self.draws:,} independent draws, so each probability is within about "
            f"{format_percent(2 * self.error)}"
        )
        whole = [self._shown(IN_A_REPORT)] if len(self.table) > PRINTED + SPARE else []
        shown = shown.set_axis(headers, axis=1)
        return [*whole, Table(caption, shown.iloc[:, :-1] if self.top == 1 else shown)]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        names = ["table", "name", "top", "level", "draws", "lower_is_better", "better", "error"]
        names += ["told_apart", "adjusted_for", "remarks", "priors"]
        return self._attributes(*names)

    def figures(self) -> list[Plot]:
        return [self.plot()] if self.records is None else [self.funnel(), self.plot()]

    def plot(self) -> Plot:
        """The estimates and the ranks with their intervals: of 30 groups, or 15 from each end."""
        from veribayes.analytic.plots.rankings import plot_ranking

        table = self.table.assign(side=self.sides)
        return plot_ranking(self.title, table, self._subject, self.level)

    def funnel(self) -> Plot:
        """Each group's own result against its size, with the limits that chance would keep."""
        from veribayes.analytic.plots.rankings import plot_funnel

        if self.records is None:
            raise InputError("A funnel plot needs each group's own data.")
        sides = self.sides.set_axis(self.table["group"]).loc[self.labels]
        own = pd.DataFrame({"group": self.labels, "side": sides.to_numpy(), "se": self.records.se})
        title = f"Each {self.unit}'s {self.subject or self.name}, against what chance allows"
        own = own.assign(**self.records.columns())
        return plot_funnel(title, own, self.records.family, self.records.dispersion)

    @property
    def _subject(self) -> str:
        return ("adjusted " if self.adjusted_for else "") + (self.subject or self.name)

    def _chance(self, share: float) -> str:
        """What happened in no draw, or in all, is known only as well as the draws are many."""
        if 0 < share < 1 or len(self.table) == 1:
            return format_percent(share)
        least = float(f"{100 / self.draws:.1g}")
        return f">{100 - least:g}%" if share else f"<{least:g}%"

    def _units(self, count: int) -> str:
        """A column's name may have no plural that we know."""
        if PLAIN_NOUN.fullmatch(self.unit.lower()):
            return counted(count, self.unit.lower())
        return f"{counted(count, 'unit')} ({self.unit})"

    def _answer(self) -> str:
        count, sides = len(self.table), self.sides
        allowing = f", allowing for {in_a_row(self.adjusted_for)}" if self.adjusted_for else ""
        if count == 1:
            return f"There is only one {self.unit}, so there is nothing to rank."
        if not self.told_apart:
            return (
                f"The {self._units(count)} cannot be told apart{allowing}: none is clearly above "
                f"or below the average, so their order may be chance. {self._leader()}"
            )
        found = []
        for side, ascending in [("above", False), ("below", True)]:
            rows = self.table[sides == side].sort_values("estimate", ascending=ascending)
            names = [labelled(label, self.unit) for label in rows["group"]]
            verb = "is" if len(names) == 1 else "are"
            listed = in_a_row(names, 3 if sum(map(len, names[:3])) <= LISTED else 1)
            found.append(
                f"{len(names):,} {verb} clearly {side} the average ({listed})"
                if len(names)
                else f"none is clearly {side} the average"
            )
        return f"Of {self._units(count)}{allowing}, {' and '.join(found)}. {self._leader()}"

    def _leader(self) -> str:
        first = self.table.head(1).astype(object).iloc[0]  # so that whole numbers stay whole
        end = "lowest" if self.lower_is_better else "highest"
        chance = self._chance(first["p_best"])
        text = (
            f"The {end} estimate is that of {labelled(first['group'], self.unit)}, which is truly "
            f"the {'best' if self.better else end} with probability {chance}"
        )
        if first["rank_upper"] == 1:
            return f"{text}."
        return f"{text}, and could rank as far down as {first['rank_upper']:,}."

    def _shown(self, rows: int) -> Table:
        """The table for a reader. If it has more than `rows`, its two ends."""
        table, count = self.table.assign(side=self.sides), len(self.table)
        caption = f"Partly pooled estimates and ranks, with {100 * self.level:g}% intervals"
        if count > rows + SPARE:
            table = both_ends(table, rows)
            caption += f": the first {rows // 2} and the last {rows // 2} of {count:,}"
        spreads = spread_of(table)

        def rounded(name: str) -> list[str]:
            return [format_number(v, s, 3) for v, s in zip(table[name], spreads, strict=True)]

        shown = {
            "adjusted" if self.adjusted_for else "estimate": rounded("estimate"),
            "interval": list(map(_between, rounded("lower"), rounded("upper"))),
            "ranks": list(map(_between, table["rank_lower"], table["rank_upper"])),
        }
        if self.told_apart:
            shown["clearly"] = table["side"].tolist()
        if "raw" in table:
            shown["raw"] = [text.replace("nan", "-") for text in rounded("raw")]
        if "size" in table:
            shown["size"] = list(map(_size, table["size"]))
        if "ratio" in table:
            shown["observed"] = list(map(_size, table["observed"]))
            shown["expected"] = [f"{value:,.1f}" for value in table["expected"]]
        elif "expected" in table:
            shown["expected"] = rounded("expected")
        names = table[["rank", "group"]].set_axis(["rank", self.unit], axis="columns")
        frame = pd.concat([names, pd.DataFrame(shown, table.index)], axis="columns")
        return Table(caption, frame, as_numbers=list(shown))


def _size(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 or value.is_integer() else f"{value:.4g}"


def _between(lower: object, upper: object) -> str:
    return str(lower) if lower == upper else f"{lower} to {upper}"
