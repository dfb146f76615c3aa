"""Coordinates for mixtures, and for models of many tests."""

from veribayes import priors
from veribayes.arrays import Tensor


def normal_mixture(mean: Tensor, unit: Tensor, ordered: bool) -> None:
    """The points lie within about a `unit` of their `mean`."""
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import LOG, LOGIT, place
    from veribayes.models.graph.families import OrderedPair

    place("weight", 0.0, 1.0, LOGIT)
    place("sigma2", 2 * pt.log(unit / 2), 0.5, LOG, "component")
    if ordered:
        centre = pt.stack([mean - unit, pt.log(1.5 * unit)])
        place("mu", centre, pt.stack([unit / 2, 0.5]), OrderedPair(unit), "component")
    else:
        place("mu", mean, unit, dims="component")


def two_groups(peak: Tensor) -> tuple[Tensor, Tensor]:
    """`peak` is the mode of (log slab_sd, logit pi0)."""
    from veribayes.models.graph.coordinates import LOG, LOGIT, place

    return place("slab_sd", peak[0], 0.3, LOG), place("pi0", peak[1], 0.5, LOGIT)


def p_values(n: Tensor, sum_of_logs: Tensor, prior: priors.Gamma) -> Tensor:
    from veribayes.models.graph.coordinates import LOG, gamma_frame, place

    return place("alpha", *gamma_frame(prior.shape + n, prior.rate - sum_of_logs), LOG)
