"""The sentences in which a model gives its answer, made from a posterior's summary."""

import pandas as pd

from veribayes.display.blocks import format_number
from veribayes.display.words import labelled


def estimate(subject: str, summary: pd.DataFrame, name: str) -> str:
    """The median and the 95% interval of the scalar `name`, which the reader knows as `subject`."""
    lower, median, upper = numbers(summary[summary["variable"] == name].iloc[0])
    return (
        f"{subject} is about {median}, and lies between {lower} and {upper} with 95% probability."
    )


def extremes(subject: str, summary: pd.DataFrame, name: str, unit: str) -> str:
    """The lowest and the highest element of the vector `name`, each of which is a `unit`."""
    rows = summary[summary["variable"] == name]
    lowest, highest = rows.loc[rows["median"].idxmin()], rows.loc[rows["median"].idxmax()]
    if len(rows) == 1:
        return f"For {labelled(lowest['label'], unit)}, {subject} is about {numbers(lowest)[1]}."
    return (
        f"Over the {len(rows):,} {unit}s, {subject} runs from {numbers(lowest)[1]} "
        f"({labelled(lowest['label'], unit)}) to {numbers(highest)[1]} "
        f"({labelled(highest['label'], unit)})."
    )


def numbers(row: pd.Series) -> list[str]:
    """A row's lower end, median and upper end, with the digits that its uncertainty calls for."""
    spread = (row["upper"] - row["lower"]) / 4
    return [format_number(row[name], spread, digits=3) for name in ("lower", "median", "upper")]
