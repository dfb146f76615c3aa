import json

import numpy as np
import pandas as pd
import pytest

from veribayes.workflow.cli.main import main

CODE = """
from scipy import stats

reference = {"theta": stats.beta(8, 14)}

def right(target, draws, chains, rng):
    return target.exact.sample(draws, rng, chains=chains)

def wrong(target, draws, chains, rng):
    return {"theta": rng.random((chains, draws))}
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chain, draw = np.indices((4, 1000)).reshape(2, -1)
    theta = np.random.default_rng(1).beta(8, 14, 4000)
    table = pd.DataFrame({"chain": chain, "draw": draw, "theta": theta})
    table.to_csv("draws.csv", index=False)
    table.to_csv("excel.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    (tmp_path / "mine.py").write_text(CODE)


def run(capsys, *words):
    return main([*words, "--json"]), json.loads(capsys.readouterr().out)


def test_every_kind_of_reference_gives_the_same_report(capsys):
    main(["fit", "proportion", "--successes", "7", "--trials", "20", "--exact", "--save", "f.nc"])
    capsys.readouterr()
    references = "theta=beta(8, b=14)", "f.nc", "coin", "mine.py:reference"
    outcomes = [run(capsys, "check", "draws.csv", "--against", each) for each in references]
    outcomes.append(run(capsys, "check", "excel.csv", "--against", "coin"))
    assert {(status, report["verdict"]) for status, report in outcomes} == {(0, "pass")}
    assert np.ptp([report["bound"] for _, report in outcomes]) < 1e-6


def test_wrong_draws_exit_with_one_and_are_reported(capsys, tmp_path):
    words = "check", "draws.csv", "--against", "theta=beta(8,16)", "--report", "r.html"
    status, report = run(capsys, *words)
    assert (status, report["verdict"]) == (1, "fail")
    assert "too high" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("value", [np.inf, np.nan, -0.5])
def test_an_impossible_draw_is_a_fail_and_not_bad_input(capsys, value):
    table = pd.read_csv("draws.csv")
    table.loc[9, "theta"] = value
    table.to_csv("draws.csv", index=False)
    status, report = run(capsys, "check", "draws.csv", "--against", "coin")
    assert status == 1
    assert "draw 10 of chain 1" in report["findings"][0]


def test_a_pass_that_lacks_a_variable_exits_with_one(capsys):
    words = "check", "draws.csv", "--against", "theta=beta(8,14)", "sigma=expon"
    status, report = run(capsys, *words)
    assert (status, report["verdict"], report["lacking"]) == (1, "pass", ["sigma"])
    assert run(capsys, *words, "--variables", "theta")[0] == 0


def test_a_file_given_twice_is_not_twice_the_evidence(capsys):
    status, report = run(capsys, "check", "draws.csv", "draws.csv", "--against", "coin")
    assert status == 1
    assert "move together" in report["findings"][0]


@pytest.mark.parametrize(("sampler", "status"), [("right", 0), ("wrong", 1)])
def test_the_suite_runs_a_users_sampler(capsys, sampler, status):
    words = "suite", f"mine.py:{sampler}", "--targets", "coin", "--seed", "1"
    exited, card = run(capsys, *words)
    assert (exited, [row["target"] for row in card["targets"]]) == (status, ["coin"])


def test_the_suite_lists_its_targets(capsys):
    status, listing = run(capsys, "suite", "--targets", "hard")
    assert (status, {row["grade"] for row in listing["targets"]}) == (0, {"hard"})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("check draws.csv --against x=norm", "nothing to compare"),
        ("check draws.csv --against theta=beta(8)", "parameters are a, b, loc, scale."),
        ("check draws.csv --against theta=poisson(1,scale=2)", "parameters are mu, loc."),
        ("check draws.csv --against theta=beta(-8,1)", "parameters"),
        ("check draws.csv --against theta=beta(a,b)", "plain numbers"),
        ("check draws.csv --against theta=beta('a',2)", "theta"),
        ("check draws.csv --against theta=describe(1)", "no distribution called"),
        ("check draws.csv --against theta=norm theta=expon", "two distributions"),
        ("check draws.csv --against beta(8,14)", "variable's name"),
        ("check draws.csv --against draws.csv", "draws.csv"),
        ("check absent.csv --against coin", "absent.csv"),
        ("check draws.csv --against coin --alpha 2", "alpha"),
        ("suite mine.py:absent", "does not define"),
        ("suite mine.py:reference", "not a function"),
        ("suite absent.py:right", "no file"),
        ("suite no_such_module:right", "Cannot load"),
        ("suite stan", "nutpie"),
    ],
)
def test_bad_input_exits_with_two(capsys, words, message):
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err


def test_no_output_overwrites_the_saved_fit_that_is_the_reference(tmp_path, capsys):
    saved = str(tmp_path / "fit.nc")
    assert main(["check", "draws.csv", "--against", saved, "--report", saved]) == 2
    assert "would overwrite" in capsys.readouterr().err
