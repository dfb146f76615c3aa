"""No pass on wrong draws, and no fail on right ones, however they were named, kept or printed."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from veribayes import InputError, models
from veribayes.validation import assert_matches, check
from veribayes.validation.scoring import posterior as scoring
from veribayes.validation.scoring.rounding import rounding_interval

NORMAL = {"x": stats.norm()}
STRICT = 1e-4


def said(report):
    return " ".join(report.findings)


def printed(x, style):
    return np.char.mod(style, x).astype(float)


def table(values, columns, chain="chain", draw="draw"):
    chains, draws = np.indices(values.shape[:2]).reshape(2, -1) + 1
    frame = pd.DataFrame(values.reshape(len(chains), -1), columns=columns)
    return frame.assign(**{chain: chains, draw: draws})


def test_a_misspelled_variable_does_not_switch_off_its_test(chains):
    draws = {"x": chains(), "Sigma": np.full((4, 1000), -1.0)}
    report = check(draws, NORMAL | {"sigma": stats.expon()}, alpha=STRICT)
    assert report.verdict == "inconclusive"
    assert "the draws call it Sigma" in said(report)


def test_a_pass_says_first_what_it_lacks_and_is_accepted_only_on_request(chains):
    draws, reference = {"x": chains(), "sd": -np.ones((4, 1000))}, NORMAL | {"sigma": stats.expon()}
    report = check(draws, reference, alpha=STRICT)
    assert repr(report).splitlines()[0] == "Check of the draws: pass, but without sigma"
    assert not report
    with pytest.raises(AssertionError, match="without sigma"):
        assert_matches(draws, reference)
    assert "without sigma" in assert_matches(draws, reference, variables=["x"]).title


def test_absent_elements_are_lacking_but_functions_of_checked_variables_are_not():
    exact = models.Proportions([3, 9, 4], [20, 25, 12]).exact()
    draws = exact.sample(1000, seed=1, chains=4)[["theta"]]
    assert check(draws, exact, alpha=STRICT)
    some = check(draws.isel({draws["theta"].dims[-1]: [0, 2]}), exact, alpha=STRICT)
    assert "1 of the 3 elements of theta" in some.title
    assert "theta" in some.lacking


def test_one_wrong_group_among_thousands_is_found(rng):
    exact = models.NormalMeans(rng.normal(0, 2, 2000), 1).exact()
    draws = exact.sample(250, seed=1, chains=4)
    draws["theta"][..., 1234] += 0.4
    report = check(draws, exact, alpha=STRICT)
    assert report.findings[0].startswith("theta[1234] given")
    assert report.comparison["median"].diff().iloc[1] == pytest.approx(-0.4, abs=0.1)


def test_impossible_rates_are_found_in_any_group(rng):
    exact = models.HierarchicalPoisson(rng.poisson(rng.gamma(3, 2, 2000)), 1).exact()
    draws = exact.sample(50, seed=1, chains=2)
    draws["rate"][..., 1:20] = -7
    report = check(draws, exact)
    assert report.verdict == "fail"
    assert "rate[1] (and 18 more of rate): 1,900 draws are impossible" in said(report)


def test_past_the_size_limit_a_pass_says_what_it_leaves_out(rng, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_VALUES", 40_000)
    exact = models.NormalMeans(rng.normal(0, 2, 30), 1).exact()
    report = check(exact.sample(1000, seed=1, chains=4), exact, alpha=STRICT)
    assert report.title.endswith("pass, but without 20 of the 30 elements of theta")
    assert not report


@pytest.mark.parametrize(
    ("size", "draws", "weight"), [(30, 1000, 1), (30, 1000, -0.2), (2500, 200, 0.6)]
)
def test_one_wrong_distant_pair_is_found(chains, size, draws, weight):
    x = chains(size, draws=draws, rho=0.3)
    x[..., 20] = weight * x[..., 10] + np.sqrt(1 - weight**2) * x[..., 20]
    (finding,) = check({"x": x}, NORMAL, independent=True, alpha=STRICT).findings
    assert finding.startswith("x[10] and x[20]: their correlation is too")


def test_the_search_for_pairs_keeps_the_false_alarm_rate(chains):
    runs = [check({"x": chains(40, draws=200)}, NORMAL, independent=True) for _ in range(100)]
    assert sum(report.p_value <= 0.1 for report in runs) <= stats.binom.ppf(0.999, 100, 0.1)


def test_a_correlation_is_a_number_that_one_can_be(chains):
    x = 3 * chains()
    report = check({"x": np.dstack([x, -x + chains()])}, NORMAL, independent=True)
    (size,) = re.findall(r"correlation is too low, by ([\d.]+)", said(report))
    assert float(size) == pytest.approx(3 / np.sqrt(10), abs=0.05)


def test_sorted_chains_never_pass(chains):
    for _ in range(20):
        report = check({"x": np.sort(chains(rho=0))}, NORMAL)
        assert not report.passed
        assert report.table["ess"][0] < 50


@pytest.mark.parametrize("first", [0, 1])
def test_columns_in_text_order(chains, first):
    means = np.arange(12.0)
    frame = table(chains(12) + means, [f"x[{k + first}]" for k in range(12)]).sort_index(axis=1)
    for columns in (frame.columns, sorted(frame, key=lambda name: name.rstrip("]"))):
        assert check(frame[columns], {"x": stats.norm(means)}, alpha=STRICT)
    exact = models.NormalMeans(means, 1, list("abcdefghijkl"), mean_prior=0, spread_prior=3).exact()
    theta = exact.sample(1000, seed=1, chains=4)["theta"].values
    frame = table(theta, [f"theta[{k + first}]" for k in range(12)]).sort_index(axis=1)
    assert check(frame, exact, alpha=STRICT)


def test_numbers_in_brackets_are_positions_for_r_and_labels_in_the_references_order():
    labels = [3, 1, 2, 5, 4]
    exact = models.NormalMeans(np.arange(5.0), 0.5, labels, mean_prior=0, spread_prior=3).exact()
    theta = exact.sample(1000, seed=1, chains=4)["theta"].values
    counted = [f"theta[{k}]" for k in range(1, 6)]
    assert check(table(theta, counted, ".chain", ".iteration"), exact, alpha=STRICT)
    assert check(table(theta, [f"theta.{k}" for k in range(1, 6)]), exact, alpha=STRICT)
    assert check(table(theta, [f"theta[{k}]" for k in labels]), exact, alpha=STRICT)
    with pytest.raises(InputError, match="may be a position or a label"):
        check(table(theta, counted), exact)


@pytest.mark.parametrize(
    ("mean", "sd", "style"),
    [(3e6, 10, "%.6g"), (100, 0.1, "%.4g"), (-1, 0.01, "%.3g"), (0.004, 0.002, "%.3f")],
)
def test_printed_draws_pass_if_right_and_fail_if_wrong(chains, mean, sd, style):
    x, reference = mean + sd * chains(), {"x": stats.norm(mean, sd)}
    assert check({"x": printed(x, style)}, reference, alpha=STRICT)
    assert check({"x": printed(x + 0.3 * sd, style)}, reference).verdict == "fail"
    assert check({"x": printed(mean + (x - mean) * 1.3, style)}, reference).verdict == "fail"


def test_rounding_that_hides_everything_is_no_pass(chains):
    report = check({"x": printed(3e6 + chains(), "%.6g")}, {"x": stats.norm(3e6, 1)}, alpha=STRICT)
    assert report.verdict == "inconclusive"
    assert "more digits" in said(report)
    assert check({"x": np.full((1, 1000), 0.5)}, NORMAL).verdict == "fail"


def test_coarsely_printed_draws_are_not_conditioned_on():
    exact = models.NormalMeans(3e6 + np.array([28, 8, -3, 7, -1, 1, 18, 12]), 14).exact()
    draws = exact.sample(1000, seed=1, chains=4)
    report = check({name: printed(draws[name], "%.7g") for name in draws}, exact, alpha=STRICT)
    assert report
    assert report.table["given"].tolist() == [(), ("tau",), *[()] * 8]


@given(st.integers(3, 10), st.integers(-30, 30), st.floats(-20, 20))
def test_a_printed_number_stands_for_the_one_that_was_printed(digits, power, centre):
    x = np.random.default_rng(1).normal(centre, 1, (2, 200)) * 10.0**power
    lower, upper = rounding_interval(printed(x, f"%.{digits}g"))
    assert ((lower <= x) & (x <= upper)).all()
    assert np.median((upper - lower) / abs(x)) <= 10.0 ** (1 - digits)
