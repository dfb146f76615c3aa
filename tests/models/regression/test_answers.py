"""Predictions, contrasts, rankings and comparisons, against closed forms and plain sums."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from veribayes import Fit, InputError
from veribayes.models import Regression
from veribayes.models.regression.answers import drawn

rng = np.random.default_rng(2)
TABLE = pd.DataFrame(
    {
        "x": rng.normal(size=300),
        "arm": np.tile(["new", "control"], 150),
        "g": np.repeat(range(15), 20),
    }
)
SITES, TREATED = np.linspace(-2, 2, 15)[TABLE.g], TABLE.arm == "new"
TABLE["y"] = TABLE.x + TREATED + SITES + rng.normal(size=300)
TABLE["well"] = (rng.random(300) < special.expit(TABLE.x + TREATED + SITES)).astype(int)
FLAT = {"beta": "flat", "sigma": "reference"}


@pytest.fixture(scope="module")
def normal():
    return Regression("y ~ arm + x + (1 | g)", TABLE)


@pytest.fixture(scope="module")
def logistic():
    return Regression("well ~ arm * x + (1 | g)", TABLE)


def test_predictions_without_groups_are_student_t():
    table = Regression("y ~ x", TABLE, priors=FLAT).predict({"x": 2.0}).table.iloc[0]
    line = stats.linregress(TABLE.x, TABLE.y)
    s2 = np.sum((TABLE.y - line.intercept - line.slope * TABLE.x) ** 2) / 298
    leverage = 1 / 300 + (2 - TABLE.x.mean()) ** 2 / (299 * TABLE.x.var())
    for name, variance in [("upper", leverage * s2), ("new_upper", (1 + leverage) * s2)]:
        expected = stats.t(298, line.intercept + 2 * line.slope, variance**0.5)
        assert expected.cdf(table[name]) == pytest.approx(0.975, abs=0.008)


def test_a_new_group_adds_the_spread_between_groups(normal):
    rows = {"x": 0, "arm": "control", "g": ["14", "elsewhere"]}
    known, new = normal.predict(rows).table.itertuples()
    assert (known.new_group, new.new_group) == ("", "g")
    assert known.lower < 2 < known.upper < known.lower + 1.2
    assert new.lower < -2 < 2 < new.upper
    without = normal.predict({"x": 0, "arm": "control"}).table
    assert without["upper"].item() == pytest.approx(new.upper, abs=0.3)


def test_predictions_tell_of_what_was_not_fitted(normal):
    assert "outside the fitted range of x" in str(normal.predict({"x": 9, "arm": "new"}))
    with pytest.raises(InputError, match="arm must be a fitted level"):
        normal.predict({"x": 0, "arm": "old"})


def test_an_additive_effect_is_its_coefficient(normal):
    effect, coefficient = normal.effect("arm").table.iloc[0], normal.coefficients().table.iloc[1]
    assert (effect["setting"], effect["against"]) == ("arm = new", "arm = control")
    assert effect["lower"] == pytest.approx(coefficient["lower"], abs=0.02)
    step = normal.contrast({"x": 3}, {"x": 1}).table["difference"].item()
    assert step == pytest.approx(2 * normal.coefficients().table["median"][2], abs=0.01)


@pytest.mark.parametrize(("cells", "tolerance"), [(4_000_000, 1e-9), (100_000, 2e-3)])
def test_an_average_effect_is_the_mean_over_the_rows(logistic, cells, tolerance, monkeypatch):
    monkeypatch.setattr(drawn, "MOST_CELLS", cells)
    values = logistic.fitted.drawn.values
    b0, arm, x, both = values["beta"].T[..., None]
    control = b0 + x * TABLE.x.to_numpy() + values["1|g"][:, TABLE.g]
    risks = special.expit([control + arm + both * TABLE.x.to_numpy(), control]).mean(-1)
    found = logistic.effect("arm").table.iloc[0]
    assert found["upper"] == pytest.approx(np.quantile(risks[0] - risks[1], 0.975), abs=tolerance)
    assert found["ratio"] == pytest.approx(np.median(risks[0] / risks[1]), abs=5 * tolerance + 1e-6)


def test_a_term_in_an_interaction_leads_with_its_average_effect(logistic):
    assert "probability of well is about" in logistic.coefficients().answer
    assert len(logistic.effect("arm", by="g").table) == 15
    assert [axes.get_xlabel() for axes in Fit(logistic).plot("effects").axes] == ["arm", "x"]


def test_rates_are_for_each_unit_of_exposure():
    table = {"events": [100, 300, 200, 600], "years": [10, 30, 10, 30], "arm": list("aabb")}
    model = Regression("events ~ arm", table, family="poisson", exposure="years")
    effect = model.effect("arm").table.iloc[0]
    assert effect[["mean", "mean_against", "ratio"]].tolist() == pytest.approx(
        [20, 10, 2], rel=0.01
    )
    assert model.predict({"arm": "a", "years": 5}).table["median"].item() == pytest.approx(50, 0.01)


def test_the_trials_can_be_a_predictor_too():
    model = Regression("k | trials(n) ~ n", {"k": [100, 600], "n": [1000, 2000]})
    found = model.effect("n", [1000, 1500.5]).table.iloc[0]
    midway = special.expit(special.logit([0.1, 0.3]).mean())
    assert [found["mean_against"], found["mean"]] == pytest.approx([0.1, midway], abs=0.003)


def test_groups_are_ranked(normal):
    table = normal.rank("g").table
    assert stats.spearmanr(table["group"], table["rank"]).statistic < -0.9


def test_leave_one_out_is_that_of_least_squares():
    table = TABLE.head(60)
    model = Regression("y ~ x", table, priors=FLAT)
    comparison = model.compare("y ~ 1")
    matrix = np.column_stack([np.ones(60), table.x])
    hat = matrix @ np.linalg.pinv(matrix)
    residuals, kept = table.y - hat @ table.y, 1 - np.diag(hat)
    s2 = (residuals @ residuals - residuals**2 / kept) / 57
    expected = stats.t(57, 0, np.sqrt(s2 / kept)).logpdf(residuals / kept).sum()
    assert comparison.table["elpd"][0] == pytest.approx(expected, abs=0.2)
    assert "no Bayes factor" in str(comparison)


def test_a_bayes_factor_is_the_ratio_of_two_normal_densities():
    table, stated = TABLE.head(30), {"beta": "normal(0, 1)"}
    one, other = (Regression(f, table, se=1.5, priors=stated) for f in ("y ~ x", "y ~ 1"))
    small = 2.25 * np.eye(30) + 1
    large = small + np.outer(table.x, table.x)
    expected = np.diff([stats.multivariate_normal(cov=c).logpdf(table.y) for c in (large, small)])
    assert one.compare(other).table["log_bayes_factor"][1] == pytest.approx(expected[0], abs=0.01)
    with pytest.raises(InputError, match="same outcome in the same rows"):
        one.compare(Regression("y ~ 1", TABLE))


def test_a_suitable_model_keeps_its_own_intervals(normal, logistic):
    for model in normal, logistic:
        assert (model.coefficients().table["widened"] == 1).all()
        assert not model.caveats()


def test_unequal_variances_get_welchs_interval():
    arms = [rng.normal(0, 1, 200), rng.normal(1.5, 5, 12)]
    table = {"y": np.concatenate(arms), "treated": np.repeat([0, 1], [200, 12])}
    found = Regression("y ~ treated", table).coefficients().table.iloc[1]
    welch = stats.ttest_ind(*arms[::-1], equal_var=False).confidence_interval()
    assert found["upper"] - found["lower"] == pytest.approx(welch.high - welch.low, rel=0.1)


@pytest.mark.parametrize("options", [{"family": "poisson"}, {"trials": 1000}])
def test_overdispersed_counts_name_no_false_winner(options):
    counts = [[10, 45, 22, 70, 31, 18, 52, 12], [60, 25, 81, 30, 14, 66, 40, 35]]
    model = Regression("k ~ b", {"k": np.ravel(counts), "b": np.repeat([0, 1], 8)}, **options)
    assert model.exact()["beta"].ppf(0.025).sel(coefficient="b") > 0
    answer, *doubts = (block for block in Fit(model).blocks() if isinstance(block, str))
    assert "not clearly" in answer
    assert any("overdispersed" in doubt for doubt in doubts)
    assert model.effect("b").table["lower"].item() < 0


def test_a_missing_slope_gets_the_interval_of_the_groups_own_slopes():
    table = TABLE.assign(y=TABLE.y + 2 * rng.normal(size=15)[TABLE.g] * TREATED)
    model = Regression("y ~ arm + x + (1 | g)", table)
    means = (table.y - table.x).groupby([table.g, table.arm]).mean().unstack()
    paired = stats.ttest_rel(means["new"], means["control"]).confidence_interval()
    found = model.coefficients().table.iloc[1]
    assert found["upper"] - found["lower"] == pytest.approx(paired.high - paired.low, rel=0.15)
    assert "vary by g" in model.caveats()[0]


def test_separation_gives_a_finite_answer_and_says_whence():
    table = {"died": [0] * 20 + [1] * 8 + [0] * 12, "control": np.repeat([0, 1], 20)}
    model = Regression("died ~ control", table)
    assert 1 < model.coefficients().table["ratio_lower"][1] < 10
    assert "the prior sets that limit" in model.caveats()[0]


@pytest.mark.parametrize(
    ("formula", "size", "baseline", "ratios"),
    [
        ("events ~ arm", "trials", "the baseline odds are 0.250 (", [None, 4]),
        ("events ~ arm", "exposure", "the baseline rate is 0.200 (", [None, 2.5]),
        ("events ~ 0 + arm", "trials", ") for arm[b]", []),
    ],
)
def test_a_baseline_is_not_shown_as_a_ratio(formula, size, baseline, ratios):
    rows = {"events": [20_000, 50_000], "n": [100_000] * 2, "arm": ["a", "b"]}
    family = "binomial" if size == "trials" else "poisson"
    shown = Regression(formula, rows, family=family, **{size: "n"}).coefficients().shown()
    assert baseline in shown.caption
    of_ratios = shown.frame.iloc[:, 4:5].to_numpy().ravel()
    assert [ratio and round(ratio, 1) for ratio in of_ratios] == ratios
