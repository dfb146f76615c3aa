"""Adaptive importance sampling that certifies its result, or gives none.

A mixture of t distributions starts at the density's modes and is refitted to weighted points.
It is then frozen, and eight independently scrambled Sobol sequences are drawn from it. They double
in length until their CDFs agree.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from scipy import spatial, special

from veribayes.analytic.importance.modes import around_modes, is_rough
from veribayes.analytic.importance.proposal import Proposal, effective_size
from veribayes.analytic.importance.target import Budget, NoReferenceError, Obstacle, Target
from veribayes.analytic.importance.weighted import REPLICATES, Weighted
from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.arrays import Array

WORST_ERROR = 0.02  # in a CDF, for a reference to be certified
LEAST_SIZE = 1000  # effective points
LARGEST_WEIGHT = 0.01
LONG_SAMPLE = 16_384
GOOD_EFFICIENCY = 0.55
MOST_ROUNDS, MOST_ADDED = 24, 7
SUSPECT = 30  # times the usual weight: the point may be rounding noise, or the proposal thin


@dataclass(frozen=True, eq=False)
class ImportanceSample:
    """Weighted points. Point i belongs to the replicate i % 8.

    `log_ratios` is the log of the density over the proposal's, and NaN for a point that is left
    out because its density could not be computed.
    """

    points: Array
    log_ratios: Array
    proposal: Proposal

    @cached_property
    def weights(self) -> Array:
        """They sum to one. Negligible ones are zero."""
        weights = special.softmax(np.where(np.isnan(self.log_ratios), -np.inf, self.log_ratios))
        return np.where(weights > 1e-16, weights, 0)

    @property
    def effective_size(self) -> float:
        return effective_size(self.weights)

    @property
    def log_evidence(self) -> float:
        """The log of the density's integral."""
        return float(
            special.logsumexp(self.log_ratios[self.weights > 0]) - np.log(len(self.points))
        )

    @cached_property
    def left_out(self) -> float:
        """The probability of the points left out, each weighted as its nearest neighbour is."""
        missing = np.isnan(self.log_ratios)
        if not missing.any():
            return 0.0
        standard = np.linalg.solve(self.proposal.roots[0], self.points.T).T
        asked = standard[missing][:256]
        nearest = spatial.distance.cdist(asked, standard[~missing][:16384]).argmin(axis=1)
        return float(self.weights[~missing][nearest].mean() * missing.sum())

    @cached_property
    def error(self) -> float:
        """A bound on the error in the CDF of any coordinate."""
        return self.marginal(self.points).error

    def marginal(self, values: Array, link: Link = IDENTITY) -> Weighted:
        """The distribution of a function of the points, shaped (point,) or (point, element)."""
        return Weighted.of(values, self.weights, link).with_error(self.left_out)


def importance_sample(
    target: Target,
    starts: Array | Proposal,
    rng: np.random.Generator,
    *,
    error: float = 0.005,
    witnesses: Array | None = None,
    most_points: int = 2**20,
    budget: Budget | None = None,
) -> ImportanceSample:
    """Weighted points from `target`, or a `NoReferenceError`.

    Parameters
    ----------
    starts
        Points from which to climb to the modes, shaped (start, dimension); or a first proposal.
    error
        The error in any coordinate's CDF to aim for. One of up to 0.02 is accepted at
        `most_points`, or where more points would take the time past half the budget.
    witnesses
        Points that the proposal must cover wherever the density is not small, such as the draws
        that will be checked. They cannot bias the result.

    Examples
    --------
    >>> target = Target(lambda x: 3 * x[:, 0] - np.exp(x[:, 0].clip(max=700)))  # log of Gamma(3)
    >>> sample = importance_sample(target, np.zeros((1, 1)), np.random.default_rng(1))
    >>> round(math.exp(sample.log_evidence), 2), sample.error < 0.005
    (2.0, True)
    """
    budget = budget or Budget()
    first = starts if isinstance(starts, Proposal) else around_modes(target, starts, budget)
    pilot = _adapt(target, first, rng, budget)
    proposal = pilot.proposal
    if witnesses is not None:
        proposal = _cover(target, pilot, witnesses, rng, budget)
    samples, restarts = _doubling(target, proposal, rng), 0
    while True:
        began = budget.spent
        sample = next(samples)
        points, flaw, next_round = sample.points, _flaw(sample), 2 * (budget.spent - began)
        is_last = 2 * len(points) > most_points
        if flaw is None:
            if sample.error <= error or is_last or budget.spent + next_round > budget.seconds / 2:
                return sample
        elif is_last or sample.effective_size * most_points / len(points) < LEAST_SIZE:
            raise flaw
        elif budget.spent + next_round > budget.seconds:
            raise NoReferenceError(
                Obstacle.TIME,
                f"within the time budget of {budget.seconds:g} seconds, {flaw.reason}",
            )
        # A long sample may show tails that the pilots missed. It is cheaper to cover them.
        heavy = sample.weights * sample.effective_size > SUSPECT
        is_far_off = len(points) >= LONG_SAMPLE and sample.error > 2 * error
        if heavy.any() and is_far_off and restarts < 3 and budget.spent < budget.seconds / 4:
            proposal = sample.proposal.guarded(points[heavy], sample.weights[heavy])
            samples, restarts = _doubling(target, proposal, rng), restarts + 1


