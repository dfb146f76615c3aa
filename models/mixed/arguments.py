"""A regression's priors as arguments of a form: numbers, and as little structure as can be."""

from typing import NamedTuple, Self

import numpy as np

from veribayes import priors
from veribayes.analytic.mixed.design import Priors
from veribayes.arrays import Tensor


class Coefficients(NamedTuple):
    """Normal priors on the elements `at` of `combinations @ beta`. The others are flat."""

    means: Tensor
    sds: Tensor
    at: Tensor
    combinations: Tensor | None
    proper: bool

    @classmethod
    def of(cls, given: Priors) -> Self | None:
        normal = {k: p for k, p in enumerate(given.beta) if isinstance(p, priors.Normal)}
        means, sds = np.reshape([(p.mean, p.sd) for p in normal.values()], (-1, 2)).T
        combinations = None if given.centre is None else given.combinations
        proper = len(normal) == len(given.beta)
        return (
            cls(means, sds, np.array(list(normal), int), combinations, proper)
            if given.beta
            else None
        )


class Spreads(NamedTuple):
    """The sds `at` whose priors are of one family, which PyMC calls `family`."""

    family: str
    scales: Tensor
    at: Tensor

    @classmethod
    def of(cls, given: Priors) -> list[Self]:
        families = np.array([prior.in_pymc for prior in given.sd])
        scales = np.array([getattr(prior, "scale", 1.0) for prior in given.sd])
        return [
            cls(name, scales[families == name], np.flatnonzero(families == name))
            for name in sorted(set(families.tolist()))
        ]
