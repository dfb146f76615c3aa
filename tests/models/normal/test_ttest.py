import json

import numpy as np
import pytest
from scipy import stats

from veribayes import InputError, datasets, fit
from veribayes.analytic import StoppingRule
from veribayes.display.result import jsonable
from veribayes.models import TTest

sleep = datasets.load("sleep")
SECOND, FIRST = (sleep["extra_hours"][sleep["drug"] == drug].to_numpy() for drug in (2, 1))
GAPPY = [1.2, 0.4, np.nan, 2.1, 1.7, 0.9]


def test_hard_cases():
    """By mpmath."""
    constant = TTest([10] * 6, [7, 9, 6, 8, 10, 7], paired=True)
    assert constant.bayes_factor().log_bf10 == pytest.approx(1.60478655875646, abs=1e-9)
    dropped = TTest(GAPPY, missing="drop")
    assert dropped.bayes_factor().log_bf10 == pytest.approx(1.74489042784308, abs=1e-9)
    paired = TTest(SECOND, FIRST, paired=True, scale=0.5, alternative="less")
    assert paired.bayes_factor().log_bf10 == pytest.approx(-1.97808, abs=1e-4)


def test_real_data_against_the_reference(reference_data):
    expected = json.loads((reference_data / "expected.json").read_text())
    star = datasets.load("star_kindergarten")
    light, waits = datasets.load("newcomb_light"), datasets.load("old_faithful")
    cases = {
        ("sleep", "paired"): (SECOND, FIRST, True, 0),
        ("sleep", "two_sample"): (SECOND, FIRST, False, 0),
        ("newcomb_light", "one_sample_mu33"): (light["deviation_ns"], None, False, 33),
        ("old_faithful", "one_sample_mu70"): (waits["waiting_minutes"], None, False, 70),
        ("star_kindergarten", "two_sample_ignoring_school"): (
            *(star["score"][star["small"] == arm] for arm in (1, 0)),
            False,
            0,
        ),
    }
    for (file, entry), arguments in cases.items():
        for row in expected[f"{file}.csv"][f"ttestBF_{entry}"]["value"]:
            test = TTest(*arguments, row["rscale"], row["alternative"].replace("_", "-"))
            assert test.bayes_factor().log_bf10 == pytest.approx(row["mpmath_log_bf10"], abs=1e-9)


def test_a_gap_in_one_sample_costs_the_other_nothing():
    test = TTest(GAPPY, [1, 2, 3, 4, 5, None], missing="drop")
    assert (test.statistic.samples.n.tolist(), test.dropped) == ([5, 5], 2)
    assert TTest(GAPPY, [1, 2, 3, 4, 5, None], True, missing="drop").statistic.samples.n == [4]


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_and_summaries_change_nothing(factor, shift):
    x, y = SECOND * factor + shift, FIRST[:7] * factor + shift
    plain = TTest(SECOND, FIRST[:7], mu=0.2)
    summary = {"n": [10, 7], "mean": [x.mean(), y.mean()], "sd": [x.std(ddof=1), y.std(ddof=1)]}
    for test in (TTest(x, y, mu=0.2 * factor), TTest(**summary, mu=0.2 * factor)):
        assert test.bayes_factor().log_bf10 == pytest.approx(
            plain.bayes_factor().log_bf10, abs=1e-6
        )
        for name, unit in (("effect_size", 1), ("sigma2", factor**2)):
            assert test.exact()[name].mean() / unit == pytest.approx(
                plain.exact()[name].mean(), 1e-6
            )


@pytest.mark.parametrize("n", [2, 10])
def test_a_normal_prior_gives_the_conjugate_posterior(n):
    x = SECOND[:n]
    exact, precision = TTest(x, prior="normal", scale=0.5, mu=0.1).exact(), n + 4
    mean = (x - 0.1).sum() / precision
    squares = ((x - 0.1) ** 2).sum() - precision * mean**2
    levels = np.array([0.001, 0.3, 0.975])
    variance = stats.invgamma(n / 2, scale=squares / 2)
    new = stats.t(n, 0.1 + mean, np.sqrt(squares / n * (1 + 1 / precision)))
    np.testing.assert_allclose(exact["sigma2"].cdf(variance.ppf(levels)), levels, atol=1e-7)
    np.testing.assert_allclose(exact.predictive().cdf(new.ppf(levels)), levels, atol=1e-6)
    assert exact["sigma2"].mean() == pytest.approx(variance.mean(), rel=1e-6)
    assert exact.predictive().var() == pytest.approx(new.var(), rel=1e-5)


