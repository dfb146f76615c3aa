"""The posterior of a regression of counts, by importance sampling on its true likelihood.

The sampler adapts to the scales, and to the standard scores of a few coefficients. The scores of
the other unknowns are nearly standard normal, and the largest factor is integrated by `Lattice`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Distribution, Shape
from veribayes.analytic.importance.proposal import Proposal
from veribayes.analytic.importance.sampler import WORST_ERROR, ImportanceSample, importance_sample
from veribayes.analytic.importance.target import NoReferenceError, Obstacle, Target
from veribayes.analytic.importance.weighted import REPLICATES, STANDARD_ERRORS
from veribayes.analytic.joint import Joint, WeightedPoints
from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.counts.approximation import Approximation, dispersion_weights, refined
from veribayes.analytic.mixed.counts.lattice import Lattice
from veribayes.analytic.mixed.scales import Scales
from veribayes.analytic.mixed.warp import Warp
from veribayes.analytic.numerics.links import IDENTITY
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.arrays import Array
from veribayes.parallel import on_threads

SEED = 0  # a reference is a function of the data alone
ERROR = 0.01  # in the CDF of a scale or a coefficient
ADAPTED = 6  # coefficients
MOST_SAMPLED = 1000  # effects outside the largest factor
QUIET, NOISIEST = 0.4, 1.3  # the sd of a lattice's log likelihood: as sought, and at most
SMALL = 10_000  # rows times nodes
MOST_VALUES = 40_000_000  # points times unknowns
BATCH = 200_000  # points times rows, or times the nodes of all groups


@dataclass(frozen=True, eq=False)
class CountEngine:
    """A regression of counts. Nothing is computed until it is asked for."""

    first: Approximation
    scales: Scales

    @cached_property
    def approximation(self) -> Approximation:
        return refined(self.first, self.scales)

    @property
    def system(self) -> System:
        return self.approximation.system

    @cached_property
    def warp(self) -> Warp:
        found = self.approximation
        if not self.scales.noise:
            return found.density.warp
        centre, width = found.log_dispersion
        logs = centre + width * np.linspace(-9, 5, 57)
        weights = dispersion_weights(found.counts, self.scales, *found.moments(), logs)
        return Warp.joined([Warp.fitted(logs[:, None], weights), found.density.warp])

    @cached_property
    def posterior(self) -> Posterior:
        labels = self.scales.labels | self.first.system.layout.labels
        method = "Computed by importance sampling."
        if self.scales.factors:
            method += " Each group of the largest factor is integrated by a lattice rule."
        is_proper = self.scales.priors.proper
        return Posterior(
            {name: Variable(partial(self._marginal, name), labels=labels[name]) for name in labels},
            compute_log_evidence=(lambda: self.sample.log_evidence) if is_proper else None,
            joints=(_Deferred(tuple(labels), lambda: self._points),),
            log_density=self._log_density,
            is_exact=False,
            method=method,
        )

    @property
    def sample(self) -> ImportanceSample:
        """Raises `NoReferenceError` if none can be certified."""
        return self._certified[0]

    @cached_property
    def without_reference(self) -> str | None:
        """Why there is no reference, if there is none."""
        outcome = self._outcome
        return str(outcome) if isinstance(outcome, NoReferenceError) else None

    def _marginal(self, name: str) -> Distribution:
        sample = self.sample
        found = sample.marginal(self._points.values[name], self.scales.links.get(name, IDENTITY))
        if name == "beta" or name in self.scales.labels:
            return found
        # Among hundreds of effects, eight replicates overstate the error of some by chance. They
        # are drawn almost independently, so the binomial error is the steadier measure.
        error = STANDARD_ERRORS * 0.5 / np.sqrt(sample.effective_size) + sample.left_out
        return replace(found, errors=np.full_like(found.errors, error))

    @cached_property
    def _points(self) -> WeightedPoints:
        sample, unknowns = self._certified
        values = self.scales.values(self.warp.points(sample.points[:, : self.scales.dimension])[0])
        return WeightedPoints(values | self.system.named(unknowns), sample.weights)

    @property
    def _certified(self) -> tuple[ImportanceSample, Array]:
        if isinstance(self._outcome, NoReferenceError):
            raise self._outcome
        return self._outcome

    @cached_property
    def _outcome(self) -> tuple[ImportanceSample, Array] | NoReferenceError:
        """A small model that is not certified at first gets a finer rule and more points."""
        rng = np.random.default_rng(SEED)
        try:
            lattice = self._lattice(rng)
            try:
                return self._sampled(lattice, ERROR, 2**15, rng)
            except NoReferenceError:
                finer = lattice and replace(lattice, nodes=3 * lattice.nodes, width=2.0)
                if len(self.first.offset) * (finer.nodes if finer else 1) > SMALL:
                    raise
                return self._sampled(finer, WORST_ERROR, 2**18, rng)
        except NoReferenceError as error:
            return error

    def _sampled(
        self, lattice: Lattice | None, error: float, most: int, rng: np.random.Generator
    ) -> tuple[ImportanceSample, Array]:
        """The weighted points, with the unknowns that were drawn at each."""
        drawn: dict[bytes, Array] = {}

        def weigh(points: Array, rng: np.random.Generator) -> Array:
            logs, unknowns = self._weighed(lattice, points, rng)
            drawn.update(zip(map(np.ndarray.tobytes, points), unknowns, strict=True))
            return logs

        most = int(np.clip(MOST_VALUES / self.system.pattern.size, 4096, most))
        target = Target(self._proposal.logpdf, weigh)
        sample = importance_sample(target, self._proposal, rng, error=error, most_points=most)
        return sample, np.array([drawn[point.tobytes()] for point in sample.points])

    @cached_property
    def _proposal(self) -> Proposal:
        return Proposal.standard(self.scales.dimension + min(len(self.scales.priors.beta), ADAPTED))

    def _lattice(self, rng: np.random.Generator) -> Lattice | None:
        """The coarsest that is quiet enough."""
        sizes = sorted(factor.size for factor in self.scales.factors)
        if not sizes:
            return None
        if sum(sizes[:-1]) > MOST_SAMPLED:
            raise NoReferenceError(
                Obstacle.UNSUPPORTED,
                f"there are {sum(sizes[:-1]):,} effects outside the largest factor, and for counts "
                f"importance sampling can cover {MOST_SAMPLED:,} at most",
            )
        points = np.repeat(self._proposal.centres, 16, axis=0)

        def noise(lattice: Lattice) -> float:
            return float(self._weighed(lattice, points, rng, spread=0)[0].std())

        for nodes in (4, 6, 8, 12, 16, 24, 32, 64, 128, 256):
            tried = [Lattice(self.approximation, nodes, width) for width in (0.8, 1.2, 1.8)]
            noises = np.nan_to_num(list(map(noise, tried)), nan=np.inf)
            if noises.min() < min(QUIET, nodes / 40):
                break
        if noises.min() > NOISIEST:
            raise NoReferenceError(
                Obstacle.UNEVEN_WEIGHTS,
                "the groups have too many effects each to be integrated out",
            )
        return tried[noises.argmin()]

    def _weighed(
        self, lattice: Lattice | None, points: Array, rng: np.random.Generator, spread: float = 1.0
    ) -> tuple[Array, Array]:
        """Unbiased estimates of the density at points, in logs, and the unknowns behind them."""
        found, system = self.approximation, self.system
        warped, adapted = np.split(points, [self.scales.dimension], axis=1)
        of_scales, logs = self.warp.points(warped)
        dispersion, roots = self.scales.unpacked(of_scales)
        levels, inner = (len(lattice.places), lattice.places.size) if lattice else (0, 0)
        others = system.pattern.size - inner - adapted.shape[1]
        uniforms = _stratified(rng, levels + others, len(points))
        normals = spread * special.ndtri(uniforms[levels:].T)
        # Heavier tails than a normal's, by as much as so many coordinates can afford
        bend = min((0.3 / max(others, 1)) ** 0.25, 0.5)
        scores = np.sinh(bend * normals) * (1 / bend - bend / 3)
        log_slopes = np.log(np.cosh(bend * normals) * (1 - bend**2 / 3))
        logs += self.scales.log_prior(of_scales) + ((normals**2 + LOG_2PI) / 2 + log_slopes).sum(1)
        unknowns = np.hstack([np.zeros((len(points), inner)), scores, adapted])

        def weigh(task: tuple[slice, np.random.Generator]) -> None:
            at, rng = task
            with np.errstate(all="ignore"):
                factors = system.factored(np.ones(len(roots[at])), roots[at])
                centres = system.pattern.solution(factors, unknowns[at])
                if lattice:
                    given = dispersion[at], roots[at], factors, centres, uniforms[:levels, at]
                    total, unknowns[at] = lattice.integrate(*given, rng)
                else:
                    total = self._log_joint(dispersion[at], roots[at], centres)
                    unknowns[at] = centres
                logs[at] += total - np.log(factors[:, system.pattern.diagonal[inner:]]).sum(1)

        step = max(BATCH // max(len(found.offset), inner * lattice.nodes if lattice else 0), 8)
        batches = [slice(start, start + step) for start in range(0, len(points), step)]
        list(on_threads(weigh, list(zip(batches, rng.spawn(len(batches)), strict=True))))
        return logs, unknowns

    def _log_joint(self, dispersion: Array, roots: Array, unknowns: Array) -> Array:
        found = self.approximation
        rows = found.counts.log_kernel(found.predictors(unknowns), dispersion).sum(0)
        return (
            rows + found.counts.log_constants(dispersion) + found.system.log_prior(roots, unknowns)
        )

    def _log_density(self, values: Mapping[str, Array]) -> Array:
        system = self.system
        unknowns = system.unknowns(values)
        points = self.scales.points(values, len(unknowns))
        total = self._log_joint(*self.scales.unpacked(points), unknowns)
        total += (
            self.scales.log_prior_of_values(points) - system.log_jacobian - self.sample.log_evidence
        )
        return np.where(np.isnan(total), -np.inf, total).reshape(system.layout.shape_of(values))


def _stratified(rng: np.random.Generator, rows: int, points: int) -> Array:
    """Uniforms shaped (row, point): within each replicate, a Latin hypercube."""
    each = math.ceil(points / REPLICATES)
    uniforms = np.empty((rows, each, REPLICATES))

    def fill(task: tuple[Array, np.random.Generator]) -> None:
        block, rng = task
        rng.random(out=block)
        block += np.arange(each)[:, None]
        block /= each
        rng.permuted(block, axis=1, out=block)

    blocks = np.array_split(uniforms, 1 + uniforms.size // BATCH)
    list(on_threads(fill, list(zip(blocks, rng.spawn(len(blocks)), strict=True))))
    return uniforms.reshape(rows, each * REPLICATES)[:, :points]


@dataclass(frozen=True, eq=False)
class _Deferred(Joint):
    names: tuple[str, ...]
    points: Callable[[], Joint]

    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        return self.points().sample(values, rng, shape)
