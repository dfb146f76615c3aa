import mpmath
import numpy as np
import pytest
from scipy import stats

from veribayes import InputError, analytic, models


@pytest.mark.parametrize(("positives", "tested"), [(50, 3330), (0, 400), (30, 30)])
def test_under_a_uniform_prior_the_positive_rate_is_a_truncated_beta(positives, tested):
    exact = models.Prevalence(positives, tested, 0.8, 0.995, prior="uniform").exact()

    def mass(prevalence):
        top = 0.005 + 0.795 * prevalence
        return mpmath.betainc(positives + 1, tested - positives + 1, 0.005, top)

    for q in (0.01, 0.5, 0.99):
        x = exact["prevalence"].ppf(q)
        assert float(mass(x) / mass(1)) == pytest.approx(q, abs=1e-7)
        test = analytic.predictive_values(x, 0.8, 0.995)
        assert (exact["ppv"].ppf(q), exact["npv"].ppf(1 - q)) == pytest.approx((test.ppv, test.npv))
    evidence = mpmath.binomial(tested, positives) * mass(1) / 0.795
    assert exact.log_evidence == pytest.approx(float(mpmath.log(evidence)), abs=1e-7)


def test_a_perfect_test_gives_the_beta_posterior_and_its_predictive():
    exact = models.Prevalence(2, 5, 1, 1, prior="jeffreys").exact()
    assert list(exact) == ["prevalence"]
    assert exact["prevalence"].interval() == pytest.approx(stats.beta(2.5, 3.5).interval(0.95))
    counts = np.arange(3001)
    expected = stats.betabinom.pmf(counts, 3000, 2.5, 3.5)
    assert exact.predictive(tested=3000).pdf(counts) == pytest.approx(expected, rel=1e-5)


def test_huge_counts_inside_and_below_the_range_of_the_test():
    inside = models.Prevalence(3e11, 1e12, 0.9, 0.9).exact()["prevalence"]
    assert (inside.mean(), inside.std()) == pytest.approx((0.25, np.sqrt(0.21e-12) / 0.8), rel=1e-6)
    below = models.Prevalence(0, 1e9, 0.9, 0.9, prior="uniform").exact()["prevalence"]
    assert below.mean() == pytest.approx(0.9 / 0.8e9, rel=1e-6)


@pytest.mark.parametrize(
    ("test", "message"),
    [((0.8, 0.096), "false positives"), ((80, 90), "give 0.8"), ((0.8,), "spec")],
)
def test_bad_input(test, message):
    with pytest.raises(InputError, match=message):
        models.Prevalence(5, 100, *test)
