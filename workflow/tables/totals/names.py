"""What a row's name says of whether it sums up others."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from veribayes.arrays import Array

TOTAL = (
    "(?:sub-? ?)?totals?|totaal|totales?|totalt|sum|summe|gesamt|gesamtergebnis|insgesamt|overall"
    "|average|mean|mittelwert|moyenne|promedio|合計|合计|总计|小計|итого|всего"
)
POOLED = "pooled|summary|combined"
EVERY = "all|alle|both|tous|todos|ensemble|everyone|national|nationwide|aggregate|avg|median"
EFFECT = "effect(?: size)?|estimate|result|mean|average|total|général"
MODEL = r"(?:re|fe|ee|ce) model|(?:random|fixed|common|equal)[- ]effects?|prediction interval"

CERTAIN = (
    rf"^(?:(?:grand )?(?:{TOTAL})|(?:{TOTAL}|{POOLED}) (?:{EFFECT})|(?:{MODEL})(?: model)?)"
    r"[\s:*]*(?:\(.*)?$"
)
HINT = f"{TOTAL}|{POOLED}|{EVERY}|{MODEL}"
POSSIBLE = rf"^(?:{HINT})\b|\b(?:{HINT})[\s:*]*(?:\(.*)?$"
STATISTIC = (
    r"^(?:s\.?[de]\.?m?|st(?:andar)?d?\.? ?(?:dev|err)\w*\.?|std|var\w*|m(?:in|ax)\w*|n|count)$"
)
LONGEST = 80


class Names(NamedTuple):
    """For each row of a batch, the name that may mark it as a summary, and how surely it does.

    "Total (95% CI)" is `certain`. "North total" and "All Saints" are `possible`.
    """

    text: pl.Series
    certain: Array
    possible: Array

    @classmethod
    def of(cls, columns: Sequence[tuple[pl.Series, pl.Series]], rows: int) -> Self:
        """From columns of text, each beside its distinct values."""
        text = columns[0][0] if columns else pl.repeat(None, rows, dtype=pl.String, eager=True)
        certain, possible = np.zeros(rows, bool), np.zeros(rows, bool)
        for cells, levels in columns:
            hinted = levels.filter(levels.str.contains(f"(?i){HINT}")).unique()
            hinted = hinted.filter(hinted.str.len_chars() <= LONGEST)
            if not len(hinted):
                continue
            for marked, pattern in ((possible, POSSIBLE), (certain, CERTAIN)):
                if len(named := hinted.filter(_plain(hinted).str.contains(pattern))):
                    found = cells.is_in(named.implode()).fill_null(False)
                    text = cells.zip_with(found & pl.Series(~certain), text)
                    marked |= found.to_numpy()
        if certain.any():  # "Mean" is often followed by "SD", "Min" and "Max"
            statistic = _plain(text).str.contains(STATISTIC).fill_null(False).to_numpy()
            foot = np.logical_and.accumulate((certain | possible | statistic)[::-1])[::-1]
            certain |= foot & np.logical_or.accumulate(foot & certain)
        return cls(text, certain, possible & ~certain)

    def of_row(self, at: int) -> str:
        """A row's name for a message, or nothing if it has only a number."""
        name = (self.text[at] or "").strip()[:LONGEST]
        return name if any(map(str.isalpha, name)) else ""


def stands_out(batch: pl.DataFrame) -> bool:
    """Whether the last row alone has an empty cell, or alone begins with something but a number."""
    cells = batch.select(pl.selectors.string()).tail(1000)
    empty = cells.select(pl.all().fill_null("").str.strip_chars() == "")
    odd = [*empty, *(first.cast(pl.Float64, strict=False).is_null() for first in cells[:, :1])]
    return any(column[-1] and column.sum() == 1 for column in odd)


def _plain(names: pl.Series) -> pl.Series:
    return names.str.to_lowercase().str.replace_all(r"[\s_]+", " ").str.strip_chars()
