"""Posterior draws of a regression, carried to the rows: as linear predictors and as means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.mixed.design import Design, Factor, Family
from veribayes.analytic.mixed.families import observations
from veribayes.arrays import Array

type Values = Mapping[str, Array]  # by variable, with any leading axes

SAMPLES = 8  # of rows, each for a share of the draws, so that their errors cancel
MOST_CELLS = 4_000_000  # draws times rows, at once


def linear_predictor(design: Design, values: Values) -> Array:
    """With the rows on a last axis."""
    total = np.asarray(values["beta"] @ design.fixed.T)
    for factor, codes, slopes in zip(design.factors, design.codes, design.slopes, strict=True):
        for name, column in zip(factor.effects, slopes.T, strict=True):
            total += values[name][..., codes] * column
    return total if design.offset is None else total + design.offset


def link(family: Family, mean: Array) -> Array:
    if family == "normal":
        return mean
    if family == "binomial":
        return np.asarray(special.logit(mean.clip(max=1 - 1e-15)))
    return np.asarray(np.log(mean))


def inverse_link(family: Family, eta: Array) -> Array:
    """The mean outcome, or the probability."""
    if family == "normal":
        return eta
    with np.errstate(over="ignore"):
        return np.asarray(special.expit(eta) if family == "binomial" else np.exp(eta))


def _slope(family: Family, mean: Array) -> Array:
    """The derivative of `inverse_link`, where its value is `mean`."""
    if family == "normal":
        return np.ones_like(mean)
    return mean * (1 - mean) if family == "binomial" else mean


def outcomes(design: Design, values: Values) -> Distribution:
    """The distribution of each row's outcome."""
    own = values.get("sigma", values.get("dispersion"))
    scale = design.se if own is None else np.asarray(own)[..., None]
    return observations(design.family, linear_predictor(design, values), scale, design.trials)


def correlation_matrices(factors: Sequence[Factor], pairs: Array) -> list[Array]:
    """Each factor's, from values of `correlation`."""
    matrices, each = [], iter(np.moveaxis(pairs, -1, 0))
    for factor in factors:
        matrices.append(np.tile(np.eye(len(factor.terms)), (*pairs.shape[:-1], 1, 1)))
        for i, j in factor.pairs:
            matrices[-1][..., i, j] = matrices[-1][..., j, i] = next(each)
    return matrices


def some_rows(design: Design, index: Array | slice) -> Design:
    def part(values: Array | None) -> Array | None:
        return None if values is None else values[index]

    return replace(
        design,
        response=design.response[index],
        fixed=design.fixed[index],
        codes=tuple(codes[index] for codes in design.codes),
        slopes=tuple(slopes[index] for slopes in design.slopes),
        offset=part(design.offset),
        trials=part(design.trials),
        se=part(design.se),
    )


@dataclass(frozen=True, eq=False)
class Drawn:
    """Independent draws of every variable, along each array's first axis."""

    values: Values

    def __len__(self) -> int:
        return len(self.values["beta"])

    @cached_property
    def means(self) -> dict[str, Array]:
        return {name: values.mean(0) for name, values in self.values.items()}

    def first(self, count: int) -> dict[str, Array]:
        return {name: values[:count] for name, values in self.values.items()}

    def batches(self, rows: int, cells: int = MOST_CELLS) -> list[slice]:
        """Runs of rows that fit in memory with every draw."""
        size = max(cells // len(self), 1)
        return [slice(start, start + size) for start in range(0, rows, size)]

    def with_new_groups(self, design: Design, rng: np.random.Generator) -> "Drawn":
        """With effects from their population for the groups of `design` that were not fitted."""
        values, first = dict(self.values), 0
        pairs = values.get("correlation", np.empty((len(self), 0)))
        matrices = correlation_matrices(design.factors, pairs)
        for factor, matrix in zip(design.factors, matrices, strict=True):
            size, new = len(factor.terms), len(factor.levels) - values[factor.effects[0]].shape[1]
            if new:
                root = np.linalg.cholesky(matrix + 1e-12 * np.eye(size))
                effects = root @ rng.standard_normal((len(self), size, new))
                effects *= values["sd"][:, first : first + size, None]
                for at, name in enumerate(factor.effects):
                    values[name] = np.hstack([values[name], effects[:, at]])
            first += size
        return Drawn(values)

    def with_centred_slopes(self, design: Design) -> "Drawn":
        """With each slope's effects averaging zero over the rows, as they do in the population."""
        values = dict(self.values)
        for factor, codes in zip(design.factors, design.codes, strict=True):
            shares = np.bincount(codes) / len(codes)
            for term, name in zip(factor.terms, factor.effects, strict=True):
                if term != "1":
                    values[name] = values[name] - (values[name] @ shares)[:, None]
        return Drawn(values)

    def average(self, design: Design, weights: Array) -> Array:
        """By draw, the mean outcome over the rows, with `weights` that sum to one.

        The part that is linear in the variables is summed over every row. What the link's
        curvature adds is small when rows are many, and then comes from samples of them.
        """
        eta = linear_predictor(design, self.means)
        mean = inverse_link(design.family, eta)
        slope = _slope(design.family, mean)
        linear = self._weighted_sum(design, weights * slope)
        average = weights @ mean + linear - linear.mean()
        if design.family == "normal":
            return np.asarray(average)
        most = 2 * MOST_CELLS // len(self)
        order = eta.argsort()
        at, shares, below = order, weights[order], weights[order].cumsum()
        for k, draws in enumerate(np.array_split(np.arange(len(self)), SAMPLES)):
            if len(eta) > most:  # evenly spaced in their predictions
                at = order[below.searchsorted((np.arange(most) + (k + 0.5) / SAMPLES) / most)]
                shares = np.full(most, 1 / most)
            values = {name: each[draws] for name, each in self.values.items()}
            drawn = linear_predictor(some_rows(design, at), values)
            curved = inverse_link(design.family, drawn) - mean[at] - slope[at] * (drawn - eta[at])
            average[draws] += curved @ shares
        return np.asarray(average).clip(min=np.finfo(float).tiny)

    def _weighted_sum(self, design: Design, weights: Array) -> Array:
        """Of the rows' linear predictors without their offsets."""
        total = self.values["beta"] @ (weights @ design.fixed)
        for factor, codes, slopes in zip(design.factors, design.codes, design.slopes, strict=True):
            for name, column in zip(factor.effects, slopes.T, strict=True):
                by_group = np.bincount(codes, weights * column, len(factor.levels))
                total += self.values[name] @ by_group
        return np.asarray(total)
