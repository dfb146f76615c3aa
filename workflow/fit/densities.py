"""The exact posterior beside the row-level PyMC model, which shares no code with it.

The reduced form that NUTS samples takes its likelihood, and the groups their conditionals, from the
same formulas as the exact posterior. A wrong formula would thus pass the check of the draws. But
the two log densities can differ only by a constant, and a few points show whether they do.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array
from veribayes.models.compiling.stated import stated_log_density
from veribayes.models.forms import Form

TOLERANCE = 0.01  # in the log density: a shift of 0.003 sd in one variable would exceed it
MOST_POINTS, LEAST_POINTS = 32, 3
BUDGET = 60_000  # points times the numbers in the data, beyond which points are spared
NUDGE = 1e-3  # of the way from one point to another


class DensityComparison(NamedTuple):
    """The range of the gap between the log densities over some `points`, and what it may be."""

    points: int
    gap: float
    tolerance: float

    @property
    def agree(self) -> bool:
        return self.gap <= self.tolerance


def compare_densities(joint: Form, exact: Posterior, rng: np.random.Generator) -> DensityComparison:
    """At independent draws from `exact`, each of which covers every element of every variable."""
    size = max(array.size for array in joint.as_stated.numbers)
    count = int(np.clip(BUDGET // size, LEAST_POINTS, MOST_POINTS))

    def gaps(values: Mapping[str, Array]) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(stated_log_density(joint, values) - exact.logpdf(values))

    values = exact.complete({}, list(exact), rng, (count,))
    found = gaps(values)
    usable = np.isfinite(found)  # a draw may round to the edge of its range
    if usable.sum() < 2:
        return DensityComparison(int(usable.sum()), np.inf, TOLERANCE)
    gap, tolerance = float(np.ptp(found[usable])), TOLERANCE
    if gap > tolerance:
        # Huge counts or offsets leave rounding noise. It changes over a tiny step, as a wrong
        # formula does not.
        nudged = {name: v + NUDGE * (np.roll(v, 1, axis=0) - v) for name, v in values.items()}
        noise = abs(gaps(nudged) - found)[usable]
        tolerance += 10 * float(np.median(np.nan_to_num(noise, posinf=0)))
    return DensityComparison(int(usable.sum()), gap, tolerance)
