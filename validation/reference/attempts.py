"""One attempt at a reference, with one choice of the inner block or with none."""

from dataclasses import replace

import numpy as np

from veribayes.analytic.importance.modes import around_modes
from veribayes.analytic.importance.sampler import importance_sample
from veribayes.analytic.importance.target import Budget, NoReferenceError, Obstacle
from veribayes.arrays import Array
from veribayes.display.words import in_a_row
from veribayes.validation.reference.assembly import Reference
from veribayes.validation.reference.blocks.block import Block
from veribayes.validation.reference.integrand import Integrand, outer_of
from veribayes.validation.reference.problem import Problem
from veribayes.validation.reference.surveys import (
    InnerFit,
    flat_direction,
    has_other_modes,
    inner_fit,
)

# Variances of the inner log weights: one that is hopeless, and one to bring their average down to.
WORST_VARIANCE, GOOD_VARIANCE = 9.0, 0.05
MOST_DRAWS = 32


def attempt(
    integrand: Integrand, starts: Array, witnesses: Array, rng: np.random.Generator, error: float
) -> Reference:
    """A certified reference, or a `NoReferenceError`. `starts` and `witnesses` are positions."""
    problem, block, budget = integrand.problem, integrand.block, integrand.budget
    points = np.unique(integrand.points_of(starts), axis=0)
    if block is not None:
        block = _anchored_at_the_best(integrand, block, points, rng)
        integrand = replace(integrand, block=block)
    proposal = around_modes(integrand.target, points, budget)
    if block is not None:
        block = _anchored(block, proposal.centres[0])
        integrand = replace(integrand, block=block)
        typical = proposal.points(rng.random((16, proposal.dimension + 2)))
        variance = inner_fit(integrand, typical, rng).variance
        if variance > WORST_VARIANCE:
            raise _not_integrable(block, "are too far from Gaussian")
        origins = np.vstack([starts, witnesses[:16]])
        if not block.is_gaussian and has_other_modes(block, origins):
            raise _not_integrable(block, "have several modes")
        integrand = replace(integrand, draws=min(1 + int(variance / GOOD_VARIANCE), MOST_DRAWS))
    if not problem.is_surely_proper:
        outer = np.arange(problem.dimension) if block is None else block.outer
        if (flat := flat_direction(integrand.target, proposal, points[0])) is not None:
            raise _improper(problem, outer[abs(flat) > 0.3 * abs(flat).max()])
    covered = integrand.points_of(witnesses) if len(witnesses) else None
    sample = importance_sample(
        integrand.target, proposal, rng, error=error, witnesses=covered, budget=budget
    )
    integrand, fit = replace(integrand, executor=None, budget=Budget()), InnerFit(0.0, 0.0)
    if block is not None:
        fit = inner_fit(integrand, rng.choice(sample.points, 256, p=sample.weights), rng)
    return Reference(integrand, sample, fit, error, int(rng.integers(2**63)))


def _anchored_at_the_best(
    integrand: Integrand, block: Block, points: Array, rng: np.random.Generator
) -> Block:
    """A hopeless block is given up here, before the costly search for modes."""
    heights = np.nan_to_num(integrand.log_density(points), nan=-np.inf, neginf=-np.inf)
    is_singular = block.is_gaussian and not np.isfinite(heights).any()
    if is_singular and not integrand.problem.is_surely_proper:
        raise _improper(integrand.problem, block.inner)
    best = points[np.argsort(-heights)[:3]]
    block = _anchored(block, best[0])
    if inner_fit(replace(integrand, block=block), best, rng).variance > 2 * WORST_VARIANCE:
        raise _not_integrable(block, "are too far from Gaussian")
    return block


def _anchored(block: Block, point: Array) -> Block:
    return block.anchored(outer_of(block, point[None])[0][0])


def _not_integrable(block: Block, fault: str) -> NoReferenceError:
    return NoReferenceError(
        Obstacle.UNEVEN_WEIGHTS,
        f"{len(block.inner):,} parameters {fault}, and can be neither integrated out nor sampled",
    )


def _improper(problem: Problem, moving: Array) -> NoReferenceError:
    """The density is level along a line through the coordinates `moving`."""
    located = {part.name: part.coordinates for part in problem.free if part.coordinates is not None}
    names = [name for name, at in located.items() if np.isin(moving, at).any()]
    return NoReferenceError(
        Obstacle.IMPROPER,
        f"the posterior seems improper, as it levels off along {in_a_row(names or ['a line'])}",
    )
