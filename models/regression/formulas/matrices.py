"""Terms as columns of numbers, coded in the same way for the fitted rows and for new ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from veribayes.analytic.mixed.design import Factor
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.regression.formulas.functions import evaluate, name_of, numbers
from veribayes.models.regression.formulas.rows import Column, Rows, as_factor, level_text, positions
from veribayes.models.regression.formulas.syntax import Node
from veribayes.models.regression.formulas.terms import Formula, GroupTerm, Term, term_name

MAX_COLUMNS = 200
MAX_CELLS = 500_000_000  # in a design matrix: 4 GB
MAX_INTERACTING = 8  # factors in one term
VARIABLES = {"beta", "sigma", "dispersion", "sd", "correlation", "response"}
TAKEN_NAMES = VARIABLES | {"chain", "draw", "row", "coefficient", "term", "pair"}


class Part(NamedTuple):
    """An expression in a column: a factor's level, or one of a basis's columns, by position."""

    expression: Node
    position: int | None
    label: str


class Coefficient(NamedTuple):
    """A column of a design matrix: the product of its parts."""

    term: Term
    parts: tuple[Part, ...]

    @property
    def name(self) -> str:
        return ":".join(part.label for part in self.parts) or "Intercept"


class Grouping(NamedTuple):
    """A grouping factor, and the columns that vary by it."""

    term: Term
    columns: list[Coefficient]
    factor: Factor


@dataclass(frozen=True, eq=False)
class Coding:
    """How a formula turns rows into matrices. Its levels and centres are those of `fitted`.

    A factor has a column for each level but its reference, or for every level where no simpler
    term stands for the reference.

    >>> rows = Rows.of({"y": [1, 2, 3], "x": [5, 6, 8], "a": ["p", "q", "p"]}, ["y", "x", "a"])
    >>> coding = Coding(Formula.of("y ~ a + a:x"), rows)
    >>> coding.names
    ('Intercept', 'a[q]', 'a[p]:x', 'a[q]:x')
    >>> coding.matrix(coding.fixed, rows)[1]
    array([1., 1., 0., 6.])
    """

    formula: Formula
    fitted: Rows

    @cached_property
    def fixed(self) -> list[Coefficient]:
        return self._columns(self.formula.fixed)

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = tuple(column.name for column in self.fixed)
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"Two coefficients would be called {twice[0]!r}. Rename a column.")
        return names

    @cached_property
    def groupings(self) -> list[Grouping]:
        """One for each grouping factor, however many terms of the formula name it."""
        by_factor: dict[frozenset[str], list[GroupTerm]] = {}
        for group in self.formula.groups:
            by_factor.setdefault(frozenset(map(name_of, group.grouping)), []).append(group)
        return [self._grouping(groups) for groups in by_factor.values()]

    def levels(self, expression: Node) -> pd.Index | None:
        """The levels of a factor, its reference first. None for numbers."""
        values = self._value(expression, self.fitted)
        return values.categories if isinstance(values, pd.Categorical) else None

    def matrix(self, columns: Sequence[Coefficient], rows: Rows) -> Array:
        """(row, column)."""
        if len(rows) * len(columns) > MAX_CELLS:
            raise InputError(
                f"{len(rows):,} rows of {len(columns):,} coefficients pass the limit of "
                f"{MAX_CELLS:,} numbers. A normal model can stream them: use veribayes.from_table."
            )
        used = dict.fromkeys(part.expression for column in columns for part in column.parts)
        values = {expression: self._coded(expression, rows) for expression in used}
        matrix = np.ones((len(rows), len(columns)), order="F")
        for target, column in zip(matrix.T, columns, strict=True):
            for expression, index, _ in column.parts:
                value = values[expression]
                if index is None:
                    target *= value
                else:
                    target *= value[:, index] if value.ndim > 1 else value == index
        return matrix

    def groups(self, grouping: Term, rows: Rows) -> pd.Categorical:
        """Each row's group. That of `a:b` is named by both levels."""
        first, *others = (as_factor(self._value(part, rows)) for part in grouping)
        for other in others:
            width = len(other.categories)
            codes, pairs = pd.factorize(first.codes.astype(np.int64) * width + other.codes, True)
            levels = zip(
                first.categories[pairs // width], other.categories[pairs % width], strict=True
            )
            names = pd.Index([f"{level_text(a)}:{level_text(b)}" for a, b in levels], dtype=object)
            if names.has_duplicates:
                twice = names[names.duplicated()][0]
                raise InputError(f"Two groups of {term_name(grouping)} would be called {twice!r}.")
            first = pd.Categorical.from_codes(codes, names)
        return first

    @cached_property
    def _fitted_values(self) -> dict[Node, Column]:
        return {}

    def _value(self, expression: Node, rows: Rows) -> Column:
        if rows is not self.fitted:
            return evaluate(expression, rows, self.fitted)
        if expression not in self._fitted_values:
            self._fitted_values[expression] = evaluate(expression, rows, rows)
        return self._fitted_values[expression]

    def _coded(self, expression: Node, rows: Rows) -> Array:
        """Numbers, or a factor's positions among the fitted levels."""
        values, levels = self._value(expression, rows), self.levels(expression)
        if levels is None:
            is_factor = isinstance(values, pd.Categorical)
            return numbers(expression, rows, self.fitted) if is_factor else values
        codes = positions(values, levels)
        known = f"be a fitted level ({', '.join(map(level_text, levels[:10]))})"
        rows.require(name_of(expression), values, codes >= 0, known)
        return codes

    def _grouping(self, groups: list[GroupTerm]) -> Grouping:
        columns, blocks = [], []
        for group in groups:
            varying = self._columns(group.terms)
            columns += varying
            blocks += [len(varying)] if group.correlated else [1] * len(varying)
        term = groups[0].grouping
        levels = self.groups(term, self.fitted).categories.rename(_usable(term_name(term)))
        terms = tuple(column.name.replace("/", "÷") if column.parts else "1" for column in columns)
        return Grouping(term, columns, Factor(levels, terms, tuple(blocks)))

    def _columns(self, terms: Sequence[Term]) -> list[Coefficient]:
        columns: list[Coefficient] = []
        spanned: set[frozenset[Node]] = set()
        for term in terms:
            factors = [part for part in term if self.levels(part) is not None]
            if len(factors) > MAX_INTERACTING:
                raise InputError(f"At most {MAX_INTERACTING} factors can interact in one term.")
            for whole in _codings(term, factors, spanned):
                present = [part for part in term if part in whole or part not in factors]
                choices = [self._parts(part, whole.get(part, False)) for part in present]
                if len(columns) + prod(map(len, choices)) > MAX_COLUMNS:
                    raise InputError(_too_many(term, factors, prod(map(len, choices))))
                columns += [Coefficient(term, parts) for parts in product(*choices)]
        return columns

    def _parts(self, expression: Node, every_level: bool) -> list[Part]:
        values, name = self._value(expression, self.fitted), name_of(expression)
        if isinstance(values, pd.Categorical):
            levels = list(map(level_text, values.categories))
            if len(levels) < 2:
                raise InputError(f"{name} is always {levels[0]!r}. Take it out of the formula.")
            parts = [Part(expression, at, f"{name}[{level}]") for at, level in enumerate(levels)]
            return parts if every_level else parts[1:]
        if values.ndim == 1:
            return [Part(expression, None, name)]
        return [Part(expression, at, f"{name}[{at + 1}]") for at in range(values.shape[1])]


def _codings(
    term: Term, factors: list[Node], spanned: set[frozenset[Node]]
) -> list[dict[Node, bool]]:
    """Sets of columns that add to `spanned` just what `term` adds, so that the rank is full.

    Each says of its factors whether they get every level. A term spans the contrasts of each
    subset of its factors, and those of {a} and {a, b} together are `a`'s with every level of `b`.
    """
    numeric = frozenset(term) - frozenset(factors)
    subsets = [chosen for n in range(len(factors) + 1) for chosen in combinations(factors, n)]
    codings = [dict.fromkeys(s, False) for s in subsets if numeric.union(s) not in spanned]
    spanned.update(numeric.union(subset) for subset in subsets)
    for factor in factors:
        for coding in [coding for coding in codings if factor in coding]:
            without = {other: whole for other, whole in coding.items() if other != factor}
            if without in codings:
                codings.remove(without)
                coding[factor] = True
    return codings


def _usable(name: str) -> str:
    """A grouping factor's name as a dimension, which xarray wants unique and without a slash."""
    return f"{name}_" if name in TAKEN_NAMES else name.replace("/", "÷")


def _too_many(term: Term, factors: list[Node], count: int) -> str:
    name = term_name(term)
    remedy = f" A factor with many levels is better as a group term: (1 | {name})."
    return (
        f"With the {count:,} of {name}, the formula passes the limit of {MAX_COLUMNS} coefficients."
        + (remedy if factors else "")
    )
