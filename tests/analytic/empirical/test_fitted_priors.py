import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize, stats

from veribayes import InputError, analytic, datasets


@pytest.mark.parametrize(
    ("name", "columns", "alpha", "beta", "log_likelihood"),
    [
        ("rat_tumours", ["tumours", "rats"], 2.341614403, 14.1148043, -156.568929883),
        ("toxoplasmosis", ["positive", "tested"], 7.415046526, 8.337733735, -75.23562787),
        ("efron_morris_batting", ["hits", "at_bats"], 210.550836, 582.685985, -45.343896255),
    ],
)
def test_beta_priors_of_real_data(name, columns, alpha, beta, log_likelihood):
    """Roots of the score equations by mpmath; R's VGAM agrees to six digits."""
    data = datasets.load(name)
    prior = analytic.fit_beta_prior(*(data[column] for column in columns))
    assert (prior.alpha, prior.beta) == pytest.approx((alpha, beta), rel=1e-6)
    assert prior.log_likelihood == pytest.approx(log_likelihood, abs=1e-8)
    assert prior.boundary is None


def test_gamma_prior_of_the_insurance_claims():
    """R's glm.nb, and Efron and Hastie (2016), table 6.1."""
    claims = datasets.load("insurance_claims")
    prior = analytic.fit_gamma_prior(claims.claims, frequencies=claims.policyholders)
    assert (prior.shape, prior.scale) == pytest.approx((0.70151218, 0.30555943), rel=1e-6)
    assert prior.log_likelihood == pytest.approx(-5348.03995956)
    printed = [0.164, 0.398, 0.633, 0.87, 1.1, 1.34, 1.57]
    assert prior.estimate[:7] == pytest.approx(printed, rel=0.005)


def best_on_a_grid(log_likelihood, centre):
    """An independent maximum over (log spread parameter, location), from the best of a grid."""
    grid = [(t, centre + shift) for t in range(-8, 11) for shift in (-1, 0, 1)]
    start = max(grid, key=lambda point: log_likelihood(*point))
    bounds = [(-12, 11), (None, None)]
    return -optimize.minimize(lambda at: -log_likelihood(*at), start, bounds=bounds).fun


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 300)), min_size=2, max_size=8))
def test_no_beta_prior_is_likelier(pairs):
    hits, misses = np.transpose(pairs)
    trials = hits + misses
    assume((trials > 0).sum() > 1 and (hits * misses).any())

    def log_likelihood(t, logit):
        a, b = np.exp(t) / (1 + np.exp(-logit)), np.exp(t) / (1 + np.exp(logit))
        return stats.betabinom.logpmf(hits, trials, a, b).sum()

    prior = analytic.fit_beta_prior(hits, trials)
    best = best_on_a_grid(log_likelihood, np.log(hits.sum() / misses.sum()))
    assert prior.log_likelihood > best - 1e-7
    fitted = (trials, prior.mean) if prior.boundary else (trials, prior.alpha, prior.beta)
    rows = (stats.binom if prior.boundary else stats.betabinom).logpmf(hits, *fitted)
    assert prior.log_likelihood == pytest.approx(rows.sum(), abs=1e-6)


@given(st.lists(st.tuples(st.integers(0, 60), st.floats(0.01, 100)), min_size=2, max_size=8))
def test_no_gamma_prior_is_likelier(pairs):
    counts, exposure = np.transpose(pairs)
    assume(counts.any())

    def log_likelihood(t, log_mean):
        return stats.nbinom.logpmf(
            counts, np.exp(t), 1 / (1 + np.exp(log_mean - t) * exposure)
        ).sum()

    prior = analytic.fit_gamma_prior(counts, exposure)
    best = best_on_a_grid(log_likelihood, np.log(counts.sum() / exposure.sum()))
    assert prior.log_likelihood > best - 1e-7
    if not prior.boundary:
        assert prior.log_likelihood == pytest.approx(
            log_likelihood(*np.log([prior.shape, prior.mean]))
        )


@given(
    st.lists(st.tuples(st.floats(-20, 20), st.floats(0.05, 10)), min_size=2, max_size=8),
    st.sampled_from([1e-9, 1, 1e9]),
)
def test_no_normal_prior_is_likelier_in_any_units(pairs, unit):
    x, se = np.transpose(pairs)

    def log_likelihood(t, mu):
        return stats.norm.logpdf(x, mu, np.hypot(np.exp(t), se)).sum()

    prior = analytic.fit_normal_prior(unit * x, unit * se)
    reached = log_likelihood(np.log(prior.tau / unit + 1e-300), prior.mu / unit)
    assert reached > best_on_a_grid(log_likelihood, x.mean()) - 1e-7
    assert prior.log_likelihood + len(x) * np.log(unit) == pytest.approx(reached, abs=1e-7)


