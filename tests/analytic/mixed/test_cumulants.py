"""The series behind every likelihood of counts, against mpmath."""

import mpmath
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from veribayes.analytic.mixed.counts.cumulants import cumulant, cumulants


@given(st.floats(-700, 700) | st.floats(-5, 5))
@example(0.0)
@example(np.log(2) / 2)
def test_values_and_slopes(eta):
    with mpmath.workdps(40):
        odds = mpmath.exp(eta)
        mean, height, slope = map(float, (odds, mpmath.log1p(odds), odds / (1 + odds)))
    assert cumulant(True, eta) == pytest.approx((mean, mean), rel=2e-13, abs=0)
    assert cumulant(False, eta) == pytest.approx((height, slope), rel=2e-13, abs=0)


def test_far_values_stay_finite_and_nan_stays_nan():
    eta = np.array([-1e9, 1e9, np.nan])
    assert cumulants(False, eta) == pytest.approx([0, 1e9, np.nan], nan_ok=True)
    assert cumulants(True, eta) == pytest.approx([0, np.exp(700), np.nan], nan_ok=True)
