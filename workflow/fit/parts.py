"""What a fit holds, and what is computed from that."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from veribayes.analytic.posterior import Posterior
from veribayes.display.result import Result
from veribayes.models.base import Model
from veribayes.progress import progress
from veribayes.validation.checking.report import Report, Verdict
from veribayes.validation.criticism.headline import Headline, headline
from veribayes.validation.criticism.predictive import PredictiveCheck, can_check, predictive_check
from veribayes.workflow.fit.diagnostics import Diagnostics
from veribayes.workflow.fit.sampling import STATISTICS, Sampling


@dataclass(frozen=True, repr=False, eq=False)
class FitParts:
    """A `Fit` without its printout, its plots and its file, which are made from this."""

    model: Model
    sampling: Sampling | None = None
    reference: Posterior | None = field(default=None, kw_only=True)
    made_with: dict[str, str] | None = field(default=None, kw_only=True)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "findings"}

    @property
    def exact(self) -> Posterior | None:
        """What the draws were checked against: the exact posterior, or else the reference."""
        return self.reference if self.model.without_exact else self.model.exact()

    @property
    def draws(self) -> xr.DataTree | None:
        """For ArviZ."""
        return self.sampling.draws if self.sampling else None

    @property
    def validation(self) -> Report | None:
        """The check of the draws."""
        return self.sampling.validation if self.sampling else None

    @property
    def diagnostics(self) -> Diagnostics | None:
        return self.sampling.diagnostics if self.sampling else None

    @property
    def seed(self) -> int | None:
        return self.sampling.seed if self.sampling else None

    @property
    def verdict(self) -> Verdict | None:
        return self.sampling.validation.verdict if self.sampling else None

    @property
    def dropped(self) -> int:
        return self.model.dropped

    @cached_property
    def predictive_check(self) -> PredictiveCheck | None:
        """Whether the data contradict the model. None for totals, or fewer than three rows."""
        if not can_check(self.model):
            return None
        return predictive_check(self.model, self.draws if self.model.without_exact else None)

    @cached_property
    def headline(self) -> Headline:
        """The estimates that the printout leads with: the posterior's, unless they mislead."""
        return headline(self.model, self.predictive_check, self.estimates)

    @cached_property
    def findings(self) -> dict[str, Result]:
        """The model's ranking, Bayes factor or comparison of arms, if it has one."""
        return self.model.findings()

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each element: its mean, sd, and the equal-tailed lower, median and upper.

        These are the exact values or, where there is no posterior to check against, the draws'.
        The same with the prefix `sampled_`, and the diagnostics, cover the first 500 elements of
        a vector. A moment that does not exist is not estimated from the draws.
        """
        table = self.estimates.copy() if level == 0.95 else self._estimates(level)
        if self.sampling is None:
            return table
        if self.exact is not None:
            sampled = self.sampling.summary(level)
            table = _beside(table, sampled.rename(columns={n: f"sampled_{n}" for n in STATISTICS}))
            table.loc[~np.isfinite(table["mean"]), "sampled_mean"] = np.nan
            table.loc[~np.isfinite(table["sd"]), "sampled_sd"] = np.nan
        return _beside(table, self.sampling.diagnostics.table)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The first columns of `summary()`."""
        return self._estimates(0.95)

    def _estimates(self, level: float) -> pd.DataFrame:
        if self.exact is None and self.sampling:
            return self.sampling.summary(level)
        with progress("Summarising the posterior"):
            return (self.reference or self.model.exact()).summary(level)


def _beside(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """`table` with the columns of `other`, which may cover only the first elements of a vector."""
    columns = other.set_axis(_places(other)).iloc[:, 2:].reindex(_places(table))
    return pd.concat([table, columns.set_axis(table.index)], axis="columns")


def _places(table: pd.DataFrame) -> pd.MultiIndex:
    """Each row's variable, and its position within that."""
    return pd.MultiIndex.from_arrays([table["variable"], table.groupby("variable").cumcount()])
