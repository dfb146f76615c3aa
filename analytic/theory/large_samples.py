"""Large-sample theory: the normal approximation, the sandwich, and the coverage of intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.marginal import Marginal, element_labels, element_name, without_empty_labels
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError

MAX_ELEMENTS = 100
MAX_PANELS = 9
CLOSE = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class NormalApproximation(Result):
    """Each variable's normal approximation, and how far it is from the exact posterior.

    `table` has the columns variable, label, mode, sd, distance and boundary. `distance` is the
    total variation: the most by which the two can differ on the probability of any event.
    `boundary` is true where the mode lies at the edge of the range, or within 2 sd of it.
    """

    table: pd.DataFrame
    marginals: tuple[Marginal, ...]

    @property
    def distance(self) -> float:
        """The greatest distance: 1 if some density has no rounded peak to approximate."""
        return float(self.table.distance.fillna(1).max())

    title = "Normal approximation to the posterior"

    def finding(self) -> str:
        """How good the approximation is, in words."""
        worst = self.table.loc[self.table.distance.fillna(1).idxmax()]
        name = element_name(worst.variable, worst.label)
        if np.isnan(worst.distance):
            text = f"The posterior of {name} has no rounded peak, so no normal approximates it."
        else:
            text = (
                f"The normal approximation is {'close' if worst.distance < CLOSE else 'poor'}: "
                f"it misjudges a probability by up to {worst.distance:.2g}, for {name}."
            )
        if worst.boundary:
            text += " Its peak is at or near the edge of its range. If the truth lies on that edge,"
            text += " more data will not help."
        return text

    def blocks(self) -> list[Block]:
        shown = without_empty_labels(self.table)
        caption = "The normal at each marginal's mode, and its total-variation distance"
        return [self.finding(), Table(caption, shown, self.table.sd.to_numpy())]

    def to_dict(self) -> dict[str, object]:
        return {"distance": self.distance, "summary": self.table}

    def plot(self) -> Plot:
        """The exact densities and their approximations: up to nine, the worst first."""
        from veribayes.analytic.plots.curves import approximations

        table = self.table.assign(element=self.table.groupby("variable").cumcount())
        table = table.sort_values("distance", ascending=False, na_position="first")[:MAX_PANELS]
        by_name = {marginal.name: marginal.distribution for marginal in self.marginals}
        panels = {}
        for row in table.itertuples():
            exact = by_name[row.variable]
            low, middle, high = exact.ppf(np.array([[0.002], [0.75], [0.998]]))[:, row.element]
            high = min(high, middle + 2 * (middle - low))
            x = np.linspace(np.fmin(low, row.mode - 3 * row.sd), high, 300)
            logs = exact.logpdf(x[:, None])[:, row.element], Normal(row.mode, row.sd).logpdf(x)
            fit = "no normal fits" if np.isnan(row.distance) else f"distance {row.distance:.2g}"
            name = f"{element_name(row.variable, row.label)} ({fit})"
            panels[name] = pd.DataFrame(np.exp(logs).T, x, ["exact", "normal"])
        return approximations(self.title, panels)


def normal_approximation(posterior: Posterior | Marginal) -> NormalApproximation:
    """Approximate each marginal by the normal with its mode and curvature, and measure the error.

    By the Bernstein-von Mises theorem this tends to N(maximum-likelihood estimate, 1 / information)
    and the error to zero, unless the truth is on the boundary or is not identified.

    Parameters
    ----------
    posterior
        An exact posterior, or one of its variables. Vectors of over 100 elements are left out.

    Examples
    --------
    >>> from veribayes import models
    >>> [round(normal_approximation(models.Proportion(n // 5, n).exact()).distance, 3)
    ...  for n in (10, 1000)]
    [0.127, 0.013]
    """
    if not isinstance(posterior, Posterior | Marginal):
        raise InputError("posterior must be an exact posterior, as from model.exact().")
    if isinstance(posterior, Marginal):
        marginals = [posterior] if _is_small(posterior.labels) else []
    else:
        names = posterior.scalars_first()
        marginals = [posterior[n] for n in names if _is_small(posterior.variables[n].labels)]
    marginals = [marginal for marginal in marginals if not marginal.distribution.discrete]
    if not marginals:
        raise InputError(f"There is no continuous variable of at most {MAX_ELEMENTS} elements.")
    parts = []
    for marginal in marginals:
        labels = pd.Series(element_labels(marginal.labels), dtype=object)
        named = {"variable": marginal.name, "label": labels}
        parts.append(pd.DataFrame(named | _approximate(marginal.distribution)))
    return NormalApproximation(pd.concat(parts, ignore_index=True), tuple(marginals))


def sandwich_covariance(scores: ArrayLike, information: ArrayLike) -> Array:
    """The covariance of a maximum-likelihood estimate when the model may be wrong: I⁻¹ W I⁻¹.

    Parameters
    ----------
    scores
        The gradient of each observation's log likelihood at the estimate: a row for each.
    information
        Minus the second derivatives of the whole log likelihood there.

    Examples
    --------
    >>> sandwich_covariance([[-3.0], [1.0], [2.0]], [[3.0]]).round(4)  # a mean, under N(θ, 1)
    array([[1.5556]])
    """
    try:
        matrix = np.atleast_2d(np.asarray_chkfinite(information, float))
        rows = np.asarray_chkfinite(scores, float)
        influence = np.linalg.solve(matrix, rows.reshape(len(rows), -1).T)
    except (ValueError, TypeError):
        raise InputError(
            "information must be a finite, invertible matrix, and scores must be finite, with a "
            "row for each observation and a column for each parameter."
        ) from None
    return influence @ influence.T


def credible_coverage(ratio: ArrayLike, level: float = 0.95) -> Array | float:
    """How often a credible interval covers the best-fitting value in large samples.

    `ratio` is the estimate's true standard error over the one that the model implies.

    Examples
    --------
    >>> round(credible_coverage(2), 3)  # the noise is twice what the model assumes
    0.673
    """
    reach = special.ndtri((1 + inputs.fraction("level", level)) / 2)
    coverage = special.erf(reach / inputs.Columns(ratio=ratio).positive("ratio") / np.sqrt(2))
    return coverage if np.ndim(ratio) else float(coverage[0])


def _is_small(labels: pd.Index | None) -> bool:
    return labels is None or len(labels) <= MAX_ELEMENTS


def _approximate(exact: Distribution) -> dict[str, Array]:
    """Arrays have a last axis for the elements."""
    lower, upper = exact.support
    with np.errstate(all="ignore"):
        quantiles = grid = exact.ppf(special.ndtr(np.linspace(-5, 5, 21))[:, None])
        for _ in range(6):
            heights = np.nan_to_num(exact.logpdf(grid), nan=-np.inf)
            around = (heights.argmax(0) + np.array([[-1], [1]])).clip(0, len(grid) - 1)
            left, right = np.take_along_axis(grid, around, 0)
            grid = np.linspace(left, right, 17)
        mode = grid[8]
        step = 0.01 * np.minimum(np.exp(-exact.logpdf(mode)), quantiles[12] - quantiles[8])
        centre = mode.clip(lower + 2 * step, upper - 2 * step)
        below, here, above = exact.logpdf(centre + step * np.array([[-1], [0], [1]]))
        curvature = 2 * here - below - above
        sd = np.where(curvature > 1e-9, step / np.sqrt(curvature), np.nan)
        mode = np.where(mode < lower + step / 10, lower, mode)
        mode = np.where(mode > upper - step / 10, upper, mode)
        known = np.isfinite(sd) & (sd > 0)
        normal = Normal(mode, np.where(known, sd, 1))
        ends = np.broadcast_to(np.array([[lower], [upper]]), (2, len(mode)))
        inner = mode + normal.scale * np.linspace(-6, 6, 241)[:, None]
        cuts = np.sort(np.concatenate([inner, quantiles, ends.clip(inner[0], inner[-1])]), axis=0)
        gaps = np.diff(exact.cdf(cuts) - normal.cdf(cuts), axis=0, prepend=0, append=0)
    distance = np.where(known, abs(gaps).sum(0) / 2, np.nan)
    boundary = np.minimum(mode - lower, upper - mode) <= 2 * np.where(known, sd, step)
    return {"mode": mode, "sd": sd, "distance": distance, "boundary": boundary}