def _doubling(
    target: Target, proposal: Proposal, rng: np.random.Generator
) -> Iterator[ImportanceSample]:
    """Ever longer samples, each of which holds the last."""
    engines = [
        scipy.stats.qmc.Sobol(proposal.dimension + 2, seed=child) for child in rng.spawn(REPLICATES)
    ]
    points, log_ratios = np.empty((0, proposal.dimension)), np.empty(0)
    while True:
        each = max(len(points), 2048) // REPLICATES
        uniforms = np.stack([engine.random(each) for engine in engines], axis=1)
        more = _weighed(target, proposal, uniforms.reshape(each * REPLICATES, -1), rng)
        points = np.concatenate([points, more.points])
        log_ratios = np.concatenate([log_ratios, more.log_ratios])
        yield ImportanceSample(points, log_ratios, proposal)


def _flaw(sample: ImportanceSample) -> NoReferenceError | None:
    """Why a sample cannot be certified."""
    size, largest = sample.effective_size, sample.weights.max()
    if size < LEAST_SIZE or largest > LARGEST_WEIGHT:
        return NoReferenceError(
            Obstacle.UNEVEN_WEIGHTS,
            f"importance sampling in {sample.proposal.dimension} dimensions left "
            f"{len(sample.points):,} points worth only {size:,.0f}, with {largest:.0%} of the "
            "weight on one",
        )
    if sample.left_out > WORST_ERROR / 2:
        return NoReferenceError(
            Obstacle.NOT_FINITE,
            f"the log density cannot be computed on about {min(sample.left_out, 1):.0%} of the "
            "posterior",
        )
    if sample.error > WORST_ERROR:
        return NoReferenceError(
            Obstacle.UNEVEN_WEIGHTS,
            f"independent runs of importance sampling disagree by {sample.error:.2g} in a CDF",
        )
    return None


def _adapt(
    target: Target, proposal: Proposal, rng: np.random.Generator, budget: Budget
) -> ImportanceSample:
    """The pilot sample of the best proposal found. It gains components while its fit is poor."""
    d = proposal.dimension
    count = 2 ** math.ceil(math.log2(max(512, 96 * d, 3 * d * d)))
    most_components = len(proposal.shares) + MOST_ADDED
    pilots: list[ImportanceSample] = []
    efficiencies: list[float] = []
    for step in range(MOST_ROUNDS):
        budget.require()
        size = count * 2 ** min(len(proposal.shares).bit_length() - 1, 3)
        pilot = _weighed(target, proposal, scipy.stats.qmc.Sobol(d + 2, seed=rng).random(size), rng)
        pilots.append(pilot)
        efficiencies.append(pilot.effective_size / size)
        stalled = step >= 10 and max(efficiencies[-5:]) < 1.1 * max(efficiencies[:-5])
        hurried = step >= 3 and budget.spent > budget.seconds / 3
        if (step and efficiencies[-1] > GOOD_EFFICIENCY) or stalled or hurried:
            break
        points, weights = _pooled(pilots[-3:])
        if step >= 2 and len(proposal.shares) < most_components:
            proposal = proposal.split(pilot.points, pilot.weights)
        for _ in range(1 if len(proposal.shares) == 1 else 4):
            proposal = proposal.refitted(points, weights)
    # Later proposals have seen more of the tails, so an early one must be clearly better to win.
    return pilots[int(np.argmax(np.array(efficiencies) * 1.05 ** np.arange(len(pilots))))]


