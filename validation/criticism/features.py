"""Tests of one layer of a model: its outliers, location, spread, skew and tails.

Given a draw from the posterior, each value's place in its own distribution is uniform and
independent of the others if the model is right (Johnson, 2007). So a discrepancy's distribution
in replicated data is known, and none have to be simulated.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from veribayes.arrays import Array
from veribayes.models.assumptions import Departure, Layer

EDGE = 1e-16
LEANINGS = {
    "location": ("are lower on average than expected", "are higher on average than expected"),
    "spread": ("are more bunched than expected", "are more spread out than expected"),
    "skew": ("are skewed to the left", "are skewed to the right"),
    "tails": (
        "have a flatter middle than expected, or two humps",
        "have a sharper peak and heavier tails than expected",
    ),
    "uneven spread": (
        "are more spread out where the prediction is low",
        "are more spread out where the prediction is high",
    ),
}


class Test(NamedTuple):
    """The way that a feature leans, its median p-value, and the kind of departure that it is."""

    feature: str
    direction: str
    p_value: float
    departure: Departure


class Features(NamedTuple):
    """`lone_outlier` says whether the most extreme value is so for the data's own spread too."""

    tests: list[Test]
    lone_outlier: bool

    def findings(self, level: float) -> list[Test]:
        """The tests that fail, but for those that a wrong location or spread would set off too.

        A shift moves the spread's score less than its own, so a spread that is clearer is real.
        """
        failed = {test.feature: test for test in self.tests if test.p_value < level}
        location, spread = failed.get("location"), failed.get("spread")
        kept = set(failed)
        if location:
            clearer = spread and spread.p_value < location.p_value
            kept = {"outliers", "location", "spread"} if clearer else {"outliers", "location"}
        elif spread and spread.departure == "spread":
            kept = {"outliers", "spread"} if self.lone_outlier else {"spread"}
        return [test for test in failed.values() if test.feature in kept]


def places(layer: Layer, rng: np.random.Generator) -> Array:
    """Each value's CDF, by draw. A count takes a random place within its own step."""
    distribution, x, _ = layer
    u = np.atleast_2d(distribution.cdf(x))
    if distribution.discrete:
        u = u - rng.random(u.shape) * (u - distribution.cdf(x - 1))
    return np.asarray(u.clip(EDGE, 1 - EDGE))


def features_of(layer: Layer, u: Array, what: str) -> Features:
    """Given the `places` of the values, which are called `what`."""
    n, mean = u.shape[-1], layer.distribution.mean()
    gaps = np.broadcast_to(layer.values - mean, u.shape)
    variances = np.broadcast_to(layer.distribution.var(), u.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        residuals = np.nan_to_num(gaps / np.sqrt(variances), posinf=0, neginf=0)
        plain_shift = np.nan_to_num(gaps.sum(-1) / np.sqrt(variances.sum(-1)))
    # The mean normal score has a known distribution, but a wrong shape can move it too. So it
    # counts only as far as the plain mean bears it out, which can only make false alarms rarer.
    shift = special.ndtri(u).sum(-1) / n**0.5
    scores = {"location": shift.clip(np.minimum(plain_shift, 0), np.maximum(plain_shift, 0))}
    scores |= _shape_scores(u, mean)
    typical = {feature: float(np.median(z)) for feature, z in scores.items()}

    # Likewise, a spread is only a matter of shape unless the plain variance bears it out.
    scale = np.median(np.sqrt(np.mean(residuals**2, axis=-1)))
    wrong_scale = scale > 1.1 if typical["spread"] > 0 else scale < 1 / 1.1
    kinds: dict[str, Departure] = {
        "location": "location",
        "spread": "spread" if wrong_scale else "shape",
        "uneven spread": "uneven spread",
    }
    tests = [
        Test(
            feature,
            f"the {what} {LEANINGS[feature][z > 0]}",
            float(2 * special.ndtr(-abs(z))),
            kinds.get(feature, "shape"),
        )
        for feature, z in typical.items()
    ]
    lone = np.median(abs(residuals).max(-1)) > scale * (np.sqrt(2 * np.log(n)) + 2)
    return Features([_outlier(layer, u), *tests], bool(lone))


def _outlier(layer: Layer, u: Array) -> Test:
    tail = 2 * np.minimum(u, 1 - u)
    p_values = -np.expm1(u.shape[-1] * np.log1p(-tail.min(-1).clip(max=1 - EDGE)))
    worst = layer.name_of(int(np.log(tail).sum(0).argmin()))
    return Test("outliers", f"{worst} is too extreme", float(np.median(p_values)), "shape")


def _shape_scores(u: Array, mean: Array) -> dict[str, Array]:
    """By draw, z-scores from Legendre polynomials of the places.

    They are uncorrelated, and bounded, so one outlier cannot set them off.
    """
    n, x = u.shape[-1], 2 * u - 1
    square = x * x
    spread = (3 * square - 1) * (5**0.5 / 2)
    skew = x * (5 * square - 3) * (7**0.5 / 2)
    tails = ((35 * square - 30) * square + 3) * (3 / 8)
    terms = {"spread": spread, "skew": skew, "tails": tails}
    scores = {feature: term.sum(-1) / n**0.5 for feature, term in terms.items()}
    if np.shape(mean)[-1:] == (n,):
        high = np.broadcast_to(mean > mean.mean(-1, keepdims=True), u.shape)
        side = high - high.mean(-1, keepdims=True)
        if (length := np.linalg.norm(side, axis=-1)).all():
            scores["uneven spread"] = np.sum(side * spread, -1) / length
    return scores
