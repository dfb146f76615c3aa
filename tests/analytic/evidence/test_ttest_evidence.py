import json
import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from veribayes import InputError
from veribayes.analytic import ttest_log_bf10

PRIORS = [
    ({"prior": "cauchy", "scale": 0.5}, stats.cauchy(0, 0.5).pdf, (-8, 8)),
    ({"prior": "cauchy", "scale": 0.5, "location": 0.35}, stats.cauchy(0.35, 0.5).pdf, (-8, 8)),
    ({"prior": "normal", "scale": 0.8}, stats.norm(0, 0.8).pdf, (-8, 8)),
    ({"prior": "normal", "scale": 0.2, "location": 0.35}, stats.norm(0.35, 0.2).pdf, (-3, 3)),
    ({"prior": "uniform", "scale": 0.6, "location": 0.2}, lambda d: 1 / 1.2, (-0.4, 0.8)),
    (
        {"prior": "moment", "scale": 0.3},
        lambda d: (d / 0.3) ** 2 * stats.norm.pdf(d, 0, 0.3),
        (-4, 4),
    ),
]


@pytest.mark.parametrize(
    ("arguments", "alternative", "expected"),
    [  # by mpmath
        ((55, 1200, 1200), "two-sided", 973.326907201619),
        ((0.8, 30), "two-sided", math.log(0.2607972552)),
        ((0.8, 30), "greater", math.log(0.4048580327)),
        ((0.8, 30), "less", math.log(0.1167364778)),
        ((17, 400), "two-sided", 105.199528078857),
        ((17, 400), "less", -5.66688135405725),
        ((0, 2), "two-sided", -0.6478744644493182),
    ],
)
def test_hard_cases(arguments, alternative, expected):
    assert ttest_log_bf10(*arguments, alternative=alternative) == pytest.approx(expected, abs=1e-9)


def test_the_reference_grid(reference_data):
    grid = json.loads((reference_data / "expected.json").read_text())["no_file"]["ttest_tstat_grid"]
    assert len(grid["value"]) == 300
    for row in grid["value"]:
        side = row["alternative"].replace("_", "-")
        found = ttest_log_bf10(row["t"], row["n1"], row["n2"], row["rscale"], side)
        assert found == pytest.approx(row["mpmath_log_bf10"], rel=1e-9, abs=1e-9), row


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(("options", "density", "ends"), PRIORS)
def test_every_prior_against_the_noncentral_t(options, density, ends, known):
    t, root = 2.1, math.sqrt(12 * 9 / 21)
    x, w = np.polynomial.legendre.leggauss(200)

    def likelihood(shift):
        return stats.norm.pdf(t - shift) if known else stats.nct.pdf(t, 19, shift)

    def marginal(end):
        effect = (x + 1) * end / 2
        return abs(end) / 2 * w @ (likelihood(effect * root) * density(effect)) / likelihood(0.0)

    below, above = map(marginal, ends)
    least = -np.inf if options["prior"] == "cauchy" else ends[0]
    negative = 0.5 if "location" not in options else integrate.quad(density, least, 0)[0]
    expected = {
        "two-sided": below + above,
        "less": below / negative,
        "greater": above / (1 - negative),
    }
    for side, factor in expected.items():
        found = ttest_log_bf10(t, 12, 9, alternative=side, known_sigma=known, **options)
        assert found == pytest.approx(math.log(factor), abs=1e-9)


@given(st.floats(-1e4, 1e4), st.integers(2, 10**9), st.floats(-3, 2), st.booleans())
def test_quadrature_agrees_with_closed_forms_at_any_size(t, n, log_scale, known):
    scale = 10**log_scale
    with mp.workdps(40):
        df, square, spread = mp.mpf(n - 1), mp.mpf(t) ** 2, 1 + n * mp.mpf(scale) ** 2
        ratio = (1 - 1 / spread) * square / (df + square / spread)
        z2 = (1 - 1 / spread) * square if known else n * ratio
        normal = (z2 / 2 if known else n * mp.log1p(ratio) / 2) - mp.log(spread) / 2
        expected = {"normal": normal, "moment": normal + mp.log((1 + z2) / spread)}
    for prior, value in expected.items():
        found = ttest_log_bf10(t, n, scale=scale, prior=prior, known_sigma=known)
        assert found == pytest.approx(float(value), rel=1e-8, abs=1e-8)
    for side in ("greater", "less"):
        options = {"prior": "normal", "alternative": side, "known_sigma": known}
        shifted = ttest_log_bf10(t, n, scale=scale, location=1e-300, **options)
        assert shifted == pytest.approx(ttest_log_bf10(t, n, scale=scale, **options), 1e-8, 1e-8)


