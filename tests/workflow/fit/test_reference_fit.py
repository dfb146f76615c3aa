"""Fits of models that have no exact posterior."""

import json
import pickle

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import veribayes
from veribayes import ValidationWarning, datasets, models
from veribayes.display.result import jsonable
from veribayes.workflow.cli.main import main

WAITS = datasets.load("old_faithful")["waiting_minutes"]


@pytest.fixture(scope="module")
def mixture():
    return veribayes.fit(models.NormalMixture(WAITS), seed=1)


@pytest.fixture(scope="module")
def own():
    with pm.Model(coords={"ward": ["<b>", "a"]}) as model:
        rate = pm.Gamma("event rate", 2, 1)
        pm.Deterministic("expected", rate * np.array([1.0, 3.0]), dims="ward")
        pm.Poisson("events", rate, observed=[3, 5, 4])
    return veribayes.fit(model, seed=1)


@pytest.fixture(scope="module")
def declined():
    with pytest.warns(ValidationWarning, match="time budget"):
        return veribayes.fit(models.NormalMixture(WAITS), seed=1, seconds=1e-9)


def test_a_large_mixture_is_checked_against_a_reference(mixture):
    assert mixture.verdict == "pass"
    means = mixture.summary().query("variable == 'mu'")["mean"]
    np.testing.assert_allclose(means, [WAITS[WAITS < 67].mean(), WAITS[WAITS >= 67].mean()], atol=1)
    assert "exact" not in repr(mixture).lower()
    assert not mixture.predictive_check.contradicted
    assert repr(pickle.loads(pickle.dumps(mixture))) == repr(mixture)


def test_a_pymc_model_gets_an_answer_and_a_verdict(own):
    assert own.verdict == "pass"
    assert own.exact["event rate"].median() == pytest.approx(stats.gamma(14).median() / 4, abs=0.01)
    assert own.blocks()[0].startswith("event rate is about 3.4")
    assert own.diagnostics.table["variable"][0] == "event rate"


def test_without_a_reference_the_summary_is_of_the_draws_and_says_so(declined):
    assert declined.verdict == "inconclusive"
    assert declined.draws["posterior"].sizes["draw"] == 1000
    assert "Estimates from the draws" in repr(declined)
    assert declined.exact is None


@pytest.mark.parametrize("name", ["mixture", "own", "declined"])
def test_it_can_be_reported_and_saved(name, request, tmp_path):
    fit = request.getfixturevalue(name)
    fit.save(tmp_path / "fit.nc")
    again = veribayes.load(tmp_path / "fit.nc")
    assert (repr(again), jsonable(again)) == (repr(fit), jsonable(fit))
    again.to_html(tmp_path / "report.html")
    assert f"Verdict: {fit.verdict}" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_command_gives_a_verdict_and_refuses_exact(capsys):
    command = ["fit", "normal-mixture", "--x", ",".join(map(str, WAITS)), "--seed", "1"]
    assert main([*command, "--json"]) == 0
    assert "importance sampling" in json.loads(capsys.readouterr().out)["reference"]
    assert main([*command, "--exact"]) == 2
    assert "Leave out --exact" in capsys.readouterr().err
