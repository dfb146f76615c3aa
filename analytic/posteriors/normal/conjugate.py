"""Normal models with conjugate priors: closed forms."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from veribayes import priors
from veribayes.analytic.distributions import (
    Distribution,
    InverseChi2,
    Normal,
    NormalUpdate,
    StudentT,
)
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.links import between
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.quadrature.density import integrate
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.priors import Conjugate

ARMS = pd.Index(["control", "treated"], name="arm")


@dataclass(frozen=True, eq=False)
class ConjugateFit:
    """The posterior σ² ~ squares / χ²(df), coefficients | σ ~ N(mean, σ² / precision)."""

    mean: Array
    precision: Array
    df: float
    squares: float
    log_evidence: float | None

    def combination(self, weights: Array, noise: float = 0.0) -> StudentT:
        """Of `weights @ coefficients`, plus `noise` times the variance of an observation."""
        variance = (weights @ np.linalg.inv(self.precision) * weights).sum(-1) + noise
        return StudentT(self.df, weights @ self.mean, np.sqrt(variance * self.squares / self.df))

    def posterior(self, variables: dict[str, Variable], predictive: Marginal) -> Posterior:
        scale = np.sqrt(self.squares / self.df)
        prior = priors.NormalInverseChi2(
            self.mean.squeeze(), self.precision.squeeze(), self.df, scale
        )
        value = self.log_evidence
        return Posterior(
            variables, lambda: predictive, None if value is None else lambda: value, prior
        )


def variance_prior(prior: Conjugate | priors.InverseChi2) -> tuple[float, float]:
    """A prior on σ², as the degrees of freedom and the sum of squares that it adds."""
    if isinstance(prior, priors.Power):
        return prior.exponent - 2, 0.0
    return prior.df, prior.df * prior.scale**2


def regress(design: Array, cells: SufficientStatistics, prior: Conjugate) -> ConjugateFit:
    """Regress cell means on a design whose first column is the intercept."""
    size, count = design.shape[1], cells.n.sum()
    origin = np.eye(size)[0] * cells.mean[cells.n.argmax()]
    df, squares = variance_prior(prior)
    if isinstance(prior, priors.Power):
        mean, precision, df = np.zeros(size), np.zeros((size, size)), df - size
    else:
        mean, precision = prior.mean - origin, prior.precision
    observed = cells.mean - origin[0]
    new_precision = precision + design.T * cells.n @ design
    new_mean = np.linalg.solve(new_precision, precision @ mean + design.T * cells.n @ observed)
    misfit = cells.n @ (observed - design @ new_mean) ** 2
    prior_misfit = (new_mean - mean) @ precision @ (new_mean - mean)
    new_squares = squares + cells.squares.sum() + misfit + prior_misfit
    log_evidence = None
    if isinstance(prior, priors.NormalInverseChi2):
        volume = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(new_precision)[1]
        log_evidence = volume / 2 + variance_log_evidence(df, squares, count, new_squares)
    return ConjugateFit(new_mean + origin, new_precision, df + count, new_squares, log_evidence)


def normal_posterior(sample: SufficientStatistics, prior: Conjugate) -> Posterior:
    """The mean and variance of one sample."""
    fit = regress(np.ones((1, 1)), sample, prior)
    variables = {
        "sigma2": Variable(lambda: InverseChi2(fit.df, fit.squares)),
        "mu": Variable(
            lambda: fit.combination(np.ones(1)),
            ("sigma2",),
            lambda sigma2: Normal(fit.mean[0], np.sqrt(sigma2 / fit.precision[0, 0])),
        ),
    }
    return fit.posterior(variables, Marginal("x", fit.combination(np.ones(1), noise=1)))


def treatment_effect_posterior(arms: SufficientStatistics, prior: Conjugate) -> Posterior:
    """The control mean, the effect and the noise, from the control and the treated sample."""
    design = np.array([[1.0, 0.0], [1.0, 1.0]])
    fit = regress(design, arms, prior)
    slope = -fit.precision[0, 1] / fit.precision[0, 0]
    delta_sd = np.sqrt(np.linalg.inv(fit.precision)[1, 1])
    variables = {
        "sigma": Variable(lambda: InverseChi2(fit.df, fit.squares, power=0.5)),
        "delta": Variable(
            lambda: fit.combination(np.array([0.0, 1.0])),
            ("sigma",),
            lambda sigma: Normal(fit.mean[1], sigma * delta_sd),
        ),
        "mu": Variable(
            lambda: fit.combination(np.array([1.0, 0.0])),
            ("sigma", "delta"),
            lambda sigma, delta: Normal(
                fit.mean[0] + slope * (delta - fit.mean[1]), sigma / np.sqrt(fit.precision[0, 0])
            ),
        ),
    }
    return fit.posterior(variables, Marginal("outcome", fit.combination(design, noise=1), ARMS))


def normal_variance_posterior(
    sample: SufficientStatistics, mu: float, prior: priors.Power | priors.InverseChi2
) -> Posterior:
    """The variance of a sample whose mean is known."""
    df, squares = variance_prior(prior)
    count = sample.n[0]
    new_squares = squares + sample.squares[0] + count * (sample.mean[0] - mu) ** 2
    scale = np.sqrt(new_squares / (df + count))

    def log_evidence() -> float:
        return float(variance_log_evidence(df, squares, count, new_squares))

    return Posterior(
        {"sigma2": Variable(lambda: InverseChi2(df + count, new_squares))},
        lambda: Marginal("x", StudentT(df + count, mu, scale)),
        log_evidence if prior.proper else None,
        priors.InverseChi2(df + count, scale),
    )


def mean_and_variance(prior: priors.Flat | priors.Normal | priors.Fixed) -> tuple[float, float]:
    """A prior on a mean as a normal, or as one of its limits."""
    if isinstance(prior, priors.Normal):
        return prior.mean, prior.sd**2
    return (prior.value, 0.0) if isinstance(prior, priors.Fixed) else (0.0, np.inf)


def normal_mean_posterior(
    sample: SufficientStatistics,
    sigma: float,
    prior: priors.Flat | priors.Normal,
    lower: float | None,
) -> Posterior:
    """The mean of a sample whose standard deviation is known, perhaps bounded below."""
    count, variance = sample.n[0], sigma**2 / sample.n[0]
    free = NormalUpdate(*mean_and_variance(prior), sample.mean[0], variance)

    def log_evidence() -> float:
        assert isinstance(prior, priors.Normal)
        within = -(count - 1) * (LOG_2PI / 2 + np.log(sigma)) - sample.squares[0] / (2 * sigma**2)
        of_mean = Normal(prior.mean, np.sqrt(prior.sd**2 + variance)).logpdf(sample.mean[0])
        bound = -np.inf if lower is None else lower
        after = special.log_ndtr((free.loc - bound) / free.scale)
        before = special.log_ndtr((prior.mean - bound) / prior.sd)
        return float(within - np.log(count) / 2 + of_mean + after - before)

    unbounded = Posterior(
        {"mu": Variable(lambda: free)},
        lambda: Marginal("x", Normal(free.loc, np.hypot(free.scale, sigma))),
        log_evidence if isinstance(prior, priors.Normal) else None,
        priors.Normal(float(free.loc), float(free.scale)),
    )
    if lower is None:
        return unbounded
    mu = Variable(lambda: _truncated(free, lower))

    def predict() -> Marginal:
        # A normal density, times the chance that the mean respects the bound given the new value.
        after = NormalUpdate(free.loc, free.var(), 0.0, sigma**2)
        total = np.hypot(free.scale, sigma)
        centre = float(mu.distribution.mean())
        gap, height = centre - free.loc, free.loc - lower

        def log_density(offset: Array) -> Array:
            step = gap + offset
            respects = special.log_ndtr((height + after.weight * step) / after.scale)
            return respects - (step / total) ** 2 / 2

        return Marginal("x", replace(integrate(log_density, 0.0, sigma), centre=centre))

    return replace(unbounded, variables={"mu": mu}, predict=predict)


def _truncated(normal: Normal, lower: float) -> Distribution:
    """By quadrature in the log of the excess, which holds even for data far below the bound."""
    height = (normal.loc - lower) / normal.scale

    def log_density(y: Array) -> Array:
        excess = np.exp(y) / normal.scale
        square = (excess - height) ** 2 if height > 0 else excess * (excess - 2 * height)
        return y - square / 2

    mode = np.exp(np.arcsinh(height / 2))
    link = between(lower, np.inf)
    return integrate(log_density, np.log(mode * normal.scale), 1 / np.hypot(1, mode), link)


def variance_log_evidence(
    df: float, squares: float, count: Array | float, new_squares: Array | float
) -> Array:
    """The log evidence of `count` observations that take an inverse-χ² prior to `new_squares`."""
    gammas = special.gammaln((df + count) / 2) - special.gammaln(df / 2)
    powers = df * np.log(squares) - (df + count) * np.log(new_squares) - count * np.log(np.pi)
    return gammas + powers / 2
