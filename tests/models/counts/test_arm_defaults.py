"""Under defaults, no prior outweighs the data and no broken assumption gets a confident answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from veribayes import Fit, InputError, load
from veribayes.analytic import StoppingRule, design_proportions
from veribayes.analytic.posteriors.counts.batches import in_time_order
from veribayes.display.result import jsonable
from veribayes.models import Prevalence, Proportion, Proportions

OLD, NEW = [60, 150, 90, 140, 70, 120], [130, 50, 100, 45, 115, 70]
DAILY = pd.DataFrame(
    {"successes": OLD + NEW, "trials": 1000, "groups": ["old"] * 6 + ["new"] * 6}
).assign(periods=[*range(6)] * 2)


@pytest.mark.parametrize("split", ["even", "any"])
@pytest.mark.parametrize("trials", [0, 2])
def test_an_arm_without_data_is_a_toss_up(trials, split):
    test = Proportions([50, 0], [100_000, trials], split=split).compare()
    np.testing.assert_allclose(test.p_best, 0.5, atol=0.03)
    assert (test.advice.stop, test.winner) == (False, None)
    assert test.blocks()[0].startswith("Continue")


@given(st.floats(-6, -0.3), st.floats(-6, -0.3), st.integers(10, 300), st.integers(10, 30_000))
def test_ten_events_outweigh_the_prior_whatever_the_other_arm(log_rate, log_other, few, many):
    successes, rates = np.array([few, many]), 10 ** np.array([log_rate, log_other])
    medians = Proportions(successes, np.round(successes / rates)).exact()["theta"].median()
    np.testing.assert_allclose(medians, rates, rtol=0.15)


@pytest.mark.parametrize("rate", [1e-6, 1e-3, 0.1])
def test_a_clear_difference_is_evidence_at_any_rate(rate):
    test = Proportions([1000, 1150], round(1000 / rate))
    assert 2 < test.bayes_factor().log_bf10 < (3 if rate < 0.01 else 4)
    mirror = Proportions(test.trials - test.successes, test.trials)
    assert mirror.bayes_factor().log_bf10 == pytest.approx(test.bayes_factor().log_bf10)
    assert Proportion(1150, round(1000 / rate)).bayes_factor(rate).log_bf10 > 7


def test_monitoring_finds_a_rare_effect():
    assert Proportions([20, 30] * 14, 1000, ["old", "new"] * 14).monitor().decision == "effect"


def test_a_default_design_has_power_of_the_order_of_one_look():
    design = design_proportions(StoppingRule(max_n=31_000), [0.05, 0.055], experiments=2000, seed=1)
    assert design.power.value > 0.4
    assert design.false_positive_rate.value < 0.05


def test_one_rare_rate_gets_half_a_case_from_its_prior():
    assert Proportion(1, 10**6).exact()["theta"].median() == pytest.approx(1.18e-6, rel=0.01)
    assert "beta(0.5, 0.5)" in repr(Fit(Proportion(1, 10**6)))
    assert str(Prevalence(17, 3330, 0.8, 0.995).prior) == "beta(0.5, 0.5)"
    assert str(Prevalence(50, 3330, 0.8, 0.995).prior) == "beta(1, 1)"


@pytest.mark.parametrize(
    "prior", [{"old": "beta(20, 80)", "new": "uniform"}, "new=uniform; old=beta(20, 80)"]
)
def test_a_prior_for_each_arm(prior, tmp_path):
    model = Proportions([9, 3], [30, 30], ["new", "old"], prior=prior)
    np.testing.assert_allclose(model.compare().rate.mean(), [10 / 32, 23 / 130])
    Fit(model).save(tmp_path / "fit.nc")
    assert "theta[old] ~ beta(20, 80)" in repr(load(tmp_path / "fit.nc"))
    with pytest.raises(InputError, match="lacks 'other'"):
        Proportions([9, 3, 1], 30, ["new", "old", "other"], prior=prior)


@pytest.mark.parametrize("paired", [False, True])
def test_days_that_vary_give_about_the_t_test_of_the_days(paired):
    model = Proportions(**DAILY if paired else DAILY.drop(columns="periods"))
    test, days = model.compare(), (stats.ttest_rel if paired else stats.ttest_ind)(NEW, OLD)
    interval = test.contrasts.loc[0, ["difference_lower", "difference_upper"]].tolist()
    assert interval == pytest.approx(np.array(days.confidence_interval()) / 1000, rel=0.15)
    assert (test.advice.stop, test.winner) == (False, None)
    assert model.monitor().decision == "continue"
    assert model.bayes_factor().label == "barely worth mentioning"
    for shown in (test, model.monitor(), model.bayes_factor(), Fit(model)):
        assert "more than expected by chance" in " ".join(repr(shown).split())
    assert Proportions(**DAILY, dispersion=1).compare().advice.stop


def test_what_days_do_to_both_arms_costs_nothing_once_they_are_named():
    days = DAILY.assign(successes=OLD + [count + 20 for count in OLD])
    assert Proportions(**days).dispersion == 1
    assert Proportions(**days).compare().winner == "new"


def test_a_ramp_up_does_not_reverse_the_answer():
    """New is better on both days, but has most of its users on the day when few buy."""
    data = [1800, 220, 100, 1080], [9000, 1000, 1000, 9000], ["old", "new"] * 2, [1, 1, 2, 2]
    gap = Proportions(*data).compare().contrasts.iloc[0]
    assert gap["difference"] == pytest.approx(0.02, abs=2e-4)
    error = np.sqrt((0.16 / 9000 + 0.22 * 0.78 / 1000 + 0.09 / 1000 + 0.12 * 0.88 / 9000) / 4)
    assert gap["difference_upper"] - 0.02 == pytest.approx(1.96 * error, rel=0.05)


def test_users_who_differ_widen_the_interval_as_a_bootstrap_of_users_does():
    rng = np.random.default_rng(0)
    views = 1 + rng.geometric(0.1, 4000)
    clicks = rng.binomial(views, rng.beta(0.5, 4, 4000))
    test = Proportions(clicks, views, np.arange(4000) % 2).compare()
    again = rng.choice(np.arange(0, 4000, 2), (1000, 2000))
    resampled = clicks[again].sum(axis=1) / views[again].sum(axis=1)
    assert test.rate.std()[0] == pytest.approx(resampled.std(), rel=0.12)
    assert not test.withheld


def test_a_broken_split_gets_no_advice():
    data = [2000, 1900], [20_054, 17_107]
    model = Proportions(*data)
    test = model.compare()
    assert jsonable(test)["split"]["p_value"] == pytest.approx(stats.chisquare(data[1]).pvalue)
    assert (test.advice.stop, test.winner, model.monitor().decision) == (False, None, "withheld")
    for shown in (test, test.advice, model.monitor(), model.bayes_factor()):
        assert shown.blocks()[0].startswith("No ")
        assert "%" not in repr(shown)
    assert "cannot be compared" in Fit(model).blocks()[0]
    for plan in ("54,46", "46/54", [0.54, 0.46], {0: 54, 1: 46}, "1=46,0=54", "any"):
        assert Proportions(*data, split=plan).compare().advice.stop
    assert Proportions(*data, split={0: 46, 1: 54}).compare().withheld


def test_no_answer_depends_on_the_order_of_the_rows():
    def answers(rows):
        model = Proportions(**rows)
        found = jsonable(model.compare(looks=2))
        tables = [
            pd.DataFrame(found.pop(n)).set_index("arm").sort_index() for n in ("arms", "contrasts")
        ]
        return [
            repr(model.compare()),
            repr(model.monitor()),
            [rates["stops"] for rates in found["advice"]["error_rates"]],
        ], tables

    third = DAILY[:6].assign(groups="green", trials=990)
    rows = pd.concat([DAILY.replace({"old": "gold", "new": "bold"}), third], ignore_index=True)
    (said, tables), (said_again, tables_again) = answers(rows), answers(rows[::-1])
    assert said == said_again
    for table, again in zip(tables, tables_again, strict=True):
        pd.testing.assert_frame_equal(table, again)


@pytest.mark.parametrize(
    ("periods", "expected"),
    [
        (["week 10", "week 9", "week 11"], [1, 0, 2]),
        (["2024-02-01", "2024-01-31", "2024-01-30"], [2, 1, 0]),
        (["Jan 30", "Jan 31", "Feb 1"], [0, 1, 2]),
        (["30.1", "31.1", "1.2"], [0, 1, 2]),
        ([3, 20, 1], [1, 2, 0]),
        ([3.0, 20.0, 1.0], [1, 2, 0]),
    ],
)
def test_periods_are_put_in_order_only_where_that_is_sure(periods, expected):
    assert in_time_order(pd.Index(periods)).tolist() == expected


def test_a_one_sided_test_names_both_arms_or_asks():
    for order in (1, -1):
        model = Proportions([160, 100][::order], 1000, ["treatment", "original"][::order])
        assert model.bayes_factor("greater").log_bf10 > 5
        assert "higher rate in treatment than in original" in model.bayes_factor("greater").sentence
    with pytest.raises(InputError, match="which is the control"):
        Proportions([160, 100], 1000, ["green", "bold"]).bayes_factor("greater")


def test_identical_arms_show_no_rounding_noise():
    test = Proportions([100, 100], 1000, ["new", "old"]).compare()
    assert test.best == "old"
    assert "No arm is ahead" in repr(test)
    assert "e-" not in repr(test)
