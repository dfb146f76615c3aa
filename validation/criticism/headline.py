"""What may be said first of a fit whose data contradict its model."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from veribayes.models.base import Model
from veribayes.validation.criticism.predictive import (
    MANY_ROWS,
    PredictiveCheck,
    can_check,
    predictive_check,
)
from veribayes.validation.criticism.sandwich import NoSandwich, sandwich_intervals

LEAST_COVERAGE = 0.93  # of a 95% interval that is kept
MAX_WORK = 2e7  # as for the sandwich, but so that no fit waits long


@dataclass(frozen=True, eq=False)
class Headline:
    """The `estimates` that a fit leads with, their `source`, and the `doubt` to show with them.

    Without a source there is no answer, and the estimates are those of the contradicted model.
    """

    source: Literal["posterior", "sandwich"] | None
    estimates: pd.DataFrame
    doubt: str = ""


def headline(model: Model, check: PredictiveCheck | None, estimates: pd.DataFrame) -> Headline:
    """The posterior's `estimates` if they hold, or else ones that allow for the findings."""
    if check is None or not check.contradicted:
        return Headline("posterior", estimates)
    if model.widens_its_intervals:
        allowed = (
            "The intervals shown allow for the rows' real spread, but predictions may mislead."
        )
        return Headline("posterior", estimates, f"{check.contradiction} {allowed}")
    if model.tolerates and "location" not in check.departures:
        robust = _sandwich(model)
        leading = robust[robust["variable"].isin([*model.subjects(), *model.vectors()])]
        # A variance rests on the tails, also where the sample happens to show none.
        supports = [model.exact()[name].distribution.support for name in set(leading["variable"])]
        if len(leading) and (leading["coverage"].min() < LEAST_COVERAGE or (0, np.inf) in supports):
            allowing = (
                "So the answer does not come from the posterior: it is the sandwich estimate, "
                "which needs only that the rows are independent, and ignores the prior."
            )
            ends = {"estimate": "median", "sandwich_lower": "lower", "sandwich_upper": "upper"}
            table = robust[["variable", "label", *ends]].rename(columns=ends)
            return Headline("sandwich", table, f"{check.contradiction} {allowing}")
        if len(leading) or (check.departures <= model.tolerates and check.rows >= MANY_ROWS):
            harmless = "The answer's interval does not rest on that, but predictions would."
            return Headline("posterior", estimates, f"{check.contradiction} {harmless}")
    withheld = f"{check.contradiction} So no answer is given. {model.if_contradicted}"
    return Headline(None, estimates, withheld.strip())


def doubts_about_groups(model: Model) -> list[str]:
    """What contradicts a hierarchical model, if that bears on its groups' estimates.

    The mere shape of the rows does not, as each estimate rests on a mean of them.
    """
    if not can_check(model):
        return []
    check = predictive_check(model, model.sample(100, seed=0) if model.without_exact else None)
    table = check.table
    is_found, of_rows = table["direction"].notna(), table["of"] == "data"
    if (is_outlier := is_found & (table["feature"] == "outliers")).any():
        is_found = is_outlier  # which sets off other findings, and is what a reader can look up
    if (is_found & ~of_rows).any():
        bearing = (
            "Pooling takes the groups to be of one kind. One that is not can be pulled too far, "
            "and distorts the average and the pooling of the rest."
        )
    elif is_outlier.any():
        bearing = "A few such rows can move an estimate, so see whether they are right."
    elif check.departures - model.tolerates - {"shape"}:
        bearing = "So some groups' intervals may be too narrow."
    else:
        return []
    shown = replace(check, table=table.assign(direction=table["direction"].where(is_found)))
    return [f"{shown.contradiction} {bearing}"]


def _sandwich(model: Model) -> pd.DataFrame:
    """No rows, if there is none."""
    try:
        return sandwich_intervals(model, 0.95, MAX_WORK)
    except NoSandwich:
        return pd.DataFrame({"variable": np.array([], dtype=str)})
