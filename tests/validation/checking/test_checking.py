import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from veribayes import InputError
from veribayes.analytic.distributions import Beta, Gamma, Normal
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.display.result import jsonable
from veribayes.validation import check

NORMAL = {"x": stats.norm()}
STRICT = 1e-4  # the false-alarm rate at which right draws are tested


def said(report):
    return " ".join(report.findings)


def hierarchy(labels=("a", "b", "c")):
    """mu ~ N(0, 1), theta ~ N(mu + its position, 1), and a function of mu."""
    offsets = np.arange(len(labels))
    return Posterior(
        {
            "mu": Variable(lambda: Normal(0.0, 1.0)),
            "twice": Variable(lambda: Normal(0.0, 2.0), ("mu",), formula=lambda mu: 2 * mu),
            "theta": Variable(
                lambda: Normal(offsets, np.sqrt(2)),
                ("mu",),
                lambda index, mu: Normal(mu + offsets[index], 1.0),
                labels=pd.Index(labels, name="group"),
            ),
        }
    )


@pytest.mark.parametrize("rho", [-0.5, 0.5, 0.98])
def test_false_alarms_are_no_commoner_than_alpha(chains, rho):
    reports = [check({"x": chains(3, rho=rho)}, NORMAL, independent=True) for _ in range(150)]
    assert sum(report.p_value <= 0.1 for report in reports) <= stats.binom.ppf(0.999, 150, 0.1)
    passes = np.mean([report.passed for report in reports])
    assert passes == 0 if rho > 0.9 else passes > 0.93


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda z: z + 0.25, "too high by 0.2"),
        (lambda z: z - 0.25, "too low by 0.2"),
        (lambda z: z * 1.2, "too wide"),
        (lambda z: z * 0.8, "too narrow"),
        (lambda z: special.ndtri(0.01 + 0.99 * special.ndtr(z)), "too few draws in the lower tail"),
        (lambda z: special.ndtri(0.99 * special.ndtr(z)), "too few draws in the upper tail"),
        (lambda z: np.where(np.arange(4)[:, None] == 2, 0.3, z), "chain 3 never moves"),
        (lambda z: np.where(np.arange(1000) == 0, 9.0, z), "is impossible|are impossible"),
        (lambda z: np.where(np.arange(1000) == 0, -7.0, z), "was warm-up kept"),
        (lambda z: z[[0, 1, 2, 1]], "chains 2 and 4 move together"),
    ],
)
def test_faults_fail_and_are_named(chains, fault, words):
    report = check({"x": fault(chains(rho=0.3))}, NORMAL)
    assert report.verdict == "fail"
    assert not report
    assert any(phrase in said(report) for phrase in words.split("|"))


def test_an_error_at_the_tolerance_does_not_pass_on_wide_error_bars(chains):
    reports = [check({"x": chains(rho=0.8) + 0.2}, NORMAL, alpha=1e-12) for _ in range(100)]
    assert sum(report.passed for report in reports) <= 4


def test_slow_chains_that_stay_far_from_a_tail_fail(chains):
    u = 0.15 + 0.85 * special.ndtr(chains(rho=0.97))
    assert "lower tail (none in the last 15" in said(check({"x": special.ndtri(u)}, NORMAL))


def test_slow_chains_are_inconclusive_and_told_how_long_to_run(chains):
    report = check({"x": chains(rho=0.99)}, NORMAL, alpha=STRICT)
    assert report.verdict == "inconclusive"
    assert "run at least" in said(report)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 3), (2, 2), (4, 10)])
def test_a_handful_of_draws_is_inconclusive(rng, shape):
    draws = {"x": rng.normal(size=(*shape, 2))}
    assert check(draws, NORMAL, alpha=STRICT, independent=True).verdict == "inconclusive"


def test_one_chain_and_many_short_chains_can_pass(chains):
    assert check({"x": chains(count=1, draws=4000)[0]}, NORMAL, alpha=STRICT)
    short = xr.DataArray(chains(count=2000, draws=5, rho=0.9), dims=["chain", "draw"])
    assert check({"x": short}, NORMAL, alpha=STRICT)
    assert check({"x": short + 0.2}, NORMAL).verdict == "fail"


def test_dependence_is_tested_only_where_the_reference_states_it(chains):
    x, noise = chains(), chains()
    draws, marginals = {"x": x, "y": 0.6 * x + 0.8 * noise}, dict.fromkeys("xy", stats.norm())
    report = check(draws, marginals, alpha=STRICT)
    assert report
    assert "on its own" in report.scope
    assert report.title.endswith("pass for each marginal")
    assert "x and y: their correlation is too high" in said(
        check(draws, marginals, independent=True)
    )
    joint = {**NORMAL, "y": lambda y, x: stats.norm.cdf(y, 0.6 * x, 0.8)}
    assert check(draws, joint, independent=True, alpha=STRICT)
    assert "y given x" in said(check({"x": x, "y": noise}, joint))


