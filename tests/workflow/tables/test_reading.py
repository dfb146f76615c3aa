import gzip
import io
import sys

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veribayes import InputError, read_table
from veribayes.workflow.tables import (
    LINE,
    reader,
)
from veribayes.workflow.tables.formats import delimited

CLEAN = "site,score,n\n007,1234.5,1200\nNA,-0.25,35\nZürich,3,7\n"
EXPECTED = {"site": ["007", "NA", "Zürich"], "score": [1234.5, -0.25, 3], "n": [1200, 35, 7]}
KINDS = {"site": "labels", "score": "numbers", "n": "counts"}


@pytest.fixture
def read(read):
    return lambda content, kinds=KINDS, **settings: read(content, kinds, **settings)


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(columns):
    content = io.BytesIO()
    pl.DataFrame(columns, strict=False).write_parquet(content)
    return content.getvalue()


ROWS = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "title": 'Results, May,\n\n# site: all\n"two\nlines"\n' + CLEAN,
    "names of column groups": "where,what,how many\n" + CLEAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n   \n,,\nNA") + ",,,,\n\n",
    "spaces": CLEAN.replace(",", " , ").replace("007", '"007"').replace('" ,', '",'),
    "letter case": CLEAN.replace("site,score,n", "Site ,SCORE,N"),
    "rows end in a comma": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "german": "sep=;\nsite;score;n\n007;1.234,5;1.200\nNA;-0,25;35\nZürich;3;7\n",
    "french": "site;score;n\n007;1\u202f234,5;1\u00a0200\nNA;\u22120,25;35\nZürich;3;7\n",
    "swiss": "site;score;n\n007;1'234.5;1'200\nNA;-0.25;35\nZürich;3;7\n",
    "full-width digits": CLEAN.replace("1234.5", "１２３４．５"),
    "thousands": 'site,score,n\n007,"1,234.5","1,200"\nNA,-.25,35.0\nZürich,3e0,7\n',
    "currency": 'site,score,n\n007,"$1,234.50",1200\nNA,-$0.25,35\nZürich,$3,7\n',
    "total": CLEAN + "Total,1237.25,1242\n",
    "workbook": workbook(notes=[["read me"]], data=[["Results"], [], *ROWS]),
    "parquet": parquet({**EXPECTED, "score": [1234.5, -0.25, 3.0]}),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    assert read(SAVED[form]) == EXPECTED


def test_a_windows_encoding_is_read_and_said_to_be_assumed(read):
    with pytest.warns(UserWarning, match="Western European"):
        assert read(CLEAN.encode("cp1252")) == EXPECTED
    assert read("x\nМосква\n".encode("cp1251"), {"x": "labels"}, encoding="cp1251") == {
        "x": ["Москва"]
    }


