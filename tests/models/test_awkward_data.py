"""Awkward data are refused when the model is made, or else give a right exact posterior."""

from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from awkward_data import GENERATORS
from pymc.model.transform.conditioning import remove_value_transforms

from veribayes import InputError, models

DRAWS = 3000
TRIED, CHECKED = 40, 8


@cache
def accepted(name):
    """The models of those seeds whose data were not refused."""
    made = []
    for seed in range(TRIED):
        with suppress(InputError):
            made.append(GENERATORS[name](np.random.default_rng(seed)))
    return made


def test_every_model_has_a_generator():
    """But for `Regression`, which has a sweep of awkward designs."""
    assert {*GENERATORS, "regression"} == set(models.REGISTRY)


@pytest.mark.parametrize("name", GENERATORS)
def test_most_awkward_data_are_accepted(name):
    """Up to a third of the data sets, constant or tiny, have no proper posterior."""
    assert len(accepted(name)) > TRIED / 2


def test_few_awkward_data_are_refused_in_all():
    assert np.mean([len(accepted(name)) for name in GENERATORS]) > 0.85 * TRIED


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize("case", range(CHECKED))
def test_the_exact_posterior_is_right(name, case):
    model = accepted(name)[case]
    exact = model.exact()
    summary = exact.summary()
    draws = exact.sample(DRAWS, seed=0).isel(chain=0)
    assert exact.error < 1e-6
    assert (summary["sd"] >= 0).all()

    # The quantiles split the joint draws as they should; a draw may round to a quantile.
    for variable, rows in summary[summary["variable"].isin(list(exact))].groupby("variable"):
        values = draws[variable].to_numpy().reshape(DRAWS, -1)
        for column, level in [("lower", 0.025), ("median", 0.5), ("upper", 0.975)]:
            quantile = rows[column].to_numpy()
            rounding = 4 * np.spacing(abs(quantile)) + 1e-300
            margin = 5.5 * np.sqrt(level * (1 - level) / DRAWS)
            assert ((values < quantile - rounding).mean(0) < level + margin).all(), variable
            assert ((values <= quantile + rounding).mean(0) > level - margin).all(), variable

    # The joint density is that of the PyMC model, which knows nothing of the exact posterior.
    joint = remove_value_transforms(model.to_pymc())
    logp = joint.compile_logp(mode="FAST_COMPILE")
    points = [{v.name: inside(draws[v.name][k]) for v in joint.value_vars} for k in range(12)]
    gaps = np.array([logp(point) - exact.logpdf(point) for point in points])
    assert np.isfinite(gaps).all()
    expected = np.median(gaps) if exact.log_evidence is None else exact.log_evidence
    assert gaps == pytest.approx(expected, abs=1e-3, rel=1e-13)


def inside(draw):
    """A rate that has rounded to 0 or 1 has no finite density, so it is moved a little inwards."""
    return np.select([abs(draw) < 1e-300, draw == 1], [1e-100, 1 - 1e-9], draw)
