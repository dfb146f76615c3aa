"""A reference in a saved fit: its marginals' tables and some joint draws, which need no model."""

from dataclasses import fields
from functools import partial

import numpy as np
import pandas as pd

from veribayes.analytic.importance.weighted import Weighted
from veribayes.analytic.joint import WeightedPoints
from veribayes.analytic.marginal import axes_of
from veribayes.analytic.numerics.links import IDENTITY, LOG, LOGIT
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.workflow.saving.migrations import Record

LINKS = {"identity": IDENTITY, "log": LOG, "logit": LOGIT}
MOST_DRAWS, MOST_VALUES = 8000, 4_000_000
TABLES = [f.name for f in fields(Weighted) if f.name != "link"]


def reference_record(reference: Posterior) -> Record:
    size = sum(variable.size for variable in reference.variables.values())
    count = max(min(MOST_DRAWS, MOST_VALUES // size), 100)
    draws = reference.complete({}, list(reference), np.random.default_rng(0), (count,))
    variables = {
        name: {
            "axes": list(axes_of(variable.labels).values()),
            "link": next(k for k, link in LINKS.items() if link.support == marginal.support),
            "tables": [getattr(marginal, table) for table in TABLES],
            "draws": draws[name],
        }
        for name, variable in reference.variables.items()
        for marginal in [variable.distribution]
    }
    return {
        "variables": variables,
        "method": reference.method,
        "log_evidence": reference.log_evidence,
    }


def reference_in(record: Record) -> Posterior:
    variables = {}
    for name, kept in record["variables"].items():
        tables, axes = dict(zip(TABLES, kept["tables"], strict=True)), kept["axes"]
        labels = pd.MultiIndex.from_product(axes) if axes[1:] else next(iter(axes), None)
        marginal = partial(Weighted, **tables, link=LINKS[kept["link"]])
        variables[name] = Variable(marginal, labels=labels)
    draws = {name: kept["draws"] for name, kept in record["variables"].items()}
    count, log_evidence = len(next(iter(draws.values()))), record["log_evidence"]
    return Posterior(
        variables,
        compute_log_evidence=None if log_evidence is None else partial(float, log_evidence),
        joints=(WeightedPoints(draws, np.full(count, 1 / count)),),
        is_exact=False,
        method=record["method"],
    )
