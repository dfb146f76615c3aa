"""A model's density over its outer coordinates, with the inner block integrated out."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import special

from veribayes.analytic.importance.target import Budget, Target
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.arrays import Array
from veribayes.parallel import on_threads
from veribayes.validation.reference.blocks.block import Block
from veribayes.validation.reference.problem import Problem, RowFunction

ROUGH_MODE, FINE_MODE = 0.1, 1e-6  # in sds: for a proposal, and for a smooth Laplace approximation
CHUNK_WORK, CHUNK_EVALUATIONS = 2**21, 2**13  # in one task


@dataclass(frozen=True, eq=False)
class Integrand:
    """The density of outer points. Where no coordinate is outer, a standard normal one stands in.

    Attributes
    ----------
    heights
        Gives the model's log density in its first column.
    draws
        How many inner draws estimate the integral at a point.
    """

    problem: Problem
    block: Block | None
    heights: RowFunction
    draws: int = 1
    executor: Executor | None = None
    budget: Budget = field(default_factory=Budget)

    @property
    def target(self) -> Target:
        if self.block is not None:
            return Target(self.log_density, self.weigh)
        has_gradient = self.problem.with_gradient is not None
        return Target(self.log_density, with_gradient=self._with_gradient if has_gradient else None)

    def points_of(self, positions: Array) -> Array:
        if self.block is None:
            return positions
        return positions[:, self.block.outer] if len(self.block.outer) else 0 * positions[:, :1]

    def log_density(self, points: Array) -> Array:
        """Laplace's approximation, if there is a block."""
        if self.block is None:
            return np.concatenate(list(self.map(partial(_heights, self.heights), points, 0)))
        return np.concatenate(list(self.map(partial(_laplace, self.block), points, 0)))

    def weigh(self, points: Array, rng: np.random.Generator) -> Array:
        assert self.block is not None
        task = partial(_estimate, self.block, self.draws)
        return np.concatenate(list(self.map(task, points, self.draws, rng)))

    def completed(
        self, points: Array, draws: int, rng: np.random.Generator, is_exact: bool
    ) -> tuple[Array, Array]:
        """As `inner_draws`. Without a block, each point is its own position."""
        if self.block is None:
            return points[:, None], np.zeros((len(points), 1))
        uniforms = stratified(rng, len(points), draws, len(self.block.inner))
        return inner_draws(self.block, points, uniforms, is_exact)

    def map[R](
        self,
        task: Callable[[Array, np.random.Generator], R],
        rows: Array,
        draws: int,
        rng: np.random.Generator | None = None,
    ) -> Iterator[R]:
        """`task` on chunks of `rows`, each of which costs a conditional and so many draws.

        Each chunk has its own generator, so that the results do not depend on the executor.
        """
        evaluations = draws + (self.block.gradients if self.block else 1)
        size = max(min(CHUNK_WORK // self.problem.work, CHUNK_EVALUATIONS) // evaluations, 4)
        chunks = [rows[at : at + size] for at in range(0, len(rows), size)]
        seeds = [0] * len(chunks) if rng is None else rng.integers(2**63, size=len(chunks))
        work, tasks = partial(_quietly, task), list(zip(chunks, seeds, strict=True))
        if self.executor is not None and len(tasks) > 1:
            results = self.executor.map(work, tasks, chunksize=8)
        else:
            results = on_threads(work, tasks) if self.problem.is_thread_safe else map(work, tasks)
        for result in results:
            self.budget.require()
            yield result

    def _with_gradient(self, point: Array) -> tuple[float, Array]:
        assert self.problem.with_gradient is not None
        self.budget.require()
        (row,) = self.problem.with_gradient(point[None])
        return row[0], row[1:]


def outer_of(block: Block, points: Array) -> tuple[Array, Array]:
    """The points' outer coordinates, and the log density of the one that stands in for none."""
    outer, spare = np.hsplit(points, [len(block.outer)])
    return outer, -(spare**2 + LOG_2PI).sum(axis=1) / 2


def stratified(rng: np.random.Generator, points: int, draws: int, size: int) -> Array:
    """Uniforms whose draws, for each point and coordinate, fall one in each equal stratum."""
    strata = np.broadcast_to(np.arange(draws)[:, None], (points, draws, size))
    uniforms = (rng.permuted(strata, axis=1) + rng.random(strata.shape)) / draws
    return np.asarray(uniforms.clip(1e-15, 1 - 1e-15))


def inner_draws(
    block: Block, points: Array, uniforms: Array, is_exact: bool = False
) -> tuple[Array, Array]:
    """Positions shaped (point, draw, coordinate), and the log of each one's density ratio.

    The ratio is the model's own density over the inner proposal's, so that an error in the
    proposal costs efficiency, and never accuracy. It is NaN where there is no proposal.
    """
    outer, spare = outer_of(block, points)
    conditionals = block.given(outer, FINE_MODE if is_exact else ROUGH_MODE)
    inner, log_proposals = conditionals.draws(uniforms)
    if is_exact:
        log_ratios = np.broadcast_to(conditionals.laplace[:, None], log_proposals.shape)
    else:
        log_ratios = block.evaluate(outer, inner)[0] - log_proposals
        log_ratios[np.isnan(log_ratios)] = -np.inf
    is_found = np.isfinite(conditionals.laplace + log_proposals.sum(axis=1))
    return block.positions(outer, inner), log_ratios + np.where(is_found, spare, np.nan)[:, None]


def _quietly[R](task: Callable[[Array, np.random.Generator], R], chunk: tuple[Array, int]) -> R:
    with np.errstate(all="ignore"):
        return task(chunk[0], np.random.default_rng(chunk[1]))


def _heights(heights: RowFunction, points: Array, _: np.random.Generator) -> Array:
    return heights(points)[:, 0]


def _laplace(block: Block, points: Array, _: np.random.Generator) -> Array:
    outer, spare = outer_of(block, points)
    return np.asarray(block.given(outer, FINE_MODE).laplace + spare)


def _estimate(block: Block, draws: int, points: Array, rng: np.random.Generator) -> Array:
    uniforms = stratified(rng, len(points), draws, len(block.inner))
    log_ratios = inner_draws(block, points, uniforms)[1]
    return np.asarray(special.logsumexp(log_ratios, axis=1) - math.log(draws))
