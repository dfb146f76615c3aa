"""A prior fitted to many groups, and what treating it as known hides."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.empirical.wording import estimates_table, shrunken_range
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.dispersion import dispersion_remarks
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError
from veribayes.progress import progress

type Method = Literal["likelihood", "moments"]
type Boundary = Literal["complete pooling", "no pooling"]

METHODS: dict[Method, str] = {"likelihood": "maximum likelihood", "moments": "moments"}
AT_BOUNDARY: dict[Boundary, str] = {
    "complete pooling": "The groups differ no more than chance would make them, so the optimum "
    "is on the boundary: the result is the complete-pooling limit, with one value for all.",
    "no pooling": "Within each group the trials (nearly) all came out alike, so the optimum "
    "is on the boundary: the result is the no-pooling limit, with each group's raw value.",
}


@runtime_checkable
class Solvable(Protocol):
    def exact(self) -> Posterior: ...


@dataclass(frozen=True, repr=False, eq=False)
class FittedPrior(Result):
    """A prior estimated from the groups, and each group's posterior under it.

    `boundary` is None for an ordinary optimum. Otherwise it names the limit that was reached, and
    the prior's parameters are infinite or zero. The counts and their sizes have been divided by
    `dispersion`, which is above 1 if rows that were added up vary more than chance allows.
    """

    labels: pd.Index
    method: Method
    boundary: Boundary | None
    log_likelihood: float
    dropped: int
    dispersion: float = field(default=1.0, kw_only=True)
    subject: str = field(default="", kw_only=True)  # what is estimated, in the reader's words

    @property
    @abstractmethod
    def family(self) -> str:
        """The name of the prior's family."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, float]:
        """The prior's parameters by name."""

    @property
    @abstractmethod
    def raw(self) -> Array:
        """Each group's estimate from its own data alone."""

    @property
    @abstractmethod
    def _posterior(self) -> Distribution:
        """Of each group, away from the boundary."""

    @abstractmethod
    def _full(self) -> Posterior:
        """The posterior of the hierarchical model with its default priors."""

    @cached_property
    def estimate(self) -> Array:
        """Each group's posterior mean."""
        if self.boundary is None:
            return self._posterior.mean()
        own = (self.boundary == "no pooling") & ~np.isnan(self.raw)
        return np.where(own, self.raw, self.parameters["mean"])

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's estimate, sd and equal-tailed interval, with the prior taken as known.

        At a boundary the plug-in claims certainty, so these are NaN there; see `compare`.
        """
        tail = (1 - inputs.fraction("level", level)) / 2
        sd, lower, upper = np.full((3, len(self.labels)), np.nan)
        if self.boundary is None:
            sd, (lower, upper) = np.sqrt(self._posterior.var()), self._quantiles(tail)
        columns = {"estimate": self.estimate, "sd": sd, "lower": lower, "upper": upper}
        return pd.DataFrame({"label": self.labels, "raw": self.raw} | columns)

    def _quantiles(self, tail: float) -> Array:
        return self._posterior.ppf(np.array([[tail], [1 - tail]]))

    def compare(
        self, full: Solvable | Posterior | None = None, level: float = 0.95
    ) -> "PlugInComparison":
        """Set these estimates beside the exact posterior of the full hierarchical model.

        `full` is a model of the same groups, or its posterior. By default it is the matching
        model with its default priors.
        """
        if full is None:
            full = self._full()
        exact = full.exact() if isinstance(full, Solvable) else full
        vectors = [name for name, v in getattr(exact, "variables", {}).items() if v.dims]
        if len(vectors) != 1 or not self.labels.equals(exact[vectors[0]].labels):
            raise InputError("full must be a hierarchical model of the same groups, in order.")
        with progress("Fitting the full hierarchical model"):
            ours, theirs = self.summary(level), exact[vectors[0]].summary(level)
        for name in ["mean", "sd", "lower", "upper"]:
            ours[f"full_{name}"] = theirs[name].to_numpy()
        return PlugInComparison(self, ours, level)

    @property
    def title(self) -> str:
        return f"Shrunken estimates of {self._group_count:,} groups"

    @property
    def _group_count(self) -> int:
        return len(self.labels)

    def finding(self) -> str:
        """The fitted prior, in words."""
        shown = ", ".join(f"{name} {value:.6g}" for name, value in self.parameters.items())
        fitted = f"The {self.family} prior fitted by {METHODS[self.method]} has {shown}."
        return f"{fitted} {AT_BOUNDARY[self.boundary]}" if self.boundary else fitted

    def blocks(self) -> list[Block]:
        table = self.summary()
        caption = "Estimates, with 95% intervals that take the fitted prior as known"
        if self.boundary:
            caption, table = "Estimates, with no intervals", table.drop(columns=["lower", "upper"])
        plug_in = "Only the full hierarchical fit (compare) counts the uncertainty of that prior."
        return [
            shrunken_range(self.labels, self.raw, self.estimate, self.subject),
            *dispersion_remarks(self.dispersion),
            f"{self.finding()} {plug_in}",
            estimates_table(caption, table.drop(columns="sd")),
        ]

    def details(self) -> list[Block]:
        return [Table("Every group", self.summary())]

    def main_table(self) -> pd.DataFrame:
        return self.summary()

    def describe(self) -> dict[str, object]:
        """The prior and how it was found."""
        found = self._attributes("family", "method", "boundary", "log_likelihood", "dispersion")
        return found | self.parameters

    def to_dict(self) -> dict[str, object]:
        return {"prior": self.describe(), "dropped": self.dropped, "summary": self.summary()}

    def plot(self) -> Plot:
        """Each group's raw value beside its estimate."""
        return _plot(self, self.summary(), {"empirical Bayes": ["estimate", "lower", "upper"]})


