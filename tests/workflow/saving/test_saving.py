import datetime

import h5netcdf
import pandas as pd
import pytest
import xarray as xr

import veribayes
from veribayes import InputError, datasets, load, models
from veribayes.display.result import jsonable
from veribayes.models.sampling import effects
from veribayes.workflow.cli.main import main
from veribayes.workflow.fit.result import Fit
from veribayes.workflow.saving import netcdf as saving

COUNTS = [1, 5, 9], [20, 20, 25]
STAR = datasets.load("star_kindergarten").query("school < 6")


@pytest.fixture(scope="module")
def fit():
    model = models.HierarchicalBinomial(
        [1, 5, None, 9], [20, 20, 3, 25], ["007", "é/=", "x", "NA"], missing="drop"
    )
    return veribayes.fit(model, seed=1, log_likelihood=True)


def reloaded(fit, folder):
    fit.save(folder / "fit.nc")
    return load(folder / "fit.nc")


def test_a_fit_comes_back_whole(fit, tmp_path):
    again = reloaded(fit, tmp_path)
    xr.testing.assert_identical(again.draws, fit.draws)
    pd.testing.assert_frame_equal(again.summary(), fit.summary())
    assert (repr(again), jsonable(again)) == (repr(fit), jsonable(fit))
    assert again.made_with["veribayes"]
    assert again.plot("check").axes
    assert repr(reloaded(again, tmp_path)) == repr(fit)


def test_arviz_alone_opens_the_file(fit, tmp_path):
    import arviz

    fit.save(tmp_path / "fit.nc")
    assert "theta[007]" in arviz.summary(arviz.from_netcdf(tmp_path / "fit.nc")).index


@pytest.mark.parametrize(
    "labels",
    [
        None,
        [3, 1, 2],
        [0.5, 1.5, 2.0],
        ["a\0", 2, True],
        pd.date_range("2026-01-01", periods=3, tz="UTC"),
        [datetime.date(2026, 1, day) for day in (1, 2, 3)],
    ],
    ids=str,
)
def test_labels_keep_their_type(labels, tmp_path):
    fit = veribayes.fit(models.HierarchicalBinomial(*COUNTS, labels), seed=1)
    again = reloaded(fit, tmp_path)
    assert [(type(a), a) for a in again.model.labels] == [(type(a), a) for a in fit.model.labels]
    xr.testing.assert_identical(again.draws, fit.draws)


def test_every_model_comes_back_with_its_priors(examples, tmp_path):
    for model in examples:
        again = reloaded(Fit(model), tmp_path)
        assert again.draws is None
        assert again.model.options() == model.options()
        pd.testing.assert_frame_equal(again.summary(), model.exact().summary())


def test_draws_made_on_demand_are_written_in_slabs_and_read_on_demand(monkeypatch, tmp_path):
    for module in (effects, saving):
        monkeypatch.setattr(module, "IN_MEMORY", 1000)
    monkeypatch.setattr(saving, "SLAB", 10_000)
    rats = datasets.load("rat_tumours")
    fit = veribayes.fit(models.HierarchicalBinomial(rats["tumours"], rats["rats"]), seed=1)
    again = reloaded(fit, tmp_path)
    assert not any(each.draws["posterior"]["theta"].variable._in_memory for each in (fit, again))
    xr.testing.assert_equal(again.draws, fit.draws)


def test_a_file_that_is_no_sound_fit_is_refused(fit, tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(InputError, match="no file"):
        load(path)
    fit.draws.to_netcdf(path)
    with pytest.raises(InputError, match="not a fit that veribayes saved"):
        load(path)
    fit.save(path)
    whole = path.read_bytes()
    draw = fit.draws["posterior"]["mean"].values[0, 500].tobytes()
    for damaged in (b"", whole[: len(whole) // 2], whole.replace(draw, bytes(8))):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load(path)
    fit.save(path)
    with h5netcdf.File(path, "a") as file:
        file["veribayes"].attrs["format"] = saving.FORMAT + 1
    with pytest.raises(InputError, match="newer veribayes"):
        load(path)


def test_the_command_line_saves_and_shows(tmp_path, capsys):
    path = str(tmp_path / "fit.nc")
    assert (
        main(["fit", "proportion", "--successes=7", "--trials=20", "--seed=1", "--save", path]) == 0
    )
    printed = capsys.readouterr().out
    assert main(["show", path]) == 0
    assert capsys.readouterr().out == printed
