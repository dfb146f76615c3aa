import numpy as np
import pytest
from scipy import integrate, stats

from veribayes import InputError, datasets, models

data = datasets.load("diabetes")
X, y = data.drop(columns="progression"), data.progression


def test_means_are_those_of_r_s_lm_ridge():
    exact = models.Ridge(X, y, penalty=10).exact()
    slopes = exact["beta"].mean().sel(predictor=["age", "sex", "ltg"])
    assert slopes.values == pytest.approx(
        [-0.0196995000923580, -21.9167337214854, 48.5475866449133]
    )
    assert exact["intercept"].mean() == pytest.approx(-255.95804017948475)


def test_without_standardising_they_are_scikit_learn_s():
    centred = X - X.mean()
    unit_length = centred / np.sqrt((centred**2).sum())
    model = models.Ridge(unit_length, y, sigma=54.15423932805569, penalty=0.1, standardise=False)
    beta = model.exact()["beta"]
    assert beta.mean().values[:2] == pytest.approx([1.3087054269322498, -207.19241785853964])
    assert beta.std().values[:2] == pytest.approx([56.113417123097804, 57.03937227646188])


def test_a_faint_penalty_gives_the_intervals_of_least_squares():
    """R's lm; the prior on the slopes adds their number to the degrees of freedom."""
    beta = models.Ridge(X, y, penalty=1e-9).exact()["beta"]
    assert beta.mean().values[2] == pytest.approx(5.602962091923705)
    assert beta.std().values[2] == pytest.approx(0.7171055005609109 * np.sqrt(431 / 439))


@pytest.mark.parametrize("apart", [1, 0.1, 0.01, 1e-6])
def test_nearly_collinear_predictors_keep_their_digits(apart):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    X = np.column_stack([a, a + apart * b])
    y = a + b + noise
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    found = models.Ridge(X, y, penalty=1e-30).exact()["beta"].mean()
    assert found.values == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("rows", [8, 40])
def test_a_learnt_penalty_against_dense_matrices(rows):
    """Adaptive integration over √τ/σ, with no decomposition, for wide and tall data."""
    x, response, new = X[:rows].to_numpy(), y[:rows].to_numpy(), X[100:102].to_numpy()
    z, centred = (x - x.mean(0)) / x.std(0), response - response.mean()
    ahead = (new[0] - x.mean(0)) / x.std(0)

    def terms(log_spread):
        ratio = np.exp(2 * log_spread)
        covariance = np.linalg.inv(z.T @ z + np.eye(10) / ratio)
        marginal = np.eye(rows) + ratio * z @ z.T
        misfit = centred @ np.linalg.solve(marginal, centred)
        weight = (misfit / centred.var() / rows) ** ((1 - rows) / 2) / np.linalg.det(
            marginal
        ) ** 0.5
        mean, scale = covariance @ z.T @ centred, np.sqrt(misfit / (rows - 1))
        slope = stats.t.cdf(0.5 * x.std(0)[2], rows - 1, mean[2], scale * covariance[2, 2] ** 0.5)
        noise = scale * np.sqrt(1 + 1 / rows + ahead @ covariance @ ahead)
        following = stats.t.cdf(150, rows - 1, response.mean() + ahead @ mean, noise)
        variances = stats.chi2.sf(misfit / np.array([2500, 300 / ratio]), rows - 1)
        return weight / np.cosh(log_spread) * np.array([1, slope, following, *variances])

    total, *parts = integrate.quad_vec(terms, -20, 12, epsrel=1e-7)[0]
    exact = models.Ridge(X[:rows], y[:rows]).exact()
    found = [
        exact["beta"].cdf(0.5).values[2],
        exact.predictive(X=X[100:102].iloc[:, ::-1]).cdf(150).values[0],
        exact["sigma2"].cdf(2500),
        exact["tau"].cdf(300),
    ]
    assert found == pytest.approx(np.divide(parts, total), abs=3e-6)


def test_the_conditional_of_the_slopes_is_each_one_s_own():
    given = models.Ridge(X, y).exact().conditional("beta", penalty=10, sigma2=2900)
    fixed = models.Ridge(X, y, penalty=10, sigma=2900**0.5).exact()["beta"]
    assert given.cdf(0.1).values == pytest.approx(fixed.cdf(0.1).values)


def test_the_units_of_the_data_do_not_matter():
    plain = models.Ridge(X, y).exact()["beta"].ppf(0.9)
    moved = models.Ridge(1e-9 * X.assign(age=X.age + 1e6), 1e9 + y).exact()["beta"].ppf(0.9)
    assert 1e-9 * moved.values == pytest.approx(plain.values, rel=1e-6)


def test_moments_that_do_not_exist():
    twins = np.outer(X.bmi, [1, 2])
    exact = models.Ridge(twins, y).exact()
    assert exact["tau"].mean() == exact["penalty"].mean() == np.inf
    assert np.isfinite(exact["beta"].mean()).all()
    assert (exact["beta"].std() == np.inf).all()
    assert np.isfinite(exact.predictive(X=twins[:2]).std()).all()


def test_missing_rows_are_dropped_on_request():
    gaps = X.assign(bp=X.bp.mask(X.index == 3))
    with pytest.raises(InputError, match="column 'bp' of X is missing in row 4"):
        models.Ridge(gaps, y)
    assert models.Ridge(gaps, y, missing="drop").dropped == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: models.Ridge(X.assign(one=1), y), "'one' of X is constant"),
        (lambda: models.Ridge(X, 0 * y), "y is constant"),
        (lambda: models.Ridge(X, X.bmi + X.bp), "fits y exactly"),
        (lambda: models.Ridge(X[:5], y[:5], tau=1), "fits y exactly"),
        (lambda: models.Ridge(X, y, sigma=1, tau=1, penalty=1), "at most two"),
        (lambda: models.Ridge(X, y, penalty=0), "above zero"),
        (lambda: models.Ridge(X.assign(sex="f"), y), "'sex' of X must be a number"),
        (lambda: models.Ridge(X, y).exact().predictive(X=X[["age"]]), "each predictor"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
