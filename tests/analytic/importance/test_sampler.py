from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from veribayes.analytic.importance.proposal import Proposal
from veribayes.analytic.importance.sampler import importance_sample
from veribayes.analytic.importance.target import Budget, NoReferenceError, Obstacle, Target
from veribayes.analytic.importance.weighted import REPLICATES, STANDARD_ERRORS, Weighted
from veribayes.analytic.numerics.links import LOG

LEVELS = np.linspace(0.001, 0.999, 300)


def run(log_density, starts, seed=0, **options):
    def quiet(x):
        with np.errstate(all="ignore"):
            return log_density(x)

    starts = np.array(starts, float)
    return importance_sample(Target(quiet), starts, np.random.default_rng(seed), **options)


def gap(sample, column, exact):
    return abs(sample.marginal(sample.points[:, column]).cdf(exact.ppf(LEVELS)) - LEVELS).max()


@pytest.mark.parametrize(
    "margins",
    [
        [stats.loggamma(0.5)],
        [stats.cauchy(3, 2)],
        [stats.norm(1e6, 1e-2), stats.norm(0, 1e5), stats.loggamma(2)],
        [stats.t(3), stats.loggamma(1), stats.logistic(), stats.norm(), stats.gumbel_r()],
    ],
    ids=["skewed", "cauchy", "badly scaled", "five"],
)
def test_cdfs_and_evidence_are_within_their_stated_errors(margins):
    def log_density(x):
        return 7 + sum(margin.logpdf(x[:, k]) for k, margin in enumerate(margins))

    sample = run(log_density, [[0.3] * len(margins)])
    assert max(gap(sample, k, m) for k, m in enumerate(margins)) < sample.error <= 0.005
    shares = REPLICATES * sample.weights.reshape(-1, REPLICATES).sum(axis=0)
    error = STANDARD_ERRORS * shares.std(ddof=1) / REPLICATES**0.5 + sample.left_out
    assert abs(sample.log_evidence - 7) < 2 * error < 0.03


def two_modes(x):
    near, far = stats.norm.logpdf(x).sum(1), stats.norm.logpdf(x, 60, 0.1).sum(1)
    return np.logaddexp(np.log(0.7) + near, np.log(0.3) + far)


@pytest.mark.parametrize(
    "options",
    [{"starts": [[1, 1], [59, 59]]}, {"starts": [[1, 1]], "witnesses": np.full((3, 2), 60.1)}],
    ids=["start", "witness"],
)
def test_a_far_mode_is_found_from_a_start_or_a_witness(options):
    sample = run(two_modes, **options)
    assert sample.marginal(sample.points).cdf(30.0) == pytest.approx(0.7, abs=0.005)


def test_a_curved_ridge_gains_components():
    sample = run(lambda x: -(x[:, 0] ** 2) / 2 - 2 * (x[:, 1] - x[:, 0] ** 2) ** 2, [[1, 0]])
    assert len(sample.proposal.shares) > 1
    assert gap(sample, 0, stats.norm()) < sample.error <= 0.005


def test_rounding_noise_far_out_takes_no_weight():
    successes = np.array([3, 9, 5, 12, 7, 2, 10, 6] * 4)

    def log_density(x):  # of a beta-binomial's log concentration, written naively
        a = np.exp(x) / 3
        gammas = special.gammaln([a + successes, 2 * a + 20 - successes]).sum(0)
        gammas += special.gammaln(3 * a) - special.gammaln(3 * a + 20)
        return (gammas - special.gammaln(a) - special.gammaln(2 * a)).sum(1) - x[:, 0] / 2

    grid = np.linspace(-3, 25, 4001)
    cdf = special.softmax(log_density(grid[:, None])).cumsum()
    sample = run(log_density, [[1]])
    assert np.isnan(sample.log_ratios).any()
    assert abs(sample.marginal(sample.points[:, 0]).cdf(grid) - cdf).max() < 0.005


def test_a_density_without_an_integral_is_declined():
    with pytest.raises(NoReferenceError):
        run(lambda x: -(x[:, 0] ** 2), [[1, 1]], most_points=2**14)


def test_a_spent_budget_is_named():
    with pytest.raises(NoReferenceError, match="time budget") as caught:
        run(lambda x: -(x[:, 0] ** 2), [[1]], budget=Budget(0))
    assert caught.value.obstacle is Obstacle.TIME


def test_weighted_points_give_every_function_of_a_distribution():
    x = np.random.default_rng(0).exponential(4, (200_000, 2))
    exact = stats.gamma([2, 5])
    weights = np.exp((exact.logpdf(x) + x / 4).sum(1))
    found = Weighted.of(x, weights / weights.sum(), LOG)
    points = exact.ppf(LEVELS[10:-10, None])
    assert abs(found.cdf(points) - exact.cdf(points)).max() < found.error < 0.02
    assert np.exp(found.logpdf(points)) == pytest.approx(exact.pdf(points), rel=0.08)
    assert found.mean() == pytest.approx([2, 5], rel=0.01)
    assert found.var() == pytest.approx([2, 5], rel=0.03)
    levels = np.array([[1e-9], [0.3], [1 - 1e-7]])
    assert found.cdf(found.ppf(levels)) == pytest.approx(levels.repeat(2, 1))
    assert found.cdf(-1.0).tolist() == [0, 0]
    assert replace(found, elements=np.array([1])).mean() == found.mean()[1]


def test_two_modes_lead_on_to_the_others():
    sample = run(lambda x: -((x**2 - 9) ** 2).sum(1), [[2, 2], [-2, -2]], error=0.01)
    assert sample.weights @ (sample.points.prod(1) < 0) == pytest.approx(0.5, abs=0.01)


def test_a_proposal_is_refitted_to_points_that_lie_along_a_line_far_away():
    along = np.linspace(-1e12, 1e12, 50)
    points = np.outer(along, [1.0, 3.0, -7.0])
    start = Proposal(np.ones(1), np.zeros((1, 3)), np.eye(3)[None])
    root = start.refitted(points, np.ones(50)).roots[0]
    widths = np.linalg.svd(root, compute_uv=False)
    assert widths[0] > 1e10
    assert np.all((widths[1:] > 0.1) & (widths[1:] < 1))


def test_a_long_tail_is_continued_so_that_far_draws_are_no_outliers():
    """One point in 500 lies six times as far out as a normal one would."""
    levels = (np.arange(16_384) + 0.5) / 16_384
    normal = stats.norm.ppf(levels)
    even = np.full(len(levels), 1 / len(levels))
    long = Weighted.of(normal * np.where(abs(normal) > 3.1, 6, 1), even)
    short = Weighted.of(normal, even)
    assert stats.norm.ppf(long.cdf(-500.0)) > -5.6 > stats.norm.ppf(short.cdf(-15.0))
    assert long.ppf(long.cdf(-500.0)) == pytest.approx(-500)
