"""A regression's standard deviations and correlations, as points of an unbounded space.

A point holds the log of sigma or of the dispersion, if there is one; the log of each term's sd;
and the inverse tanh of each pair's partial correlation, given the terms before both. Under the
LKJ prior those are independent Beta variables.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.mixed.design import Factor, Priors
from veribayes.analytic.numerics.links import LOG, Link
from veribayes.arrays import Array
from veribayes.priors import Power, PowerOf, Prior

TANH = Link((-1.0, 1.0), np.arctanh, np.tanh, lambda y: 2 * (np.log(2) - np.logaddexp(y, -y)))
MOST_CORRELATED = 9.0  # a partial correlation of 1 - 3e-8, which a likelihood cannot tell from 1
LARGEST_LOG = 150.0


@dataclass(frozen=True, eq=False)
class Scales:
    """Methods take points shaped (point, dimension)."""

    factors: tuple[Factor, ...]
    priors: Priors

    @property
    def noise(self) -> str | None:
        """The name of the variable that comes before the sds, if any."""
        if self.priors.sigma is not None:
            return "sigma"
        return None if self.priors.dispersion is None else "dispersion"

    @property
    def noise_prior(self) -> Prior | None:
        prior = self.priors.sigma or self.priors.dispersion
        return PowerOf(prior, 0.5) if isinstance(prior, Power) else prior

    @property
    def terms(self) -> int:
        return len(self.priors.sd)

    @property
    def effects(self) -> list[str]:
        """The name of each term's effects."""
        return [name for factor in self.factors for name in factor.effects]

    @property
    def sds(self) -> slice:
        """Where the sds lie in a point."""
        first = int(self.noise is not None)
        return slice(first, first + self.terms)

    @property
    def dimension(self) -> int:
        return int(self.sds.stop) + self.pairs.shape[1]

    @cached_property
    def pairs(self) -> Array:
        """The earlier and the later term of each correlated pair, counted across all factors."""
        firsts = np.cumsum([0, *(len(factor.terms) for factor in self.factors)])
        pairs = [firsts[k] + pair for k, f in enumerate(self.factors) for pair in np.array(f.pairs)]
        return np.array(pairs, np.int64).reshape(-1, 2).T.copy()

    @cached_property
    def beta_shapes(self) -> Array:
        """Each partial correlation is Beta(shape, shape), stretched over (-1, 1)."""
        later_partners = np.bincount(self.pairs[0])[self.pairs[0]]
        return self.priors.correlation + (later_partners - 1) / 2

    @cached_property
    def labels(self) -> dict[str, pd.Index | None]:
        """The variables, with their elements' labels."""
        labels: dict[str, pd.Index | None] = {self.noise: None} if self.noise else {}
        if self.effects:
            labels["sd"] = pd.Index(self.effects, name="term")
        if pairs := [name for factor in self.factors for name in factor.correlations]:
            labels["correlation"] = pd.Index(pairs, name="pair")
        return labels

    @property
    def links(self) -> dict[str, Link]:
        return {name: TANH if name == "correlation" else LOG for name in self.labels}

    @property
    def prior_point(self) -> Array:
        """The priors' medians, with infinity for those that are improper."""
        medians = [p.ppf(np.array(0.5)) if p.proper else np.inf for p in self._spread_priors]
        return np.append(np.log(np.array(medians)), np.zeros(self.pairs.shape[1]))

    def log_prior(self, points: Array) -> Array:
        """The prior density of points, with its Jacobian."""
        logs, partials = np.split(points, [self.sds.stop], axis=1)
        total = self._log_prior_of_spreads(self._spreads(points))
        shapes = self.beta_shapes
        betas = shapes * TANH.log_slope(partials) - special.betaln(0.5, shapes)
        return total + logs.sum(1) + betas.sum(1)

    def unpacked(self, points: Array) -> tuple[Array, Array]:
        """The noise, or else ones, and the Cholesky root of all terms' covariance matrix."""
        spreads = self._spreads(points)
        noise = spreads[:, 0] if self.noise else np.ones(len(points))
        return noise, spreads[:, self.sds, None] * self._correlation_roots(points)

    def values(self, points: Array) -> dict[str, Array]:
        """The variables at points."""
        spreads = self._spreads(points)
        roots = self._correlation_roots(points)
        correlations = (roots[:, self.pairs[0]] * roots[:, self.pairs[1]]).sum(-1)
        vectors = {"sd": spreads[:, self.sds], "correlation": correlations}
        return {name: vectors[name] if name in vectors else spreads[:, 0] for name in self.labels}

    def points(self, values: Mapping[str, Array], count: int) -> Array:
        """The inverse of `values`, for `count` of each. Impossible values give NaN."""
        columns = [np.reshape(values[name], (count, -1)) for name in self.labels]
        points = np.hstack([np.empty((count, 0)), *columns])
        matrix = np.zeros((count, self.terms, self.terms))
        matrix[:, *self.pairs] = points[:, self.sds.stop :]
        with np.errstate(all="ignore"):
            for k in range(self.terms):  # partial out each term from the pairs after it
                given = matrix[:, k, k + 1 :]
                left = np.sqrt(1 - given**2)
                matrix[:, k + 1 :, k + 1 :] -= given[:, :, None] * given[:, None]
                matrix[:, k + 1 :, k + 1 :] /= left[:, :, None] * left[:, None]
            logs, partials = np.log(points[:, : self.sds.stop]), matrix[:, *self.pairs]
            return np.hstack([logs, np.arctanh(partials)])

    def log_prior_of_values(self, points: Array) -> Array:
        """The prior density of `values(points)`."""
        logs, partials = np.split(points, [self.sds.stop], axis=1)
        log_determinant = TANH.log_slope(partials).sum(1)
        spreads = self._log_prior_of_spreads(np.exp(logs))
        lkj = (self.priors.correlation - 1) * log_determinant
        return spreads + lkj - special.betaln(0.5, self.beta_shapes).sum()

    @property
    def _spread_priors(self) -> list[Prior]:
        noise = self.noise_prior
        return [*self.priors.sd] if noise is None else [noise, *self.priors.sd]

    def _spreads(self, points: Array) -> Array:
        """The noise, if there is one, and the sds."""
        return np.exp(points[:, : self.sds.stop].clip(-LARGEST_LOG, LARGEST_LOG))

    def _log_prior_of_spreads(self, spreads: Array) -> Array:
        total = np.zeros(len(spreads))
        with np.errstate(over="ignore"):
            for prior, spread in zip(self._spread_priors, spreads.T, strict=True):
                total += prior.logpdf(spread)
        return total

    def _correlation_roots(self, points: Array) -> Array:
        roots = np.tile(np.eye(self.terms), (len(points), 1, 1))
        partials = points[:, self.sds.stop :].clip(-MOST_CORRELATED, MOST_CORRELATED)
        for earlier, later, partial in zip(*self.pairs, partials.T, strict=True):
            roots[:, later, earlier] = roots[:, later, later] * np.tanh(partial)
            roots[:, later, later] /= np.cosh(partial)
        return roots
