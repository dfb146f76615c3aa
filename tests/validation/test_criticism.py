import json
import subprocess
import sys
from itertools import takewhile

import numpy as np
import pytest
from scipy import stats

from veribayes import InputError, analytic, datasets, models, validation
from veribayes.analytic.distributions import discrete
from veribayes.display.result import jsonable
from veribayes.workflow.fit.result import Fit

light = datasets.load("newcomb_light").deviation_ns
geyser = datasets.load("old_faithful")
rats = datasets.load("rat_tumours")
claims = datasets.load("insurance_claims")
rng = np.random.default_rng(1)
arm = np.arange(200) < 50


@pytest.mark.parametrize(
    ("model", "finding"),
    [
        (models.Normal(light), "the value -44 (row 2) is too extreme"),
        (models.Normal(geyser.waiting_minutes), "two humps"),
        (models.Normal(geyser.eruption_minutes), "two humps"),
        (models.Normal(rng.exponential(size=100_000)), "skewed to the right"),
        (models.Proportion(rats.tumours, rats.rats, dispersion=1), "more spread out"),
        (
            models.TreatmentEffect(rng.normal(2 * arm, 1 + 2 * arm), arm, variances="equal"),
            "prediction is high",
        ),
        (models.NormalMeans([*rng.normal(size=40), 30], [0.3] * 41), "effect of group 40"),
        (models.TwoGroups(datasets.load("hiv_z").z, null="theoretical"), "more bunched"),
    ],
)
def test_contradictions_are_found_and_shown_first(model, finding):
    """That is, above the first table."""
    fit = Fit(model)
    assert finding in "; ".join(fit.predictive_check.findings)
    words = list(takewhile(lambda block: isinstance(block, str), fit.blocks()))
    assert any(text.startswith("The data contradict the model") for text in words)


@pytest.mark.parametrize(
    "model",
    [
        models.Normal(light[light > 0]),
        models.HierarchicalBinomial(rats.tumours, rats.rats),
        models.HierarchicalPoisson(claims.claims, frequencies=claims.policyholders),
        models.HierarchicalPoisson([0, 0, 0]),
        models.Proportion([0, 5, 10**9], [0, 10, 2 * 10**9]),
        models.PValues(rng.beta(0.3, 1, 500)),
    ],
)
def test_fitting_models_are_left_alone(model):
    assert not validation.predictive_check(model).contradicted


bell = stats.norm.ppf((np.arange(200) + 0.5) / 200)


@pytest.mark.parametrize(
    ("model", "way"),
    [
        (models.NormalVariance(bell + 2, 0), "higher"),
        (models.NormalVariance(bell + 1, 0), "higher"),
        (models.NormalVariance(bell + 100, 0), "higher"),
        (models.NormalMean(bell, 1, lower=20), "lower"),
        (models.NormalMean(bell + 1, 1, lower=2), "lower"),
    ],
)
def test_a_wrong_location_is_not_taken_for_a_shape(model, way):
    findings = [f for f in validation.predictive_check(model).findings if "too extreme" not in f]
    assert findings == [f"the data are {way} on average than expected"]


def test_a_wrong_location_adds_one_finding_to_those_at_the_right_one():
    right, wrong = (
        set(validation.predictive_check(models.NormalVariance(light, mu)).findings)
        for mu in (27, 33)
    )
    assert wrong == right | {"the data are lower on average than expected"}


def test_a_wrong_shape_is_not_taken_for_a_location():
    skewed = np.random.default_rng(0).lognormal(0, 2, 100_000)
    for model in (models.Normal(skewed), models.Proportion(rats.tumours, rats.rats, dispersion=1)):
        check = validation.predictive_check(model)
        assert check.contradicted
        assert "on average" not in "".join(check.findings)


def test_only_findings_have_a_direction():
    features = jsonable(validation.predictive_check(models.Normal(bell)).to_dict())["features"]
    assert {row["direction"] for row in features} == {None}


@pytest.mark.parametrize("rows", [4, 30, 300])
def test_false_alarms_are_within_their_bound(rows):
    rng = np.random.default_rng(rows)
    checks = [
        validation.predictive_check(models.Normal(rng.normal(size=rows)), false_alarm=0.1)
        for _ in range(200)
    ]
    assert np.mean([check.contradicted for check in checks]) <= 0.1


