"""The posterior of a normal regression. Given its scales, all else is one Gaussian block."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Distribution, Normal, Shape
from veribayes.analytic.distributions.mixture import Mixture
from veribayes.analytic.joint import Joint, ScoredJoint
from veribayes.analytic.mixed.algebra.draws import draw_unknowns
from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.integration import Integral, integral_of
from veribayes.analytic.mixed.marginal import MarginalDensity
from veribayes.analytic.mixed.scales import Scales
from veribayes.analytic.mixed.tails import Moments
from veribayes.analytic.mixed.warp import Warp
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.quadrature.averaging import PROBES
from veribayes.arrays import Array

SEED = 0  # a reference is a function of the data alone
SCORED = 5e-5  # seconds for one factor, up to which a check may ask for one at each draw


@dataclass(frozen=True, eq=False)
class NormalEngine:
    """A normal regression, with its unknowns integrated out of `density`."""

    density: MarginalDensity
    moments: Moments

    without_reference = None  # a normal model always has one

    @property
    def system(self) -> System:
        return self.density.system

    @property
    def scales(self) -> Scales:
        return self.density.scales

    @property
    def warp(self) -> Warp:
        return self.density.warp

    @cached_property
    def integral(self) -> Integral:
        return integral_of(self.density, self.moments.spreads, np.random.default_rng(SEED))

    @cached_property
    def posterior(self) -> Posterior:
        system, scales, integral = self.system, self.scales, self.integral
        block = (_ScoredBlock if system.pattern.seconds < SCORED else _Block)(system, scales)
        variables = {
            name: Variable(partial(integral.marginals.__getitem__, name), labels=labels)
            for name, labels in scales.labels.items()
        }
        for name, labels in system.layout.labels.items():
            variables[name] = Variable(partial(self._marginal, name), block.given, labels=labels)
        return Posterior(
            variables,
            compute_log_evidence=(lambda: integral.log_evidence) if scales.priors.proper else None,
            joints=(integral.joint, block),
            log_density=self._log_density,
            is_exact=integral.is_exact,
            method=self._method(),
        )

    def _method(self) -> str:
        count = self.scales.dimension
        if not count:
            return "Computed in closed form."
        how = "quadrature" if self.integral.is_exact else "importance sampling"
        interpolated = ", on an interpolated likelihood" if self.density.interpolant else ""
        return (
            f"Coefficients and effects are integrated out in closed form, and the remaining "
            f"{'parameter' if count == 1 else f'{count} parameters'} by {how}{interpolated}."
        )

    def _log_density(self, values: Mapping[str, Array]) -> Array:
        """The scales' marginal density times the block's, so that it tests the elimination."""
        system, scales = self.system, self.scales
        unknowns = system.unknowns(values)
        points = scales.points(values, len(unknowns))
        sigma, roots = scales.unpacked(points)

        def of_block(at: slice) -> Array:
            factors = system.factored(sigma[at], roots[at])
            scores = system.pattern.scores(factors, unknowns[at])
            return -(scores**2).sum(1) / 2 - system.log_volumes(factors)

        total = self.density(points) - scales.log_prior(points) + scales.log_prior_of_values(points)
        total += system.in_batches(of_block, len(points)) - system.pattern.size * LOG_2PI / 2
        total -= system.log_jacobian + self.integral.log_evidence
        return np.where(np.isnan(total), -np.inf, total).reshape(system.layout.shape_of(values))

    def _marginal(self, name: str) -> Distribution:
        """A mixture over two cubature rules, whose disagreement measures its error."""
        weights, first, all_means, all_sds = self._components
        means, sds = all_means[name], all_sds[name]
        if not self.scales.dimension:
            return Normal(means[0], sds[0])
        if name == "beta":
            moments = self.moments.beta
        else:
            moments = self.moments.effects[self.scales.effects.index(name)]
        mixture = Mixture(
            weights,
            lambda at: Normal(means[:, at], sds[:, at]),
            np.arange(means.shape[1]),
            moments=moments,
        )
        some = slice(None, None, 1 + means.shape[1] // 32)
        probes = weights @ means[:, some] + np.outer(PROBES, weights @ sds[:, some])
        cdfs = special.ndtr((probes[:, None] - means[:, some]) / sds[:, some])
        gap = 2 * abs(np.where(first, weights, -weights) @ cdfs).max()
        return replace(mixture, error=float(gap) + self.integral.error)

    @cached_property
    def _components(self) -> tuple[Array, Array, dict[str, Array], dict[str, Array]]:
        """The nodes' weights, which are of the first rule, and the means and sds at each."""
        system, rng = self.system, np.random.default_rng(SEED)
        most = int(np.clip(0.2 / system.pattern.seconds, 15, 45))
        points, weights = zip(*(self.integral.few_points(most, rng) for _ in range(2)), strict=True)
        first = np.repeat([True, False], [len(rule) for rule in weights])
        means, variances = system.moments(*self.scales.unpacked(np.vstack(points)))
        sds = system.layout.named(np.sqrt(variances))
        return np.concatenate(weights) / 2, first, system.named(means), sds


class _Block(Joint):
    """The coefficients and the effects, given the scales."""

    def __init__(self, system: System, scales: Scales) -> None:
        self.system, self.scales = system, scales
        self.names, self.given = tuple(system.layout.labels), tuple(scales.labels)

    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        points = self.scales.points(values, int(np.prod(shape)))
        unknowns = draw_unknowns(self.system, *self.scales.unpacked(points), rng)
        return self.system.named(unknowns.reshape(*shape, -1))


class _ScoredBlock(_Block, ScoredJoint):
    def scores(self, values: Mapping[str, Array]) -> dict[str, Array]:
        system, unknowns = self.system, self.system.unknowns(values)
        sigma, roots = self.scales.unpacked(self.scales.points(values, len(unknowns)))
        scores = system.in_batches(
            lambda at: system.pattern.scores(system.factored(sigma[at], roots[at]), unknowns[at]),
            len(unknowns),
        )
        return system.layout.named(scores.reshape(*system.layout.shape_of(values), -1))