def test_a_multivariate_normal_is_checked_jointly(chains):
    exact, white = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]]), chains(2)
    assert check({"x": white @ [[1, 0.6], [0, 0.8]]}, {"x": exact}, alpha=STRICT)
    assert check({"x": white}, {"x": exact}).verdict == "fail"


def test_named_pairs_are_tested(chains):
    x = chains(40)
    x[..., 30] = 0.3 * x[..., 10] + np.sqrt(0.91) * x[..., 30]
    report = check({"x": x}, NORMAL, independent=True, pairs=[("x[10]", "x[30]")])
    assert "x[10] and x[30]" in said(report)


def test_a_small_error_shared_by_many_columns_is_caught(chains):
    report = check({"x": 1.01 * chains(300)}, NORMAL, independent=True, alpha=STRICT)
    assert "all variables together" in said(report)
    assert "too wide" in said(report)


def test_one_slow_column_among_fast_ones_raises_no_pooled_alarms(chains):
    draws = (np.dstack([chains(rho=0.9995), chains(10, rho=0)]) for _ in range(60))
    reports = [check({"x": x}, NORMAL, independent=True) for x in draws]
    assert sum("all variables together" in said(report) for report in reports) <= 1


def test_a_missed_sliver_is_excused_in_a_heavy_tail_alone(chains):
    u = 0.004 + 0.992 * special.ndtr(chains(rho=0.7, draws=2000))
    heavy = check({"x": stats.cauchy.ppf(u)}, {"x": stats.cauchy()})
    assert heavy.p_value > 10 * check({"x": special.ndtri(u)}, NORMAL).p_value
    assert check({"x": stats.t(3).ppf(special.ndtr(chains()))}, {"x": stats.t(2)}).verdict == "fail"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (stats.poisson(3, loc=-5), stats.poisson(3.4, loc=-5)),
        (stats.bernoulli(0.3), stats.bernoulli(0.4)),
        (stats.binom(10, 0.3), stats.Binomial(n=10, p=0.35)),
        (stats.cauchy(), stats.cauchy(0.3)),
        (stats.beta(3, 0.05), stats.beta(3, 0.07)),  # a sixth of the draws round to 1
        (stats.gamma(0.002), stats.gamma(0.003)),  # a fifth underflow to 0
    ],
)
def test_discrete_heavy_and_rounded_variables(rng, right, wrong):
    draws = {"x": right.rvs((4, 1000), random_state=rng)}
    assert check(draws, {"x": right}, alpha=STRICT)
    assert check(draws, {"x": right.cdf}, alpha=STRICT)
    assert check(draws, {"x": wrong}).verdict == "fail"


@pytest.mark.parametrize("exact", [Beta(3, 0.05), Beta(0.002, 3), Gamma(0.002, 1.0)])
@pytest.mark.parametrize("stored", [np.float32, np.vectorize(lambda x: float(f"{x:.6g}"))])
def test_single_precision_and_printed_draws_stand_for_intervals(rng, exact, stored):
    assert check({"x": stored(exact.sample(rng, (4, 1000)))}, {"x": exact}, alpha=STRICT)


def test_a_point_mass_beside_a_density(rng):
    def spike_and_slab(weight):
        return {"x": lambda x: weight * (x >= 0) + (1 - weight) * special.ndtr(x)}

    draws = {"x": rng.normal(size=(4, 1000)) * (rng.random((4, 1000)) > 0.6)}
    assert check(draws, spike_and_slab(0.6), alpha=STRICT)
    assert check(draws, spike_and_slab(0.5)).verdict == "fail"


@pytest.mark.parametrize(
    ("exact", "value", "words"),
    [
        (stats.gamma(3), np.nan, "1 draw is NaN (the first is draw 8 of chain 2)"),
        (stats.gamma(3), -0.5, "such as -0.5"),
        (stats.gamma(3), np.inf, "such as inf"),
        (stats.beta(2, 2), 1.5, "such as 1.5"),
        (stats.poisson(3), 2.5, "such as 2.5"),
    ],
)
def test_one_impossible_draw_fails_with_its_reason(rng, exact, value, words):
    x = exact.rvs((4, 1000), random_state=rng).astype(float)
    x[1, 7] = value
    report = check({"x": x}, {"x": exact}, alpha=STRICT)
    assert (report.verdict, report.p_value) == ("fail", 0)
    assert words in said(report)
    json.dumps(jsonable(report), allow_nan=False)


