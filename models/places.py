"""Where a model's rows stood in the user's file or table."""

from typing import NamedTuple

import numpy as np

from veribayes.arrays import Array


class Places(NamedTuple):
    """Numbers of rows or lines, from 1. They are held as runs, so an unbroken file needs just one.

    >>> Places.of(np.array([3, 4, 5, 8]), "line")
    Places(firsts=array([3, 8]), lengths=array([3, 1]), unit='line')
    """

    firsts: Array
    lengths: Array
    unit: str

    @classmethod
    def of(cls, numbers: Array, unit: str = "row") -> "Places":
        numbers = numbers.astype(np.int64, copy=False)
        starts = np.flatnonzero(np.diff(numbers, prepend=-1) != 1)
        return cls(numbers[starts], np.diff(starts, append=len(numbers)), unit)

    def numbers(self) -> Array:
        """One for each row."""
        offsets = self.firsts - (self.lengths.cumsum() - self.lengths)
        return np.asarray(offsets.repeat(self.lengths) + np.arange(self.lengths.sum()))
