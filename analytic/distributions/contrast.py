"""The difference and the lift of Beta rates against a control's, by quadrature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from veribayes.analytic.distributions.base import Distribution, Shape
from veribayes.analytic.distributions.continuous import Beta
from veribayes.analytic.numerics import logit_beta
from veribayes.analytic.numerics.links import IDENTITY, LOGIT, Link
from veribayes.analytic.numerics.panels import Tabulated, panels
from veribayes.analytic.numerics.quantiles import solve_quantiles
from veribayes.arrays import Array

LOG_RATIO = Link((-1.0, np.inf), np.log1p, np.expm1, np.asarray)  # of a lift
BLOCK = 8  # points evaluated at once


@dataclass(frozen=True, eq=False)
class Contrast(Distribution):
    """θ - θ₀ for each of the independent `arms`, or θ/θ₀ - 1 if `relative`."""

    arms: Beta
    control: Beta
    relative: bool = False
    error = 1e-9

    @classmethod
    def within(cls, rates: Beta, control: int, relative: bool = False) -> "Contrast":
        """Every other element of `rates` against the one at position `control`."""
        others = Beta(np.delete(rates.a, control), np.delete(rates.b, control))
        return cls(others, Beta(rates.a[control], rates.b[control]), relative)

    @property
    def support(self) -> tuple[float, float]:
        return -1.0, (np.inf if self.relative else 1.0)

    def logpdf(self, x: Array | float) -> Array:
        return self._by_arm(lambda arm, x: np.log(self._cdf_and_density(arm, x)[1]), x)

    def cdf(self, x: Array | float) -> Array:
        return self._by_arm(lambda arm, x: self._cdf_and_density(arm, x, density=False)[0], x)

    def ppf(self, q: Array | float) -> Array:
        return self._by_arm(self._ppf, q)

    def mean(self) -> Array:
        if not self.relative:
            return self.arms.mean() - self.control.mean()
        a, b = self.control.a, self.control.b
        return self.arms.mean() * ((a + b - 1) / (a - 1) if a > 1 else np.inf) - 1

    def var(self) -> Array:
        if not self.relative:
            return self.arms.var() + self.control.var()
        a, b = self.control.a, self.control.b
        arm = self.arms.var() / self.arms.mean() ** 2  # squared coefficients of variation
        reciprocal = b / ((a + b - 1) * (a - 2)) if a > 2 else np.inf
        return (self.mean() + 1) ** 2 * (arm + reciprocal + arm * reciprocal)

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        arm, control = self.arms.sample(rng, shape), self.control.sample(rng, shape)
        return arm / control - 1 if self.relative else arm - control

    def _by_arm(self, function: Callable[[int, Array], Array], x: Array | float) -> Array:
        arms, x = np.broadcast_arrays(np.arange(len(self._tables)), x)
        values = np.empty(x.shape)
        with np.errstate(all="ignore"):
            for arm in range(len(self._tables)):
                own = np.flatnonzero(arms == arm)
                for start in range(0, len(own), BLOCK):
                    at = own[start : start + BLOCK]
                    values.flat[at] = function(arm, x.flat[at].astype(float))
        return values

    @cached_property
    def _tables(self) -> list[Tabulated]:
        return list(map(logit_beta.tabulate, self.arms.a[:, None], self.arms.b[:, None]))

    @cached_property
    def _control_edges(self) -> Array:
        return logit_beta.edges(self.control.a, self.control.b)

    def _cdf_and_density(self, arm: int, x: Array, density: bool = True) -> tuple[Array, Array]:
        """Integrals over the control's log odds.

        The arm's own panels, carried across, resolve it where it is the narrower of the two and
        where it meets 0 or 1.
        """
        inside = (self.support[0] < x) & (x < self.support[1])
        change = np.where(inside, x, 0)[:, None]
        table, own = self._tables[arm], self._control_edges
        carried = self._moved(table.edges, -change / (1 + change) if self.relative else -change)
        edges = np.sort(np.hstack([np.tile(own, (len(x), 1)), carried.clip(own[0], own[-1])]))
        nodes, weights = panels(edges, logit_beta.ORDER)
        point, nodes, weights = np.nonzero(weights)[0], nodes[weights > 0], weights[weights > 0]
        weights *= np.exp(logit_beta.log_density(nodes, self.control.a, self.control.b))
        u = self._moved(nodes, change[point, 0])  # the arm's log odds that give x
        cdf = np.bincount(point, weights * table.cdf(0, u)).clip(0, 1)
        logs = np.full_like(u, -np.inf)
        if density:
            logs = logit_beta.log_density(u, self.arms.a[arm], self.arms.b[arm])
            logs += (special.log_expit(nodes) if self.relative else 0) - LOGIT.log_slope(u)
        pdf = np.bincount(point, np.where(np.isfinite(u), weights * np.exp(logs), 0))
        return np.where(inside, cdf, x > 0), np.where(inside, pdf, 0)

    def _moved(self, u: Array, x: Array) -> Array:
        """Log odds after the rate changes by `x`."""
        rate, rest = special.expit(u), special.expit(-u)
        change = x * rate if self.relative else x
        return np.log(np.maximum(rate + change, 0) / np.maximum(rest - change, 0))

    def _ppf(self, arm: int, q: Array) -> Array:
        """Solve for the difference or for the log of the ratio, from its mean and variance."""
        if self.relative:
            a = np.array([self.arms.a[arm], self.control.a])
            total = a + np.array([self.arms.b[arm], self.control.b])
            centre = (special.digamma(a) - special.digamma(total)) @ [1, -1]
            sd = np.sqrt((special.zeta(2, a) - special.zeta(2, total)).sum())
        else:
            centre, sd = self.mean()[arm], np.sqrt(self.var()[arm])
        link = LOG_RATIO if self.relative else IDENTITY

        def cdf_and_density(_: Array, y: Array) -> tuple[Array, Array]:
            cdf, density = self._cdf_and_density(arm, link.inverse(y))
            return cdf, density * np.exp(link.log_slope(y))

        _, centre, sd = np.broadcast_arrays(q, centre, sd)
        found = solve_quantiles(cdf_and_density, q, centre, sd, tolerance=1e-5)
        return link.inverse(found).clip(*self.support)
