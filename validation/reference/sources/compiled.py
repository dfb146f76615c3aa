"""A PyTensor graph from one vector to another, compiled for many rows at a time."""

import threading
import uuid
import warnings
from collections.abc import Callable
from functools import lru_cache

import cloudpickle
import numba
import numpy as np
import pymc as pm
from pymc.pytensorf import compile as compile_graph

from veribayes.arrays import Array, Tensor

type Loop = Callable[[Array, Array], None]

_compiling = threading.Lock()


class Compiled:
    """Compiled when it is first called, and once in each process that it is sent to.

    With `is_hot` the loop over rows is compiled too, and lets go of Python's lock.
    """

    def __init__(self, vector: Tensor, output: Tensor, width: int, is_hot: bool = False) -> None:
        self.arguments = vector, output, width, is_hot
        self.width, self.key = width, uuid.uuid4().hex
        self._loop: Loop | None = None
        self._pickled: bytes | None = None

    def __call__(self, rows: Array) -> Array:
        values = np.full((len(rows), self.width), np.nan)
        self._compiled()(np.require(rows, float, ["C", "W"]), values)
        return values

    def __reduce__(self) -> tuple[Callable[[str, bytes], "Compiled"], tuple[str, bytes]]:
        self._pickled = self._pickled or cloudpickle.dumps(self.arguments)
        return _restored, (self.key, self._pickled)

    def _compiled(self) -> Loop:
        if self._loop is None:
            with _compiling:
                self._loop = self._loop or _compile(*self.arguments)
        return self._loop


@lru_cache(maxsize=8)
def _restored(key: str, pickled: bytes) -> Compiled:
    return Compiled(*cloudpickle.loads(pickled))


def _compile(vector: Tensor, output: Tensor, width: int, is_hot: bool) -> Loop:
    def loop(rows: Array, values: Array) -> None:
        for i in range(len(rows)):
            try:
                (row,) = evaluate(rows[i])
                for k in range(width):
                    values[i, k] = row[k]
            except Exception:  # such as a failed factorisation: the row stays NaN
                pass

    def plain_loop(rows: Array, values: Array) -> None:
        for i, row in enumerate(rows):
            try:
                (values[i],) = evaluate(row)
            except (ArithmeticError, ValueError, AssertionError):
                continue

    # In a model of its own, invalid parameters give -inf whatever model the caller is in.
    with warnings.catch_warnings(), pm.Model(model=None):
        warnings.simplefilter("ignore")
        function = compile_graph([vector], [output], mode="NUMBA", on_unused_input="ignore")
        evaluate = function.vm.jit_fn
        matrix = numba.float64[:, ::1]
        return numba.njit((matrix, matrix), nogil=True)(loop) if is_hot else plain_loop
