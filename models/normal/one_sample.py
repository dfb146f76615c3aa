"""One normal sample: its mean, its variance, or both."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from veribayes import inputs, priors
from veribayes.analytic import distributions
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal import conjugate
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import column, option
from veribayes.models.forms import Form
from veribayes.models.normal.rows import POWERS, NormalRows


@dataclass(frozen=True, eq=False, repr=False)
class OneSample(NormalRows):
    """The reduced form is the joint one, with the sample's summary for its rows."""

    x: Any = column("numbers", "the observations", None)

    observed_name = "x"

    @abstractmethod
    def _form(self, x: Any, coords: Any) -> Form: ...

    def _joint(self) -> Form:
        return self._form(self._rows, self._coords)

    def _reduced(self) -> Form:
        return self._form(self.sample_statistics, {})


@dataclass(frozen=True, eq=False, repr=False)
class Normal(OneSample):
    """The mean and the variance of a sample.

    ::

        p(mu, sigma2) ∝ 1/sigma2
        x_i ~ N(mu, sigma2)

    Under this prior the interval for `mu` is Student's.
    `exact().predictive()` is a new observation.

    Examples
    --------
    >>> Normal(n=66, mean=26.212, sd=10.745).exact()["mu"].interval()
    95% equal-tailed interval [23.5705, 28.8535]
    """

    prior: Any = option(
        "reference",
        "reference (1/sigma^2), jeffreys (1/sigma^3) or normal-inverse-chi2(mean, n, df, scale)",
    )

    def __post_init__(self) -> None:
        self._read()
        self._set(prior=conjugate_prior(self.prior, means=1))
        if isinstance(self.prior, priors.Power):
            sample = self.sample_statistics
            remedy = (
                'Use a proper prior, such as prior="normal-inverse-chi2(0, 1, 1, 1)" in your units.'
            )
            df = min(sample.n[0] - 1, sample.n[0] - 3 + self.prior.exponent)
            self._require_noise(df, sample.squares[0], "", remedy)

    def likelihood(self, values: dict[str, Array]) -> distributions.Distribution:
        return distributions.Normal(values["mu"][..., None], np.sqrt(values["sigma2"])[..., None])

    def _posterior(self) -> Posterior:
        return conjugate.normal_posterior(self.sample_statistics, self.prior)

    def _form(self, x: Any, coords: Any) -> Form:
        return Form(
            mean_and_variance,
            {"x": x, "sample": self.sample_statistics, "prior": self.prior},
            coords,
        )


@dataclass(frozen=True, eq=False, repr=False)
class NormalMean(OneSample):
    """The mean of a sample whose standard deviation is known.

    ::

        mu ~ flat or N(mean, sd²), at least `lower` if that is given
        x_i ~ N(mu, sigma²)

    If the true mean lies on the bound, the posterior never becomes normal, however large the
    sample. `exact().predictive()` is a new observation.

    Examples
    --------
    >>> NormalMean([-0.3, 0.1, 0.2, -0.4], sigma=1, lower=0).exact()["mu"].hdi()
    95% highest-density interval [0, 0.916394]
    """

    sigma: Any = option(None, "the known standard deviation of an observation", kw_only=False)
    prior: Any = option("flat", "flat or normal(mean, sd)")
    lower: Any = option(None, "a bound that the mean cannot be below")

    def __post_init__(self) -> None:
        self._read()
        self._set(
            sigma=inputs.positive("sigma", self.sigma),
            prior=priors.resolve("prior", self.prior, (priors.Normal, priors.Flat)),
            lower=None if self.lower is None else inputs.number("lower", self.lower),
        )

    def likelihood(self, values: dict[str, Array]) -> distributions.Distribution:
        return distributions.Normal(values["mu"][..., None], self.sigma)

    def _posterior(self) -> Posterior:
        return conjugate.normal_mean_posterior(
            self.sample_statistics, self.sigma, self.prior, self.lower
        )

    def _form(self, x: Any, coords: Any) -> Form:
        known = {"sigma": self.sigma, "prior": self.prior, "lower": self.lower}
        return Form(mean_alone, {"x": x, "sample": self.sample_statistics, **known}, coords)


