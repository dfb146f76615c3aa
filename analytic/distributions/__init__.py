"""Distributions on bare arrays. Parameters broadcast, so one object describes many elements."""

from veribayes.analytic.distributions.continuous import (
    Beta,
    Distribution,
    FromScipy,
    Gamma,
    InverseChi2,
    Normal,
    Shape,
    StudentT,
    TwoNormals,
)

__all__ = [
    "Beta",
    "Distribution",
    "FromScipy",
    "Gamma",
    "InverseChi2",
    "Normal",
    "Shape",
    "StudentT",
    "TwoNormals",
]
