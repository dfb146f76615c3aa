"""Which element of a reference each drawn element is: by label, or else by position."""

import re

import numpy as np
import pandas as pd

from veribayes.analytic.marginal import axes_of, element_labels
from veribayes.arrays import Array
from veribayes.display.words import counted, in_a_row
from veribayes.errors import InputError
from veribayes.validation.draws.arrays import Sample
from veribayes.validation.draws.tables import LABELS, POSITIONS


def positions(name: str, sample: Sample, labels: pd.Index | None) -> Array:
    """Where each element of `sample` stands among the reference's `labels`."""
    axes = list(axes_of(labels).values())
    shape = tuple(map(len, axes))
    if len(axes) == len(sample.axes) > 1:
        each = [_along(name, *axis) for axis in zip(sample.axes, sample.shape, axes, strict=True)]
        return np.asarray(np.ravel_multi_index(np.ix_(*each), shape)).ravel()
    drawn = sample.axes[0] if labels is not None and len(sample.axes) == 1 else None
    flat = labels if len(axes) == 1 else pd.Index(element_labels(labels))
    return _along(name, drawn, sample.size, flat)


def in_numeric_order(sample: Sample) -> Sample:
    """A table's x[1], x[10], x[2]... in the order of their numbers, for a reference that has none.

    Numbers in any other order than that of text are labels, unless Stan or R wrote them.
    """
    drawn = sample.axes[0] if len(sample.axes) == 1 else None
    if drawn is None or drawn.name not in (POSITIONS, LABELS):
        return sample
    if (numbers := _numbers(drawn)) is None:
        return sample
    # Some programs sort x[1] before x[10], and some after.
    as_text = drawn.is_monotonic_increasing or (drawn + "]").is_monotonic_increasing
    if drawn.name == POSITIONS or as_text:
        order = np.argsort(numbers)
        return Sample(sample.elements(order), (drawn[order],))
    return sample


def labels_of(sample: Sample) -> list[object]:
    """Each drawn element's label, or else its position."""
    sizes = zip(sample.axes, sample.shape, strict=True)
    axes = [pd.RangeIndex(size) if labels is None else labels for labels, size in sizes]
    if len(axes) > 1:
        return element_labels(pd.MultiIndex.from_product(axes))
    return axes[0].tolist() if axes else [None]


def _along(name: str, drawn: pd.Index | None, count: int, labels: pd.Index) -> Array:
    """The positions of `count` elements along one dimension."""
    everything = np.arange(len(labels))
    if drawn is None:
        if count != len(labels):
            raise InputError(
                f"{name} has {counted(count, 'element')} in the draws, but {len(labels):,} in the "
                "reference. The order is (chain, draw, ...)."
            )
        return everything
    if drawn.equals(labels) and drawn.name != POSITIONS:
        return everything
    numbers = _numbers(drawn)
    if drawn.name == POSITIONS and numbers is not None and np.isin(numbers - 1, everything).all():
        return numbers - 1
    by_position = None  # if the labels merely count the elements, from 0 or from 1
    for first in (0, 1):
        if numbers is not None and np.array_equal(np.sort(numbers), everything + first):
            by_position = numbers - first
    found: Array = _as_text(labels).get_indexer_for(_as_text(drawn))
    if (found >= 0).all() and len(set(found)) == len(found) == count:
        unclear = drawn.name == LABELS and by_position is not None
        if unclear and (found != by_position).any() and (found != everything).any():
            raise InputError(
                f"{name}[{drawn[0]}] may be a position or a label, as the reference's labels are "
                f"{in_a_row(labels)}. For positions, call the columns {name}.1, {name}.2 and so "
                "on. For labels, put the columns in the reference's order."
            )
        return found
    if by_position is None:
        raise InputError(
            f"The labels of {name} differ: the draws have {in_a_row(drawn[found.argmin() :])}, "
            f"and the reference has {in_a_row(labels)}."
        )
    return by_position


def _numbers(labels: pd.Index) -> Array | None:
    """The labels as whole numbers, if all are."""
    text = list(map(str, labels))
    return np.array(text, int) if all(re.fullmatch(r"\d{1,18}", each) for each in text) else None


def _as_text(labels: pd.Index) -> pd.Index:
    """With the parts of a label such as "a, b" parted alike."""
    return pd.Index([str(label).replace(", ", ",") for label in labels])
