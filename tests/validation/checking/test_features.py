import numpy as np
import pytest
from scipy import special

from veribayes.validation.checking import features


def test_features_have_mean_zero_and_variance_one():
    values = features.features(special.ndtri((np.arange(1_000_000) + 0.5) / 1e6)).astype(float)
    assert values.mean(axis=1) == pytest.approx(0, abs=2e-5)
    assert values.var(axis=1) == pytest.approx(1, abs=2e-4)


@pytest.mark.parametrize("rho", [-0.5, 0, 0.5, 0.9])
def test_autocorrelation_times_are_those_of_an_autoregression(chains, rho):
    means = features.column_means(np.moveaxis(chains(200, rho=rho), -1, 0))
    expected = [(1 + r) / (1 - r) for r in (rho, rho**2)]
    assert means.tau[:, :2].mean(axis=0) == pytest.approx(expected, rel=0.1)


def test_the_bound_covers_a_true_shift(chains):
    means = features.column_means(np.moveaxis(chains(500) + 0.1, -1, 0))
    assert (means.bound[:, features.LOCATION] > 0.1).mean() > 0.975