def test_a_posterior_is_checked_jointly_with_its_derived_variables():
    exact = hierarchy()
    draws = exact.sample(1000, seed=1, chains=4)
    report = check(xr.DataTree.from_dict({"posterior": draws}), exact, alpha=STRICT)
    assert report
    assert report.checked == ("mu", "twice", "theta")
    assert "twice" in said(check(draws.assign(twice=draws["twice"] + 1), exact))
    unrelated = draws.assign(theta=exact.sample(1000, seed=2, chains=4)["theta"])
    assert "given mu" in said(check(unrelated, exact))


def test_without_the_conditioning_variable_the_marginals_are_used():
    exact = hierarchy()
    theta = exact.sample(1000, seed=1, chains=4)["theta"]
    report = check(theta, exact, alpha=STRICT)
    assert report.passed
    assert (report.unchecked, report.joint) == (("mu", "twice"), False)
    interpolated = report.matched[0].uniforms(1)
    assert interpolated == pytest.approx(exact["theta"].cdf(theta).values[..., 1], abs=1e-6)
    assert check(theta * 1.2, exact).verdict == "fail"


def test_elements_are_matched_by_label_and_else_by_position():
    exact = hierarchy([2, 0, 1])
    draws = exact.sample(1000, seed=1, chains=4)
    assert check(draws.sortby("group"), exact, alpha=STRICT)
    assert check(draws.sel(group=[1, 2]), exact, alpha=STRICT).elements["theta"] == (2, 3)
    assert check({name: draws[name].values for name in draws}, exact, alpha=STRICT)
    numbered = draws.rename(group="theta_dim_0").assign_coords(theta_dim_0=[0, 1, 2])
    assert check(numbered, exact, alpha=STRICT)
    with pytest.raises(InputError, match="labels of theta differ"):
        check(draws.assign_coords(group=["x", "y", "z"]), exact)


def test_a_stated_subset_of_many_groups_is_checked_but_any_nan_fails():
    exact = hierarchy(range(300))
    draws = exact.sample(500, seed=1, chains=2)
    assert "theta (100 of 300)" in check(draws, exact, max_elements=100).scope
    assert "theta (all 300)" in check(draws, exact).scope
    draws["theta"][0, 0, 1] = np.nan
    assert "theta[1]: 1 draw is NaN" in said(check(draws, exact, max_elements=100))


@given(st.integers(-9, 9), st.floats(-1e3, 1e3))
def test_units_do_not_matter(power, offset):
    z, scale = np.random.default_rng(3).normal(0.05, 1, (2, 300)), 10.0**power
    moved = check({"x": (z + offset) * scale}, {"x": stats.norm(offset * scale, scale)})
    assert moved.p_value == pytest.approx(check({"x": z}, NORMAL).p_value, rel=1e-3)


DRAWS = np.random.default_rng(4).normal(size=(2, 50))


@pytest.mark.parametrize(
    ("draws", "reference", "options", "words"),
    [
        ({"y": DRAWS}, NORMAL, {}, "nothing to compare"),
        ({}, NORMAL, {}, "nothing to compare"),
        ({"x": DRAWS}, NORMAL, {"variables": []}, "nothing to compare"),
        ({"x": DRAWS}, NORMAL, {"variables": ["y"]}, "not in the draws"),
        ({"x": DRAWS[:, :0]}, NORMAL, {}, "no draws"),
        (DRAWS, NORMAL, {}, "Name a bare array"),
        ({"x": DRAWS.T}, NORMAL, {}, "more chains than draws"),
        ({"x": [[1.0, 2.0], [3.0]]}, NORMAL, {}, "equal length"),
        ({"x": ["a", "b"]}, NORMAL, {}, "real numbers"),
        ({"x": DRAWS, "y": DRAWS[:1]}, {**NORMAL, "y": special.ndtr}, {}, "same chains"),
        ({"x": DRAWS}, {"x": 3.0}, {}, "cdf method"),
        ({"x": DRAWS}, {"x": stats.gamma}, {}, "cannot be evaluated"),
        ({"x": DRAWS}, {"x": stats.gamma(-1)}, {}, "parameters"),
        ({"x": DRAWS}, {"x": lambda x: 0.5}, {}, "a probability for each draw"),
        ({"x": DRAWS}, {"x": lambda x, y: x}, {}, "takes y"),
        ({"theta": DRAWS}, hierarchy(), {}, "3 in the reference"),
        ({"x": DRAWS}, NORMAL, {"alpha": 5}, "alpha"),
        ({"x": DRAWS}, NORMAL, {"pairs": [("x", "y")]}, "pairs names|does not say"),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(draws, reference, options, words):
    with pytest.raises(InputError, match=words):
        check(draws, reference, **options)
