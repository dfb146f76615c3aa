"""Groups from one population."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.audit.harness import Cell, Claim, Estimate
from veribayes import models


def binomial(rng, groups, rate, trials, spread):
    """Sizes differ tenfold, and the log odds have the standard deviation `spread`."""
    sizes = np.ceil(trials * 10 ** rng.uniform(-0.5, 0.5, groups)).astype(int)
    rates = 1 / (1 + (1 / rate - 1) * np.exp(-spread * rng.standard_normal(groups)))
    model = models.HierarchicalBinomial(rng.binomial(sizes, rates), sizes)
    answers = {"the groups' rates": Estimate.of(model.exact()["theta"], rates)}
    if spread == 0:
        answers["a winner"] = Claim(model.rank(draws=400).table.p_best.max() > 0.95, allowed=0.05)
    return answers


def cells() -> Iterator[Cell]:
    yield Cell("5 rates of 0.1", partial(binomial, groups=5, rate=0.1, trials=100, spread=0), 20)
