"""How common a condition is, from a test that makes mistakes."""

from dataclasses import dataclass

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.discrete import binomial
from veribayes.analytic.evidence.rate_priors import one_rate_prior
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.prevalence import locate_prevalence, prevalence_posterior
from veribayes.analytic.theory.bayes_rule import positive_rate
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.arguments import Numbers, PriorOf, column, option
from veribayes.models.base import Clean, Model, rows_of
from veribayes.models.counts.proportion import PRIORS, rate_prior
from veribayes.models.forms import Form
from veribayes.models.geometry import rates as geometry
from veribayes.models.joint import rates as joint
from veribayes.models.reduced import rates as reduced

ACCURACY = ("sensitivity", "specificity")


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

    positives: Numbers = column("counts", "positive results in each batch")
    tested: Numbers = column("counts", "people tested in each batch")
    sensitivity: float = option(None, "P(positive | condition)", kw_only=False)
    specificity: float = option(None, "P(negative | no condition)", kw_only=False)
    prior: PriorOf[priors.Beta] = option(None, f"of the prevalence: {PRIORS}")

    about = "How common a condition is, from a test that makes mistakes"
    equations = (
        "p = prevalence · sensitivity + (1 - prevalence)(1 - specificity)",
        "positives ~ Binomial(tested, p)",
    )
    glossary = {
        "prevalence": "share with the condition",
        "ppv": "chance that a positive is right",
        "npv": "chance that a negative is right",
    }
    observed_name, reduction, size_name = "positives", "trials", "tested"
    tolerates = frozenset({"shape"})
    if_contradicted = "Fit each batch by itself, as they do not share one prevalence."

    def _clean(self) -> Clean:
        positives, tested = self._columns("positives", "tested").binomial("positives", "tested")
        test = {name: inputs.probability(name, getattr(self, name)) for name in ACCURACY}
        prior = self.prior
        if prior is None:
            prior = one_rate_prior(positives.sum(), tested.sum(), **test)
        prior = rate_prior(prior, tested.sum())
        return {"positives": positives, "tested": tested, "prior": prior, **test}

    def _check(self) -> None:
        if (total := self.sensitivity + self.specificity) <= 1:
            raise InputError(
                f"sensitivity and specificity add up to {total:g}, so the test is no better than a "
                "coin. The specificity is 1 minus the rate of false positives."
            )

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"prevalence": self.prior}

    def subjects(self) -> dict[str, str]:
        return {"prevalence": "The share with the condition"}

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        rate = positive_rate(values["prevalence"], self.sensitivity, self.specificity)
        return binomial(self.tested, rate[..., None])

    def _posterior(self) -> Posterior:
        return prevalence_posterior(
            self.positives, self.tested, self.sensitivity, self.specificity, self.prior
        )

    def _joint(self) -> Form:
        return Form(
            joint.prevalence,
            self.options(),
            rows_of(self.tested),
            data={"y": self.positives, "tested": self.tested},
            geometry=Form(geometry.prevalence, self._frame),
        )

    def _reduced(self) -> Form:
        negatives = self.tested - self.positives
        totals = {"positives": self.positives.sum(), "negatives": negatives.sum()}
        return Form(reduced.prevalence, {**totals, **self.options(), **self._frame})

    @property
    def _frame(self) -> dict[str, object]:
        totals = self.positives.sum(), self.tested.sum()
        centre, width = locate_prevalence(*totals, self.sensitivity, self.specificity)
        return {"centre": centre, "width": width}
