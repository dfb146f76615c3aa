"""Measurements of an integrand: how good its inner proposal is, and whether it has an integral."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from veribayes.analytic.importance.modes import NEGLIGIBLE, is_rough
from veribayes.analytic.importance.proposal import Proposal
from veribayes.analytic.importance.target import Target
from veribayes.arrays import Array
from veribayes.validation.reference.blocks.block import Block
from veribayes.validation.reference.integrand import ROUGH_MODE, Integrand, inner_draws, stratified

DRAWS = 16
UNCOVERED = 4.5  # a normal score that draws from a proposal do not reach
LEVEL = 0.05  # a change in log density below which a long stretch counts as flat


@dataclass(frozen=True)
class InnerFit:
    """How far an inner proposal is from the true conditional.

    Attributes
    ----------
    variance
        Of the log weights at a typical outer point. Zero, but for rounding, if it is exact.
    bias
        The largest error in the mean of a normal score or its square, alone or pooled, in sds.
    """

    variance: float
    bias: float

    @property
    def is_exact(self) -> bool:
        return self.variance < 1e-6 and self.bias < 1e-3


def inner_fit(integrand: Integrand, points: Array, rng: np.random.Generator) -> InnerFit:
    assert integrand.block is not None
    parts = list(integrand.map(partial(_survey, integrand.block), points, DRAWS, rng))
    variances = np.concatenate([variance for variance, _ in parts])
    if not len(variances):
        return InnerFit(np.inf, np.inf)
    biases = sum(bias for _, bias in parts) / len(variances)
    pooled = np.sum(biases, axis=1) / np.sqrt(len(integrand.block.inner))
    return InnerFit(
        float(np.median(variances)), float(max(np.abs(biases).max(), abs(pooled).max()))
    )


def _survey(block: Block, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    uniforms = stratified(rng, len(points), DRAWS, len(block.inner))
    log_ratios = inner_draws(block, points, uniforms)[1]
    is_found = np.isfinite(log_ratios).any(axis=1)
    log_ratios, z = log_ratios[is_found], special.ndtri(uniforms[is_found])
    log_weights = special.log_softmax(log_ratios, axis=1).clip(min=-12)
    excess = np.exp(log_weights) - 1 / DRAWS
    biases = [np.einsum("ik,ikj->j", excess, feature) for feature in (z, (z * z - 1) / 2**0.5)]
    return log_weights.var(axis=1, ddof=1), np.array(biases)


def has_other_modes(block: Block, starts: Array) -> bool:
    """Whether, from any of these positions, the block has a mode that its proposal would miss."""
    outer = block.origin[block.outer]
    here = block.given(outer[None], ROUGH_MODE)
    for start in starts:
        other = replace(block, origin=start).given(outer[None], ROUGH_MODE)
        far = np.flatnonzero(abs(here.scores(other.modes)[0]) > UNCOVERED)[:DRAWS]
        if len(far) and np.isfinite(other.heights[0]):
            # Where the elements are independent, each may move to its other mode alone.
            alone = np.where(np.arange(len(block.inner)) == far[:, None], other.modes, here.modes)
            heights = block.evaluate(outer[None], np.vstack([other.modes, alone])[None])[0]
            if (heights > here.heights[0] - NEGLIGIBLE).any():
                return True
    return False


def flat_direction(target: Target, proposal: Proposal, start: Array) -> Array | None:
    """A direction in which the density levels off for as far as it can be computed, if any.

    Importance sampling cannot see such a plateau if it is low, though its mass is infinite.
    """
    centre, root = proposal.centres[0], proposal.roots[0]
    sds = np.linalg.norm(root, axis=1)
    axes = np.linalg.svd(root / sds[:, None])
    onward = (centre - start) / max(np.linalg.norm((centre - start) / sds), 1e-9)
    directions = np.vstack([np.diag(sds), (axes.U * axes.S).T * sds])
    distances = 3 * 1.4 ** np.arange(24)
    for direction in filter(np.any, [*directions, *-directions, onward]):
        points = centre + distances[:, None] * direction
        heights = target.log_density(points)
        with np.errstate(invalid="ignore"):
            if not (abs(np.diff(heights)) < LEVEL).any():
                continue
        is_sound = np.isfinite(heights) & ~is_rough(target, points, 1e-6 * root.sum(axis=1))
        sound = heights[np.logical_and.accumulate(is_sound)]
        if len(sound) >= 3 and np.ptp(sound[-3:]) < 2 * LEVEL:
            return np.asarray(direction / sds)
    return None
