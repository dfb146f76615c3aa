"""The choices that settle what a file leaves open."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal, Self, TypedDict

from veribayes.errors import InputError
from veribayes.inputs import choice

DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class FileOptions(TypedDict, total=False):
    """The `Settings` that a function takes as keywords."""

    sheet: str | None
    delimiter: str | None
    decimal: str | None
    encoding: str | None
    event: str | None
    na: str | float | Sequence[str | float]
    missing: Literal["raise", "drop", "keep"]
    totals: Literal["check", "drop", "keep"]
    similar_labels: Literal["raise", "merge", "keep"]
    infinite: Literal["raise", "keep"]


@dataclass(frozen=True)
class Settings:
    """How to read a table. What is None is taken from the file."""

    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    control: str | None = None
    event: str | None = None
    na: Sequence[str] = ()
    missing: Literal["raise", "drop", "keep"] = "raise"
    totals: Literal["check", "drop", "keep"] = "check"
    similar_labels: Literal["raise", "merge", "keep"] = "raise"
    infinite: Literal["raise", "keep"] = "raise"

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Self:
        """From a user's keywords, each of which must be a setting."""
        for name in given:
            choice("A setting", name, [field.name for field in fields(cls)])
        make: Callable[..., Self] = cls
        return make(**given)

    @classmethod
    def taken_from(cls, given: dict[str, object]) -> Self:
        """From those of a user's keywords that are settings, which are removed from `given`."""
        return cls.of({f.name: given.pop(f.name) for f in fields(cls) if f.name in given})

    def __post_init__(self) -> None:
        choice("decimal", self.decimal, (None, ".", ","))
        choice("missing", self.missing, ("raise", "drop", "keep"))
        choice("infinite", self.infinite, ("raise", "keep"))
        choice("totals", self.totals, ("check", "drop", "keep"))
        choice("similar_labels", self.similar_labels, ("raise", "merge", "keep"))
        marks = self.na if isinstance(self.na, list | tuple | set) else [self.na]
        object.__setattr__(self, "na", tuple(str(mark) for mark in marks if mark is not None))
        if self.event is not None:
            object.__setattr__(self, "event", str(self.event))
        if self.delimiter is not None:
            delimiter = DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
                raise InputError(
                    f"delimiter must be one character, 'tab' or 'space', not {delimiter!r}."
                )
            object.__setattr__(self, "delimiter", delimiter)
        try:
            "x".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"{self.encoding!r} is no known encoding. Try cp1252, cp1251, gbk or shift_jis."
            ) from None
