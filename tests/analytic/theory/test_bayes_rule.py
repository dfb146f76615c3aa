import math

import pytest

from veribayes import InputError, analytic


def test_mammography():
    """Garivier's slides give 7.8%; by counting, 800 of 10,304 positives in 100,000 women."""
    test = analytic.predictive_values(0.01, 0.8, 0.904)
    assert round(100 * test.ppv, 2) == 7.76
    assert test.ppv == pytest.approx(800 / 10_304)
    assert test.npv == pytest.approx(89_496 / 89_696)
    assert "7.76%" in repr(test)
    assert len(test.plot().axes[0].lines) == 3


def test_a_result_that_cannot_occur_has_no_predictive_value():
    test = analytic.predictive_values(0, 0.9, 1)
    assert math.isnan(test.ppv)
    assert test.npv == 1
    assert "cannot occur" in repr(test)


def test_a_percentage_is_named_as_such():
    with pytest.raises(InputError, match=r"For 80%, give 0\.8"):
        analytic.predictive_values(0.01, 80, 0.9)


def test_a_near_certainty_is_not_worded_as_a_certainty():
    assert (
        "positive result it is >99.99%" in analytic.predictive_values(0.5, 1, 0.99999).blocks()[0]
    )
    assert "positive result it is 100%" in analytic.predictive_values(0.5, 0.9, 1).blocks()[0]
