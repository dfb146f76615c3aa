"""Inputs that break other tools."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import veribayes
from veribayes import InputError, datasets, models, priors, validation

light = datasets.load("newcomb_light")["deviation_ns"].to_numpy()
schools = datasets.load("eight_schools")
star = datasets.load("star_kindergarten")
NUMBERS = ["mean", "sd", "lower", "median", "upper"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: models.Proportion(12, 10), "not exceed trials"),
        (lambda: models.HierarchicalBinomial([1, 0.3], [10, 10]), "count.*row 2"),
        (
            lambda: models.HierarchicalBinomial([0, 5, 0], [5, 5, 7], spread_prior="flat"),
            "improper.*half-normal",
        ),
        (lambda: models.HierarchicalBinomial([1, 2], [5, 5], ["a", "a"]), "once.*row 2"),
        (lambda: models.HierarchicalPoisson([1, 2], [1, 0]), "exposure.*row 2"),
        (lambda: models.HierarchicalPoisson([1, 2], spread_prior="flat"), "half-normal"),
        (lambda: models.NormalMeans([1, 2], [1, 1]), "improper.*at least 3.*half-cauchy"),
        (lambda: models.NormalMeans([1, 2, 3], [1, 0, 1]), "se must be above zero.*row 2"),
        (lambda: models.NormalMeans([1, 2, 3], 1, spread_prior=0), "above zero"),
        (
            lambda: models.NormalMeans([1, 2, 3], 1, spread_prior="cauchy(1)"),
            r"half-cauchy\(scale\)",
        ),
        (lambda: models.NormalMeans([1, 2, 3], 1, spread_prior="half-normal(-1)"), "above zero"),
        (lambda: models.Normal([1.2, 0.4, np.inf]), "finite.*row 3"),
        (lambda: models.Normal([1.2, 0.4, np.nan]), 'row 3.*missing="drop"'),
        (lambda: models.Normal([0.1] * 7), "improper.*constant"),
        (lambda: models.Normal([10**400, 1, 2]), "x must"),
        (lambda: models.Normal([1, 2]).exact()["mu"].cdf("a"), "numbers"),
        (lambda: models.Normal([3]), "improper.*too few"),
        (lambda: models.Normal([1, 2], n=2), "either x, or n, mean and sd"),
        (lambda: models.Normal(n=5, mean=1, sd=-1), "negative"),
        (lambda: models.NormalMean([1, 2]), "sigma"),
        (lambda: models.NormalVariance([2, 2], mu=2), "improper"),
        (lambda: models.NormalMixture(np.arange(17)).exact(), "no exact posterior"),
        (lambda: models.TreatmentEffect([1, 2, 3], [1, 1, 1]), "control arm is empty"),
        (lambda: models.TreatmentEffect([1, 2, 3], ["a", "b", "a"]), "0/1"),
        (lambda: models.TreatmentEffect([1, 2, 3]), "treated is required"),
        (lambda: models.PartialPooling([1, 2, 4, 3], [0, 0, 1, 1], list("aabb")), "No treated"),
        (lambda: models.PartialPooling(range(8), [0, 1] * 4, list("aaaabbbb")), "at least 3"),
        (lambda: models.PartialPooling(range(6), [0, 1] * 3, list("aabbcc")), "too few"),
        (lambda: models.Proportion(1, 2).sample(form="full"), "'reduced', 'joint'"),
        (lambda: models.Proportion(1, 2).sample(10**9), "draws"),
        (lambda: models.Normal([1, 2]).sample(prior_predictive=True), "proper prior"),
        (lambda: models.Normal(n=5, mean=1, sd=1).sample(log_likelihood=True), "observations"),
        (lambda: models.Normal([1, 2]).exact()["sd"], "'sigma2', 'mu'"),
        (lambda: models.Normal([1, 2]).exact()["mu"].interval(95), "between 0 and 1"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_narrow_integers_do_not_overflow():
    exact = models.Proportion(np.int8(37), np.int16(4100), prior=np.int8([90, 90])).exact()
    assert exact.conjugate == priors.Beta(127, 4153)


def test_missing_values_are_dropped_on_request_and_counted():
    fit = veribayes.fit(models.Normal([1.2, 0.4, None, 2.1, 1.7, 0.9], missing="drop"), seed=0)
    assert fit.exact["mu"].mean() == pytest.approx(1.26)
    assert "Left out 1 row for missing values" in repr(fit)


def test_no_spread_between_groups():
    fit = veribayes.fit(models.NormalMeans([1.1, 0.9, 1.0, 1.2, 0.8, 1.0], 2), seed=0)
    tau, mu = fit.exact["tau"], fit.exact["mu"]
    assert (tau.mean(), mu.std()) == pytest.approx((1.002504916, 1.000835369), rel=1e-8)
    assert tau.median() == pytest.approx(0.742553, abs=1e-6)
    assert fit.verdict == "pass"


def test_one_interior_group_is_enough():
    fit = veribayes.fit(models.HierarchicalBinomial([0, 1, 5], [5, 5, 5]), seed=0)
    assert fit.verdict == "pass"
    assert np.isnan(fit.summary().set_index("variable").loc["alpha", "sampled_mean"])


def test_a_site_with_one_arm_gets_the_population():
    exact = models.PartialPooling(star["score"], star["small"], star["school"]).exact()
    lower, upper = exact["delta"].interval()
    assert (lower.sel(group=14), upper.sel(group=14)) == pytest.approx(
        exact.predictive().interval()
    )


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
@pytest.mark.parametrize(
    ("make", "located"),
    [
        (
            lambda u, o: models.NormalMeans(schools["estimate"] * u + o, schools["se"] * u),
            "mu theta",
        ),
        (lambda u, o: models.TreatmentEffect(star["score"] * u + o, star["small"]), "mu"),
        (
            lambda u, o: models.PartialPooling(
                star["score"] * u + o, star["small"], star["school"]
            ),
            "baseline",
        ),
    ],
)
def test_units_change_nothing(make, located, unit, origin):
    fit, plain = veribayes.fit(make(unit, origin), seed=0), make(1, 0).exact().summary()
    summary = fit.exact.summary()
    summary.loc[
        summary["variable"].isin(located.split()), ["mean", "lower", "median", "upper"]
    ] -= origin
    assert (summary[NUMBERS] / unit).to_numpy() == pytest.approx(
        plain[NUMBERS].to_numpy(), abs=2e-5
    )
    assert fit.verdict == "pass"


@pytest.mark.parametrize("labels", [["z", "a", "m"], [30, 10, 20], ["007", "7", "NA"]])
@pytest.mark.parametrize("column", [list, pd.Series, pl.Series])
def test_labels_keep_their_type_and_order(labels, column):
    model = models.HierarchicalBinomial(column([1, 2, 3]), column([5, 5, 5]), column(labels))
    assert model.exact()["theta"].mean()["group"].to_numpy().tolist() == labels


def test_summaries_stand_for_their_rows():
    cells = (
        star.groupby(["school", "small"])["score"]
        .agg(n="size", mean="mean", sd="std")
        .reset_index()
    )
    summarised = models.PartialPooling(
        treated=cells["small"], groups=cells["school"], **cells[["n", "mean", "sd"]]
    )
    rows = models.PartialPooling(star["score"], star["small"], star["school"])
    pd.testing.assert_frame_equal(summarised.exact().summary(), rows.exact().summary(), rtol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda x, **prior: models.Proportion((x > 27).sum(), len(x), **prior),
        lambda x, **prior: models.Normal(x, **prior),
        lambda x, **prior: models.NormalMean(x, 10, **prior),
        lambda x, **prior: models.NormalVariance(x, 30, **prior),
        lambda x, **prior: models.TreatmentEffect(x, x % 2, variances="equal", **prior),
    ],
)
def test_a_posterior_is_the_next_batch_s_prior(make):
    second = make(light[20:], prior=make(light[:20]).exact()).exact()
    pd.testing.assert_frame_equal(second.summary(), make(light).exact().summary(), rtol=1e-10)


def test_a_mean_on_the_boundary_stays_half_normal():
    for n in (100, 10**8):
        mu = models.NormalMean(n=n, mean=0, sd=1, sigma=1, lower=0).exact()["mu"]
        assert mu.cdf(np.array([0.3, 2]) / n**0.5) == pytest.approx(stats.halfnorm.cdf([0.3, 2]))


def test_an_unordered_mixture_has_two_modes_that_nuts_cannot_cross():
    x = np.concatenate([np.linspace(-1, 1, 6), np.linspace(29, 31, 6)])
    model = models.NormalMixture(x, prior="normal-inverse-chi2(15, 0.001, 5, 1)", ordered=False)
    mu = model.exact()["mu"]
    assert (mu.cdf(5).to_numpy(), mu.cdf(25).to_numpy()) == (
        pytest.approx([0.5, 0.5], abs=1e-4),
    ) * 2
    assert not validation.check(model.sample(seed=0), model.exact())


def test_models_can_be_pickled_after_use():
    model = models.NormalMeans(schools["estimate"], schools["se"])
    median = model.exact()["tau"].median()
    assert pickle.loads(pickle.dumps(model)).exact()["tau"].median() == median


def test_series_in_different_orders_are_not_mismatched():
    deaths, cases = pd.Series({"a": 1, "b": 5, "c": 2}), pd.Series({"c": 14, "b": 10, "a": 6})
    with pytest.raises(InputError, match="different orders"):
        models.HierarchicalBinomial(deaths, cases, deaths.index)
    theta = models.HierarchicalBinomial(deaths, cases[deaths.index], deaths.index).exact()["theta"]
    assert theta.cdf(theta.median().to_pandas()[::-1]).to_numpy() == pytest.approx([0.5] * 3)


def test_one_number_stands_for_every_row_of_trials_but_not_for_a_sample():
    assert models.HierarchicalBinomial([1, 5, 9], 20).trials.tolist() == [20] * 3
    with pytest.raises(InputError, match="mu=3"):
        models.TTest([1, 2, 4], 3)


def test_named_arms():
    arms = ["drug", "Placebo ", "drug", "placebo"]
    assert models.TreatmentEffect([5, 1, 6, 2], arms).exact()["delta"].mean() == pytest.approx(4)
    assert models.Proportions([1, 2], 9, ["new", "Untreated "]).control == "Untreated "


def test_whole_number_labels_survive_a_dropped_row():
    ids = pl.Series([2**60, None, 2**60 + 1])
    model = models.HierarchicalBinomial([1, 2, 3], 5, ids, missing="drop")
    assert model.labels.tolist() == [2**60, 2**60 + 1]


@pytest.mark.parametrize(
    "labels", [pd.cut([1, 5, 9], 3), pd.period_range("2020", periods=3, freq="Y"), [1, "b", 2.5]]
)
def test_draws_with_unusual_labels_suit_arviz(labels, tmp_path):
    fit = veribayes.fit(
        models.HierarchicalBinomial([1, 5, 9], 20, labels), seed=0, log_likelihood=True
    )
    fit.draws.to_netcdf(tmp_path / "draws.nc")
    assert (len(az.summary(fit.draws)), fit.verdict) == (7, "pass")


@pytest.mark.parametrize(
    "z", [np.linspace(1e-4, 0.01, 9), abs(stats.norm.ppf(np.arange(1, 99) / 99))]
)
def test_p_values_and_absolute_values_are_not_taken_for_z_scores(z):
    with pytest.raises(InputError, match="p-values"):
        veribayes.analytic.false_discoveries(z)
