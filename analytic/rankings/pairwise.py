"""Differences between groups after partial pooling, beside the classical corrections."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.analytic.evidence.wording import format_percent
from veribayes.analytic.rankings.effects import Effects
from veribayes.arrays import Array, Seed
from veribayes.display.blocks import Block, Table, format_number
from veribayes.display.result import Plot, Result
from veribayes.display.words import counted
from veribayes.errors import InputError, Option
from veribayes.progress import progress

MAX_PAIRS = 50_000
PRINTED = 15
IN_A_REPORT = 500


@dataclass(frozen=True, repr=False, eq=False)
class Pairwise(Result):
    """A row of `table` for each pair, the clearest first.

    `difference` is `first` minus `second`, with its `sd`, its interval, `p_greater` and `z`.
    `unpooled` and `z_unpooled` use those two groups' data alone; `p_unpooled` is the two-sided
    p-value, and `p_bonferroni` that times the number of pairs.
    """

    table: pd.DataFrame
    level: float
    draws: int
    remarks: tuple[str, ...] = ()
    priors: tuple[str, ...] = ()

    @property
    def critical_z(self) -> tuple[float, float]:
        """The |z| that a difference needs alone, and with Bonferroni's correction."""
        alone, corrected = -special.ndtri((1 - self.level) / 2 / np.array([1, len(self.table)]))
        return float(alone), float(corrected)

    @property
    def found(self) -> dict[str, int]:
        """How many pairs differ, by each method."""
        table, alpha = self.table, 1 - self.level
        return {
            "pooled": int(((table["lower"] > 0) | (table["upper"] < 0)).sum()),
            "unpooled": int((table["p_unpooled"] < alpha).sum()),
            "bonferroni": int((table["p_bonferroni"] < alpha).sum()),
        }

    title = "Pairwise differences"

    def blocks(self) -> list[Block]:
        return [self._answer(), *self.remarks, self._shown(PRINTED), *self.priors]

    def details(self) -> list[Block]:
        found, (alone, corrected) = self.found, self.critical_z
        return [
            f"Without pooling, |z| > {alone:.2f} holds for {counted(found['unpooled'], 'pair')}, "
            f"and Bonferroni's {corrected:.2f} for {found['bonferroni']:,}. The intervals are "
            f"equal-tailed, from {self.draws:,} exact draws.",
            *([self._shown(IN_A_REPORT)] if len(self.table) > PRINTED else []),
        ]

    def _shown(self, rows: int) -> Table:
        table = self.table.head(rows)
        shown = table[["first", "second", "difference", "lower", "upper"]].copy()
        shown["P(first is higher)"] = table["p_greater"].map(format_percent)
        shown[["z", "z unpooled"]] = table[["z", "z_unpooled"]].map("{:.2f}".format)
        caption = f"First minus second, with {100 * self.level:g}% intervals"
        if len(table) < len(self.table):
            caption += f": the clearest {rows} of {len(self.table):,}"
        return Table(caption, shown, as_numbers=["z", "z unpooled"])

    def _answer(self) -> str:
        pairs, clear = len(self.table), self.found["pooled"]
        row = self.table.head(1).astype(object).iloc[0]
        size, lower, upper = (
            format_number(row[name], row["sd"], 3) for name in ("difference", "lower", "upper")
        )
        gap = (
            f"{row['first']} minus {row['second']} is about {size}, and lies between {lower} and "
            f"{upper} with {100 * self.level:g}% probability."
        )
        if pairs == 1:
            return f"The two groups {'differ' if clear else 'cannot be told apart'}: {gap}"
        if not clear:
            return f"No pair of the {pairs:,} can be told apart. The clearest difference: {gap}"
        verb = "differs" if clear == 1 else "differ"
        return f"Of {pairs:,} pairs, {clear:,} clearly {verb}. The clearest: {gap}"

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        return self._attributes(
            "table", "level", "draws", "remarks", "priors", "found", "critical_z"
        )

    def plot(self) -> Plot:
        """Each pair's z-score after pooling against that before it."""
        from veribayes.analytic.plots.rankings import plot_pairs

        return plot_pairs(self.table, *self.critical_z)


