"""Whether many p-values are smaller than chance would make them."""

from dataclasses import dataclass

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.mixtures.p_values import PowerFunction, p_values_posterior
from veribayes.arrays import Array
from veribayes.models.arguments import Numbers, PriorOf, column, prior_option
from veribayes.models.base import Clean, Model, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import mixtures as geometry
from veribayes.models.joint import mixtures as joint
from veribayes.models.reduced import mixtures as reduced


@dataclass(frozen=True, eq=False, repr=False)
class PValues(Model):
    """How far independent p-values lean towards zero.

    ::

        alpha ~ Gamma(1, 1)
        p_i ~ Beta(alpha, 1)

    With no effects the p-values are uniform, which is `alpha` = 1; real effects make it smaller.
    The uniform density is 1, so `exact().log_evidence` is the log Bayes factor against it.
    `exact().predictive()` is a new p-value.

    Examples
    --------
    >>> exact = PValues([0.01, 0.2, 0.04, 0.003]).exact()
    >>> round(exact["alpha"].mean(), 3), round(exact.log_evidence, 2)
    (0.308, 4.48)
    """

    p: Numbers = column("numbers", "the p-values")
    prior: PriorOf[priors.Gamma] = prior_option(
        "gamma(1, 1)", "of alpha: gamma(shape, rate)", priors.Gamma
    )

    about = "How far independent p-values lean towards zero"
    equations = ("p_i ~ Beta(alpha, 1)",)
    glossary = {"alpha": "1 if there are no effects"}
    observed_name = "p"

    def _clean(self) -> Clean:
        data = self._columns("p")
        p = data.probabilities("p")
        data.require("p", p > 0, "be above zero (give the value from before it was rounded)")
        return {"p": p}

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"alpha": self.prior}

    def subjects(self) -> dict[str, str]:
        return {"alpha": "The shape of the p-values, which is 1 if there are no effects,"}

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return PowerFunction(values["alpha"][..., None])

    def _posterior(self) -> Posterior:
        return p_values_posterior(self.p, self.prior)

    def _joint(self) -> Form:
        placed = Form(geometry.p_values, self._sums)
        return Form(
            joint.p_values, self.options(), rows_of(self.p), data={"y": self.p}, geometry=placed
        )

    def _reduced(self) -> Form:
        return Form(reduced.p_values, self._sums)

    @property
    def _sums(self) -> dict[str, object]:
        return {"n": float(len(self.p)), "sum_of_logs": np.log(self.p).sum(), "prior": self.prior}
