"""Coordinates for success rates."""

from veribayes.arrays import Tensor


def rate(a: Tensor, b: Tensor, dims: str | None) -> None:
    """For a posterior near Beta(a, b)."""
    from veribayes.models.graph.coordinates import LOGIT, beta_frame, place

    place("theta", *beta_frame(a, b), LOGIT, dims)


def prevalence(centre: Tensor, width: Tensor) -> None:
    from veribayes.models.graph.coordinates import LOGIT, place

    place("prevalence", centre, width, LOGIT)
