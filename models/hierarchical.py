"""What the hierarchical models have in common: rankings, comparisons and checks of the pooling."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.rankings.effects import Effects, Records
from veribayes.analytic.rankings.league import Ranking
from veribayes.analytic.rankings.pairwise import Pairwise, pairwise
from veribayes.analytic.rankings.pooling_variants import Population, Sensitivity, Subgroups
from veribayes.analytic.rankings.ranking import rank
from veribayes.arrays import Array, Seed
from veribayes.display.result import Plot, Result, tells_dropped
from veribayes.errors import InputError
from veribayes.models import wording
from veribayes.models.arguments import Column
from veribayes.models.assumptions import Layer
from veribayes.models.base import Model
from veribayes.progress import progress

RANKED_BY_DEFAULT = 5000  # groups; a fit of more leaves the ranking to be asked for
MAX_SUBGROUPS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchical(Model):
    """Groups from one population. Each such model has `groups`, `mean_prior` and `spread_prior`."""

    effect_name: ClassVar[str]  # the variable with an element for each group
    mean_name: ClassVar[str]
    spread_name: ClassVar[str]
    spread_power: ClassVar[float] = 1  # that variable to this power is the spread
    unit: ClassVar[str] = "group"  # what a reader would call a group,
    effect_noun: ClassVar[str] = "effect"  # and what is estimated of each
    has_ranking = True
    tolerates = frozenset({"shape"})
    unseen = "whether each group's own error is as stated"

    @property
    def labels(self) -> pd.Index:
        """The groups' labels, in order of first appearance."""
        labels: pd.Index = self.arguments()["groups"]
        return labels

    def population(self, values: dict[str, Array]) -> Distribution:
        """The distribution of the groups' effects, on a last axis: by default, a normal one."""

        def given(name: str, prior: priors.Prior) -> Array:
            value = prior.value if isinstance(prior, priors.Fixed) else values[name]
            return np.asarray(value)[..., None]

        mean_prior, spread_prior = self._hyperpriors
        return Normal(given(self.mean_name, mean_prior), given(self.spread_name, spread_prior))

    @abstractmethod
    def unpooled(self) -> tuple[Array, Array]:
        """Each group's estimate from its own data, and its standard error; NaN without data."""

    def records(self) -> Records:
        """Each group's own data, for a league table."""
        return Records(*self.unpooled())

    def layers(self, values: dict[str, Array], rng: np.random.Generator) -> dict[str, Layer]:
        effects = self._effects_layer(values, np.arange(len(self.labels)))
        return super().layers(values, rng) | {"groups' effects": effects}

    @property
    def has_group_effects(self) -> bool:
        return True

    def variable_priors(self) -> dict[str, priors.Prior]:
        mean, spread = self._hyperpriors
        if self.spread_power != 1:
            spread = priors.PowerOf(spread, 1 / self.spread_power)
        return {self.mean_name: mean, self.spread_name: spread}

    def subjects(self) -> dict[str, str]:
        return {self.mean_name: f"The {self.unit}s' average {self._effect_in_words}"}

    def vectors(self) -> list[str]:
        return [self.effect_name]

    def answer(self, summary: pd.DataFrame) -> str:
        unit = "row" if self._frequency_table else self.unit
        extremes = wording.extremes(f"the {self.effect_noun}", summary, self.effect_name, unit)
        return f"{super().answer(summary)} {extremes}".strip()

    def plots(self, summary: pd.DataFrame) -> dict[str, Callable[[], Plot]]:
        rows = summary[summary["variable"] == self.effect_name]
        return {"shrinkage": partial(self._plot_shrinkage, rows)}

    @tells_dropped
    def rank(
        self,
        top: int | None = None,
        *,
        level: float = 0.95,
        lower_is_better: bool | None = None,
        draws: int | None = None,
        seed: Seed = 0,
    ) -> Ranking:
        """Rank the groups, with an interval for each rank and P(among the first `top`).

        They run from the highest down, and none is called best unless `lower_is_better` is given.
        `draws` is 10,000 for up to 200 groups, and falls to 400 for 5,000 or more.

        >>> from veribayes import models
        >>> model = models.HierarchicalBinomial([2, 30, 330, 9], [2, 100, 500, 90], list("abcd"))
        >>> model.rank().table["group"].tolist()
        ['a', 'c', 'b', 'd']
        """
        if self._frequency_table:
            raise InputError("A ranking needs a row for each group, not a frequency table.")
        ranking = rank([self._effects], top, level, lower_is_better, draws, seed, self.records())
        unit, remarks = self.named("groups", "{}", self.unit), tuple(self.caveats())
        subject, stated = self._effect_in_words, self.priors_line()
        return replace(ranking, subject=subject, unit=unit, remarks=remarks, priors=stated)

    @tells_dropped
    def pairwise(
        self,
        among: ArrayLike | None = None,
        *,
        against: Hashable = None,
        level: float = 0.95,
        seed: Seed = 0,
    ) -> Pairwise:
        """Differences between groups, with shrunken z-scores beside unpooled and Bonferroni's.

        By default every pair. `among` lists the groups to take; `against` names one group with
        which each of the others is compared.
        """
        pairs = pairwise(self._effects, self.unpooled(), among, against, level, seed)
        return replace(pairs, remarks=tuple(self.caveats()), priors=self.priors_line())

    @tells_dropped
    def sensitivity(self, spread_priors: Sequence[priors.PriorLike] | None = None) -> Sensitivity:
        """How the answer moves with the prior on the spread.

        By default: half-normal and half-Cauchy priors whose scales are about a half, twice and ten
        times the spread's posterior median.
        """
        own = self._pooled
        if spread_priors is None:
            scales = [float(f"{factor * own.spread[0]:.1g}") for factor in (0.5, 2, 10)]
            spread_priors = [
                kind(s) for kind in (priors.HalfNormal, priors.HalfCauchy) for s in scales
            ]
        elif isinstance(spread_priors, str) or not np.iterable(spread_priors):
            spread_priors = [spread_priors]
        changed = (self.arguments() | {"spread_prior": prior} for prior in spread_priors)
        variants = [self, *map(self.from_arguments, changed)]
        with progress("Fitting under each prior"):
            return Sensitivity({str(v._hyperpriors[1]): v._pooled for v in variants})

    @tells_dropped
    def within(self, subgroups: Column | Mapping[Hashable, Hashable]) -> Subgroups[Self]:
        """Pool each group only with those of its own kind, such as pitchers apart from batters.

        `subgroups` is a column beside the data, or a mapping from each group to its subgroup.
        Every subgroup gets a model of its own, with this one's priors.
        """
        kind, names = self._subgroups(subgroups)
        inputs.whole("The number of subgroups", len(names), 2, MAX_SUBGROUPS)
        models = {}
        for at, name in enumerate(names):
            try:
                models[name] = self.with_rows(kind == at)
            except InputError as error:
                error.reword(f"In the subgroup {name}: ", *error.parts)
                raise
        with progress("Fitting each subgroup"):
            return Subgroups(models, {k: m._pooled for k, m in models.items()}, self._effects)

    def findings(self) -> dict[str, Result]:
        groups = len(self.labels)
        if not 1 < groups <= RANKED_BY_DEFAULT or self._frequency_table:
            return {}
        return {"ranking": self.rank(draws=int(np.clip(1e6 // groups, 400, 2000)))}

    @property
    def without_pointwise(self) -> str | None:
        if not self._frequency_table:
            return None
        return (
            "LOO and predictive draws need a row for each group, not a frequency table. "
            "Repeat each row as often as it occurs, as numpy.repeat does."
        )

    @property
    def _frequency_table(self) -> bool:
        """Whether a row stands for several groups."""
        return False

    @property
    def _effect_in_words(self) -> str:
        return self.effect_noun

    @property
    def _hyperpriors(self) -> tuple[priors.Prior, priors.Prior]:
        """Of the population's mean and of its spread."""
        arguments = cast(dict[str, priors.Prior], self.arguments())
        return arguments["mean_prior"], arguments["spread_prior"]

    def _effects_layer(self, values: dict[str, Array], groups: Array) -> Layer:
        def name_of(at: int) -> str:
            return f"the {self.effect_noun} of {self.unit} {self.labels[groups[at]]}"

        return Layer(self.population(values), values[self.effect_name], name_of)

    def _plot_shrinkage(self, rows: pd.DataFrame) -> Plot:
        from veribayes.analytic.plots.shrinkage import MOST_ROWS, plot_shrinkage

        raw, _ = self.unpooled()
        few = len(raw) <= MOST_ROWS
        seen = np.isfinite(raw) | few
        median, lower, upper = rows.loc[seen, ["median", "lower", "upper"]].to_numpy().T
        name = "posterior median" + (", with its 95% interval" if few else "")
        title = f"Each {self.unit}'s own {self._effect_in_words}, and how far the others pull it"
        return plot_shrinkage(title, self.labels[seen], raw[seen], {name: (median, lower, upper)})

    def _subgroups(self, subgroups: Column | Mapping[Hashable, Hashable]) -> tuple[Array, pd.Index]:
        """Each row's subgroup number, and the subgroups' names."""
        groups = np.asarray(self.arguments()["groups"])
        if isinstance(subgroups, Mapping):
            if absent := [label for label in self.labels if label not in subgroups]:
                raise InputError(f"subgroups has no entry for the group {absent[0]!r}.")
            subgroups = pd.Series(groups).map(subgroups)
        elif self.dropped:
            raise InputError("Rows were dropped, so give subgroups as {group: subgroup}.")
        data = inputs.Columns(groups=groups, subgroups=subgroups)
        kind, names = data.groups("subgroups")
        first = pd.Series(kind).groupby(data.groups("groups")[0]).transform("first").to_numpy()
        data.require("subgroups", kind == first, "be the same in all rows of a group")
        return kind, names

    @property
    def _effects(self) -> Effects:
        return Effects(self.exact(), self.effect_name)

    @property
    def _pooled(self) -> Population:
        def quantiles(name: str, prior: priors.Prior, levels: Array) -> Array:
            if isinstance(prior, priors.Fixed):
                return np.full(len(levels), prior.value)
            return np.asarray(self.exact()[name].ppf(levels))

        mean_prior, spread_prior = self._hyperpriors
        levels = 0.5 + np.sign(self.spread_power) * np.array([0, -0.475, 0.475])
        centre = quantiles(self.mean_name, mean_prior, levels[:1])[0]
        spread = quantiles(self.spread_name, spread_prior, levels) ** self.spread_power
        return Population(self.exact(), self.effect_name, float(centre), spread)
