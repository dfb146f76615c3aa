"""What the posteriors of many groups share."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from veribayes import priors
from veribayes.analytic.numerics.sums import distinct
from veribayes.analytic.quadrature.averaging import Conditional
from veribayes.arrays import Array
from veribayes.errors import InputError


def representatives(*data: Array) -> Array:
    """For each group, the position of the first with the same data, and so the same posterior."""
    first, which = distinct(*data)
    return first[which]


def of_group(conditional: Conditional, labels: pd.Index, group: Hashable) -> Conditional:
    """A vector's conditional, narrowed to the group with this label."""
    if not isinstance(group, Hashable) or group not in labels:
        shown = ", ".join(map(repr, labels[:8].tolist())) + ("..." if len(labels) > 8 else "")
        raise InputError(f"group must be one of the model's labels ({shown}), not {group!r}.")
    return lambda _, *values: conditional(labels.get_loc(group), *values)


def log_prior_of_concentration(spread_prior: priors.Spread, log_concentration: Array) -> Array:
    """The density of log κ under a prior on the spread 1/√κ."""
    log_spread = -log_concentration / 2
    return spread_prior.logpdf(np.exp(log_spread)) + log_spread - np.log(2)
