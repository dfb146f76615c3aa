"""Type names shared by the whole package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Seed = int | np.random.Generator | None
type Tensor = Any  # a PyTensor variable or a number in its place: PyTensor is not typed
# A float, an array or a DataArray, as the shape and the labels of the input decide. A union would
# make every caller test which it got.
type Numeric = Any
type Arguments = dict[str, Any]  # on their way to a function that is chosen later, and checks them