def _pooled(pilots: list[ImportanceSample]) -> tuple[Array, Array]:
    """The pilots' points, with the largest weights cut so that no few points decide a fit."""
    weights = []
    for pilot in pilots:
        positive = np.sort(pilot.weights[pilot.weights > 0])
        cut = np.minimum(pilot.weights, positive[-min(pilot.proposal.dimension + 4, len(positive))])
        weights.append(cut / cut.sum() * pilot.effective_size)
    points, pooled = np.concatenate([p.points for p in pilots]), np.concatenate(weights)
    return points[pooled > 0], pooled[pooled > 0]


def _cover(
    target: Target,
    pilot: ImportanceSample,
    witnesses: Array,
    rng: np.random.Generator,
    budget: Budget,
) -> Proposal:
    """The pilot's proposal, widened to where the witnesses find density that it would miss."""
    heights = target.estimate(witnesses, rng)

    def excess(proposal: Proposal) -> Array:
        return np.nan_to_num(heights - proposal.logpdf(witnesses) - pilot.log_evidence, nan=-np.inf)

    proposal = pilot.proposal
    for _ in range(4):
        missed = excess(proposal) > np.log(SUSPECT * len(pilot.points) / pilot.effective_size)
        if not missed.any():
            break
        worst = witnesses[[excess(proposal).argmax()]]
        guard = around_modes(target, worst, budget)
        if proposal.squared_distances(guard.centres).min() > 4:  # a new mode
            pilot = _adapt(target, proposal.joined(guard, 0.3), rng, budget)
            proposal = pilot.proposal
        else:
            guard = Proposal(np.ones(1), worst, guard.roots)
            proposal = proposal.joined(guard.refitted(witnesses, missed.astype(float)), 0.08)
    if (excess(proposal) > np.log(1000 * SUSPECT)).any():
        raise NoReferenceError(
            Obstacle.UNEVEN_WEIGHTS,
            "the draws reach parts of the posterior that importance sampling could not cover",
        )
    return proposal


def _weighed(
    target: Target, proposal: Proposal, uniforms: Array, rng: np.random.Generator
) -> ImportanceSample:
    """Points and their weights, with those left out whose large weight is rounding noise."""
    points = proposal.points(uniforms)
    log_ratios = target.estimate(points, rng) - proposal.logpdf(points)
    log_ratios[log_ratios == np.inf] = np.nan
    if not np.isfinite(log_ratios).any():
        raise NoReferenceError(Obstacle.NOT_FINITE, "the log density is not finite near its mode")
    distances = proposal.squared_distances(points)
    is_far = distances.min(axis=0) > 25 + 3 * proposal.dimension
    usual = np.logaddexp.reduce(log_ratios[~is_far & ~np.isnan(log_ratios)]) - np.log(len(points))
    suspects = np.flatnonzero(is_far & (log_ratios > usual + np.log(SUSPECT)))
    # Far enough out, rounding may give a smooth but false density. The way there is rough.
    nearest = distances[:, suspects].argmin(axis=0)
    ways = points[suspects] - proposal.centres[nearest]
    step = 1e-6 * proposal.roots[0].sum(axis=1)
    for fraction in 0.9 ** np.arange(48):
        if not len(suspects):
            break
        noisy = is_rough(target, points[suspects] - (1 - fraction) * ways, step)
        log_ratios[suspects[noisy]] = np.nan
        suspects, ways = suspects[~noisy], ways[~noisy]
    return ImportanceSample(points, log_ratios, proposal)
