"""What veribayes raises and warns."""

import shlex
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """An argument in a message, which Python and the command line each spell in their own way.

    >>> way_out = Option("similar_labels", "merge")
    >>> print(way_out, "or", way_out.flag())
    similar_labels="merge" or --similar-labels merge
    """

    name: str
    value: object = ...

    def __str__(self) -> str:
        if self.value is ...:
            return f"{self.name}=..."
        plain = isinstance(self.value, str) and '"' not in self.value
        return f'{self.name}="{self.value}"' if plain else f"{self.name}={self.value!r}"

    def flag(self) -> str:
        flag = f"--{self.name.replace('_', '-')}"
        if self.value is False:
            return flag.replace("--", "--no-")
        if self.value is ... or self.value is True:
            return flag
        values = self.value if isinstance(self.value, list) else [self.value]
        return f"{flag} {shlex.join(map(str, values))}"


@dataclass(frozen=True)
class Row:
    """A row in a message, counted from 1. Whoever read the rows can name its place in the file."""

    number: int

    def __str__(self) -> str:
        return f"in row {self.number}"


type Part = str | Option | Row


class Message(Exception):
    """Text in `parts`, so that nobody has to parse it, about the input called `argument`.

    >>> error = InputError("x is missing ", Row(2), ". Give ", Option("missing", "drop"), ".")
    >>> print(error)
    x is missing in row 2. Give missing="drop".
    >>> error.row, error.options[0].name
    (2, 'missing')
    """

    def __init__(self, *parts: Part, argument: str | None = None) -> None:
        self.argument = argument
        self.reword(*parts)

    @property
    def row(self) -> int | None:
        """The first row at fault, among those that were passed in."""
        return next((part.number for part in self.parts if isinstance(part, Row)), None)

    @property
    def options(self) -> list[Option]:
        """The arguments that the message names, most often as ways out."""
        return [part for part in self.parts if isinstance(part, Option)]

    def reword(self, *parts: Part) -> None:
        """Set the parts: a handler may put others in their place, and raise the error again."""
        self.parts, self.args = parts, ("".join(map(str, parts)),)


class InputError(Message, ValueError):
    """The data or an option cannot be used. The message names the cause and the fix."""


class RepeatedLabelError(InputError):
    """Two rows have one name, where each row must be a group of its own."""


class NotYesOrNoError(InputError):
    """A column of outcomes holds something other than yes and no."""


class InputWarning(Message, UserWarning):
    """The data were used, but with a guess or without some rows."""


class NumericalError(ArithmeticError):
    """An integral or an optimum could not be found. The fault is ours, not the input's."""


class ValidationWarning(UserWarning):
    """A fit's draws did not pass the check against the exact posterior."""
