"""Ranks of groups, with their uncertainty, from independent draws of their posterior."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.rankings.effects import Rankable, Records
from veribayes.analytic.rankings.league import Ranking
from veribayes.arrays import Array, Seed
from veribayes.errors import InputError
from veribayes.progress import progress

MAX_RANKS = 250_000_000  # draws times groups: 1 GB
BATCH = 1_000_000  # values drawn at a time


def rank(
    parts: Sequence[Rankable],
    top: int | None,
    level: float,
    lower_is_better: bool | None,
    draws: int | None,
    seed: Seed,
    records: Records | None = None,
) -> Ranking:
    """Rank the groups of independent posteriors, from the highest unless lower is better."""
    labels = parts[0].labels.append([part.labels for part in parts[1:]])
    count, level = len(labels), inputs.fraction("level", level)
    top = min(3, max(count // 2, 1)) if top is None else inputs.whole("top", top, 1, count)
    draws, rng = number_of_draws(draws, count), inputs.generator(seed)
    sizes = np.ones(count)
    if records is not None and records.size is not None and records.size.any():
        sizes = records.size
    batches = zip(
        *(part.batches(draws, max(1, BATCH // count), rng) for part in parts), strict=True
    )
    ranks, above = _ranks(map(np.hstack, batches), sizes, draws, rng)
    extremes = {"p_highest": (ranks == 1).mean(axis=1), "p_lowest": (ranks == count).mean(axis=1)}
    if lower_is_better:
        np.subtract(count + 1, ranks, out=ranks)
    ranks.sort(axis=1)
    tail = int((1 - level) / 2 * draws + 1e-9)
    estimates = pd.Series(np.concatenate([part.centres() for part in parts]))
    ends = np.array([1 - level, 1 + level]) / 2
    lower, upper = np.hstack([part.quantiles(ends) for part in parts])
    table = pd.DataFrame(
        {
            "rank": estimates.rank(method="min", ascending=bool(lower_is_better)).astype(int),
            "group": labels,
            "estimate": estimates,
            "rank_lower": ranks[:, tail],
            "rank_upper": ranks[:, -1 - tail],
            "mean_rank": ranks.mean(axis=1),
            "p_best": (ranks == 1).mean(axis=1),
            "p_top": (ranks <= top).mean(axis=1),
            "lower": lower,
            "upper": upper,
            "p_above_average": above,
            **extremes,
            **({} if records is None else records.columns()),
        }
    )
    table = table.sort_values("rank", kind="stable", ignore_index=True)
    better = None
    if lower_is_better is not None:
        better = "lower" if lower_is_better else "higher"
    return Ranking(table, parts[0].name, top, level, draws, better, records, labels)


def number_of_draws(draws: int | None, groups: int) -> int:
    """As asked for, or else fewer as the groups grow."""
    default = int(np.clip(2e6 // groups, 400, 10_000))
    draws = default if draws is None else inputs.whole("draws", draws, 100)
    if draws * groups > MAX_RANKS:
        raise InputError(
            f"Ranking {groups:,} groups with {draws:,} draws passes the limit of {MAX_RANKS:,} "
            "ranks. Use fewer draws, or sort the posterior means."
        )
    return draws


def _ranks(
    batches: Iterator[Array], sizes: Array, draws: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each group's ranks from the highest, and how often it is above the size-weighted average."""
    count, done = len(sizes), 0
    ranks, above = np.empty((draws, count), np.int32), np.zeros(count)
    places = np.arange(1, count + 1, dtype=np.int32)
    with progress("Ranking the groups", draws) as advance:
        for values in batches:
            rows = ranks[done : done + len(values)]
            np.put_along_axis(rows, _order(-values, rng), places, axis=1)
            average = np.average(values, axis=1, weights=sizes, keepdims=True)
            above += (1 + np.sign(values - average)).sum(axis=0) / 2
            done += len(values)
            advance(len(values))
    return np.ascontiguousarray(ranks.T), above / draws


def _order(values: Array, rng: np.random.Generator) -> Array:
    """Ties, as when a rate rounds to 0 or 1, are broken at random."""
    order = values.argsort(axis=1)
    tied = (np.diff(np.take_along_axis(values, order, axis=1)) == 0).any(axis=1)
    order[tied] = np.lexsort([rng.random(values[tied].shape), values[tied]])
    return order
