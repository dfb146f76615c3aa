"""Every format and dialect of the manual gives back the values that were written, or a refusal."""

import csv
import datetime
import gzip
import io
import re
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from odf import opendocument, table, text
from pyarrow.parquet import write_table

from veribayes import InputError, read_table

KINDS = {"site": "labels", "score": "numbers", "n": "counts"}
# The marks between thousands and before decimals.
STYLES = [("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("\u202f", ","), ("'", ".")]


def delimited(rows, delimiter, quoting=csv.QUOTE_MINIMAL):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    return out.getvalue()


def aligned(rows, pad):
    def quoted(cell):
        return '"{}"'.format(cell.replace('"', '""')) if re.search(r'[\s"]', cell) else cell

    return "".join(" ".join(pad(quoted(cell), 12) for cell in row) + "\n" for row in rows)


def with_row_names(rows, delimiter):
    named = [rows[0], *([f"r{k}", *row] for k, row in enumerate(rows[1:]))]
    return delimited(named, delimiter, csv.QUOTE_ALL)


def excel(rows, merged=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for column, first, last in merged:
        book.active.merge_cells(None, first + 1, column + 1, last + 1, column + 1)
    book.save(content)
    return content.getvalue()


def open_document(rows, merged=()):
    book, sheet, content = (
        opendocument.OpenDocumentSpreadsheet(),
        table.Table(name="a"),
        io.BytesIO(),
    )
    heights = {(column, first): last - first + 1 for column, first, last in merged}
    for at, row in enumerate(rows):
        sheet.addElement(line := table.TableRow())
        for column, value in enumerate(row):
            span = {"numberrowsspanned": heights.get((column, at), 1)}
            if value is None:
                line.addElement(table.CoveredTableCell())
            elif isinstance(value, str):
                line.addElement(cell := table.TableCell(valuetype="string", **span))
                cell.addElement(text.P(text=value))
            else:
                line.addElement(table.TableCell(valuetype="float", value=value, **span))
    book.spreadsheet.addElement(sheet)
    book.write(content)
    return content.getvalue()


def parquet(columns):
    content = io.BytesIO()
    write_table(pa.table(columns), content)
    return content.getvalue()


TEXT = {
    **{
        name: lambda rows, mark=mark: delimited(rows, mark)
        for name, mark in zip("csvb", ",;\t|", strict=True)
    },
    "quoted": lambda rows: delimited(rows, ",", csv.QUOTE_ALL),
    "left": lambda rows: aligned(rows, str.ljust),
    "right": lambda rows: aligned(rows, str.rjust),
    "R": lambda rows: with_row_names(rows, " "),
    "R with tabs": lambda rows: with_row_names(rows, "\t"),
}
STORED = {
    "Excel": excel,
    "OpenDocument": open_document,
    "Parquet": lambda rows: parquet({name: cells for name, *cells in zip(*rows, strict=True)}),
}
words = st.text("abzé東0123,;|\"'", min_size=1, max_size=4)
labels = st.lists(words, min_size=1, max_size=2).map(" ".join) | st.sampled_from(["007", "NA"])
scores = st.builds(
    lambda n, places: Decimal(n).scaleb(-places), st.integers(-(10**7), 10**7), st.integers(0, 4)
)
tables = st.lists(st.tuples(labels, scores, st.integers(0, 10**7)), min_size=1, max_size=6)
AS_WRITTEN = {"totals": "keep", "similar_labels": "keep"}


def expected(rows):
    site, score, n = zip(*rows, strict=True)
    return {"site": list(site), "score": list(map(float, score)), "n": list(n)}


@pytest.mark.parametrize("dialect", TEXT)
@settings(max_examples=30)
@given(
    rows=tables,
    style=st.sampled_from(STYLES),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    zipped=st.booleans(),
    title=st.sampled_from(["", "Results for May\n\n"]),
)
def test_text_reads_back_or_asks_for_the_decimal_mark(
    tmp_path_factory, read_file, dialect, rows, style, encoding, line_end, zipped, title
):
    marks = str.maketrans({",": style[0], ".": style[1]})
    cells = [[site, f"{x:,f}".translate(marks), f"{n:,}".translate(marks)] for site, x, n in rows]
    written = title * (dialect[0] != "R") + TEXT[dialect]([list(KINDS), *cells])
    content = written.replace("\n", line_end).encode(encoding)
    path = tmp_path_factory.getbasetemp() / "dialect"
    path.write_bytes(gzip.compress(content) if zipped else content)
    assert read_file(path, KINDS, decimal=style[1], **AS_WRITTEN) == expected(rows)
    try:
        found = read_file(path, KINDS, **AS_WRITTEN)
    except InputError as error:
        found = error
    if isinstance(found, InputError):
        assert "decimal" in [option.name for option in found.options]
    elif not is_plain_by_the_manual([row[1] for row in cells], style):
        assert found == expected(rows)


def is_plain_by_the_manual(scores, style):
    """Thousands that nothing tells from decimals: 1.234 with no sign either way is a number."""
    return style[0] == "." and all(re.fullmatch(r"-?\d+(\.\d{3})?", cell) for cell in scores)


@pytest.mark.parametrize("form", STORED)
@settings(max_examples=15)
@given(rows=tables)
def test_stored_numbers_read_back(tmp_path_factory, read_file, form, rows):
    path = tmp_path_factory.getbasetemp() / "stored"
    path.write_bytes(STORED[form]([list(KINDS), *([site, float(x), n] for site, x, n in rows)]))
    assert read_file(path, KINDS, **AS_WRITTEN) == expected(rows)


@pytest.mark.parametrize("write", [excel, open_document])
def test_a_merged_label_stands_in_each_row_but_a_merged_count_does_not(read, path, write):
    rows = [["x", "dose", "n"], [1, 10, 5], [2, None, None], [3, 20, 7]]
    content = write(rows, merged=[(1, 1, 2), (2, 1, 2)])
    assert read(content, {"dose": "labels"}) == {"dose": ["10", "10", "20"]}
    assert read_table(path)["dose"].tolist() == [10, 10, 20]
    with pytest.raises(InputError, match="no value in row 3"):
        read(content, {"n": "counts"})


AWKWARD = {
    "time": pa.array([0, 1], pa.timestamp("s", "+05:30")),
    "price": pa.array([Decimal("1.5"), Decimal(2)], pa.decimal256(50, 2)),
    "month": pa.array(pd.period_range("2024-01", periods=2, freq="M").array),
    "pairs": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    "tags": pa.array([["a"], []]),
    "kind": pa.array(["u", None]).dictionary_encode(),
    "nothing": pa.nulls(2),
}


@pytest.mark.parametrize("first", AWKWARD)
def test_a_parquet_column_that_is_not_used_cannot_break_a_read(read, first):
    content = parquet({first: AWKWARD[first], **AWKWARD, "x": [1.5, 2], "y": ["1,200", "7"]})
    assert read(content, {"x": "numbers", "y": "counts"}) == {"x": [1.5, 2], "y": [1200, 7]}


def test_parquet_types_that_polars_lacks_can_be_used(read, path):
    found = read(parquet(AWKWARD), {"time": "labels", "price": "numbers", "month": "labels"})
    assert (found["price"], found["month"]) == ([1.5, 2], ["2024-01", "2024-02"])
    assert found["time"][0].startswith("1970-01-01 05:30")
    assert list(read_table(path)) == list(AWKWARD)


def test_a_null_in_parquet_is_a_missing_value_and_no_empty_row(read):
    with pytest.raises(InputError, match="no value in row 2"):
        read(parquet({"won": ["yes", None]}), {"won": "flags"})


def test_a_text_column_that_is_not_used_cannot_break_a_read(read):
    essay = '"' + "so, on\n" * 30_000 + '"'
    content = f"x,note,note\n1,{essay},\n".encode() + b"2,,\n" * 300_000 + b"3,caf\xe9,\n"
    assert sum(read(content, {"x": "counts"})["x"]) == 600_004
    with pytest.raises(InputError, match=r"line 330003, in another encoding.*encoding="):
        read(content.replace(b"note,note", b"note,other"), {"note": "names"})


def test_a_workbook_column_that_is_not_used_cannot_break_a_read(read):
    odd = [datetime.timedelta(days=10**8), datetime.time(3), "#DIV/0!", True]
    assert (
        read(excel([["odd", "x"], *([cell, 1] for cell in odd)]), {"x": "counts"})["x"] == [1] * 4
    )


def test_names_with_spaces_stay_whole_in_aligned_columns(read, path):
    content = "ward name    bed days\nNew York     12\nAsh          7\n"
    assert read(content, {"ward name": "labels", "bed days": "counts"}) == {
        "ward name": ["New York", "Ash"],
        "bed days": [12, 7],
    }
    assert list(read_table(path)) == ["ward name", "bed days"]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("full name\nAnn Lee\nBo Ek\n", ["full name"]),
        ("ward name\nward 1\nward 2\n", ["ward name"]),
        ("name\nward 1\nward 2\n", ["name"]),
        ("x\n1 234\n2 345\n", ["x"]),
        ("bed days\n1 234\n2 345\n", ["bed days"]),
        ("# made today\n# by us\na b\n1 2\n3 4\n", ["a", "b"]),
    ],
)
def test_spaces_part_columns_only_where_that_makes_a_table(path, content, names):
    path.write_text(content)
    assert list(read_table(path)) == names


def test_a_blank_among_aligned_columns_is_refused(read):
    with pytest.raises(InputError, match="Line 3 has fewer cells"):
        read("id  x  y\na   1  2\nb      3\nc   4  5\n", {"x": "numbers"})


def test_a_decimal_comma_in_every_row_is_not_taken_for_row_names(read):
    with pytest.raises(InputError, match="Line 2 has 3 cells"):
        read("site,score\na,1,5\nb,2,25\n", {"site": "labels", "score": "numbers"})
