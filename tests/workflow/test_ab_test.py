import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from veribayes import InputError, ab_test, models
from veribayes.workflow.cli.main import main
from veribayes.workflow.experiments.cells import Cells, Measure
from veribayes.workflow.tables import LINE

ENDS = ["lift", "lift_lower", "lift_upper"]


@pytest.fixture(scope="module")
def users():
    """New raises revenue by half on phones alone, and leaves the visits as they were."""
    rng, n = np.random.default_rng(0), 40_000
    keen, new = rng.gamma(1, 1, n), rng.random(n) < 0.5
    device = rng.choice(["phone", "desktop", "tablet", "tv"], n, p=[0.5, 0.4, 0.0998, 0.0002])
    orders = rng.poisson(0.4 * keen * np.where(new & (device == "phone"), 1.5, 1))
    return pd.DataFrame(
        {
            "variant": np.where(new, "new", "old"),
            "revenue": (orders * rng.lognormal(3, 0.7, n)).round(2),
            "bought": np.where(orders, "yes", "no"),
            "visits": rng.poisson(6 * keen),
            "visits_before": rng.poisson(6 * keen),
            "device": device,
            "browser": rng.choice(list("abcdef"), n),
        }
    )


def test_revenue_agrees_with_a_bootstrap(users):
    test = ab_test(users, outcome="revenue", groups="variant")
    rng, arms = np.random.default_rng(1), users.groupby("variant")["revenue"]
    new, old = (rng.choice(values, (600, len(values))).mean(axis=1) for _, values in arms)
    lifts = (new[:, None] / old - 1).ravel()
    assert test.contrasts.loc[0, ENDS].tolist() == pytest.approx(
        np.quantile(lifts, [0.5, 0.025, 0.975]), abs=0.01
    )
    assert test.arms["mean"].tolist() == pytest.approx(arms.mean().tolist())
    assert (test.winner, test.main.control) == ("new", "old")


def test_a_covariate_gives_the_regression_estimate(users):
    test = ab_test(users, outcome="visits", groups="variant", covariate="visits_before")
    design = np.c_[users["variant"] == "new", users["visits_before"], np.ones(len(users))]
    (effect, *_), (squares,), *_ = np.linalg.lstsq(design, users["visits"])
    error = np.sqrt(squares / len(users) * np.linalg.inv(design.T @ design)[0, 0])
    gap = test.contrasts.iloc[0]
    assert gap["difference"] == pytest.approx(effect, abs=0.01 * error)
    assert gap["difference_upper"] - effect == pytest.approx(1.96 * error, rel=0.01)
    assert "takes away 7" in repr(test)


def test_a_blank_covariate_costs_no_user(users):
    before = users["visits_before"].mask(users.index % 3 == 0)
    blank, filled = (
        ab_test(users.assign(x=x), outcome="visits", groups="variant", covariate="x").main_table()
        for x in (before, before.fillna(before.mean()))
    )
    pd.testing.assert_frame_equal(blank, filled)


def test_a_covariate_that_the_arms_changed_gets_no_answer(users):
    test = ab_test(users, outcome="revenue", groups="variant", covariate="bought")
    assert test.winner is None
    assert test.blocks()[0].startswith("No advice. The arms differ in bought")


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e-9, 0), (1, 1e9)])
def test_small_normal_samples_get_the_behrens_fisher_interval(factor, shift):
    values = np.array([-1.0, 0, 1, 2, 1, 4, 7, 10])
    rows = pl.DataFrame({"y": values * factor + shift, "arm": list("aaaabbbb")})
    gap = ab_test(rows, outcome="y", groups="arm").contrasts.iloc[0]
    draws = np.random.default_rng(0).standard_t(3, (2, 10**6))
    differences = 5 + np.array([3, 1]) * values[:4].std(ddof=1) / 2 @ draws
    expected = np.quantile(differences, [0.025, 0.975])
    found = gap[["difference_lower", "difference_upper"]] / factor
    assert found.tolist() == pytest.approx(expected, abs=0.05)
    assert np.isnan(gap["lift"]) == (not shift)


def test_a_yes_or_no_is_the_test_of_proportions(users):
    found = ab_test(users, outcome="bought", groups="variant").main
    rows = users.sort_values("variant")
    expected = models.Proportions(rows["bought"] == "yes", groups=rows["variant"]).compare()
    pd.testing.assert_frame_equal(found.main_table(), expected.main_table())


def test_a_small_arm_that_missed_the_big_spenders_does_not_lose():
    rng, winners = np.random.default_rng(0), 0
    arm = np.where(np.arange(4000) < 400, "new", "old")
    for _ in range(60):
        revenue = (rng.random(4000) < 0.03) * rng.lognormal(3, 1.5, 4000)
        rows = pl.DataFrame({"y": revenue, "arm": arm})
        winners += ab_test(rows, outcome="y", groups="arm", split="90,10").winner is not None
    assert winners <= stats.binom.ppf(0.95, 60, 0.05)  # Welch's test names about 10


