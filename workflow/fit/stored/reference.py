"""A reference in a saved fit: its marginals' tables and some joint draws, which need no model."""

from dataclasses import fields
from functools import partial

import numpy as np

from veribayes.analytic.importance.weighted import Weighted
from veribayes.analytic.joint import WeightedPoints
from veribayes.analytic.marginal import axes_of
from veribayes.analytic.numerics.links import IDENTITY, LOG, LOGIT
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.workflow.fit.diagnostics import labels_from
from veribayes.workflow.saving.migrations import Record

LINKS = {"identity": IDENTITY, "log": LOG, "logit": LOGIT}
MOST_DRAWS, MOST_VALUES = 8000, 4_000_000
TABLES = [f.name for f in fields(Weighted) if f.name != "link"]


def reference_record(reference: Posterior) -> Record:
    size = sum(variable.size for variable in reference.variables.values())
    count = max(min(MOST_DRAWS, MOST_VALUES // size), 100)
    draws = reference.complete({}, list(reference), np.random.default_rng(0), (count,))
    variables = {}
    for name, variable in reference.variables.items():
        marginal = variable.distribution
        variables[name] = {
            "axes": list(axes_of(variable.labels).values()),
            "link": next(k for k, link in LINKS.items() if link.support == marginal.support),
            "tables": [getattr(marginal, table) for table in TABLES],
            "draws": draws[name],
        }
    return {
        "variables": variables,
        "method": reference.method,
        "log_evidence": reference.log_evidence,
    }


def reference_in(record: Record) -> Posterior:
    variables = {}
    for name, kept in record["variables"].items():
        tables = dict(zip(TABLES, kept["tables"], strict=True))
        marginal = partial(Weighted, **tables, link=LINKS[kept["link"]])
        variables[name] = Variable(marginal, labels=labels_from(kept["axes"]))
    draws = {name: kept["draws"] for name, kept in record["variables"].items()}
    count, log_evidence = len(next(iter(draws.values()))), record["log_evidence"]
    return Posterior(
        variables,
        compute_log_evidence=None if log_evidence is None else partial(float, log_evidence),
        joints=(WeightedPoints(draws, np.full(count, 1 / count)),),
        is_exact=False,
        method=record["method"],
    )
