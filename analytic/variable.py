"""One variable of a posterior, with its distribution given the earlier ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from veribayes.analytic.distributions import Distribution
from veribayes.arrays import Array


@dataclass(frozen=True, eq=False)
class Variable:
    """One link of the chain. Everything is computed when first asked for.

    Attributes
    ----------
    marginal
        Makes the marginal distribution.
    given
        The earlier variables that this one depends on. With none, the marginal is the link.
    conditional
        Takes the values of `given`, in order, and makes the conditional distribution. For a
        variable with labels, the index of the wanted elements comes first, and scalars arrive
        with a last axis of length one.
    formula
        In place of `conditional`, for a variable that is a function of `given`.
    labels
        For a vector, its elements' labels. Their name is the dimension's. For several dimensions,
        their `MultiIndex.from_product`: distributions and formulas still see one flat axis.
    """

    marginal: Callable[[], Distribution]
    given: tuple[str, ...] = ()
    conditional: Callable[..., Distribution] | None = None
    formula: Callable[..., Array] | None = None
    labels: pd.Index | None = None

    @cached_property
    def distribution(self) -> Distribution:
        """The marginal distribution."""
        return self.marginal()

    @property
    def dims(self) -> tuple[str, ...]:
        return () if self.labels is None else tuple(self.labels.names)

    @property
    def size(self) -> int:
        """The number of elements."""
        return 1 if self.labels is None else len(self.labels)