def test_segments_are_partially_pooled(users):
    test = ab_test(
        users, outcome=["revenue", "visits"], groups="variant", segments=["device", "browser"]
    )
    revenue = test.segments[test.segments["metric"] == "revenue"].set_index("segment")
    assert revenue.loc["phone", "lower"] < 0.5 < revenue.loc["phone", "upper"]
    assert revenue.loc["desktop", "lower"] < 0 < revenue.loc["desktop", "upper"]
    assert revenue.loc["tv", "lower"] < 0 < 0.5 < revenue.loc["tv", "upper"]
    browsers = revenue[revenue["by"] == "browser"]
    assert browsers["estimate"].std() < 0.7 * browsers["alone"].std()
    text = " ".join(repr(test).split())
    assert "The lift in revenue depends on device" in text
    assert "do not show that the lift in revenue depends on browser" in text
    assert "No other metric clearly differs" in text
    assert len(test.figures()) == 4


def test_thousands_of_tiny_segments_pool_to_the_overall_lift(users):
    test = ab_test(
        users.assign(city=users.index // 13), outcome="bought", groups="variant", segments="city"
    )
    lift, found = test.contrasts.loc[0, "lift"], test.segments
    assert found["estimate"].mean() == pytest.approx(lift, abs=0.01)
    assert ((found["lower"] < lift) & (lift < found["upper"])).all()
    assert "the 10 most extreme of 3,077" in repr(test)


def test_a_signed_outcome_is_segmented_by_differences(users):
    change = (
        users["visits"]
        - users["visits_before"]
        + 2 * users.eval("variant == 'new' & device == 'phone'")
    )
    found = ab_test(
        users.assign(y=change), outcome="y", groups="variant", segments="device"
    ).segments
    assert set(found["scale"]) == {"difference"}
    assert found.set_index("segment").loc[
        ["phone", "desktop"], "estimate"
    ].tolist() == pytest.approx([2, 0], abs=0.15)


def test_the_command_reads_a_file_in_any_order(users, tmp_path, capsys):
    found = []
    for order in (1, -1):
        users[::order].to_csv(path := tmp_path / "users.csv", index=False)
        options = "--outcome revenue bought --groups variant --segments device --json"
        assert main(["ab", str(path), *options.split(), "--csv", str(tmp_path / "out.csv")]) == 0
        found.append(json.loads(capsys.readouterr().out))
    expected = ab_test(pl.from_pandas(users).lazy(), outcome="revenue", groups="variant")
    for each in found:
        assert [arm["p_best"] for arm in each["arms"]] == pytest.approx(
            expected.arms["p_best"].tolist()
        )
        assert [each["contrasts"][0][end] for end in ENDS] == pytest.approx(
            expected.contrasts.loc[0, ENDS].tolist()
        )
        assert each["metrics"]["bought"]["advice"]["stop"]
    pd.testing.assert_frame_equal(*(pd.DataFrame(each["segments"]) for each in found))


@pytest.mark.parametrize("size", [1, 2, 3])
def test_batches_add_up_to_the_whole(size):
    columns = {"arm": list("ababaacbcc"), "y": np.arange(10.0) ** 2, "x": [0, None, 3, 4, 1] * 2}
    rows, measure = pl.DataFrame(columns).with_row_index(LINE), Measure("y", "x")
    whole, parts = (Cells.of(rows.iter_slices(n), ["arm"], [measure]) for n in (10, size))
    metrics = [c.metric(measure, c.sums(measure, np.arange(3), (3,))) for c in (whole, parts)]
    np.testing.assert_allclose(*((metric.means, metric.variances) for metric in metrics))


def test_an_arm_without_buyers_and_dropped_rows():
    rows = pd.DataFrame(
        {"y": [0.0] * 50 + [0, 0, 0, 9, 30] * 10 + [None], "arm": [0] * 50 + [1] * 51}
    )
    test = ab_test(rows, outcome="y", groups="arm", missing="drop")
    assert (test.winner, test.rows_dropped) == ("1", 1)
    assert "nan" not in repr(test)
    assert "a difference of" in " ".join(repr(test).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "revenu"}, "Did you mean 'revenue'"),
        ({"outcome": "device"}, "not a number"),
        ({"outcome": ["visits", "visits"]}, "once"),
        ({"covariate": "revenue"}, "measured before"),
        ({"covariate": ["visits", "bought"]}, "one covariate"),
        ({"groups": "revenue"}, "2 to 100 arms"),
        ({"control": "none"}, "no arm 'none'"),
        ({"split": "1,2,3"}, "each of the 2 arms"),
        ({"lower_is_better": ["churn"]}, "must be one of"),
    ],
)
def test_bad_input(users, options, message):
    with pytest.raises(InputError, match=message):
        ab_test(users[:2000], **{"outcome": "revenue", "groups": "variant"} | options)


@pytest.mark.parametrize(
    ("text", "message"), [("arm,y\n", "no rows"), ("arm,y\na,\nb,3\n", "line 2.*needs a 0")]
)
def test_files_that_lack_values(text, message, tmp_path):
    (tmp_path / "users.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        ab_test(tmp_path / "users.csv", outcome="y", groups="arm")


def test_one_absurd_amount_names_no_winner():
    rows = pd.DataFrame({"y": [1e90, 0, 3, 0, 7, 0], "arm": list("aaabbb")})
    test = ab_test(rows, outcome="y", groups="arm")
    assert (test.winner, test.arms["p_best"].sum()) == (None, pytest.approx(1))
