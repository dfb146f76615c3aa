"""Distributions on bare arrays. Parameters broadcast, so one object describes many elements."""

from veribayes.analytic.distributions.base import Distribution, Shape
from veribayes.analytic.distributions.continuous import Beta, Gamma, InverseChi2, StudentT
from veribayes.analytic.distributions.normal import Normal, NormalUpdate, TwoNormals

__all__ = [
    "Beta",
    "Distribution",
    "Gamma",
    "InverseChi2",
    "Normal",
    "NormalUpdate",
    "Shape",
    "StudentT",
    "TwoNormals",
]