@given(st.floats(-300, 300), st.integers(3, 10**7), st.floats(-3, 1))
def test_a_cauchy_prior_is_continuous_in_its_location(t, n, log_scale):
    for side in ("two-sided", "greater"):
        centred, moved = (
            ttest_log_bf10(t, n, scale=10**log_scale, alternative=side, location=location)
            for location in (0, 1e-300)
        )
        assert moved == pytest.approx(centred, rel=1e-7, abs=1e-7)


def test_arrays_broadcast_and_match_single_calls():
    t, n, scale = np.array([[-3.0], [0.5], [400.0]]), np.array([5, 50]), np.array([0.5, 2.0])
    found = ttest_log_bf10(t, n, 7, scale, "greater")
    expected = [
        [ttest_log_bf10(x, *row, "greater") for row in ((5, 7, 0.5), (50, 7, 2))] for x in t[:, 0]
    ]
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert ttest_log_bf10([], 10).shape == (0,)
    assert ttest_log_bf10(2, np.int8(100), np.int8(100)) == ttest_log_bf10(2, 100, 100)


def test_lindleys_paradox():
    """At p = 0.01, a large enough sample favours the null: BF01 ≈ √(πn/2)·exp(-t²/2)."""
    n = np.array([1e2, 1e4, 1e6, 1e8])
    logs = ttest_log_bf10(2.576, n, scale=1)
    assert logs[0] > 0 > logs[1] > logs[2] > logs[3]
    assert -logs[3] == pytest.approx(math.log(math.pi * 1e8 / 2) / 2 - 2.576**2 / 2, abs=1e-6)


@pytest.mark.parametrize("prior", ["cauchy", "normal", "uniform"])
def test_bartletts_paradox(prior):
    """Each tenfold widening of a vague prior costs the alternative a factor of ten."""
    logs = ttest_log_bf10(5, 50, scale=[1, 1e4, 1e5, 1e6], prior=prior)
    assert logs[0] > 5
    assert logs[-1] < -3
    np.testing.assert_allclose(np.diff(logs[1:]), -math.log(10), atol=1e-6)


@pytest.mark.parametrize("options", [{"prior": "flat"}, {"scale": math.inf}])
def test_an_improper_prior_is_refused(options):
    with pytest.raises(InputError, match="Bartlett's paradox"):
        ttest_log_bf10(5, 50, **options)


def test_a_normal_prior_caps_the_evidence_and_a_cauchy_does_not():
    t = np.array([1e6, 1e9, 1e12])
    np.testing.assert_allclose(ttest_log_bf10(t, 5, scale=1, prior="normal"), 2 * math.log(6))
    np.testing.assert_allclose(np.diff(ttest_log_bf10(t, 5)), 3 * math.log(1e3))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, math.nan], 10), {}, "t must be a finite number, but is nan in row 2"),
        ((math.inf, 10), {}, "t must be a finite number"),
        (("many", 10), {}, "t must be a finite number"),
        ((1, 1), {}, "n1 of at least 2"),
        ((1, 10.5), {}, "n1 must be a whole number"),
        ((1, 10, -1), {}, "n2 must be a whole number"),
        (([1, 2], [5, 6, 7]), {}, "must match in shape"),
        ((1, 10), {"scale": 0}, "scale must be above zero"),
        ((1, 10), {"alternative": "both"}, "alternative must be one of"),
        ((1, 10), {"prior": "moment", "location": 1}, "centred on zero"),
        ((1, 10), {"prior": "uniform", "location": 1, "alternative": "less"}, "wrong side"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(InputError, match=message):
        ttest_log_bf10(*arguments, **options)
