"""Intervals that keep their width under a wrong model, from the rows' own scores."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.theory.large_samples import credible_coverage, sandwich_covariance
from veribayes.arrays import Array
from veribayes.models.base import Model
from veribayes.validation.criticism.predictive import can_check

ENDS = ("lower", "upper")
LEAST_SPARE_ROWS = 8
MAX_WORK = 3e8  # evaluations of a row's likelihood for one matrix of second derivatives
STEP = 2.0**-6  # of finite differences, in posterior widths


class NoSandwich(Exception):
    """Says why there is no sandwich interval."""


def sandwich_intervals(model: Model, level: float, max_work: float = MAX_WORK) -> pd.DataFrame:
    """For each parameter of the likelihood, its credible interval and its sandwich interval."""
    if model.has_group_effects:
        raise NoSandwich("in a hierarchical model each group has a parameter of its own")
    if model.without_exact:
        raise NoSandwich("it starts from an exact posterior")
    if not can_check(model):
        raise NoSandwich("it needs many rows of data, not totals")
    exact, y = model.exact(), model.observed.to_numpy()
    free = list(exact.free)
    table = pd.concat([exact[name].summary(level) for name in free], ignore_index=True)
    if len(y) < len(table) + LEAST_SPARE_ROWS:
        raise NoSandwich(f"it needs at least {len(table) + LEAST_SPARE_ROWS} rows")
    if len(y) * len(table) ** 2 > max_work:
        raise NoSandwich(f"rows times parameters squared is past the limit of {max_work:.0e}")
    middle = np.hstack([exact[n].distribution.ppf(np.array([[0.16], [0.5], [0.84]])) for n in free])
    # Powers of two keep the steps exact beside a large offset.
    start, widths = middle[1], 2 ** np.round(np.log2(np.diff(middle, axis=0).min(0)))
    lowest, highest = np.transpose([exact[name].distribution.support for name in table.variable])

    def log_likelihoods(point: Array) -> Array:
        """Of each row, at a point measured in widths from the posterior medians."""
        flat = start + widths * point
        if not ((lowest < flat) & (flat < highest)).all():
            return np.full(len(y), -np.inf)
        values = {name: flat[(table.variable == name).to_numpy()] for name in free}
        values = {n: v[None] if exact.variables[n].dims else v for n, v in values.items()}
        derived = [name for name in exact if name not in free]
        values = exact.complete(values, derived, np.random.default_rng(0), (1,))
        return np.ravel(model.likelihood(values).logpdf(y))

    with np.errstate(all="ignore"):
        used, point, scores, information = _maximise(log_likelihoods, len(table))
    table, widths, spare = table[used], widths[used], len(y) - used.sum()
    estimate = start[used] + widths * point[used]
    model_se = widths * np.sqrt(np.diag(np.linalg.inv(information)))
    se = widths * np.sqrt(np.diag(sandwich_covariance(scores, information)) * len(y) / spare)
    # A few far rows decide a variance, and a sample often lacks them. So its interval is on the log
    # scale, and allows for two more rows like the farthest.
    is_scale = (lowest[used] == 0) & (highest[used] == np.inf) & (se < estimate)
    farthest = widths * abs(np.linalg.solve(information, scores.T)).max(1)
    cautious = np.where(is_scale, np.sqrt(se**2 + 2 * farthest**2), se)
    reach = np.outer([-1, 1], cautious * special.stdtrit(spare, (1 + level) / 2))
    ends = estimate + reach
    ends[:, is_scale] = estimate[is_scale] * np.exp(reach[:, is_scale] / estimate[is_scale])
    return (
        table[["variable", "label", *ENDS]]
        .reset_index(drop=True)
        .assign(
            estimate=estimate,
            model_se=model_se,
            sandwich_se=se,
            sandwich_lower=np.maximum(ends[0], lowest[used]),
            sandwich_upper=np.minimum(ends[1], highest[used]),
            coverage=credible_coverage(np.maximum(se / model_se, 1e-9), level),
        )
    )


def _maximise(rows: Callable[[Array], Array], size: int) -> tuple[Array, Array, Array, Array]:
    """Newton's method. Gives which parameters matter, the peak, the scores and the information."""
    point, steps = np.zeros(size), STEP * np.eye(size)
    here = rows(point)
    used = np.array([not np.array_equal(rows(step), here) for step in steps])
    steps = steps[used]
    for _ in range(25):
        up, down = (np.array([rows(point + sign * s) - here for s in steps]) for sign in (1, -1))
        scores, bends = (up - down).T / (2 * STEP), (up + down).sum(1)
        second = np.diag(bends)
        for i, j in combinations(range(len(steps)), 2):
            both = sum(
                np.sum(rows(point + sign * (steps[i] + steps[j])) - here) for sign in (1, -1)
            )
            second[i, j] = second[j, i] = (both - bends[i] - bends[j]) / 2
        information = -second / STEP**2
        if not np.isfinite(information).all():
            break
        curvatures, axes = np.linalg.eigh(information)
        if abs(curvatures).min() < 1e-9 * abs(curvatures).max():
            raise NoSandwich("the likelihood alone does not determine every parameter")
        move = axes @ (scores.sum(0) @ axes / abs(curvatures))
        if curvatures[0] > 0 and move @ information @ move < 1e-7:
            return used, point + move @ steps / STEP, scores, information
        for _ in range(30):
            there = rows(point + move @ steps / STEP)
            if np.sum(there - here) > -1e-6:
                point, here = point + move @ steps / STEP, there
                break
            move /= 2
    raise NoSandwich("the likelihood has no peak inside the parameters' range")
