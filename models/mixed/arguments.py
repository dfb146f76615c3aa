"""A regression's priors as arguments of a form: numbers, and as little structure as can be."""

from typing import NamedTuple

from veribayes.arrays import Tensor


class Coefficients(NamedTuple):
    """Normal priors on the elements `at` of `combinations @ beta`. The others are flat."""

    means: Tensor
    sds: Tensor
    at: Tensor
    combinations: Tensor  # or None, for `beta` itself
    proper: bool


class Spreads(NamedTuple):
    """The sds `at` whose priors are of one family, which PyMC calls `family`."""

    family: str
    scales: Tensor
    at: Tensor
