"""A normal model that is close to a model of counts, by expectation propagation.

Each row's likelihood is replaced by an estimate of its η with a standard error, chosen so that
the posterior's mean and variance of η stay as they are. Unlike Laplace's method this copes with
groups that have no events. It only guides NUTS and importance sampling: no result rests on it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
import scipy
from scipy import sparse, special

from veribayes.analytic.mixed.algebra.layout import Layout
from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.counts.likelihood import Counts
from veribayes.analytic.mixed.marginal import MarginalDensity
from veribayes.analytic.mixed.products import CrossProducts
from veribayes.analytic.mixed.scales import Scales
from veribayes.arrays import Array

NODES, WEIGHTS = special.roots_hermitenorm(12)
MOST_ROUNDS, DAMPING = 25, 0.75
SETTLED = 0.03  # the change in η, in its sds, and in the scales' logs


@dataclass(frozen=True, eq=False)
class Approximation:
    """The normal model, whose scales leave out the dispersion, and the counts that it stands for.

    Attributes
    ----------
    mode
        Of those scales.
    log_dispersion
        Its rough centre and width.
    estimate, weight
        What stands for each row: an estimate of its η, and that estimate's precision.
    """

    counts: Counts
    density: MarginalDensity
    mode: Array
    log_dispersion: tuple[float, float]
    estimate: Array
    weight: Array

    @property
    def system(self) -> System:
        return self.density.system

    @cached_property
    def terms(self) -> tuple[Array, Array]:
        """Shaped (term, row): the position of each row's effect, and what multiplies it."""
        design, layout = self.counts.design, self.system.layout
        codes = [c for f, c in zip(design.factors, design.codes, strict=True) for _ in f.terms]
        places = [place[each] for place, each in zip(layout.places, codes, strict=True)]
        columns = np.hstack([np.empty((len(design.response), 0)), *design.slopes]).T
        return np.array(places, np.int64).reshape(columns.shape), columns.astype(float, order="C")

    @cached_property
    def fixed(self) -> Array:
        """The columns of γ."""
        return self.counts.design.fixed @ self.system.change

    @cached_property
    def offset(self) -> Array:
        """η where all unknowns are zero."""
        return self.counts.offset + self.counts.design.fixed @ self.system.origin

    @cached_property
    def effect_columns(self) -> sparse.csr_array:
        places, columns = self.terms
        entries = columns.T.ravel(), places.T.ravel(), np.arange(columns.shape[1] + 1) * len(places)
        return sparse.csr_array(entries, (columns.shape[1], self.system.layout.effects))

    def predictors(self, unknowns: Array) -> Array:
        """η, shaped (row, point), from unknowns shaped (point, unknown)."""
        effects, gamma = np.split(unknowns.T, [self.system.layout.effects])
        return self.offset[:, None] + self.fixed @ gamma + self.effect_columns @ effects

    def moments(self) -> tuple[Array, Array]:
        """The mean and variance of each row's η, at the mode."""
        pattern, layout = self.system.pattern, self.system.layout
        factors = self.system.factored(*self.density.scales.unpacked(self.mode[None]))
        inverse = pattern.inverses(factors)[0]
        with_effects, with_gamma = np.split(inverse[layout.border[:-1, :-1]], [layout.effects])
        covariances = 2 * self.effect_columns @ with_effects + self.fixed @ with_gamma
        variance = (covariances * self.fixed).sum(1)
        places, columns = self.terms
        for a, b in combinations_with_replacement(range(len(places)), 2):
            entries = inverse[pattern.positions(places[a], places[b])]
            variance += (1 if a == b else 2) * columns[a] * columns[b] * entries
        return self.predictors(pattern.solution(factors))[:, 0], variance.clip(1e-14)

    def updated(self, mean: Array, variance: Array) -> Self:
        """After one round of propagation, from the present `moments`."""
        # What the other rows and the priors say of each η, as a precision and a slope at the mean
        others = np.maximum(1 / variance - self.weight, 1e-6 / variance)
        pull = self.weight * (mean - self.estimate)
        shift, precision = _tilted(self.counts, np.exp(self.log_dispersion[0]), mean, others, pull)
        slope = DAMPING * shift * precision - pull
        weight = DAMPING * (precision - others).clip(0) + (1 - DAMPING) * self.weight
        weight = np.maximum(weight, abs(slope) / 100)  # so that no estimate lies absurdly far out
        estimate = mean + slope / weight
        system = _system(self.counts, self.density.scales, self.system.layout, estimate, weight)
        density = replace(self.density, system=system)
        return replace(self, density=density, estimate=estimate, weight=weight)


