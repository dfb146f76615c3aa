"""The sparse algebra, against dense matrices over the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

from veribayes.analytic.mixed.algebra.draws import by_conjugate_gradients
from veribayes.analytic.mixed.algebra.interpolation import interpolate
from veribayes.analytic.mixed.design import Design, Factor, Priors
from veribayes.analytic.mixed.engine import engine_for
from veribayes.analytic.mixed.products import CrossProducts
from veribayes.errors import InputError
from veribayes.priors import HalfNormal, Normal

MEANS, SDS = np.array([1.0, -2, 0.5]), np.array([3.0, 2, 1])


def crossed(seed, levels, rows):
    """A factor with three correlated terms and a fourth, crossed with a plain one."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(rows), rng.normal(2, 1, (rows, 3))])
    factors = (
        Factor(pd.RangeIndex(levels[0], name="g"), ("1", "a", "b", "c"), (3, 1)),
        Factor(pd.RangeIndex(levels[1], name="h")),
    )
    codes = tuple(rng.integers(count, size=rows) for count in levels)
    y = rng.normal(size=rows) + sum(rng.normal(size=max(levels))[each] for each in codes)
    design = Design("normal", y, x[:, :3], ("i", "a", "b"), factors, codes, (x, x[:, :1]))
    beta = tuple(map(Normal, MEANS, SDS))
    return design, Priors(beta, (HalfNormal(1),) * 5, HalfNormal(2), centre=x[:, :3].mean(0))


def dense_prior(design, priors, root):
    """The columns [Z, X], and the prior mean and covariance of what multiplies them."""
    covariance, back = root @ root.T, np.linalg.inv(priors.combinations)
    first, second = (np.eye(len(factor.levels)) for factor in design.factors)
    blocks = np.kron(first, covariance[:4, :4]), second * covariance[4, 4], back * SDS**2 @ back.T
    columns = np.hstack([design.effect_columns().toarray(), design.fixed])
    return (
        columns,
        np.append(np.zeros(columns.shape[1] - 3), back @ MEANS),
        linalg.block_diag(*blocks),
    )


# The last is crossed widely enough for LAPACK to take the dense corner.
@pytest.mark.parametrize(("levels", "rows"), [((3, 2), 9), ((5, 30), 80), ((70, 250), 900)])
def test_marginal_likelihood_and_moments_are_those_of_the_dense_model(levels, rows):
    design, priors = crossed(rows, levels, rows)
    engine = engine_for(design, priors)
    point = np.random.default_rng(1).normal(0, 0.7, (1, 9))
    sigma, roots = engine.scales.unpacked(point)
    columns, mean, covariance = dense_prior(design, priors, roots[0])
    of_rows = columns @ covariance @ columns.T + sigma**2 * np.eye(rows)
    expected = stats.multivariate_normal(columns @ mean, of_rows).logpdf(design.response)
    assert engine.density.log_likelihood(point)[0] == pytest.approx(expected, abs=1e-7)

    gain = np.linalg.solve(of_rows, columns @ covariance).T
    means = mean + gain @ (design.response - columns @ mean)
    variances = np.diag(covariance - gain @ columns @ covariance)
    system = engine.system
    found_means, found_variances = (each[0] for each in system.moments(sigma, roots))
    assert found_means[system.layout.place] == pytest.approx(means[:-3], abs=1e-8)
    assert system.named(found_means)["beta"] == pytest.approx(means[-3:], abs=1e-8)
    order = np.append(system.layout.place, [-3, -2, -1])
    assert found_variances[order] == pytest.approx(variances, abs=1e-8)


def test_conjugate_gradients_draw_from_each_points_own_conditional():
    engine, rng = engine_for(*crossed(0, (5, 30), 80)), np.random.default_rng(2)
    system, (sigma, roots) = engine.system, engine.scales.unpacked(rng.normal(0, 0.3, (4000, 9)))
    unknowns = by_conjugate_gradients(system, sigma, roots, rng)
    scores = system.pattern.scores(system.factored(sigma, roots), unknowns)
    assert abs(scores.mean(0)).max() < 4.5 / np.sqrt(4000)
    assert abs(np.cov(scores.T) - np.eye(53)).max() < 4.5 * np.sqrt(2 / 4000)


def test_batches_with_other_levels_and_a_huge_offset_merge():
    rng = np.random.default_rng(3)
    g, x = np.sort(rng.integers(8, size=90)), np.column_stack([np.ones(90), rng.normal(size=90)])
    y = 1e9 + x[:, 1] + rng.normal(size=8)[g] + rng.normal(size=90)

    def products(at):
        codes, levels = pd.factorize(g[at])
        factor = Factor(pd.Index(levels, name="g"), ("1", "x"), (2,))
        return CrossProducts.of(
            Design("normal", y[at], x[at], ("i", "x"), (factor,), (codes,), (x[at],))
        )

    priors = Priors((Normal(1e9, 10), Normal(0, 10)), (HalfNormal(1),) * 2, HalfNormal(1))
    merged = products(slice(50, None)).merged(products(slice(50)))
    points = rng.normal(size=(3, 4))
    whole, parts = (engine_for(p, priors).density(points) for p in (products(slice(None)), merged))
    assert parts == pytest.approx(whole, abs=1e-4)


def test_partial_correlations_round_trip_and_have_the_lkj_prior():
    scales = engine_for(*crossed(0, (3, 2), 9)).scales
    point = np.random.default_rng(4).normal(size=(1, 9))
    assert scales.points(scales.values(point), 1) == pytest.approx(point)

    def flat(points):
        return np.column_stack(list(scales.values(points).values()))

    jacobian = (flat(point + 1e-6 * np.eye(9)) - flat(point - 1e-6 * np.eye(9))) / 2e-6
    gap = scales.log_prior(point) - scales.log_prior_of_values(point)
    assert gap[0] == pytest.approx(np.linalg.slogdet(jacobian).logabsdet, abs=1e-6)


def test_interpolation_is_accurate_or_declines():
    def smooth(x):
        return np.exp(x[:, 0] + x[:, 1] / 3) + np.log(2.5 + x[:, 2]) * x[:, 0] - 9 * x[:, 1] ** 2

    x = np.random.default_rng(5).uniform(-1, 1, (500, 3))
    assert interpolate(smooth, 3, 0, 500)(x) == pytest.approx(smooth(x), abs=0.01)
    assert interpolate(smooth, 3, 500, 500)(x) == pytest.approx(smooth(x), abs=1e-4)
    assert interpolate(lambda x: 50 * abs(x.sum(1) - 0.1), 3, 0, 500) is None


def test_factors_that_are_crossed_too_widely_are_refused():
    with pytest.raises(InputError, match="crossed too widely"):
        engine_for(*crossed(0, (5000, 9000), 100_000))
