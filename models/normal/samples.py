"""The data of a t test: one sample, pairs, or two samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from veribayes import inputs
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.models.arguments import Clean, OptionalNumbers, column, option, titles_of
from veribayes.models.normal.rows import NormalRows
from veribayes.models.places import Places


@dataclass(frozen=True, eq=False, repr=False)
class OneOrTwoSamples(NormalRows):
    """Pairs count as one sample, of their differences."""

    x: OptionalNumbers = column("numbers", "the observations", None)
    y: OptionalNumbers = column("numbers", "a second sample, or each observation's pair", None)
    paired: bool = option(False, "whether x and y are pairs", kw_only=False)

    observed_name = "x"

    @classmethod
    def ragged(cls, arguments: Mapping[str, object]) -> bool:
        return "y" in arguments and not arguments.get("paired")

    @property
    def observed(self) -> xr.DataArray:
        """x; for two samples, x and then y."""
        x = super().observed
        return xr.DataArray(np.r_[x, self.y], dims="row", name="x") if self._has_two_samples else x

    def with_observed(self, values: Array) -> Self:
        if self.x is None or not self._has_two_samples:
            return super().with_observed(values)
        x, y = np.split(values, [len(self.x)])
        return self.from_arguments(self.arguments() | {"x": x, "y": y})

    def _read_samples(self) -> Clean:
        if np.isscalar(self.y):
            raise InputError(
                "y must be a second sample. To test against a value, give ",
                Option("mu", self.y),
                ".",
            )
        if self.paired and not self.summarised:
            if self.y is None:
                raise InputError(Option("paired", True), " needs y, the pair of each x.")
            data, rows = self._read("y")
            return rows | {"y": data.numbers("y")}
        data, rows = self._read()
        most_samples = 1 if self.paired else 2
        if self.summarised and (len(data) > most_samples or self.y is not None):
            raise InputError(
                "n, mean and sd take a value for x, and one for y if there are two samples. "
                "For pairs, give those of the differences. Leave y out."
            )
        if self.y is None:
            return rows
        second = inputs.Columns(self.missing, y=self.y)
        return rows | {
            "y": second.numbers("y"),
            "dropped": data.dropped + second.dropped,
            "places": Places.of(np.r_[data.row_numbers, second.row_numbers]),
            "column_names": {**self.column_names, **titles_of({"y": self.y})},
        }

    @property
    def _pairs(self) -> Array | None:
        """Each x's pair, if there are pairs and not just the summary of their differences."""
        return self.y if self.paired else None

    @property
    def _has_two_samples(self) -> bool:
        return len(self._sample_sums.n) == 2

    @property
    def _series(self) -> list[Array]:
        if self.y is None:
            return [self._y]
        return [self._y - self.y] if self.paired else [self._y, self.y]

    @property
    def _names(self) -> tuple[str, ...]:
        """What the user calls x and y."""
        arguments = ("x", "y") if self._has_two_samples or self.paired else ("x",)
        names = tuple(self.column_names.get(argument, argument) for argument in arguments)
        return names if len(set(names)) == len(names) else arguments

    @cached_property
    def _sample_sums(self) -> SufficientStatistics:
        if summary := self._summary:
            return summary
        samples = self._series
        cell = np.repeat(np.arange(len(samples)), list(map(len, samples)))
        return SufficientStatistics.of(np.concatenate(samples), cell, len(samples))

    def _by_row(self, by_sample: Array) -> Array:
        return np.repeat(by_sample, self._sample_sums.n.astype(int))
