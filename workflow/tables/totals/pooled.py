"""Whether a row of a table of studies is the pooled estimate of the others."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from veribayes.arrays import Array
from veribayes.workflow.tables.totals.sums import last_place

Z = 1.96  # intervals are taken to be of 95%


def has_studies(values: pl.DataFrame) -> bool:
    columns = {name for name, kind in values.schema.items() if kind.is_numeric()}
    return "estimates" in columns and (
        bool({"se", "variances"} & columns) or {"lower", "upper"} <= columns
    )


def chance_of_pooling(values: pl.DataFrame, at: int, others: Array) -> float:
    """How easily luck would bring row `at` this close to what the rows `others` pool to."""
    columns = {column.name: column.to_numpy() for column in values if column.dtype.is_numeric()}
    luck = 1.0
    with np.errstate(all="ignore"):  # a scale that does not suit the numbers matches nothing
        for estimates, se, rounding, se_rounding in _scales(columns, at):
            usable = others[np.isfinite(estimates[others]) & (se[others] > 0)]
            if len(usable) < 2 or not se[at] < np.median(se[usable]):
                continue
            y, variances = estimates[usable], se[usable] ** 2
            slack, se_slack = rounding + 0.03 * se[at], se_rounding + 0.02 * se[at]
            for between in _between_variances(y, variances):
                weights = 1 / (variances + between)
                mean, error = weights @ y / weights.sum(), weights.sum() ** -0.5
                if abs(mean - estimates[at]) <= slack and abs(error - se[at]) <= se_slack:
                    spread = max(y.std(), error)
                    luck = min(luck, slack / spread * se_slack / np.median(se[usable]))
    return luck


def _scales(columns: Mapping[str, Array], at: int) -> Iterator[tuple[Array, Array, float, float]]:
    """Estimates and errors, each with its rounding in row `at`: as given, and as log ratios."""
    estimates = columns["estimates"]
    half = last_place(estimates) / 2
    for scale, slope in ((np.positive, 1.0), (np.log, 1 / abs(estimates[at]))):
        if "se" in columns:
            se, rounding = columns["se"], last_place(columns["se"]) / 2
        elif "variances" in columns:
            se = np.sqrt(columns["variances"])
            rounding = last_place(columns["variances"]) / (4 * se[at])
        else:
            se = (scale(columns["upper"]) - scale(columns["lower"])) / (2 * Z)
            rounding = half * slope / Z
        yield scale(estimates), se, half * slope, rounding


def _between_variances(y: Array, variances: Array) -> list[float]:
    """The usual estimates of the variance between studies: none, DerSimonian-Laird's, and REML."""
    weights = 1 / variances
    q = weights @ (y - weights @ y / weights.sum()) ** 2
    scale = weights.sum() - weights @ weights / weights.sum()
    moments = max(0.0, float((q - len(y) + 1) / scale))
    reml = moments
    for _ in range(50):
        weights = 1 / (variances + reml)
        excess = (y - weights @ y / weights.sum()) ** 2 - variances
        reml = max(0.0, float(weights**2 @ excess / (weights @ weights) + 1 / weights.sum()))
    return [0.0, moments, reml]
