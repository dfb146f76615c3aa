"""`veribayes regress`, and regressions from large tables."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import veribayes
from veribayes import InputError, models
from veribayes.workflow.building import streaming
from veribayes.workflow.cli.main import main

FORMULA = "y ~ x + arm + (x | site)"
rng = np.random.default_rng(3)
TABLE = pd.DataFrame({"x": rng.normal(size=3000), "site": np.repeat(range(20), 150)})
TABLE["arm"] = np.where(TABLE.index == 2990, "rare", rng.choice(["new", "control"], 3000))
TABLE["y"] = 1e6 + rng.normal(size=20)[TABLE.site] * (1 + TABLE.x) + rng.normal(size=3000)
TABLE.loc[[5, 2000], "x"] = np.nan


@pytest.fixture
def few_rows_kept(monkeypatch):
    monkeypatch.setattr(streaming, "KEPT_ROWS", 500)
    monkeypatch.setattr(streaming, "SAMPLED_ROWS", 200)


@pytest.fixture(scope="module")
def whole():
    return models.Regression(FORMULA, TABLE, missing="drop").exact()["beta"].summary()


@pytest.mark.parametrize("kind", ["file", "lazy", "dask"])
def test_streamed_rows_give_the_same_posterior(kind, whole, few_rows_kept, tmp_path):
    TABLE.to_csv(tmp_path / "rows.csv", index=False)
    tables = {"lazy": pl.from_pandas(TABLE).lazy(), "dask": dd.from_pandas(TABLE, npartitions=11)}
    table = tables.get(kind, tmp_path / "rows.csv")
    model = veribayes.from_table(models.Regression, table, formula=FORMULA, missing="drop")
    assert (model.rows, model.dropped, len(model.response) < 250) == (2998, 2, True)
    found = model.exact()["beta"].summary()
    assert (abs(found["upper"] - whole["upper"]) < 0.02 * whole["sd"]).all()
    with pytest.raises(InputError, match=r"line 7|row 6|of partition"):
        veribayes.from_table(models.Regression, table, formula=FORMULA)


def test_a_streamed_fit_is_checked_and_saved(few_rows_kept, tmp_path):
    rows = pl.from_pandas(TABLE.dropna()).lazy()
    fit = veribayes.fit(veribayes.from_table(models.Regression, rows, formula=FORMULA), seed=1)
    fit.save(tmp_path / "fit.nc")
    assert fit.verdict == "pass"
    assert str(veribayes.load(tmp_path / "fit.nc")) == str(fit)
    with pytest.raises(InputError, match="needs every row"):
        fit.model.to_pymc()


@pytest.mark.parametrize("formula", ["y ~ scale(x)", "I(x > 0) ~ arm"])
def test_what_cannot_stream_keeps_its_rows(formula, few_rows_kept):
    rows = pl.from_pandas(TABLE.dropna()).lazy()
    assert len(veribayes.from_table(models.Regression, rows, formula=formula).response) == 2998


@pytest.fixture
def regress(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.dropna()[::10].to_csv("rows.csv", index=False)

    def run(formula, *options, file="rows.csv", status=0):
        assert main(["regress", formula, file, "--exact", *options]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_every_answer_is_an_option(regress, tmp_path):
    (tmp_path / "new.csv").write_text("x,arm,site\n0,new,3\n1,control,99\n")
    options = ["--effect", "x=0,2", "--by", "arm", "--predict", "new.csv", "--rank", "site"]
    options += ["--compare", "y ~ (1 | site)", "--prior", "x=normal(0, 1)", "--report", "page.html"]
    found = json.loads(regress(FORMULA, *options, "--json"))
    assert [row["among"] for row in found["effect"]["contrasts"]] == ["arm = control", "arm = new"]
    assert [row["new_group"] for row in found["predictions"]["predictions"]] == ["", "site"]
    assert found["comparison"]["comparison"][0]["model"] == FORMULA
    assert len(found["ranking"]["table"]) == 20
    assert found["options"]["priors"] == {"beta[x]": "normal(0, 1)"}


def test_a_file_with_decimal_commas_gives_the_same(regress):
    pd.read_csv("rows.csv").to_csv("other.csv", sep=";", decimal=",", index=False)
    assert regress("y ~ . - site", file="other.csv") == regress("y ~ . - site")


def test_errors_name_the_line_and_the_option(regress, tmp_path):
    (tmp_path / "odd.csv").write_text("y,x,z\n1,2,1\n2,<1,2\n4,3,0\n3,7,4\n")
    assert "--na" in regress("y ~ x", file="odd.csv", status=2)
    assert "on line 4" in regress("y ~ log(z)", file="odd.csv", status=2)
    assert "--trials" in regress("y ~ z", "--family", "binomial", file="odd.csv", status=2)


def test_no_output_overwrites_the_rows_to_predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.dropna().to_csv("rows.csv", index=False)
    (tmp_path / "new.csv").write_text("x\n1\n")
    command = ["regress", "y ~ x", "rows.csv", "--exact", "--predict", "new.csv"]
    assert main([*command, "--csv", "new.csv"]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert (tmp_path / "new.csv").read_text() == "x\n1\n"
