"""Finding a model's inner blocks, from how its gradient responds to moves."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from veribayes.analytic.importance.target import Budget, NoReferenceError, Obstacle
from veribayes.arrays import Array
from veribayes.validation.reference.blocks.block import Block
from veribayes.validation.reference.blocks.normal import GaussianBlock, LaplaceBlock
from veribayes.validation.reference.blocks.separable import SeparableBlock
from veribayes.validation.reference.blocks.sparse import Layout
from veribayes.validation.reference.problem import Problem, RowFunction

MOST_OUTER = 48  # dimensions that importance sampling is tried in
MOST_PAIRS = 30_000_000  # of coordinates that may depend on each other
LEAST_VECTOR = 4
# What a block's cost and inexactness count for, in outer dimensions.
HANDICAPS = {GaussianBlock: 1.5, SeparableBlock: 4, LaplaceBlock: 8}


def blocks_to_try(
    problem: Problem, bases: Array, rng: np.random.Generator, budget: Budget
) -> Iterator[Block | None]:
    """Inner blocks, the most promising first. None stands for sampling every coordinate.

    `bases` are a few positions where the density is finite.
    """
    n, with_gradient = problem.dimension, problem.with_gradient
    inners: dict[type[Block], Array] = {}
    if with_gradient is not None:
        pattern = dependence_pattern(with_gradient, bases, rng, budget)
        degrees = np.diff(pattern.indptr)
        groups = problem.groups or _by_degree(degrees)
        groups = sorted(groups, key=lambda group: (-len(group), degrees[group].mean()))
        proper = [group for group in groups if not problem.improper[group].any()]
        vectors = [group for group in proper if len(group) >= LEAST_VECTOR]
        located = [g for g in vectors if problem.unbounded[g].all() or len(g) > MOST_OUTER / 2]
        inners = {
            GaussianBlock: _greedy(groups, partial(_is_affine, with_gradient, bases, rng)),
            SeparableBlock: _greedy(vectors, lambda at: pattern[at][:, at].nnz == len(at)),
            LaplaceBlock: _greedy(located, lambda at: True),
        }
    costs: dict[type[Block] | None, float] = {None: n}
    for kind, inner in inners.items():
        is_needless = not kind.is_gaussian and np.isin(inner, inners[GaussianBlock]).all()
        if len(inner) and not is_needless:
            costs[kind] = n - len(inner) + HANDICAPS[kind]
    if min(costs.values()) > MOST_OUTER:
        sampled = n - max(map(len, inners.values()), default=0)
        raise NoReferenceError(
            Obstacle.UNSUPPORTED,
            f"{sampled:,} parameters cannot be integrated out, and are too many to sample",
        )
    for choice in sorted(costs, key=costs.__getitem__):
        if costs[choice] > MOST_OUTER:
            return
        if choice is None or with_gradient is None:
            yield None
            continue
        inner = inners[choice]
        inner = inner[np.argsort(np.diff(pattern[inner][:, inner].indptr), kind="stable")]
        arguments = with_gradient, inner, bases[0], np.ones(len(inner))
        if issubclass(choice, GaussianBlock):
            yield choice(*arguments, Layout.of(pattern[inner][:, inner]))
        else:
            yield choice(*arguments)


def _greedy(groups: Sequence[Array], holds: Callable[[Array], bool]) -> Array:
    """The coordinates of the groups that can join, each in its turn, while `holds` stays true."""
    chosen = np.zeros(0, int)
    for group in groups:
        if holds(more := np.concatenate([chosen, group])):
            chosen = more
    return chosen


def _by_degree(degrees: Array) -> list[Array]:
    """Without names, many coordinates with equally many neighbours are taken for one vector."""
    classes = [np.flatnonzero(degrees == degree) for degree in np.unique(degrees)]
    is_vector = [len(at) > MOST_OUTER / 2 or degrees[at[0]] < len(degrees) for at in classes]
    return [
        group
        for at, whole in zip(classes, is_vector, strict=True)
        for group in ([at] if whole else at[:, None])
    ]


def _is_affine(
    with_gradient: RowFunction, bases: Array, rng: np.random.Generator, at: Array
) -> bool:
    """Whether these coordinates' gradient is affine in them, over short moves and long ones."""
    for length in (1.0, 30.0, 1e3, 1e6):
        moves = np.zeros(bases.shape)
        moves[:, at] = length * rng.normal(size=(len(bases), len(at)))
        rows = with_gradient(np.vstack([bases - moves, bases, bases + 2 * moves]))
        before, here, after = slopes = rows[:, 1 + at].reshape(3, len(bases), -1)
        sizes = abs(slopes).sum(axis=0)
        allowed = 1e-7 * sizes + 1e-10 * sizes.max(axis=1, keepdims=True)
        is_straight = abs(2 * before + after - 3 * here) <= allowed
        if not (np.isfinite(rows[:, 0]).all() and is_straight.all()):
            return False
    return True


def dependence_pattern(
    with_gradient: RowFunction, bases: Array, rng: np.random.Generator, budget: Budget
) -> sparse.csr_array:
    """Which coordinates depend on which, from about √n gradients, by group testing.

    Coordinates are moved in random buckets. Two depend on each other only if, in every round,
    each one's slope responds to the other's bucket. A false pair costs a little time, no more.
    """
    n = bases.shape[1]
    count = n if n <= 200 else 3 * math.isqrt(n)
    slopes = with_gradient(bases)[:, 1:]
    for step in range(1 if count == n else 5):
        buckets = rng.permutation(n) % count
        responds = np.zeros((count, n), bool)
        for bucket in range(count):
            budget.require()
            moves = np.where(buckets == bucket, rng.uniform(0.2, 1, n), 0)
            responds[bucket] = (with_gradient(bases + moves)[:, 1:] != slopes).any(axis=0)
        responds[buckets, np.arange(n)] = True
        if step == 0:
            if responds.sum() * n / count > MOST_PAIRS:
                raise NoReferenceError(
                    Obstacle.UNSUPPORTED, f"its {n:,} parameters nearly all depend on each other"
                )
            members = sparse.csr_array((np.ones(n, bool), (buckets, np.arange(n))))
            rows, columns = (sparse.csr_array(responds.T) @ members).nonzero()
        kept = responds[buckets[columns], rows] & responds[buckets[rows], columns]
        rows, columns = rows[kept], columns[kept]
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(n, n))
