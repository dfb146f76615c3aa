"""From weighted outer points to a `Posterior` under the model's own names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Distribution, Shape
from veribayes.analytic.importance.sampler import ImportanceSample
from veribayes.analytic.importance.weighted import Weighted
from veribayes.analytic.joint import Joint, ScoredJoint, WeightedPoints
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.arrays import Array
from veribayes.display.words import counted, in_a_row
from veribayes.validation.reference.integrand import ROUGH_MODE, Integrand, outer_of
from veribayes.validation.reference.problem import Part, joined, named
from veribayes.validation.reference.surveys import InnerFit
from veribayes.validation.reference.tallying import BATCH, Tallier

WORST_BIAS = 0.01  # in sds, of conditional scores that a check may use


@dataclass(frozen=True, eq=False)
class Reference:
    """The outer points are kept. The inner block is drawn again whenever it is needed.

    `error` is the one to aim for in marginals, and `seed` makes them the same each time.
    """

    integrand: Integrand
    sample: ImportanceSample
    fit: InnerFit
    error: float
    seed: int

    def posterior(self) -> Posterior:
        problem = self.integrand.problem
        outer, inner = (tuple(part.name for part in parts) for parts in (self.outer, self.inner))
        joints: list[Joint] = []
        if outer:
            joints.append(WeightedPoints(self._outer_values, self.sample.weights))
        if inner and self._has_scores:
            joints.append(InnerJoint(self, inner, outer, self.fit.bias))
        elif inner:
            joints = [WholeJoint(self, outer + inner)]
        variables = {
            part.name: Variable(partial(self._marginal, part), given, labels=part.labels)
            for parts, given in ((self.outer, ()), (self.inner, outer))
            for part in parts
        }
        free = tuple(part.name for part in problem.free)
        for part in problem.derived:
            marginal, formula = partial(self._marginal, part), partial(self._formula, part)
            variables[part.name] = Variable(marginal, free, formula=formula, labels=part.labels)
        evidence = partial(float, self.sample.log_evidence) if problem.has_evidence else None
        return Posterior(
            variables,
            compute_log_evidence=evidence,
            joints=tuple(joints),
            is_exact=False,
            method=self._method(),
        )

    @cached_property
    def origin(self) -> Array:
        """A typical position."""
        block = self.integrand.block
        return self.sample.proposal.centres[0] if block is None else block.origin

    @cached_property
    def inner(self) -> list[Part]:
        """The variables whose values depend on the inner block."""
        problem, block = self.integrand.problem, self.integrand.block
        if block is None:
            return []
        moved = self.origin.copy()
        moved[block.inner] += block.scales * np.random.default_rng(0).normal(size=len(block.inner))
        values = named(problem.free, problem.constrain(np.stack([self.origin, moved])))
        return [part for part in problem.free if np.ptp(values[part.name], axis=0).any()]

    @property
    def outer(self) -> list[Part]:
        return [part for part in self.integrand.problem.free if part not in self.inner]

    def positions_of(self, values: Mapping[str, Array]) -> Array:
        """A row for each draw. Variables that `values` lacks are at a typical value."""
        problem = self.integrand.problem
        typical = problem.constrain(self.origin[None])[0]
        return problem.unconstrain(joined(problem.free, values, typical))

    def drawn(self, points: Array, rng: np.random.Generator, shape: Shape) -> dict[str, Array]:
        """The variables at each outer point, with the inner block drawn given it."""
        candidates = 1 if self.fit.is_exact else min(8 + math.ceil(200 * self.fit.variance), 64)

        def draw(points: Array, rng: np.random.Generator) -> Array:
            positions, log_ratios = self.integrand.completed(
                points, candidates, rng, self.fit.is_exact
            )
            chosen = np.argmax(log_ratios + rng.gumbel(size=log_ratios.shape), axis=1)
            return self.integrand.problem.constrain(positions[np.arange(len(points)), chosen])

        values = np.concatenate(list(self.integrand.map(draw, points, candidates, rng)))
        return named(self.integrand.problem.free, values.reshape(*shape, -1))

    @property
    def _has_scores(self) -> bool:
        """Whether the conditionals are accurate, and their coordinates the variables' elements."""
        block = self.integrand.block
        own = [
            p.coordinates
            for p in self.inner
            if p.coordinates is not None and len(p.coordinates) == p.size
        ]
        if block is None or len(own) < len(self.inner) or self.fit.bias > WORST_BIAS:
            return False
        return np.array_equal(np.sort(np.concatenate(own)), np.sort(block.inner))

    @cached_property
    def _outer_values(self) -> dict[str, Array]:
        problem, block = self.integrand.problem, self.integrand.block
        pieces = []
        batches = 1 + len(self.sample.points) * problem.dimension // BATCH
        for points in np.array_split(self.sample.points, batches):
            if block is not None:
                inner = np.broadcast_to(self.origin[block.inner], (len(points), len(block.inner)))
                points = block.positions(outer_of(block, points)[0], inner)
            values = named(problem.free, problem.constrain(points))
            pieces.append({part.name: values[part.name].copy() for part in self.outer})
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    def _marginal(self, part: Part) -> Distribution:
        if part in self.outer:
            return self.sample.marginal(self._outer_values[part.name], part.link)
        return (self._inner_marginals if part in self.inner else self._derived_marginals)[part.name]

    @cached_property
    def _inner_marginals(self) -> dict[str, Weighted]:
        return self._tallied(self.inner)

    @cached_property
    def _derived_marginals(self) -> dict[str, Weighted]:
        return self._tallied(self.integrand.problem.derived)

    def _tallied(self, parts: Sequence[Part]) -> dict[str, Weighted]:
        tallier = Tallier(self.integrand, self.sample, self.fit, parts)
        return tallier.marginals(self.error, self.seed)

    def _formula(self, wanted: Part, *values: Array) -> Array:
        problem = self.integrand.problem
        rows = [np.reshape(v, (-1, p.size)) for p, v in zip(problem.free, values, strict=True)]
        has_elements = wanted.labels is not None or problem.free[0].labels is not None
        leading = values[0].shape[:-1] if has_elements else values[0].shape
        derived = problem.derive(np.hstack(rows)).reshape(*leading, -1)
        return named(problem.derived, derived)[wanted.name]

    def _method(self) -> str:
        block, sample = self.integrand.block, self.sample
        method = (
            f"Adaptive importance sampling of {len(sample.points):,} points (effective size "
            f"{sample.effective_size:,.0f})"
        )
        if block is None:
            return f"{method}, in {counted(sample.proposal.dimension, 'dimension')}."
        names = in_a_row([part.name for part in self.inner])
        return f"{method}, with {counted(len(block.inner), 'parameter')} of {names} {block.method}."


