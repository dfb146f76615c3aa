"""The likelihood of a regression's counts, and its derivatives."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.mixed.counts.cumulants import cumulants
from veribayes.analytic.mixed.design import Design
from veribayes.analytic.numerics.special import log_choose, log_rising_excess
from veribayes.arrays import Array

LARGEST = 200.0  # a linear predictor whose exponential is safe


@dataclass(frozen=True, eq=False)
class Counts:
    """The likelihood of a design's counts. Methods take each row's η, with its offset.

    Rows that differ in their counts alone are summed, where the family allows it.
    """

    design: Design
    trials: Array
    offset: Array
    log_constant: float

    @classmethod
    def of(cls, design: Design) -> Self:
        y = design.response.astype(float)
        trials = design.sizes.astype(float)
        offset = np.zeros(len(y)) if design.offset is None else design.offset
        is_binomial = design.family == "binomial"
        constant = (log_choose(trials, y) if is_binomial else -special.gammaln(y + 1)).sum()
        if design.family == "negative-binomial":
            return cls(replace(design, response=y), trials, offset, constant)
        keys = pd.DataFrame(
            np.column_stack([*design.codes, *design.slopes, design.fixed, offset * is_binomial])
        )
        cell = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        first = np.unique(cell, return_index=True)[1]
        merged = offset[first]
        if not is_binomial:
            merged = merged + np.log(np.bincount(cell, np.exp(offset - merged[cell])))
        summed = replace(
            design,
            response=np.bincount(cell, y),
            fixed=design.fixed[first],
            codes=tuple(codes[first] for codes in design.codes),
            slopes=tuple(slopes[first] for slopes in design.slopes),
            offset=None,
            trials=None,
        )
        return cls(
            summed, np.bincount(cell, trials), merged, constant + y @ (offset - merged[cell])
        )

    @property
    def is_poisson(self) -> bool:
        return self.design.family == "poisson"

    @property
    def weights(self) -> Array:
        """What multiplies each row's cumulant, beside the first of `by_dispersion`."""
        if self.design.family == "binomial":
            return self.trials
        return np.ones_like(self.trials) if self.is_poisson else self.design.response

    def by_dispersion(self, dispersion: Array | float) -> tuple[Array, Array]:
        """What the negative binomial adds to each weight, and to η within the cumulant."""
        if self.design.family == "negative-binomial":
            return np.asarray(dispersion**-2), 2 * np.log(dispersion)
        return np.zeros_like(dispersion), np.zeros_like(dispersion)

    def log_kernel(self, eta: Array, dispersion: Array | float) -> Array:
        """Each row's log likelihood, without `log_constants`. `eta` is (row, point)."""
        shape, shift = self.by_dispersion(dispersion)
        values = cumulants(self.is_poisson, (eta + shift).ravel()).reshape(eta.shape)
        return self.design.response[:, None] * eta - (self.weights[:, None] + shape) * values

    def log_constants(self, dispersion: Array) -> Array:
        """The rest of all rows' log likelihood, for each dispersion."""
        if self.design.family != "negative-binomial":
            return np.full(len(dispersion), self.log_constant)
        values, counts = np.unique(self.design.response, return_counts=True)
        return self.log_constant + log_rising_excess(dispersion[:, None] ** -2, values) @ counts

    def derivatives(self, eta: Array, dispersion: float) -> tuple[Array, Array]:
        """The slope of `log_kernel`, and minus its second derivative."""
        shape, shift = self.by_dispersion(dispersion)
        odds = np.exp(np.minimum(eta + shift, LARGEST))
        share = 1.0 if self.is_poisson else 1 / (1 + odds)
        expected = (self.weights + shape) * odds * share
        return self.design.response - expected, expected * share

    def empirical(self) -> Array:
        """Each row's own estimate of η."""
        y = self.design.response + 0.5
        return np.log(y / (self.trials + 1 - y) if self.design.family == "binomial" else y)

    def informative(self) -> list[Array]:
        """For each term, the groups whose counts are neither all zero nor all full."""
        design, y = self.design, self.design.response
        room = self.trials - y if design.family == "binomial" else np.ones(len(y))
        return [
            (np.bincount(codes, y, len(f.levels)) > 0)
            & (np.bincount(codes, room, len(f.levels)) > 0)
            for f, codes in zip(design.factors, design.codes, strict=True)
            for _ in f.terms
        ]
