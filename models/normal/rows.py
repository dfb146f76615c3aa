"""What the models of normal observations have in common: they take rows, or summaries of rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs, priors
from veribayes.analytic.sufficient import Samples
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import Model, column

SUMMARY = ("n", "mean", "sd")
POWERS = {"reference": priors.Power(2)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NormalRows(Model):
    """In place of the observations, each row of `n`, `mean` and `sd` may summarise a sample."""

    n: Any = column("counts", "in place of observations: the size of each sample", None)
    mean: Any = column("numbers", "with n: each sample's mean", None)
    sd: Any = column("numbers", "with n: each sample's standard deviation (divisor n - 1)", None)

    @property
    def summarised(self) -> bool:
        """Whether the model has summaries in place of the observations."""
        return getattr(self, self.observed_name) is None

    @property
    def observed(self) -> xr.DataArray:
        if self.summarised:
            raise InputError(
                f"This needs the observations {self.observed_name}, not their summary."
            )
        return super().observed

    def _read(self, *others: str) -> inputs.Columns:
        """Check the observations or their summaries, beside the columns `others`."""
        name = self.observed_name
        given = [key for key in (name, *SUMMARY) if getattr(self, key) is not None]
        if given not in ([name], list(SUMMARY)):
            raise InputError(
                f"Give either {name}, or n, mean and sd; got {', '.join(given) or 'none'}."
            )
        if not self.summarised:
            data = self._columns(name, *others)
            self._set(**{name: data.numbers(name)})
            return data
        if np.shape(self.sd) == np.shape(self.n):  # one observation has no standard deviation
            self._set(sd=np.where(pd.isna(self.sd) & (np.asarray(self.n) == 1), 0, self.sd))
        data = self._columns(*SUMMARY, *others)
        self._set(n=data.counts("n"), mean=data.numbers("mean"), sd=data.numbers("sd"))
        data.require("n", self.n > 0, "be at least 1")
        data.require("sd", self.sd >= 0, "not be negative")
        return data

    def _samples(self, cell: Array, cells: int) -> Samples:
        """The sufficient statistics of cells, given the cell of each row."""
        if self.summarised:
            return self._rows.merged(cell, cells)  # type: ignore[no-any-return]
        return Samples.of(self._rows, cell, cells)

    @cached_property
    def sample_statistics(self) -> Samples:
        """Of all the rows together."""
        rows = self.n if self.summarised else self._rows
        return self._samples(np.zeros(len(rows), dtype=int), 1)

    @property
    def _rows(self) -> Any:
        """What a joint form's likelihood is of: the observations, or each row's summary."""
        if self.summarised:
            return Samples(self.n, self.mean, (self.n - 1) * self.sd**2)
        return getattr(self, self.observed_name)

    @property
    def _coords(self) -> dict[str, pd.Index]:
        return {} if self.summarised else {"row": pd.RangeIndex(len(self._rows))}

    def _require_noise(self, df: float, squares: float, where: str, remedy: str) -> None:
        """Under an improper prior on σ², the data must show some noise."""
        if df > 0 and squares > 0:
            return
        cause = "there are too few observations" if df <= 0 else f"{self.observed_name} is constant"
        raise InputError(
            f"The posterior is improper: {cause}{where}, so nothing measures the noise. {remedy}"
        )
