"""A row that sums up others is left out or asked about, and ordinary rows are left alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import veribayes
from veribayes import InputError, InputWarning, datasets, from_table, models, read_table
from veribayes.workflow.tables import LINE, Provenance
from veribayes.workflow.tables.formats import delimited
from veribayes.workflow.tables.totals.finding import Totals
from veribayes.workflow.tables.totals.names import Names

COUNTS = {"name": "labels", "a": "counts", "b": "counts"}
STUDIES = {"name": "labels", "estimates": "numbers", "se": "numbers"}
RATIOS = {"name": "labels", "estimates": "numbers", "lower": "numbers", "upper": "numbers"}
SCORES = {"name": "labels", "x": "numbers"}
ARMS = "old,120,1000\nnew,150,1000\n"
NORTH, SOUTH = "Ash,12,340\nElm,9,280\n", "Fir,21,410\nOak,15,300\nYew,4,44\n"
# By statsmodels: 0.184 ± 0.074 with one effect, and 0.266 ± 0.139 by DerSimonian and Laird.
TRIALS = "A,0.10,0.21\nB,0.85,0.30\nC,-0.15,0.15\nD,0.30,0.25\nE,0.22,0.11\nF,0.90,0.40\n"
PUPILS = "Ann,61.37\nBo,48.92\nCy,75.11\nDi,52.64\n"


def table(kinds, rows):
    """The text, and the names of its rows of data. A star marks each row that is none."""
    data = [row.split(",")[0] for row in rows.splitlines() if not row.startswith("*")]
    return f"{','.join(kinds)}\n{rows.replace('*', '')}\n", data


@pytest.mark.parametrize(
    ("kinds", "rows"),
    [
        (COUNTS, ARMS + "*All,270,2000"),
        (COUNTS, "*Total,270,2000\n" + ARMS),
        (COUNTS, NORTH + "*North total,21,620\n" + SOUTH),
        (COUNTS, f"*Total North,21,620\n{NORTH}*Total South,40,754\n{SOUTH}"),
        (COUNTS, f"{NORTH}*Subtotal,21,620\n{SOUTH}*Subtotal,40,754\n*Grand Total,61,1374"),
        (COUNTS, f"{NORTH}*North total,21,620\n{SOUTH}*South total,40,754\n*Total,61,1374"),
        (COUNTS, NORTH + "Total Wine,3,50\nAll Saints,5,70\n*TOTAL:,29,740"),
        (STUDIES, TRIALS + "*Total (95% CI),0.18,0.07"),
    ],
)
def test_a_total_by_name_and_by_numbers_is_left_out_and_named(read, kinds, rows):
    (text, data), record = table(kinds, rows), Provenance()
    assert read(text, kinds, record=record)["name"] == data
    for line, row in enumerate(rows.splitlines(), 2):
        name = row.lstrip("*").split(",")[0]
        assert (f"{name!r} on line {line}" in record.left_out[0]) == row.startswith("*")


@pytest.mark.parametrize(
    ("kinds", "rows"),
    [
        (STUDIES, TRIALS + "*Total (95% CI),0.32,0.1"),
        (STUDIES, TRIALS + "*RE Model,0.5,0.2"),
        (STUDIES, TRIALS + "*Pooled,0.5,0.2"),
        (STUDIES, "*Adults subtotal,0.4,0.2\n" + TRIALS),
        (STUDIES, TRIALS + "*Diamond,0.18,0.07"),
        (STUDIES, TRIALS + "*Metaanalyse,0.27,0.14"),
        (RATIOS, "A,0.35,0.16,0.77\nB,0.60,0.37,0.98\nC,0.80,0.60,1.07\n*Z,0.69,0.54,0.88"),
        (COUNTS, ARMS + "*Whole test,270,2000"),
        (COUNTS, "*England,61,1374\n" + NORTH + SOUTH),
        (COUNTS, NORTH + SOUTH + "*All trusts,70,1500"),
        (COUNTS, f"{NORTH}*North,21,620\n{SOUTH}*South,40,754"),
        (COUNTS, f"*England,61,1374\n*North,21,620\n{NORTH}*South,40,754\n{SOUTH}"),
        (COUNTS, f"{NORTH}*North,21,620\n{SOUTH}*South,40,754\n*Total,61,1374"),
        (COUNTS, "x,1,10\ny,2,20\n*All,3,30\nx,4,40\ny,5,50\n*All,9,90"),
        (SCORES, PUPILS + "*Class,238.04"),
        (SCORES, PUPILS + "*Class,59.51"),
        (SCORES, PUPILS + "*Mean,59.5\n*SD,11.6\n*Max,75.11"),
    ],
)
def test_a_total_by_name_or_by_numbers_alone_is_asked_about(read, kinds, rows):
    text, data = table(kinds, rows)
    with pytest.raises(InputError, match=r'line \d.*totals="drop".*totals="keep"'):
        read(text, kinds)
    assert read(text, kinds, totals="drop")["name"] == data
    assert len(read(text, kinds, totals="keep")["name"]) == len(rows.splitlines())


@pytest.mark.parametrize(
    ("kinds", "rows"),
    [
        (COUNTS, NORTH + "All Saints,30,700\n" + SOUTH + "Total hip replacement,3,90"),
        (COUNTS, ARMS + "Combined,170,1000"),
        (COUNTS, "old,120,1000\nnew,120,1000"),
        (COUNTS, "a,0,10\nb,0,10\nc,1,20"),
        (SCORES, PUPILS + "Max,66.2"),
        (SCORES, "Total cholesterol,5.2\nSummer,1\nALL,3.3\nSD,4"),
        (COUNTS, "Ash,3,100\nAll Saints,5,100\nElm,9,100\nFir,2,100"),
        (SCORES, "a,0\nb,250.25\nc,0\nd,250.25"),
        (SCORES, "a,10\nb,20\nc,30"),
        (STUDIES, TRIALS + "Yew,0.18,0.25"),
    ],
)
def test_real_rows_stay(read, kinds, rows):
    text, data = table(kinds, rows)
    assert read(text, kinds)["name"] == data


def test_a_total_over_hidden_counts_is_found(read):
    text, data = table(COUNTS, NORTH + SOUTH + "*Lime,<5,60\n*England,64,1434")
    with pytest.raises(InputError, match="England"):
        read(text, COUNTS, na="<5", missing="drop")
    assert read(text, COUNTS, na="<5", missing="drop", totals="drop")["name"] == data


@pytest.mark.parametrize(("name", "found"), [("Total", "left out"), ("Europe", "asked")])
def test_sums_carry_over_the_blocks_of_a_long_file(read, monkeypatch, name, found):
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 40)
    monkeypatch.setattr(delimited, "BLOCK", 40)
    rows = "".join(f"g{k},{k},{k + 50}\n" for k in range(30))
    text, data = table(COUNTS, f"{rows}*{name},435,1935")
    assert read(text, COUNTS, totals="check" if found == "left out" else "drop")["name"] == data
    with pytest.raises(InputError, match="line 2"):
        read(table(COUNTS, f"*{name},435,1935\n{rows}")[0], COUNTS)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_loses_its_margin_with_a_warning(frame):
    arms = frame({"arm": ["old", "new", "All"], "won": [120, 150, 270], "n": [1000, 1000, 2000]})
    with pytest.warns(InputWarning, match="'All' in row 3"):
        model = from_table(models.Proportions, arms, successes="won", trials="n", groups="arm")
    assert list(model.successes) == [120, 150]


@pytest.mark.parametrize("name", datasets.CATALOGUE)
def test_no_example_table_is_asked_about(name, path):
    datasets.load(name).to_csv(path, index=False)
    assert len(read_table(path)) == len(datasets.load(name))


def test_ordinary_tables_are_seldom_asked_about():
    rng, asked = np.random.default_rng(0), 0
    for size in rng.integers(3, 12, 150).tolist():
        trials, se = rng.integers(10, 60, size), rng.uniform(0.1, 0.5, size).round(2)
        for columns, kind in [
            ({"a": rng.binomial(trials, 0.2), "b": trials}, "counts"),
            ({"estimates": rng.normal(0.3, se).round(2), "se": se}, "numbers"),
            ({"x": rng.normal(10, 3, size).round(1)}, "numbers"),
        ]:
            rows = pl.DataFrame(columns).with_row_index(LINE)
            totals = Totals(dict.fromkeys(columns, kind), "in row", "drop")
            asked += len(totals.remove(rows, Names.of([], size), True, False)) < size
    assert asked <= 4  # of 450


@pytest.mark.parametrize("form", [str, pd.read_csv, pl.read_csv])
def test_a_regression_leaves_out_totals_too(tmp_path, form):
    path, arguments = tmp_path / "t.csv", {"formula": "y ~ 1 + (1 | name)", "se": "s"}
    path.write_text(f"name,y,s\n{TRIALS}Diamond,0.27,0.14\n")
    with pytest.raises(InputError, match=r"Diamond.*pooled estimate"):
        from_table(models.Regression, form(path), **arguments)
    with pytest.warns(InputWarning, match="Diamond"):
        model = from_table(models.Regression, form(path), totals="drop", **arguments)
    assert model.observed.size == 6


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_studies_or_wards_loses_its_total_row(frame):
    wards = {"ward": [*"ABCD", "Total"], "age": [61, 70, 66, 58, 64]}
    wards |= {"deaths": [12, 30, 9, 21, 72], "cases": [200, 310, 180, 400, 1090]}
    wards |= {"others": [15, 28, 16, 33, 92], "controls": [210, 300, 170, 390, 1070]}
    counts = {"events": ("deaths", "others"), "n": ("cases", "controls"), "groups": "ward"}
    pooled = veribayes.meta(frame(wards), **counts, exact=True)
    league = veribayes.league_table(
        frame(wards), successes="deaths", trials="cases", groups="ward", covariates="age"
    )
    assert (pooled.title, len(league.table)) == ("Meta-analysis of 4 studies", 4)
    assert "Total" in " ".join(pooled.left_out)
    assert "Total" in " ".join(league.left_out)
    kept = veribayes.meta(frame(wards), **counts, totals="keep", exact=True)
    assert kept.title == "Meta-analysis of 5 studies"
