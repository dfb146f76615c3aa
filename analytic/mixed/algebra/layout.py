"""Where a regression's effects and coefficients lie among the unknowns of its equations."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from veribayes.analytic.mixed.algebra.cholesky import Pattern
from veribayes.analytic.mixed.design import Factor
from veribayes.arrays import Array


@dataclass(frozen=True, eq=False)
class Layout:
    """The order of the unknowns, and the pattern of their Cholesky factor.

    Attributes
    ----------
    places
        For each term, the position of each level's effect.
    """

    coefficients: tuple[str, ...]
    factors: tuple[Factor, ...]
    places: tuple[Array, ...]
    pattern: Pattern

    @classmethod
    def of(
        cls, coefficients: tuple[str, ...], factors: tuple[Factor, ...], links: sparse.csr_array
    ) -> Self:
        """`links` has an entry for each pair of effects that share a row."""
        sizes = np.array([factor.size for factor in factors], int)
        order = np.argsort(-sizes, kind="stable")
        starts = (np.cumsum(sizes[order]) - sizes[order])[np.argsort(order)]
        tables = [
            start + np.arange(factor.size).reshape(len(factor.levels), -1)
            for start, factor in zip(starts, factors, strict=True)
        ]
        place = _joined([table.ravel() for table in tables])
        linked = links.tocoo()
        rows = [place[linked.row], *(np.repeat(t, t.shape[1], axis=1).ravel() for t in tables)]
        columns = [place[linked.col], *(np.tile(t, t.shape[1]).ravel() for t in tables)]
        entries = _joined(rows), _joined(columns)
        matrix = sparse.csr_array((np.ones(len(entries[0])), entries), links.shape)
        places = tuple(column for table in tables for column in table.T)
        return cls(coefficients, factors, places, Pattern.of(matrix, len(coefficients) + 1))

    @property
    def effects(self) -> int:
        return self.pattern.size - len(self.coefficients)

    @cached_property
    def labels(self) -> dict[str, pd.Index]:
        """The variables, with their elements' labels."""
        effects = {name: factor.levels for factor in self.factors for name in factor.effects}
        beta = {"beta": pd.Index(self.coefficients, name="coefficient")}
        return (beta if self.coefficients else {}) | effects

    @cached_property
    def spans(self) -> list[slice]:
        """Each factor's terms."""
        ends = np.cumsum([len(factor.terms) for factor in self.factors], dtype=int)
        return [slice(end - len(f.terms), end) for end, f in zip(ends, self.factors, strict=True)]

    @cached_property
    def levels(self) -> Array:
        """For each term."""
        return np.array([len(place) for place in self.places], float)

    @cached_property
    def place(self) -> Array:
        """The position of each column of `Design.effect_columns`."""
        return _joined([np.column_stack(self.places[span]).ravel() for span in self.spans])

    @cached_property
    def slots(self) -> Array:
        """Where the effects' prior precision goes: rows of the entry, and of its two terms."""
        slots = [np.empty((3, 0), np.int64)]
        for span in self.spans:
            pairs = span.start + np.transpose(np.tril_indices(span.stop - span.start))
            for later, earlier in pairs:
                entries = self.pattern.positions(self.places[later], self.places[earlier])
                slots.append(np.stack(np.broadcast_arrays(entries, later, earlier)))
        return np.hstack(slots)

    @cached_property
    def border(self) -> Array:
        """The entries of the rows of γ and of the response, against every column."""
        columns = np.arange(self.pattern.size + 1)
        return self.pattern.positions(columns[:, None], columns[self.effects :])

    def named(self, unknowns: Array) -> dict[str, Array]:
        """Split an array whose last axis is in the order of the unknowns."""
        places: list[slice | Array] = [slice(self.effects, None)] if self.coefficients else []
        places += self.places
        return {name: unknowns[..., at] for name, at in zip(self.labels, places, strict=True)}

    def shape_of(self, values: Mapping[str, Array]) -> tuple[int, ...]:
        """The leading axes of named values, such as chain and draw."""
        return np.shape(values[next(iter(self.labels))])[:-1]

    def joined(self, values: Mapping[str, Array]) -> Array:
        """The inverse of `named`, with the leading axes made one."""
        columns = [np.reshape(values[name], (-1, len(at))) for name, at in self.labels.items()]
        order = _joined([np.arange(self.effects, self.pattern.size), *self.places])
        return np.hstack(columns)[:, np.argsort(order)]


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate([np.empty(0, np.int64), *arrays])
