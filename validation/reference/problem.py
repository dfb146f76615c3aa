"""A model as the reference sees it: a density on a flat space, and the names of its values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veribayes.analytic.distributions import Shape
from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.arrays import Array

type RowFunction = Callable[[Array], Array]  # of each row; NaN where it cannot be computed

MOST_PARAMETERS = 50_000
MOST_DERIVED = 20_000  # elements of a deterministic that is summarised


@dataclass(frozen=True, eq=False)
class Part:
    """One named variable. `coordinates` are its unconstrained ones, where it has its own."""

    name: str
    labels: pd.Index | None = None
    link: Link = IDENTITY
    coordinates: Array | None = None

    @property
    def size(self) -> int:
        return 1 if self.labels is None else len(self.labels)


@dataclass(frozen=True, eq=False)
class Problem:
    """A position is a row of unconstrained coordinates. Values are the parts' elements in a row.

    Attributes
    ----------
    with_gradient
        From positions to the log density, followed by its gradient. None if there is none.
    log_density
        From positions to the log density alone, in one column.
    constrain, unconstrain
        Between positions and the values of `free`.
    derive
        From the values of `free` to those of `derived`.
    starts
        Positions from which to search for modes. The first lies near the model's own start.
    groups
        Coordinates that belong together, where that is known.
    unbounded, improper
        For each coordinate: whether it is an untransformed variable, and whether its prior is.
    work
        Roughly how many numbers one evaluation touches.
    """

    free: Sequence[Part]
    derived: Sequence[Part]
    with_gradient: RowFunction | None
    log_density: RowFunction
    constrain: RowFunction
    unconstrain: RowFunction
    derive: RowFunction
    starts: Array
    groups: Sequence[Array] | None
    unbounded: Array
    improper: Array
    is_surely_proper: bool
    has_evidence: bool
    is_thread_safe: bool
    work: int

    @property
    def dimension(self) -> int:
        return int(self.starts.shape[1])


def labels_for(
    name: str,
    shape: Shape,
    dims: Sequence[str | None] = (),
    coords: Mapping[str, Sequence[object] | None] | None = None,
) -> pd.Index | None:
    """A variable's labels. A dimension without a name or labels gets them as in ArviZ."""
    axes: list[pd.Index] = []
    for k, length in enumerate(shape):
        dim = dims[k] if k < len(dims) else None
        given = (coords or {}).get(dim or "")
        labels = pd.Index([] if given is None else list(given), tupleize_cols=False)
        if len(labels) != length or not labels.is_unique:
            labels = pd.RangeIndex(length)
        is_new = dim is not None and dim not in [axis.name for axis in axes]
        axes.append(labels.rename(dim if is_new else f"{name}_dim_{k}"))
    return pd.MultiIndex.from_product(axes) if len(axes) > 1 else next(iter(axes), None)


def ranges(sizes: Sequence[int]) -> list[Array]:
    """The positions of arrays of these sizes, laid end to end."""
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]) if sizes else []


def named(parts: Sequence[Part], values: Array) -> dict[str, Array]:
    """Values shaped (..., element), split by name. A scalar loses the last axis."""
    columns = ranges([part.size for part in parts])
    return {
        part.name: values[..., at[0] if part.labels is None else slice(at[0], at[-1] + 1)]
        for part, at in zip(parts, columns, strict=True)
    }


def joined(parts: Sequence[Part], values: Mapping[str, Array], rest: Array) -> Array:
    """The inverse of `named`, with a row for each draw. Absent parts are taken from `rest`."""
    present = {p.name: np.reshape(values[p.name], (-1, p.size)) for p in parts if p.name in values}
    rows = np.tile(rest, (max(map(len, present.values()), default=1), 1))
    for part, at in zip(parts, ranges([part.size for part in parts]), strict=True):
        if part.name in present:
            rows[:, at] = present[part.name]
    return rows
