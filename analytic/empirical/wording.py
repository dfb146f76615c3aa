"""How shrunken estimates are told and shown."""

import numpy as np
import pandas as pd

from veribayes.arrays import Array
from veribayes.display.blocks import Table, both_ends, format_number, spread_of
from veribayes.display.words import labelled

PRINTED = 14  # rows; of more, half as many from each end


def shrunken_range(labels: pd.Index, raw: Array, estimates: Array, subject: str) -> str:
    """The range of the estimates, against that of the raw values."""
    spread = float(np.nanmax(raw) - np.nanmin(raw)) / 4

    def shown(value: float) -> str:
        return format_number(value, spread, digits=3)

    of = f" of {subject}" if subject else ""
    before = f"The raw values run from {shown(np.nanmin(raw))} to {shown(np.nanmax(raw))}."
    if shown(estimates.min()) == shown(estimates.max()):
        return f"Every group's estimate{of} is about {shown(estimates[0])}. {before}"
    lowest, highest = (
        f"{shown(estimates[at])} ({labelled(labels[at], 'group')})"
        for at in (estimates.argmin(), estimates.argmax())
    )
    return f"Pulled towards one another, the estimates{of} run from {lowest} to {highest}. {before}"


def estimates_table(caption: str, table: pd.DataFrame) -> Table:
    """A short table as it is. Of a long one, the rows with the highest and lowest estimates."""
    if len(table) > PRINTED:
        caption += f": the {PRINTED // 2} highest and the {PRINTED // 2} lowest of {len(table):,}"
        table = both_ends(table.sort_values("estimate", ascending=False, kind="stable"), PRINTED)
    spread = spread_of(table) if "upper" in table else table["raw"].std()
    return Table(caption, table, np.asarray(spread))
