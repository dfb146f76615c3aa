"""Draws beside their normal scores under a reference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from veribayes.analytic.marginal import element_name
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.validation.draws.arrays import Sample
from veribayes.validation.scoring.rounding import coarseness
from veribayes.validation.scoring.uniforms import Function


class Scores(NamedTuple):
    """What the tests need of some elements, which lie along the first axis of each array.

    Attributes
    ----------
    z
        By element, chain and draw: N(0, 1) under a right sampler, and NaN for an impossible draw.
    heavy
        For the lower and the upper tail: 0 if it is like a normal's, and up to 1 if heavier.
    rounding
        How coarsely the draws were rounded, in their own sds.
    error
        Of the reference's CDF.
    """

    z: Array
    heavy: Array
    rounding: Array
    error: Array

    @classmethod
    def of(cls, x: Array, z: Array, error: float = 0.0, *, discrete: bool = False) -> Self:
        """From draws and their scores, both shaped (chain, draw, element)."""
        count = x.shape[-1]
        z = np.ascontiguousarray(np.moveaxis(z, -1, 0), dtype=np.float32)
        heavy = _tail_weight(x.reshape(-1, count).T, z.reshape(count, -1))
        return cls(z, heavy, np.zeros(count) if discrete else coarseness(x), np.full(count, error))

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Curves(NamedTuple):
    """One element's marginal distribution."""

    cdf: Function
    ppf: Function | None


@dataclass(frozen=True, eq=False)
class Matched:
    """The checked elements of a variable.

    Attributes
    ----------
    total
        How many elements the reference has.
    given
        The variables on which the scores are conditional.
    independent
        Under a right sampler, these scores are independent of each other, and of those of every
        other variable so marked.
    sample, columns
        All the variable's draws, and where the checked elements stand among them.
    marginal
        Where it is known, takes the number of a checked element.
    """

    name: str
    labels: Sequence[object]
    total: int
    given: tuple[str, ...]
    independent: bool
    scores: Scores
    sample: Sample
    columns: Array
    marginal: Callable[[int], Curves] | None

    @property
    def names(self) -> list[str]:
        return [element_name(self.name, label) for label in self.labels]

    def draws(self, element: int) -> Array:
        """Of a checked element, by chain and draw."""
        return self.sample.elements(self.columns[[element]])[..., 0].astype(float)

    def uniforms(self, element: int) -> Array:
        """Those draws' places in the reference distribution."""
        return np.asarray(special.ndtr(self.scores.z[element].astype(float)))

    def __getstate__(self) -> dict[str, object]:
        # A CDF is often a lambda. Without it, plots show normal scores.
        return vars(self) | {"marginal": None}


def each_element(matched: Sequence[Matched]) -> list[tuple[Matched, int]]:
    """For each column of the joined scores, its variable and its number there."""
    return [(variable, k) for variable in matched for k in range(len(variable.labels))]


def same_run(samples: Mapping[str, Sample]) -> None:
    (first, sample), *others = samples.items()
    for other, more in others:
        if more.values.shape[:2] != sample.values.shape[:2]:
            raise InputError(
                f"Every variable needs the same chains and draws, but {first} has "
                f"{sample.values.shape[:2]} and {other} has {more.values.shape[:2]}."
            )


def _tail_weight(x: Array, z: Array) -> Array:
    """Compare how far each row of draws stretches per unit of score to its 1% and 16% points.

    An exponential tail stretches 1.46 times as far. The draws' own error cancels in that ratio.
    """
    ranks = (np.array([0.01, 0.16, 0.5, 0.84, 0.99]) * x.shape[1]).astype(int)
    x, z = (np.sort(values, axis=1)[:, ranks].astype(float) for values in (x, z))
    with np.errstate(all="ignore"):
        slopes = (x - x[:, [2]]) / (z - z[:, [2]])
        stretch = slopes[:, [0, 4]] / slopes[:, [1, 3]]
    return np.asarray(np.nan_to_num((stretch - 1.15) / 0.3).clip(0, 1))