@dataclass(frozen=True, eq=False, repr=False)
class NormalVariance(OneSample):
    """The variance of a sample whose mean is known.

    ::

        p(sigma2) ∝ 1/sigma2, or sigma2 ~ scaled inverse-χ²(df, scale²)
        x_i ~ N(mu, sigma2)

    `exact().predictive()` is a new observation.

    Examples
    --------
    >>> NormalVariance([9, 12, 10, 7, 11, 13], mu=10).exact()["sigma2"].mean()
    6.0
    """

    mu: Any = option(None, "the known mean", kw_only=False)
    prior: Any = option(
        "reference", "reference (1/sigma^2, also Jeffreys') or inverse-chi2(df, scale)"
    )

    def __post_init__(self) -> None:
        self._read()
        named = POWERS | {"jeffreys": priors.Power(2)}
        self._set(
            mu=inputs.number("mu", self.mu),
            prior=priors.resolve("prior", self.prior, (priors.InverseChi2, priors.Power), named),
        )
        if isinstance(self.prior, priors.Power):
            sample = self.sample_statistics
            squares = sample.squares[0] + (sample.mean[0] - self.mu) ** 2
            remedy = 'Use a proper prior, such as prior="inverse-chi2(1, 1)" in your units.'
            self._require_noise(sample.n[0] - 2 + self.prior.exponent, squares, "", remedy)

    def likelihood(self, values: dict[str, Array]) -> distributions.Distribution:
        return distributions.Normal(self.mu, np.sqrt(values["sigma2"])[..., None])

    def _posterior(self) -> Posterior:
        return conjugate.normal_variance_posterior(self.sample_statistics, self.mu, self.prior)

    def _form(self, x: Any, coords: Any) -> Form:
        known = {"mu": self.mu, "prior": self.prior}
        return Form(variance_alone, {"x": x, "sample": self.sample_statistics, **known}, coords)


def conjugate_prior(prior: Any, means: int) -> Any:
    """The prior of a normal model with `means` coefficients that an argument stands for."""
    named = POWERS | {"jeffreys": priors.Power(2 + means)}
    prior = priors.resolve("prior", prior, (priors.NormalInverseChi2, priors.Power), named)
    if (
        isinstance(prior, priors.NormalInverseChi2)
        and np.shape(prior.mean) != (means,)[: means - 1]
    ):
        wanted = "one number" if means == 1 else f"{means} numbers"
        raise InputError(f"The prior's mean must be {wanted}, but is {prior.mean}.")
    return prior


def mean_and_variance(x: Any, sample: Any, prior: Any) -> None:
    import pymc as pm

    from veribayes.models.graph import coordinates, parts

    n, centre, squares = sample.n[0], sample.mean[0], sample.squares[0]
    if isinstance(prior, priors.Power):
        sigma2 = parts.noise("sigma2", prior, squares, n - 1, power=1)
        mu = parts.flat("mu", centre, (sigma2 / n) ** 0.5)
    else:
        conflict = n * prior.n / (n + prior.n) * (centre - prior.mean) ** 2
        sigma2 = parts.noise("sigma2", prior, squares + conflict, n, power=1)
        given_data = coordinates.updated(centre, n / prior.n)
        mu = pm.Normal("mu", prior.mean, (sigma2 / prior.n) ** 0.5, default_transform=given_data)
    parts.normal_rows("x", mu, sigma2**0.5, x)


def mean_alone(x: Any, sample: Any, sigma: Any, prior: Any, lower: Any) -> None:
    from veribayes.models.graph import parts

    centre, width = sample.mean[0], sigma / sample.n[0] ** 0.5
    if lower is None:
        mu = parts.location("mu", prior, centre, width)
    else:
        mu = parts.bounded_location("mu", prior, centre, width, lower)
    parts.normal_rows("x", mu, sigma, x)


def variance_alone(x: Any, sample: Any, mu: Any, prior: Any) -> None:
    from veribayes.models.graph import parts

    squares = sample.squares[0] + sample.n[0] * (sample.mean[0] - mu) ** 2
    sigma2 = parts.noise("sigma2", prior, squares, sample.n[0], power=1)
    parts.normal_rows("x", mu, sigma2**0.5, x)
