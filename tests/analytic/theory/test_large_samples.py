import numpy as np
import pytest
from scipy import integrate, stats

from veribayes import InputError, analytic, datasets, models


def distance(model):
    return analytic.normal_approximation(model.exact()).distance


def test_the_approximation_of_a_proportion_and_its_distance_by_integration():
    found = analytic.normal_approximation(models.Proportion(4, 20).exact())
    normal, exact = stats.norm(0.2, np.sqrt(0.2 * 0.8 / 20)), stats.beta(5, 17)
    x = np.linspace(-1, 1, 40_001)
    expected = [0.2, normal.std(), integrate.trapezoid(abs(normal.pdf(x) - exact.pdf(x)), x) / 2]
    assert found.table.loc[0, ["mode", "sd", "distance"]].tolist() == pytest.approx(expected, 1e-3)


def test_the_distance_shrinks_as_one_over_root_n():
    distances = [distance(models.Proportion(n // 5, n)) for n in (100, 10**4, 10**6)]
    assert np.divide(distances[:-1], distances[1:]) == pytest.approx(10, rel=0.05)
    assert distance(models.NormalMean(n=3, mean=1e9, sd=1, sigma=2)) < 1e-3


@pytest.mark.parametrize("n", [10, 10**4, 10**8])
def test_on_the_boundary_it_stays_at_one_half(n):
    model = models.NormalMean(n=n, mean=0, sd=1, sigma=1, lower=0)
    found = analytic.normal_approximation(model.exact())
    assert found.distance == pytest.approx(0.5, abs=0.002)
    assert "edge of its range" in found.finding()


def test_an_infinite_peak_has_no_approximation():
    found = analytic.normal_approximation(models.Proportion(0, 25, prior="jeffreys").exact())
    assert found.distance == 1
    assert "no rounded peak" in found.finding()
    assert len(found.plot().axes) == 1


def test_each_element_of_a_vector():
    schools = datasets.load("eight_schools")
    exact = models.NormalMeans(schools.estimate, schools.se, schools.school, spread_prior=8).exact()
    found = analytic.normal_approximation(exact["theta"])
    assert found.table.sd.to_numpy() == pytest.approx(exact["theta"].std().values, rel=1e-6)
    assert found.distance < 1e-4
    assert len(found.plot().axes) == 8


def test_white_s_sandwich_for_the_normal_model():
    """White (1982): the covariance holds the third and fourth moments."""
    x = np.random.default_rng(1).exponential(size=500)
    r, v = x - x.mean(), x.var()
    scores = np.transpose([r / v, (r**2 / v - 1) / (2 * v)])
    found = analytic.sandwich_covariance(scores, 500 * np.diag([1 / v, 0.5 / v**2]))
    third, fourth = np.mean(r**3), np.mean(r**4)
    assert 500 * found == pytest.approx(np.array([[v, third], [third, fourth - v**2]]))


def test_coverage_rises_when_the_noise_is_overstated_and_falls_when_understated():
    found = analytic.credible_coverage([0.1, 1, 2, 1000])
    assert found == pytest.approx([1, 0.95, 0.673, 0.0016], abs=5e-4)


def test_bad_input():
    with pytest.raises(InputError, match="invertible"):
        analytic.sandwich_covariance([[1, 2]], np.zeros((2, 2)))
    with pytest.raises(InputError, match="exact posterior"):
        analytic.normal_approximation([1, 2])
