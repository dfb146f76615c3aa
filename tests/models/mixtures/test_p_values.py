import mpmath
import numpy as np
import pytest

from veribayes import InputError, models

P = [0.01, 0.2, 0.04, 0.6]


def test_against_integration():
    def joint(alpha):
        return (
            4 * alpha * mpmath.exp(-2 * alpha) * mpmath.fprod(alpha * p ** (alpha - 1) for p in P)
        )

    def mean(function):
        return float(mpmath.quad(lambda a: function(a) * joint(a), [0, 1, 20]) / evidence)

    evidence = mpmath.quad(joint, [0, 1, 20])
    exact = models.PValues(P, prior="gamma(2, 2)").exact()
    new = exact.predictive()
    assert exact.log_evidence == pytest.approx(float(mpmath.log(evidence)))
    assert exact["alpha"].mean() == pytest.approx(mean(lambda a: a))
    assert new.cdf(0.05) == pytest.approx(mean(lambda a: 0.05**a))
    assert new.pdf(0.05) == pytest.approx(mean(lambda a: a * 0.05 ** (a - 1)))
    assert new.mean() == pytest.approx(mean(lambda a: a / (a + 1)))
    assert new.var() + new.mean() ** 2 == pytest.approx(mean(lambda a: a / (a + 2)))


@pytest.mark.parametrize("prior", [(1, 1), (50, 150), (0.2, 3)])
def test_no_prior_beats_the_bound_of_sellke_bayarri_and_berger(prior):
    assert models.PValues(0.05, prior=prior).exact().log_evidence < -np.log(
        -np.e * 0.05 * np.log(0.05)
    )


def test_one_batch_follows_on_another():
    later = models.PValues(P[2:], prior=models.PValues(P[:2]).exact()).exact()
    assert later["alpha"].interval() == pytest.approx(models.PValues(P).exact()["alpha"].interval())


def test_a_p_value_of_zero_is_refused():
    with pytest.raises(InputError, match=r"above zero.*row 2"):
        models.PValues([0.1, 0])
