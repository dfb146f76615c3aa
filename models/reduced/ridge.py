"""Ridge regression without its rows."""

from veribayes import priors
from veribayes.analytic.posteriors.normal.spectrum import Basis, Eigenvalues
from veribayes.arrays import Tensor
from veribayes.models.geometry import ridge as geometry
from veribayes.models.joint.ridge import Known


def variances_alone(
    known: Known, typical: Tensor, eigenvalues: Eigenvalues, spread_prior: priors.Spread
) -> None:
    """The variances, under their marginal likelihood."""
    import pymc as pm
    import pytensor.tensor as pt

    penalty, sigma2 = geometry.variances(known, typical, eigenvalues)
    if known.penalty is None and known.tau is None:
        pm.Potential("penalty_prior", priors.PowerOf(spread_prior, -2).logp(penalty))
    if known.sigma2 is None:
        pm.Potential("sigma2_prior", -pt.log(sigma2))
    if known.tau is None:
        pm.Deterministic("tau", sigma2 / penalty)
    pm.Potential("y", eigenvalues.log_likelihood(penalty, sigma2, pt))


def coefficients_alone(
    known: Known, basis: Basis, centres: Tensor, mean: Tensor, rows: Tensor
) -> None:
    """With the variances known, the coefficients are standard normals, moved and scaled."""
    import pymc as pm

    penalty, sigma = known.penalty, known.sigma2**0.5
    noise = basis.correlate(pm.Normal("beta_z", dims="predictor"), penalty)
    beta = pm.Deterministic("beta", basis.mean(penalty) + sigma * noise, dims="predictor")
    error = sigma / rows**0.5 * pm.Normal("intercept_z")
    pm.Deterministic("intercept", mean - (centres * beta).sum() + error)
