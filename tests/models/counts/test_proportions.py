import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from veribayes import InputError
from veribayes.analytic import StoppingRule
from veribayes.display.result import jsonable
from veribayes.models import Proportion, Proportions


def test_cookie_cats(reference_data):
    cats = pd.read_csv(reference_data / "cookie_cats.csv")
    expected = json.loads((reference_data / "expected.json").read_text())["cookie_cats.csv"]
    for day in ("day1", "day7"):
        model = Proportions(cats[f"retained_{day}"], cats["players"], cats["variant"], prior=(1, 1))
        test, reference = model.compare(), expected[f"{day}_comparison"]["value"]
        (gap,), levels = reference["differences"], [0.025, 0.5, 0.975]
        np.testing.assert_allclose(test.p_best, reference["p_best"], atol=1e-10, rtol=0)
        np.testing.assert_allclose(
            test.difference.ppf(levels)[:, 0], gap["quantiles_025_50_975"], 1e-8
        )
        np.testing.assert_allclose(test.rate.ppf(levels).T, expected[f"{day}_posteriors"]["value"])
        assert test.contrasts["p_better"][0] == pytest.approx(gap["p_positive"], abs=1e-10)
        log_bf = expected[f"{day}_log_bf10_rates_differ"]["value"]
        assert model.bayes_factor().log_bf10 == pytest.approx(log_bf, abs=1e-8)


def test_a_row_for_each_user_is_the_same_as_counts():
    users = Proportions(
        [True, False, False, True, True], groups=[7, 3, 7, 3, 3], prior="uniform"
    ).compare()
    counts = Proportions([1, 2], [2, 3], [7, 3], prior="uniform").compare()
    pd.testing.assert_frame_equal(users.main_table(), counts.main_table())
    assert users.p_best.sel(group=3) == pytest.approx(22 / 35)  # Beta(3, 2) above Beta(2, 2)


def test_the_control():
    data = [10, 20, 30], [100, 100, 100]
    assert Proportions(*data, ["new", "Control", "other"]).control == "Control"
    assert Proportions(*data, ["B", "C", "A"]).control == "A"
    assert Proportions(*data, ["1", "2", "3"], control=2.0).control == "2"
    lift = Proportions(*data, list("abc"), control="c").compare().lift.median()
    assert lift["arm"].values.tolist() == ["a", "b"]
    assert (lift < 0).all()
    second = Proportions([10, 30], [100, 100], control=1)
    assert second.bayes_factor("less").log_bf10 > 0 > second.bayes_factor("greater").log_bf10


def test_lower_is_better_is_the_test_of_the_failures():
    errors = Proportions([12, 30, 20], [400, 420, 380], prior=(1, 9)).compare(lower_is_better=True)
    mirror = Proportions([388, 390, 360], [400, 420, 380], prior=(9, 1)).compare()
    np.testing.assert_allclose(errors.expected_loss, mirror.expected_loss)
    np.testing.assert_allclose(errors.contrasts["p_better"], mirror.contrasts["p_better"])
    for lead, stops in errors.advice.simulated.items():
        mirrored = mirror.advice.simulated[lead].effect
        assert stops.effect.value == pytest.approx(mirrored.value, abs=6 * mirrored.error)
    assert (errors.best, errors.advice.epsilon) == (
        mirror.best,
        pytest.approx(mirror.advice.epsilon),
    )
    assert "is lowest in arm 0" in repr(Proportions([1, 30], 400).compare(lower_is_better=True))


def test_the_region_of_equivalence_with_no_data():
    row = Proportions([0, 0], [0, 0]).compare(rope=(-0.1, 0.5)).contrasts.iloc[0]
    assert [row.p_below, row.p_rope, row.p_above] == pytest.approx([0.405, 0.47, 0.125])


def test_advice_follows_epsilon_and_comes_with_its_error_rates():
    model = Proportions([120, 150], [1000, 1000])
    assert not model.compare(epsilon=1e-4).advice.stop
    advice = model.compare(epsilon=2e-4, looks=1).advice
    assert advice.stop
    # With one look and equal rates, the rule stops where |z| passes the z whose loss is ε.
    z, sd = np.linspace(0, 4, 4001), np.sqrt(2 * 0.135 * 0.865 / 1000)
    bound = z[(sd * (stats.norm.pdf(z) - z * stats.norm.sf(z)) < 2e-4).argmax()]
    stops = advice.simulated[0].effect
    assert stops.value == pytest.approx(2 * stats.norm.sf(bound), abs=4 * stops.error)
    assert "stops on a worse arm" in model.compare().text(details=True)