def pairwise(
    effects: Effects,
    unpooled: tuple[Array, Array],
    among: ArrayLike | None,
    against: Hashable,
    level: float,
    seed: Seed,
) -> Pairwise:
    """`unpooled` holds each group's own estimate and its standard error."""
    level, rng = inputs.fraction("level", level), inputs.generator(seed)
    centres, labels = effects.centres(), effects.labels
    first, second = _pairs(labels, centres, among, against)
    index, (left, right) = np.unique(np.stack([first, second]), return_inverse=True)
    draws = int(np.clip(min(2e7 // len(first), 4e6 // len(index)), 1000, 10_000))

    given, shape = effects.given(effects.parents(draws, rng), index), (draws, len(index))
    values, means = (
        np.ascontiguousarray(np.broadcast_to(array, shape).T)
        for array in (given.sample(rng, shape), given.mean())
    )
    # Given the hyperparameters the groups are independent, so only their means need draws.
    within = np.broadcast_to(given.var(), shape).mean(axis=0)
    within[~np.isfinite(effects.posterior[effects.name].distribution.var()[index])] = np.inf
    found, tail = np.empty((4, len(first))), int((1 - level) / 2 * draws)
    with progress("Comparing the pairs", len(first)) as advance:
        for start in range(0, len(first), 200):
            at = slice(start, start + 200)
            gaps = np.sort(values[left[at]] - values[right[at]])
            between = (means[left[at]] - means[right[at]]).var(axis=1)
            found[:, at] = gaps[:, tail], gaps[:, -1 - tail], (gaps > 0).mean(axis=1), between
            advance(len(gaps))

    lower, upper, p_greater, between = found
    difference = centres[first] - centres[second]
    sd = np.sqrt(between + within[left] + within[right])
    estimates, errors = unpooled
    raw = estimates[first] - estimates[second]
    z = raw / np.hypot(errors[first], errors[second])
    p = 2 * special.ndtr(-abs(z))
    table = pd.DataFrame(
        {
            "first": labels[first],
            "second": labels[second],
            "difference": difference,
            "sd": sd,
            "lower": lower,
            "upper": upper,
            "p_greater": p_greater,
            "z": difference / sd,
            "unpooled": raw,
            "z_unpooled": z,
            "p_unpooled": p,
            "p_bonferroni": np.minimum(p * len(p), 1),
        }
    )
    table = table.sort_values("z", key=abs, ascending=False, kind="stable", ignore_index=True)
    return Pairwise(table, level, draws)


def _pairs(
    labels: pd.Index, centres: Array, among: ArrayLike | None, against: Hashable
) -> tuple[Array, Array]:
    """Positions: every group and `against`, or else all pairs with the higher group first."""
    chosen = np.arange(len(labels)) if among is None else _positions("among", labels, among)
    if against is not None:
        reference = _positions("against", labels, [against])
        chosen = np.setdiff1d(chosen, reference)
    count = len(chosen) if against is not None else len(chosen) * (len(chosen) - 1) // 2
    if not 0 < count <= MAX_PAIRS:
        raise InputError(
            f"There must be 1 to {MAX_PAIRS:,} pairs, not {count:,}. Name one group to compare "
            "the others with as ",
            Option("against"),
            ", or in Python list the groups to compare as among.",
        )
    if against is not None:
        return chosen, np.repeat(reference, count)
    ordered = chosen[np.argsort(-centres[chosen], kind="stable")]
    first, second = np.triu_indices(len(chosen), 1)
    return ordered[first], ordered[second]


def _positions(name: str, labels: pd.Index, wanted: object) -> Array:
    names = inputs.Columns("raise", **{name: wanted}).groups(name)[1]
    positions = np.asarray(labels.get_indexer(names))
    if (positions < 0).any():
        examples = ", ".join(map(repr, labels[:3].tolist()))
        unknown = names.tolist()[positions.argmin()]
        raise InputError(f"{name} must name groups, such as {examples}; {unknown!r} is not one.")
    return positions
