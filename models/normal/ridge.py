"""Linear regression whose slopes share a normal prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal.ridge import RidgeRegression
from veribayes.analytic.posteriors.normal.spectrum import Spectrum
from veribayes.analytic.predictors import read_design
from veribayes.arrays import Array
from veribayes.display.words import labelled
from veribayes.errors import InputError
from veribayes.models import wording
from veribayes.models.arguments import (
    Argument,
    Column,
    Numbers,
    PriorOf,
    column,
    option,
    prior_option,
    titles_of,
)
from veribayes.models.base import Clean, Model, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import ridge as geometry
from veribayes.models.joint import ridge as joint
from veribayes.models.places import Places
from veribayes.models.reduced import ridge as reduced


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

    X: Argument[Column, pd.DataFrame] = column("numbers", "the predictors", several=True)
    y: Numbers = column("numbers", "the response")
    sigma: float | None = option(None, "the standard deviation of the noise, if it is known")
    tau: float | None = option(None, "the prior variance of a standardised slope, if it is known")
    penalty: float | None = option(None, "sigma^2 / tau, if it is known")
    spread_prior: PriorOf[priors.HalfCauchy | priors.HalfNormal] = prior_option(
        "half-cauchy(1)",
        "of 1/sqrt(penalty): half-cauchy(scale) or half-normal(scale)",
        priors.HalfCauchy,
        priors.HalfNormal,
    )
    standardise: bool = option(True, "put the prior on slopes per standard deviation of X")

    about = "Ridge regression, with the penalty given or learnt from the data"
    equations = (
        "tau = sigma2 / penalty",
        "beta_k · sd(X_k) ~ N(0, tau), tau being a variance",
        "y_i ~ N(intercept + X_i · beta, sigma2)",
    )
    glossary = {
        "beta": "slopes",
        "sigma2": "variance of the noise",
        "tau": "variance of a standardised slope",
        "penalty": "sigma2 / tau",
    }
    observed_name = "y"
    tolerates = frozenset({"shape"})

    def _clean(self) -> Clean:
        design = read_design(self.X, self.y, self.missing)
        given = {"sigma": self.sigma, "tau": self.tau, "penalty": self.penalty}
        known = {name: inputs.positive(name, v) for name, v in given.items() if v is not None}
        if len(known) == 3:
            raise InputError("Give at most two of sigma, tau and penalty: penalty is sigma² / tau.")
        return {
            "X": pd.DataFrame(design.X, columns=design.names, copy=False),
            "y": design.y,
            "dropped": design.dropped,
            "places": Places.of(design.row_numbers),
            "column_names": titles_of({"y": self.y}),
            "standardise": inputs.choice("standardise", self.standardise, (True, False)),
            **known,
        }

    def _check(self) -> None:
        if len(self.y) < 2:
            raise InputError("A regression needs at least 2 rows.")
        constant = np.ptp(self.X.to_numpy(), axis=0) == 0
        if constant.any():
            raise InputError(
                f"Column {self.X.columns.tolist()[constant.argmax()]!r} of X is constant. Leave it "
                "out: the model has its own intercept."
            )
        if "sigma2" not in self._known:
            self._require_noise()

    def variable_priors(self) -> dict[str, priors.Prior]:
        every = {
            "penalty": priors.PowerOf(self.spread_prior, -2),
            "sigma2": priors.Power(2),
            "intercept": priors.Flat(),
        }
        return {name: prior for name, prior in every.items() if name in self.exact().free}

    def subjects(self) -> dict[str, str]:
        return {}

    def vectors(self) -> list[str]:
        return ["beta"]

    def answer(self, summary: pd.DataFrame) -> str:
        """Slopes in different units cannot be ranked, so this compares them per sd."""
        slopes = summary[summary["variable"] == "beta"].reset_index(drop=True)
        clear = slopes[(slopes["lower"] > 0) | (slopes["upper"] < 0)]
        response = self.named("y", "{}", "y")
        if clear.empty:
            return (
                f"No predictor has a clear slope: each 95% interval for {response} includes zero."
            )
        strongest = clear.loc[abs(clear["median"] * self.X.to_numpy().std(0)[clear.index]).idxmax()]
        lower, median, upper = wording.numbers(strongest)
        name = labelled(strongest["label"], "predictor")
        found = (
            f"A unit more of {name} changes {response} by about {median}, and by between {lower} "
            f"and {upper} with 95% probability."
        )
        if len(slopes) == 1:
            return found
        if len(clear) == 1:
            return f"{found} No other predictor has a clear slope."
        return (
            f"{found} Of the {len(slopes):,} predictors, {len(clear):,} have a clear slope, and "
            "per standard deviation that is the strongest."
        )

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
        """The variances that are given, and the third if two are."""
        sigma2 = None if self.sigma is None else self.sigma**2
        tau, penalty = self.tau, self.penalty
        if tau and penalty:
            sigma2 = tau * penalty
        elif tau and sigma2:
            penalty = sigma2 / tau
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
        spectrum, known = self._regression.spectrum, joint.Known(**self._known)
        return Form(
            joint.ridge,
            {"scales": spectrum.scales, "known": known, "spread_prior": self.spread_prior},
            {"predictor": self._regression.predictors, **rows_of(self.y)},
            data={"X": self.X.to_numpy(), "response": self.y},
            geometry=Form(geometry.ridge, self._variances | self._coefficients),
        )

    def _reduced(self) -> Form:
        if self._regression.given:
            arguments = self._variances | {"spread_prior": self.spread_prior}
            return Form(reduced.variances_alone, arguments)
        arguments = self._coefficients | {"rows": float(len(self.y))}
        return Form(
            reduced.coefficients_alone, arguments, {"predictor": self._regression.predictors}
        )

    @property
    def _variances(self) -> dict[str, object]:
        """What places the variances."""
        return {
            "known": joint.Known(**self._known),
            "typical": self._regression.typical_penalty,
            "eigenvalues": self._regression.spectrum.eigenvalues,
        }

    @property
    def _coefficients(self) -> dict[str, object]:
        """What places the coefficients."""
        spectrum = self._regression.spectrum
        return {
            "known": joint.Known(**self._known),
            "basis": spectrum.basis,
            "centres": spectrum.centres,
            "mean": spectrum.mean,
        }
