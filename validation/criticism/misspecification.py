"""How far a fit's intervals can be trusted if its model is wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs
from veribayes.analytic.marginal import element_name
from veribayes.analytic.theory.large_samples import (
    NormalApproximation,
    credible_coverage,
    normal_approximation,
    sandwich_covariance,
)
from veribayes.arrays import Array
from veribayes.display.result import Block, Result, Table
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.models.hierarchical import Hierarchical
from veribayes.progress import progress
from veribayes.validation.criticism.predictive import PredictiveCheck, can_check, predictive_check

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

ENDS = ("lower", "upper")
LEAST_SPARE_ROWS = 8
MANY_ROWS = 50
MAX_WORK = 3e8  # evaluations of a row's likelihood for one matrix of second derivatives
STEP = 2.0**-6  # of finite differences, in posterior widths


class _NoSandwich(Exception):
    """Says why there is no sandwich interval."""


@dataclass(frozen=True, repr=False, eq=False)
class Criticism(Result):
    """A model's fit to its data, and what its intervals are worth.

    Attributes
    ----------
    predictive
        The posterior predictive check; None if the model holds totals, or under three rows.
    normal
        The normal approximation, with its distance from the exact posterior.
    intervals
        For each parameter of the likelihood: the credible interval (lower, upper), the
        maximum-likelihood `estimate` with `model_se` and `sandwich_se`, the sandwich interval, and
        the `coverage` to expect of the credible one. None if `no_intervals` gives a reason.
    """

    predictive: PredictiveCheck | None
    normal: NormalApproximation
    intervals: pd.DataFrame | None
    no_intervals: str
    level: float
    rows: int

    @property
    def title(self) -> str:
        return "Criticism of the model"

    def blocks(self) -> list[Block]:
        checked: list[Block] = [self.predictive.conclusion] if self.predictive else []
        if self.intervals is None:
            absent = f"There is no sandwich interval: {self.no_intervals}."
            return [*checked, absent, *self.normal.blocks()]
        worst = self.intervals.loc[self.intervals.coverage.idxmin()]
        cover = (
            f"In large samples of data like these, the {100 * self.level:g}% credible interval of "
            f"{element_name(worst.variable, worst.label)} would cover its best-fitting value "
            f"{worst.coverage:.0%} of the time"
            f"{', the least of any' if len(self.intervals) > 1 else ''}. The sandwich interval "
            "needs only that the rows are independent and many; it ignores the prior."
        )
        if self.rows < MANY_ROWS:
            cover += f" With only {self.rows} rows, both it and the coverage are rough."
        shown = self.intervals.drop(columns=["estimate", "model_se", "sandwich_se"])
        shown = shown if shown.label.notna().any() else shown.drop(columns="label")
        table = Table("Credible and sandwich intervals", shown, self.intervals.model_se.to_numpy())
        return [*checked, cover, table, *self.normal.blocks()]

    def main_table(self) -> pd.DataFrame:
        if self.intervals is None:
            return self.normal.table
        return self.normal.table.merge(self.intervals, "left", ["variable", "label"])

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def figures(self) -> list["Figure"]:
        parts = [self.predictive, None if self.intervals is None else self, self.normal]
        return [part.plot() for part in parts if part is not None]

    def plot(self) -> "Figure":
        """Each credible interval beside its sandwich interval, or else the normal approximation."""
        from veribayes.display import figures

        if self.intervals is None:
            return self.normal.plot()
        table = self.intervals.sort_values("coverage", ascending=False).tail(30)
        title = f"{100 * self.level:g}% intervals, and the coverage to expect of the credible one"
        figure, axes = figures.subplots(title=title, height=1.8 + 0.35 * len(table))
        rows = np.arange(len(table))
        for name, prefix, lift, colour in [
            ("credible", "", 0.12, figures.BLUE),
            ("sandwich", "sandwich_", -0.12, figures.ORANGE),
        ]:
            ends = ((table[prefix + end] - table.estimate) / table.model_se for end in ENDS)
            axes.hlines(rows + lift, *ends, colour, linewidth=3, label=name)
        names = (figures.text(element_name(r.variable, r.label)) for r in table.itertuples())
        axes.set_yticks(rows, [f"{n}: {c:.0%}" for n, c in zip(names, table.coverage, strict=True)])
        axes.set(
            xlabel="the model's standard errors from the estimate", ylim=(-0.6, len(table) - 0.4)
        )
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        return figure


def criticise(model: Any, level: float = 0.95) -> Criticism:
    """Ask whether the model fits, and what its intervals are worth if it does not.

    Parameters
    ----------
    model
        A model, or a fit of one.
    level
        Of the intervals.

    Examples
    --------
    >>> from veribayes import datasets, models
    >>> light = criticise(models.Normal(datasets.load("newcomb_light").deviation_ns))
    >>> light.intervals.set_index("variable").coverage.round(2).to_dict()
    {'sigma2': 0.39, 'mu': 0.95}
    """
    model, level = getattr(model, "model", model), inputs.fraction("level", level)
    if not isinstance(model, Model):
        raise InputError(f"model must be a model or a fit, not a {type(model).__name__}.")
    predictive = predictive_check(model) if can_check(model) else None
    rows = model.observed.size if predictive else 0
    with progress("Criticising the model"):
        normal = normal_approximation(model.exact())
        try:
            return Criticism(predictive, normal, _intervals(model, level), "", level, rows)
        except _NoSandwich as reason:
            return Criticism(predictive, normal, None, str(reason), level, rows)


def _intervals(model: Model, level: float) -> pd.DataFrame:
    if isinstance(model, Hierarchical):
        raise _NoSandwich("in a hierarchical model each group has a parameter of its own")
    if not can_check(model):
        raise _NoSandwich("it needs many rows of data, not totals")
    exact, y = model.exact(), model.observed.to_numpy()
    free = list(exact.free)
    table = pd.concat([exact[name].summary(level) for name in free], ignore_index=True)
    if len(y) < len(table) + LEAST_SPARE_ROWS:
        raise _NoSandwich(f"it needs at least {len(table) + LEAST_SPARE_ROWS} rows")
    if len(y) * len(table) ** 2 > MAX_WORK:
        raise _NoSandwich(f"rows times parameters squared is past the limit of {MAX_WORK:.0e}")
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
    reach = se * special.stdtrit(spare, (1 + level) / 2)
    return (
        table[["variable", "label", *ENDS]]
        .reset_index(drop=True)
        .assign(
            estimate=estimate,
            model_se=model_se,
            sandwich_se=se,
            sandwich_lower=np.maximum(estimate - reach, lowest[used]),
            sandwich_upper=np.minimum(estimate + reach, highest[used]),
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
            raise _NoSandwich("the likelihood alone does not determine every parameter")
        move = axes @ (scores.sum(0) @ axes / abs(curvatures))
        if curvatures[0] > 0 and move @ information @ move < 1e-7:
            return used, point + move @ steps / STEP, scores, information
        for _ in range(30):
            there = rows(point + move @ steps / STEP)
            if np.sum(there - here) > -1e-6:
                point, here = point + move @ steps / STEP, there
                break
            move /= 2
    raise _NoSandwich("the likelihood has no peak inside the parameters' range")
