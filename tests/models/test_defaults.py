"""No default prior outweighs the data, and no headline rests on what the data contradict."""

from dataclasses import replace

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import integrate, stats

import veribayes
from veribayes import InputError, datasets, from_table, models, priors
from veribayes.analytic.numerics.sums import Tally
from veribayes.workflow.fit.result import Fit

bell = stats.norm.ppf((np.arange(200) + 0.5) / 200)


def test_a_rare_rate_is_of_the_right_size():
    successes, trials = [1, 2, 0, 3, 1], [10_000] * 5
    mean = models.HierarchicalBinomial(successes, trials).exact()["mean"]
    assert mean.ppf([0.025, 0.5, 0.975]) == pytest.approx([7e-5, 1.7e-4, 4e-4], rel=0.15)
    with_a_small_group = models.HierarchicalBinomial([*successes, 0], [*trials, 20])
    assert with_a_small_group.rank().table["group"][0] == 3
    nearly_always = models.HierarchicalBinomial(np.subtract(trials, successes), trials)
    assert 1 - nearly_always.exact()["mean"].median() == pytest.approx(mean.median(), rel=1e-4)


@pytest.mark.parametrize("rate", [1e-6, 1e-4, 1e-2, 0.5])
def test_the_binomial_mean_follows_the_data_at_any_rate(rate):
    model = models.HierarchicalBinomial([4, 6, 5], np.full(3, round(5 / rate)))
    assert model.exact()["mean"].median() == pytest.approx(rate, rel=0.3)


def test_small_groups_with_high_rates_are_not_pulled_to_a_huge_one():
    model = models.HierarchicalBinomial([100, 10, 12, 8], [10**8, 100, 100, 100])
    assert model.exact()["theta"].median()[1:].values == pytest.approx([0.1, 0.12, 0.08], rel=0.15)


def test_the_course_s_hyperprior_stays_the_default_for_the_rats():
    rats = datasets.load("rat_tumours")
    assert models.HierarchicalBinomial(rats.tumours, rats.rats).spread_prior == priors.Flat()
    named = models.HierarchicalBinomial([1, 2, 0, 3, 1], 10_000, spread_prior="flat")
    assert named.exact()["mean"].median() == pytest.approx(0.120, abs=0.001)


@pytest.mark.parametrize("counts", [[1, 2, 0], [0, 0, 0]])
def test_a_row_with_next_to_no_exposure_says_nothing(counts):
    without = models.HierarchicalPoisson(counts, [1000] * 3).exact()["mean"]
    with_it = models.HierarchicalPoisson([*counts, 0], [1000] * 3 + [0.01]).exact()["mean"]
    assert with_it.interval() == pytest.approx(without.interval(), rel=1e-3)


def test_distant_clusters_keep_their_own_variance():
    cluster = stats.norm.ppf((np.arange(6) + 0.5) / 6)
    exact = models.NormalMixture(np.r_[cluster, 100 + cluster]).exact()
    lower, upper = exact["sigma2"].interval()
    own = 5 * cluster.var(ddof=1) / stats.chi2.ppf([0.975, 0.025], 5)  # of one cluster alone
    assert own[0] < lower.max() < 1 < upper.max() < own[1]
    assert exact["mu"].median().values == pytest.approx([0, 100], abs=0.05)


def test_three_studies_that_agree_show_an_effect():
    model = models.NormalMeans([4.8, 5.3, 5.0], [0.7] * 3)
    assert model.exact()["mu"].interval().lower > 3
    assert models.NormalMeans([4.8, 5.3, 5.0, 4, 6], [0.7] * 5).spread_prior == priors.Flat()


def test_fractional_counts_have_their_rising_factorials():
    counts, a = np.array([0, 0.3, 2, 7.25, 53.5, 54, 900.1]), np.array([1e-3, 0.7, 40, 1e7])
    with mpmath.workdps(40):
        expected = [
            float(sum(mpmath.log(mpmath.rf(x, v) / mpmath.mpf(x) ** v) for v in counts)) for x in a
        ]
    assert Tally.of(counts).log_rising_excess(a) == pytest.approx(expected, rel=1e-9)


def users(rng, variance_ratio=6):
    counts = rng.negative_binomial(2 / (variance_ratio - 1), 1 / variance_ratio, 2000)
    return pd.DataFrame({"orders": counts, "arm": rng.choice(["a", "b"], 2000), "days": 1.0})


def test_overdispersed_users_split_at_random_do_not_differ():
    rng = np.random.default_rng(1)
    columns = {"counts": "orders", "groups": "arm"}
    splits = [
        veribayes.from_table(models.HierarchicalPoisson, users(rng), **columns) for _ in range(40)
    ]
    assert np.mean([model.dispersion for model in splits]) == pytest.approx(6, rel=0.05)
    assert sum(model.pairwise().found["pooled"] for model in splits) <= stats.binom.ppf(
        0.99, 40, 0.05
    )
    assert "vary more than chance allows" in splits[0].rank().blocks()[1]


