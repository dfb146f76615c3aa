"""Loops that NumPy cannot run quickly, as machine code that is kept between runs."""

from collections.abc import Callable
from typing import cast

import numba

# Sums may be reordered, but infinities and NaNs keep their meaning.
OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "nogil": True}


def compiled[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    return cast(Callable[P, R], numba.njit(cache=True, **OPTIONS)(function))


def inlined[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A part of compiled loops, which a call would keep from being vectorised."""
    return cast(Callable[P, R], numba.njit(forceinline=True, **OPTIONS)(function))
