"""Loops that NumPy cannot run quickly, as machine code that is kept between runs."""

from collections.abc import Callable
from typing import cast

import numba


def compiled[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Sums may be reordered, but infinities and NaNs keep their meaning."""
    options = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "nogil": True}
    return cast(Callable[P, R], numba.njit(cache=True, **options)(function))
