"""What `fit` returns: draws beside the exact posterior, with the verdict on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs
from veribayes.analytic.marginal import element_name, summary_table
from veribayes.display.result import Block, Table
from veribayes.validation.checking.report import Report, Verdict
from veribayes.workflow.fit.answers import answer
from veribayes.workflow.fit.diagnostics import Diagnostics, leading_elements
from veribayes.workflow.fit.exact_fit import ExactFit

STATISTICS = ["mean", "sd", "lower", "median", "upper"]


@dataclass(frozen=True, repr=False, eq=False)
class Fit(ExactFit):
    """A model's NUTS draws, beside its exact posterior, with the verdict on them."""

    draws: xr.DataTree
    validation: Report
    diagnostics: Diagnostics
    seed: int

    @property
    def verdict(self) -> Verdict:
        return self.validation.verdict

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each element: the exact values, those of the draws, and the diagnostics.

        The exact mean, sd, lower, median and upper (an equal-tailed interval) come first. The same
        with the prefix `sampled_` cover the first 500 elements of a vector. A moment that does not
        exist is not estimated from the draws.
        """
        table = super().summary(level)
        sampled = self._sampled_summary(level).rename(
            columns={n: f"sampled_{n}" for n in STATISTICS}
        )
        table = beside(beside(table, sampled), self.diagnostics.table)
        table.loc[~np.isfinite(table["mean"]), "sampled_mean"] = np.nan
        table.loc[~np.isfinite(table["sd"]), "sampled_sd"] = np.nan
        return table

    def advice(self) -> list[str]:
        """Whether to trust the draws, in plain words."""
        report, concerns = self.validation, "; ".join(self.diagnostics.concerns)
        if report.passed:
            aside = f" ArviZ notes that {concerns}, which did no harm beyond these bounds."
            return [f"You can trust these draws. {report.conclusion}{aside if concerns else ''}"]
        remedy = "Rely on the exact values, which do not depend on the draws."
        opening = "Do not trust" if self.verdict == Verdict.FAIL else "Do not yet trust"
        found = "; ".join([*report.findings[:3], *self.diagnostics.concerns])
        return [f"{opening} these draws. {report.conclusion}", f"Found: {found}.", remedy]

    @property
    def title(self) -> str:
        return f"{type(self.model).__name__}: {self.verdict}"

    def blocks(self) -> list[Block]:
        summary = self.summary()
        return [
            answer(self.model, summary),
            *self.advice(),
            *self._doubts(),
            _side_by_side(self._shown(summary)),
            *self.exact.remarks(),
            *self._remarks(summary),
            *self._sampling(),
        ]

    def above_plots(self) -> list[Block]:
        opening, *rest = super().blocks()
        return [opening, *self.advice(), *rest]

    def details(self) -> list[Block]:
        used = self.draws["posterior"].attrs
        settings = (
            f"Seed {self.seed}; {used['sampler']}'s NUTS on the {used['form']} form, after "
            f"{used['tuning_steps']:,} steps of warm-up."
        )
        return [*self._compared(), *self._sampling(), settings, *super().details()]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "verdict": self.verdict,
            "seed": self.seed,
            **self._origins(),
            "divergences": self.diagnostics.divergences,
            "bfmi": self.diagnostics.bfmi,
            "validation": self.validation,
        }

    def _sampled_summary(self, level: float) -> pd.DataFrame:
        posterior = self.draws["posterior"]
        table, values = leading_elements(posterior, list(map(str, posterior.data_vars)))
        flat, tail = values.reshape(len(values), -1), (1 - inputs.fraction("level", level)) / 2
        quantiles = np.quantile(flat, [tail, 0.5, 1 - tail], 1)
        table[STATISTICS] = np.transpose([flat.mean(1), flat.std(1, ddof=1), *quantiles])
        return table

    def _compared(self) -> list[Block]:
        return [_side_by_side(self.summary().dropna(subset="sampled_median"))]

    def _sampling(self) -> list[Block]:
        origins = self._origins()
        provenance = f"NUTS sampled {', '.join(origins['sampled_by_nuts'])}."
        if conditional := ", ".join(origins["drawn_conditionally"]):
            provenance += f" Given those, {conditional} came from exact conditional distributions."
        return [*self.diagnostics.blocks(), f"{provenance} {self.validation.scope}"]

    def _origins(self) -> dict[str, list[str]]:
        attributes = self.draws["posterior"].attrs
        return {key: attributes[key].split() for key in ("sampled_by_nuts", "drawn_conditionally")}


def beside(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """`table` with the columns of `other`, which may cover only the first elements of a vector."""
    columns = other.set_axis(_places(other)).iloc[:, 2:].reindex(_places(table))
    return pd.concat([table, columns.set_axis(table.index)], axis="columns")


def _places(table: pd.DataFrame) -> pd.MultiIndex:
    """Each row's variable, and its position within that."""
    return pd.MultiIndex.from_arrays([table["variable"], table.groupby("variable").cumcount()])


def _side_by_side(summary: pd.DataFrame) -> Table:
    exact = summary_table(summary)
    shown = summary[STATISTICS].copy()
    shown.insert(0, "variable", list(map(element_name, summary["variable"], summary["label"])))
    for name in STATISTICS:
        cells = summary[f"sampled_{name}"]
        shown.insert(list(shown.columns).index(name) + 1, "NUTS", cells, allow_duplicates=True)
    caption = "Exact values, each with the draws' beside it; 95% equal-tailed intervals"
    return Table(caption, shown, exact.spread)
