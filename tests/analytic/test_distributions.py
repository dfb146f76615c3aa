from itertools import pairwise

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from veribayes.analytic import Marginal, beta_binomial_logpmf
from veribayes.analytic import distributions as d
from veribayes.analytic.distributions import discrete
from veribayes.analytic.numerics import links
from veribayes.analytic.quadrature.density import integrate
from veribayes.errors import InputError, NumericalError

LEVELS = np.array([1e-6, 0.025, 0.3, 0.5, 0.9, 0.999])


def beta_on_the_line(a, b):
    return lambda y: a * special.log_expit(y) + b * special.log_expit(-y)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (d.Normal(3.0, 2.0), stats.norm(3, 2)),
        (d.StudentT(5, 1.0, 2.0), stats.t(5, 1, 2)),
        (d.Beta(0.5, 25.5), stats.beta(0.5, 25.5)),
        (d.Beta(3e9, 7e9), stats.beta(3e9, 7e9)),
        (d.Gamma(0.7, 3.0), stats.gamma(0.7, scale=1 / 3)),
        (d.InverseChi2(7, 3.0), stats.invgamma(3.5, scale=1.5)),
        (d.InverseChi2(7, 3.0, 0.5), stats.gengamma(3.5, -2, scale=1.5**0.5)),
        (integrate(beta_on_the_line(0.5, 25.5), link=links.LOGIT), stats.beta(0.5, 25.5)),
        (integrate(beta_on_the_line(3e5, 7e5), link=links.LOGIT), stats.beta(3e5, 7e5)),
        (integrate(lambda y: -2.5 * y - np.exp(-y), link=links.LOG), stats.invgamma(2.5)),
        (integrate(lambda y: -(((y - 300) / 1e-3) ** 2) / 2), stats.norm(300, 1e-3)),
    ],
)
def test_distributions_agree_with_scipy(ours, theirs):
    x = theirs.ppf(LEVELS)
    assert ours.cdf(x) == pytest.approx(LEVELS, rel=1e-6)
    assert theirs.cdf(ours.ppf(LEVELS)) == pytest.approx(LEVELS, rel=1e-6)
    assert ours.logpdf(x) == pytest.approx(np.log(theirs.pdf(x)), abs=1e-5)
    assert (ours.mean(), ours.var()) == pytest.approx((theirs.mean(), theirs.var()), rel=1e-6)
    assert ours.cdf(np.array([-np.inf, np.inf])) == pytest.approx([0, 1], abs=1e-14)
    assert ours.logpdf(np.array([-np.inf, np.inf])).tolist() == [-np.inf, -np.inf]
    assert tuple(ours.ppf(np.array([0.0, 1.0]))) == theirs.support()
    draws = ours.sample(np.random.default_rng(0), (5000,))
    assert stats.kstest(draws, theirs.cdf).pvalue > 1e-5


@given(st.floats(-12, 12), st.floats(0.1, 3), st.floats(0.01, 0.99))
def test_the_grid_finds_two_modes(place, width, weight):
    parts = stats.norm(0, 1), stats.norm(place, width)
    density = integrate(
        lambda y: np.logaddexp(
            np.log(weight) + parts[0].logpdf(y), np.log1p(-weight) + parts[1].logpdf(y)
        )
    )
    x = np.linspace(-15, 15, 301)
    expected = weight * parts[0].cdf(x) + (1 - weight) * parts[1].cdf(x)
    assert density.cdf(x) == pytest.approx(expected, abs=1e-7)
    assert density.error < 1e-6


@pytest.mark.parametrize("concentration", [1e-8, 0.5, 20, 1e6, 1e18, 1e60])
def test_beta_binomial_against_mpmath(concentration):
    with mpmath.workdps(120):
        a, b = mpmath.mpf(0.3 * concentration), mpmath.mpf(0.7 * concentration)
        pmf = mpmath.binomial(200, 55) * mpmath.beta(a + 55, b + 145) / mpmath.beta(a, b)
        expected = float(mpmath.log(pmf))
    assert beta_binomial_logpmf(55, 200, float(a), float(b)) == pytest.approx(expected, abs=2e-12)


@pytest.mark.parametrize(
    ("a", "b", "ends"),
    [
        (1, 26, (0, 0.10883035576078483)),
        (0.5, 25.5, (0, 0.07323939381115352)),
        (26, 1, (1 - 0.10883035576078483, 1)),
    ],
)
def test_hdi_of_a_mode_on_the_boundary(a, b, ends):
    assert Marginal("theta", d.Beta(a, b)).hdi() == pytest.approx(ends, abs=1e-13)