def test_the_cdfs_of_counts_are_scipy_s():
    k, trials = np.arange(-1.0, 8)[:, None], np.array([0.0, 1, 6])
    for rate in np.array([0, 0.3, 1]):
        binomial, poisson = discrete.binomial(trials, rate), discrete.poisson(rate)
        assert binomial.cdf(k) == pytest.approx(stats.binom.cdf(k, trials, rate))
        assert binomial.var() == pytest.approx(stats.binom.var(trials, rate))
        assert poisson.cdf(k) == pytest.approx(stats.poisson.cdf(k, rate))


def test_the_check_imports_nothing_slow():
    code = (
        "import sys; from veribayes import models, validation;"
        "validation.predictive_check(models.HierarchicalBinomial([1, 4, 9], [10, 10, 12]));"
        "assert not {'pymc', 'scipy.stats', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_draws_can_stand_in_for_the_exact_posterior():
    model = models.Normal(light)
    assert validation.predictive_check(model, model.exact().sample(100, seed=1)).contradicted


def test_totals_cannot_be_checked():
    model = models.Normal(n=66, mean=26, sd=10)
    assert Fit(model).predictive_check is None
    assert "not totals" in validation.criticise(model).no_intervals
    with pytest.raises(InputError, match="not totals"):
        validation.predictive_check(model)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-9, 0), (1, 1e9)])
def test_the_sandwich_of_a_regression_is_white_s(unit, offset):
    data = datasets.load("diabetes")
    X, y = data[["age", "bmi", "tc", "ldl"]], data.progression.to_numpy()
    design = np.column_stack([X, np.ones(len(y))])
    inverse = np.linalg.pinv(design)
    influence = inverse * (y - design @ inverse @ y)
    robust = np.sqrt(np.sum(influence**2, axis=1) * 442 / (442 - 6))
    table = validation.criticise(models.Ridge(X, unit * y + offset)).intervals
    assert table.variable.tolist() == ["sigma2", *["beta"] * 4, "intercept"]
    assert table.sandwich_se[1:].to_numpy() / unit == pytest.approx(robust, rel=2e-3)
    assert table.estimate[1:5].to_numpy() / unit == pytest.approx((inverse @ y)[:4], abs=1e-3)


def test_the_sandwich_interval_covers_where_the_credible_one_does_not():
    """Kleijn and van der Vaart's example: the noise is twice what the model assumes."""
    rng = np.random.default_rng(2)
    runs = [models.NormalMean(rng.normal(0, 2, 100), sigma=1) for _ in range(300)]
    rows = [validation.criticise(model).intervals.iloc[0] for model in runs]
    credible = np.mean([row.lower < 0 < row.upper for row in rows])
    sandwich = np.mean([row.sandwich_lower < 0 < row.sandwich_upper for row in rows])
    for seen, expected in [(credible, analytic.credible_coverage(2)), (sandwich, 0.95)]:
        assert abs(seen - expected) < 3.5 * np.sqrt(expected * (1 - expected) / 300)
    assert np.mean([row.coverage for row in rows]) == pytest.approx(0.673, abs=0.01)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (models.NormalMean(light, sigma=10, lower=30), "no peak inside"),
        (models.Proportion([0] * 20, [5] * 20), "no peak inside"),
        (models.Ridge(np.outer(np.arange(66), [1, 2]), light), "does not determine"),
        (models.Normal(light[:5]), "at least 10 rows"),
        (models.NormalMeans([1, 5, 9], [1, 1, 1]), "hierarchical"),
    ],
)
def test_where_there_is_no_sandwich_the_reason_is_given(model, reason):
    assert reason in validation.criticise(model).no_intervals


def test_criticism_of_a_fit_is_shown_and_drawn():
    criticism = Fit(models.Normal(light)).criticise()
    assert "39% of the time" in criticism.blocks()[1]
    assert json.loads(json.dumps(jsonable(criticism)))["predictive"]["contradicted"]
    assert {"distance", "coverage"} <= set(criticism.main_table())
    assert len(criticism.figures()) == 3


def test_the_posterior_closes_in_on_the_truth_and_nowhere_else():
    model = models.Normal(np.random.default_rng(3).normal(1, 2, 20_000))
    right, wrong = (validation.consistency(model, "mu", value, 0.1) for value in (1, 1.3))
    assert right.table.outside.iloc[0] > 0.5 > 1e-3 > right.table.outside.iloc[-1]
    assert wrong.table.outside.iloc[-1] > 0.999
    assert right.table.distance.is_monotonic_decreasing
    assert len(right.plot().axes) == 2


def test_a_regression_is_refused_by_consistency():
    model = models.Regression("y ~ 1", {"y": [1.2, 0.4, 2.9, 3.1, 3.0, 6.2]})
    with pytest.raises(InputError, match="rows of a Regression"):
        validation.consistency(model, "sigma")