@pytest.mark.parametrize("method", ["likelihood", "moments"])
def test_the_true_priors_are_recovered(method):
    rng, n = np.random.default_rng(1), 20_000
    size = rng.integers(1, 60, n)
    beta = analytic.fit_beta_prior(rng.binomial(size, rng.beta(3, 9, n)), size, method=method)
    gamma = analytic.fit_gamma_prior(rng.poisson(size * rng.gamma(2, 0.1, n)), size, method=method)
    se = 4 / np.sqrt(size)
    normal = analytic.fit_normal_prior(rng.normal(rng.normal(7, 2, n), se), se, method=method)
    found = [beta.alpha, beta.beta, gamma.shape, gamma.rate, normal.mu, normal.tau]
    assert found == pytest.approx([3, 9, 2, 10, 7, 2], rel=0.06)


def test_huge_counts_give_the_prior_of_the_rates_themselves():
    rates = np.random.default_rng(2).beta(2, 5, 50)
    prior = analytic.fit_beta_prior(np.round(1e9 * rates), np.full(50, 1e9))
    direct = stats.beta.fit(rates, floc=0, fscale=1)[:2]
    assert (prior.alpha, prior.beta) == pytest.approx(direct, rel=1e-4)


@pytest.mark.parametrize("method", ["likelihood", "moments"])
@pytest.mark.parametrize(
    ("fit", "data", "boundary", "estimates"),
    [
        ("beta", ([5, 5, 6, 0], [10, 10, 12, 0]), "complete pooling", [0.5] * 4),
        ("beta", ([0, 0], [10, 5]), "complete pooling", [0, 0]),
        ("beta", ([4, 5], [4, 5]), "complete pooling", [1, 1]),
        ("beta", ([0, 5, 0, 0], [10, 5, 3, 0]), "no pooling", [0, 1, 0, 1 / 3]),
        ("gamma", ([3, 4, 5],), "complete pooling", [4, 4, 4]),
        ("gamma", ([0, 0],), "complete pooling", [0, 0]),
        ("normal", ([1.1, 0.9, 1.0], 2), "complete pooling", [1, 1, 1]),
    ],
)
def test_boundary_optima_are_reported_as_such(fit, data, boundary, estimates, method):
    prior = getattr(analytic, f"fit_{fit}_prior")(*data, method=method)
    assert prior.boundary == boundary
    assert prior.estimate == pytest.approx(estimates)
    assert boundary.replace(" ", "-") in prior.finding()
    assert not np.isnan([prior.log_likelihood, *prior.parameters.values()]).any()
    assert prior.summary().lower.isna().all()
    assert (prior.compare().table.full_sd > 0).all()


def test_the_plug_in_hides_the_doubt_about_the_prior():
    rats = datasets.load("rat_tumours")
    both = analytic.fit_beta_prior(rats.tumours, rats.rats, rats.experiment).compare()
    posterior = stats.beta(2.341614403 + 4, 14.1148043 + 10)
    assert both.table[["lower", "upper"]].iloc[-1].tolist() == pytest.approx(
        posterior.interval(0.95)
    )
    assert both.table.full_mean[0] == pytest.approx(0.06356957786)
    assert 0.9 < np.median(both.width_ratio) < 1
    schools = datasets.load("eight_schools")
    both = analytic.fit_normal_prior(schools.estimate, schools.se, schools.school).compare()
    assert not both.width_ratio.any()
    assert "no uncertainty at all" in both.details()[1]
    assert len(both.plot().axes[0].get_yticklabels()) == 8


def test_rows_of_one_group_are_added_up():
    prior = analytic.fit_beta_prior([1, 0, 1, 1, 0], [1] * 5, ["b", "a", "b", "a", "c"])
    assert list(prior.labels) == ["b", "a", "c"]
    assert prior.raw.tolist() == [1, 0.5, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analytic.fit_beta_prior([12, 1], [10, 10]), "row 1"),
        (lambda: analytic.fit_beta_prior([3, 0], [10, 0]), "at least 2 groups"),
        (lambda: analytic.fit_beta_prior([1, 0, 1], [1, 1, 1]), "one trial"),
        (lambda: analytic.fit_beta_prior([1, 2], [5, 5], method="mle"), "'likelihood'"),
        (lambda: analytic.fit_gamma_prior([1, 2], [1, 0]), "exposure must be above zero"),
        (lambda: analytic.fit_gamma_prior([0, 1], frequencies=[1, 0]), "at least 2 groups"),
        (lambda: analytic.fit_normal_prior([1, 2], [1, -1]), "se must be above zero"),
        (lambda: analytic.fit_normal_prior([1, 2, 9], 1).compare("eight"), "same groups"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_overdispersed_rows_of_like_groups_are_pooled():
    rng = np.random.default_rng(1)
    counts, groups = rng.negative_binomial(0.4, 1 / 6, 4000), np.arange(4000) % 40
    prior = analytic.fit_gamma_prior(counts, groups=groups)
    assert prior.dispersion == pytest.approx(6, rel=0.15)
    assert prior.estimate.std() < 0.4 * prior.raw.std()
    assert "vary more than chance allows" in prior.compare().blocks()[1]
