import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from veribayes.analytic.distributions import Beta
from veribayes.analytic.distributions.contrast import Contrast
from veribayes.analytic.numerics import logit_beta


def exceeds(a0, b0, a1, b1):
    """P(θ₁ > θ₀): a finite sum where a1 is whole."""
    with mp.workdps(30):
        a0, b0, b1 = map(mp.mpf, (a0, b0, b1))
        terms = (mp.beta(a0 + i, b0 + b1) / (b1 + i) / mp.beta(1 + i, b1) for i in range(int(a1)))
        return float(mp.fsum(terms) / mp.beta(a0, b0))


shapes = st.sampled_from([0.05, 0.5, 1, 1.5, 7, 300, 1e5, 1e9])


@given(shapes, shapes, st.integers(1, 30), shapes, st.booleans())
def test_two_arms_against_a_finite_sum(a0, b0, a1, b1, mirrored):
    a, b = np.array([a0, a1], dtype=float), np.array([b0, b1], dtype=float)
    mean, above = a / (a + b), exceeds(a0, b0, a1, b1)
    loss = mean[1] * exceeds(a0, b0, a1 + 1, b1) - mean[0] * exceeds(a0 + 1, b0, a1, b1)
    if mirrored:  # 1 - θ reverses the order
        a, b = b[::-1], a[::-1]
    p_best, losses = logit_beta.best(a, b)
    np.testing.assert_allclose(p_best, [1 - above, above], atol=1e-9, rtol=0)
    np.testing.assert_allclose(losses, [loss, loss + mean[0] - mean[1]], atol=1e-9, rtol=0)
    for relative in (False, True):
        assert Contrast.within(Beta(a, b), 0, relative).cdf(0.0) == pytest.approx(
            1 - above, abs=1e-9
        )


def test_several_arms_against_scipy():
    a, b = np.array([1.0, 12, 130, 1251]), np.array([1.0, 80, 900, 8750])
    arms, marks = stats.beta(a, b), [0.11, 0.125, 0.14]

    def integrand(x):
        below = arms.cdf(x)
        others = [np.delete(below, i).prod() for i in range(4)]
        return np.r_[arms.pdf(x) * others, 1 - below.prod()]

    *expected, top = integrate.quad_vec(integrand, 0, 1, points=marks, epsabs=1e-11)[0]
    p_best, loss = logit_beta.best(a, b)
    np.testing.assert_allclose(p_best, expected, atol=1e-9, rtol=0)
    np.testing.assert_allclose(loss, top - arms.mean(), atol=1e-9, rtol=0)


def test_a_thousand_equal_arms():
    p_best, loss = logit_beta.best(np.ones(1000), np.ones(1000))
    np.testing.assert_allclose(p_best, 1e-3, atol=1e-10, rtol=0)
    np.testing.assert_allclose(loss, 1000 / 1001 - 0.5, atol=1e-9, rtol=0)
    p_best, _ = logit_beta.best(np.full(1000, 500.0), np.full(1000, 4000.0))
    np.testing.assert_allclose(p_best, 1e-3, atol=1e-9, rtol=0)


def test_a_billion_trials_in_each_arm():
    """The skews of such similar arms cancel, which leaves a normal difference to 1e-9."""
    rates = Beta(np.array([3e8, 3e8 + 30_000]), np.array([7e8, 7e8 - 30_000]))
    normal = stats.norm(np.diff(rates.mean())[0], np.sqrt(rates.var().sum()))
    assert logit_beta.best(rates.a, rates.b)[0][0] == pytest.approx(normal.cdf(0), abs=2e-9)
    quantile = Contrast.within(rates, 0, False).ppf(0.975)
    assert normal.cdf(quantile) == pytest.approx(0.975, abs=2e-9)


def test_no_data_gives_a_triangle_and_a_ratio_of_uniforms():
    flat, x = Beta(np.ones(2), np.ones(2)), np.array([[-0.9], [-0.2], [0], [0.6]])
    difference, lift = Contrast.within(flat, 0, False), Contrast.within(flat, 0, True)
    np.testing.assert_allclose(np.exp(difference.logpdf(x)), 1 - abs(x), atol=1e-9)
    np.testing.assert_allclose(difference.cdf(x), stats.triang(0.5, -1, 2).cdf(x), atol=1e-9)
    np.testing.assert_allclose(lift.ppf(np.array([[0.025], [0.975]])), [[-0.95], [19]], rtol=1e-8)
    np.testing.assert_allclose(np.exp(lift.logpdf(x)), 0.5 / np.maximum(1 + x, 1) ** 2, atol=1e-9)
    assert (lift.mean(), lift.var()) == (np.inf, np.inf)
    assert difference.cdf(np.array([[-1], [1], [np.inf]])).ravel().tolist() == [0, 1, 1]


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize(
    ("a", "b"), [([0.5, 3.5], [20.5, 0.5]), ([40, 0.5], [3000, 9.5]), ([2.5, 3e6], [4, 7e6])]
)
def test_quantiles_against_direct_integration(a, b, relative):
    contrast = Contrast.within(Beta(np.array(a), np.array(b)), 0, relative)
    control, arm = stats.beta(a[0], b[0]), stats.beta(a[1], b[1])
    for q in (0.025, 0.9):
        x = contrast.ppf(q)[0]

        def above(p, x=x):
            return control.sf(arm.ppf(p) / (1 + x) if relative else arm.ppf(p) - x)

        kinks = np.clip(arm.cdf([x, 1 + x]), 0, 1)
        cuts = np.unique([0, *kinks, 0.5, 1])
        assert integrate.tanhsinh(above, cuts[:-1], cuts[1:]).integral.sum() == pytest.approx(
            q, abs=1e-8
        )


def test_moments_of_the_lift():
    lift = Contrast.within(Beta(np.array([6.0, 9.0]), np.array([20.0, 15.0])), 0, True)
    first, second = (
        stats.beta(9, 15).moment(k) * stats.beta(6, 20).expect(lambda x, k=k: x**-k) for k in (1, 2)
    )
    np.testing.assert_allclose([lift.mean(), lift.var()], [[first - 1], [second - first**2]], 1e-7)
