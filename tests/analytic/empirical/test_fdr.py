import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from veribayes import InputError, analytic, datasets
from veribayes.display.result import jsonable


@pytest.fixture
def prostate(reference_data):
    expected = json.loads((reference_data / "expected.json").read_text())["prostate_z.csv"]
    z = pd.read_csv(reference_data / "prostate_z.csv").z
    return z, {name: entry["value"] for name, entry in expected.items()}


def two_groups(rng, n, share=0.1):
    real = rng.random(n) < share
    return rng.normal(0, np.where(real, 4, 1)), real


def test_benjamini_hochberg_counts_equal_those_of_r(prostate):
    z, expected = prostate
    for side, name in [("two-sided", "two_sided"), ("greater", "right"), ("less", "left")]:
        for q, count in expected["bh_rejections"][name].items():
            found = analytic.false_discoveries(z, q=float(q), alternative=side, null="theoretical")
            assert found.rejected.sum() == count


@pytest.mark.parametrize("null", ["theoretical", "empirical"])
def test_local_fdr_is_close_to_locfdr(prostate, null):
    z, expected = prostate
    locfdr, found = expected[f"locfdr_{null}_null"], analytic.false_discoveries(z, null=null)
    fitted = [found.chosen_null.mean, found.chosen_null.sd]
    assert fitted == pytest.approx([locfdr["null"]["delta"], locfdr["null"]["sigma"]], abs=1e-6)
    assert found.pi0 == pytest.approx(locfdr["null"]["p0"], abs=0.01)
    assert abs((found.local_fdr <= 0.2).sum() - locfdr["count_fdr_le_0.2"]) <= 3
    rows = np.array(locfdr["sample_rows"]) - 1
    assert found.local_fdr[rows] == pytest.approx(locfdr["sample_fdr"], abs=0.08)


def test_tail_fdr_and_pi0_on_the_prostate_scores(prostate):
    z, expected = prostate
    known = expected["tail_fdr_and_pi0"]
    tails = analytic.tail_fdr(z, known["c"], alternative="greater")
    assert tails.fdr == pytest.approx(known["Fdr_right"])
    assert [analytic.null_proportion(z, a).pi0 for a in known["a"]] == pytest.approx(known["pi0"])


@given(st.lists(st.floats(0, 1) | st.sampled_from([0.0, 0.01, 1.0]), min_size=1, max_size=40))
def test_adjusted_p_values_equal_those_of_scipy(p):
    found = analytic.false_discoveries(p=p, q=0.1234567, tests=len(p))
    adjusted = np.atleast_1d(stats.false_discovery_control(p))
    assert found.adjusted == pytest.approx(adjusted)
    assert (found.rejected == (adjusted <= found.q)).all()
    counts = found.methods.set_index("method").discoveries
    harsher = stats.false_discovery_control(p, method="by")
    assert counts["Benjamini-Yekutieli"] == np.sum(harsher <= found.q)


def test_p_values_on_the_line_are_rejected():
    assert analytic.false_discoveries(p=[0.05] * 43, q=0.05).rejected.all()


@pytest.mark.parametrize("share", [0, 0.3])
def test_the_false_discovery_rate_is_held(share):
    rng, rates = np.random.default_rng(1), []
    for _ in range(1000):
        z, real = two_groups(rng, 100, share)
        found = analytic.false_discoveries(z)
        picks = [found.rejected, found.q_values <= 0.1]
        rates.append([np.sum(pick & ~real) / max(pick.sum(), 1) for pick in picks])
    (plain, storey), error = np.mean(rates, axis=0), 3.5 * stats.sem(rates).max()
    assert abs(plain - 0.1 * (1 - share)) < error
    assert plain <= storey < 0.1 + error


def test_benjamini_hochberg_is_a_limit_on_the_tail_fdr():
    z, _ = two_groups(np.random.default_rng(2), 500)
    passing = abs(z)[analytic.tail_fdr(z, abs(z)).fdr <= 0.1]
    assert (analytic.false_discoveries(z).rejected == (abs(z) >= passing.min())).all()