def test_the_dispersion_is_pearson_s_from_a_file_and_from_a_lazy_frame(tmp_path):
    rows = users(np.random.default_rng(2)).assign(days=np.arange(2000) % 4)
    rows["orders"] *= rows["days"] > 0
    rows.to_csv(tmp_path / "users.csv", index=False)
    used = rows[rows.days > 0]
    totals = used.groupby("arm").transform("sum")
    expected = used.days * totals.orders / totals.days
    pearson = ((used.orders - expected) ** 2 / expected).sum() / (len(used) - 2)
    columns = {"counts": "orders", "exposure": "days", "groups": "arm", "sum_rows": True}
    for table in (tmp_path / "users.csv", pl.from_pandas(rows).lazy()):
        model = veribayes.from_table(models.HierarchicalPoisson, table, **columns)
        assert model.dispersion == pytest.approx(pearson, rel=0.005)
    stated = veribayes.from_table(models.HierarchicalPoisson, rows, **columns, dispersion=1)
    assert stated.dispersion == 1


def test_a_dispersion_divides_the_counts_and_their_sizes():
    successes, trials = np.array([40, 8, 24, 60, 16]), np.array([200, 120, 160, 240, 80])
    dispersed = models.HierarchicalBinomial(successes, trials, dispersion=4)
    smaller = models.HierarchicalBinomial(successes // 4, trials // 4)
    assert dispersed.exact()["mean"].interval() == pytest.approx(smaller.exact()["mean"].interval())


def test_unequal_variances_give_the_behrens_fisher_interval():
    summary = {"n": [200, 10], "mean": [0, 1.5], "sd": [1, 5], "treated": [0, 1]}
    model = models.TreatmentEffect(**summary)
    control, treated = stats.t(199, 0, 1 / 200**0.5), stats.t(9, 1.5, 5 / 10**0.5)
    below_zero = integrate.quad(lambda x: control.pdf(x) * treated.cdf(x), -1, 1)[0]
    assert model.exact()["delta"].cdf(0) == pytest.approx(below_zero, abs=1e-7)
    assert below_zero == pytest.approx(stats.t.sf(0.95, 9), abs=0.002)
    assert "Each arm has its own variance" in Fit(model).blocks()[1]
    pooled = models.TreatmentEffect(**summary, variances="equal")
    assert pooled.exact()["delta"].interval() == pytest.approx((0.59, 2.41), abs=0.005)


@pytest.mark.parametrize(
    "model",
    [
        models.TreatmentEffect(np.r_[bell, 5 * bell[10::20]], np.arange(210) >= 200),
        models.HierarchicalPoisson([3, 40, 95, 0], [10, 30, 50, 2], dispersion=6.3),
        models.HierarchicalBinomial([3, 40, 95, 0], [10, 300, 500, 2], dispersion=2.7),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_wider_models_pass_their_check(model):
    assert veribayes.fit(model, seed=1).verdict == "pass"


def test_a_wide_null_makes_no_discoveries():
    model = models.TwoGroups(np.random.default_rng(3).normal(0, 1.5, 5000))
    assert model.null.sd == pytest.approx(1.5, abs=0.06)
    assert len(model.exact().discoveries()) <= 1
    assert "In place of N(0, 1)" in Fit(model).blocks()[1]


def test_many_real_effects_do_not_pass_for_a_wide_null():
    rng = np.random.default_rng(4)
    z = rng.normal(0, np.where(rng.random(5000) < 0.4, np.hypot(1, 3), 1))
    assert z.std() > 2
    assert models.TwoGroups(z).null.sd == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("frame", [pd.DataFrame, dict])
def test_ridge_does_not_give_a_factor_one_slope(frame):
    cylinders = pd.Series([4, 6, 8] * 4, dtype="category")
    with pytest.raises(InputError, match="'cylinders' of X is categorical"):
        models.Ridge(frame({"cylinders": cylinders, "weight": bell[:12]}), bell[::17])


def test_a_headline_that_the_data_contradict_is_replaced():
    fit = Fit(models.NormalMean(2 * bell + 5, sigma=1))
    assert fit.predictive_check.findings == ["the data are more spread out than expected"]
    student = stats.ttest_1samp(2 * bell + 5, 0).confidence_interval()
    assert fit.headline.estimates.loc[0, ["lower", "upper"]].tolist() == pytest.approx(
        student, 1e-4
    )
    assert f"between {student.low:.2f}" in fit.blocks()[0]


@pytest.mark.parametrize(
    "model",
    [
        models.NormalVariance(bell + 2, mu=0),
        models.Proportion([5, 300, 20], [1000] * 3, dispersion=1),
        models.TwoGroups(datasets.load("hiv_z").z, null="theoretical"),
        models.NormalMeans(10 * bell, 1.0, spread_prior=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_or_else_there_is_none(model):
    fit = Fit(model)
    assert fit.blocks()[0].startswith("The data contradict the model")
    assert "no answer is given" in fit.blocks()[0]
    assert "discoveries at" not in repr(fit)
    assert fit.to_dict()["answer_from"] is None


def test_a_harmless_departure_leaves_the_headline():
    star = datasets.load("star_kindergarten")
    for model in (
        models.TreatmentEffect(star.score, star.small),
        models.PartialPooling(star.score, star.small, star.school),
    ):
        fit = Fit(model)
        assert fit.predictive_check.contradicted
        assert fit.headline.source == "posterior"


def test_many_fits_say_first_which_model_is_contradicted():
    batch = {"fine": models.NormalMean(bell, 1), "wide": models.NormalMean(2 * bell, 1)}
    first = veribayes.fit_many(batch, seed=1).blocks()[0]
    assert first == "In 1 of 2 fits the data contradict the model: wide."


def test_a_check_says_what_it_could_not_see():
    many, few = (Fit(models.Normal(x)).predictive_check.conclusion for x in (bell, bell[::40]))
    assert "cannot see whether the rows are independent" in many
    assert "can say little" in few


@pytest.mark.parametrize("batches", [2, 3, 4, 30])
def test_one_rate_is_covered_though_its_batches_vary(batches):
    rng = np.random.default_rng(batches)
    trials = rng.integers(500, 1500, (300, batches))
    successes = rng.binomial(trials, rng.beta(6, 24, trials.shape))

    def coverage(**options):
        made = (models.Proportion(*data, **options) for data in zip(successes, trials, strict=True))
        places = np.array([model.exact()["theta"].cdf(0.2) for model in made])
        return np.mean(abs(places - 0.5) < 0.475)

    assert coverage(dispersion=1) < 0.4
    assert coverage() > 0.9


def test_small_batches_that_agree_are_plain_binomial_counts():
    assert models.Proportion([3, 4], [10, 10]).dispersion < 1.2
    assert models.Proportion([1, 2, 1], 1000).exact().log_evidence < 0


def test_the_prior_does_not_outweigh_batches_that_disagree():
    assert models.Proportion([40, 160], 10_000).exact()["theta"].median() < 0.015


def test_two_rows_an_arm_name_few_false_winners():
    rng = np.random.default_rng(2)
    days = rng.binomial(2000, 0.05 * rng.lognormal(0, 0.2, (600, 4)))
    tests = (models.Proportions(successes, 2000, [0, 0, 1, 1]).compare() for successes in days)
    assert sum(test.winner is not None for test in tests) <= stats.binom.ppf(0.99, 600, 0.05)


def test_varying_batches_give_an_answer_whether_or_not_they_are_summed():
    days = pd.DataFrame({"won": [150, 300, 220, 120, 260, 180], "played": 1000})
    student = stats.ttest_1samp(days.won / 1000, 0).confidence_interval()
    for sum_rows in (False, True):
        model = from_table(
            models.Proportion, days, successes="won", trials="played", sum_rows=sum_rows
        )
        fit = Fit(model)
        assert fit.blocks()[0].startswith("The rate of won")
        assert "vary more than chance" in fit.blocks()[1]
        ends = fit.headline.estimates.loc[0, ["lower", "upper"]].tolist()
        assert ends == pytest.approx(student, abs=0.015)
        assert (
            model.bayes_factor(0.18).bf10 < 1 < replace(model, dispersion=1).bayes_factor(0.18).bf10
        )


def test_a_few_groups_with_skewed_rates_do_not_raise_their_mean():
    rates, trials = np.array([0.001, 0.004, 0.01, 0.02, 0.045, 0.07]), np.full(6, 5000)
    default, flat = (
        models.HierarchicalBinomial((rates * trials).round(), trials, spread_prior=prior).exact()
        for prior in (None, "flat")
    )
    assert default["mean"].median() < 1.5 * rates.mean() < flat["mean"].median()
    assert default["mean"].ppf(0.975) < 0.15 < flat["mean"].ppf(0.975)


def test_a_small_skewed_sample_that_misses_its_tail_keeps_the_pooled_variance():
    large = stats.lognorm.ppf((np.arange(200) + 0.5) / 200, 1)
    assert models.TTest(large[8:168:16], large).variances == "equal"
    assert models.TTest(bell[10::20], 5 * bell).variances == "separate"


def test_a_null_that_is_slightly_too_wide_does_not_pass_for_real_effects():
    null, real = (stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (4750, 250))
    lower, _, upper = models.TwoGroups(1.03 * np.r_[null, np.hypot(1, 3) * real]).null_share()
    assert lower < 0.95 < upper < 0.98
