"""One normal sample: its mean, its variance, or both."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from veribayes import inputs, priors
from veribayes.analytic import distributions
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal import conjugate
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.models.arguments import OptionalNumbers, PriorOf, column, option, prior_option
from veribayes.models.base import Clean, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import samples as geometry
from veribayes.models.joint import samples as joint
from veribayes.models.normal.rows import (
    REFERENCE,
    NormalRows,
    prior_of_mean,
    proper_prior,
    require_means,
)
from veribayes.priors import Conjugate


@dataclass(frozen=True, eq=False, repr=False)
class OneSample(NormalRows):
    """The reduced form is the joint one, with the sample's summary for its rows."""

    x: OptionalNumbers = column("numbers", "the observations", None)

    observed_name = "x"

    # The joint form and its geometry, both of which take the model's options.
    _builds: ClassVar[tuple[Callable[..., None], Callable[..., None]]]

    def subjects(self) -> dict[str, str]:
        name, meaning = next(iter(self.glossary.items()))
        return {name: f"The {meaning}" + self.named("x", " of {}")}

    def _clean(self) -> Clean:
        return self._read()[1]

    def _joint(self) -> Form:
        return self._form(self._y, self._summary)

    def _reduced(self) -> Form:
        return self._form(self.sample_statistics.mean, self.sample_statistics)

    def _form(self, y: Array, summary: SufficientStatistics | None) -> Form:
        build, place = self._builds
        geometry = Form(place, {"sample": self.sample_statistics, **self.options()})
        arguments = {"summary": summary, **self.options()}
        return Form(build, arguments, rows_of(y), data={"y": y}, geometry=geometry)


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

    prior: PriorOf[Conjugate] = prior_option(
        "reference",
        "reference (1/sigma^2), jeffreys (1/sigma^3) or normal-inverse-chi2(mean, n, df, scale)",
        priors.NormalInverseChi2,
        priors.Power,
        named=REFERENCE | {"jeffreys": priors.Power(3)},
    )

    about = "The mean and the variance of a sample"
    equations = ("x_i ~ N(mu, sigma2)",)
    glossary = {"mu": "mean", "sigma2": "variance"}
    _builds = joint.normal, geometry.normal

    def _check(self) -> None:
        require_means(self.prior, 1)
        if isinstance(self.prior, priors.Power):
            sample = self.sample_statistics
            df = min(sample.n[0] - 1, sample.n[0] - 3 + self.prior.exponent)
            remedy = proper_prior("normal-inverse-chi2(0, 1, 1, 1)")
            self._require_noise(df, sample.squares[0], "", *remedy)

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"mu": prior_of_mean(self.prior), "sigma2": self.prior}

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return distributions.Normal(values["mu"][..., None], np.sqrt(values["sigma2"])[..., None])

    def _posterior(self) -> Posterior:
        return conjugate.normal_posterior(self.sample_statistics, self.prior)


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

    sigma: float = option(None, "the known standard deviation of an observation", kw_only=False)
    prior: PriorOf[priors.Normal | priors.Flat] = prior_option(
        "flat", "flat or normal(mean, sd)", priors.Normal, priors.Flat
    )
    lower: float | None = option(None, "a bound that the mean cannot be below")

    about = "The mean of a sample whose standard deviation is known"
    equations = ("x_i ~ N(mu, sigma²)",)
    glossary = {"mu": "mean"}
    _builds = joint.normal_mean, geometry.normal_mean

    def _clean(self) -> Clean:
        return super()._clean() | {
            "sigma": inputs.positive("sigma", self.sigma),
            "lower": None if self.lower is None else inputs.number("lower", self.lower),
        }

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"mu": self.prior if self.lower is None else priors.Above(self.prior, self.lower)}

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return distributions.Normal(values["mu"][..., None], self.sigma)

    def _posterior(self) -> Posterior:
        return conjugate.normal_mean_posterior(
            self.sample_statistics, self.sigma, self.prior, self.lower
        )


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

    mu: float = option(None, "the known mean", kw_only=False)
    prior: PriorOf[priors.InverseChi2 | priors.Power] = prior_option(
        "reference",
        "reference (1/sigma^2, also Jeffreys') or inverse-chi2(df, scale)",
        priors.InverseChi2,
        priors.Power,
        named=REFERENCE | {"jeffreys": priors.Power(2)},
    )

    about = "The variance of a sample whose mean is known"
    equations = ("x_i ~ N(mu, sigma2)",)
    glossary = {"sigma2": "variance"}
    _builds = joint.normal_variance, geometry.normal_variance

    def _clean(self) -> Clean:
        return super()._clean() | {"mu": inputs.number("mu", self.mu)}

    def _check(self) -> None:
        if isinstance(self.prior, priors.Power):
            sample = self.sample_statistics
            df = sample.n[0] - 2 + self.prior.exponent
            squares = sample.squares[0] + (sample.mean[0] - self.mu) ** 2
            self._require_noise(df, squares, "", *proper_prior("inverse-chi2(1, 1)"))

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"sigma2": self.prior}

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return distributions.Normal(self.mu, np.sqrt(values["sigma2"])[..., None])

    def _posterior(self) -> Posterior:
        return conjugate.normal_variance_posterior(self.sample_statistics, self.mu, self.prior)
