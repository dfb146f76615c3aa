"""Coordinates for mixtures, and for models of many tests."""

import numpy as np

from veribayes import priors
from veribayes.arrays import Tensor


class _FirstAndGap:
    """The link of an ordered pair: the first, and the log of the gap to the second."""

    def backward(self, line: Tensor) -> Tensor:
        return line[1].set(line[0] + line[1].exp())

    def log_jac_det(self, line: Tensor) -> Tensor:
        return line * np.array([0.0, 1.0])


def normal_mixture(mean: Tensor, unit: Tensor, ordered: bool) -> None:
    """The points lie within about a `unit` of their `mean`."""
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import LOG, LOGIT, place

    place("weight", 0.0, 1.0, LOGIT)
    place("sigma2", 2 * pt.log(unit / 2), 0.5, LOG, "component")
    if ordered:
        centre = pt.stack([mean - unit, pt.log(1.5 * unit)])
        place("mu", centre, pt.stack([unit / 2, 0.5]), _FirstAndGap(), "component")
    else:
        place("mu", mean, unit, dims="component")


def two_groups(peak: Tensor) -> tuple[Tensor, Tensor]:
    """`peak` is the mode of (log slab_sd, logit pi0)."""
    from veribayes.models.graph.coordinates import LOG, LOGIT, place

    return place("slab_sd", peak[0], 0.3, LOG), place("pi0", peak[1], 0.5, LOGIT)


def p_values(n: Tensor, sum_of_logs: Tensor, prior: priors.Gamma) -> Tensor:
    from veribayes.models.graph.coordinates import LOG, gamma_frame, place

    return place("alpha", *gamma_frame(prior.shape + n, prior.rate - sum_of_logs), LOG)
