"""What the models of normal observations have in common: they take rows, or summaries of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs, priors
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.errors import InputError, Option, Part
from veribayes.models.arguments import OptionalNumbers, column
from veribayes.models.base import Clean, Model
from veribayes.priors import Conjugate

SUMMARY = ("n", "mean", "sd")
REFERENCE = {"reference": priors.Power(2)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NormalRows(Model):
    """In place of the observations, each row of `n`, `mean` and `sd` may summarise a sample."""

    n: OptionalNumbers = column("counts", "in place of observations: the size of each sample", None)
    mean: OptionalNumbers = column("numbers", "with n: each sample's mean", None)
    sd: OptionalNumbers = column(
        "numbers", "with n: each sample's standard deviation (divisor n - 1)", None
    )

    reduction = "summaries"
    tolerates = frozenset({"shape"})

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

    def _read(self, *others: str) -> tuple[inputs.Columns, Clean]:
        """The columns, with `others`, and the clean observations or their clean summaries."""
        name = self.observed_name
        given = [key for key in (name, *SUMMARY) if getattr(self, key) is not None]
        if given not in ([name], list(SUMMARY)):
            raise InputError(
                f"Give either {name}, or n, mean and sd; got {', '.join(given) or 'none'}."
            )
        if not self.summarised:
            data = self._columns(name, *others)
            return data, {name: data.numbers(name)}
        if np.asarray(self.sd).shape == np.asarray(self.n).shape:
            alone = pd.isna(self.sd) & (np.asarray(self.n) == 1)  # one observation has no sd
            self._set(sd=np.where(alone, 0, np.asarray(self.sd)))
        data = self._columns(*SUMMARY, *others)
        n, mean, sd = data.counts("n"), data.numbers("mean"), data.numbers("sd")
        data.require("n", n > 0, "be at least 1")
        data.require("sd", sd >= 0, "not be negative")
        return data, {"n": n, "mean": mean, "sd": sd}

    @property
    def _y(self) -> Array:
        """Each row's observation, or its sample's mean."""
        values: Array = getattr(self, "mean" if self.summarised else self.observed_name)
        return values

    @property
    def _summary(self) -> SufficientStatistics | None:
        """Each row's sample, if the rows are summaries."""
        if self.n is None or self.sd is None:
            return None
        return SufficientStatistics(self.n, self._y, (self.n - 1) * self.sd**2)

    def _samples(self, cell: Array, cells: int) -> SufficientStatistics:
        """The sufficient statistics of cells, given the cell of each row."""
        if summary := self._summary:
            return summary.merged(cell, cells)
        return SufficientStatistics.of(self._y, cell, cells)

    @cached_property
    def sample_statistics(self) -> SufficientStatistics:
        """Of all the rows together."""
        return self._samples(np.zeros(len(self._y), dtype=int), 1)

    def _require_noise(self, df: float, squares: float, where: str, *remedy: Part) -> None:
        """Under an improper prior on σ², the data must show some noise."""
        if df > 0 and squares > 0:
            return
        cause = "there are too few observations" if df <= 0 else f"{self.observed_name} is constant"
        raise InputError(
            f"The posterior is improper: {cause}{where}, so nothing measures the noise. ", *remedy
        )


def proper_prior(example: str) -> list[Part]:
    """The remedy for an improper posterior."""
    return ["Use a proper prior, such as ", Option("prior", example), " in your units."]


def require_means(prior: Conjugate, count: int) -> None:
    """A proper prior must have a mean for each of the model's `count` coefficients."""
    shape = () if count == 1 else (count,)
    if isinstance(prior, priors.NormalInverseChi2) and np.shape(prior.mean) != shape:
        wanted = "one number" if count == 1 else f"{count} numbers"
        raise InputError(f"The prior's mean must be {wanted}, but is {prior.mean}.")


def prior_of_mean(prior: Conjugate, which: int = 0) -> priors.Prior:
    """Of one coefficient of a normal model."""
    return priors.Flat() if isinstance(prior, priors.Power) else prior.of_mean(which)
