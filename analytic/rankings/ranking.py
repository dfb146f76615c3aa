"""Ranks of groups, with their uncertainty, from independent draws of an exact posterior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.evidence.bayes_factor import format_percent
from veribayes.analytic.posterior import EVERY, Index, Posterior
from veribayes.arrays import Array, Seed
from veribayes.display.result import Block, Result, Table
from veribayes.errors import InputError
from veribayes.progress import progress

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

MAX_RANKS = 250_000_000  # draws times groups: 1 GB
SHOWN = 10
_BATCH = 1_000_000


@dataclass(frozen=True, eq=False)
class Effects:
    """The variable `name` of a posterior, which has an element for each group."""

    posterior: Posterior
    name: str

    @property
    def labels(self) -> pd.Index:
        return self.posterior.variables[self.name].labels

    def centres(self) -> Array:
        """Each group's posterior mean, or its median if it has no mean."""
        distribution = self.posterior[self.name].distribution
        means = np.asarray(distribution.mean())
        return (
            means
            if np.isfinite(means).all()
            else np.where(np.isfinite(means), means, distribution.ppf(0.5))
        )

    def parents(self, draws: int, rng: np.random.Generator) -> dict[str, Array]:
        """Draws of the hyperparameters, given which the groups are independent."""
        names = list(self.posterior)
        return self.posterior.complete({}, names[: names.index(self.name)], rng, (draws,))

    def given(self, parents: dict[str, Array], index: Index = EVERY) -> Any:
        return self.posterior.factor(self.name, parents, index)


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Result):
    """Groups from best to worst.

    Attributes
    ----------
    table : DataFrame
        `rank` by the `estimate`, which is the posterior mean; the equal-tailed interval of the
        true rank (`rank_lower`, `rank_upper`) and its mean; `p_best`; and `p_top`, the probability
        of being among the `top` best.
    draws : int
        The independent draws behind the intervals and probabilities.
    """

    table: pd.DataFrame
    name: str
    top: int
    level: float
    draws: int
    lower_is_better: bool

    @property
    def error(self) -> float:
        """The largest standard error of a probability."""
        return 0.5 / math.sqrt(self.draws)

    @property
    def title(self) -> str:
        return f"Ranking of {len(self.table):,} groups by {self.name}"

    def blocks(self, rows: int | None = None) -> list[Block]:
        table = self.table.head(rows or len(self.table))
        first = table.head(1).astype(object).iloc[0]  # so that whole numbers stay whole
        shown = table.drop(columns=["rank_lower", "rank_upper", "mean_rank"])
        ends = zip(table["rank_lower"], table["rank_upper"], strict=True)
        shown.insert(1, "interval", [f"{lower}-{upper}" for lower, upper in ends])
        shown[["p_best", "p_top"]] = table[["p_best", "p_top"]].map("{:.0%}".format)
        end = "lowest" if self.lower_is_better else "highest"
        return [
            f"Group {first['group']} has the {end} estimate of {self.name}. It is truly first with "
            f"probability {first['p_best']:.0%}, and its rank is {first['rank_lower']} to "
            f"{first['rank_upper']} of {len(self.table):,}.",
            Table(
                f"Ranks with {100 * self.level:g}% intervals, and P(among the top {self.top}). "
                f"From {self.draws:,} exact draws, so the probabilities are within about "
                f"{format_percent(2 * self.error)}",
                shown,
            ),
        ]

    def brief(self) -> list[Block]:
        return self.blocks(SHOWN)

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"error": self.error}

    def plot(self) -> "Figure":
        """The rank intervals of the 30 leading groups, beside their P(top k)."""
        from veribayes.display import figures

        table = self.table.head(30)
        rows, height = np.arange(len(table)), 1.6 + 0.2 * len(table)
        figure, (ranks, top) = figures.subplots(
            1, 2, title=self.title, height=height, sharey=True, width_ratios=[3, 1]
        )
        ranks.hlines(rows, table["rank_lower"], table["rank_upper"], color=figures.SKY)
        ranks.plot(table["mean_rank"], rows, "o", markersize=4)
        ranks.set_yticks(rows, [figures.text(label) for label in table["group"]])
        ranks.set(
            xlabel=f"rank: mean and {100 * self.level:g}% interval", ylim=(len(rows) - 0.3, -0.7)
        )
        ranks.xaxis.get_major_locator().set_params(integer=True)
        top.barh(rows, table["p_top"], color=figures.BLUE)
        top.set(xlabel=f"P(top {self.top})", xlim=(0, 1))
        top.xaxis.set_major_formatter("{x:.0%}")
        return figure


def rank(
    parts: Sequence[Effects],
    top: int | None,
    level: float,
    lower_is_better: bool,
    draws: int | None,
    seed: Seed,
) -> Ranking:
    """Rank together the groups of independent posteriors."""
    labels = parts[0].labels.append([part.labels for part in parts[1:]])
    count, level = len(labels), inputs.fraction("level", level)
    top = min(3, max(count // 2, 1)) if top is None else inputs.whole("top", top, 1, count)
    draws = (
        int(np.clip(2e6 // count, 400, 10_000))
        if draws is None
        else inputs.whole("draws", draws, 100)
    )
    if draws * count > MAX_RANKS:
        raise InputError(
            f"Ranking {count:,} groups with draws={draws} passes the limit of {MAX_RANKS:,} ranks. "
            "Use fewer draws, or sort the posterior means."
        )
    sign = 1 if lower_is_better else -1
    ranks = _drawn_ranks(parts, sign, draws, inputs.generator(seed))
    ranks.sort(axis=1)
    tail = int((1 - level) / 2 * draws + 1e-9)
    estimates = pd.Series(np.concatenate([part.centres() for part in parts]))
    table = pd.DataFrame(
        {
            "rank": (sign * estimates).rank(method="min").astype(int),
            "group": labels,
            "estimate": estimates,
            "rank_lower": ranks[:, tail],
            "rank_upper": ranks[:, -1 - tail],
            "mean_rank": ranks.mean(axis=1),
            "p_best": (ranks == 1).mean(axis=1),
            "p_top": (ranks <= top).mean(axis=1),
        }
    )
    table = table.sort_values("rank", kind="stable", ignore_index=True)
    return Ranking(table, parts[0].name, top, level, draws, lower_is_better)


def _drawn_ranks(
    parts: Sequence[Effects], sign: int, draws: int, rng: np.random.Generator
) -> Array:
    """A row for each group. Ties, as when a rate rounds to 0 or 1, are broken at random."""
    count = sum(len(part.labels) for part in parts)
    parents = [part.parents(draws, rng) for part in parts]
    ranks, batch = np.empty((draws, count), np.int32), max(1, _BATCH // count)
    with progress("Ranking the groups", draws) as advance:
        for start in range(0, draws, batch):
            rows = slice(start, start + batch)
            size = len(ranks[rows])
            values = np.hstack(
                [
                    part.given({k: v[rows] for k, v in drawn.items()}).sample(
                        rng, (size, len(part.labels))
                    )
                    for part, drawn in zip(parts, parents, strict=True)
                ]
            )
            order = _order(sign * values, rng)
            np.put_along_axis(ranks[rows], order, np.arange(1, count + 1, dtype=np.int32), axis=1)
            advance(size)
    return np.ascontiguousarray(ranks.T)


def _order(values: Array, rng: np.random.Generator) -> Array:
    order = values.argsort(axis=1)
    tied = (np.diff(np.take_along_axis(values, order, axis=1)) == 0).any(axis=1)
    order[tied] = np.lexsort([rng.random(values[tied].shape), values[tied]])
    return order
