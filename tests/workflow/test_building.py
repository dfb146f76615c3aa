import json
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

from veribayes import InputError, datasets, from_table, league_table, models, trial_effects
from veribayes.workflow.building import cells
from veribayes.workflow.building import from_table as building
from veribayes.workflow.cli.main import main
from veribayes.workflow.tables.formats import delimited

STAR = datasets.load("star_kindergarten")
TRIAL = {"outcome": "score", "treated": "class_type", "groups": "school", "control": "regular"}
VISITS = pd.DataFrame(
    {
        "page": list("babbab"),
        "won": ["yes", "no", "No", "yes", "yes", "no"],
        "n": [1, 0, 2, 3, 1, 0],
    }
)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"protocol": "inproc", "dashboard_address": None, "n_workers": 2}
    with distributed.Client(processes=False, **options) as client:
        yield client


@pytest.fixture(params=["csv", "parquet", "pandas", "polars", "lazy", "dask"])
def held(request, tmp_path, monkeypatch):
    """Puts a pandas frame where users keep their rows. Files count as large."""
    monkeypatch.setattr(building, "KEPT_ROWS", 2)
    monkeypatch.setattr(cells, "PENDING_CELLS", 50)
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 8000)
    monkeypatch.setattr(delimited, "BLOCK", 8000)

    def held(frame):
        match request.param:
            case "csv" | "parquet":
                getattr(frame, f"to_{request.param}")(tmp_path / "rows", index=False)
                return tmp_path / "rows"
            case "polars":
                return pl.from_pandas(frame)
            case "lazy":
                return pl.from_pandas(frame).lazy()
            case "dask":
                request.getfixturevalue("cluster")
                return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=10)
        return frame

    return held


def test_a_trial_has_the_statistics_of_its_rows(held):
    expected = models.PartialPooling(STAR["score"], STAR["small"], STAR["school"])
    model = from_table(models.PartialPooling, held(STAR), **TRIAL)
    assert list(map(str, model.labels)) == list(map(str, expected.labels))
    for arm in ("control", "treated"):
        for name, values in vars(getattr(expected.trial, arm)).items():
            np.testing.assert_allclose(vars(getattr(model.trial, arm))[name], values, rtol=1e-12)


def test_sums_keep_their_digits_beside_a_large_offset(held):
    x = 1e9 + np.random.default_rng(0).normal(size=3000)
    exact = list(map(Fraction, x))
    mean = sum(exact) / len(x)
    sample = from_table(models.Normal, held(pd.DataFrame({"x": x})), x="x").sample_statistics
    assert sample.mean[0] == pytest.approx(float(mean), abs=3e-7)
    assert sample.squares[0] == pytest.approx(float(sum((v - mean) ** 2 for v in exact)), rel=1e-8)


def test_a_row_for_each_trial_is_counted_by_group(held):
    model = from_table(models.HierarchicalBinomial, held(VISITS), successes="won", groups="page")
    assert (list(model.labels), list(model.successes), list(model.trials)) == (
        ["b", "a"],
        [2, 1],
        [4, 2],
    )
    whole = from_table(models.Proportion, held(VISITS), successes="WON")
    assert (list(whole.successes), list(whole.trials)) == ([3], [6])


def test_events_are_summed_over_the_rows_of_a_group(held):
    model = from_table(models.HierarchicalPoisson, held(VISITS), counts="n", groups="page")
    assert (list(model.counts), list(model.exposure)) == ([6, 1], [4, 2])


def test_totals_are_added_up_only_on_request_and_only_if_each_row_is_possible(held):
    names = {"successes": "n", "trials": "of", "groups": "page"}
    with pytest.raises(InputError, match=r"name each row once.*sum_rows=True"):
        from_table(models.HierarchicalBinomial, held(VISITS.assign(of=3)), **names)
    model = from_table(
        models.HierarchicalBinomial, held(VISITS.assign(of=3)), sum_rows=True, **names
    )
    assert (list(model.successes), list(model.trials)) == ([6, 1], [12, 6])
    with pytest.raises(InputError, match="at most trials, but is not in 1 of the rows"):
        from_table(models.HierarchicalBinomial, held(VISITS.assign(of=2)), sum_rows=True, **names)


