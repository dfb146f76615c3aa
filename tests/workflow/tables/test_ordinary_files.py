"""Files as registers, R and genetics programs write them, through the commands and Python."""

import json
import multiprocessing
import shlex
import warnings
from pathlib import Path

import pandas as pd
import pytest

from veribayes import InputError, InputWarning, from_table, models, read_table
from veribayes.workflow.cli.main import main

CASES = Path(__file__).with_name("cases")
FALLS = "hierarchical-binomial {} --successes falls --trials patients --groups ward"


@pytest.fixture
def run(capsys, monkeypatch):
    """Gives what a command prints, or its message if it must end with another `status`."""
    monkeypatch.chdir(CASES)

    def run(command, status=0):
        found = main(shlex.split(command))
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


@pytest.mark.parametrize(
    ("options", "names", "remark"),
    [
        ("row-names.tsv --p pvalue --missing drop", "g1 g2 g4 g5", "one cell short"),
        ("p-below.csv --p p --labels test", "t1 t2 t3 t4", "only a bound in 1 of its rows"),
        ("log10p.txt --p LOG10P --labels ID", "m1 m2 m3 m4", "logarithms"),
        ("aligned.txt --p P --labels MARKER", "m1 m2 m3 m4", ""),
    ],
)
def test_p_values_as_programs_write_them(run, tmp_path, options, names, remark):
    assert remark in " ".join(run(f"fdr {options} --csv {tmp_path}/all.csv").split())
    tests = pd.read_csv(tmp_path / "all.csv", index_col=0).loc[names.split()]
    assert tests["adjusted"].tolist() == pytest.approx([0.004, 0.8, 0.04, 0.9], rel=1e-4)


def test_a_p_value_above_one_points_to_logarithms(run, path):
    path.write_text("score\n3\n0.2\n")
    assert "line 2, but a p-value" in (message := run(f"fdr '{path}' --p score", 2))
    assert "--log10-p" in message
    assert "logarithms" in run(f"fdr '{path}' --log10-p score")


def test_the_advice_on_hidden_counts_can_be_pasted_in(run):
    command = f"fit {FALLS.format('suppressed.csv')} --exact"
    message = run(command, 2)
    marks = "--na '<5' 'Not Available' '*' Suppressed"
    assert all(part in message for part in ("line 3", marks, "--missing drop", "not missing at"))
    result = json.loads(run(f"{command} {marks} --missing drop --json"))
    assert (result["dropped"], result["input"]["rows"]) == (4, 4)
    assert "not missing at random" in result["input"]["left_out"][1]


def test_a_declared_number_is_missing_however_it_is_written(path):
    path.write_text("id,x\na,-99.0\nb,2\nc,-99\n")
    assert read_table(path, na=-99)["x"].isna().tolist() == [True, False, True]
    model = from_table(
        models.Normal, pd.DataFrame({"x": [1, -99, 3, 8]}), x="x", na=-99, missing="drop"
    )
    assert model.dropped == 1


@pytest.mark.parametrize("frame", [False, True])
def test_an_event_can_be_chosen(path, frame):
    path.write_text("outcome\n1_yes\n0_no\n1_YES\n0_no\n0_no\n")
    table = pd.read_csv(path) if frame else path
    with pytest.raises(InputError, match=r"'1_yes'.*event="):
        from_table(models.Proportion, table, successes="outcome")
    with pytest.raises(InputError, match="never has 'died', only '1_yes'"):
        from_table(models.Proportion, table, successes="outcome", event="died")
    model = from_table(models.Proportion, table, successes="outcome", event="1_yes")
    assert (list(model.successes), list(model.trials)) == ([2], [5])


def test_several_other_outcomes_are_named(path):
    path.write_text("fate\ndied\nhome\nunknown\n")
    with pytest.warns(InputWarning, match="'home', 'unknown' count as no event"):
        from_table(models.Proportion, path, successes="fate", event="died")


@pytest.mark.parametrize(
    ("content", "kind", "message"),
    [
        (
            "x\ty\n1.200\t1\n950\t1\n2.400\t1\n800\t1\n",
            "numbers",
            "line 2, which can mean 1200 or 1.2",
        ),
        ("x,y\n1.234,1\n950,1\n", "numbers", "can mean 1234 or 1.234"),
        ("x\n100%\n100%\n", "counts", "'100%' on line 2, but must hold counts"),
    ],
)
def test_a_number_that_may_mean_another_is_refused(read, content, kind, message):
    with pytest.raises(InputError, match=message):
        read(content, {"x": kind})


def test_one_typed_number_of_trials_stands_for_every_row(run):
    fit = "fit hierarchical-binomial --successes 1,2,0 --exact --json --trials"
    assert run(f"{fit} 10000") == run(f"{fit} 10000,10000,10000")
    assert "write 10000" in run(f"{fit} 10,000", 2)


def test_a_repeated_name_comes_with_its_remedies(run):
    fit = "fit normal-means same-author.csv --estimates y --se se --exact"
    assert "'Beech' on line 4. If the rows are separate" in run(f"{fit} --groups study", 2)
    run(fit)


@pytest.mark.parametrize("command", ["rank", "rank --pairwise", "fit --exact", "shrink"])
def test_dropped_rows_are_told_once_in_every_format(run, tmp_path, command):
    name, _, extra = command.partition(" ")
    options = FALLS.format("rank-gaps.csv").removeprefix(
        "hierarchical-binomial" * (name == "shrink")
    )
    command = f"{name} {options} {extra} --missing drop"
    assert run(f"{command} --report {tmp_path}/r.html").count("Left out 2 of 6 rows") == 1
    assert (tmp_path / "r.html").read_text().count("Left out 2 of 6 rows") == 1
    assert json.loads(run(f"{command} --json"))["dropped"] == 2


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (pd.period_range("2024-01", periods=3, freq="M"), ["2024-01", "2024-02", "2024-03"]),
        (pd.cut([5, 15, 25], [0, 10, 20, 30]), ["(0, 10]", "(10, 20]", "(20, 30]"]),
        ([1, 2, "3b"], ["1", "2", "3b"]),
    ],
    ids=["periods", "bins", "mixed"],
)
def test_pandas_labels_stay_readable(labels, expected):
    rows = pd.DataFrame({"g": labels, "k": [1, 5, 9], "n": 20})
    for sizes in ({"trials": "n"}, {"trials": "n", "sum_rows": True}):
        model = from_table(models.HierarchicalBinomial, rows, successes="k", groups="g", **sizes)
        assert list(model.labels) == expected


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_is_told_why_it_cannot_read():
    read_table(CASES / "rank-gaps.csv")
    with (
        warnings.catch_warnings(action="ignore"),
        multiprocessing.get_context("fork").Pool(1) as pool,
    ):
        child = pool.apply_async(read_table, [CASES / "rank-gaps.csv"])
        with pytest.raises(InputError, match="spawn"):
            child.get(timeout=30)


def test_the_old_excel_format():
    found = read_table(CASES / "merged.xls", labels="dose").to_dict("list")
    assert found == {"x": [1, 2, 3], "dose": ["10", "10", "20"], "n": [5, 6, 7]}


def test_a_column_may_be_called_line(path):
    path.write_text("y,line\n1,a\n3,b\n2,a\n7,b\n4,a\n")
    assert from_table(models.Regression, path, formula="y ~ line").observed.size == 5
