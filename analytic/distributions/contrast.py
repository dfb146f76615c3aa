"""The difference and the lift of Beta rates against a control's, by quadrature."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from veribayes.analytic.distributions.continuous import Beta, Distribution, Shape
from veribayes.analytic.numerics import logit_beta
from veribayes.analytic.numerics.unimodal import panels
from veribayes.arrays import Array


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
        return -1.0, np.inf if self.relative else 1.0

    def logpdf(self, x: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self._each(self._pdf, x))

    def cdf(self, x: Any) -> Any:
        return self._each(self._cdf, x)

    def ppf(self, q: Any) -> Any:
        return self._each(self._ppf, q)

    def mean(self) -> Any:
        if not self.relative:
            return self.arms.mean() - self.control.mean()
        a, b = self.control.a, self.control.b
        return self.arms.mean() * ((a + b - 1) / (a - 1) if a > 1 else np.inf) - 1

    def var(self) -> Any:
        if not self.relative:
            return self.arms.var() + self.control.var()
        a, b = self.control.a, self.control.b
        arm = self.arms.var() / self.arms.mean() ** 2  # squared coefficients of variation
        reciprocal = b / ((a + b - 1) * (a - 2)) if a > 2 else np.inf
        return (self.mean() + 1) ** 2 * (arm + reciprocal + arm * reciprocal)

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        arm, control = self.arms.sample(rng, shape), self.control.sample(rng, shape)
        return arm / control - 1 if self.relative else arm - control

    def _each(self, function: Any, x: Any) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(np.vectorize(function, [float])(np.arange(len(self._tables)), x))

    @cached_property
    def _tables(self) -> list[logit_beta.Tabulated]:
        pairs = zip(self.arms.a, self.arms.b, strict=True)
        return [logit_beta.Tabulated(np.array(a), np.array(b)) for a, b in pairs]

    @cached_property
    def _control_breaks(self) -> Array:
        return logit_beta.breaks(np.array(self.control.a), np.array(self.control.b))

    def _rule(self, arm: int, x: float) -> tuple[Array, Array, Array]:
        """Over the control's log odds: nodes, their probabilities, and the arm's that give `x`.

        The arm's own breaks, carried across, resolve it where it is the narrower of the two and
        where it meets 0 or 1.
        """
        own = self._control_breaks
        carried = self._moved(self._tables[arm].breaks, -x / (1 + x) if self.relative else -x)
        nodes, weights = panels(np.union1d(own, carried.clip(own[0], own[-1])), logit_beta.ORDER)
        a, b = np.array(self.control.a), np.array(self.control.b)
        return nodes, weights * np.exp(logit_beta.log_density(nodes, a, b)), self._moved(nodes, x)

    def _moved(self, u: Array, x: float) -> Array:
        """Log odds after the rate changes by `x`."""
        rate, rest = special.expit(u), special.expit(-u)
        change = x * rate if self.relative else x
        return np.asarray(np.log(np.maximum(rate + change, 0) / np.maximum(rest - change, 0)))

    def _cdf(self, arm: int, x: float) -> float:
        if not self.support[0] < x < self.support[1]:
            return float(x > 0)
        _, weights, moved = self._rule(arm, x)
        return float(np.clip(weights @ self._tables[arm].cdf(np.nan_to_num(moved)), 0, 1))

    def _pdf(self, arm: int, x: float) -> float:
        if not self.support[0] < x < self.support[1]:
            return 0.0
        nodes, weights, moved = self._rule(arm, x)
        inside = np.isfinite(moved)
        u = moved[inside]
        logs = logit_beta.log_density(u, self.arms.a[arm], self.arms.b[arm])
        logs -= special.log_expit(u) + special.log_expit(-u)
        if self.relative:
            logs += special.log_expit(nodes[inside])
        return float(weights[inside] @ np.exp(logs))

    def _ppf(self, arm: int, q: float) -> float:
        """Solve between Cantelli's bounds, for the difference or for the log of the ratio."""
        from scipy.optimize import brentq

        if q in (0, 1):
            return self.support[int(q)]
        if self.relative:
            a = np.array([self.arms.a[arm], self.control.a])
            total = a + np.array([self.arms.b[arm], self.control.b])
            centre = (special.digamma(a) - special.digamma(total)) @ [1, -1]
            sd = np.sqrt((special.zeta(2, a) - special.zeta(2, total)).sum())
        else:
            centre, sd = self.mean()[arm], np.sqrt(self.var()[arm])

        def value(z: float) -> float:
            return float(np.expm1(centre + sd * z) if self.relative else centre + sd * z)

        def gap(z: float) -> float:
            below = np.clip([self._cdf(arm, value(z)), q], 1e-15, 1 - 1e-15)
            return float(special.ndtri(below) @ [1, -1])

        return value(brentq(gap, -1.1 * np.sqrt(1 / q - 1), 1.1 / np.sqrt(1 / q - 1), xtol=1e-11))
