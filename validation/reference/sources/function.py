"""A model that is given as a function, as Stan and NumPyro can give theirs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.distributions import Shape
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.validation.reference.problem import Part, Problem, labels_for, ranges

STARTS = 24


@dataclass(frozen=True)
class LogDensity:
    """A posterior, by its log density and gradient on unconstrained coordinates.

    Parameters
    ----------
    function
        Takes one vector, and returns the log density, up to a constant, and its gradient.
    shapes
        The shape of each variable, in the order in which they lie in the vector. A number is the
        length of one variable, x.
    constrain, unconstrain
        Where the draws are not the coordinates themselves: from the vector to the variables' values
        laid end to end, and back. The log density must include the Jacobian.
    dimension
        The length of the vector, if it is not the number of the variables' elements.

    Examples
    --------
    >>> density = LogDensity(lambda x: (-x @ x / 2, -x), {"mu": (), "theta": 3})
    >>> density.size
    4
    """

    function: Callable[[Array], tuple[ArrayLike, ArrayLike]]
    shapes: Mapping[str, int | Shape] | int
    _: KW_ONLY
    constrain: Callable[[Array], ArrayLike] | None = None
    unconstrain: Callable[[Array], ArrayLike] | None = None
    dimension: int | None = None

    def __post_init__(self) -> None:
        if (self.constrain is None) != (self.unconstrain is None):
            raise InputError("Give both constrain and unconstrain, or neither.")
        if not self.size:
            raise InputError("shapes must name at least one variable.")
        if self.dimension not in (None, self.size) and self.constrain is None:
            raise InputError(f"The variables have {self.size} elements, not {self.dimension}.")

    @property
    def variables(self) -> dict[str, Shape]:
        shapes = self.shapes if isinstance(self.shapes, Mapping) else {"x": self.shapes}
        return {
            name: tuple(inputs.whole(f"The shape of {name}", n, 1) for n in np.atleast_1d(shape))
            for name, shape in shapes.items()
        }

    @property
    def size(self) -> int:
        """The number of the variables' elements."""
        return sum(map(math.prod, self.variables.values()))


def function_problem(model: LogDensity, rng: np.random.Generator) -> Problem:
    dimension = model.dimension or model.size
    groups = ranges([math.prod(shape) for shape in model.variables.values()])
    is_aligned = dimension == model.size
    free = [
        Part(name, labels_for(name, shape), coordinates=at if is_aligned else None)
        for (name, shape), at in zip(model.variables.items(), groups, strict=True)
    ]
    starts = rng.normal(size=(STARTS, dimension)) * np.geomspace(0.1, 10, STARTS)[:, None]
    _try_out(model, starts[0])
    with_gradient = partial(_by_row, partial(_joined, model.function), dimension + 1)
    return Problem(
        free=free,
        derived=[],
        with_gradient=with_gradient,
        log_density=with_gradient,
        constrain=partial(_by_row, model.constrain or np.asarray, model.size),
        unconstrain=partial(_by_row, model.unconstrain or np.asarray, dimension),
        derive=np.asarray,
        starts=starts,
        groups=groups if is_aligned and len(groups) > 1 else None,
        unbounded=np.ones(dimension, bool),
        improper=np.zeros(dimension, bool),
        is_surely_proper=False,
        has_evidence=False,
        is_thread_safe=False,
        work=10_000 + dimension,
    )


def _try_out(model: LogDensity, position: Array) -> None:
    """Later errors are taken for points without a density, so mistakes must show here."""
    returned = model.function(position.copy())
    if not isinstance(returned, tuple | list) or list(map(np.size, returned)) != [1, len(position)]:
        raise InputError(
            f"The function must return the log density and its gradient of length {len(position)}."
        )
    if np.asarray(returned[1]).dtype == np.float32:
        raise InputError(
            "The function works in single precision, which is too coarse. With JAX, first call "
            'jax.config.update("jax_enable_x64", True).'
        )
    if model.constrain and model.unconstrain:
        values = np.ravel(model.constrain(position.copy()))
        if values.size != model.size:
            raise InputError(f"constrain gives {values.size} values, but shapes has {model.size}.")
        if not np.allclose(model.unconstrain(values), position, atol=1e-6):
            raise InputError("unconstrain must undo constrain, but does not.")


def _joined(function: Callable[[Array], tuple[ArrayLike, ArrayLike]], position: Array) -> Array:
    return np.append(*function(position))


def _by_row(function: Callable[[Array], ArrayLike], width: int, rows: Array) -> Array:
    values = np.full((len(rows), width), np.nan)
    with np.errstate(all="ignore"):
        for k, row in enumerate(rows.copy()):
            try:
                values[k] = function(row)
            except (ArithmeticError, ValueError, RuntimeError):  # as Stan rejects a point
                continue
    return values
