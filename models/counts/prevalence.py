"""How common a condition is, from a test that makes mistakes."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.discrete import binomial
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.prevalence import locate_prevalence, prevalence_posterior
from veribayes.analytic.theory.bayes_rule import apply_bayes_rule, positive_rate, probability
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import Model, column, option
from veribayes.models.counts.proportion import rate_prior
from veribayes.models.forms import Form


@dataclass(frozen=True, eq=False, repr=False)
class Prevalence(Model):
    """The share of people with a condition, corrected for the test's known error rates.

    ::

        prevalence ~ Beta(a, b)
        positives ~ Binomial(tested, prevalence · sensitivity + (1 - prevalence)(1 - specificity))

    `ppv` is the chance of the condition after a positive result, and `npv` that of its absence
    after a negative one. A specificity of 1 makes the first certain, and a sensitivity of 1 the
    second; it is then left out. `exact().predictive(tested=100)` is the positives in a new sample.

    Examples
    --------
    >>> survey = Prevalence(50, 3330, sensitivity=0.8, specificity=0.995).exact()
    >>> round(survey["prevalence"].mean(), 4), round(survey["ppv"].median(), 2)
    (0.013, 0.68)
    """

    positives: Any = column("counts", "positive results in each batch")
    tested: Any = column("counts", "people tested in each batch")
    sensitivity: Any = option(None, "P(positive | condition)", kw_only=False)
    specificity: Any = option(None, "P(negative | no condition)", kw_only=False)
    prior: Any = option("uniform", "of the prevalence: uniform, jeffreys, minimax or beta(a, b)")

    observed_name = "positives"

    def __post_init__(self) -> None:
        positives, tested = self._columns("positives", "tested").binomial("positives", "tested")
        self._set(
            positives=positives,
            tested=tested,
            sensitivity=probability("sensitivity", self.sensitivity),
            specificity=probability("specificity", self.specificity),
            prior=rate_prior(self.prior, tested.sum()),
        )
        if (total := self.sensitivity + self.specificity) <= 1:
            raise InputError(
                f"sensitivity and specificity add up to {total:g}, so the test is no better than a "
                "coin. The specificity is 1 minus the rate of false positives."
            )

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        rate = positive_rate(values["prevalence"], self.sensitivity, self.specificity)
        return binomial(self.tested, rate[..., None])

    def _posterior(self) -> Posterior:
        return prevalence_posterior(
            self.positives, self.tested, self.sensitivity, self.specificity, self.prior
        )

    def _joint(self) -> Form:
        return self._form(self.positives, self.tested)

    def _reduced(self) -> Form:
        return self._form(self.positives.sum(keepdims=True), self.tested.sum(keepdims=True))

    def _form(self, positives: Array, tested: Array) -> Form:
        test = {"sensitivity": self.sensitivity, "specificity": self.specificity}
        centre, width = locate_prevalence(positives.sum(), tested.sum(), **test)
        arguments = {"positives": positives, "tested": tested, "prior": self.prior, **test}
        uncertain = {"ppv": self.specificity < 1, "npv": self.sensitivity < 1}
        frame = {"centre": centre, "width": width}
        return Form(build, arguments | uncertain | frame, {"row": pd.RangeIndex(len(tested))})


def build(
    positives: Any,
    tested: Any,
    sensitivity: Any,
    specificity: Any,
    prior: Any,
    ppv: bool,
    npv: bool,
    centre: Any,
    width: Any,
) -> None:
    import pymc as pm

    from veribayes.models.graph import coordinates, families

    frame = coordinates.near(centre, width, coordinates.LOGIT)
    prevalence = families.Beta("prevalence", prior.a, prior.b, default_transform=frame)
    after_positive, after_negative = apply_bayes_rule(prevalence, sensitivity, specificity)
    if ppv:
        pm.Deterministic("ppv", after_positive)
    if npv:
        pm.Deterministic("npv", after_negative)
    rate = positive_rate(prevalence, sensitivity, specificity)
    pm.Binomial("positives", tested.astype("int64"), rate, observed=positives, dims="row")
