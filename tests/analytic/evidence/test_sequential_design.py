import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import distributed
import numpy as np
import pytest
from scipy import stats

from veribayes import InputError, priors
from veribayes.analytic import StoppingRule, design_proportions, design_ttest, ttest_log_bf10
from veribayes.analytic.evidence.effect_prior import EffectPrior
from veribayes.analytic.sequential.experiments import Arms, Means, score_surface
from veribayes.analytic.sequential.scores import arm_score, directed, mean_score
from veribayes.analytic.sequential.stopping import CRITERIA
from veribayes.display.result import jsonable


def close(simulated, expected, errors=4.0, rounding=0.0):
    return abs(simulated.value - expected) < errors * simulated.error + rounding


@pytest.mark.parametrize(
    ("prior", "with_effect", "with_none"),
    [
        ({}, (0.911, 0.087, 67), (0.038, 0.937, 58)),
        (
            {"prior": "normal", "location": 0.3, "scale": 0.1},
            (0.944, 0.055, 49),
            (0.096, 0.897, 56),
        ),
    ],
)
def test_figures_of_the_bfda_package(prior, with_effect, with_none):
    """Output of Schönbrodt and Stefan's R package for 10,000 studies, seen in a public script."""
    rule = StoppingRule(bound=6, min_n=20, max_n=300, every=5)
    design = design_ttest(rule, 0.3, groups=1, alternative="greater", seed=1, **prior)
    for outcomes, (effect, null, n) in (
        (design.under_effect, with_effect),
        (design.under_null, with_none),
    ):
        assert close(outcomes.effect, effect, 4 * 2**0.5)
        assert close(outcomes.null, null, 4 * 2**0.5)
        assert close(outcomes.mean_n, n, 4 * 2**0.5, rounding=0.5)


def test_one_look_is_a_classical_t_test():
    design = design_ttest(
        StoppingRule("interval", min_n=8, max_n=8), 1.0, experiments=100_000, seed=1
    )
    assert close(design.false_positive_rate, 0.05)
    assert close(design.power, stats.nct.sf(stats.t.ppf(0.975, 14), 14, 2.0))
    assert close(design.under_effect.bias, 0)
    assert design.under_effect.bias_given_effect.value > 0.2


def crossing(z, looks):
    """The chance that a Brownian z-score passes ±z at one of several even looks."""
    steps = np.arange(1, looks + 1)
    correlation = np.sqrt(np.minimum.outer(steps, steps) / np.maximum.outer(steps, steps))
    bound = np.broadcast_to(z, looks)
    return 1 - stats.multivariate_normal(cov=correlation, seed=0).cdf(bound, lower_limit=-bound)


def test_peeking_at_intervals_inflates_the_error():
    rules = (StoppingRule("interval", max_n=1000, looks=looks) for looks in (5, 50))
    few, many = (
        design_ttest(rule, 0.2, known_sigma=True, seed=1).false_positive_rate for rule in rules
    )
    assert close(few, crossing(1.959964, 5))
    assert many.value > 0.28


def test_peeking_at_p_best_names_a_winner_in_four_tests_of_ten():
    rule = StoppingRule("probability", 0.95, max_n=20_000)
    design = design_proportions(rule, [0.1, 0.11], experiments=2000, seed=1)
    assert design.rule.looks == 20
    assert close(design.false_positive_rate, 0.42, rounding=0.005)


@pytest.mark.parametrize("shape", ["pocock", "obrien-fleming"])
def test_calibrated_shapes_have_the_level_of_the_normal_integral(shape):
    rule = StoppingRule("interval", shape=shape, max_n=100, looks=5)
    solved = design_ttest(rule, 0.5, alpha=0.05, known_sigma=True, experiments=25_000, seed=1).rule
    assert crossing(solved.upper(solved.schedule()), 5) == pytest.approx(0.05, abs=0.003)


def test_a_calibrated_bayes_factor_holds_its_level_on_raw_data():
    solved = design_ttest(
        StoppingRule(bound=6, max_n=100, every=10), 0.5, groups=1, alpha=0.02, seed=1
    ).rule
    data, n = np.random.default_rng(2).normal(size=(20_000, 100)), solved.schedule()
    t = np.column_stack([stats.ttest_1samp(data[:, :size], 0, axis=1).statistic for size in n])
    logs = ttest_log_bf10(t, n)
    first = ((logs >= np.log(solved.bound)) | (logs <= -np.log(6))).argmax(axis=1)
    assert np.mean(logs[np.arange(len(t)), first] >= np.log(solved.bound)) == pytest.approx(
        0.02, abs=0.0048
    )


@pytest.mark.parametrize("by", CRITERIA)
def test_every_rule_for_arms_can_be_calibrated(by):
    rule = StoppingRule(by, 0.001 if by == "expected-loss" else None, max_n=400, looks=4)
    design = design_proportions(rule, [0.3, 0.3, 0.45], alpha=0.02, experiments=2000, seed=1)
    assert close(design.false_positive_rate, 0.02, 4.5)
    assert design.power.value > 0.8


