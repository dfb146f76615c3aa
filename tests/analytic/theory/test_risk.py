import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from veribayes import InputError, analytic


@pytest.mark.parametrize("d", [3, 4, 10, 200])
def test_james_stein_dominates_and_its_positive_part_dominates_it(d):
    risk = analytic.shrinkage_risk(d, distance=[0, 0.5, 1, 2, 4, 30, 1000]).risk
    assert (risk["James-Stein"] < d).all()
    assert (risk["positive part"] <= risk["James-Stein"]).all()
    assert (risk["positive part"] < risk["James-Stein"]).iloc[:5].all()
    assert (risk["best factor"] < risk["positive part"]).all()
    assert risk["James-Stein"].iloc[0] == pytest.approx(2)


@pytest.mark.parametrize(
    ("curve", "options"),
    [
        ("James-Stein", {"positive": False}),
        ("positive part", {}),
        ("plug-in, positive part", {"constant": "plug-in"}),
        ("Efron-Morris", {"toward": "mean"}),
    ],
)
def test_the_curves_are_the_risks_of_the_estimators(curve, options):
    theta = np.array([3.0, -3, 1, -1, 0, 0, 0, 0])
    noisy = np.random.default_rng(1).normal(theta, 2, (1000, 8))
    loss = [np.sum((analytic.james_stein(x, 2, **options).estimate - theta) ** 2) for x in noisy]
    exact = analytic.shrinkage_risk(8, 2, distance=np.linalg.norm(theta)).worst[curve]
    assert abs(np.mean(loss) - exact) < 4 * stats.sem(loss)


def test_positive_part_risk_by_direct_integration():
    """The loss depends on the component along θ and the squared length of the rest."""
    along, rest = np.meshgrid(np.linspace(-7, 11, 1201), np.linspace(0, 9, 601))
    factor = np.maximum(1 - 3 / (along**2 + rest**2 + 1e-300), 0)
    loss = (factor * along - 2) ** 2 + (factor * rest) ** 2
    weights = stats.norm.pdf(along, 2) * stats.chi.pdf(rest, 4)
    exact = analytic.shrinkage_risk(5, distance=2).worst["positive part"]
    assert exact == pytest.approx(np.average(loss, weights=weights), rel=1e-5)


@given(st.integers(1, 60))
def test_the_minimax_risk_is_constant_and_equals_the_greatest_bayes_risk(n):
    best = analytic.minimax_proportion(0, n)
    rule = {"summed": lambda x: [analytic.minimax_proportion(k, n).estimate for k in x]}
    theta = np.linspace(0, 1, 11)
    curves = analytic.proportion_risk(n, rule, prior=(best.alpha, best.beta), theta=theta)
    constant = 1 / (4 * (1 + np.sqrt(n)) ** 2)
    assert curves.risk[["minimax", "summed"]].to_numpy() == pytest.approx(constant)
    assert best.risk == pytest.approx(constant)
    assert curves.worst.min() == pytest.approx(constant)
    assert curves.bayes_risk.min() == pytest.approx(constant)


def test_the_posterior_mean_has_the_least_bayes_risk():
    rules = {"pair": (2, 5), "function": lambda x: (x + 2) / 17}
    theta = np.linspace(0, 1, 201)
    curves = analytic.proportion_risk(10, rules, prior=(2, 5), theta=theta)
    averaged = integrate.simpson(curves.risk.T * stats.beta.pdf(theta, 2, 5), x=theta)
    assert curves.bayes_risk.to_numpy() == pytest.approx(averaged, rel=1e-6)
    assert curves.bayes_risk["pair"] == pytest.approx(curves.bayes_risk.min())
    assert len(curves.plot().axes[0].lines) == 6


@pytest.mark.parametrize(
    ("n", "variance"),
    [(1, 1), (2, 0.5), (3, 1 - np.sqrt(3) / np.pi), (10**6, np.pi / 2e6), (10**6 + 1, np.pi / 2e6)],
)
def test_risk_of_the_median(n, variance):
    assert analytic.mean_risk(n, 3).worst["median"] == pytest.approx(9 * variance, rel=1e-5)


def test_half_the_mean_wins_only_near_zero():
    risk = analytic.mean_risk(4, theta=[0, np.sqrt(3) / 2, 2]).risk
    assert (risk["0.5 × mean"] / risk["mean"]).tolist() == pytest.approx([0.25, 1, 4.25])


@pytest.mark.parametrize(
    "call",
    [
        lambda: analytic.shrinkage_risk(2),
        lambda: analytic.shrinkage_risk(5, distance=[-1]),
        lambda: analytic.minimax_proportion(11, 10),
        lambda: analytic.proportion_risk(10, prior=(0, 1)),
        lambda: analytic.proportion_risk(10, {"short": lambda x: x[1:]}),
        lambda: analytic.proportion_risk(10**6, {"big": lambda x: x}),
    ],
)
def test_bad_input(call):
    with pytest.raises(InputError):
        call()
