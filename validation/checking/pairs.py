"""The pairs of columns whose correlation is tested, and what it should be."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from veribayes.analytic.joint import ScoredJoint
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.parallel import on_threads, one_blas_thread
from veribayes.validation.checking.features import clipped
from veribayes.validation.scoring.matched import Matched
from veribayes.validation.scoring.matching import Reference
from veribayes.validation.scoring.uniforms import normal_scores

LEADING = 5  # so many columns are likely to be related in every way; the rest to a neighbour
DISTANT_SHARE = 0.25  # of the pairs' false-alarm rate, spread over every pair
SUSPECTS = 20  # the pairs that the search hands on to the test
SEARCHED_COLUMNS = 2000  # with more, the search thins the draws, so that its cost stays linear
FEWEST_SEARCHED_DRAWS = 200
SEARCH_BLOCK = 128  # columns
LARGE_BLOCK = 1000  # elements
MOST_DEPENDENT, REFERENCE_DRAWS = 60, 10_000


class Pairs(NamedTuple):
    """Pairs of columns, with their true correlations, the errors of those, and their shares."""

    columns: Array
    expected: Array
    error: Array
    shares: Array

    @classmethod
    def joined(cls, *kinds: "Pairs") -> Self:
        """The kinds that have any pairs share the false-alarm rate equally."""
        columns, expected, error, shares = map(np.concatenate, zip(*kinds, strict=True))
        return cls(columns, expected, error, shares / max(sum(k.columns.any() for k in kinds), 1))


NO_PAIRS = Pairs(np.zeros((0, 2), int), np.zeros(0), np.zeros(0), np.zeros(0))


def choose_pairs(
    z: Array, matched: Sequence[Matched], reference: Reference, named: Collection[tuple[str, str]]
) -> Pairs:
    """Every pair on which the reference speaks is covered. Likely ones get larger shares."""
    sizes = [len(variable.labels) for variable in matched]
    independent = np.flatnonzero(np.repeat([m.independent for m in matched], sizes))
    dependent = _dependent(matched, reference) if isinstance(reference, Posterior) else NO_PAIRS
    extra = _named(named, matched, independent, dependent.columns.tolist())
    return Pairs.joined(_independent(z, independent, extra), dependent)


def _independent(z: Array, columns: Array, named: Array) -> Pairs:
    leading = columns[np.transpose(np.triu_indices(min(len(columns), LEADING), 1))]
    neighbours = np.stack([columns[:-1], columns[1:]], axis=1)
    likely = np.unique(np.concatenate([leading, neighbours, named]), axis=0)
    if not len(likely):
        return NO_PAIRS
    suspects = _most_correlated(z, columns) if len(columns) > LEADING else likely
    pairs, first = np.unique(np.concatenate([likely, suspects]), axis=0, return_index=True)
    # The suspects are picked by the draws, so each has only its share among all pairs.
    shares = np.full(len(pairs), DISTANT_SHARE / math.comb(len(columns), 2))
    shares[first < len(likely)] += (1 - DISTANT_SHARE) / len(likely)
    return Pairs(pairs, np.zeros(len(pairs)), np.zeros(len(pairs)), shares)


def _most_correlated(z: Array, columns: Array) -> Array:
    """The strongest among each column's strongest correlation with an earlier one."""
    flat = z.reshape(len(z), -1)
    step = min(math.ceil(len(columns) / SEARCHED_COLUMNS), flat.shape[1] // FEWEST_SEARCHED_DRAWS)
    scores = clipped(flat[columns, :: max(step, 1)])

    def search(start: int) -> tuple[Array, Array]:
        products = abs(scores[start : start + SEARCH_BLOCK] @ scores[: start + SEARCH_BLOCK].T)
        products[:, start:] = np.tril(products[:, start:], -1)
        return products.argmax(axis=1), products.max(axis=1)

    with one_blas_thread():
        found = list(on_threads(search, range(0, len(columns), SEARCH_BLOCK)))
    partners, strengths = map(np.concatenate, zip(*found, strict=True))
    strongest = 1 + np.argsort(strengths[1:])[-SUSPECTS:]
    return np.asarray(columns[np.stack([partners[strongest], strongest], axis=1)])


def _dependent(matched: Sequence[Matched], posterior: Posterior) -> Pairs:
    """Of variables that have no conditionals, with the correlations of the reference's draws."""

    def costly(name: str) -> bool:
        """Whether drawing it means drawing a large Gaussian block, which its own scores test."""
        joint = posterior.joint_of(name)
        if not isinstance(joint, ScoredJoint):
            return False
        return sum(posterior.variables[member].size for member in joint.names) > LARGE_BLOCK

    starts = np.cumsum([0, *(len(variable.labels) for variable in matched)])
    columns: dict[str, range] = {}
    for start, m in zip(starts, matched, strict=False):
        variable = posterior.variables[m.name]
        has_marginals_only = not (m.given or variable.conditional or variable.formula)
        fits = m.total + sum(map(len, columns.values())) <= MOST_DEPENDENT
        if has_marginals_only and len(m.labels) == m.total and fits and not costly(m.name):
            columns[m.name] = range(start, start + m.total)
    flat = np.array([column for each in columns.values() for column in each])
    if len(flat) < 2 or all(m.independent for m in matched if m.name in columns):
        return NO_PAIRS
    rng = np.random.default_rng(0)
    scores = clipped(normal_scores(_reference_draws(posterior, list(columns), rng).T, rng))
    first, second = np.triu_indices(len(flat), 1)
    expected = np.corrcoef(scores)[first, second]
    return Pairs(
        np.stack([flat[first], flat[second]], axis=1),
        expected,
        np.full(len(expected), REFERENCE_DRAWS**-0.5),
        np.full(len(expected), 1 / len(expected)),
    )


def _reference_draws(posterior: Posterior, names: list[str], rng: np.random.Generator) -> Array:
    """Shaped (draw, element). In batches, since a large block may be drawn along with them."""
    needed = set(names)
    for name in reversed(list(posterior)):
        if name in needed:
            needed.update(posterior.variables[name].given)
    is_large = sum(variable.size for variable in posterior.variables.values()) > LARGE_BLOCK
    batch = REFERENCE_DRAWS // 10 if is_large else REFERENCE_DRAWS

    def drawn() -> Array:
        values = posterior.complete({}, [n for n in posterior if n in needed], rng, (batch,))
        return np.column_stack([values[name] for name in names])

    return np.vstack([drawn() for _ in range(REFERENCE_DRAWS // batch)])


def _named(
    pairs: Collection[tuple[str, str]],
    matched: Sequence[Matched],
    independent: Array,
    dependent: list[list[int]],
) -> Array:
    names = [name for variable in matched for name in variable.names] if pairs else []
    found = []
    for pair in pairs:
        if isinstance(pair, str) or len(set(pair)) != 2:
            raise InputError(f"pairs must hold pairs of different names, but holds {pair!r}.")
        for name in pair:
            if name not in names:
                raise InputError(f"pairs names {name!r}, which is not a checked element.")
        columns = sorted(map(names.index, pair))
        if np.isin(columns, independent).all():
            found.append(columns)
        elif columns not in dependent:
            raise InputError(
                f"The reference does not say how {pair[0]} depends on {pair[1]}. "
                "Give conditional CDFs where needed, and pass independent=True."
            )
    return np.array(found, int).reshape(-1, 2)
