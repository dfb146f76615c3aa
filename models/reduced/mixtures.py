"""Models of many tests, on a few sums in place of the tests."""

from veribayes import priors
from veribayes.analytic.posteriors.mixtures.two_groups import Scores
from veribayes.arrays import Tensor
from veribayes.models.geometry import mixtures as geometry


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
