"""A mixture without its constraint, and models of many tests on a few sums."""

from veribayes import priors
from veribayes.analytic.posteriors.mixtures.two_groups import Scores
from veribayes.arrays import Tensor
from veribayes.models.geometry import mixtures as geometry


def sorted_mixture(
    x: Tensor,
    mean: Tensor,
    unit: Tensor,
    prior: priors.NormalInverseChi2,
    weight_prior: priors.Beta,
) -> None:
    """The components move freely, and each draw is then put in order.

    Where they overlap, either may have the lower mean. A constraint on the means would part those
    two cases by a narrow neck, and a chain could stay for good on the less likely side.
    """
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import LOG, LOGIT, place
    from veribayes.models.graph.families import observe_two_normals

    share = place("share", 0.0, 1.0, LOGIT)
    variances = place("variances", 2 * pt.log(unit / 2), 0.5, LOG, "component")
    means = place("means", pt.stack([mean - unit, mean + unit]), unit / 2, dims="component")
    of_means = pm.logp(pm.Normal.dist(prior.mean, pt.sqrt(variances / prior.n)), means)
    pm.Potential("priors", weight_prior.logp(share) + (prior.logp(variances) + of_means).sum())
    observe_two_normals("x", share, means, pt.sqrt(variances), x)

    swap = means[0] > means[1]
    pm.Deterministic("weight", pt.switch(swap, 1 - share, share))
    pm.Deterministic("mu", pt.switch(swap, means[::-1], means), dims="component")
    pm.Deterministic("sigma2", pt.switch(swap, variances[::-1], variances), dims="component")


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
