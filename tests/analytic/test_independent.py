import numpy as np
import pytest
from scipy import stats

from veribayes.analytic.distributions import Gamma, Normal, StudentT
from veribayes.analytic.distributions.independent import Difference, Lift, largest

LEVELS = np.array([0.001, 0.025, 0.5, 0.9])


@pytest.mark.parametrize("scale", [1e-4, 1, 300])
def test_the_difference_of_two_cauchy_variables_is_cauchy(scale):
    found, exact = Difference(StudentT(1, 5, scale), StudentT(1, 2, 1)), stats.cauchy(3, scale + 1)
    x = exact.ppf(LEVELS)
    np.testing.assert_allclose(found.cdf(x), LEVELS, atol=1e-6)
    np.testing.assert_allclose(found.logpdf(x), exact.logpdf(x), atol=1e-4)
    np.testing.assert_allclose(exact.cdf(found.ppf(LEVELS)), LEVELS, atol=1e-6)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 4e6), (30, 2.5), (1e7, 1e7)])
def test_the_ratio_of_two_gamma_variables_is_f(a, b):
    ratios = 1 + Lift(Gamma(a, a / 3), Gamma(b, b)).ppf(LEVELS)
    np.testing.assert_allclose(stats.f(2 * a, 2 * b).cdf(ratios / 3), LEVELS, atol=1e-7)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_larger_of_two_normal_variables(sign):
    p_best, loss = largest([Normal(0, 3), Normal(2 * sign, 4)], sign)
    lead = 5 * (stats.norm.pdf(0.4) - 0.4 * stats.norm.sf(0.4))
    np.testing.assert_allclose(p_best, stats.norm.cdf([-0.4, 0.4]), atol=1e-9)
    np.testing.assert_allclose(loss, [lead + 2, lead], atol=1e-8)


def test_the_smallest_of_exponential_variables():
    rates = np.array([1.0, 2.0, 50.0])
    p_best, loss = largest([Gamma(1.0, rate) for rate in rates], -1)
    np.testing.assert_allclose(p_best, rates / 53, atol=1e-9)
    np.testing.assert_allclose(loss, 1 / rates - 1 / 53, atol=1e-9)