def test_missing_values_are_refused_or_dropped_and_counted(held):
    gaps = STAR.assign(
        score=STAR["score"].mask(STAR.index == 7), school=STAR["school"].mask(STAR.index == 3000)
    )
    with pytest.raises(InputError, match='missing="drop"'):
        from_table(models.PartialPooling, held(gaps), **TRIAL)
    model = from_table(models.PartialPooling, held(gaps), missing="drop", **TRIAL)
    assert (model.dropped, model.trial.control.n.sum() + model.trial.treated.n.sum()) == (2, 3741)


@pytest.mark.parametrize(
    ("model", "names", "message"),
    [
        (models.Proportion, {"successes": "n"}, "yes or no.* with trials="),
        (models.Proportion, {"successes": "wom"}, "Did you mean 'won'"),
        (models.TreatmentEffect, {"outcome": "n", "treated": "page"}, "which is the control"),
        (models.Normal, {"x": "page"}, "a number|cannot be used"),
        (models.Normal, {"x": "far"}, "finite"),
        (models.Normal, {"x": [1, 2]}, "name of a column"),
        (models.Normal, {"x": "n", "prio": "jeffreys"}, "'prior'.* not 'prio'"),
        (models.NormalMeans, {"estimates": "n"}, "column for se"),
    ],
)
def test_a_refusal_names_its_cause(held, model, names, message):
    with pytest.raises(InputError, match=message):
        from_table(model, held(VISITS.assign(far=[1, 2, np.inf, 4, 5, 6])), **names)


def test_the_command_counts_rows_and_tells_of_those_left_out(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("id,won\n1,yes\n2,\n3,no\n4,no\n")
    command = ["fit", "proportion", str(tmp_path / "t.csv"), "--successes", "won", "--exact"]
    assert main([*command, "--missing", "drop", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["summary"][0]["mean"], result["dropped"]) == (pytest.approx(2 / 5), 1)


@pytest.fixture(scope="module")
def subjects():
    rng = np.random.default_rng(0)
    status, arm = rng.choice(["died", "lived", "moved"], 200), rng.choice(["old", "new"], 200)
    return pd.DataFrame({"status": status, "arm": arm, "site": rng.choice(list("abcd"), 200)})


def test_a_file_takes_an_event_as_a_frame_does(subjects, tmp_path):
    subjects.to_csv(tmp_path / "rows.csv", index=False)
    columns = {"outcome": "status", "groups": "site", "event": "died"}
    of_file, of_frame = (league_table(t, **columns) for t in (tmp_path / "rows.csv", subjects))
    pd.testing.assert_frame_equal(of_file.table, of_frame.table)
    assert "status = died" in repr(trial_effects(tmp_path / "rows.csv", **columns, treated="arm"))


def test_a_setting_is_never_ignored(subjects):
    columns = {"outcome": "status", "groups": "site", "event": "died"}
    with pytest.raises(InputError, match="is for files"):
        league_table(subjects, **columns, na="moved")
    with pytest.raises(InputError, match="not 'mising'"):
        trial_effects(subjects, **columns, treated="arm", mising="drop")


def test_a_league_table_tells_of_a_total_that_it_left_out(tmp_path):
    rows = "ward,falls,beds\nAsh,12,340\nBirch,7,120\nCedar,21,410\nElm,9,280\nTotal,49,1150\n"
    (tmp_path / "rows.csv").write_text(rows)
    league = league_table(tmp_path / "rows.csv", groups="ward", successes="falls", trials="beds")
    assert "'Total' on line 6" in repr(league)
