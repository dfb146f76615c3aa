"""Variables that depend on each other, and so are drawn and tested together."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from veribayes.analytic.distributions import Shape
from veribayes.arrays import Array


class Joint(ABC):
    """The joint distribution of the variables `names`, given the earlier variables `given`.

    Values are arrays by name. They share their leading axes, such as chain and draw, and a
    variable with labels has one more, along which all its elements lie.
    """

    names: tuple[str, ...]
    given: tuple[str, ...] = ()

    @abstractmethod
    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        """A draw of `names` for each value of `given`, whose leading axes are `shape`."""


class ScoredJoint(Joint):
    """A joint distribution that is known exactly, such as a Gaussian block of effects."""

    error: float = 0.0  # a bound on the error in the mean of a score, where tables stand in

    @abstractmethod
    def scores(self, values: Mapping[str, Array]) -> dict[str, Array]:
        """Normal scores of `names`, each in the shape of its values; NaN for impossible values.

        Under the posterior they are N(0, I), and independent of `given`. Of a Gaussian block with
        the precision LLᵀ they are Lᵀ(u - mean).
        """


@dataclass(frozen=True, eq=False)
class WeightedPoints(Joint):
    """A joint distribution that is known by points, along each array's first axis, and weights."""

    values: Mapping[str, Array]
    weights: Array  # which sum to one

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.values)

    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        chosen = rng.choice(len(self.weights), shape, p=self.weights)
        return {name: points[chosen] for name, points in self.values.items()}