@pytest.mark.parametrize("by", CRITERIA)
@pytest.mark.parametrize("n", [3, 47, 5000])
def test_simulated_scores_are_the_exact_ones(by, n):
    prior, rng = EffectPrior(alternative="less"), np.random.default_rng(1)
    surface = score_surface(by, np.array([3, 5000]), prior, 1, False, 0.02)
    means = Means(0.02, 1.0, 1, False, by, prior, surface)
    totals = means.increment(300, 0, n, rng)
    error = np.sqrt((totals[:, 1] - totals[:, 0] ** 2 / n) / (n - 1) / n)
    t = directed(by, (0.02 + totals[:, 0] / n) / error, prior)
    exact = mean_score(by, t, np.full(300, n), np.full(300, n - 1.0), prior)
    exact -= np.log(error) * (by == "expected-loss")
    np.testing.assert_allclose(means.read(totals, n).score, exact, atol=1e-3)

    arms = Arms(np.array([0.02, 0.025, 0.02]), np.ones(3), by, priors.Beta(1, 1), 1)
    totals = arms.increment(50, 0, n, rng)
    exact, _ = arm_score(by, totals, np.full(3, n), arms.prior, False)
    np.testing.assert_allclose(arms.read(totals, n).score, exact, atol=2e-3)


def test_the_expected_loss_of_a_mean():
    for t in (-1.0, 2.5):
        score = mean_score(
            "expected-loss", np.array(t), np.array(9.0), np.array(8.0), EffectPrior()
        )
        assert np.exp(-score) == pytest.approx(stats.t(8, t).expect(lambda mu: -mu, ub=0))


def test_lower_is_better_mirrors_the_rates():
    rule = StoppingRule("probability", max_n=500, looks=2)
    design = design_proportions(
        rule, [0.3, 0.15, 0.3], lower_is_better=True, experiments=200, seed=1
    )
    assert design.power.value > 0.95


def test_the_executor_does_not_change_the_result():
    rule, options = StoppingRule(max_n=60, looks=3), {"alpha": 0.02, "experiments": 3000, "seed": 5}

    def designs(executor):
        means = design_ttest(rule, 0.5, executor=executor, **options)
        return jsonable([means, design_proportions(rule, [0.2, 0.4], executor=executor, **options)])

    local = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with ThreadPoolExecutor(2) as threads, distributed.Client(**local) as client:
        assert designs(None) == designs(threads) == designs(client.get_executor())


def test_a_design_shows_itself():
    design = design_ttest(StoppingRule(bound=3, max_n=50), 0.5, experiments=500, seed=1)
    assert design.false_positive_rate.percent in repr(design)
    assert json.loads(json.dumps(jsonable(design), allow_nan=False))["rule"]["null_bound"] == 3
    assert design.plot().axes[0].lines[0].get_ydata()[-1] == design.false_positive_rate.value


def test_the_default_schedule_does_not_move_as_data_arrive():
    early, late = StoppingRule().schedule(5000), StoppingRule().schedule(10**6)
    assert early[:1981].tolist() == list(range(20, 2001))
    assert late[: len(early)].tolist() == early.tolist()
    assert StoppingRule(max_n=55, every=20).schedule().tolist() == [20, 40, 55]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bound": 0.1}, "above 1"),
        ({"null_bound": 1 / 6}, "null_bound=6"),
        ({"by": "interval", "bound": 0.05}, "above 0.5"),
        ({"by": "interval", "null_bound": 3}, "no other rule"),
        ({"by": "expected-loss"}, "needs a bound"),
        ({"shape": "obrien-fleming"}, "needs by"),
        ({"max_n": None}, "needs max_n"),
        ({"max_n": 10}, "max_n must be a whole number from 20"),
        ({"every": 2, "looks": 3}, "not both"),
        ({"max_n": 10**9, "every": 1}, "100,000 looks"),
    ],
)
def test_bad_rules(options, message):
    with pytest.raises(InputError, match=message):
        design_ttest(StoppingRule(**{"max_n": 100, **options}), 0.5)


def test_bad_designs():
    rule = StoppingRule(max_n=30)
    for call, message in [
        (lambda: design_ttest(rule, 0), "not zero"),
        (lambda: design_ttest("interval", 0.5), "rule must be like"),
        (lambda: design_ttest(rule, 0.5, alpha=1e-4), "experiments=250000"),
        (lambda: design_ttest(rule, 0.5, alpha=0.9, experiments=100), "Lower alpha"),
        (lambda: design_ttest(replace(rule, max_n=2000), 0.5, experiments=10**7), "too many"),
        (lambda: design_proportions(rule, [0.1]), "from 2 to"),
        (lambda: design_proportions(rule, [10, 11]), "between 0 and 1"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_the_size_for_a_power_is_the_classical_one_at_one_look():
    once = StoppingRule("interval", looks=1)
    means = design_ttest(once, 0.5, power=0.8, experiments=20_000, seed=1)
    assert means.max_n in (63, 64, 65, 66)  # the noncentral t gives 63.8
    assert repr(means).count("For 80% power, plan for") == 1
    arms = design_proportions(once, [0.05, 0.055], power=0.8, experiments=3000, seed=1)
    assert arms.max_n == pytest.approx(31_234, rel=0.07)


def test_a_size_and_a_bound_are_solved_together():
    design = design_ttest(
        StoppingRule("interval", looks=5), 0.2, power=0.9, alpha=0.05, known_sigma=True, seed=1
    )
    fixed = 2 * (stats.norm.ppf([0.975, 0.9]).sum() / 0.2) ** 2
    assert design.max_n / fixed == pytest.approx(1.207, abs=0.04)  # Pocock's inflation factor
    assert close(design.power, 0.9, 6)


def test_a_power_that_is_out_of_reach_is_refused():
    with pytest.raises(InputError, match="does not reach 90% power"):
        design_ttest(StoppingRule(looks=2), -0.5, alternative="greater", power=0.9, experiments=200)
    with pytest.raises(InputError, match="or else a power"):
        design_ttest(StoppingRule(max_n=50), 0.5, power=0.9)
