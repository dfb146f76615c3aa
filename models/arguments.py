"""How a model declares its arguments: as dataclass fields that say what each one is."""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, field
from typing import Any, Literal, Protocol

import pandas as pd

from veribayes.arrays import Array
from veribayes.priors import Prior, PriorLike

type Kind = Literal["numbers", "counts", "flags", "arms", "labels"]
type Column = Iterable[object] | float  # a list, an array, a pandas or Polars column, or one value


class Argument[Given, Clean](Protocol):
    """For type checkers: a user passes a `Given`, and the model holds it as a `Clean`."""

    def __get__(self, model: object, owner: type) -> Clean: ...

    def __set__(self, model: object, value: Given) -> None: ...


type Numbers = Argument[Column, Array]
type DefaultedNumbers = Argument[Column | None, Array]  # the model fills in what is left out
type OptionalNumbers = Argument[Column | None, Array | None]
type Labels = Argument[Column | None, pd.Index]  # one for each row
type Groups = Argument[Column | None, pd.Categorical]  # shared by several rows
type PriorOf[P] = Argument[PriorLike | None, P]


# These return `Any` because `dataclasses.field` does: the annotation beside each gives the type.
def column(kind: Kind, about: str, default: object = MISSING, *, several: bool = False) -> Any:
    """An argument that holds data: on the command line, the name of a column (or of `several`)."""
    return field(default=default, metadata={"kind": kind, "about": about, "several": several})


def option(default: object, about: str, *, kw_only: bool = True) -> Any:
    """An argument that holds a number or a choice."""
    return field(default=default, kw_only=kw_only, metadata={"about": about})


def prior_option(
    default: str | None, about: str, *families: type[Prior], named: Mapping[str, Prior] = {}
) -> Any:
    """An argument that holds a prior of one of `families`, or one of those `named`.

    With a default of None, the model's `_clean` chooses one for the data.
    """
    metadata = {"about": about, "families": families, "named": named}
    return field(default=default, kw_only=True, metadata=metadata)
