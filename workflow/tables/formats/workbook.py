"""A sheet of an Excel or OpenDocument file."""

import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import polars as pl

from veribayes.display.words import in_quotes
from veribayes.errors import InputError, Option
from veribayes.workflow.tables import header
from veribayes.workflow.tables.formats.source import Needs, Source, text_batch, without_empty_rows
from veribayes.workflow.tables.numbers import decimal_evidence
from veribayes.workflow.tables.settings import Settings

OPEN_DOCUMENT = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    """A cell that is merged over the rows from `first` to `last`, counted from 0."""

    column: int
    first: int
    last: int


class Sheet(NamedTuple):
    rows: list[list[object]]
    merges: list[Merge]


class Workbook(Source):
    """The sheet that was named, or the only one that has the wanted columns."""

    def __init__(self, path: Path, wanted: Collection[str], settings: Settings) -> None:
        sheets = _sheets(path, settings.sheet)
        tops = {
            name: [[_text(cell, ".") for cell in row] for row in sheet.rows[: header.SEARCHED_ROWS]]
            for name, sheet in sheets.items()
        }
        headers = {name: header.find_header(top, wanted) for name, top in tops.items()}
        found = {name: header.matches(tops[name][at], wanted) for name, at in headers.items()}
        chosen, *rivals = (name for name in found if found[name] == max(found.values()))
        if rivals:
            names = in_quotes([chosen, *rivals])
            raise InputError(
                f"The workbook has the sheets {names}. Choose one, as in ",
                Option("sheet", chosen),
                ".",
            )
        self.names = [name.strip() for name in tops[chosen][headers[chosen]]]
        self._sheet, self._start = sheets[chosen], headers[chosen] + 1
        # Stored numbers are written with the decimal mark of those that were typed as text.
        typed = [c for row in self._sheet.rows[self._start :] for c in row if isinstance(c, str)]
        marks = decimal_evidence(pl.Series(typed, dtype=pl.String))
        self.decimal = settings.decimal or next(iter(marks), None)

    def batches(self, needs: Needs) -> Iterator[pl.DataFrame]:
        start, mark = self._start, self.decimal or "."
        rows = [[_text(cell, mark) for cell in row] for row in self._sheet.rows[start:]]
        for column, first, last in self._sheet.merges:
            inside = 0 <= first - start < len(rows) and column < len(self.names)
            if inside and column not in needs.measured:
                for row in rows[first - start : last - start + 1]:
                    if header.filled(row):
                        row[column] = rows[first - start][column]
        lines = range(start + 1, start + 1 + len(rows))
        yield without_empty_rows(text_batch(lines, rows, len(self.names)))


def _sheets(path: Path, chosen: str | None) -> dict[str, Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if chosen is not None:
            names = [book.sheet_names[header.find_name(chosen, book.sheet_names, "sheet")]]
        parts = zipfile.ZipFile(path).namelist() if zipfile.is_zipfile(path) else []
        # Calamine finds merged cells in neither OpenDocument nor binary Excel (xlsb).
        finds_merges = not {"content.xml", "xl/workbook.bin"} & set(parts)
        merges = _open_document_merges(path) if "content.xml" in parts else defaultdict(list)
        sheets = {}
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=finds_merges)
            ranges = sheet.merged_cell_ranges if finds_merges else None
            merges[name] += [Merge(at, first, last) for (first, at), (last, _) in ranges or ()]
            if sheet.height:
                rows = sheet.to_python(skip_empty_area=False)
                sheets[name] = Sheet([list(row) for row in rows], merges[name])
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(f"The file cannot be read as a workbook ({error}).") from None
    if not sheets:
        raise InputError("The sheet is empty." if chosen else "The workbook is empty.")
    return sheets


def _open_document_merges(path: Path) -> defaultdict[str, list[Merge]]:
    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{OPEN_DOCUMENT}number-{what}", 1))

    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    merges: defaultdict[str, list[Merge]] = defaultdict(list)
    if b"number-rows-spanned" not in content:
        return merges
    for table in ElementTree.fromstring(content).iter(f"{OPEN_DOCUMENT}table"):
        name, first = table.get(f"{OPEN_DOCUMENT}name", ""), 0
        for row in table.iter(f"{OPEN_DOCUMENT}table-row"):
            column = 0
            for cell in row:
                if (height := count(cell, "rows-spanned")) > 1:
                    merges[name].append(Merge(column, first, first + height - 1))
                column += count(cell, "columns-repeated")
            first += count(row, "rows-repeated")
    return merges


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)
