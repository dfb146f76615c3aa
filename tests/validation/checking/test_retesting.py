import pytest
import xarray as xr
from scipy import stats

from veribayes import InputError
from veribayes.validation import assert_matches, retest
from veribayes.validation.checking import retesting

NORMAL = {"x": stats.norm()}


def test_a_pass_is_not_rerun(chains):
    outcome = retest(lambda n: {"x": chains(draws=n)}, NORMAL, false_alarm=1e-7)
    assert (outcome.report.verdict, outcome.report.earlier) == ("pass", ())


def test_one_bad_run_is_forgiven_and_the_last_draws_are_returned(chains):
    outcome = retest(lambda n: {"x": chains(draws=n) + (n == 1000)}, NORMAL, false_alarm=1e-7)
    assert (outcome.report.verdict, outcome.report.earlier) == ("pass", ((1000, "fail"),))
    assert outcome.draws["x"].shape == (4, 4000)


def test_two_fails_in_a_row_are_final(chains):
    report = retest(lambda n: {"x": chains(draws=n) + 0.3}, NORMAL).report
    assert (report.verdict, report.draws) == ("fail", 4000)


def test_a_lone_fail_in_the_last_run_needs_half_the_false_alarm_rate(chains):
    report = retest(lambda n: {"x": chains(draws=n, rho=0.999)}, NORMAL, draws=10).report
    assert (report.verdict, report.draws, report.alpha) == ("inconclusive", 160, 0.0005)


def test_the_overall_false_alarm_rate_holds(chains):
    def verdict():
        sample = lambda n: {"x": chains(draws=n, rho=0.9)}  # noqa: E731
        return retest(sample, NORMAL, draws=50, false_alarm=0.2).report.verdict

    assert sum(verdict() == "fail" for _ in range(100)) <= 20


def test_assert_matches_shows_the_report(chains):
    assert assert_matches(lambda n: {"x": chains(draws=n)}, NORMAL).passed
    with pytest.raises(AssertionError, match="too wide"):
        assert_matches({"x": 1.3 * chains()}, NORMAL)
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_matches({"x": chains(draws=20)}, NORMAL)


@pytest.mark.parametrize("large", ["posterior", "log_likelihood"])
def test_a_run_that_would_pass_the_size_limit_is_not_made(chains, monkeypatch, large):
    def sample(draws):
        assert draws < 160, "too many values"
        groups = {"posterior": 1, large: 50}
        dims = "chain", "draw", "row"
        return xr.DataTree.from_dict(
            {at: xr.Dataset({"x": (dims, chains(n, draws=draws))}) for at, n in groups.items()}
        )

    monkeypatch.setattr(retesting, "MAX_VALUES", 30_000)
    report = retest(sample, NORMAL, draws=10).report
    assert (report.verdict, report.draws, report.alpha) == ("inconclusive", 40, 0.0005)


def test_draws_cannot_be_retested(chains):
    with pytest.raises(InputError, match="use check"):
        retest({"x": chains()}, NORMAL)
