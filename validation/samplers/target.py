"""A posterior to try a sampler on."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array, Seed
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.models.forms import Form

if TYPE_CHECKING:
    import pymc as pm

    from veribayes.models.compiling.density import LogDensity

type Grade = Literal["easy", "medium", "hard"]
GRADES: tuple[Grade, ...] = ("easy", "medium", "hard")


@dataclass(eq=False, repr=False)
class Target:
    """A model's posterior in particular coordinates, as a PyMC model and as a plain log density.

    The plain density is of a vector of `dimension` unconstrained coordinates. It is compiled on
    first use, and kept on disk.

    Attributes
    ----------
    traits
        What makes it hard, such as "funnel".
    form
        The recipe of the PyMC model.
    gradients
        How many times `logp_and_grad` has been called.
    compile_seconds
        The time spent on compiling or loading the plain density, which no sampler is charged.

    Examples
    --------
    >>> from veribayes.validation import targets
    >>> coin = targets()["coin"]
    >>> height, slope = coin.logp_and_grad([0.0])
    >>> coin.dimension, slope, coin.constrain([0.0])
    (1, array([-3.]), {'theta': array(0.5)})
    """

    name: str
    grade: Grade
    traits: tuple[str, ...]
    model: Model
    form: Form
    gradients: int = field(default=0, init=False)
    compile_seconds: float = field(default=0.0, init=False)

    @property
    def exact(self) -> Posterior:
        """The exact posterior or, for a regression with several variances, its reference."""
        return self.model.exact()

    def to_pymc(self) -> "pm.Model":
        """A fresh PyMC model. Its value variables, laid end to end, are the plain coordinates."""
        if self.form.names:  # with inputs, its variables would have generic names
            return self.form.to_pymc()
        return self.form.with_inputs()[0]  # so that targets share PyTensor's cache

    @cached_property
    def dimension(self) -> int:
        return sum(variable.size for variable in self.exact.free.values())

    def logp(self, position: ArrayLike) -> float:
        """The log density up to a constant, with its Jacobian. Never NaN: -inf in its place."""
        return self._density(self._position(position))[0]

    def logp_and_grad(self, position: ArrayLike) -> tuple[float, Array]:
        """The log density and its gradient."""
        self.gradients += 1
        return self._density(self._position(position))

    def starts(self, chains: int = 4, seed: Seed = None) -> Array:
        """A starting point for each chain, uniform from -2 to 2 in every coordinate."""
        shape = inputs.whole("chains", chains, 1), self.dimension
        return inputs.generator(seed).uniform(-2, 2, shape)

    def constrain(self, positions: ArrayLike) -> dict[str, Array]:
        """The model's variables, by name, at positions shaped (..., dimension)."""
        positions = np.asarray(positions, dtype=float)
        if positions.shape[-1:] != (self.dimension,):
            raise InputError(
                f"Positions of {self.name} must have a last axis of {self.dimension}, "
                f"but have the shape {positions.shape}."
            )
        values = self.form.variables(self._density.expand(positions))
        return {name: values[name] for name in self.exact if name in values}

    def __repr__(self) -> str:
        return f"<Target {self.name}: {', '.join((self.grade, *self.traits))}>"

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_density"}

    @cached_property
    def _density(self) -> "LogDensity":
        started = time.perf_counter()
        from veribayes.models.compiling.density import LogDensity

        density = LogDensity(self.form)
        self.compile_seconds += time.perf_counter() - started
        return density

    def _position(self, position: ArrayLike) -> Array:
        if np.shape(position) != (self.dimension,):
            raise InputError(
                f"A position of {self.name} must have the shape ({self.dimension},), "
                f"not {np.shape(position)}."
            )
        return np.asarray(position, dtype=float)
