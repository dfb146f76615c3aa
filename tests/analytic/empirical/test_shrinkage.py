import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veribayes import InputError, analytic, datasets


def test_efron_and_morris_batting_factor():
    """Efron and Morris (1977) print 0.212, and a squared error cut from 0.077 to 0.022."""
    players = datasets.load("efron_morris_batting")
    x = players.hits / 45
    sigma = np.sqrt(x.mean() * (1 - x.mean()) / 45)
    fit = analytic.james_stein(x, sigma, players.player, toward="mean")
    assert round(fit.factor, 3) == 0.212
    assert np.sum((fit.estimate - players.rest_average) ** 2) == pytest.approx(0.022, abs=0.002)
    assert "Roberto Clemente" in repr(fit)
    assert len(fit.plot().axes[0].get_yticklabels()) == 18


def test_the_positive_part_stops_at_the_target():
    x = np.array([0.1, -0.2, 0.3, 0.1])
    assert not analytic.james_stein(x, 1).estimate.any()
    assert analytic.james_stein(x, 1, positive=False).factor == pytest.approx(1 - 2 / 0.15)
    assert analytic.james_stein(10 * x, 1, constant="plug-in").factor == pytest.approx(1 - 4 / 15)
    assert analytic.james_stein([2, 2, 2], 1, toward=2).estimate.tolist() == [2, 2, 2]


@pytest.mark.parametrize("toward", [0, "mean"])
def test_nearly_equal_errors_give_the_equal_answer(toward):
    x = [3, -1, 4, 1, -5, 9]
    unequal = analytic.james_stein(x, 2 + 1e-9 * np.arange(6), toward=toward)
    assert unequal.estimate == pytest.approx(analytic.james_stein(x, 2, toward=toward).estimate)


@given(st.integers(0, 999), st.integers(-9, 9), st.booleans())
def test_units_do_not_matter_and_noisier_values_move_more(seed, power, common):
    rng = np.random.default_rng(seed)
    se, unit = np.sort(rng.lognormal(size=8)), 10.0**power
    x = rng.normal(0, 3 + se)
    options = {"toward": "mean", "common_factor": common}
    fit = analytic.james_stein(x, se, **options)
    moved = analytic.james_stein(unit * (x + 100), unit * se, **options)
    assert moved.estimate / unit - 100 == pytest.approx(fit.estimate, abs=1e-9)
    assert (np.diff(np.broadcast_to(fit.factor, 8)) <= 0).all()


def test_unequal_errors_gain_where_the_truths_are_alike():
    rng = np.random.default_rng(1)
    se, theta = rng.lognormal(size=2000), rng.normal(5, 1, 2000)
    x = rng.normal(theta, se)
    fit = analytic.james_stein(x, se, toward="mean")
    oracle = 5 + (x - 5) / (1 + se**2)
    assert np.mean((fit.estimate - theta) ** 2) < 1.02 * np.mean((oracle - theta) ** 2)
    assert fit.plot().axes[0].get_xlabel() == "raw value"


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, dict])
def test_regression_form_against_the_normal_equations(table):
    data = datasets.load("diabetes")
    X, y = data.drop(columns="progression"), data.progression
    centred = (X - X.mean()).to_numpy()
    slopes = np.linalg.solve(centred.T @ centred, centred.T @ y)
    fit = analytic.james_stein_regression(table(X.to_dict("list")), y, sigma=54)
    factor = 1 - 8 * 54**2 / np.sum((centred @ slopes) ** 2)
    assert fit.estimate == pytest.approx(factor * slopes)
    assert list(fit.labels) == list(X)
    # R's lm gives this standard error for bmi.
    assert analytic.james_stein_regression(X, y).se[2] == pytest.approx(0.7171055005609109)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analytic.james_stein([1, 2], 1), "at least 3"),
        (lambda: analytic.james_stein([1, 2, 3], 1, toward="mean"), "at least 4"),
        (lambda: analytic.james_stein([1, 2, 3], 0), "sigma must be above zero"),
        (lambda: analytic.james_stein([1, 2, 3], [1, 1]), "equally long"),
        (lambda: analytic.james_stein([1, np.nan, 3, 4], 1), "missing in row 2"),
        (lambda: analytic.james_stein([1, 2, 3], 1, toward="median"), "'mean'"),
        (lambda: analytic.james_stein([0, 0, 0], 1, positive=False), "equals the target"),
        (lambda: analytic.james_stein([1, 2, 3], [1, 2, 3], positive=False), "common_factor"),
        (lambda: analytic.james_stein_regression(np.ones((9, 3)), range(9)), "no single solution"),
        (lambda: analytic.james_stein_regression(np.eye(4), range(9)), "4 rows, but y has 9"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
