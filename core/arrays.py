"""Type names shared by the whole package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Seed = int | np.random.Generator | None
type Tensor = Any  # a PyTensor variable or a number in its place: PyTensor is not typed
