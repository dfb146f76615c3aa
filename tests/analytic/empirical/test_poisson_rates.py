import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from veribayes import InputError, analytic, datasets


def test_insurance_claims():
    """Efron and Hastie (2016), table 6.1."""
    claims = datasets.load("insurance_claims")
    fit = analytic.robbins(claims.claims, claims.policyholders)
    printed = [0.168, 0.363, 0.527, 1.33, 1.43, 6.0, 1.75]
    assert [float(f"{value:.3g}") for value in fit.estimate[:7]] == printed
    assert np.isnan(fit.estimate[7])
    assert fit.prior.log_likelihood > -5348.04  # the best Gamma prior, by R's glm.nb
    assert "9,461 units" in repr(fit)
    assert fit.plot().axes[0].get_xlabel() == "count"


def test_one_row_per_unit_in_any_order():
    fit = analytic.robbins([1, 0, 0, 3, 1, 0, 0])
    np.testing.assert_equal(fit.estimate, [np.nan, 0.5, 0.5, np.nan, np.nan, 0.5, 0.5])
    assert fit.table.units.tolist() == [4, 2, 1]


@given(st.lists(st.integers(0, 12) | st.integers(0, 400), min_size=1, max_size=30))
def test_no_rate_would_raise_the_likelihood(counts):
    """The condition for the optimum over all priors, on a grid other than the solver's."""
    fit = analytic.robbins(counts)
    x = np.array(counts)[:, None]
    marginal = stats.poisson.pmf(x, fit.prior.rates) @ fit.prior.weights
    assert np.log(marginal).sum() == pytest.approx(fit.prior.log_likelihood, abs=1e-8)
    rates = np.linspace(0, 21, 701) ** 2
    assert np.mean(stats.poisson.pmf(x, rates) / marginal[:, None], axis=0).max() < 1.001
    assert (np.diff(fit.table.smoothed) > -1e-9).all()


def test_smoothing_beats_the_raw_formula():
    rng = np.random.default_rng(1)
    fit = analytic.robbins(rng.poisson(rng.gamma(2, 3, 5000)))
    truth, known = (fit.values + 2) * 3 / 4, ~np.isnan(fit.estimate)
    raw, smooth = (np.mean((e - truth)[known] ** 2) for e in (fit.estimate, fit.smoothed))
    assert smooth < raw / 10


def test_counts_far_apart_keep_their_own_rates():
    assert analytic.robbins([0, 10**6, 10**9]).smoothed == pytest.approx([0, 1e6, 1e9], rel=1e-4)


@pytest.mark.parametrize(
    ("given", "message"),
    [(([0.5],), "count"), (([0, 1], [0, 0]), "all zero"), ((range(5001),), "limit of 5,000")],
)
def test_bad_input(given, message):
    with pytest.raises(InputError, match=message):
        analytic.robbins(*given)
