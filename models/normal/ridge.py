"""Linear regression whose slopes share a normal prior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal.ridge import RidgeRegression
from veribayes.analytic.posteriors.normal.spectrum import Basis, Eigenvalues, Spectrum
from veribayes.analytic.predictors import read_design
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import Model, column, option
from veribayes.models.forms import Form


@dataclass(frozen=True, eq=False, repr=False)
class Ridge(Model):
    """Ridge regression, with the penalty given or learnt from the data.

    ::

        p(intercept, sigma2) ∝ 1/sigma2          1/√penalty ~ half-Cauchy(1)
        tau = sigma2 / penalty
        beta_k · sd(X_k) ~ N(0, tau)             (tau is a variance)
        y_i ~ N(intercept + X_i · beta, sigma2)

    `beta` and `intercept` are in the units of the data. Given the penalty, their means minimise the
    residual sum of squares plus `penalty` times the squared standardised slopes. Any one or two of
    `sigma`, `tau` and `penalty` may be given. A learnt penalty has no posterior mean, so read its
    median. `exact().predictive(X=rows)` is the response at new predictors (by default, at their
    means).

    Examples
    --------
    >>> from veribayes import datasets
    >>> data = datasets.load("diabetes")
    >>> model = Ridge(data.drop(columns="progression"), data["progression"], penalty=10)
    >>> round(float(model.exact()["beta"].mean().sel(predictor="bmi")), 4)
    5.5743
    """

    X: Any = column("numbers", "the predictors", several=True)
    y: Any = column("numbers", "the response")
    sigma: Any = option(None, "the standard deviation of the noise, if it is known")
    tau: Any = option(None, "the prior variance of a standardised slope, if it is known")
    penalty: Any = option(None, "sigma^2 / tau, if it is known")
    spread_prior: Any = option(
        "half-cauchy(1)", "of 1/sqrt(penalty): half-cauchy(scale) or half-normal(scale)"
    )
    standardise: Any = option(True, "put the prior on slopes per standard deviation of X")

    observed_name = "y"

    def __post_init__(self) -> None:
        design = read_design(self.X, self.y, self.missing)
        given = {name: getattr(self, name) for name in ("sigma", "tau", "penalty")}
        if all(value is not None for value in given.values()):
            raise InputError("Give at most two of sigma, tau and penalty: penalty is sigma² / tau.")
        self._set(
            X=pd.DataFrame(design.X, columns=design.names, copy=False),
            y=design.y,
            dropped=design.dropped,
            spread_prior=priors.resolve("spread_prior", self.spread_prior, priors.SPREADS[:0:-1]),
            standardise=inputs.choice("standardise", self.standardise, (True, False)),
            **{name: v if v is None else inputs.positive(name, v) for name, v in given.items()},
        )
        if len(design.y) < 2:
            raise InputError("A regression needs at least 2 rows.")
        constant = np.ptp(design.X, axis=0) == 0
        if constant.any():
            raise InputError(
                f"Column {design.names.tolist()[constant.argmax()]!r} of X is constant. Leave it "
                "out: the model has its own intercept."
            )
        if "sigma2" not in self._known:
            self._require_noise()

    def _require_noise(self) -> None:
        spectrum = self._regression.spectrum
        saturated = len(spectrum.singular) == spectrum.rows - 1
        if not np.ptp(self.y):
            cause = "y is constant"
        elif spectrum.residual or self.penalty or (saturated and not self.tau):
            return
        else:
            cause = "X fits y exactly"
        raise InputError(f"The posterior is improper: {cause}, which shows no noise. Give sigma.")

    @cached_property
    def _known(self) -> dict[str, float]:
        sigma2, tau, penalty = self.sigma and self.sigma**2, self.tau, self.penalty
        if tau and (sigma2 or penalty):
            sigma2, penalty = sigma2 or tau * penalty, penalty or sigma2 / tau
        elif sigma2 and penalty:
            tau = sigma2 / penalty
        known = {"sigma2": sigma2, "tau": tau, "penalty": penalty}
        return {name: value for name, value in known.items() if value}

    @cached_property
    def _regression(self) -> RidgeRegression:
        spectrum = Spectrum.of(self.X.to_numpy(), self.y, self.standardise)
        names = self.X.columns.rename("predictor")
        return RidgeRegression(spectrum, names, self._known, self.spread_prior)

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        sigma = np.sqrt(values.get("sigma2", self._known.get("sigma2", np.nan)))
        line = values["intercept"][..., None] + values["beta"] @ self.X.to_numpy().T
        return Normal(line, np.asarray(sigma)[..., None])

    def _posterior(self) -> Posterior:
        return self._regression.posterior()

    def _joint(self) -> Form:
        rows = {"row": pd.RangeIndex(len(self.y))}
        return self._form(joint, {"X": self.X.to_numpy(), "y": self.y}, rows)

    def _reduced(self) -> Form:
        if not self._regression.free:
            return self._form(coefficients_alone, {}, {})
        return Form(reduced, {"variances": self._variances}, {"predictor": self._regression.names})

    def _form(self, build: Any, data: dict[str, Array], coords: dict[str, pd.Index]) -> Form:
        spectrum = self._regression.spectrum
        shared = {"variances": self._variances, "basis": spectrum.basis}
        centred = {"centres": spectrum.centres, "mean": spectrum.mean}
        return Form(build, data | shared | centred, {"predictor": self._regression.names, **coords})

    @property
    def _variances(self) -> "Variances":
        typical, spectrum = self._regression.typical_penalty, self._regression.spectrum
        return Variances(self.spread_prior, typical, spectrum.eigenvalues, **self._known)


@dataclass(frozen=True)
class Variances:
    """The penalty, σ² and τ: known, or None. `typical` and `eigenvalues` only place the sampler."""

    spread_prior: Any
    typical: Any
    eigenvalues: Eigenvalues
    penalty: Any = None
    sigma2: Any = None
    tau: Any = None

    def add(self) -> tuple[Any, Any]:
        """Add the unknown ones to the current PyMC model, and give the penalty and σ²."""
        import pymc as pm
        import pytensor.tensor as pt

        from veribayes.models.graph import coordinates, parts

        penalty, sigma2, df = self.penalty, self.sigma2, self.eigenvalues.df
        if penalty is None and self.tau is None:
            penalty = parts.flat("penalty", pt.log(self.typical), 1.0, coordinates.LOG)
            spread = self.spread_prior
            of_spread = pm.logp(parts.half_family(spread).dist(spread.scale), penalty**-0.5)
            pm.Potential("penalty_prior", of_spread - 1.5 * pt.log(penalty))
        if sigma2 is None:
            misfit = self.eigenvalues.misfit(self.typical if penalty is None else penalty)
            sigma2 = parts.flat("sigma2", pt.log(misfit / df), pt.sqrt(2 / df), coordinates.LOG)
            pm.Potential("sigma2_prior", -pt.log(sigma2))
        if self.tau is None:
            pm.Deterministic("tau", sigma2 / penalty)
        return sigma2 / self.tau if penalty is None else penalty, sigma2


def joint(X: Any, y: Any, variances: Variances, basis: Basis, centres: Any, mean: Any) -> None:
    import pymc as pm

    from veribayes.models.graph import parts
    from veribayes.models.graph.slopes import Slopes, Whitened

    penalty, sigma2 = variances.add()
    frame = Whitened(basis)
    beta = Slopes("beta", basis.scales, sigma2, penalty, dims="predictor", default_transform=frame)
    level = mean - (centres * beta).sum()
    intercept = parts.flat("intercept", level, (sigma2 / X.shape[0]) ** 0.5)
    pm.Normal("y", intercept + (X * beta).sum(-1), sigma2**0.5, observed=y, dims="row")


def reduced(variances: Variances) -> None:
    """The variances alone, under their marginal likelihood."""
    import pymc as pm
    import pytensor.tensor as pt

    pm.Potential("y", variances.eigenvalues.log_likelihood(*variances.add(), pt))


def coefficients_alone(variances: Variances, basis: Basis, centres: Any, mean: Any) -> None:
    """With the variances known, the coefficients are standard normals, moved and scaled."""
    import pymc as pm

    penalty, sigma = variances.penalty, variances.sigma2**0.5
    noise = basis.colour(pm.Normal("beta_z", dims="predictor"), penalty)
    beta = pm.Deterministic("beta", basis.mean(penalty) + sigma * noise, dims="predictor")
    error = sigma / (variances.eigenvalues.df + 1) ** 0.5 * pm.Normal("intercept_z")
    pm.Deterministic("intercept", mean - (centres * beta).sum() + error)
