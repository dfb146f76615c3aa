"""A finding names a row as its user would look it up."""

import numpy as np
import pandas as pd
import pytest

from veribayes import Fit, InputWarning, from_table, load, meta, models

ROWS = pd.DataFrame(np.random.default_rng(0).normal(10, 1, (60, 2)).round(2), columns=["x", "y"])
ROWS.loc[3, "y"], ROWS.loc[40, "y"] = np.nan, -44
MODELS = [
    (models.Normal, {"x": "y"}),
    (models.TTest, {"x": "x", "y": "y", "variances": "equal"}),
    (models.Ridge, {"X": ["x"], "y": "y"}),
    (models.Regression, {"formula": "y ~ x"}),
]


@pytest.mark.parametrize(("model", "arguments"), MODELS)
def test_a_row_of_a_file_is_named_by_its_line(model, arguments, tmp_path):
    lines = ["Lab results", "", *ROWS.to_csv(index_label="id").splitlines()]
    lines.insert(20, "")
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    (line,) = [at for at, text in enumerate(lines, 1) if text.endswith("-44.0")]
    fit = Fit(from_table(model, tmp_path / "rows.csv", **arguments, missing="drop"))
    fit.save(tmp_path / "fit.nc")
    for each in (fit, load(tmp_path / "fit.nc")):
        assert f"the value -44 (line {line}) is too extreme" in each.predictive_check.findings


@pytest.mark.parametrize(("model", "arguments"), MODELS)
def test_a_row_of_a_table_is_counted_with_those_that_were_dropped(model, arguments):
    given = {
        key: ROWS[value] if key in ("x", "X", "y") else value for key, value in arguments.items()
    }
    direct = model(**given, **({"data": ROWS} if "formula" in given else {}), missing="drop")
    for made in (direct, from_table(model, ROWS, **arguments, missing="drop")):
        assert "the value -44 (row 41) is too extreme" in Fit(made).predictive_check.findings


def test_a_total_in_a_frame_keeps_its_place():
    rows = ROWS.fillna(10).assign(lab=["a", "b"] * 30)
    rows = pd.concat([rows.sum().to_frame().T.assign(lab="Total").infer_objects(), rows])
    with pytest.warns(InputWarning, match="total"):
        model = from_table(models.Regression, rows, formula="y ~ x + lab")
    assert "the value -44 (row 42) is too extreme" in Fit(model).predictive_check.findings


def test_a_study_is_named_by_its_line(tmp_path):
    studies = ROWS.fillna(10).assign(se=1.0)
    (tmp_path / "studies.csv").write_text("Review\n\n" + studies.to_csv(index=False))
    columns = {"estimates": "y", "se": "se", "moderators": "x"}
    found = meta(tmp_path / "studies.csv", **columns, spread_prior="half-normal(0.1)", exact=True)
    assert "the value -44 (line 44) is too extreme" in found.fit.predictive_check.findings