@dataclass(frozen=True, eq=False)
class InnerJoint(ScoredJoint):
    """The inner variables, given the outer ones."""

    reference: Reference
    names: tuple[str, ...]
    given: tuple[str, ...]
    error: float

    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        positions = self.reference.positions_of({name: values[name] for name in self.given})
        points = self.reference.integrand.points_of(positions)
        points = np.broadcast_to(points, (math.prod(shape), points.shape[1]))
        drawn = self.reference.drawn(points, rng, shape)
        return {name: drawn[name] for name in self.names}

    def scores(self, values: Mapping[str, Array]) -> dict[str, Array]:
        integrand = self.reference.integrand
        block = integrand.block
        assert block is not None

        def score(positions: Array, rng: np.random.Generator) -> Array:
            conditionals = block.given(positions[:, block.outer], ROUGH_MODE)
            scores = np.empty(positions.shape)
            scores[:, block.inner] = conditionals.scores(positions[:, block.inner])
            # Where the outer values have no conditional, their own test must judge them.
            is_lost = np.isnan(conditionals.laplace)
            scores[is_lost] = special.ndtri(rng.random(scores[is_lost].shape))
            return np.where(np.isnan(positions), np.nan, scores)

        positions = self.reference.positions_of(values)
        rng = np.random.default_rng(self.reference.seed)
        scores = np.concatenate(list(integrand.map(score, positions, 0, rng)))
        return {
            part.name: scores[:, part.coordinates].reshape(np.shape(values[part.name]))
            for part in self.reference.inner
        }


@dataclass(frozen=True, eq=False)
class WholeJoint(Joint):
    """Every free variable, where the inner ones have no scores of their own."""

    reference: Reference
    names: tuple[str, ...]

    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        sample = self.reference.sample
        points = rng.choice(sample.points, math.prod(shape), p=sample.weights)
        return self.reference.drawn(points, rng, shape)
