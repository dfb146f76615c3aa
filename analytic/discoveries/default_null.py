"""Whether discoveries may rest on N(0, 1), or need the null that the central scores show.

A null that is 3% too wide lets in a third more false discoveries, and that is about the error of
its estimate. So N(0, 1) gives way on slight evidence, unless clear real effects explain it.
"""

import numpy as np
import scipy
from scipy import special

from veribayes.analytic.discoveries.null import EmpiricalNull, untestable
from veribayes.analytic.evidence.effect_prior import Alternative
from veribayes.arrays import Array

EDGES = np.linspace(-5.25, 5.25, 22)  # of bins; no score with one decimal lies on an edge
CLEAR = np.arange(2.5, 6.1, 0.5)  # the sizes of real effects that cannot pass for a wide null
SLIGHT = 1.3  # a gain in deviance, which chance gives a wider null in one list of eight


def needs_empirical(z: Array, fitted: EmpiricalNull, alternative: Alternative) -> bool:
    """Whether N(0, 1) would probably let in more false discoveries than it claims."""
    if not fitted.reaches_further(alternative):
        return False
    if fitted.theory == "does not fit":
        return True
    counts = np.histogram(z[~untestable(z)], EDGES)[0]
    theory, *towards_fitted = (
        _deviance(counts, step * fitted.mean, fitted.sd**step, alternative == "two-sided")
        for step in (0, 0.25, 0.5, 1)
    )
    return theory - min(towards_fitted) > SLIGHT


def _deviance(counts: Array, mean: float, sd: float, either_sign: bool) -> float:
    """Of the best mixture of this null and of clear effects, by reweighted least squares."""
    shares = np.diff(special.ndtr((EDGES[:, None] - mean) / sd - np.r_[0, CLEAR, -CLEAR]), axis=0)
    if either_sign:  # every score then counts twice, with each sign
        shares, counts = (shares + shares[::-1]) / 2, (counts + counts[::-1]) / 2
    expected = counts
    for _ in range(2):
        sds = np.sqrt(expected + 0.5)
        expected = shares @ scipy.optimize.nnls(shares / sds[:, None], counts / sds)[0]
    return float(2 * special.kl_div(counts, expected).sum())