def test_a_new_observation_of_either_sample():
    test = TTest(SECOND, FIRST[:4], mu=1, prior="uniform", scale=1000)
    exact, pooled = test.exact(), test.statistic.sd * np.sqrt(12 / 13)
    for name, sample in (("x", SECOND), ("y", FIRST[:4])):  # δ flat is the prior 1/σ³ on the means
        new = stats.t(13, sample.mean(), pooled * np.sqrt(1 + 1 / len(sample)))
        assert exact.predictive(sample=name).cdf(new.ppf(0.9)) == pytest.approx(0.9, abs=1e-6)


@pytest.mark.parametrize("sigma", [None, 2])
@pytest.mark.parametrize("prior", ["cauchy", "normal", "uniform"])
def test_the_savage_dickey_ratio_is_the_bayes_factor(prior, sigma):
    test = TTest(SECOND, FIRST, prior=prior, sigma=sigma)
    ratio = test.effect_prior.log_density(np.array(0.0)) - test.exact()["effect_size"].logpdf(0)
    assert ratio == pytest.approx(test.bayes_factor().log_bf10, abs=1e-6)
    assert test.direction().p_null == pytest.approx(test.exact()["effect_size"].cdf(0), abs=1e-7)


def test_a_test_of_direction_approaches_the_one_sided_p_value():
    """Casella and Berger: with no point null, a vague prior and the p-value agree."""
    p = TTest(FIRST, sigma=2, alternative="greater").report().p_value
    found = [
        TTest(FIRST, sigma=2, prior="normal", scale=s).direction().p_null for s in (0.3, 3, 1e4)
    ]
    assert found[0] > found[1] > found[2] == pytest.approx(p)


def test_nuts_starts_when_the_data_lie_far_beyond_a_uniform_prior():
    test = TTest(n=[9, 9], mean=[-500, 0], sd=[1, 1], prior="uniform", alternative="less", sigma=2)
    assert fit(test, seed=1).verdict == "pass"


def test_the_report():
    report = TTest(SECOND, FIRST, alternative="greater").report(level=0.9)
    assert report.p_value == pytest.approx(
        stats.ttest_ind(SECOND, FIRST, alternative="greater").pvalue
    )
    classical = stats.ttest_ind(SECOND, FIRST).confidence_interval(0.9)
    assert report.estimates.loc[1, ["lower", "upper"]].tolist() == pytest.approx(list(classical))
    assert json.loads(json.dumps(jsonable(report), allow_nan=False))["df"] == 18
    assert len(report.figures()) == 2
    assert "own variance" not in repr(report)


@pytest.mark.parametrize(
    ("n", "mean", "sd"), [([4, 4], [5, 2], [2.2, 0.2]), ([10, 200], [1.5, 0], [5, 1])]
)
def test_spreads_that_differ_get_welchs_test(n, mean, sd):
    report = TTest(n=n, mean=mean, sd=sd).report()
    welch = stats.ttest_ind_from_stats(*np.array([mean, sd, n]).T.ravel(), equal_var=False)
    assert (report.data.t, report.p_value) == pytest.approx(tuple(welch))
    assert report.estimates.loc[1, "lower"] < 0
    assert report.bayes_factor.bf10 < 3
    assert "own variance" in repr(report)
    assert TTest(n=n, mean=mean, sd=sd, variances="equal").report().p_value < 0.04


def test_separate_variances_predict_each_sample_with_its_own_spread():
    exact = TTest(n=[4000, 9000], mean=[3, 1], sd=[5, 0.5]).exact()
    for sample, moments in (("x", (3, 5)), ("y", (1, 0.5))):
        new = exact.predictive(sample=sample)
        assert (new.mean(), new.std()) == pytest.approx(moments, rel=0.005)


