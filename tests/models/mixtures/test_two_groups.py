import numpy as np
import pytest
from scipy import special, stats

from veribayes import InputError, datasets, models
from veribayes.analytic.posteriors.mixtures.two_groups import Scores

z = np.append(datasets.load("hiv_z").z[:150], [3.1, -2.8, 9])


def test_against_a_plain_grid():
    nodes, weights = np.polynomial.legendre.leggauss(160)
    pi0, sd = 0.5 + 0.5 * nodes[:, None, None], 10 + 10 * nodes[:, None]
    null, real = pi0 * stats.norm.pdf(z), (1 - pi0) * stats.norm.pdf(z, 0, np.hypot(1, sd))
    prior = stats.beta.logpdf(pi0, 9, 1) + stats.gamma.logpdf(sd, 4, scale=0.5)
    logs = np.log(null + real).sum(-1) + prior[..., 0] + np.log(np.outer(weights, weights) * 5)
    mass = special.softmax(logs)[..., None]
    p_null, keep = null / (null + real), sd**2 / (1 + sd**2)

    def average(values):
        return (mass * values).sum((0, 1))

    exact = models.TwoGroups(z).exact()
    assert exact.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-6)
    assert exact["pi0"].mean() == pytest.approx(average(pi0)[0], abs=1e-7)
    assert exact["slab_sd"].mean() == pytest.approx(average(sd)[0], abs=1e-6)
    assert exact["null"].mean().values == pytest.approx(average(p_null), abs=1e-6)
    effect, mean = exact["effect"], average((1 - p_null) * keep * z)
    assert effect.mean().values == pytest.approx(mean, abs=1e-6)
    second = average((1 - p_null) * (keep + (keep * z) ** 2))
    assert effect.var().values == pytest.approx(second - mean**2, abs=1e-5)
    for q in (0.025, 0.5, 0.975):
        x = effect.ppf(q).values
        below = average((1 - p_null) * stats.norm.cdf(x, keep * z, keep**0.5) + p_null * (x > 0))
        assert (below < q + 1e-6).all()
        assert (below + average(p_null) * (x == 0) > q - 1e-6).all()
    new = average(pi0 * stats.norm.cdf(2) + (1 - pi0) * stats.norm.cdf(2 / np.hypot(1, sd)))
    assert exact.predictive().cdf(2) == pytest.approx(new[0], abs=1e-6)


@pytest.mark.parametrize(("sd", "pi0"), [(0.2, 0.5), (1.5, 0.9), (4, 0.9999), (300, 0.01)])
def test_a_few_hundred_scores_stand_in_for_any_number(sd, pi0):
    many = np.random.default_rng(1).standard_t(3, 50_000)
    scores, at = Scores.of(many), (np.array(sd), np.log(pi0), np.log1p(-pi0))
    assert len(scores.squares) < 600
    direct = Scores(many**2, np.ones_like(many)).log_likelihood(*at)
    assert scores.log_likelihood(*at) == pytest.approx(direct, abs=1e-6)


def test_the_discoveries_hold_their_rate():
    rng = np.random.default_rng(2)
    real = rng.random(30_000) < 0.1
    found = models.TwoGroups(rng.normal(0, np.where(real, 3, 1))).exact().discoveries(0.1)
    assert len(found) > 1000
    assert abs(np.mean(~real[found.label]) - 0.1) < 3.5 * np.sqrt(0.09 / len(found))


def test_pure_noise_is_taken_for_noise():
    exact = models.TwoGroups(np.random.default_rng(3).normal(size=20_000)).exact()
    assert exact["pi0"].median() > 0.9
    assert "tests give 0 discoveries" in " ".join(repr(exact).split())


def test_bad_input():
    with pytest.raises(InputError, match="as p-values do"):
        models.TwoGroups(np.linspace(0, 1, 50))
    with pytest.raises(InputError, match="be a z-score"):
        models.TwoGroups([1, 1e9])
    with pytest.raises(InputError, match="'effect'"):
        models.TwoGroups([1]).exact()["theta"]


def test_each_test_has_its_own_shortest_interval():
    exact = models.TwoGroups(z).exact()
    p_null = exact["null"].mean().values
    lower, upper = exact["null"].hdi(0.9)
    assert set(zip(lower.values, upper.values, strict=True)) == {(0, 0), (0, 1), (1, 1)}
    assert (lower.values == (p_null > 0.9)).all()
    assert (upper.values == (p_null > 0.1)).all()
    lower, upper = exact["effect"].hdi(0.9)
    assert ((lower.values == upper.values) == (p_null > 0.9)).all()
    below = np.linspace(0, 0.1, 101)[:, None]
    scanned = exact["effect"].ppf(below + 0.9) - exact["effect"].ppf(below)
    assert (upper - lower <= scanned.min("point") + 1e-6).all()
    held = exact["effect"].cdf(upper) - exact["effect"].cdf(lower - 1e-12)
    assert (held > 0.9 - 1e-6).all()