def test_tail_fdr_has_the_stated_bias_spread_and_coverage():
    rng, null = np.random.default_rng(3), 0.9 * stats.norm.sf(3)
    truth = null / (null + 0.1 * stats.norm.sf(3 / 4))
    runs = [analytic.tail_fdr(two_groups(rng, 500)[0], 3, pi0=0.9) for _ in range(1000)]
    fdr, bias, sd, lower, upper = (
        np.concatenate([getattr(run, name) for run in runs])
        for name in ["fdr", "bias", "sd", "lower", "upper"]
    )
    assert abs(fdr.mean() - np.median(bias) - truth) < 4 * stats.sem(fdr)
    assert fdr.std() == pytest.approx(np.median(sd), rel=0.25)
    assert 0.94 < np.mean((lower < truth) & (truth < upper)) < 0.99


@pytest.mark.parametrize("as_p", [False, True])
def test_local_fdr_finds_the_true_curve_despite_huge_scores(as_p):
    z, _ = two_groups(np.random.default_rng(4), 50_000)
    z[:3] = 35, -500, 1e9
    null = 0.9 * stats.norm.pdf(z[3:])
    truth = null / (null + 0.1 * stats.norm.pdf(z[3:], 0, 4))
    given = {"p": 2 * stats.norm.sf(abs(z))} if as_p else {"z": z}
    found = analytic.false_discoveries(**given)
    assert not found.local_fdr[:3].any()
    # Real effects near zero pass for null cases, which raises π₀ and the whole curve with it.
    identifiable = 0.9 + 0.2 * (2 * stats.norm.cdf(stats.norm.ppf(0.75) / 4) - 1)
    assert found.pi0 == pytest.approx(identifiable, abs=0.015)
    assert abs(found.local_fdr[3:] - truth * found.pi0 / 0.9).max() < 0.06
    assert found.null_fit == "fits"


def test_a_wrong_null_is_reported_and_the_empirical_one_mends_it():
    z = np.random.default_rng(5).normal(0.3, 1.5, 20_000)
    found = analytic.false_discoveries(z, null="theoretical")
    assert found.rejected.sum() > 500
    assert "does not fit" in repr(found)
    mended = analytic.false_discoveries(z)
    assert "empirical null" in mended.blocks()[0]
    assert (mended.chosen_null.mean, mended.chosen_null.sd) == pytest.approx((0.3, 1.5), abs=0.06)
    assert mended.rejected.sum() <= 3


@pytest.mark.parametrize(
    ("mean", "sd", "side"), [(0, 1.03, "two-sided"), (0, 1.07, "two-sided"), (0.1, 1, "greater")]
)
def test_the_rate_is_held_under_a_null_that_is_slightly_off(mean, sd, side):
    rng, rates = np.random.default_rng(9), {None: [], "theoretical": []}
    for _ in range(150):
        z, real = two_groups(rng, 5000, 0.05)
        for null, shares in rates.items():
            found = analytic.false_discoveries(mean + sd * z, alternative=side, null=null).rejected
            shares.append(np.mean(~real[found]))
    assert np.mean(rates[None]) < 0.1 < np.mean(rates["theoretical"]) - 0.01


@pytest.mark.parametrize("decimals", [1, 6])
def test_clear_effects_rarely_pass_for_a_wide_null(decimals):
    lists = np.random.default_rng(10).normal(3 * (np.arange(5000) < 500), size=(100, 5000))
    nulls = [analytic.false_discoveries(z.round(decimals)).null for z in lists]
    assert nulls.count("theoretical") >= 85


