import json
import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from veribayes import InputError, analytic, models
from veribayes.analytic.distributions import Beta
from veribayes.analytic.evidence.proportion_evidence import arms_bayes_factor
from veribayes.display.result import jsonable


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(mp.mpf(a) + b)


@st.composite
def counts(draw):
    trials = draw(st.integers(0, 10 ** draw(st.integers(0, 9))))
    return draw(st.integers(0, trials)), trials


@given(st.lists(counts(), min_size=2, max_size=4), st.sampled_from([(1, 1), (0.5, 0.5), (3, 40)]))
def test_several_rates_against_mpmath(arms, prior):
    (a, b), (hits, trials) = prior, np.array(arms, dtype=float).T
    with mp.workdps(40):
        each = [
            log_beta(a + s, b + n - s) - log_beta(a, b)
            for s, n in [*arms, np.sum(arms, 0).tolist()]
        ]
        expected = float(sum(each[:-1]) - each[-1])
    found = arms_bayes_factor(hits, trials, Beta(a, b), list(range(len(arms))))
    assert found.log_bf10 == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_a_billion_trials_near_the_null_keep_their_digits():
    with mp.workdps(40):
        expected = log_beta(300_020_001, 699_980_001) - 300_020_000 * mp.log(0.3)
        expected -= 699_980_000 * mp.log(1 - mp.mpf(0.3))
    found = analytic.proportion_bayes_factor(300_020_000, 10**9, 0.3, prior="uniform")
    assert found.log_bf10 == pytest.approx(float(expected), abs=1e-9)


@pytest.mark.parametrize(("hits", "trials"), [(0, 0), (0, 25), (14, 20), (1900, 2000)])
@pytest.mark.parametrize("a", [0.5, 1, 7])
def test_one_rate_on_each_side(hits, trials, a):
    with mp.workdps(30):
        null = mp.mpf(0.3) ** hits * (1 - mp.mpf(0.3)) ** (trials - hits)
        for side, ends in {"two-sided": (0, 1), "greater": (0.3, 1), "less": (0, 0.3)}.items():
            ratio = mp.betainc(a + hits, a + trials - hits, *ends) / mp.betainc(a, a, *ends)
            found = analytic.proportion_bayes_factor(
                hits, trials, 0.3, prior=(a, a), alternative=side
            )
            assert found.log_bf10 == pytest.approx(float(mp.log(ratio / null)), abs=1e-8)


@pytest.mark.parametrize(
    ("hits", "trials"), [([3, 9], [20, 21]), ([0, 0], [0, 900]), ([900, 40], [1000, 1000])]
)
def test_one_sided_arms_even_deep_in_the_tail(hits, trials):
    (a0, a1), (b0, b1) = (
        [s + 1 for s in hits],
        [n - s + 1 for s, n in zip(hits, trials, strict=True)],
    )
    above = mp.fsum(  # P(second > first), a finite sum for whole parameters
        mp.beta(a0 + i, b0 + b1) / ((b1 + i) * mp.beta(1 + i, b1) * mp.beta(a0, b0))
        for i in range(a1)
    )
    both, greater, less = (
        arms_bayes_factor(np.array(hits), np.array(trials), Beta(1, 1), ["a", "b"], side).log_bf10
        for side in ("two-sided", "greater", "less")
    )
    assert greater - both == pytest.approx(float(mp.log(2 * above)), abs=1e-8)
    assert less - both == pytest.approx(float(mp.log(2 - 2 * above)), abs=1e-8)


def test_a_prior_for_each_arm_against_mpmath():
    hits, trials, prior = np.array([14, 31]), np.array([60, 70]), Beta([20, 1], [80, 1])
    each = log_beta(34, 126) - log_beta(20, 80) + log_beta(32, 40)
    both, greater, less = (
        arms_bayes_factor(hits, trials, prior, ["old", "new"], side).bf10
        for side in ("two-sided", "greater", "less")
    )
    assert math.log(both) == pytest.approx(float(each - log_beta(65, 165) + log_beta(20, 80)))
    assert 0.8 * greater + 0.2 * less == pytest.approx(both)  # a uniform rate is the higher in 80%


