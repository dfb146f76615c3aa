"""Repeats each cell of the audit, and judges its intervals, its medians and its false claims."""

import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from veribayes.analytic.marginal import Marginal

LEAST_COVERAGE = 0.9
HEADER = (
    "| Truth | Answer | Runs | Coverage | Median / truth | Share of runs | |\n"
    "|---|---|--:|--:|--:|--:|---|"
)


class Estimate(NamedTuple):
    """A 95% interval and a median beside the truth. Arrays, one for each group, are averaged."""

    truth: ArrayLike
    lower: ArrayLike
    median: ArrayLike
    upper: ArrayLike

    @classmethod
    def of(cls, marginal: Marginal, truth: ArrayLike) -> "Estimate":
        return cls(truth, *np.asarray(marginal.ppf([0.025, 0.5, 0.975])))


class Claim(NamedTuple):
    """Whether a claim was made, or what share of the claims were false.

    A false one, such as a winner of an A/A test, has the rate `allowed`. Without that the share is
    only reported, as for power.
    """

    made: float
    allowed: float | None = None


@dataclass(frozen=True)
class Cell:
    """`run` simulates one data set from the `truth`, analyses it, and gives its answers by name.

    It leaves out an answer that the analysis declined to give.
    """

    truth: str
    run: Callable[[np.random.Generator], Mapping[str, Estimate | Claim]]
    runs: int = 100


class Row(NamedTuple):
    """One answer of one cell, over all its runs."""

    truth: str
    answer: str
    runs: int
    coverage: str
    size: str
    share: str
    met: bool

    def __str__(self) -> str:
        cells = (str(cell).replace("|", r"\|") for cell in self[:-1])
        return f"| {' | '.join(cells)} | {'' if self.met else '**missed**'} |"


def heading(part: str) -> str:
    return import_module(f"{__package__}.{part}").__doc__.splitlines()[0].rstrip(".")


@cache
def cells_of(part: str) -> dict[str, Cell]:
    return {cell.truth: cell for cell in import_module(f"{__package__}.{part}").cells()}


def audit(part: str, truth: str, effort: float = 1.0) -> tuple[list[Row], float]:
    """A row for each answer of a cell, and the CPU seconds. The seed comes from the cell's name."""
    cell, start = cells_of(part)[truth], time.process_time()
    seeds = np.random.SeedSequence(zlib.crc32(truth.encode()))
    answers: dict[str, list] = {}
    for seed in seeds.spawn(max(round(cell.runs * effort), 2)):
        for name, answer in cell.run(np.random.default_rng(seed)).items():
            answers.setdefault(name, []).append(answer)
    rows = []
    for name, given in answers.items():
        judge = _judge_claims if isinstance(given[0], Claim) else _judge_estimates
        rows.append(Row(truth, name, len(given), *judge(given)))
    return rows, time.process_time() - start


def _judge_estimates(estimates: list[Estimate]) -> tuple[str, str, str, bool]:
    """Medians are of the right size if they are typically within a factor of two of the truth.

    Where noise swamps the truth, as it does a truth of zero, it is enough that at least a fifth of
    them fall on either side of it.
    """
    coverage = np.mean([np.mean((e.lower <= e.truth) & (e.truth <= e.upper)) for e in estimates])
    truths = np.array([np.mean(e.truth) for e in estimates])
    medians = np.array([np.mean(e.median) for e in estimates])
    ratio = np.median(medians / truths) if truths.all() else np.nan
    right_size = 0.5 <= ratio <= 2 or 0.2 <= np.mean(medians > truths) <= 0.8
    size = "" if np.isnan(ratio) else f"{ratio:.2f}"
    return f"{coverage:.0%}", size, "", bool(coverage >= LEAST_COVERAGE and right_size)


def _judge_claims(claims: list[Claim]) -> tuple[str, str, str, bool]:
    """A rate is missed if it is above what chance gives in 99 of 100 audits at the allowed rate."""
    share, allowed = np.mean([claim.made for claim in claims]), claims[0].allowed
    if allowed is None:
        return "", "", f"{share:.0%}", True
    most = stats.binom.ppf(0.99, len(claims), allowed) / len(claims)
    return "", "", f"{share:.1%} (stated: {100 * allowed:g}%)", bool(share <= most)