def test_no_bound_on_the_odds_is_claimed_that_the_prior_can_exceed():
    test = TTest(n=30, mean=0.45, sd=1, prior="normal", location=0.35, scale=0.1)
    assert test.bayes_factor().bf10 == pytest.approx(13.05, abs=0.005)
    assert "at most" not in test.report().text(details=True)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_the_posterior_under_a_cauchy_prior_with_a_location(alternative):
    test = TTest(SECOND, FIRST, location=-0.35, scale=0.1, alternative=alternative)
    at_zero = test.exact()["effect_size"].logpdf(-1e-9)
    ratio = test.effect_prior.log_density(np.array(0.0)) - at_zero
    assert ratio == pytest.approx(test.bayes_factor().log_bf10, abs=1e-6)


@pytest.mark.parametrize(
    ("y", "variances"), [(None, "equal"), (FIRST[:7], "equal"), (FIRST[:7], "separate")]
)
def test_monitoring_is_the_test_of_each_prefix(y, variances):
    def prefix(n):
        second = None if y is None else y[:n] + 1e8
        return TTest(SECOND[:n] + 1e8, second, mu=1e8 * (y is None), variances=variances)

    watched = prefix(10).monitor(StoppingRule(bound=1.5, null_bound=30, min_n=2))
    expected = np.array([prefix(n).bayes_factor().log_bf10 for n in range(2, 11)])
    np.testing.assert_allclose(watched.path["log_bf10"], expected, atol=1e-6)
    assert watched.stopped_at == 2 + (expected >= np.log(1.5)).argmax()
    path = prefix(10).monitor(StoppingRule("interval", min_n=2)).path
    p = np.array([prefix(n).report().p_value for n in range(2, 11)])
    np.testing.assert_allclose(path["probability"], 1 - p / 2, atol=1e-6)


def test_every_way_that_monitoring_can_end():
    noise = np.tile([-1.0, 1.0], 150)
    assert TTest(noise).monitor().decision == "null"
    assert TTest(noise[:40]).monitor().decision == "continue"
    assert TTest(noise).monitor(StoppingRule(max_n=40)).decision == "undecided"
    once = TTest(noise + 1).monitor(StoppingRule("interval", max_n=30, looks=1))
    assert (once.decision, once.stopped_at, once.estimate) == ("effect", 30, pytest.approx(1))
    assert once.false_positive_rate.value == pytest.approx(0.05, abs=0.02)
    assert once.plot().axes[0].get_ylabel() == "probability"
    assert TTest([5] * 25 + [6, 4]).monitor().path["n"].tolist() == [26, 27]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TTest(GAPPY), "missing in row 3"),
        (lambda: TTest([1, 2], [1.2, 0.4, np.inf]), "y must be finite, but is inf in row 3"),
        (lambda: TTest([2, 3, 4], [1, 2, 3], paired=True), "x - y is constant"),
        (lambda: TTest([1.1, 2.2, 3.3], [1, 2.1, 3.2], paired=True), "x - y is constant"),
        (lambda: TTest([2, 2], [1, 1]), "x and y are constant"),
        (lambda: TTest([2], [1]), "too few"),
        (lambda: TTest([1, 2], paired=True), "needs y"),
        (lambda: TTest([1, 2], [1, 2, 3], paired=True), "equally long"),
        (lambda: TTest([1, 2], prior="flat"), "Bartlett"),
        (lambda: TTest(n=[5, 5], mean=[1, 2], sd=[1, 1], paired=True), "differences"),
        (lambda: TTest(n=5, mean=1, sd=1).monitor(), "needs the observations"),
        (lambda: TTest([1, 2], alternative="less").direction(), "both sides"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_other_observations_are_shared_out_between_two_samples():
    other = TTest([1, 2, 4], [3, 5, 9, 2]).with_observed(np.arange(7.0))
    assert (other.x.tolist(), other.y.tolist()) == ([0, 1, 2], [3, 4, 5, 6])