def test_a_result_beyond_a_double():
    result = analytic.BayesFactor(973.326907201619, "no effect", "an effect")
    assert (result.bf10, result.bf01, result.p_null, result.label) == (math.inf, 0, 0, "decisive")
    assert "5.135e+422" in repr(result)
    assert json.loads(json.dumps(jsonable(result), allow_nan=False))["bf10"] is None


def test_posterior_probabilities_follow_the_prior_odds():
    result = analytic.proportion_bayes_factor(0, 3, prior_null=0.8)  # BF10 = (1/4) / (1/8)
    assert (result.bf10, result.p_null, result.p_alternative) == pytest.approx((2, 2 / 3, 1 / 3))
    assert (result.favours, result.label) == ("H1", "barely worth mentioning")


def test_robustness_is_the_factor_at_other_priors():
    result = analytic.proportion_bayes_factor(62, 100, prior=(2, 2))
    curve = result.robustness([40, 1])
    expected = [analytic.proportion_bayes_factor(62, 100, prior=(a, a)).log_bf10 for a in (0.5, 20)]
    np.testing.assert_allclose(curve.log_bf10, expected)
    assert "BF10 stays between" in repr(curve)
    assert len(result.plot().axes[0].lines[0].get_xdata()) == 41


@pytest.mark.parametrize("prior", [(0, 0), "haldane", "beta(0, 0)"])
def test_haldanes_prior_is_refused(prior):
    with pytest.raises(InputError, match="Bartlett's paradox"):
        analytic.proportion_bayes_factor(3, 10, prior=prior)


def test_the_calibration_is_the_best_of_the_beta_alternatives():
    p, alpha = np.array([1e-300, 0.001, 0.05, 0.3, 0.9, 1]), np.geomspace(1e-3, 1, 20_001)[:, None]
    best = (np.log(alpha) + (alpha - 1) * np.log(p)).max(axis=0)
    result = analytic.calibrate_p(p)
    np.testing.assert_allclose(result.max_log_bf10, best, atol=1e-7)
    assert "odds of at most 2.456 to 1" in repr(analytic.calibrate_p(0.05))
    with pytest.raises(InputError, match="p must be above zero"):
        analytic.calibrate_p([0.2, 0])


def test_a_shrinking_level_escapes_lindleys_paradox():
    sizes = np.array([10**3, 10**6, 10**9])
    z = [analytic.shrinking_level(n)[1] for n in sizes]
    logs = analytic.ttest_log_bf10(z, sizes, known_sigma=True)
    assert (logs > 0).all()
    assert (np.diff(logs) > 0).all()


def test_one_point_against_another_is_the_likelihood_ratio():
    x = np.array([0.3, 1.9, 1.1])
    found = analytic.point_bayes_factor(x, stats.norm(0, 2), stats.norm(1, scale=2))
    assert found.log_bf10 == pytest.approx((x.sum() - 1.5) / 4)
    assert "norm(1, scale=2)" in repr(found)
    for null, message in [
        (0.5, "with its param"),
        (stats.norm(), "both be"),
        (stats.binom(1, 0.5), "impossible"),
    ]:
        with pytest.raises(InputError, match=message):
            analytic.point_bayes_factor(3, null, stats.poisson(2))


@pytest.mark.parametrize(
    "prior", [{"location": -0.5, "alternative": "greater"}, {"scale": 1e6}, {"scale": 1e-6}]
)
def test_a_robustness_curve_keeps_to_the_priors_that_are_allowed(prior):
    curve = models.TTest([0.4, 1.1, -0.2, 0.9, 0.6], **prior).bayes_factor().robustness()
    assert len(curve.values) >= 20
    assert np.isfinite(curve.log_bf10).all()


def test_a_calibration_does_not_round_its_prior_to_a_certainty():
    assert "From 99.9% before the data" in analytic.calibrate_p(0.05, 0.999).blocks()[0]
