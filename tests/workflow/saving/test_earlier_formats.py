"""Files that earlier releases saved open with the priors and the numbers that they had.

Each `format-N.json` records what the release that wrote the files gave when it loaded them.
"""

import json
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

from veribayes import load
from veribayes.models.registry import REGISTRY
from veribayes.workflow.saving import netcdf
from veribayes.workflow.saving.migrations import FORMAT

SAVED = Path(__file__).with_name("saved")
HAD = {
    name: had
    for listing in sorted(SAVED.glob("*.json"))
    for name, had in json.loads(listing.read_text(encoding="utf-8")).items()
}


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return value if value is None or isinstance(value, int | float) else str(value)


@pytest.mark.parametrize("name", HAD)
def test_a_file_gives_the_priors_and_the_numbers_that_it_had(name):
    fit, had = load(SAVED / name), HAD[name]
    assert (type(fit.model).__name__, fit.model.dropped) == (had["model"], had["dropped"])
    assert {key: plain(fit.model.options()[key]) for key in had["options"]} == had["options"]
    summary = {
        (row.variable, None if pd.isna(row.label) else str(row.label)): row
        for row in fit.summary().itertuples()
    }
    # What importance sampling gave is sampled again, and may differ by its Monte Carlo error.
    slack = 0.05 if had.get("monte_carlo") else 1e-5
    for variable, label, *numbers in had["summary"]:
        row, width = summary[variable, label], numbers[4] - numbers[2]
        found = [row.mean, row.sd, row.lower, row.median, row.upper]
        assert found == pytest.approx(numbers, rel=1e-4, abs=slack * width, nan_ok=True), variable
    if "log_evidence" in had:
        assert fit.exact.log_evidence == pytest.approx(had["log_evidence"], abs=slack)
    assert repr(fit)


@pytest.mark.parametrize("name", [name for name, had in HAD.items() if "sampling" in had])
def test_a_sampled_fit_keeps_its_draws_and_its_verdict(name, tmp_path):
    load(SAVED / name).save(tmp_path / "again.nc")
    for fit in (load(SAVED / name), load(tmp_path / "again.nc")):
        had, report = HAD[name]["sampling"], fit.validation
        assert (fit.verdict, fit.seed) == (had["verdict"], had["seed"])
        assert list(map(list, report.earlier)) == had["earlier"]
        assert fit.diagnostics.divergences == had["divergences"]
        expected = [had["p_value"], had["bound"]]
        assert [report.p_value, report.bound] == pytest.approx(expected, nan_ok=True)
        sums = {path: float(fit.draws[path].sum()) for path in had["sums"]}
        assert sums == pytest.approx(had["sums"], rel=1e-12)
        assert fit.text(details=True)


@pytest.mark.parametrize("name", HAD)
def test_no_option_of_an_old_file_is_left_to_todays_default(name):
    """A new option needs a line in `migrations`, with the value that gives the old answer."""
    with netcdf.reading(SAVED / name) as (record, _):
        arguments = fields(REGISTRY[record["model"]])
        options = {f.name for f in arguments if f.metadata and "kind" not in f.metadata}
        assert options <= set(record["arguments"])


def test_every_file_is_listed_and_every_model_has_one_of_todays_format():
    assert {path.name for path in SAVED.glob("*.nc")} == set(HAD)
    today = {had["model"] for name, had in HAD.items() if name.startswith(f"format-{FORMAT}-")}
    assert today == {model.__name__ for model in REGISTRY.values()}
