"""Coordinates for success rates."""

from veribayes import priors
from veribayes.arrays import Tensor


def rate(successes: Tensor, failures: Tensor, prior: priors.Beta, dims: str | None) -> None:
    from veribayes.models.graph.coordinates import LOGIT, beta_frame, place

    place("theta", *beta_frame(prior.a + successes, prior.b + failures), LOGIT, dims)


def prevalence(centre: Tensor, width: Tensor) -> None:
    from veribayes.models.graph.coordinates import LOGIT, place

    place("prevalence", centre, width, LOGIT)
