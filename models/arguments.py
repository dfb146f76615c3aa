"""A model's arguments: dataclass fields that say what each one is, and are made clean once."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, MISSING, Field, dataclass, field, fields
from typing import Any, Literal, Protocol, Self

import pandas as pd

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.inputs import Missing
from veribayes.models.places import Places
from veribayes.priors import Prior, PriorLike, resolve

type Kind = Literal["numbers", "counts", "flags", "arms", "labels"]
type Clean = dict[str, object]  # clean values, by argument
type Column = Iterable[object] | float  # a list, an array, a pandas or Polars column, or one value


class Argument[Given, Held](Protocol):
    """For type checkers: a user passes a `Given`, and the model holds it as a `Held`."""

    def __get__(self, model: object, owner: type) -> Held: ...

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


@dataclass(frozen=True, eq=False, repr=False)
class Declared:
    """The part of `Model` that holds its arguments, and knows where its rows came from."""

    _: KW_ONLY
    missing: Missing = "raise"
    dropped: int = field(default=0, init=False)
    column_names: Mapping[str, str] = field(default_factory=dict, init=False)
    places: Places | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        for argument in fields(self):
            name, given = argument.name, getattr(self, argument.name)
            left_to_the_data = given is None and argument.default is None
            if "families" in argument.metadata and not left_to_the_data:
                families, named = argument.metadata["families"], argument.metadata["named"]
                self._set(**{name: resolve(name, given, families, named)})
        self._set(**self._clean())
        self._check()

    def _clean(self) -> Clean:
        """The clean values of the arguments. Those declared with `prior_option` are so already."""
        return {}

    def _check(self) -> None:
        """Raise if the clean arguments, taken together, have no posterior."""

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, object]) -> Self:
        """For a caller that learns the arguments' names only as it runs."""
        make: Callable[..., Self] = cls
        return make(**arguments)

    @classmethod
    def declared(cls) -> list[Field[object]]:
        """The arguments that a command takes, in the order of the class's signature."""
        return sorted((f for f in fields(cls) if f.metadata), key=lambda f: bool(f.kw_only))

    @classmethod
    def column_kinds(cls) -> dict[str, Kind]:
        """The arguments that hold data, and what each holds."""
        return {f.name: f.metadata["kind"] for f in fields(cls) if "kind" in f.metadata}

    def arguments(self) -> Clean:
        """The clean arguments, from which the class makes this model again."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init}

    def options(self) -> dict[str, object]:
        """The arguments that are not data: priors, known values and choices."""
        chosen = (f for f in fields(self) if f.metadata and "kind" not in f.metadata)
        return {f.name: getattr(self, f.name) for f in chosen}

    def with_rows(self, rows: Array | slice) -> Self:
        """The same model, with the same priors, of some of its rows."""
        columns = {name: getattr(self, name) for name in self.column_kinds()}
        chosen = {name: data[rows] for name, data in columns.items() if data is not None}
        return self.from_arguments(self.arguments() | chosen)

    def with_source(
        self, column_names: Mapping[str, str], dropped: int, places: Places | None = None
    ) -> Self:
        """This model, knowing what a reader of its table knows of the columns and the rows."""
        twin = copy.copy(self)
        twin._set(column_names=dict(column_names), dropped=dropped, places=places)
        return twin

    def __repr__(self) -> str:
        shown = (
            f"{name}={_brief(value)}"
            for name, value in self.arguments().items()
            if value is not None and name != "missing"
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _columns(self, *names: str) -> inputs.Columns:
        """The data arguments called `names`, without the rows that are to be dropped."""
        given = {name: getattr(self, name) for name in names}
        data = inputs.Columns(self.missing, **given)
        titles = titles_of(given)
        self._set(dropped=data.dropped, column_names=titles, places=Places.of(data.row_numbers))
        return data

    def _set(self, **values: object) -> None:
        """For use while the model is being made: it is frozen to all else."""
        vars(self).update(values)


def titles_of(columns: Mapping[str, object]) -> dict[str, str]:
    """By argument, the name of each pandas or Polars column that has one."""
    titles = {name: getattr(values, "name", None) for name, values in columns.items()}
    return {name: title for name, title in titles.items() if title and isinstance(title, str)}


def _brief(value: object) -> str:
    if isinstance(value, Prior):
        return repr(str(value))
    shape = getattr(value, "shape", ())
    return f"<{shape[0]:,} rows>" if shape else repr(value)