def test_many_scores_give_the_null_of_their_quantiles_in_any_order():
    z = np.random.default_rng(6).normal(0.1, 1.3, 160_000)
    null = analytic.false_discoveries(z).empirical_null
    assert (null.mean, null.sd) == pytest.approx((0.1, 1.3), abs=0.05)
    assert analytic.false_discoveries(z[::-1]).empirical_null == null


@pytest.mark.parametrize("null", [None, "theoretical", "empirical"])
def test_a_filtered_list_has_no_discoveries(null):
    p = (np.arange(300) + 0.5) / 6000
    for scores in [{"p": p}, {"z": stats.norm.isf(p / 2) * np.tile([1, -1], 150)}]:
        found = analytic.false_discoveries(**scores, null=null)
        assert not found.rejected.any()
        assert not found.methods.discoveries.any()
        assert "looks filtered" in found.blocks()[0]
        assert found.plot().axes[0].lines


def test_the_best_tests_and_their_number_give_the_discoveries_of_all():
    p = 2 * stats.norm.sf(abs(two_groups(np.random.default_rng(7), 3000)[0]))
    whole = analytic.false_discoveries(p=p)
    best = analytic.false_discoveries(p=p[p < 0.05], tests=3000)
    assert 0 < whole.rejected.sum() == best.rejected.sum()
    assert best.adjusted[best.rejected] == pytest.approx(whole.adjusted[whole.rejected])


def test_exact_zeros_do_not_pass_for_a_narrow_null():
    z = np.append(np.random.default_rng(8).normal(size=3000), np.zeros(1500))
    for scores in [{"z": z}, {"p": 2 * stats.norm.sf(abs(z))}]:
        found = analytic.false_discoveries(**scores)
        assert found.empirical_null.theory == "fits"
        assert found.methods.discoveries.max() <= 1
        assert "1,500 scores are exactly zero" in found.blocks()[2]
    assert "exactly zero" not in repr(analytic.false_discoveries(z[:3000].round(1)))


def test_a_test_with_no_name_is_still_a_test():
    p = [0.001, 0.06, 0.04, 0.6, 0.7, 0.9, 0.8, 0.045, None, 0.5]
    names = ["A", None, "B", None, None, "C", None, "D", "E", None]
    found = analytic.false_discoveries(p=p, labels=names, missing="drop")
    assert (found.rejected.sum(), found.tests, found.labels[1]) == (1, 9, "(row 2)")


def test_the_hiv_null_is_too_wide():
    found = analytic.false_discoveries(datasets.load("hiv_z").z)
    assert "too wide" in found.blocks()[1]
    assert found.local_fdr[abs(found.z) < 1].min() == 1
    assert "too wide" in analytic.null_proportion(found.z).blocks()[0]


@pytest.mark.parametrize(
    "given",
    [
        {"p": [0.5]},
        {"p": [0.0] * 300},
        {"p": [1.0] * 300},
        {"p": np.linspace(0.5, 1, 300)},
        {"p": np.tile([0, 0.01, 0.5, 1, 1], 100)},
        {"z": np.linspace(-50, 50, 400), "alternative": "less"},
        {"z": np.tile([-1e100, 1e100, 2], 100)},
    ],
)
def test_awkward_scores_are_shown_and_drawn(given):
    found = analytic.false_discoveries(**given)
    assert "Benjamini-Hochberg" in repr(found)
    assert json.loads(json.dumps(jsonable(found), allow_nan=False))["tests"] == len(found.p)
    assert found.plot().axes[0].lines


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either z"),
        ({"z": [1], "p": [0.5]}, "either z"),
        ({"p": [0.1, 1.2]}, "row 2"),
        ({"p": [0.1, None]}, "missing"),
        ({"p": [0.1], "q": 10}, "q must lie"),
        ({"p": [0.1], "alternative": "less"}, "z-scores only"),
        ({"z": np.linspace(0, 1, 50)}, "as p-values do"),
        ({"z": [1, 2, 3], "null": "empirical"}, "at least 200"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(InputError, match=message):
        analytic.false_discoveries(**given)
