"""A multi-site trial with baseline covariates, or with a binary outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes.analytic.mixed.design import Design
from veribayes.analytic.rankings.trial import (
    COLUMNS,
    LEVELS,
    TrialEffects,
    scopes_table,
    sites_table,
)
from veribayes.arrays import Array
from veribayes.display.blocks import Block
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.models.adjusted.cases import formula, quoted, representatives
from veribayes.models.regression.answers.drawn import inverse_link, linear_predictor, some_rows
from veribayes.models.regression.formulas.rows import Column, as_factor
from veribayes.models.regression.model import Regression
from veribayes.priors import Normal, PriorLike

CELLS = 4_000_000  # draws times the subjects that stand in for all
CASES = 20  # that stand in for a new site's subjects
NODES = 7  # for each of a new site's two effects
LOG_ODDS_RATIO = Normal(0, 2.5)  # under a wider prior, two events in one arm suggest a ratio of 40


@dataclass(frozen=True, eq=False, repr=False)
class SiteTrial(Regression):
    """Each site has its own level and its own effect of the treatment, both partly pooled.

    In the formula the treatment is centred within each site, so that sites with different shares
    of treated subjects cannot pass their levels off as an effect. `treated` is each row's arm.
    """

    treated: Array = field(kw_only=True)

    @classmethod
    def of(
        cls,
        data: Mapping[str, Column],
        outcome: str,
        treated: str,
        groups: str,
        covariates: Sequence[str] = (),
        *,
        trials: str | None = None,
        event: str | None = None,
        spread_prior: PriorLike | None = None,
    ) -> "SiteTrial":
        """The column `treated` holds true and false, and `spread_prior` is on the effects' sd."""
        arm, site = np.asarray(data[treated], dtype=float), as_factor(data[groups]).codes
        sizes = np.ones(len(arm)) if trials is None else np.asarray(data[trials])
        centred = arm - (np.bincount(site, sizes * arm) / np.bincount(site, sizes))[site]
        if not centred.any():
            raise InputError("No site has both treated subjects and controls.")
        term = f"(1 + {quoted(treated)} || {quoted(groups)})"
        text = formula(outcome, [treated, *covariates], term)
        priors = {} if spread_prior is None else {f"{treated}|{groups}": spread_prior}
        columns = {**data, treated: centred}
        trial = cls(text, columns, treated=arm, trials=trials, event=event, priors=priors)
        if trial.design.family != "binomial":
            return trial
        return replace(trial, priors={**priors, trial.design.coefficients[1]: LOG_ODDS_RATIO})

    def answer(self, summary: pd.DataFrame) -> str:
        return self._effects.answer

    def caveats(self) -> list[str]:
        return list(self._effects.remarks)

    def tables(self, summary: pd.DataFrame) -> list[Block]:
        return self._effects.blocks()[-2:]

    def findings(self) -> dict[str, Result]:
        return {"trial": self._effects, **super().findings()}

    def _check(self) -> None:
        outcomes = self.design.response / np.maximum(self.design.sizes, 1)
        if self.design.family == "binomial" and (not outcomes.any() or (outcomes == 1).all()):
            raise InputError("Every subject has the same outcome, so the arms cannot be compared.")
        super()._check()

    def effects(self) -> TrialEffects:
        """The effect over the trial's subjects, in the population of sites, and at a new site."""
        return self._effects

    @cached_property
    def _effects(self) -> TrialEffects:
        fitted, design = self.fitted, self.design
        site, levels = design.codes[0], design.factors[0].levels
        control, treated = self._sites_means()
        subjects = np.bincount(site, self.design.sizes)
        before, after = (arm @ subjects / subjects.sum() for arm in (control, treated))
        (widening,) = fitted.sandwich.widenings((after - before)[:, None])
        own = widening.applied(np.quantile(after - before, LEVELS))
        table = scopes_table([own, *(np.quantile(v, LEVELS) for v in self._new_sites())])

        cell = site + len(levels) * self.treated.astype(int)
        sizes, sums = (
            np.bincount(cell, column, 2 * len(levels)).reshape(2, -1)
            for column in (self.design.sizes, design.response)
        )
        raw = np.diff(sums / np.where(sizes > 0, sizes, np.nan), axis=0)[0]
        sites = sites_table(
            levels, sizes[0], sizes[1], raw, np.quantile(treated - control, LEVELS, 0)
        )
        risks = None
        if design.family == "binomial":
            drawn = {"control": before, "treated": after, "ratio": after / before}
            quantiles = {name: np.quantile(values, LEVELS) for name, values in drawn.items()}
            risks = pd.DataFrame.from_dict(quantiles, "index", columns=COLUMNS)
            risks = risks.rename_axis("of").reset_index()
        covariates = tuple(self.coding.formula.predictors[1:])
        remarks = tuple(fitted.allowance([widening], ["the treatment"]))
        return TrialEffects(
            table, sites, fitted.outcome, adjusted_for=covariates, risks=risks, remarks=remarks
        )

    def _as_arm(self, arm: int) -> Design:
        """The design with every subject in one arm. The treatment is its second column."""
        design, change = self.design, arm - self.treated
        fixed, slopes = design.fixed.copy(), design.slopes[0].copy()
        fixed[:, 1] += change
        slopes[:, 1] += change
        return replace(design, fixed=fixed, slopes=(slopes,))

    def _sites_means(self) -> list[Array]:
        """By draw and site: the mean outcome of the site's subjects as controls, and as treated."""
        drawn, arms = self.fitted.drawn, [self._as_arm(0), self._as_arm(1)]
        family, site, sites = arms[0].family, arms[0].codes[0], len(arms[0].factors[0].levels)
        means = inverse_link(family, linear_predictor(arms[0], drawn.means))
        most = max(CELLS // (len(drawn) * sites), 1)
        rows, weights = representatives(means, self.design.sizes, site, most)
        firsts = np.searchsorted(site[rows], np.arange(sites))
        outcomes = (
            inverse_link(family, linear_predictor(some_rows(arm, rows), drawn.values))
            for arm in arms
        )
        totals = np.add.reduceat(weights, firsts)
        return [np.add.reduceat(each * weights, firsts, axis=1) / totals for each in outcomes]

    def _new_sites(self) -> tuple[Array, Array]:
        """By draw, for subjects like the trial's: the mean effect of new sites, and one's."""
        drawn, design = self.fitted.drawn, self.design
        beta, sd = drawn.values["beta"], drawn.values["sd"]
        covariates = np.delete(design.fixed, 1, axis=1)
        means = inverse_link(design.family, covariates @ np.delete(drawn.means["beta"], 1))
        rows, weights = representatives(means, self.design.sizes, np.zeros(len(means), int), CASES)
        cases = np.delete(beta, 1, axis=1) @ covariates[rows].T
        share = np.average(self.treated, weights=self.design.sizes)

        def effect(level_score: Array | float, effect_score: Array | float) -> Array:
            level = cases + (sd[:, 0] * level_score)[:, None]
            change = (beta[:, 1] + sd[:, 1] * effect_score)[:, None]
            before, after = (
                inverse_link(design.family, level + (arm - share) * change) for arm in (0, 1)
            )
            return np.asarray((after - before) @ weights / weights.sum())

        nodes, masses = np.polynomial.hermite_e.hermegauss(NODES)
        mean = np.average(
            [effect(a, b) for a in nodes for b in nodes], 0, np.outer(masses, masses).ravel()
        )
        return mean, effect(*np.random.default_rng(0).standard_normal((2, len(drawn))))
