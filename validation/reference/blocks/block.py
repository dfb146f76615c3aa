"""What every kind of inner block offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.arrays import Array
from veribayes.validation.reference.problem import RowFunction


@dataclass(frozen=True, eq=False)
class Conditionals(ABC):
    """Approximations to the inner block's distribution at some outer points.

    `modes`, `heights` (the log density there) and `pivots` (the diagonal of the precision's
    Cholesky factor) have a row for each point, which is NaN where no mode was found.
    """

    modes: Array
    heights: Array
    pivots: Array

    @property
    def laplace(self) -> Array:
        """Laplace's approximation to the log of the block's integral."""
        return np.asarray(self.heights + (LOG_2PI / 2 - np.log(self.pivots)).sum(axis=1))

    @abstractmethod
    def draws(self, uniforms: Array) -> tuple[Array, Array]:
        """Draws from uniforms shaped (point, draw, coordinate), and their log densities."""

    @abstractmethod
    def scores(self, inner: Array) -> Array:
        """The normal scores of one inner value at each point: the inverse of `draws`."""


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """The coordinates `inner` of a density. Searches start at `origin`, in steps of `scales`."""

    with_gradient: RowFunction
    inner: Array
    origin: Array
    scales: Array

    method: ClassVar[str]  # how it is integrated out
    is_gaussian: ClassVar[bool] = False

    @cached_property
    def outer(self) -> Array:
        return np.setdiff1d(np.arange(len(self.origin)), self.inner)

    @property
    @abstractmethod
    def gradients(self) -> int:
        """About how many gradients the conditional at one point takes."""

    @abstractmethod
    def given(self, outer: Array, tolerance: float) -> Conditionals:
        """At outer points, with the modes found to about `tolerance` sds."""

    def positions(self, outer: Array, inner: Array) -> Array:
        """From outer points, and inner values shaped (point, ..., coordinate)."""
        positions = np.empty((*inner.shape[:-1], len(self.origin)))
        positions[..., self.inner] = inner
        positions[..., self.outer] = np.expand_dims(outer, tuple(range(1, inner.ndim - 1)))
        return positions

    def evaluate(self, outer: Array, inner: Array) -> tuple[Array, Array]:
        """The log density, and its gradient in the inner coordinates."""
        rows = self.with_gradient(self.positions(outer, inner).reshape(-1, len(self.origin)))
        return rows[:, 0].reshape(inner.shape[:-1]), rows[:, 1 + self.inner].reshape(inner.shape)

    def anchored(self, outer: Array) -> Self:
        """Starting from the mode at this outer point, where there is one."""
        there = self.given(outer[None], 1e-3)
        if not np.isfinite(there.laplace[0]):
            return self
        origin = self.positions(outer[None], there.modes)[0]
        return replace(self, origin=origin, scales=1 / there.pivots[0])
