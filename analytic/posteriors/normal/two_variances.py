"""Two normal samples with a variance each: the Behrens-Fisher problem."""

import numpy as np

from veribayes.analytic.distributions import InverseChi2, Normal, StudentT
from veribayes.analytic.distributions.independent import Difference
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.posteriors.normal.conjugate import ARMS
from veribayes.analytic.sufficient import SufficientStatistics


def two_variances_posterior(arms: SufficientStatistics) -> Posterior:
    """The control mean, the effect and each arm's noise, under the reference prior of each arm."""
    n, means, df = arms.n, arms.mean, arms.n - 1
    errors = np.sqrt(arms.squares / df / n)
    control, treated = (StudentT(df[arm], means[arm], errors[arm]) for arm in (0, 1))
    variables = {
        "sigma": Variable(lambda: InverseChi2(df[0], arms.squares[0], power=0.5)),
        "sigma_treated": Variable(lambda: InverseChi2(df[1], arms.squares[1], power=0.5)),
        "mu": Variable(lambda: control, ("sigma",), lambda sd: Normal(means[0], sd / n[0] ** 0.5)),
        "delta": Variable(
            lambda: Difference(treated, control),
            ("sigma_treated", "mu"),
            lambda sd, mu: Normal(means[1] - mu, sd / n[1] ** 0.5),
        ),
    }
    new = Marginal("outcome", StudentT(df, means, errors * np.sqrt(n + 1)), ARMS)
    return Posterior(variables, lambda: new)
