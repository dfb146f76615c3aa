"""The effect of a treatment in one trial."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.evidence.variances import variances_differ
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal.conjugate import ARMS, treatment_effect_posterior
from veribayes.analytic.posteriors.normal.two_variances import two_variances_posterior
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.models.arguments import (
    Numbers,
    OptionalNumbers,
    PriorOf,
    column,
    option,
    prior_option,
)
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
class TreatmentEffect(NormalRows):
    """The difference that a treatment makes to a numeric outcome.

    ::

        p(mu, delta, sigma²) ∝ 1/sigma²
        outcome_i ~ N(mu + delta · treated_i, sigma²)

    Under this prior the interval for `delta` is that of the pooled two-sample t-test. Where that
    would mislead, each arm has its own variance (`sigma` and `sigma_treated`) under that prior, and
    `delta` has the Behrens-Fisher distribution, which is close to Welch's.
    `exact().predictive()` is a new outcome in each arm.

    Examples
    --------
    >>> from veribayes import datasets
    >>> star = datasets.load("star_kindergarten")
    >>> TreatmentEffect(star["score"], star["small"]).exact()["delta"].interval()
    95% equal-tailed interval [9.10221, 18.6958]
    """

    outcome: OptionalNumbers = column("numbers", "each subject's outcome", None)
    treated: Numbers = column("arms", "each subject's arm", None)
    prior: PriorOf[Conjugate] = prior_option(
        "reference",
        "reference (1/sigma^2), jeffreys or normal-inverse-chi2((mu, delta), (n, n), df, scale)",
        priors.NormalInverseChi2,
        priors.Power,
        named=REFERENCE | {"jeffreys": priors.Power(4)},
    )
    variances: Literal["auto", "equal", "separate"] = option(
        "auto", "equal, separate, or auto: separate if one variance for both arms would mislead"
    )

    about = "The difference that a treatment makes to a numeric outcome"
    equations = ("outcome_i ~ N(mu + delta · treated_i, sigma²)",)
    glossary = {
        "delta": "treatment's effect",
        "mu": "control mean",
        "sigma": "sd within an arm",
        "sigma_treated": "sd within the treated arm",
    }
    observed_name = "outcome"

    def _clean(self) -> Clean:
        data, rows = self._read("treated")
        return rows | {"treated": data.flags("treated")}

    def _check(self) -> None:
        require_means(self.prior, 2)
        self._settle_variances()
        if isinstance(self.prior, priors.Power):
            remedy, n = proper_prior("normal-inverse-chi2((0, 0), (1, 1), 1, 1)"), self.arms.n
            if not n.all():
                raise InputError(
                    f"The posterior is improper: the {ARMS[n.argmin()]} arm is empty. ", *remedy
                )
            df = min(n.sum() - 2, n.sum() - 4 + self.prior.exponent)
            self._require_noise(df, self.arms.squares.sum(), " within the arms", *remedy)

    def _settle_variances(self) -> None:
        chosen = inputs.choice("variances", self.variances, ("auto", "equal", "separate"))
        possible = self.prior == REFERENCE["reference"] and self.arms.squares.all()
        if chosen == "auto":
            self._set(variances="separate" if possible and variances_differ(self.arms) else "equal")
        elif chosen == "separate" and not possible:
            raise InputError(
                Option("variances", "separate"),
                " needs the reference prior, and outcomes that vary within each arm.",
            )

    def caveats(self) -> list[str]:
        if self.variances == "equal":
            return []
        control, treated = np.sqrt(self.arms.squares / (self.arms.n - 1))
        return [
            f"Each arm has its own variance: the standard deviation is {control:.3g} among the "
            f"controls (sigma) and {treated:.3g} among the treated."
        ]

    def variable_priors(self) -> dict[str, priors.Prior]:
        noises = ["sigma", "sigma_treated"] if self.variances == "separate" else ["sigma"]
        return {
            "delta": prior_of_mean(self.prior, 1),
            "mu": prior_of_mean(self.prior, 0),
            **dict.fromkeys(noises, priors.PowerOf(self.prior, 0.5)),
        }

    def subjects(self) -> dict[str, str]:
        effect = self.named("treatment", "The effect of {}", "The treatment's effect")
        outcome, control = self.named("outcome", " on {}"), self.named("control", ", against {},")
        return {"delta": effect + outcome + control}

    @cached_property
    def arms(self) -> SufficientStatistics:
        """The sufficient statistics of the control and the treated arm."""
        return self._samples(self.treated.astype(int), 2)

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        mu, delta, sigma = (values[name][..., None] for name in ("mu", "delta", "sigma"))
        if self.variances == "separate":
            sigma = np.where(self.treated, values["sigma_treated"][..., None], sigma)
        return Normal(mu + delta * self.treated, sigma)

    def _posterior(self) -> Posterior:
        if self.variances == "separate":
            return two_variances_posterior(self.arms)
        return treatment_effect_posterior(self.arms, self.prior)

    def _joint(self) -> Form:
        return self._form(self._y, self.treated, self._summary)

    def _reduced(self) -> Form:
        return self._form(self.arms.mean, np.array([False, True]), self.arms)

    def _form(self, y: Array, treated: Array, summary: SufficientStatistics | None) -> Form:
        data = {"y": y, "treated": treated.astype(float)}
        if self.variances == "separate":
            placed = Form(geometry.two_variances, {"arms": self.arms, "prior": self.prior})
            arguments = {"summary": summary, "prior": self.prior}
            return Form(joint.two_variances, arguments, rows_of(y), data=data, geometry=placed)
        precision = None if isinstance(self.prior, priors.Power) else self.prior.precision
        return Form(
            joint.treatment_effect,
            {"summary": summary, "prior": self.prior, "precision": precision},
            rows_of(y),
            data=data,
            geometry=self._geometry(),
        )

    def _geometry(self) -> Form:
        """Least squares on the two arms' means, with a proper prior as two more rows."""
        arms, prior = self.arms, self.prior
        weights = np.sqrt(arms.n)
        design, response = weights[:, None] * [[1, 0], [1, 1]], weights * arms.mean
        if isinstance(prior, priors.NormalInverseChi2):
            root = np.linalg.cholesky(prior.precision).T
            design, response = np.r_[design, root], np.r_[response, root @ prior.mean]
        estimates, misfit, *_ = np.linalg.lstsq(design, response)
        arguments = {
            "estimates": estimates,
            "precision": design.T @ design,
            "squares": arms.squares.sum() + misfit.sum(),
            "df": arms.n.sum() + len(design) - 4,
            "prior": prior,
        }
        return Form(geometry.treatment_effect, arguments)
