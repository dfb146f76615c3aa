import pytest

from veribayes import InputError, analytic, models

exact = models.NormalMeans([28, 8, -3, 7, -1, 1], [15, 10, 16, 11, 9, 11]).exact()


def test_no_points_give_no_values():
    assert exact["mu"].cdf([]).shape == (0,)
    assert exact["theta"].ppf([]).shape == (0, 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: exact["mu"].ppf("median"), "q must hold numbers"),
        (lambda: exact.conditional("mu", tau="5"), "tau must hold numbers"),
        (lambda: exact.conditional("theta", mu=0, tau=[1, 2]), "tau must be 1 number"),
        (lambda: analytic.ttest_log_bf10(10**400, 10), "t must be a finite number"),
        (lambda: analytic.fit_normal_prior([1e90, 0], [1e-90, 1]), "least se"),
    ],
)
def test_bad_points_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
