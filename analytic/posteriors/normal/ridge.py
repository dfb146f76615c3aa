"""The posterior of ridge regression: closed forms, or quadrature over one variance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes import priors
from veribayes.analytic.distributions import Distribution, InverseChi2, Normal, Shape, StudentT
from veribayes.analytic.joint import ScoredJoint
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.links import LOG
from veribayes.analytic.posterior import EVERY, Index, Posterior, Variable
from veribayes.analytic.posteriors.groups import log_prior_of_concentration
from veribayes.analytic.posteriors.normal.spectrum import Spectrum
from veribayes.analytic.predictors import Predictors, as_table, read_design
from veribayes.analytic.quadrature.averaging import Softplus, average
from veribayes.analytic.quadrature.density import Density, integrate
from veribayes.analytic.quadrature.joint import Axis, JointDensity
from veribayes.arrays import Array
from veribayes.errors import InputError


@dataclass(frozen=True, eq=False)
class RidgeRegression(ScoredJoint):
    """Slopes ~ N(0, τ), with penalty = σ²/τ. `known` holds none, one or all of those three.

    As a `Joint` it is the normal distribution of the slopes, given the variances.
    """

    spectrum: Spectrum
    predictors: pd.Index
    known: dict[str, float]
    spread_prior: priors.HalfNormal | priors.HalfCauchy
    names = ("beta",)

    @property
    def given(self) -> tuple[str, ...]:  # type: ignore[override]
        """The variances that determine the others."""
        if "tau" in self.known:
            return () if "sigma2" in self.known else ("sigma2",)
        return tuple(name for name in ("penalty", "sigma2") if name not in self.known)

    def posterior(self) -> Posterior:
        spectrum, given, known_sigma2 = self.spectrum, self.given, self.known.get("sigma2")
        variables = self._variances()
        variables["beta"] = Variable(
            lambda: self._marginal(*spectrum.slopes),
            given,
            self._each_slope,
            labels=self.predictors,
        )
        variables["intercept"] = Variable(
            lambda: self._line(np.zeros(len(self.predictors)), noise=0),
            ("beta",) if known_sigma2 else ("beta", "sigma2"),
            lambda beta, sigma2=known_sigma2: Normal(
                spectrum.mean - beta @ spectrum.centres, np.sqrt(sigma2 / spectrum.rows)
            ),
        )
        chain = Posterior(variables, self._predict)

        def log_density(values: Mapping[str, Array]) -> Array:
            penalty, sigma2 = self._resolve(values)
            volume = np.log(spectrum.scales * np.sqrt(penalty / sigma2)).sum(-1)
            volume -= spectrum.eigenvalues.log_volume(penalty[..., 0])
            slopes = Normal(0, 1).logpdf(self.scores(values)["beta"]).sum(-1) + volume
            others = (chain.factor(n, values).logpdf(values[n]) for n in (*given, "intercept"))
            return slopes + sum(others)

        return replace(chain, joints=(self,), log_density=log_density)

    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        (penalty, sigma2), basis = self._resolve(values), self.spectrum.basis
        noise = basis.correlate(rng.standard_normal((*shape, len(self.predictors))), penalty)
        return {"beta": basis.mean(penalty) + np.sqrt(sigma2) * noise}

    def scores(self, values: Mapping[str, Array]) -> dict[str, Array]:
        (penalty, sigma2), basis = self._resolve(values), self.spectrum.basis
        gaps = (values["beta"] - basis.mean(penalty)) * basis.scales / np.sqrt(sigma2)
        return {"beta": basis.correlate(gaps, penalty, power=0.5) * basis.scales}

    def _variances(self) -> dict[str, Variable]:
        known, eigenvalues = self.known, self.spectrum.eigenvalues

        def sigma2_given(penalty: Array | float) -> InverseChi2:
            return InverseChi2(eigenvalues.df, eigenvalues.misfit(np.asarray(penalty)))

        def ratio(marginal: Callable[[], Distribution], top: str, bottom: str) -> Variable:
            def formula(*values: Array) -> Array:
                every = known | dict(zip(self.given, values, strict=True))
                return np.divide(every[top], every[bottom])

            return Variable(marginal, self.given, formula=formula)

        if not self.given:
            return {}
        if "penalty" in known:
            sigma2 = sigma2_given(known["penalty"])
            tau = InverseChi2(sigma2.df, sigma2.squares / known["penalty"])
            return {
                "sigma2": Variable(lambda: sigma2),
                "tau": ratio(lambda: tau, "sigma2", "penalty"),
            }
        if "tau" in known:
            return {"sigma2": Variable(lambda: self._outer)}
        variables = {"penalty": Variable(lambda: self._outer)}
        if "sigma2" not in known:
            variables["sigma2"] = Variable(
                lambda: self._marginal_variance(of_tau=False), ("penalty",), sigma2_given
            )
        return variables | {"tau": ratio(self._tau, "sigma2", "penalty")}

    def _log_joint(self, log_penalty: Array, log_sigma2: Array | float) -> Array:
        """The density of both logs; the prior on σ² is flat in its log."""
        sigma2 = np.exp(log_sigma2)
        log_density = self.spectrum.eigenvalues.log_likelihood(np.exp(log_penalty), sigma2)
        if "tau" not in self.known:
            log_density = log_density + log_prior_of_concentration(self.spread_prior, log_penalty)
        return log_density

    @cached_property
    def _outer(self) -> Density:
        """The marginal of the first free variance."""
        known, eigenvalues = self.known, self.spectrum.eigenvalues
        if "tau" in known:
            start = np.log(eigenvalues.residual / eigenvalues.df)
            moments = self._noise_moments(2)
            shift = np.log(known["tau"])
            return integrate(lambda t: self._log_joint(t - shift, t), start, 1, LOG, moments)
        return integrate(self._log_penalty, np.log(self.typical_penalty), 1, LOG, moments=0)

    def _log_penalty(self, t: Array) -> Array:
        """The density of the log penalty. Integrating σ² out is like putting in its best value."""
        eigenvalues = self.spectrum.eigenvalues
        sigma2 = self.known.get("sigma2") or eigenvalues.misfit(np.exp(t)) / eigenvalues.df
        return self._log_joint(t, np.log(sigma2))

    @cached_property
    def typical_penalty(self) -> float:
        """Roughly where the posterior peaks."""
        if "penalty" in self.known:
            return self.known["penalty"]
        if "tau" in self.known:
            return float(self._outer.ppf(np.array(0.5))) / self.known["tau"]
        grid = 2 * np.log(self.spectrum.singular[0]) + np.arange(-120, 120, 1.0)
        return float(np.exp(grid[np.argmax(self._log_penalty(grid))]))

    def _tau(self) -> Density:
        if "sigma2" not in self.known:
            return self._marginal_variance(of_tau=True)
        log_sigma2 = np.log(self.known["sigma2"])
        centre, moments = log_sigma2 - float(self._outer.bulk()[0]), self._tau_moments(2)
        return integrate(
            lambda t: self._log_joint(log_sigma2 - t, log_sigma2), centre, 1, LOG, moments
        )

    def _marginal_variance(self, of_tau: bool) -> Density:
        """The marginal of τ or of σ², with the other integrated out."""
        eigenvalues = self.spectrum.eigenvalues
        log_penalty, width = map(float, self._outer.bulk())
        log_sigma2 = np.log(eigenvalues.misfit(np.exp(np.asarray(log_penalty))) / eigenvalues.df)
        moments = self._noise_moments(2)
        sigma2 = Axis(LOG, log_sigma2, (2 / eigenvalues.df) ** 0.5, moments)
        tau = Axis(LOG, log_sigma2 - log_penalty, width, min(moments, self._tau_moments(2)))
        if of_tau:
            return JointDensity(lambda t, s: self._log_joint(s - t, s), tau, sigma2).outer
        return JointDensity(lambda s, t: self._log_joint(s - t, s), sigma2, tau).outer

    def _noise_moments(self, power: int) -> int:
        """How many moments σ^power has."""
        return 2 if "sigma2" in self.known else min((self.spectrum.rows - 2) // power, 2)

    def _tau_moments(self, power: int) -> int:
        """How many moments √τ^power has, as far as the penalty's nearing zero decides."""
        bounded = "sigma2" not in self.known and not self.spectrum.residual
        light = isinstance(self.spread_prior, priors.HalfNormal)
        if bounded or light or "penalty" not in self.given:
            return 2
        return min(len(self.spectrum.singular) // power, 2)

    def _resolve(self, values: Mapping[str, Array]) -> tuple[Array, Array]:
        """The penalty and σ², each with a last axis for the slopes. An unknown σ² is NaN."""
        every: dict[str, Array | float] = {"sigma2": np.nan, **self.known, **values}
        if "penalty" not in every:
            every["penalty"] = np.divide(every["sigma2"], every["tau"])
        return np.expand_dims(every["penalty"], -1), np.expand_dims(every["sigma2"], -1)

    def _each_slope(self, index: Index, *values: Array) -> Normal:
        named = {name: value[..., 0] for name, value in zip(self.given, values, strict=True)}
        (penalty, sigma2), (inside, beyond) = self._resolve(named), self.spectrum.slopes
        mean, variance = self.spectrum.moments(inside[index], beyond[index], penalty)
        return Normal(mean, np.sqrt(sigma2 * variance))

    def _line(self, x: Array, noise: float) -> Distribution:
        """The regression line at `x`, plus `noise` times an observation's variance."""
        spectrum = self.spectrum
        inside, beyond = spectrum.split(x - spectrum.centres)
        return self._marginal(inside, beyond, spectrum.mean, noise + 1 / spectrum.rows)

    def _marginal(
        self, inside: Array, beyond: Array, shift: float = 0.0, noise: float = 0.0
    ) -> Distribution:
        """Of one or several split combinations of the slopes."""
        spectrum, eigenvalues = self.spectrum, self.spectrum.eigenvalues

        def given(index: Index, outer: Array | None = None) -> Distribution:
            penalty, sigma2 = self._resolve({} if outer is None else {self.given[0]: outer[:, 0]})
            chosen = np.atleast_2d(inside)[index], np.atleast_1d(beyond)[index]
            mean, variance = spectrum.moments(*chosen, penalty)
            if outer is None and inside.ndim == 1:
                mean, variance, penalty, sigma2 = mean[0], variance[0], penalty[0], sigma2[0]
            if not np.isnan(sigma2).any():
                return Normal(shift + mean, np.sqrt(sigma2 * (variance + noise)))
            spread = eigenvalues.misfit(penalty) / eigenvalues.df
            return StudentT(eigenvalues.df, shift + mean, np.sqrt(spread * (variance + noise)))

        if "penalty" in self.known:
            return given(EVERY)
        moments: Array | int
        if "tau" in self.known:
            softplus = Softplus(float(self._outer.bulk()[0]) - 30, 1)
            moments = self._noise_moments(1) if noise else 2
        else:
            # The slopes go on narrowing as the penalty grows, so the threshold lies far out.
            far = max(2 * np.log(spectrum.singular[0]), float(self._outer.bulk()[0])) + 14
            softplus = Softplus(far, -1)
            moments = np.minimum(self._noise_moments(1), np.where(beyond, self._tau_moments(1), 2))
        elements = None if inside.ndim == 1 else np.arange(len(inside))
        return average(self._outer, given, softplus, elements, moments)

    def _predict(self, X: Predictors | None = None) -> Marginal:
        if X is None:
            return Marginal("y", self._line(self.spectrum.centres, noise=1))
        table = as_table(X)
        is_named = not isinstance(table.columns, pd.RangeIndex)
        if is_named and set(self.predictors) <= set(table.columns):
            table = table[list(self.predictors)]
        elif not table.columns.equals(pd.RangeIndex(len(self.predictors))):
            shown = ", ".join(map(str, self.predictors[:12]))
            raise InputError(f"X must have a column for each predictor: {shown}.")
        rows = read_design(table, np.zeros(len(table)), "raise").X
        return Marginal("y", self._line(rows, noise=1), table.index.rename("row"))
