import json

import numpy as np
import pytest

import veribayes
from veribayes import ValidationWarning, datasets, models
from veribayes.display.result import jsonable
from veribayes.workflow.cli.main import main

WAITS = datasets.load("old_faithful")["waiting_minutes"]


@pytest.fixture(scope="module")
def fit():
    with pytest.warns(ValidationWarning, match="no exact reference"):
        return veribayes.fit(models.NormalMixture(WAITS), seed=1)


def test_the_summary_is_of_the_draws_and_says_so(fit):
    assert fit.verdict == "inconclusive"
    assert fit.draws["posterior"].sizes["draw"] == 1000
    means = fit.summary().query("variable == 'mu'")["mean"]
    np.testing.assert_allclose(means, [WAITS[WAITS < 67].mean(), WAITS[WAITS >= 67].mean()], atol=1)
    assert "Estimates from the draws" in repr(fit)
    assert "no exact reference" in repr(fit.validation)
    assert not fit.predictive_check.contradicted
    assert fit.exact is None


def test_it_can_be_reported_and_saved(fit, tmp_path):
    fit.to_html(tmp_path / "report.html")
    assert "inconclusive" in (tmp_path / "report.html").read_text(encoding="utf-8")
    fit.save(tmp_path / "fit.nc")
    again = veribayes.load(tmp_path / "fit.nc")
    assert (repr(again), jsonable(again)) == (repr(fit), jsonable(fit))


def test_the_command_exits_with_one_and_refuses_exact(capsys):
    command = ["fit", "normal-mixture", "--x", ",".join(map(str, WAITS[:40])), "--seed", "1"]
    assert main([*command, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["verdict"] == "inconclusive"
    assert main([*command, "--exact"]) == 2
    assert "Leave out --exact" in capsys.readouterr().err
