import json
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from veribayes import analytic, datasets, models
from veribayes.workflow.cli.main import main

RATS = "shrink rat_tumours --successes tumours --trials rats --groups experiment"
CLAIMS = "shrink insurance_claims --counts claims --frequencies policyholders"
SCHOOLS = "shrink eight_schools --estimates estimate --groups school"


def run(command, *more):
    name, table, *options = command.split()
    return main([name, str(files(datasets) / f"{table}.csv"), *options, *map(str, more)])


def answer(capsys, command):
    assert run(command, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_rats(capsys):
    found = answer(capsys, RATS)
    assert found["prior"]["alpha"] == pytest.approx(2.3416144)
    assert found["summary"][0]["full_mean"] == pytest.approx(0.06356958)
    assert "full_mean" not in answer(capsys, f"{RATS} --plug-in-only")["summary"][0]


def test_claims(capsys):
    found, claims = answer(capsys, CLAIMS), datasets.load("insurance_claims")
    assert found["prior"]["shape"] == pytest.approx(0.7015122)
    full = models.HierarchicalPoisson(claims.claims, frequencies=claims.policyholders).exact()
    assert [row["full_mean"] for row in found["summary"]] == pytest.approx(
        full["rate"].mean().values
    )
    assert answer(capsys, f"{CLAIMS} --method robbins")["summary"][5]["estimate"] == 6


def test_schools(capsys):
    assert answer(capsys, f"{SCHOOLS} --se se")["prior"]["boundary"] == "complete pooling"
    found = answer(capsys, f"{SCHOOLS} --sigma 5 --method james-stein --toward 0")
    x = datasets.load("eight_schools").estimate
    assert found["summary"][0]["factor"] == pytest.approx(1 - 6 * 25 / np.sum(x**2))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (SCHOOLS, "--se COLUMN or --sigma"),
        (f"{SCHOOLS} --sigma -1", "--sigma must be above zero"),
        (f"{RATS} --method robbins", "likelihood, moments"),
        (f"{RATS} --exposure rats", "--exposure does not go with --successes"),
        ("shrink rat_tumours --successes rats --trials tumours", "line 2"),
        ("fdr hiv_z --p z", "between 0 and 1"),
        ("fdr hiv_z --z z --q 5", "q must lie"),
    ],
)
def test_bad_input(capsys, command, message):
    assert run(command) == 2
    assert message in capsys.readouterr().err


def test_fdr_writes_every_test_and_a_report(capsys, tmp_path):
    outputs = "--csv", tmp_path / "all.csv", "--report", tmp_path / "fdr.html"
    assert run("fdr hiv_z --z z --labels gene --q 0.05", *outputs) == 0
    assert "The empirical null gives" in " ".join(capsys.readouterr().out.split())
    expected = analytic.false_discoveries(datasets.load("hiv_z").z, q=0.05).rejected
    assert (pd.read_csv(tmp_path / "all.csv").rejected == expected).all()
    page = (tmp_path / "fdr.html").read_text()
    assert "<img" in page
    assert all(f">{gene + 1}<" in page for gene in np.flatnonzero(expected))


def test_criticism_of_a_saved_fit(capsys, tmp_path):
    light, saved = str(files(datasets) / "newcomb_light.csv"), str(tmp_path / "light.nc")
    assert main(["fit", "normal", light, "--x", "deviation_ns", "--exact", "--save", saved]) == 0
    capsys.readouterr()
    assert main(["criticise", saved, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["predictive"]["contradicted"]
    assert found["intervals"][0]["coverage"] == pytest.approx(0.39, abs=0.005)