def test_standard_input(monkeypatch, read_file):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["workbook"])))
    assert read_file("-", KINDS) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("site,score,n\n\n", "no rows"),
        (b"\x7fELF\x00\x00\x01", "not CSV, Excel or Parquet"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        (SAVED["parquet"][:-20], "as Parquet"),
        (SAVED["gzip"][:-12], "Cannot read"),
        (CLEAN.replace("score", "scores"), "no column 'score'. Did you mean 'scores'"),
        ("1,2,3\n4,5,6\n", "lack a header"),
        ("site,score,n,n\na,1,2,3\n", "more than one column"),
        (CLEAN.replace("1234.5", "1,234.5"), "Line 2 has 4 cells"),
        ("site,score,n,note\na,1,2,\nb,1,234,5,\nc,1,2,\n", "Line 3 has 5 cells"),
        (CLEAN.replace("NA", '"NA'), "starts on line 3"),
        ("Title\n\n" + CLEAN.replace("-0.25", "about 3"), "'about 3' on line 5, which is not a"),
        (CLEAN.replace("-0.25", "n/a"), "no value on line 3 .'n/a'"),
        (CLEAN.replace("-0.25", "NaN"), "no value on line 3"),
        (CLEAN.replace("-0.25", "inf"), "line 3, but must be finite"),
        (CLEAN.replace("-0.25", "12%"), "begins with numbers in no unit"),
        (CLEAN.replace("-0.25", '"0,25"'), 'Give decimal=","'),
        (CLEAN.replace("35", "3.5"), "line 3, but must hold counts"),
        (CLEAN + "zürich.,1,1\n", "'Zürich' on line 4 and 'zürich.' on line 5"),
        (CLEAN + "Average,412,414\n", "line 5 .* a total or an average"),
        (CLEAN + "a,1,1\nEurope,1238.25,1243\n", "line 6 .'Europe'. holds the sums"),
        (workbook(a=ROWS, b=ROWS), "sheets 'a', 'b'"),
        (workbook(a=[[], *ROWS, ["x", "y", 1]]), "'y' in row 6"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_refusal_names_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "kind", "expected"),
    [
        ("x\n1.234\n2.5\n", "numbers", [1.234, 2.5]),
        ("x\n1.234\n2.345\n", "numbers", [1.234, 2.345]),
        ("x\n1,5\n2,25\n", "numbers", [1.5, 2.25]),
        ('x,y\n"1,234",1\n', "counts", [1234]),
        ('x,y\n"1,234",0.5\n', "numbers", [1234]),
        ("x;y\n1,234;0,5\n", "numbers", [1.234]),
        ("x;y\n1.234;0,5\n", "numbers", [1234]),
        ("x;y\n1.234;0.5\n", "numbers", [1.234]),
        ('x,y\n"12,34,567",1\n', "numbers", [1234567]),
        ("x\n12.5%\n50 %\n", "numbers", [0.125, 0.5]),
        (workbook(a=[["x"], ["1,5"], [1.234]]), "numbers", [1.5, 1.234]),
        (workbook(a=[["x"], [7], [2.125], ["007"]]), "labels", ["7", "2.125", "007"]),
        ("x\nYes\nno \nTRUE\n0\n", "flags", [True, False, True, False]),
        ("x\nDrug\nplacebo\nDRUG\n", "arms", [True, False, True]),
        ("x\n1\n0\n", "arms", [True, False]),
        ('x,y\n5" pipe,1\n7" pipe,2\n', "labels", ['5" pipe', '7" pipe']),
        (parquet({"x": [True, False]}), "flags", [True, False]),
        (parquet({"x": [1.0, 0.0]}), "arms", [True, False]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_file_settles(read, content, kind, expected):
    assert read(content, {"x": kind}) == {"x": expected}


@pytest.mark.parametrize(
    ("content", "kind", "option", "expected"),
    [
        ('x,y\n"1,234",1\n', "numbers", {"decimal": ","}, [1.234]),
        ("x;y\n1,234;1\n", "numbers", {"decimal": "."}, [1234]),
        ("x;y\n1.234;1\n", "numbers", {"decimal": ","}, [1234]),
        ("x\ty\n12.000\t1\n950\t1\n", "counts", {"decimal": ","}, [12000, 950]),
        ('x,y\n1.234,"1,2"\n', "numbers", {"decimal": "."}, [1.234]),
        ("x\nA\nB\n", "arms", {"control": "b"}, [True, False]),
        ("x\nNA\nEU\n", "arms", {"control": "NA"}, [False, True]),
        ("x\nAa\naa\n", "labels", {"similar_labels": "keep"}, ["Aa", "aa"]),
        ("x\nAa\naa\n", "labels", {"similar_labels": "merge"}, ["Aa", "Aa"]),
        ("x\nBP\nTotal\n", "labels", {"totals": "keep"}, ["BP", "Total"]),
        ("x\nBP\nTotal\n", "labels", {"totals": "drop"}, ["BP"]),
        ("x\nyes\nNA\n", "flags", {"missing": "drop"}, [True]),
        (workbook(a=[["x"], [1]], b=[["x"], [2]]), "numbers", {"sheet": "B"}, [2]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_file_leaves_open_takes_an_option(read, content, kind, option, expected):
    with pytest.raises(InputError, match=f"{next(iter(option))}=|missing="):
        read(content, {"x": kind})
    assert read(content, {"x": kind}, **option) == {"x": expected}


def test_blocks_keep_rows_and_lines_wherever_they_end(read, monkeypatch):
    rows = ['"a\n\nb",1', "", "c,2", '"d, e",3', 'f"g,4'] * 9
    content = "x,y\n" + "\n".join(rows)
    whole = read(content, {"x": "labels", "y": "counts"}, lines=True)
    assert whole["y"] == [1, 2, 3, 4] * 9
    assert whole[LINE][:5] == [4, 6, 7, 8, 11]
    for size in (4, 5, 11, 30):
        monkeypatch.setattr(delimited, "FIRST_BLOCK", size)
        monkeypatch.setattr(delimited, "BLOCK", size)
        assert read(content, {"x": "labels", "y": "counts"}, lines=True) == whole


def test_too_many_rows_for_memory_are_refused(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CELLS", 6)
    with pytest.raises(InputError, match="at most 2 rows"):
        read(CLEAN)


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=5), st.booleans())
def test_numbers_survive_any_way_of_writing_them(tmp_path_factory, read_file, values, german):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    text = "x;y\n" + "".join(f"{value:,};0.5\n" for value in values)
    path.write_text(text.translate(str.maketrans(".,", ",.")) if german else text)
    assert read_file(path, {"x": "numbers"}, totals="keep")["x"] == values


def test_read_table_tells_the_kinds_apart(path):
    path.write_text(",id,zip,won,x,day\n0,1,007,yes,,1.2.2024\n1,2,123,no,0.5,2.2.2024\n")
    table = read_table(path, labels="ID")
    assert table.drop(columns="x").to_dict("list") == {
        "column 1": [0, 1],
        "id": ["1", "2"],
        "zip": ["007", "123"],
        "won": [True, False],
        "day": ["1.2.2024", "2.2.2024"],
    }
    assert table["x"].isna().tolist() == [True, False]


def test_read_table_keeps_stored_types_and_wants_a_header(path):
    path.write_bytes(parquet({"id": [2**60 + 1], "tags": [["a"]]}))
    assert read_table(path)["id"].tolist() == [2**60 + 1]
    path.write_text("1.5,2\n3,4\n")
    with pytest.raises(InputError, match="lack a header"):
        read_table(path)


@pytest.mark.parametrize(
    ("cell", "expected"), [("NA", None), ("nan", None), ('"1,200.5"', 1200.5), ("2.5 ", 2.5)]
)
def test_later_blocks_read_as_the_first(read, monkeypatch, cell, expected):
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 30)
    monkeypatch.setattr(delimited, "BLOCK", 30)
    rows = "".join(f"{k},0.25\n" for k in range(20))
    content = f"id,x\n{rows}\n,\n20,{cell}\n{rows}"
    found = read(content, {"x": "numbers"}, missing="keep")
    assert found["x"] == [*[0.25] * 20, expected, *[0.25] * 20]
    with pytest.raises(InputError, match="Line 24 has 3 cells"):
        read(content.replace(cell, "1,5"), {"x": "numbers"})
