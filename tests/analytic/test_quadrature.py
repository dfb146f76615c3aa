"""Marginals by quadrature against brute force, and the likelihoods against mpmath."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from veribayes import models
from veribayes.analytic.numerics.sums import compress
from veribayes.analytic.posteriors.counts.beta_binomial import BetaBinomialLikelihood
from veribayes.analytic.posteriors.counts.gamma_poisson import GammaPoissonLikelihood

LEVELS = np.array([0.001, 0.2, 0.5, 0.97])


@given(st.integers(0, 2**32), st.floats(0.5, 9), st.floats(-10, 60), st.floats(-6, 6))
def test_beta_binomial_likelihood(seed, digits, log_concentration, logit):
    rng = np.random.default_rng(seed)
    trials = np.floor(10 ** rng.uniform(0, digits, 30))
    successes = rng.binomial(trials.astype(int), special.expit(logit)).astype(float)
    likelihood = BetaBinomialLikelihood(successes, trials)

    def reference(log_kappa):
        mean, kappa = 1 / (1 + mpmath.exp(-logit)), mpmath.exp(log_kappa)
        a, b = kappa * mean, kappa * (1 - mean)
        rising = lambda x, n: mpmath.loggamma(x + n) - mpmath.loggamma(x)  # noqa: E731
        pairs = zip(map(int, successes), map(int, trials), strict=True)
        return sum(rising(a, s) + rising(b, n - s) - rising(kappa, n) for s, n in pairs)

    with mpmath.workdps(60):
        expected = float(reference(log_concentration) - reference(3))
    found = likelihood(np.array([log_concentration, 3]), np.array(logit))
    noise = 1e-7 + 50 * float(np.finfo(np.longdouble).eps) * trials.sum()
    assert found[0] - found[1] == pytest.approx(expected, abs=noise)


@given(st.integers(0, 2**32), st.floats(-3, 8), st.floats(-3, 5))
def test_gamma_poisson_likelihood(seed, log_shape, log_mean):
    rng = np.random.default_rng(seed)
    exposure, often = 10 ** rng.uniform(-2, 1, 200), rng.integers(1, 4, 200).astype(float)
    counts = rng.poisson(np.exp(log_mean) * exposure).astype(float)
    shape, mean = np.exp([log_shape, log_mean])
    expected = often @ stats.nbinom.logpmf(counts, shape, shape / (shape + mean * exposure))
    found = GammaPoissonLikelihood(counts, exposure, often)(log_shape, log_mean)
    assert found == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 2**32), st.floats(-30, 30))
def test_compressed_sums_are_the_full_ones(seed, log_shift):
    rng = np.random.default_rng(seed)
    values, weights = np.exp(rng.normal(0, 4, 5000)), rng.random((2, 5000))
    nodes, fewer = compress(values, weights)
    shift = np.exp(log_shift)
    assert len(nodes) < 400
    assert fewer @ (1 / (shift + nodes)) == pytest.approx(weights @ (1 / (shift + values)), 1e-12)


def grid(first, second, log_density):
    """Flat arrays of two coordinates and their normalised trapezoid weights."""
    a, b = (axis.ravel() for axis in np.meshgrid(first, second))
    weights = special.softmax(log_density(a, b))
    return a[weights > 1e-14], b[weights > 1e-14], weights[weights > 1e-14]


def test_two_binomial_groups():
    s, n = np.array([[1], [6]]), np.array([[9], [8]])
    exact = models.HierarchicalBinomial(s[:, 0], n[:, 0], spread_prior="half-normal(1)").exact()

    def log_posterior(log_kappa, logit):
        mean, kappa = special.expit(logit), np.exp(log_kappa)
        a, b = kappa * mean, kappa * (1 - mean)
        rising = lambda x, k: np.log(x + np.arange(k)[:, None]).sum(0)  # noqa: E731
        counts = zip(s[:, 0], n[:, 0], strict=True)
        fit = sum(rising(a, y) + rising(b, m - y) - rising(kappa, m) for y, m in counts)
        return fit + np.log(mean * (1 - mean)) - log_kappa / 2 - 1 / (2 * kappa)

    # With the mean innermost, each marginal CDF is a plain double integral.
    logit = np.linspace(-12, 12, 801)

    def mass(low, high, shift=0.0):
        def row(t):
            return np.exp(log_posterior(t - shift + 0 * logit, logit) + 12).sum()

        return integrate.quad(row, low, high, epsabs=0, epsrel=1e-10, limit=200)[0]

    total = mass(-8, 50)
    for name, shift in [("concentration", 0.0), ("alpha", special.log_expit(logit))]:
        below = [mass(-20, np.log(x), shift) / total for x in exact[name].ppf(LEVELS)]
        assert below == pytest.approx(LEVELS, abs=1e-7), name

    # A rate's density given the concentration, by rules that follow a narrowing Beta.
    nodes, weights = np.polynomial.legendre.leggauss(300)
    for x, level in zip(exact["theta"].ppf(LEVELS).to_numpy()[:, 0], LEVELS, strict=True):

        def below(t, x=x):
            reach = min(14 * np.exp(-t / 2) / np.sqrt(x * (1 - x)) + 20 * np.exp(-t) / x, 6)
            edges = special.logit(x) + np.array([-14, -reach, reach, 16])
            y = (edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2).ravel()
            w = (np.diff(edges)[:, None] * weights / 2).ravel() / (logit[1] - logit[0])
            kappa, mean = np.exp(min(t, 20)), special.expit(y)
            cdf = special.betainc(kappa * mean + 1, kappa * (1 - mean) + 8, x)
            return w @ (np.exp(log_posterior(t + 0 * y, y) + 12) * cdf)

        t = np.arange(-6, 42, 0.4)
        assert 0.4 * sum(map(below, t)) / total == pytest.approx(level, abs=1e-6)


def test_poisson_rates():
    counts, exposure = np.array([5, 1, 5, 44, 3, 69, 0]), np.array([94, 16, 63, 126, 5, 31, 4.0])
    exact = models.HierarchicalPoisson(counts, exposure, mean_prior="gamma(2, 1)").exact()

    def log_posterior(log_shape, log_mean):
        shape, mean = np.exp(log_shape)[:, None], np.exp(log_mean)[:, None]
        fit = stats.nbinom.logpmf(counts, shape, shape / (shape + mean * exposure)).sum(1)
        spread = np.exp(-log_shape / 2)
        return fit + 2 * log_mean - mean[:, 0] + np.log(spread / (1 + spread**2))

    t, y, weights = grid(np.arange(-9, 8, 0.1), np.arange(-6, 4, 0.05), log_posterior)
    for j in (0, 6):
        given = stats.gamma(np.exp(t) + counts[j], scale=1 / (np.exp(t - y) + exposure[j]))
        quantiles = exact["rate"].ppf(LEVELS).to_numpy()[:, j]
        assert given.cdf(quantiles[:, None]) @ weights == pytest.approx(LEVELS, abs=1e-6)
        assert exact["rate"].mean()[j] == pytest.approx(given.mean() @ weights, rel=1e-6)
    assert exact["mean"].mean() == pytest.approx(np.exp(y) @ weights, rel=1e-6)


@pytest.mark.parametrize("baseline", ["per-group", "shared"])
def test_partial_pooling_against_dense_linear_algebra(baseline):
    rng = np.random.default_rng(3)
    site, treated = np.repeat(np.arange(5), 6), np.tile([0, 0, 0, 1, 1, 1], 5)
    treated[-6:] = 1  # a site without controls
    y = rng.normal(site + treated * rng.normal(1, 1.5, 5)[site])
    exact = models.PartialPooling(
        y, treated, site, baseline=baseline, spread_prior="half-normal(2)"
    ).exact()

    sites = np.eye(5)[site]
    baselines = sites if baseline == "per-group" else np.ones((30, 1))
    design = np.column_stack([np.zeros(30), sites * treated[:, None], baselines])
    contrast = np.zeros((5, design.shape[1]))
    contrast[:, 0], contrast[:, 1:6] = -1, np.eye(5)

    def given(log_tau, log_sigma):
        noise, spread = (np.exp(-2 * v)[:, None, None] for v in (log_sigma, log_tau))
        covariance = np.linalg.inv(noise * (design.T @ design) + spread * (contrast.T @ contrast))
        return (covariance * noise) @ (design.T @ y), covariance

    def log_posterior(log_tau, log_sigma):
        mean, covariance = given(log_tau, log_sigma)
        misfit = ((y - mean @ design.T) ** 2).sum(1) * np.exp(-2 * log_sigma)
        misfit += ((mean @ contrast.T) ** 2).sum(1) * np.exp(-2 * log_tau)
        volume = np.linalg.slogdet(covariance)[1] / 2 - 30 * log_sigma - 5 * log_tau
        return volume - misfit / 2 + log_tau - np.exp(2 * log_tau) / 8

    # Below τ = 1e-4 nothing changes but the Jacobian, and the matrices grow singular.
    floored = lambda t, s: log_posterior(t.clip(-9), s) + (t - t.clip(-9))  # noqa: E731
    t, s, weights = grid(np.arange(-22, 3.5, 0.15), np.arange(-1.5, 2.5, 0.06), floored)
    mean, covariance = given(t.clip(-9), s)
    places = {"mu_delta": [0], "delta": range(1, 6), "baseline": range(6, design.shape[1])}
    for name, place in places.items():
        quantiles = np.asarray(exact[name].ppf(LEVELS)).reshape(4, -1)
        for k, column in enumerate(place):
            cdf = stats.norm.cdf(
                quantiles[:, [k]], mean[:, column], covariance[:, column, column] ** 0.5
            )
            assert cdf @ weights == pytest.approx(LEVELS, abs=1e-6), name
    assert exact["sigma"].mean() == pytest.approx(np.exp(s) @ weights, rel=1e-6)


@pytest.mark.parametrize(
    ("groups", "mean_prior"), [(3, "flat"), (4, "flat"), (5, "flat"), (3, 0.5)]
)
def test_barely_proper_normal_means(groups, mean_prior):
    y, se = np.array([1.0, -2, 0.5, 4, 3])[:groups], np.array([1, 2, 0.5, 1, 3])[:groups]
    exact = models.NormalMeans(y, se, mean_prior=mean_prior, spread_prior="flat").exact()
    t = np.arange(-25, 60, 0.05)
    tau2 = np.exp(2 * t)
    w = 1 / (se**2 + tau2[:, None])
    flat = mean_prior == "flat"
    mu, variance = (w @ y / w.sum(1), 1 / w.sum(1)) if flat else (np.full_like(t, 0.5), 0 * t)
    fit = (np.log(w) - w * (y - mu[:, None]) ** 2).sum(1) / 2
    weights = special.softmax(t + fit + (np.log(variance) / 2 if flat else 0))
    rest = se[0] ** 2 * w[:, 0]
    theta = stats.norm(y[0] + rest * (mu - y[0]), np.sqrt(rest * tau2 + rest**2 * variance))
    points = np.array([-3, 0.4, 0.499, 0.50001, 2])[:, None]
    found = exact["theta"].cdf(points).to_numpy()[:, 0]
    assert found == pytest.approx(theta.cdf(points) @ weights, abs=1e-6)

    moments = groups - 2 - flat
    mean = np.exp(t) @ weights if moments >= 1 else np.inf
    sd = np.sqrt(tau2 @ weights - mean**2) if moments >= 2 else np.inf
    assert (exact["tau"].mean(), exact["tau"].std()) == pytest.approx((mean, sd), rel=1e-6)
    if flat:
        centre = mu @ weights if moments >= 1 else np.nan
        spread = np.sqrt((variance + (mu - centre) ** 2) @ weights) if moments >= 2 else np.inf
        found = exact["mu"].mean(), exact["mu"].std()
        assert found == pytest.approx((centre, spread), rel=1e-6, nan_ok=True)


@pytest.mark.parametrize("spread_prior", ["half-normal(1e4)", 1e4])
def test_noise_explains_a_spread_that_the_prior_forbids(spread_prior):
    site, treated = np.repeat(np.arange(4), 100), np.tile([0, 1], 200)
    y = np.random.default_rng(0).normal(treated * np.array([-3e8, 1e8, 0, 2e8])[site])
    exact = models.PartialPooling(y, treated, site, spread_prior=spread_prior).exact()
    # With no spread to speak of, this is a regression on the sites and one common effect.
    misfit = np.linalg.lstsq(np.column_stack([np.eye(4)[site], treated]), y)[1][0]
    assert exact["sigma"].median() == pytest.approx(
        (misfit / stats.chi2(395).median()) ** 0.5, 1e-3
    )


def test_a_hundred_thousand_groups_approach_the_truth():
    rng = np.random.default_rng(0)
    trials = rng.integers(5, 300, 100_000)
    exact = models.HierarchicalBinomial(
        rng.binomial(trials, rng.beta(3, 12, 100_000)), trials
    ).exact()
    for name, truth in [("alpha", 3), ("beta", 12), ("mean", 0.2)]:
        lower, upper = exact[name].interval(1 - 1e-6)
        assert 0.9 * truth < lower < truth < upper < 1.1 * truth
    assert exact.error < 1e-7


def test_ordered_mixture_against_importance_sampling():
    model = models.NormalMixture([-1.0, -0.6, 1.8], prior=(0, 0.5, 6, 1), weight_prior=(2, 2))
    exact = model.exact()
    u = stats.qmc.Sobol(5, rng=0).random(2**18)
    weight, sigma2 = stats.beta(2, 2).ppf(u[:, 0]), 6 / stats.chi2(6).ppf(u[:, 1:3])
    mu = special.ndtri(u[:, 3:]) * np.sqrt(sigma2 / 0.5)
    each = stats.norm.pdf(model.x[:, None, None], mu, np.sqrt(sigma2))
    likelihood = (weight * each[..., 0] + (1 - weight) * each[..., 1]).prod(0)
    assert exact.log_evidence == pytest.approx(np.log(likelihood.mean()), abs=1e-3)
    shares = likelihood * (mu[:, 0] < mu[:, 1])
    for name, values in [("weight", weight), ("mu", mu), ("sigma2", sigma2)]:
        below = values < np.asarray(exact[name].ppf(0.3))
        assert shares @ below / shares.sum() == pytest.approx(0.3, abs=3e-3)


def test_predictive_counts():
    one = models.Proportion(7, 20).exact().predictive(trials=15)
    assert one.pdf(np.arange(16)) == pytest.approx(stats.betabinom(15, 8, 14).pmf(np.arange(16)))
    exact = models.HierarchicalBinomial([1, 4, 9, 0], [10, 12, 15, 0]).exact()
    assert exact.predictive(trials=30).mean() == pytest.approx(30 * exact["mean"].mean(), rel=1e-6)
    empty_group = exact["theta"].ppf(LEVELS).to_numpy()[:, 3]
    assert exact.predictive().cdf(empty_group) == pytest.approx(LEVELS, abs=1e-6)


@pytest.mark.parametrize("mean", [2.0, 0.0, -40.0])
def test_bounded_mean(mean):
    exact = models.NormalMean(n=4, mean=mean, sd=1, sigma=2, lower=0).exact()
    truncated = stats.truncnorm(-mean, np.inf, mean)
    assert exact["mu"].cdf(truncated.ppf(LEVELS)) == pytest.approx(LEVELS, abs=1e-7)
    below = integrate.quad(lambda q: stats.norm.cdf(1, truncated.ppf(q), 2), 0, 1)[0]
    assert exact.predictive().cdf(1) == pytest.approx(below, abs=1e-7)
