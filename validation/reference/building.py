"""A reference posterior for any model: find its inner block, and sample the rest."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor

import numpy as np
import xarray as xr

from veribayes import inputs
from veribayes.analytic.importance.target import Budget, Obstacle
from veribayes.analytic.importance.target import NoReferenceError as NoReferenceError
from veribayes.analytic.marginal import axes_of
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array, Seed
from veribayes.errors import InputError
from veribayes.progress import progress
from veribayes.validation.draws.arrays import Arrays, Draws, as_sample, named_arrays
from veribayes.validation.draws.labels import positions
from veribayes.validation.reference.attempts import attempt
from veribayes.validation.reference.blocks.probing import blocks_to_try
from veribayes.validation.reference.integrand import Integrand
from veribayes.validation.reference.kinds import is_pymc, problem_for
from veribayes.validation.reference.problem import (
    MOST_PARAMETERS,
    Part,
    Problem,
    RowFunction,
    joined,
)
from veribayes.validation.scoring.matched import same_run

SECONDS = 60.0
CHECK_ERROR = 0.012  # as good as 15,000 independent draws, and more than most runs are worth
WITNESSES, WITNESS_STARTS = 256, 4
SLOW_GRADIENT = 3e-5  # seconds: it then pays to compile the density without its gradient


def reference_for(
    model: object,
    *,
    error: float = 0.005,
    seconds: float = SECONDS,
    seed: Seed = 0,
    executor: Executor | None = None,
) -> Posterior:
    """An independent reference posterior, from a model's density alone.

    It is used as `model.exact()` is. Parameters that can be integrated out are, and the rest are
    drawn by adaptive importance sampling, so that it shares none of MCMC's failures.

    Parameters
    ----------
    model
        A PyMC model, a Bambi model, or a `LogDensity`.
    error
        The error in any marginal CDF to aim for. The result states the one that was measured.
    seconds
        The time budget, besides compiling. No more points are added after half of it, if those so
        far can be certified.
    executor
        Where to do the work, in place of a thread on each core.

    Raises
    ------
    NoReferenceError
        If none can be certified. Its `reason` says why.
    """
    rng = inputs.generator(seed)
    return certified(problem_for(model, rng), None, rng, error, seconds, executor)


def reference_of(
    model: object,
    draws: Draws,
    *,
    seconds: float = SECONDS,
    seed: Seed = 0,
    executor: Executor | None = None,
) -> Posterior:
    """The reference for checking `draws`: it also looks for modes, and mass, where they lie."""
    rng = inputs.generator(seed)
    arrays = named_arrays(draws)
    group = draws.children.get("posterior", draws) if isinstance(draws, xr.DataTree) else draws
    if is_pymc(model) and getattr(group, "attrs", {}).get("modeling_interface") == "bambi":
        raise InputError(
            "Bambi has changed these draws since they were sampled. Pass the Bambi model itself, "
            "not its PyMC model."
        )
    problem = problem_for(model, rng)
    return certified(problem, _aligned(problem.free, arrays), rng, CHECK_ERROR, seconds, executor)


def certified(
    problem: Problem,
    draws: Mapping[str, Array] | None,
    rng: np.random.Generator,
    error: float,
    seconds: float,
    executor: Executor | None,
) -> Posterior:
    """The reference of the first inner block that can be certified, covering any `draws`."""
    error, seconds = inputs.fraction("error", error), inputs.positive("seconds", seconds)
    if problem.dimension > MOST_PARAMETERS:
        raise NoReferenceError(
            Obstacle.UNSUPPORTED,
            f"the model has {problem.dimension:,} parameters, and the limit is {MOST_PARAMETERS:,}",
        )
    with progress("Compiling the model"):
        evaluate = problem.with_gradient or problem.log_density
        witnesses = _witnesses(problem, draws, rng)
        starts = np.vstack([problem.starts, witnesses[:WITNESS_STARTS]])
        starts = starts[np.isfinite(evaluate(starts)).all(axis=1)]
    if not len(starts):
        raise NoReferenceError(
            Obstacle.NOT_FINITE,
            "the log density or its gradient is not finite at any starting point",
        )
    budget = Budget(seconds)
    failures = []
    with progress(f"Building a reference, for at most {seconds:g} s"), np.errstate(all="ignore"):
        for block in blocks_to_try(problem, starts[:3], rng, budget):
            heights = evaluate if block else _quickest(problem, evaluate, starts)
            integrand = Integrand(problem, block, heights, executor=executor, budget=budget)
            try:
                return attempt(integrand, starts, witnesses, rng, error).posterior()
            except NoReferenceError as failure:
                failures.append(failure)
                if failure.obstacle in (Obstacle.TIME, Obstacle.IMPROPER):
                    break
    raise failures[-1 if failures[-1].obstacle is Obstacle.IMPROPER else 0]


def _aligned(parts: Sequence[Part], arrays: Arrays) -> dict[str, Array]:
    """The draws of each part that is there whole, with its elements in the model's order."""
    samples, columns = {}, {}
    for part in (part for part in parts if part.name in arrays):
        axes = axes_of(part.labels)
        sample = as_sample(
            part.name, arrays[part.name], tuple(map(len, axes.values())), tuple(axes)
        )
        if len(at := positions(part.name, sample, part.labels)) == part.size:
            samples[part.name], columns[part.name] = sample, np.argsort(at)
    if samples:
        same_run(samples)
    return {name: sample.elements(columns[name]) for name, sample in samples.items()}


def _witnesses(
    problem: Problem, draws: Mapping[str, Array] | None, rng: np.random.Generator
) -> Array:
    """The positions of some draws at random, and then of the most remote: a rare mode's."""
    if not draws:
        return np.empty((0, problem.dimension))
    typical = problem.constrain(problem.starts[:1])[0]
    values = joined(problem.free, draws, typical)
    chosen = rng.permutation(len(values))[:WITNESSES]
    with np.errstate(all="ignore"):
        deviations = abs(values - np.median(values[chosen], axis=0))
        remoteness = np.nan_to_num(deviations / np.median(deviations[chosen], axis=0)).max(axis=1)
    found = problem.unconstrain(values[[*chosen, *np.argsort(-remoteness)[: WITNESSES // 8]]])
    return found[np.isfinite(found).all(axis=1)]


def _quickest(problem: Problem, compiled: RowFunction, starts: Array) -> RowFunction:
    """What gives the log density soonest, counting the time to compile."""
    began = time.thread_time()
    compiled(starts)
    is_slow = time.thread_time() - began > SLOW_GRADIENT * len(starts)
    return problem.log_density if is_slow else compiled
