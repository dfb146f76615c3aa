"""Ridge regression."""

from typing import NamedTuple

from veribayes import priors
from veribayes.arrays import Array, Tensor


class Known(NamedTuple):
    """The variances that are given. Each of the others is None."""

    penalty: Tensor = None
    sigma2: Tensor = None
    tau: Tensor = None


def ridge(
    X: Array, response: Array, scales: Tensor, known: Known, spread_prior: priors.Spread
) -> None:
    """`scales` are the predictors' standard deviations, or ones."""
    import pymc as pm

    X = pm.Data("X", X, dims=("row", "predictor"))
    response = pm.Data("response", response, dims="row")

    penalty, sigma2, tau = known
    if penalty is None and tau is None:
        penalty = priors.PowerOf(spread_prior, -2).variable("penalty")
    if sigma2 is None:
        sigma2 = priors.Power(2).variable("sigma2")
    if tau is None:
        tau = pm.Deterministic("tau", sigma2 / penalty)
    beta = pm.Normal("beta", 0, tau**0.5 / scales, dims="predictor")
    intercept = pm.Flat("intercept")
    pm.Normal("y", intercept + (X * beta).sum(-1), sigma2**0.5, observed=response, dims="row")
