"""One hierarchical model in several versions: under other priors, or split into subgroups."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes.analytic.rankings.effects import Effects
from veribayes.analytic.rankings.league import Ranking
from veribayes.analytic.rankings.ranking import rank
from veribayes.arrays import Array, Seed
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.display.words import labelled

PRINTED = 12  # groups
_CAPTION = "The population's mean and spread: medians, with a 95% equal-tailed interval"


@dataclass(frozen=True, eq=False)
class Population(Effects):
    """Effects with their population's `centre` and its `spread` as (median, lower, upper)."""

    centre: float
    spread: Array

    def row(self) -> dict[str, float]:
        names = ("spread", "spread_lower", "spread_upper")
        return {"mean": self.centre, **dict(zip(names, self.spread, strict=True))}


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Result):
    """The answer under each prior on the spread. The model's own prior comes first."""

    versions: Mapping[str, Population]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Each group's posterior mean, with a column for each prior."""
        means = {prior: version.centres() for prior, version in self.versions.items()}
        return pd.DataFrame(means, self._own.labels)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each prior. `largest_shift` is of any group's mean, in posterior sds."""
        shifts = self.estimates.sub(self.estimates.iloc[:, 0], axis=0).abs().div(self._sd, axis=0)
        table = pd.DataFrame({"prior": prior, **v.row()} for prior, v in self.versions.items())
        return table.assign(
            largest_shift=shifts.max().to_numpy(), highest=self.estimates.idxmax().to_numpy()
        )

    title = "Sensitivity to the prior on the spread"

    def blocks(self) -> list[Block]:
        table = self.table
        worst = table.loc[table["largest_shift"].idxmax()]
        leader = "stays the same" if table["highest"].nunique() == 1 else "changes"
        return [
            f"Across {len(table)} priors, a group's estimate moves by at most "
            f"{worst['largest_shift']:.2g} posterior standard deviations, under {worst['prior']}. "
            f"The group with the highest estimate {leader}.",
            Table(_CAPTION, table),
        ]

    def to_dict(self) -> dict[str, object]:
        return {"priors": self.table, "estimates": self.estimates.reset_index()}

    def plot(self) -> Plot:
        """The spread under each prior, beside the groups' estimates."""
        from veribayes.analytic.plots.rankings import plot_sensitivity

        return plot_sensitivity(self.title, self.table, self.estimates, self._own.name)

    @property
    def _own(self) -> Population:
        return next(iter(self.versions.values()))

    @property
    def _sd(self) -> Array:
        distribution = self._own.posterior[self._own.name].distribution
        sd = np.sqrt(distribution.var())
        if not np.isfinite(sd).all():
            half_width = (distribution.ppf(0.84) - distribution.ppf(0.16)) / 2
            sd = np.where(np.isfinite(sd), sd, half_width)
        return np.asarray(sd)


@dataclass(frozen=True, repr=False, eq=False)
class Subgroups[M](Result):
    """Groups pooled only within their subgroup. `models` has each subgroup's own model."""

    models: Mapping[Hashable, M]
    versions: Mapping[Hashable, Population]
    together: Effects

    @cached_property
    def populations(self) -> pd.DataFrame:
        """A row for each subgroup."""
        return pd.DataFrame(
            {"subgroup": name, "groups": len(version.labels), **version.row()}
            for name, version in self.versions.items()
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each group, with the estimate that one population for all would give it."""
        parts = [
            version.posterior[version.name].summary().assign(subgroup=[name] * len(version.labels))
            for name, version in self.versions.items()
        ]
        table = pd.concat(parts).set_index("label").loc[self.together.labels]
        table = table[["subgroup", "mean", "sd", "lower", "median", "upper"]]
        return table.assign(all_together=self.together.centres()).rename_axis("group").reset_index()

    def rank(
        self,
        top: int | None = None,
        *,
        level: float = 0.95,
        lower_is_better: bool | None = None,
        draws: int | None = None,
        seed: Seed = 0,
    ) -> Ranking:
        """All the groups in one ranking, as from a model's `rank`."""
        return rank(list(self.versions.values()), top, level, lower_is_better, draws, seed)

    @property
    def title(self) -> str:
        return f"Pooling within {len(self.versions)} subgroups"

    def blocks(self) -> list[Block]:
        table = self.table
        most = table.loc[(table["median"] - table["all_together"]).abs().nlargest(PRINTED).index]
        moved, caption = most.astype(object).iloc[0], "Groups"
        if len(table) > PRINTED:
            table, caption = most, f"The {PRINTED} groups that move most, of {len(table):,}"
        return [
            "Each group is pulled towards its own subgroup. That matters most to "
            f"{labelled(moved['group'], 'group')}, at {moved['mean']:.4g}; one population would "
            f"put it at {moved['all_together']:.4g}.",
            Table(_CAPTION, self.populations),
            Table(f"{caption}, with 95% equal-tailed intervals", table, table["sd"].to_numpy()),
        ]

    def details(self) -> list[Block]:
        table = self.table
        return [Table("Every group", table, table["sd"].to_numpy())] if len(table) > PRINTED else []

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        return {"subgroups": self.populations, "groups": self.table}

    def plot(self) -> Plot:
        """Each group's estimate within its subgroup, against that in one population."""
        from veribayes.analytic.plots.rankings import plot_subgroups

        return plot_subgroups(self.title, self.table)
