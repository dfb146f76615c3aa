"""The engine on densities written in NumPy, which need no compiling."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, sparse, special, stats

from veribayes import InputError
from veribayes.analytic.importance.target import Budget
from veribayes.validation import LogDensity, NoReferenceError, check, reference_for
from veribayes.validation.reference.blocks.probing import dependence_pattern
from veribayes.validation.reference.blocks.separable import SeparableBlock
from veribayes.validation.reference.blocks.sparse import Layout

LEVELS = np.linspace(0.01, 0.99, 50)


def funnel(x):
    v, rest = x[0], x[1:]
    precision = np.exp(-v)
    squares = rest @ rest * precision
    slope = -v / 4 - len(rest) / 2 + squares / 2
    return -(v**2) / 8 - len(rest) * v / 2 - squares / 2, np.append(slope, -rest * precision)


def funnel_draws(seed, least=-np.inf):
    rng = np.random.default_rng(seed)
    v = stats.truncnorm(least / 2, np.inf, scale=2).rvs((4, 1000), random_state=rng)
    return {"v": v, "x": rng.normal(size=(4, 1000, 5)) * np.exp(v / 2)[..., None]}


FUNNEL = LogDensity(funnel, {"v": (), "x": 5})


@given(st.integers(1, 40), st.floats(0, 0.3), st.integers(0, 3), st.integers(0, 99))
def test_coloured_gradients_give_the_dense_factor(n, density, hubs, seed):
    rng = np.random.default_rng(seed)
    links = rng.normal(size=(n, n)) * (rng.random((n, n)) < density / 3)
    links[n - min(hubs, n) :] = rng.normal(size=(min(hubs, n), n))
    precision = links + links.T + np.eye(n) * (1 + 2 * abs(links).sum())
    layout, steps = Layout.of(sparse.csr_array(precision != 0)), rng.uniform(0.5, 2, n)
    moves = (layout.colours == np.arange(layout.colours.max() + 1)[:, None]) * steps
    factors, dense = layout.factor(-(moves @ precision)[None], steps), np.linalg.cholesky(precision)
    x = rng.normal(size=(1, n))
    assert layout.times_transposed(factors, x) == pytest.approx(x @ dense)
    assert layout.solve(factors, x) @ dense.T == pytest.approx(x)
    assert layout.solve_transposed(factors, x[None])[0] @ dense == pytest.approx(x)


def test_a_large_pattern_takes_few_gradients():
    n, calls = 2500, []
    chain = sparse.diags_array([1.0, 3.0, 1.0], offsets=[-1, 0, 1], shape=(n, n)).tolil()
    chain[-1, :], chain[:, -1] = 1, 1
    chain = chain.tocsr()

    def with_gradient(rows):
        calls.append(len(rows))
        return np.column_stack([rows[:, 0], rows @ chain])

    found = dependence_pattern(with_gradient, np.zeros((1, n)), np.random.default_rng(0), Budget())
    assert (found != (chain != 0)).nnz < 10
    assert (found < (chain != 0)).nnz == 0
    assert sum(calls) < n / 3
    assert Layout.of(found).colours.max() < 8


def test_tables_match_skewed_conditionals_far_from_their_start():
    shapes, rates = np.array([0.3, 1, 5, 4000]), np.array([1e-4, 1, 1e5, 2])

    def with_gradient(u):  # the logs of Gamma variables
        growth = rates * np.exp(u)
        return np.column_stack([(shapes * u - growth).sum(1), shapes - growth])

    block = SeparableBlock(with_gradient, np.arange(4), np.zeros(4), np.ones(4))
    with np.errstate(all="ignore"):
        tables = block.given(np.zeros((len(LEVELS), 0)), 0.1)
        uniforms = np.tile(LEVELS[:, None, None], 4)
        inner, log_densities = (part[:, 0] for part in tables.draws(uniforms))
        scores = tables.scores(inner)
    exact = stats.loggamma(shapes, -np.log(rates))
    assert exact.cdf(inner) == pytest.approx(uniforms[:, 0], abs=1e-3)
    assert log_densities == pytest.approx(exact.logpdf(inner).sum(1), abs=0.08)
    assert special.ndtr(scores) == pytest.approx(uniforms[:, 0])


@pytest.fixture(scope="module")
def funnel_reference():
    return reference_for(FUNNEL, error=0.01)


def test_a_function_s_funnel_is_integrated_out(funnel_reference):
    v, x = funnel_reference["v"], funnel_reference["x"]
    assert abs(v.cdf(stats.norm(0, 2).ppf(LEVELS)) - LEVELS).max() < v.distribution.error <= 0.01
    below, _ = integrate.quad(
        lambda v: stats.norm.pdf(v, 0, 2) * special.ndtr(np.exp(-v / 2)), -20, 20
    )
    assert abs(x.cdf(1.0) - below).max() < x.distribution.error
    assert "Gaussian block" in funnel_reference.method
    assert funnel_reference.log_evidence is None


def test_draws_that_miss_the_neck_fail(funnel_reference):
    assert check(funnel_draws(1), funnel_reference, alpha=1e-4)
    report = check(funnel_draws(1, least=-3), funnel_reference)
    assert report.verdict == "fail"
    assert report.findings[0].startswith("v: ")


def test_an_executor_changes_nothing(funnel_reference):
    with ThreadPoolExecutor(2) as executor:
        again = reference_for(FUNNEL, error=0.01, executor=executor)
    assert again["v"].mean() == funnel_reference["v"].mean()


def test_one_unnamed_vector_is_split_by_its_coordinates():
    reference = reference_for(LogDensity(funnel, 6), error=0.015)
    assert "5 parameters of x" in reference.method
    assert reference["x"].std()[0] == pytest.approx(2, rel=0.03)
    assert reference.sample(2000, 1)["x"][0, :, 0].std() == pytest.approx(2, rel=0.08)


def test_dependent_non_gaussian_parameters_are_weighted_from_laplace_s_approximation():
    mixing = np.eye(12) + np.diag(np.full(11, 0.5), 1)

    def log_gammas(x):  # mixing @ x are the logs of independent Gamma(9) variables
        u = mixing @ x
        return (9 * u - np.exp(u)).sum(), (9 - np.exp(u)) @ mixing

    reference = reference_for(LogDensity(log_gammas, 12), error=0.015)
    last = reference["x"].distribution
    assert "Laplace" in reference.method
    found = last.cdf(stats.loggamma(9).ppf(LEVELS[:, None]))[:, -1]
    assert abs(found - LEVELS).max() < last.error < 0.02


def test_the_draws_lead_the_reference_to_a_mode_that_it_would_miss():
    def two_modes(x):
        logs = -((x - [0, 500]) ** 2) / 2
        return np.logaddexp(*logs), special.softmax(logs) @ ([0, 500] - x)

    model, rng = LogDensity(two_modes, {"x": ()}), np.random.default_rng(0)
    right = rng.normal(size=(4, 1000)) + 500 * (rng.random((4, 1000)) < 0.5)
    assert check({"x": right}, model, alpha=1e-4)
    assert check({"x": rng.normal(500, 1, (4, 1000))}, model).verdict == "fail"


def test_constrained_draws_are_carried_to_the_function_s_coordinates():
    model = LogDensity(
        lambda x: (3 * x - np.exp(x), 3 - np.exp(x)),
        {"rate": ()},
        constrain=np.exp,
        unconstrain=np.log,
    )
    assert check({"rate": np.random.default_rng(0).gamma(3, size=(4, 1000))}, model, alpha=1e-4)


def low_plateau(x):
    peak = np.exp(-(x**2) / 2)
    return np.log(peak + 1e-12), -x * peak / (peak + 1e-12)


@pytest.mark.parametrize(
    ("function", "size", "options", "obstacle"),
    [
        (low_plateau, 1, {}, "improper"),
        (lambda x: (-(x.sum() ** 2) / 2, -x.sum() * np.ones(2)), 2, {}, "improper"),
        (lambda x: (np.nan, x), 2, {}, "not finite"),
        (funnel, 6, {"seconds": 1e-9}, "time"),
        (funnel, 60_000, {}, "unsupported"),
    ],
)
def test_what_cannot_be_certified_is_declined(function, size, options, obstacle):
    with pytest.raises(NoReferenceError) as caught:
        reference_for(LogDensity(function, size), **options)
    assert caught.value.obstacle == obstacle


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (funnel, "LogDensity"),
        (LogDensity(lambda x: -x @ x, 2), "and its gradient"),
        (LogDensity(lambda x: (0.0, x.astype("float32")), 2), "single precision"),
        (LogDensity(funnel, 3, constrain=np.exp, unconstrain=np.exp), "must undo"),
    ],
)
def test_mistakes_are_named(model, message):
    with pytest.raises(InputError, match=message):
        reference_for(model)


def test_elements_with_two_far_modes_are_declined_and_not_tabulated_about_one():
    model = LogDensity(lambda x: (-((x**2 - 9) ** 2).sum(), -4 * x * (x**2 - 9)), {"x": 60, "y": 1})
    draws = np.random.default_rng(0).choice([-3.0, 3.0], (4, 200, 61))
    report = check({"x": draws[..., :60], "y": draws[..., 60:]}, model)
    assert report.verdict == "inconclusive"
    assert "several modes" in report.conclusion