@dataclass(frozen=True, repr=False, eq=False)
class PlugInComparison(Result):
    """Empirical Bayes beside the full hierarchical posterior, whose columns begin with `full_`."""

    prior: FittedPrior
    table: pd.DataFrame
    level: float

    @property
    def width_ratio(self) -> Array:
        """The width of each plug-in interval over that of the full one."""
        table = self.table
        widths = (table.upper - table.lower).fillna(0) / (table.full_upper - table.full_lower)
        return np.asarray(widths)

    @property
    def dropped(self) -> int:
        return self.prior.dropped

    @property
    def title(self) -> str:
        return self.prior.title

    def blocks(self) -> list[Block]:
        prior, names = self.prior, ["label", "raw", "estimate", "lower", "upper"]
        full = self.table[["label", "raw", "full_mean", "full_lower", "full_upper"]]
        caption = f"The full hierarchical fit, with {100 * self.level:g}% intervals"
        return [
            shrunken_range(prior.labels, prior.raw, full["full_mean"].to_numpy(), prior.subject),
            *dispersion_remarks(prior.dispersion),
            estimates_table(caption, full.set_axis(names, axis="columns")),
        ]

    def details(self) -> list[Block]:
        table, ratio = self.table, self.width_ratio
        if self.prior.boundary:
            hidden = "Taking that limit as known would leave no uncertainty at all."
            table = table.drop(columns=["lower", "upper"])
        else:
            hidden = (
                f"Taking that prior as known gives intervals typically {np.median(ratio):.0%} as "
                f"wide as the full fit's, and at the narrowest {ratio.min():.0%}."
            )
        caption = f"Plug-in and full posterior, with {100 * self.level:g}% equal-tailed intervals"
        spread = ((table.full_upper - table.full_lower) / 4).to_numpy()
        return [
            self.prior.finding(),
            f"{hidden} The full fit counts the prior's uncertainty, so report its intervals.",
            Table(caption, table.drop(columns=["sd", "full_sd"]), spread),
        ]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        return {"prior": self.prior.describe(), "level": self.level, "summary": self.table}

    def plot(self) -> Plot:
        """Both estimates of each group, with their intervals."""
        fits = {
            "empirical Bayes": ["estimate", "lower", "upper"],
            "full hierarchical fit": ["full_mean", "full_lower", "full_upper"],
        }
        return _plot(self.prior, self.table, fits)


def _plot(prior: FittedPrior, table: pd.DataFrame, fits: dict[str, list[str]]) -> Plot:
    from veribayes.analytic.plots.shrinkage import plot_shrinkage

    columns = {name: tuple(table[names].to_numpy().T) for name, names in fits.items()}
    return plot_shrinkage(prior.title, prior.labels, prior.raw, columns)
