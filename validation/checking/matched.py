"""Draws beside their places in the reference distribution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from veribayes.arrays import Array
from veribayes.errors import InputError


@dataclass(frozen=True, eq=False)
class Matched:
    """The checked elements of a variable: draws `x` and uniforms `u`, by chain, draw and element.

    `independent` says that, under a right sampler, these uniforms are independent of each other
    and of those of every other variable so marked. `marginal`, where known, takes an element's
    number and points, and gives its marginal CDF there.
    """

    name: str
    labels: Sequence[Any]
    total: int
    given: tuple[str, ...]
    independent: bool
    x: Array
    u: Array
    marginal: Callable[[int, Array], Array] | None

    def __getstate__(self) -> dict[str, Any]:
        # A CDF is often a lambda. Without it, plots show normal scores.
        return vars(self) | {"marginal": None}


def same_run(arrays: Mapping[str, Array]) -> None:
    (first, values), *others = arrays.items()
    for other, more in others:
        if more.shape[:2] != values.shape[:2]:
            raise InputError(
                f"Every variable needs the same chains and draws, but {first} has "
                f"{values.shape[:2]} and {other} has {more.shape[:2]}."
            )


def listed(names: Any, most: int = 8) -> str:
    names = list(map(str, names))
    return ", ".join(names[:most]) + ", ..." * (len(names) > most) or "nothing"
