"""Success rates, on their totals."""

from veribayes import priors
from veribayes.arrays import Tensor


def rates(a: Tensor, b: Tensor, dims: str | None) -> None:
    """`a` counts the successes and `b` the failures, each with those of the prior."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import beta_frame, place

    logit = place("logit", *beta_frame(a, b), dims=dims)
    theta, rest = pm.Deterministic("theta", pt.sigmoid(logit), dims=dims), pt.sigmoid(-logit)
    pm.Potential("density", a * pt.log(theta) + b * pt.log(rest))


def prevalence(
    positives: Tensor,
    negatives: Tensor,
    sensitivity: Tensor,
    specificity: Tensor,
    prior: priors.Beta,
    centre: Tensor,
    width: Tensor,
) -> None:
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import place

    logit = place("logit", centre, width)
    share, rest = pm.Deterministic("prevalence", pt.sigmoid(logit)), pt.sigmoid(-logit)
    positive = share * sensitivity + rest * (1 - specificity)
    negative = share * (1 - sensitivity) + rest * specificity
    pm.Potential("prior", prior.a * pt.log(share) + prior.b * pt.log(rest))
    pm.Potential("likelihood", positives * pt.log(positive) + negatives * pt.log(negative))
