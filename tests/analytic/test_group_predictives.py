"""Predictions for a group that is in the data, against simulation from joint posterior draws."""

import numpy as np
import pytest

from veribayes import InputError, models

DRAWS = 20_000
NAMES = ["a", "b", "c", "d", "e"]


def assert_follows(values, predictive, at=()):
    for level in (0.05, 0.5, 0.95):
        x = np.asarray(predictive.ppf(level))[at]
        expected = np.asarray(predictive.cdf(x))[at]
        assert expected >= level - 1e-6
        margin = 4.5 * np.sqrt(expected * (1 - expected) / DRAWS)
        assert np.mean(values <= x) == pytest.approx(expected, abs=margin)


def draws_of(exact, group):
    return exact.sample(DRAWS, seed=0).isel(chain=0).sel(group=group)


def test_successes_of_an_existing_group():
    exact = models.HierarchicalBinomial([1, 4, 9, 0], [10, 12, 15, 7]).exact()
    predictive = exact.predictive(trials=20, group=3)
    assert_follows(np.random.default_rng(1).binomial(20, draws_of(exact, 3)["theta"]), predictive)
    assert predictive.mean() == pytest.approx(20 * exact["theta"].mean().item(3), rel=1e-6)
    assert exact.predictive(group=2).median() == pytest.approx(
        exact["theta"].median().item(2), 1e-6
    )
    with pytest.raises(InputError, match=r"labels \(0, 1, 2, 3\), not 4"):
        exact.predictive(trials=20, group=4)


def test_events_of_an_existing_and_of_a_new_group():
    exact = models.HierarchicalPoisson([5, 1, 44, 3, 9], [94, 16, 126, 5, 31], NAMES).exact()
    rng, draws = np.random.default_rng(1), draws_of(exact, "d")
    predictive = exact.predictive(exposure=50, group="d")
    assert_follows(rng.poisson(50 * draws["rate"]), predictive)
    assert_follows(predictive.sample(DRAWS, seed=2), predictive)
    k = np.arange(400)
    assert np.cumsum(predictive.pdf(k)) == pytest.approx(predictive.cdf(k), abs=1e-7)
    assert predictive.pdf(k) @ (k - predictive.mean()) ** 2 == pytest.approx(predictive.var(), 1e-6)
    assert predictive.ppf([0, 1]).tolist() == [0, np.inf]
    new = rng.gamma(draws["shape"], draws["mean"] / draws["shape"])
    assert_follows(rng.poisson(50 * new), exact.predictive(exposure=50))


@pytest.mark.parametrize("spread_prior", ["flat", 4.0])
def test_a_second_estimate_of_an_existing_group(spread_prior):
    exact = models.NormalMeans([28, 8, -3, 7, 12], 6, NAMES, spread_prior=spread_prior).exact()
    again = np.random.default_rng(1).normal(draws_of(exact, "a")["theta"], 3)
    assert_follows(again, exact.predictive(se=3, group="a"))


@pytest.mark.parametrize("baseline", ["per-group", "shared"])
def test_a_new_subject_at_an_existing_site(baseline):
    rng = np.random.default_rng(3)
    site, treated = np.repeat(np.arange(6), 3), np.tile([0, 1, 1], 6)
    y = rng.normal(site / 3 + treated * rng.normal(1, 2, 6)[site])
    exact = models.PartialPooling(y, treated, site, baseline=baseline).exact()
    draws = draws_of(exact, 4)
    for arm in (0, 1):
        outcome = rng.normal(draws["baseline"] + arm * draws["delta"], draws["sigma"])
        assert_follows(outcome, exact.predictive(group=4), arm)
