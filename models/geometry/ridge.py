"""Coordinates for ridge regression, which undo the slopes' posterior correlation."""

from veribayes.analytic.posteriors.normal.spectrum import Basis, Eigenvalues
from veribayes.arrays import Tensor
from veribayes.models.joint.ridge import Known


def variances(known: Known, typical: Tensor, eigenvalues: Eigenvalues) -> tuple[Tensor, Tensor]:
    """Place those that are unknown, and give the penalty and σ². `typical` is a rough penalty."""
    from veribayes.models.graph.coordinates import LOG, place

    penalty, sigma2, tau = known
    if penalty is None and tau is None:
        penalty = place("penalty", typical.log(), 1.0, LOG)
    if sigma2 is None:
        misfit, df = eigenvalues.misfit(typical if penalty is None else penalty), eigenvalues.df
        sigma2 = place("sigma2", (misfit / df).log(), (2 / df) ** 0.5, LOG)
    return sigma2 / tau if penalty is None else penalty, sigma2


def ridge(
    known: Known,
    typical: Tensor,
    eigenvalues: Eigenvalues,
    basis: Basis,
    centres: Tensor,
    mean: Tensor,
) -> None:
    """NUTS moves a vector that is standard normal given the variances."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import place

    penalty, sigma2 = variances(known, typical, eigenvalues)
    z = pm.Flat("beta_z", dims="predictor")
    slopes = basis.mean(penalty) + sigma2**0.5 * basis.correlate(z, penalty)
    beta = pm.Deterministic("beta", slopes, dims="predictor")
    narrowing = pt.log1p(basis.singular**2 / penalty).sum()
    pm.Potential("beta_jacobian", (z.size * pt.log(sigma2 / penalty) - narrowing) / 2)
    place("intercept", mean - (centres * beta).sum(), (sigma2 / (eigenvalues.df + 1)) ** 0.5)
