"""The distributions of weighted points, as tables of their CDFs, with measured errors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.arrays import Array
from veribayes.parallel import on_threads

REPLICATES = 8  # independent scrambles, whose spread measures the error
STANDARD_ERRORS = 3  # in a stated error; taken at the worst point, they cover about 99% of runs
FARTHEST_SCORE = 4.0
LONGEST = 2.5  # the log of a tail's last unit of score over the central one, as far as it counts
MANY_ELEMENTS = 200  # above it, tables have fewer knots


@dataclass(frozen=True, eq=False)
class Weighted(Distribution):
    """Marginals of weighted points: normal scores, interpolated between knots on a link's scale.

    Beyond the last knots the score grows as a logarithm, so that the tails are too heavy rather
    than too light, and more slowly still in a tail that is already long. Means and variances are
    those of the points, even where the true ones do not exist.

    Attributes
    ----------
    knots, scores
        Rising, and shaped (element, knot).
    elements
        Each element's row in those, in the shape of one value.
    errors
        For each row, a bound on the error of its CDF.
    """

    knots: Array
    scores: Array
    means: Array
    variances: Array
    errors: Array
    elements: Array
    link: Link = IDENTITY

    @classmethod
    def of(cls, values: Array, weights: Array, link: Link = IDENTITY) -> "Weighted":
        """From values shaped (point,) or (point, element). Point i is of replicate i % 8."""
        tally = Tally(values, weights, link)
        tally.add(values, weights, np.arange(len(weights)) % REPLICATES)
        return tally.distribution()

    @property
    def error(self) -> float:  # type: ignore[override]
        return float(self.errors[self.elements].max())

    def with_error(self, extra: float) -> Self:
        """With an error from another source added."""
        return replace(self, errors=self.errors + extra)

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(special.ndtr(self._score(x)))

    def logpdf(self, x: ArrayLike) -> Array:
        rows, y = np.broadcast_arrays(self.elements, self.link.to_line(x))
        ends = self.knots[rows, 0], self.knots[rows, -1]
        with np.errstate(all="ignore"):
            length, rate = self._tails[:, rows, (y > ends[1]).astype(int)]
            beyond = abs(y - y.clip(*ends)) / length
            slope = _interpolate(self.knots, self._slopes, rows, y)
            slope = np.where(beyond > 0, slope / (rate * (1 + beyond)), slope)
            log_density = np.log(slope) - (self._score(x) ** 2 + LOG_2PI) / 2
            return np.where(np.isfinite(y), log_density - self.link.log_slope(y), -np.inf)

    def ppf(self, q: ArrayLike) -> Array:
        rows, z = np.broadcast_arrays(self.elements, special.ndtri(q))
        beyond = z - z.clip(self.scores[rows, 0], self.scores[rows, -1])
        length, rate = self._tails[:, rows, (beyond > 0).astype(int)]
        y = _interpolate(self.scores, self.knots, rows, z)
        with np.errstate(over="ignore"):
            further = np.sign(beyond) * length * np.expm1(rate * abs(beyond))
            return np.asarray(self.link.inverse(y + further))

    def mean(self) -> Array:
        return np.asarray(self.means[self.elements])

    def var(self) -> Array:
        return np.asarray(self.variances[self.elements])

    def _score(self, x: ArrayLike) -> Array:
        rows, y = np.broadcast_arrays(self.elements, self.link.to_line(x))
        beyond = y - y.clip(self.knots[rows, 0], self.knots[rows, -1])
        length, rate = self._tails[:, rows, (beyond > 0).astype(int)]
        with np.errstate(over="ignore"):
            further = np.sign(beyond) * np.log1p(abs(beyond) / length) / rate
        return np.asarray(_interpolate(self.knots, self.scores, rows, y) + further)

    @cached_property
    def _tails(self) -> Array:
        """How far each row's last unit of score reaches, and the log of each next one's growth.

        Both are given below and above. A tail that is far longer than the centre may hide
        mass that the points missed, so it grows fast enough that no lone draw there is condemned.
        """
        rows = np.arange(len(self.knots))[:, None].repeat(2, axis=1)
        within = _interpolate(self.scores, self.knots, rows, self.scores[:, [0, -1]] + [1, -1])
        lengths = np.maximum(abs(self.knots[:, [0, -1]] - within), 1e-300)
        centre = _interpolate(self.scores, self.knots, rows, np.tile([-0.5, 0.5], (len(rows), 1)))
        rates = np.log(lengths) - np.log(np.maximum(np.diff(centre), 1e-300))
        return np.stack([lengths, rates.clip(1, LONGEST) ** 2])

    @cached_property
    def _slopes(self) -> Array:
        """The score's slope at each knot, over a window that smooths the points' noise.

        It is held near the slope over a few knots, which alone can see a gap between modes.
        """
        count = self.knots.shape[1]
        rows = np.arange(len(self.knots))[:, None].repeat(count, axis=1)
        window = np.multiply.outer([-1, 1], 0.2 + 0.15 * abs(self.scores))
        ends = (self.scores + window).clip(self.scores[:, :1], self.scores[:, -1:])
        low, high = (_interpolate(self.scores, self.knots, rows, end) for end in ends)
        smooth = (ends[1] - ends[0]) / np.maximum(high - low, 1e-300)
        before, after = np.add.outer([-(count // 40), count // 40], range(count)).clip(0, count - 1)
        run = np.maximum(self.knots[:, after] - self.knots[:, before], 1e-300)
        local = (self.scores[:, after] - self.scores[:, before]) / run
        return np.asarray(smooth.clip(local / 1.5, local * 1.5))


class Tally:
    """Weights summed between knots, batch by batch, so that the points need not be kept.

    A first batch of values and weights places the knots. It counts only if it is also added.
    """

    def __init__(self, values: Array, weights: Array, link: Link = IDENTITY) -> None:
        self.link, self.shape = link, values.shape[1:]
        columns, kept = values.reshape(len(values), -1).T, weights > 0
        cells = 96 if len(columns) > MANY_ELEMENTS else 384
        levels = special.ndtr(np.linspace(-FARTHEST_SCORE, FARTHEST_SCORE, cells + 1))

        def quantiles_of(column: Array) -> Array:
            return np.quantile(column[kept], levels, weights=weights[kept], method="inverted_cdf")

        quantiles = np.array(list(on_threads(quantiles_of, list(columns))), float)
        self.centres = quantiles[:, cells // 2]
        self.knots = _knots(self._line(quantiles))
        self.masses = np.zeros((len(columns), REPLICATES, self.knots.shape[1] + 1))
        self.sums = np.zeros((2, len(columns)))

    def add(self, values: Array, weights: Array, replicates: Array) -> None:
        """Count points, each with its weight and the number of its replicate."""
        columns, kept = values.reshape(len(values), -1).T, weights > 0
        offsets, weights = replicates[kept] * self.masses.shape[-1], weights[kept]

        def count(k: int) -> None:
            column, masses = columns[k][kept].astype(float, copy=False), self.masses[k]
            cells = offsets + self.knots[k].searchsorted(self._line(column))
            masses += np.bincount(cells, weights, masses.size).reshape(masses.shape)
            deviations = column - self.centres[k]
            with np.errstate(over="ignore", invalid="ignore"):
                self.sums[:, k] += deviations @ weights, deviations**2 @ weights

        list(on_threads(count, range(len(columns))))

    def distribution(self) -> Weighted:
        below = self.masses.cumsum(axis=-1)
        totals, below = below[..., -1:], below[..., :-1]
        total = totals.sum(axis=1)
        cdf = below.sum(axis=1) / total
        residuals = (below - cdf[:, None] * totals) / total[:, None]
        standard_errors = np.sqrt((residuals**2).sum(axis=1) * REPLICATES / (REPLICATES - 1))
        floor = special.ndtr(-FARTHEST_SCORE) / 2
        scores = special.ndtri(cdf.clip(floor, 1 - floor))
        with np.errstate(over="ignore", invalid="ignore"):
            shift, square = self.sums / total[:, 0]
            variances = np.where(np.isfinite(square), np.maximum(square - shift**2, 0), np.inf)
        errors = STANDARD_ERRORS * standard_errors.max(axis=1)
        elements = np.arange(len(scores)).reshape(self.shape)
        return Weighted(
            self.knots, scores, self.centres + shift, variances, errors, elements, self.link
        )

    def _line(self, x: Array) -> Array:
        """On the link's scale, where values that were rounded to a bound stay finite."""
        lower, upper = self.link.support
        return np.asarray(
            self.link.to_line(x.clip(np.nextafter(lower, upper), np.nextafter(upper, lower)))
        )


def _knots(quantiles: Array) -> Array:
    """Each row's quantiles, and evenly spaced points that trace any gap between modes."""
    sixth = quantiles.shape[1] // 6
    even = np.linspace(quantiles[:, sixth], quantiles[:, -1 - sixth], 2 * sixth, axis=1)
    return np.sort(np.hstack([quantiles, even]))


def _interpolate(xs: Array, ys: Array, rows: Array, x: Array) -> Array:
    """Linear interpolation of each `x` in its own row of the tables, constant beyond their ends."""
    low, high = np.zeros(x.shape, int), np.full(x.shape, xs.shape[1] - 1)
    for _ in range(xs.shape[1].bit_length()):
        middle = (low + high) // 2
        above = xs[rows, middle] <= x
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    high = low + 1
    with np.errstate(all="ignore"):
        share = (x - xs[rows, low]) / (xs[rows, high] - xs[rows, low])
    share = np.where(x >= xs[rows, high], 1, share.clip(0, 1))
    return np.asarray(ys[rows, low] + share * (ys[rows, high] - ys[rows, low]))