@given(st.floats(1.5, 500), st.floats(1.5, 500), st.floats(0.5, 0.99))
def test_hdi_has_equal_density_at_its_ends(a, b, level):
    lower, upper = Marginal("theta", d.Beta(a, b)).hdi(level)
    beta = stats.beta(a, b)
    assert beta.cdf(upper) - beta.cdf(lower) == pytest.approx(level)
    assert beta.pdf(lower) == pytest.approx(beta.pdf(upper), rel=1e-5)


def test_counts_agree_with_scipy():
    theirs = stats.binom(20, 0.2)
    ours = Marginal("k", discrete.Counts(theirs.pmf(np.arange(21))))
    assert ours.cdf([-1, 3, 3.5, 20]) == pytest.approx(theirs.cdf([-1, 3, 3.5, 20]))
    assert ours.pdf([-1, 3, 3.5]) == pytest.approx(theirs.pmf([-1, 3, 3.5]))
    assert ours.ppf(LEVELS) == pytest.approx(theirs.ppf(LEVELS))
    assert (ours.mean(), ours.var()) == pytest.approx((4, 3.2))
    assert ours.hdi(0.9) == (1, 6)  # holds 0.9018


@pytest.mark.parametrize(("a", "b"), [(6000, 6000), (6000, 18000), (6001, 4e12), (2e9, 1e9)])
def test_large_shapes_against_mpmath(a, b):
    z = np.array([-6, -2, -1e-9, 0, 0.7, 5])
    beta, gamma = d.Beta(a, b), d.Gamma(a, 1.0)

    def below(log_kernel, mean, sd):
        pieces = [mean + sd * mpmath.mpf(k) for k in [-12, *z, 12]]
        density = lambda x: mpmath.exp(log_kernel(x) - log_kernel(mean))  # noqa: E731
        masses = np.cumsum([mpmath.quad(density, piece) for piece in pairwise(pieces)])
        return (masses[:-1] / masses[-1]).astype(float)

    kernels = (
        (beta, lambda x: (a - 1) * mpmath.log(x) + (b - 1) * mpmath.log1p(-x)),
        (gamma, lambda x: (a - 1) * mpmath.log(x) - x),
    )
    for ours, log_kernel in kernels:
        mean, sd = ours.mean(), np.sqrt(ours.var())
        with mpmath.workdps(30):
            expected = below(log_kernel, mpmath.mpf(mean), sd)
        assert ours.cdf(mean + sd * z) == pytest.approx(expected, abs=1e-8)
        assert ours.cdf(mean + sd * z) == pytest.approx(expected, rel=1e-6)


def test_a_tiny_gamma_shape_does_not_underflow_early():
    gamma, x = d.Gamma(0.002, 1e-60), 1e-300
    expected = float(mpmath.gammainc(0.002, 0, mpmath.mpf(x) * 1e-60, regularized=True))
    assert gamma.cdf(x) == pytest.approx(expected, rel=1e-12)
    draws = gamma.sample(np.random.default_rng(0), (200_000,))
    assert np.mean(draws <= x) == pytest.approx(expected, abs=0.005)


def test_the_normal_update_is_prior_times_likelihood():
    product = integrate(lambda y: stats.norm.logpdf(y, 1, 2) + stats.norm.logpdf(7, y, 3))
    updated = d.NormalUpdate(1, 4, 7, 9)
    np.testing.assert_allclose([updated.mean(), updated.var()], [product.mean(), product.var()])
    limits = d.NormalUpdate(1, np.array([0, np.inf, 4]), 7, np.array([9, 9, np.inf]))
    assert (limits.mean().tolist(), limits.var().tolist()) == ([1, 7, 1], [0, 9, 4])


@given(st.floats(-40, 40), st.floats(0.01, 5), st.floats(0.01, 0.99))
def test_quantiles_are_solved_across_a_gap_between_modes(place, width, weight):
    x = d.TwoNormals(np.array(weight), np.array([0, place]), np.array([1, width])).ppf(LEVELS)
    below = weight * stats.norm.cdf(x) + (1 - weight) * stats.norm.cdf(x, place, width)
    assert below == pytest.approx(LEVELS, rel=1e-6)


def test_a_failed_quadrature_does_not_blame_the_input():
    with pytest.raises(NumericalError, match="cannot be integrated") as caught:
        integrate(lambda y: np.sin(1e6 * y) - y**2)
    assert not isinstance(caught.value, InputError)


def test_a_density_with_a_cliff_is_integrated():
    truncated = integrate(lambda y: np.where(y < 0.3, -y * y / 2, -np.inf))
    assert truncated.mean() == pytest.approx(stats.truncnorm(-np.inf, 0.3).mean())
