"""Numbers as people write them: 1,234.5 and 1.234,5, 12% and $5."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from veribayes.errors import Option, Part

UNITS = "%$€£¥₹"
EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
ONLY_A_POINT = r"\.(?:[0-9]{1,2}|[0-9]{4,})$"


@dataclass(frozen=True)
class NumberStyle:
    """How one column writes its numbers. `decimal` is None where the file leaves it open."""

    decimal: str | None
    unit: str

    def parse(self, cells: pl.Series) -> pl.Series:
        """The numbers in `cells`: null where one is not written in this style."""
        if self.decimal == "." and not self.unit:
            quick = cells.cast(pl.Float64, strict=False)
            if quick.null_count() == cells.null_count():
                return quick
        decimal, bare = self.decimal or ".", _bare(cells)
        fits = bare.str.contains(_pattern(decimal)) & (_units(cells) == self.unit)
        if self.decimal is None:
            fits &= ~bare.str.contains(EITHER_WAY)
        digits = bare.str.replace_all(rf"[^0-9eE+\-{decimal}]", "").str.replace(",", ".")
        values = pl.select(pl.when(fits).then(digits.cast(pl.Float64, strict=False))).to_series()
        return values / 100 if self.unit == "%" else values

    def objection(self, cell: str) -> list[Part]:
        """Why `cell` cannot be read, and the way out, to follow "is <cell> on line 5"."""
        cells = pl.Series([cell])
        bare = _bare(cells)
        if self.decimal is None and bare.str.contains(EITHER_WAY)[0]:
            whole, part = bare[0][:-4], bare[0][-3:]
            return [
                f", which can mean {whole}{part} or {float(f'{whole}.{part}')}. Say which mark "
                "stands before the decimals, with ",
                Option("decimal", "."),
                " or ",
                Option("decimal", ","),
                ".",
            ]
        if bare.str.contains(_pattern(self.decimal or "."))[0]:
            return [f", while the column begins with numbers in {self.unit or 'no unit'}."]
        if mark := next(iter(decimal_evidence(cells)), None):
            return [
                f". If {mark!r} marks the decimals throughout the file, give ",
                Option("decimal", mark),
                ".",
            ]
        return [
            ", which is not a number. If it marks a value as missing or hidden, declare it with ",
            Option("na", [cell.strip()[:60]]),
            " and leave such rows out with ",
            Option("missing", "drop"),
            ".",
        ]


def number_style(
    column: pl.Series,
    of_table: Callable[[], set[str]],
    *,
    given: str | None,
    usual: str,
    counts: bool,
) -> NumberStyle:
    """A column's style, from its first cells and from the rest of the table where they leave it.

    `of_table` gives the whole table's `decimal_evidence`, and `usual` is the decimal mark that goes
    with the file's delimiter.
    """
    if given is None and is_plain(column) and column.str.contains(ONLY_A_POINT).any():
        return NumberStyle(".", "")
    numeric = column.filter(column.str.contains(r"[0-9]"))
    unit = _units(numeric.head(1))[0] if len(numeric) else ""
    if decimal := given or next(iter(decimal_evidence(column)), None):
        return NumberStyle(decimal, unit)
    bare = _bare(column)
    doubtful = set(bare.filter(bare.str.contains(EITHER_WAY)).str.slice(-4, 1))
    if not doubtful:
        return NumberStyle("." if usual == "." else None, unit)
    elsewhere = of_table()
    if len(elsewhere) == 1 and elsewhere in (doubtful, {usual}):
        return NumberStyle(next(iter(elsewhere)), unit)
    # Where decimal points are usual, 1.234 is a plain number and 1,234 a plain count.
    plain = not elsewhere and usual == "." and doubtful == {"," if counts else "."}
    return NumberStyle("." if plain else None, unit)


def is_plain(cells: pl.Series) -> bool:
    """Whether all cells are numbers as programs write them, which is quick to find out."""
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def decimal_evidence(cells: pl.Series) -> list[str]:
    """The decimal marks that some cell cannot be read without, the more frequent first."""
    bare = _bare(cells)
    point, comma = (bare.str.contains(_pattern(mark)) for mark in ".,")
    votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return sorted((mark for mark in votes if votes[mark]), key=lambda mark: -votes[mark])


def _pattern(decimal: str) -> str:
    between = rf"[{'.' if decimal == ',' else ','}\s'’]"
    western = rf"[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+"
    indian = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    grouped = f"{western}|{indian}" if decimal == "." else western
    digits = rf"(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"^[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?$"


def _bare(cells: pl.Series) -> pl.Series:
    signed = cells.str.strip_chars().str.replace_all("[−–]", "-")
    return signed.str.replace(rf"^([+-]?)[{UNITS}]\s*|\s*[{UNITS}]$", "${1}")


def _units(cells: pl.Series) -> pl.Series:
    return cells.str.extract(f"[{UNITS}]", 0).fill_null("")
