"""What a ranking is made from: the groups' posterior, and each group's own data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.posterior import EVERY, Index, Posterior
from veribayes.arrays import Array


class Rankable(Protocol):
    """The posterior of a quantity that has an element for each group."""

    @property
    def name(self) -> str: ...

    @property
    def labels(self) -> pd.Index: ...

    def centres(self) -> Array: ...

    def quantiles(self, levels: Array) -> Array:
        """A row for each level."""

    def batches(self, draws: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
        """Joint draws, `size` rows at a time."""


@dataclass(frozen=True, eq=False)
class Effects:
    """The variable `name` of a posterior, whose elements are independent given earlier ones."""

    posterior: Posterior
    name: str

    @property
    def labels(self) -> pd.Index:
        return self.posterior.variables[self.name].labels

    def centres(self) -> Array:
        """Each group's posterior mean, or its median if it has no mean."""
        means = np.asarray(self.posterior[self.name].distribution.mean())
        if np.isfinite(means).all():
            return means
        return np.where(np.isfinite(means), means, self.quantiles(np.array([0.5]))[0])

    def quantiles(self, levels: Array) -> Array:
        return np.asarray(self.posterior[self.name].distribution.ppf(levels[:, None]))

    def batches(self, draws: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
        parents = self.parents(draws, rng)
        for start in range(0, draws, size):
            given = self.given({name: v[start : start + size] for name, v in parents.items()})
            yield given.sample(rng, (min(size, draws - start), len(self.labels)))

    def parents(self, draws: int, rng: np.random.Generator) -> dict[str, Array]:
        """Draws of the hyperparameters, given which the groups are independent."""
        names = list(self.posterior)
        return self.posterior.complete({}, names[: names.index(self.name)], rng, (draws,))

    def given(self, parents: dict[str, Array], index: Index = EVERY) -> Distribution:
        return self.posterior.factor(self.name, parents, index)


@dataclass(frozen=True, eq=False)
class DrawnEffects:
    """A posterior that is known by its joint draws: a row for each, and a column for each group."""

    values: Array
    name: str
    labels: pd.Index

    def centres(self) -> Array:
        return np.asarray(self.values.mean(axis=0))

    def quantiles(self, levels: Array) -> Array:
        return np.quantile(self.values, levels, axis=0)

    def batches(self, draws: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
        for start in range(0, draws, size):
            yield self.values[start : min(start + size, draws)]


@dataclass(frozen=True, eq=False)
class Records:
    """Each group's own data.

    Attributes
    ----------
    raw, se
        Its estimate without pooling or adjustment, and the standard error of that.
    size
        Its trials, exposure or rows, if it has such a thing.
    observed, expected
        Its events or its mean, and what an average group would have with the same cases.
    family
        How `observed` varies by chance: "binomial", "poisson" or "normal".
    dispersion
        For counts, their variance over the family's.
    """

    raw: Array
    se: Array
    size: Array | None = None
    observed: Array | None = None
    expected: Array | None = None
    family: str = "normal"
    dispersion: float = 1.0

    @classmethod
    def of_counts(
        cls,
        observed: Array,
        size: Array,
        family: str,
        expected: Array | None = None,
        dispersion: float = 1.0,
    ) -> "Records":
        """Without `expected`, every group is held to the overall rate."""
        known = np.where(size > 0, size, np.nan)
        if family == "binomial":
            adjusted = (observed + 1) / (known + 2)  # so that a rate of 0 or 1 has an error
            variance = adjusted * (1 - adjusted) / known
        else:
            variance = (observed + 0.5) / known**2
        expected = size * observed.sum() / max(size.sum(), 1e-300) if expected is None else expected
        se = np.sqrt(dispersion * variance)
        return cls(observed / known, se, size, observed, expected, family, dispersion)

    def columns(self) -> dict[str, Array]:
        """As a league table shows them."""
        named = {"size": self.size, "observed": self.observed, "expected": self.expected}
        columns = {name: column for name, column in named.items() if column is not None}
        if self.family != "normal":
            with np.errstate(divide="ignore", invalid="ignore"):
                columns["ratio"] = columns["observed"] / columns["expected"]
        return columns | {"raw": self.raw}
