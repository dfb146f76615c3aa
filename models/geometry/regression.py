"""Coordinates for the joint form of a regression."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from veribayes.arrays import Tensor
from veribayes.models.joint.regression import Group


class Effects(NamedTuple):
    """What each group's rows say of its effect: estimate - moved @ beta_z, and a precision."""

    estimate: Tensor
    moved: Tensor
    precision: Tensor


def regression(
    noise: str | None,
    centre: Tensor,
    width: Tensor,
    beta: list[Tensor] | None,
    groups: list[Group],
    effects: list[Effects],
) -> None:
    """`centre` and `width` are the scales'. `beta` is a mean and a root of the covariance."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import LOG, place, shrunken
    from veribayes.models.mixed.distributions import correlations_of

    scores = pt.zeros(0)
    if beta is not None:
        scores = pm.Flat("beta_z", dims="coefficient")
        pm.Deterministic("beta", beta[0] + (beta[1] * scores).sum(1), dims="coefficient")
    if noise:
        place(noise, centre[0], width[0], LOG)
    if not groups:
        return
    sds = slice(int(bool(noise)), bool(noise) + len(effects))
    sd = place("sd", centre[sds], width[sds], LOG, dims="term")
    sizes = [len(block) for group in groups for block in group.blocks]
    if max(sizes) > 1:
        line = centre[sds.stop :] + width[sds.stop :] * pm.Flat("correlation_z", dims="pair")
        powers = np.array([k - i for k in sizes for i, _ in combinations(range(k), 2)])
        pm.Potential("correlation_jacobian", -powers * pt.log(pt.cosh(line)))
        pm.Deterministic("correlation", correlations_of(line.tanh(), sizes), dims="pair")
    named = [(name, group.dim) for group in groups for block in group.blocks for name in block]
    for k, ((name, dim), each) in enumerate(zip(named, effects, strict=True)):
        estimate = each.estimate - (each.moved * scores).sum(1)
        place(name, *shrunken(0.0, sd[k], estimate, each.precision), dims=dim)