@pytest.mark.parametrize(
    ("successes", "trials", "prior"),
    [
        ([0, 0], [0, 0], "jeffreys"),
        ([0, 1e9], [1e9, 1e9], "uniform"),
        ([3, 4e8, 1], [3, 1e9, 9], "jeffreys"),
    ],
)
def test_extreme_counts_show_and_plot(successes, trials, prior):
    test = Proportions(successes, trials, prior=prior).compare(rope=0.01, looks=2)
    assert float(test.p_best.sum()) == pytest.approx(1, abs=1e-9)
    assert "nan" not in repr(test)
    assert np.isfinite(test.contrasts.iloc[:, 1:].to_numpy(float)).all()
    json.dumps(jsonable(pickle.loads(pickle.dumps(test))), allow_nan=False)
    assert len(test.plot().axes[0].lines) == len(trials)


@pytest.mark.parametrize(
    ("rule", "statistic"),
    [
        (StoppingRule(every=25), lambda model: model.bayes_factor().log_bf10),
        (StoppingRule("interval", every=25), lambda model: model.compare().p_best.max()),
        (StoppingRule("expected-loss", 1e-4, every=25), lambda m: m.compare().expected_loss.min()),
    ],
)
def test_monitoring_is_the_test_of_each_prefix(rule, statistic):
    rng = np.random.default_rng(1)
    arm = rng.integers(2, size=1200)
    bought = rng.random(1200) < 0.3 + 0.2 * arm
    watched = Proportions(bought, groups=arm, control=0).monitor(rule)
    prefixes = {
        n: Proportions(bought[: 2 * n], groups=arm[: 2 * n], control=0) for n in watched.path["n"]
    }
    expected = np.array([statistic(model) for model in prefixes.values()])
    np.testing.assert_allclose(watched.path.iloc[:, 1], expected, atol=1e-9)
    crossed = {"bayes-factor": abs(expected) >= np.log(10), "interval": expected >= 0.975}
    assert watched.at == crossed.get(rule.by, expected <= 1e-4).argmax()
    at_stop = prefixes[watched.stopped_at].compare().difference
    assert watched.interval.upper == pytest.approx(at_stop.interval().upper.item())
    assert (watched.decision, watched.path["leader"][watched.at]) == ("effect", 1)
    assert ": 1 leads" in repr(watched)


def test_daily_counts_are_looked_at_once_each_day():
    days = Proportions(
        [5, 9, 12, 30, 8], [100, 100, 200, 200, 100], list("ababb"), split="any", dispersion=1
    )
    assert days.monitor(StoppingRule("interval")).path["n"].tolist() == [100, 300, 350]
    periods = ["mon", "mon", "tue", "tue", "tue"]
    assert days.monitor(periods=periods).path["n"].tolist() == [100, 350]
    watched = replace(days, periods=periods).monitor(StoppingRule("interval"))
    assert watched.path["n"].tolist() == [100, 350]
    assert 0.05 < watched.false_positive_rate.value < 0.12
    assert "Stop at n = 350 per group: b leads" in repr(watched)


def test_one_proportion_has_a_bayes_factor():
    assert Proportion([0, 0], [1, 2]).bayes_factor(0.5).bf10 == pytest.approx(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Proportions([3, 12], [10, 10]), "in row 2"),
        (lambda: Proportions([3, -1], [10, 10]), "in row 2"),
        (lambda: Proportions([3, 0.3], [10, 10]), "in row 2"),
        (lambda: Proportions([3, np.nan], [10, 10]), "in row 2"),
        (lambda: Proportions([3, 4], groups=["a", "b"]), "0 or 1 unless trials"),
        (lambda: Proportions([3, 4], [9, 9], ["a", "a"]), "use Proportion"),
        (lambda: Proportions(np.zeros(5000)), "Name each row's arm"),
        (lambda: Proportions([3, 4], [9, 9], control="c"), "control must be one of"),
        (lambda: Proportions([3, 4], [9, 9]).compare(rope=5), "half-width"),
        (lambda: Proportions([3, 4], [9, 9]).monitor(), "first look"),
        (lambda: Proportions([3, 4, 5], [9, 9, 9]).bayes_factor("less"), "needs two arms"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
