"""A regression in numbers: what is left of a formula and a table, and its priors."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from veribayes.arrays import Array
from veribayes.priors import Flat, Normal, Power, Spread

type Family = Literal["normal", "binomial", "poisson", "negative-binomial"]


@dataclass(frozen=True, eq=False)
class Factor:
    """A grouping factor, with every term that varies by it.

    Attributes
    ----------
    levels
        The groups' labels. Their name is the factor's, such as "Subject" or "batch:cask".
    terms
        What varies by group: "1" for the intercept, or the name of a slope's column.
    blocks
        The lengths of the runs of `terms` that are correlated: (2,) for `(x | g)`, and (1, 1)
        for `(x || g)`.
    """

    levels: pd.Index
    terms: tuple[str, ...] = ("1",)
    blocks: tuple[int, ...] = (1,)

    @property
    def size(self) -> int:
        """The number of effects."""
        return len(self.levels) * len(self.terms)

    @property
    def effects(self) -> list[str]:
        """The names of the terms' effects, which also label their standard deviations."""
        return [f"{term}|{self.levels.name}" for term in self.terms]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The positions in `terms` of each correlated pair."""
        runs = np.split(np.arange(len(self.terms)), np.cumsum(self.blocks)[:-1])
        return [pair for run in runs for pair in combinations(run.tolist(), 2)]

    @property
    def correlations(self) -> list[str]:
        """The labels of `pairs`."""
        return [f"{self.terms[i]},{self.terms[j]}|{self.levels.name}" for i, j in self.pairs]


@dataclass(frozen=True, eq=False)
class Design:
    """The rows of a regression.

    Attributes
    ----------
    response
        Numbers, counts, or for the binomial family the successes.
    fixed
        (row, coefficient), of full rank.
    codes, slopes
        For each factor, each row's position in its levels, and its columns as (row, term).
    offset
        Added to the linear predictor. An exposure enters as its log.
    trials
        For the binomial family. None is one trial a row.
    se
        Known standard errors, which take the place of the normal family's sigma.
    """

    family: Family
    response: Array
    fixed: Array
    coefficients: tuple[str, ...]
    factors: tuple[Factor, ...] = ()
    codes: tuple[Array, ...] = ()
    slopes: tuple[Array, ...] = ()
    offset: Array | None = None
    trials: Array | None = None
    se: Array | None = None

    @property
    def sizes(self) -> Array:
        """Each row's trials, or one where it has none."""
        return np.ones(len(self.response)) if self.trials is None else self.trials

    def effect_columns(self) -> sparse.csr_array:
        """(row, effect), with the effects in order of factor, level and term."""
        rows = len(self.response)
        blocks = [sparse.csr_array((rows, 0))]
        for factor, codes, slopes in zip(self.factors, self.codes, self.slopes, strict=True):
            terms = len(factor.terms)
            positions = codes.astype(np.int64)[:, None] * terms + np.arange(terms)
            entries = slopes.ravel(), positions.ravel(), np.arange(rows + 1) * terms
            blocks.append(sparse.csr_array(entries, (rows, factor.size)))
        return sparse.hstack(blocks, format="csr")


@dataclass(frozen=True, eq=False)
class Priors:
    """A regression's priors, which are independent.

    Attributes
    ----------
    beta
        One for each coefficient.
    sd
        One for each term of each factor, in order.
    sigma
        For the normal family without known standard errors. `Power(2)` is the reference prior.
    dispersion
        For the negative binomial family, whose variance is mean + (dispersion · mean)².
    correlation
        The shape of the LKJ prior on each block's correlation matrix.
    centre
        If given, the first coefficient's prior is on `centre @ beta`: with the columns' means,
        that is the intercept at average predictors. Its first element must be one.
    """

    beta: tuple[Flat | Normal, ...]
    sd: tuple[Spread, ...] = ()
    sigma: Spread | Power | None = None
    dispersion: Spread | None = None
    correlation: float = 2.0
    centre: Array | None = None

    @property
    def combinations(self) -> Array:
        """The matrix whose product with the coefficients has the priors `beta`."""
        matrix = np.eye(len(self.beta))
        if self.centre is not None:
            matrix[0] = self.centre
        return matrix

    @property
    def flat(self) -> Array:
        """Which of `beta` are flat."""
        return np.array([isinstance(prior, Flat) for prior in self.beta], bool)

    @property
    def flat_directions(self) -> Array:
        """A column for each flat prior: the change of the coefficients that no prior resists."""
        return np.linalg.inv(self.combinations)[:, self.flat]

    @property
    def proper(self) -> bool:
        every = [*self.beta, *self.sd, self.sigma, self.dispersion]
        return all(prior.proper for prior in every if prior is not None)
