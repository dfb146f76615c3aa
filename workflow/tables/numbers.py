"""Numbers as people write them: 1,234.5 and 1.234,5, 12% and $5."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from veribayes.errors import Option, Part
from veribayes.workflow.tables.labels import is_missing

UNITS = "%$€£¥₹"
LOOK_ALIKES = dict(zip("−–－０１２３４５６７８９．，％", "---0123456789.,%", strict=True))
EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
NUMBER = r"^[\s+−$€£¥₹-]*[0-9.,][0-9\s.,'’]*(?:[eE][+-]?[0-9]+)?[\s%$€£¥₹]*$"
CODE = r"^ *0[0-9]|^[0-9]{16,}$|^[0-9]+\.[0-9]{1,2}\.[0-9]"  # 007, a serial number, 1.2.2024
NOT_AT_RANDOM = (
    "Values that were hidden for being small are not missing at random: without them, the answer "
    "is too high."
)
ONLY_A_POINT = r"\.(?:[0-9]{1,2}|[0-9]{4,})$"


@dataclass(frozen=True)
class NumberStyle:
    """How one column writes its numbers. `decimal` is None where the file leaves it open."""

    decimal: str | None
    unit: str = ""
    counts: bool = False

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

    def is_plain(self, cells: pl.Series) -> bool:
        """Whether text in this style can be parsed as programs write numbers."""
        return (
            self.decimal == "." and not self.unit and cells.dtype == pl.String and is_plain(cells)
        )

    def objection(self, unread: pl.Series) -> list[Part]:
        """Why the first of some cells cannot be read, to follow "has <cell> on line 5"."""
        cell, bare = unread.head(1), _bare(unread.head(1))
        if self.decimal is None and bare.str.contains(EITHER_WAY)[0]:
            whole, mark, part = bare[0][:-4], bare[0][-4], bare[0][-3:]
            return [
                f", which can mean {whole}{part} or {float(f'{whole}.{part}')}. Give ",
                Option("decimal", "," if mark == "." else "."),
                " for the first, or ",
                Option("decimal", mark),
                " for the second.",
            ]
        if bare.str.contains(_pattern(self.decimal or "."))[0]:
            if self.counts:
                return [", but must hold counts (0, 1, 2...), which have no unit."]
            return [f", while the column begins with numbers in {self.unit or 'no unit'}."]
        if marks := decimal_evidence(cell):
            return [". Give ", Option("decimal", marks[0]), " if the whole file has that mark."]
        texts = unread.str.strip_chars().str.head(60).unique(maintain_order=True).head(6)
        return [
            ", which is not a number. To leave out rows whose value is missing or hidden, give ",
            Option("na", texts.to_list()),
            " with ",
            Option("missing", "drop"),
            f". {NOT_AT_RANDOM}",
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
        return NumberStyle(".", "", counts)
    numeric = column.filter(column.str.contains(r"[0-9]"))
    unit = _units(numeric.head(1))[0] if len(numeric) and not counts else ""
    if decimal := given or next(iter(decimal_evidence(column)), None):
        return NumberStyle(decimal, unit, counts)
    bare = _bare(column)
    doubtful = set(bare.filter(bare.str.contains(EITHER_WAY)).str.slice(-4, 1))
    if not doubtful:
        return NumberStyle("." if usual == "." else None, unit, counts)
    elsewhere = of_table()
    if len(elsewhere) == 1 and elsewhere in (doubtful, {usual}):
        return NumberStyle(next(iter(elsewhere)), unit, counts)
    # Where decimal points are usual, 1.234 is a plain number and 1,234 a plain count.
    plain = doubtful == {","} if counts else doubtful == {"."} and not _looks_grouped(bare)
    return NumberStyle("." if plain and not elsewhere and usual == "." else None, unit, counts)


def holds_numbers(cells: pl.Series) -> bool:
    """Whether a column holds quantities: most of its cells are numbers, and none is a code."""
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric()
    if cells.str.contains(CODE).any():
        return False
    if is_plain(cells):
        return True
    text = cells.filter(~is_missing(cells))
    return 2 * text.str.contains(NUMBER).sum() > len(text)


def is_plain(cells: pl.Series) -> bool:
    """Whether all cells are numbers as programs write them, which is quick to find out."""
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def decimal_evidence(cells: pl.Series) -> list[str]:
    """The decimal marks that some cell cannot be read without, the more frequent first."""
    bare = _bare(cells)
    point, comma = (bare.str.contains(_pattern(mark)) for mark in ".,")
    votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return sorted((mark for mark in votes if votes[mark]), key=lambda mark: -votes[mark])


def _looks_grouped(bare: pl.Series) -> bool:
    """Whether numbers like 1.200 stand beside whole ones like 950, as if they were thousands."""
    whole = bare.filter(bare.str.contains(r"^[+-]?[1-9][0-9]*$")).cast(pl.Float64).abs()
    dotted = bare.filter(bare.str.contains(EITHER_WAY))
    if not len(whole) or (whole >= 1000).any():
        return False
    # Whatever writes 950 for 950.000 would write 1.2 for 1.200.
    much_larger = (whole >= 10 * dotted.cast(pl.Float64).abs().sort()[0]).any()
    return much_larger or dotted.str.ends_with("0").any()


def _pattern(decimal: str) -> str:
    between = rf"[{'.' if decimal == ',' else ','}\s'’]"
    western = rf"[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+"
    indian = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    grouped = f"{western}|{indian}" if decimal == "." else western
    digits = rf"(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"^[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?$"


def _bare(cells: pl.Series) -> pl.Series:
    signed = cells.str.strip_chars().str.replace_many(LOOK_ALIKES)
    return signed.str.replace(rf"^([+-]?)[{UNITS}]\s*|\s*[{UNITS}]$", "${1}")


def _units(cells: pl.Series) -> pl.Series:
    return cells.str.extract(f"[{UNITS}]", 0).fill_null("")
