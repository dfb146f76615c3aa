"""The check against a reference that is built from the user's own model."""

import json

import numpy as np
import pytest
import xarray as xr

from veribayes import InputError
from veribayes.validation import LogDensity, assert_matches, check, retest
from veribayes.workflow.cli.main import main

MODEL = """
import pymc as pm

with pm.Model() as model:
    pm.Poisson("counts", pm.Gamma("rate", 3, 1), observed=[1, 2, 3])
"""


def funnel(position):
    """v ~ N(0, 1) and x ~ N(0, exp(v))."""
    v, x = position[0], position[1:]
    squares = x @ x * np.exp(-v)
    gradient = np.append(-v - len(x) / 2 + squares / 2, -x * np.exp(-v))
    return -(v * v + len(x) * v + squares) / 2, gradient


FUNNEL = LogDensity(funnel, {"v": (), "x": 2})


def test_a_log_density_is_a_reference(chains):
    def sample(draws, lowest=-np.inf):
        v = chains(draws=draws).clip(lowest)
        return {"v": v, "x": chains(2, draws=draws) * np.exp(v / 2)[..., None]}

    assert "is allowed for" in assert_matches(sample, FUNNEL).scope
    report = check(sample(1000, lowest=-1), FUNNEL)
    assert "too few draws in the lower tail" in report.findings[0]
    assert report.comparison["lower"][:2].tolist() == pytest.approx([-1, -1.96], abs=0.05)
    assert report.reference["v"].std() == pytest.approx(1, abs=0.03)


def test_without_a_reference_the_verdict_is_inconclusive_and_nothing_is_rerun(chains):
    flat = LogDensity(lambda x: (-(x[0] ** 2) / 2, x * [-1, 0]), 2)
    report = retest(lambda draws: {"x": chains(2, draws=draws)}, flat).report
    assert (report.verdict, report.earlier, report.checked) == ("inconclusive", (), ())
    assert "No reference could be certified" in repr(report)


def test_a_bare_log_density_is_told_what_it_lacks(chains):
    with pytest.raises(InputError, match="LogDensity"):
        check({"v": chains(), "x": chains(2)}, funnel)


def test_the_command_takes_a_pymc_model(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "counts.py").write_text(MODEL)
    for shape, status in ((9, 0), (7, 1)):
        draws = xr.Dataset({"rate": (("chain", "draw"), rng.gamma(shape, 1 / 4, (4, 1000)))})
        xr.DataTree.from_dict({"posterior": draws}).to_netcdf("trace.nc")
        words = "check trace.nc --against counts.py:model --alpha 1e-4 --json --report check.html"
        assert main(words.split()) == status
    report = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert "rate: the draws are too low" in report["findings"][0]
    assert report["comparison"][1]["median"] == pytest.approx(2.1672, abs=0.02)  # of Gamma(9, 4)
    assert "beside the reference" in (tmp_path / "check.html").read_text()
