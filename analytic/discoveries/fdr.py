"""From the user's scores to their discoveries."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.discoveries.screen import Discoveries, NullChoice
from veribayes.analytic.discoveries.tails import read_scores
from veribayes.analytic.evidence.effect_prior import ALTERNATIVES, Alternative
from veribayes.errors import InputError


def false_discoveries(
    z: ArrayLike | None = None,
    *,
    p: ArrayLike | None = None,
    q: float = 0.1,
    alternative: Alternative = "two-sided",
    null: NullChoice | None = None,
    labels: ArrayLike | None = None,
    tests: int | None = None,
    missing: inputs.Missing = "raise",
) -> Discoveries:
    """Pick the discoveries among many tests, holding the expected share of false ones to `q`.

    Parameters
    ----------
    z, p
        The z-scores or the p-values of all the tests made, not only the promising ones.
    q
        The false discovery rate to hold.
    alternative
        For z-scores, the direction in which an effect counts: "two-sided", "greater" or "less".
    null
        "theoretical" takes null scores as N(0, 1). "empirical" fits their mean and spread to the
        central scores, which needs at least 200 tests, about 90% of them null. By default the
        former, unless the scores suggest that it is too narrow.
    labels
        A name for each test. A test without one is called by its row.
    tests
        How many tests were made, if only the most promising are given.
    missing
        "drop" leaves out rows with a missing value.

    Examples
    --------
    >>> false_discoveries(p=[0.001, 0.8, 0.04, 0.3, 0.02], q=0.1).rejected
    array([ True, False,  True, False,  True])
    >>> from veribayes import datasets
    >>> false_discoveries(datasets.load("hiv_z").z).null_fit
    'does not fit'
    """
    if (z is None) == (p is None):
        raise InputError("Give either z (the z-scores) or p (the p-values).")
    inputs.choice("alternative", alternative, ALTERNATIVES)
    inputs.choice("null", null, (None, "theoretical", "empirical"))
    if p is not None and alternative != "two-sided":
        raise InputError("alternative applies to z-scores only: p-values already have their side.")
    data = inputs.Columns(missing, z=z, p=p, labels=_named(labels))
    values = read_scores(data) if p is None else data.probabilities("p")
    found = Discoveries(
        values,
        "z" if p is None else "p",
        data.names("labels"),
        inputs.fraction("q", q),
        alternative,
        null,
        None if tests is None else inputs.whole("tests", tests, len(values)),
        data.dropped,
    )
    if null == "empirical":
        _ = found.chosen_null  # refuse now if there is none
    return found


def _named(labels: ArrayLike | None) -> ArrayLike | None:
    if labels is None or not (blank := np.asarray(pd.isna(np.asarray(labels)))).any():
        return labels
    names = np.array(labels, dtype=object)
    names[blank] = [f"(row {row + 1})" for row in np.flatnonzero(blank)]
    return pd.Series(names, labels.index) if isinstance(labels, pd.Series) else names
