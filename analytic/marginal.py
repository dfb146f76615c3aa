"""One variable's distribution, with labels: what `posterior["name"]` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.intervals import shortest_interval
from veribayes.arrays import Array, Numeric, Seed
from veribayes.display.blocks import Block, Table, spread_of
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError

MAX_VALUES = 500_000_000  # in one array of draws: 4 GB


class _Ends[T](NamedTuple):
    lower: T
    upper: T


class Interval[T: Numeric](_Ends[T]):
    """A credible interval, with its `level` and its `kind`: equal-tailed or highest-density."""

    level: float
    kind: str

    @classmethod
    def of(cls, lower: T, upper: T, level: float, kind: str = "equal-tailed") -> Self:
        interval = cls(lower, upper)
        interval.level, interval.kind = level, kind
        return interval

    def __repr__(self) -> str:
        name = f"{100 * self.level:g}% {self.kind} interval"
        if isinstance(self.lower, xr.DataArray):
            ends = xr.Dataset(self._asdict()).to_dataframe()
            return f"{name}s\n{Table('', ends.reset_index()).text()}"
        return f"{name} [{self.lower:.6g}, {self.upper:.6g}]"


@dataclass(frozen=True, repr=False, eq=False)
class Marginal(Result):
    """The distribution of one variable.

    A scalar variable gives floats. One with `labels` gives DataArrays along their dimensions.
    `is_exact` is false where it comes from importance sampling.
    """

    name: str
    distribution: Distribution
    labels: pd.Index | None = None
    is_exact: bool = True

    def mean(self) -> Numeric:
        """The mean: infinite or NaN where it does not exist."""
        return self._labelled(self.distribution.mean())

    def var(self) -> Numeric:
        """The variance: infinite where it does not exist."""
        return self._labelled(self.distribution.var())

    def std(self) -> Numeric:
        """The standard deviation: infinite where it does not exist."""
        return self._labelled(np.sqrt(self.distribution.var()))

    def median(self) -> Numeric:
        return self.ppf(0.5)

    def logpdf(self, x: ArrayLike) -> Numeric:
        """The log density at `x`, which is matched to the labels as in `cdf`."""
        return self._at(self.distribution.logpdf, x)

    def pdf(self, x: ArrayLike) -> Numeric:
        """The density, or for a count the probability, at `x`."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Numeric:
        """P(variable ≤ x).

        If the last axis of `x` has a value for each label, each element is evaluated at its own.
        Otherwise every element is evaluated at every value.
        """
        return self._at(self.distribution.cdf, x)

    def ppf(self, q: ArrayLike) -> Numeric:
        """The quantiles of every element, at one probability or several."""
        levels = as_numbers("q", q)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise InputError(f"q must lie between 0 and 1, but is {q!s}.")
        if self.labels is None or levels.ndim != 1:
            return self._at(self.distribution.ppf, levels)
        quantiles = self._data_array(self.distribution.ppf(levels[:, None]), "quantile")
        return quantiles.assign_coords(quantile=levels)

    def interval(self, level: float = 0.95) -> Interval[Numeric]:
        """The equal-tailed interval."""
        tail = (1 - inputs.fraction("level", level)) / 2
        return Interval.of(self.ppf(tail), self.ppf(1 - tail), level)

    def hdi(self, level: float = 0.95) -> Interval[Numeric]:
        """The highest-density interval: the shortest one that holds `level` of the probability."""
        level = inputs.fraction("level", level)
        lower, upper = shortest_interval(self.distribution, level, self._shape)
        return Interval.of(self._labelled(lower), self._labelled(upper), level, "highest-density")

    def sample(self, draws: int = 4000, seed: Seed = None) -> Numeric:
        """Independent draws. The elements of a labelled variable are drawn each on its own."""
        draws = inputs.whole("draws", draws, 1, MAX_VALUES // max(self._shape, default=1))
        values = self.distribution.sample(inputs.generator(seed), (draws, *self._shape))
        return self._labelled(values, "draw")

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each element: mean, sd, median and the equal-tailed interval."""
        tail = (1 - inputs.fraction("level", level)) / 2
        levels = np.reshape([tail, 0.5, 1 - tail], (3,) + (1,) * len(self._shape))
        lower, median, upper = self.distribution.ppf(levels).reshape(3, -1)
        return pd.DataFrame(
            {
                "variable": self.name,
                "label": pd.Series(element_labels(self.labels), dtype=object),
                "mean": np.ravel(self.distribution.mean()),
                "sd": np.ravel(np.sqrt(self.distribution.var())),
                "lower": lower,
                "median": median,
                "upper": upper,
            }
        )

    def plot(self) -> Plot:
        """The density or, for a long vector, a forest of intervals."""
        from veribayes.analytic.plots.forest import forest
        from veribayes.analytic.plots.posterior import OVERLAID, densities

        long = self.labels is not None and len(self.labels) > OVERLAID
        return forest(self.summary()) if long else densities([self], self.title)

    @property
    def title(self) -> str:
        return f"{'Exact' if self.is_exact else 'Reference'} distribution of {self.name}"

    def blocks(self) -> list[Block]:
        return [summary_table(self.summary(), is_exact=self.is_exact)]

    def to_dict(self) -> dict[str, object]:
        return {"summary": self.summary()}

    @property
    def _shape(self) -> tuple[int, ...]:
        return () if self.labels is None else (len(self.labels),)

    def _at(self, function: Callable[[Array], Array], x: ArrayLike) -> Numeric:
        axes, labels = axes_of(self.labels), self.labels
        if axes and isinstance(x, xr.DataArray) and set(axes) <= set(x.dims):
            x = x.sel(axes).transpose(..., *axes)
        elif isinstance(x, pd.Series) and labels is not None and set(x.index) == set(labels):
            x = x.loc[labels]
        x = as_numbers("x", x)
        if len(axes) > 1 and x.shape[-len(axes) :] == tuple(map(len, axes.values())):
            x = x.reshape(x.shape[: -len(axes)] + self._shape)
        matched = labels is None or x.shape[-1:] == self._shape
        column = x.ndim > 1 and x.shape[-1] == 1
        return self._labelled(function(x if matched or column else x[..., None]))

    def _labelled(self, values: ArrayLike, leading: str = "point") -> Numeric:
        values = np.asarray(values)
        if self.labels is None:
            return values if values.ndim else float(values)
        return self._data_array(values, leading)

    def _data_array(self, values: Array, leading: str) -> xr.DataArray:
        """The axes before the last are called `leading`, with numbers if there are several."""
        extra = (
            [leading] if values.ndim == 2 else [f"{leading}_{k}" for k in range(values.ndim - 1)]
        )
        axes = axes_of(self.labels)
        return xr.DataArray(unflattened(values, self.labels), axes, [*extra, *axes], name=self.name)


def as_numbers(name: str, values: ArrayLike) -> Array:
    """The points, of any shape, at which a user wants a distribution evaluated."""
    points = np.asarray(values)
    if points.dtype.kind not in "biuf" or np.isnan(points).any():
        raise InputError(f"{name} must hold numbers, and no NaN.")
    return points.astype(float)


def axes_of(labels: pd.Index | None) -> dict[str, pd.Index]:
    """The labels along each dimension. Several dimensions come as `MultiIndex.from_product`."""
    if isinstance(labels, pd.MultiIndex):
        return {name: labels.unique(level) for level, name in enumerate(labels.names)}
    return {} if labels is None else {labels.name: labels}


def unflattened(values: Array, labels: pd.Index | None) -> Array:
    """Values whose last axis holds all the elements, with an axis for each dimension instead."""
    if not isinstance(labels, pd.MultiIndex):
        return values
    return np.reshape(values, (*values.shape[:-1], *map(len, axes_of(labels).values())))


def element_labels(labels: pd.Index | None) -> list[object]:
    """Each element's label: None for a scalar, and text such as "a, b" for several dimensions."""
    if isinstance(labels, pd.MultiIndex):
        return [", ".join(map(str, label)) for label in labels]
    return [None] if labels is None else labels.tolist()


def element_name(variable: str, label: object) -> str:
    """A variable's name, with the label of its element if it has one."""
    return variable if label is None else f"{variable}[{label}]"


def posterior_heading(is_exact: bool) -> str:
    """What a posterior is called. "Exact" is for closed forms and quadrature."""
    return "Exact posterior" if is_exact else "Reference posterior"


def without_empty_labels(table: pd.DataFrame) -> pd.DataFrame:
    """A table of elements, less its column of labels if all are scalars."""
    return table if table["label"].notna().any() else table.drop(columns="label")


def summary_table(summary: pd.DataFrame, is_exact: bool = True) -> Table:
    """A summary for display, each row with the digits that its uncertainty calls for."""
    caption = f"{posterior_heading(is_exact)}, with 95% equal-tailed intervals"
    return Table(caption, without_empty_labels(summary), spread_of(summary))
