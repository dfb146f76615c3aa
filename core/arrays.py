"""Type names shared by the whole package."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable
    from xarray import DataArray

type Array = NDArray[Any]  # of floats, integers or booleans
type Seed = int | np.random.Generator | None
type Tensor = TensorVariable  # or a constant in its place, which PyTensor converts
type Frozen = Any  # a distribution of scipy.stats with its parameters: SciPy has no types
type Numeric = float | Array | DataArray  # as the shape and the labels of the input decide
type Arguments = dict[str, Any]  # on their way to a function that is chosen later, and checks them
