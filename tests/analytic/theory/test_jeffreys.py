import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from veribayes import InputError, analytic


@pytest.mark.parametrize(
    ("family", "distribution"),
    [
        ("binomial", stats.bernoulli),
        ("poisson", stats.poisson),
        ("exponential", lambda rate: stats.expon(scale=1 / rate)),
        ("p-values", lambda alpha: stats.beta(alpha, 1)),
        ("normal-mean", stats.norm),
        ("normal-variance", lambda v: stats.norm(0, v**0.5)),
    ],
)
def test_information_is_the_expected_squared_score(family, distribution):
    above, below = (
        getattr(d, "logpmf", None) or d.logpdf for d in map(distribution, (0.70001, 0.69999))
    )
    expected = distribution(0.7).expect(lambda x: ((above(x) - below(x)) / 2e-5) ** 2)
    assert analytic.jeffreys_prior(family).information(0.7) == pytest.approx(expected, rel=1e-6)


@given(st.floats(-6, 6))
def test_the_prior_is_invariant(log_odds):
    """Applying the rule to the log odds equals carrying Beta(1/2, 1/2) over to them."""
    direct = mpmath.sqrt(mpmath.diff(lambda t: mpmath.log(1 + mpmath.exp(t)), log_odds, 2))
    p = special.expit(log_odds)
    carried = stats.beta.pdf(p, 0.5, 0.5) * p * (1 - p)
    ours = analytic.jeffreys_prior("binomial").reparameterise(special.expit).pdf(log_odds)
    assert ours == pytest.approx(float(direct) / np.pi, rel=1e-6)
    assert ours == pytest.approx(carried, rel=1e-6)


def test_the_normal_family_in_three_parameterisations():
    prior, sigma = analytic.jeffreys_prior("normal"), np.array([1e-9, 0.5, 3, 1e9])
    assert prior.pdf(7, sigma**2) * sigma**3 == pytest.approx(0.5**0.5)
    by_sd = prior.reparameterise(lambda mu, sd: (mu, sd**2))
    assert by_sd.pdf(7, sigma) * sigma**2 == pytest.approx(2**0.5)
    natural = prior.reparameterise(lambda a, b: (-a / (2 * b), -1 / (2 * b)))
    # The covariance of (x, x²) for x ~ N(1, 1).
    assert natural.information(1, -0.5) == pytest.approx(np.array([[1, 2], [2, 6]]))
    assert "improper" in repr(prior)
    assert prior.plot().axes[0].get_xlabel() == "sigma2"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analytic.jeffreys_prior("gamma"), "'binomial'"),
        (lambda: analytic.jeffreys_prior("binomial").pdf([0.5, 1.5]), "but is 1.5"),
        (lambda: analytic.jeffreys_prior("normal").pdf(1), "mu, sigma2"),
        (lambda: analytic.jeffreys_prior("poisson", sigma=2), "normal-mean"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
