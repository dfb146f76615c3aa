"""Whether many p-values are smaller than chance would make them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from veribayes import priors
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.mixtures.p_values import PowerFunction, p_values_posterior
from veribayes.arrays import Array
from veribayes.models.base import Model, column, option
from veribayes.models.forms import Form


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

    p: Any = column("numbers", "the p-values")
    prior: Any = option("gamma(1, 1)", "of alpha: gamma(shape, rate)")

    observed_name = "p"

    def __post_init__(self) -> None:
        data = self._columns("p")
        p = data.probabilities("p")
        data.require("p", p > 0, "be above zero (give the value from before it was rounded)")
        self._set(p=p, prior=priors.resolve("prior", self.prior, (priors.Gamma,)))

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return PowerFunction(values["alpha"][..., None])

    def _posterior(self) -> Posterior:
        return p_values_posterior(self.p, self.prior)

    def _joint(self) -> Form:
        return Form(build, self._summary() | {"p": self.p}, {"row": pd.RangeIndex(len(self.p))})

    def _reduced(self) -> Form:
        return Form(build, self._summary() | {"p": None})

    def _summary(self) -> dict[str, Any]:
        return {"n": float(len(self.p)), "surprise": -np.log(self.p).sum(), "prior": self.prior}


def build(p: Any, n: Any, surprise: Any, prior: Any) -> None:
    """Without `p`, the likelihood is that of their number and the sum of their -log."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph import coordinates, families

    shape = prior.shape + n
    frame = coordinates.near(pt.log(shape / (prior.rate + surprise)), shape**-0.5, coordinates.LOG)
    alpha = families.Gamma("alpha", prior.shape, prior.rate, default_transform=frame)
    if p is None:
        pm.Potential("p", n * pt.log(alpha) - (alpha - 1) * surprise)
    else:
        pm.Beta("p", alpha, 1, observed=p, dims="row")
