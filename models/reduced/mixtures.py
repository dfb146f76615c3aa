"""A mixture without its constraint, and models of many tests on a few sums."""

from collections.abc import Mapping

import numpy as np

from veribayes import priors
from veribayes.analytic.posteriors.mixtures.allocations import relabelled
from veribayes.analytic.posteriors.mixtures.two_groups import Scores
from veribayes.arrays import Array, Tensor
from veribayes.models.geometry import mixtures as geometry


def unordered_mixture(
    x: Tensor,
    mean: Tensor,
    unit: Tensor,
    prior: priors.NormalInverseChi2,
    weight_prior: priors.Beta,
) -> None:
    """The components move freely, and `in_order` then sorts each draw.

    Where they overlap, either may have the lower mean. A constraint on the means would part those
    two cases by a narrow neck, and a chain could stay for good on the less likely side.
    """
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import LOG, LOGIT, place

    weight = place("weight", 0.0, 1.0, LOGIT)
    pm.Potential("weight_prior", weight_prior.logp(weight))
    components = []  # of scalars, which compile in a fraction of the time that vectors take
    for k, (share, start) in enumerate([(weight, mean - unit), (1 - weight, mean + unit)]):
        sigma2 = place(f"sigma2_{k}", 2 * pt.log(unit / 2), 0.5, LOG)
        mu = place(f"mu_{k}", start, unit / 2)
        of_mu = -(pt.log(sigma2) + prior.n * (mu - prior.mean) ** 2 / sigma2) / 2
        pm.Potential(f"prior_{k}", prior.logp(sigma2) + of_mu)
        components.append(pt.log(share) - (pt.log(sigma2) + (x - mu) ** 2 / sigma2) / 2)
    pm.Potential("x", pt.logaddexp(*components))


def in_order(values: Mapping[str, Array]) -> dict[str, Array]:
    """The draws of `unordered_mixture`, with the component of the lower mean first."""
    pairs = {n: np.stack([values[f"{n}_0"], values[f"{n}_1"]], -1) for n in ("mu", "sigma2")}
    return relabelled({"weight": values["weight"], **pairs})


def two_groups(
    scores: Scores, peak: Tensor, pi0_prior: priors.Beta, slab_prior: priors.Prior
) -> None:
    import pymc as pm
    import pytensor.tensor as pt

    slab_sd, pi0 = geometry.two_groups(peak)
    pm.Potential("priors", slab_prior.logp(slab_sd) + pi0_prior.logp(pi0))
    pm.Potential("z", scores.log_likelihood(slab_sd, pt.log(pi0), pt.log1p(-pi0), pt))


def p_values(n: Tensor, sum_of_logs: Tensor, prior: priors.Gamma) -> None:
    import pymc as pm

    alpha = geometry.p_values(n, sum_of_logs, prior)
    pm.Potential("alpha_prior", prior.logp(alpha))
    pm.Potential("p", n * alpha.log() + (alpha - 1) * sum_of_logs)
