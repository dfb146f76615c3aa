"""The Bayes factor of one simple hypothesis against another: the likelihood ratio."""

import math

import numpy as np
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.arrays import Array, Frozen
from veribayes.errors import InputError


def point_bayes_factor(
    x: ArrayLike, null: Frozen, alternative: Frozen, *, prior_null: float = 0.5
) -> BayesFactor:
    """The Bayes factor for independent observations `x`, where neither hypothesis has unknowns.

    `null` and `alternative` are distributions from `scipy.stats`, with their parameters.

    >>> from scipy import stats
    >>> coin = point_bayes_factor(7, stats.binom(10, 0.5), stats.binom(10, 0.75))
    >>> round(coin.bf10, 4), coin.alternative
    (2.1357, 'binom(10, 0.75)')
    """
    values = inputs.Columns(x=x).numbers("x")
    for name, hypothesis in (("null", null), ("alternative", alternative)):
        if not hasattr(hypothesis, "dist"):
            raise InputError(
                f"{name} must be a distribution with its parameters, such as "
                f"scipy.stats.binom(10, 0.5), but is {hypothesis!r:.60}."
            )
    if (discrete := hasattr(null, "logpmf")) != hasattr(alternative, "logpmf"):
        raise InputError("null and alternative must both be discrete, or both continuous.")
    logs = [(h.logpmf if discrete else h.logpdf)(values).sum() for h in (null, alternative)]
    for name, log in zip(("null", "alternative"), logs, strict=True):
        if not math.isfinite(log):
            raise InputError(
                f"x is impossible under the {name}, or its parameters are, so no Bayes factor is "
                "needed to reject it."
            )
    return BayesFactor(float(logs[1] - logs[0]), _name(null), _name(alternative), prior_null)


def _name(hypothesis: Frozen) -> str:
    def shown(value: Array | float) -> str:
        return "..." if np.ndim(value) else f"{value:g}"

    named = (f"{name}={shown(value)}" for name, value in hypothesis.kwds.items())
    return f"{hypothesis.dist.name}({', '.join([*map(shown, hypothesis.args), *named])})"