def first_approximation(counts: Counts, scales: Scales) -> Approximation:
    """From each row's own estimate."""
    design, estimate = counts.design, counts.empirical()
    weight = counts.derivatives(estimate, 0.5)[1].clip(1e-8)
    links = abs(design.effect_columns())
    layout = Layout.of(design.coefficients, design.factors, sparse.csr_array(links.T @ links))
    without_noise = Scales(scales.factors, replace(scales.priors, dispersion=None))
    density = MarginalDensity(_system(counts, scales, layout, estimate, weight), without_noise)
    mode = np.minimum(density.guess, without_noise.prior_point)
    return Approximation(counts, density, mode, (np.log(0.5), 1.0), estimate, weight)


def refined(found: Approximation, scales: Scales) -> Approximation:
    """Update the rows' estimates and the scales in turn, until they settle."""
    before = found.estimate
    for round_ in range(MOST_ROUNDS):
        mode = _climbed(found.density, found.mode)
        moved, found = abs(mode - found.mode).max(initial=0), replace(found, mode=mode)
        mean, variance = found.moments()
        if round_ > 1 and max(moved, (abs(mean - before) / np.sqrt(variance)).max() / 3) < SETTLED:
            break
        if scales.noise:
            fitted = _log_dispersion(found.counts, scales, mean, variance, found.log_dispersion)
            found = replace(found, log_dispersion=fitted)
        found, before = found.updated(mean, variance), mean
    return found


def _system(counts: Counts, scales: Scales, layout: Layout, eta: Array, weight: Array) -> System:
    normal = replace(counts.design, response=eta, offset=counts.offset, se=weight**-0.5)
    return System.of(CrossProducts.of(normal), scales.priors, layout)


def _climbed(density: MarginalDensity, start: Array) -> Array:
    """A few steps towards the mode."""
    if not len(start):
        return start
    steps = 1e-5 * np.eye(len(start) + 1, len(start), -1)

    def cost(point: Array) -> tuple[float, Array]:
        heights = np.nan_to_num(density.exact(point + steps), nan=-1e100, neginf=-1e100)
        return -heights[0], (heights[0] - heights[1:]) / 1e-5

    bounds, options = scipy.optimize.Bounds(start - 1, start + 1), {"maxiter": 4, "gtol": 0.02}
    return scipy.optimize.minimize(cost, start, jac=True, bounds=bounds, options=options).x


def _tilted(
    counts: Counts, dispersion: float, start: Array, precision: Array, slope: Array
) -> tuple[Array, Array]:
    """The mean, less `start`, and the precision of each η under its likelihood times a normal."""
    shift = np.zeros(len(start))
    for _ in range(5):
        first, second = counts.derivatives(start + shift, dispersion)
        shift += ((first + slope - precision * shift) / (second + precision)).clip(-1.5, 1.5)
    width = (second + precision) ** -0.5
    x = shift[:, None] + width[:, None] * NODES
    logs = counts.log_kernel(start[:, None] + x, dispersion)
    logs += x * (slope[:, None] - precision[:, None] * x / 2) + NODES**2 / 2 + np.log(WEIGHTS)
    weights = special.softmax(logs, axis=1)
    mean = weights @ NODES
    return shift + width * mean, width**-2 / (weights @ NODES**2 - mean**2).clip(0.25)


def _log_dispersion(
    counts: Counts, scales: Scales, mean: Array, variance: Array, before: tuple[float, float]
) -> tuple[float, float]:
    """Its mean and sd."""
    logs = (before[0] + before[1] * np.linspace(-6, 6, 25)).clip(-14, 5)
    weights = dispersion_weights(counts, scales, mean, variance, logs)
    centre = weights @ logs
    return centre, np.clip(np.sqrt(weights @ (logs - centre) ** 2), before[1] / 2, 1.2)


def dispersion_weights(
    counts: Counts, scales: Scales, mean: Array, variance: Array, logs: Array
) -> Array:
    """A rough posterior on an even grid of its logs, from the rows' expected log likelihood."""
    assert scales.noise_prior is not None
    eta = mean[:, None] + np.sqrt(variance.clip(max=1))[:, None] * [-1, 1]
    heights = np.array([counts.log_kernel(eta, each).sum() / 2 for each in np.exp(logs)])
    heights += counts.log_constants(np.exp(logs)) + scales.noise_prior.logpdf(np.exp(logs)) + logs
    return special.softmax(heights)
