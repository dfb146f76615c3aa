"""Regression from a formula, with covariates and group effects."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.rankings.effects import DrawnEffects
from veribayes.analytic.rankings.league import Ranking
from veribayes.analytic.rankings.ranking import rank
from veribayes.arrays import Array, Seed
from veribayes.display.blocks import Block
from veribayes.display.result import Plot, Result, tells_dropped
from veribayes.display.words import counted
from veribayes.errors import InputError
from veribayes.models.base import Clean
from veribayes.models.regression.answers import comparison, contrasts, predictions
from veribayes.models.regression.answers.coefficients import Coefficients, coefficients_of, spreads
from veribayes.models.regression.answers.drawn import Drawn
from veribayes.models.regression.answers.fitted import ENDS, Fitted, quantiles
from veribayes.models.regression.formulas.rows import Table
from veribayes.models.regression.specification import Specification

DRAWS, LEAST_DRAWS = 4000, 400
DRAWN_VALUES = 4_000_000  # beyond which draws are spared
OVERDISPERSED = (
    "The rows vary more than the model allows, so the groups look more distinct than they are."
)
LIKELIHOODS = {
    "normal": "{} ~ N(eta, sigma²)",
    "binomial": "{} ~ Binomial(trials, 1 / (1 + exp(-eta)))",
    "poisson": "{} ~ Poisson(exp(eta))",
    "negative-binomial": "{} ~ NegativeBinomial(mean exp(eta), variance mean + (dispersion mean)²)",
}


class Regression(Specification):
    """A linear or generalised linear model from a formula, with any group effects.

    ::

        effects of each group ~ N(0, covariance from sd and correlation)
        eta = X beta + Z effects + offset
        outcome ~ family(eta)

    Parameters
    ----------
    formula
        As for lme4 or brms: "y ~ x * a + (x | site/ward)". It can call only the listed functions.
    data
        A pandas or Polars frame, or a dictionary of columns. `from_table` reads files.
    family
        "normal", "binomial", "poisson" or "negative-binomial". Left out, it is binomial for a yes
        or a no and with `trials`, negative binomial with an `exposure`, and otherwise normal.
    trials, exposure, se
        The column of each count's total, of its time or size, or of each known standard error.
    event
        For an outcome of labels, the one that counts as a yes.
    priors
        By coefficient, term, label of `sd`, or variable: {"Days": "normal(0, 10)", "sd":
        "half-normal(25)"}. The rest get wide priors that are scaled to the data.
    totals
        From `from_table`: the cross-products of streamed rows, of which `data` is then a sample.

    Examples
    --------
    >>> from veribayes import datasets
    >>> pupils = datasets.load("star_kindergarten")
    >>> model = Regression("score ~ small + (1 | school)", pupils)
    >>> model.exact()["beta"].median().round().to_pandas()
    coefficient
    Intercept    917.0
    small         16.0
    Name: beta, dtype: float64
    """

    about = "Regression from a formula, with covariates and group effects"
    command = "regress"
    widens_its_intervals = True
    unseen = "whether the formula misses a curve, an interaction or a grouping"

    @tells_dropped
    def coefficients(self, level: float = 0.95) -> Coefficients:
        """The coefficients by name, with their odds or rate ratios."""
        if inputs.fraction("level", level) == 0.95:
            return self._coefficients
        return self._coefficients_at(level)

    @tells_dropped
    def predict(self, rows: Table, level: float = 0.95, seed: Seed = 0) -> predictions.Predictions:
        """The mean outcome, and a single new one, in each of some new `rows`.

        A row is in a new group if its label was not fitted, or if the factor's column is left out.
        Without an exposure's column, the prediction is for one unit of it.
        """
        level = inputs.fraction("level", level)
        return predictions.predict(self.fitted, rows, level, inputs.generator(seed))

    @tells_dropped
    def effect(
        self,
        column: str,
        values: Sequence[object] | None = None,
        *,
        at: contrasts.Setting | None = None,
        by: str | None = None,
        these_groups: bool = False,
        level: float = 0.95,
    ) -> contrasts.Contrasts:
        """What a column does to the mean outcome, averaged over the fitted rows.

        Parameters
        ----------
        values
            Each is set against the first. By default a factor's levels, or a number's quartiles.
        at
            Values at which other columns are held.
        by
            A column for each of whose values the average is taken apart.
        these_groups
            Where slopes vary by group: the effect in the fitted groups alone, which is surer than
            that in their population.
        """
        return contrasts.effect(self.fitted, column, values, at or {}, by, level, these_groups)

    @tells_dropped
    def contrast(
        self,
        setting: contrasts.Setting,
        against: contrasts.Setting,
        *,
        by: str | None = None,
        these_groups: bool = False,
        level: float = 0.95,
    ) -> contrasts.Contrasts:
        """The mean outcome if every row had the values of `setting`, and if it had the others."""
        return contrasts.contrasts(self.fitted, [(setting, against)], by, level, these_groups)

    @tells_dropped
    def rank(
        self,
        effects: str | None = None,
        top: int | None = None,
        *,
        level: float = 0.95,
        lower_is_better: bool | None = None,
        seed: Seed = 0,
    ) -> Ranking:
        """Rank a factor's groups by their intercepts ("school"), or by a slope ("x|school")."""
        factors = {name: factor for factor in self.design.factors for name in factor.effects}
        if not factors:
            raise InputError("A ranking needs a group term in the formula, such as (1 | school).")
        firsts = {factor.levels.name: factor.effects[0] for factor in self.design.factors}
        names = firsts | {name: name for name in factors}
        if effects is None and len(firsts) == 1:
            effects = next(iter(firsts))
        spelled = str(effects).replace(" |", "|").replace("| ", "|")
        name = names[inputs.choice("effects", spelled, names)]
        values = self.fitted.drawn.values[name]
        drawn = DrawnEffects(values, name, factors[name].levels)
        ranking = rank([drawn], top, level, lower_is_better, len(values), seed)
        term = factors[name].terms[factors[name].effects.index(name)]
        subject = self.fitted.effect_name(term)
        adjusted = tuple(column for column in self.coding.formula.predictors if column != term)
        unit = str(factors[name].levels.name)
        remarks = (OVERDISPERSED,) if self.fitted.sandwich.overdispersion else ()
        return replace(
            ranking,
            subject=subject,
            unit=unit,
            adjusted_for=adjusted,
            remarks=remarks,
            priors=self.priors_line(),
        )

    @tells_dropped
    def compare(self, *others: "Regression | str") -> comparison.Comparison:
        """Compare with other regressions on the same rows, by LOO and by Bayes factor.

        A formula in place of a regression is fitted to this one's columns, in the same family and
        with the same stated priors.
        """
        if not others:
            raise InputError("Give at least one other regression or formula to compare with.")
        models = [self._with(m) if isinstance(m, str) else m for m in (self, *others)]
        names = [model.formula for model in models]
        if len(set(names)) < len(names):
            names = [f"{at}: {m.formula} ({m.family})" for at, m in enumerate(models, 1)]
        every = [model.variable_priors().keys() for model in models]
        shared = set.intersection(*map(set, every))
        has_defaults = any(
            own - shared - m.priors.keys() for m, own in zip(models, every, strict=True)
        )
        evidences = [None if m.without_exact else m.exact().log_evidence for m in models]
        fits = {name: model.fitted for name, model in zip(names, models, strict=True)}
        return comparison.compare(fits, evidences, has_defaults)

    @cached_property
    def fitted(self) -> Fitted:
        """The rows with draws from the posterior, from which the answers above are computed."""
        effects = sum(factor.size for factor in self.design.factors)
        count = int(np.clip(DRAWN_VALUES // max(effects, 1), LEAST_DRAWS, DRAWS))
        if self.without_exact:
            drawn = self.sample(count // 4, seed=0)["posterior"].to_dataset()
        else:
            drawn = self.exact().sample(count, seed=0)
        values = {str(n): v.to_numpy().reshape(-1, *v.shape[2:]) for n, v in drawn.items()}
        return Fitted(self.coding, self.design, Drawn(values), self.rows, self.event)

    # What a fit shows

    def subjects(self) -> dict[str, str]:
        return {}

    def vectors(self) -> list[str]:
        return ["beta"]

    def answer(self, summary: pd.DataFrame) -> str:
        return self._coefficients.answer

    def caveats(self) -> list[str]:
        return self._coefficients.cautions

    def tables(self, summary: pd.DataFrame) -> list[Block]:
        return [self._coefficients.shown(), *spreads(self.fitted, summary)]

    def findings(self) -> dict[str, Result]:
        return {"coefficients": self._coefficients}

    def plots(self, summary: pd.DataFrame) -> dict[str, Callable[[], Plot]]:
        from veribayes.models.regression.answers import plots

        own: dict[str, Callable[[], Plot]] = {}
        if any(self.coding.formula.fixed):
            own["effects"] = lambda: plots.effects(self.fitted)
        return own | {"coefficients": self._coefficients.plot}

    def __repr__(self) -> str:
        return f"Regression({self.formula!r}, <{self.rows:,} rows>, family={self.family!r})"

    def _clean(self) -> Clean:
        clean = super()._clean()
        outcome, family = self.coding.formula.response, self.design.family
        likelihood = LIKELIHOODS[family]
        if self.design.se is not None:
            likelihood = likelihood.replace("sigma", "se")
        equations = [f"eta = {self.formula.partition('~')[2].strip()}", likelihood.format(outcome)]
        if self.design.factors:
            equations.insert(0, "effects ~ N(0, covariance from sd and correlation)")
        about = f"{family.replace('-', ' ').capitalize()} regression on {counted(self.rows, 'row')}"
        return clean | {"about": f"{about}: {self.formula}", "equations": tuple(equations)}

    @cached_property
    def _coefficients(self) -> Coefficients:
        return self._coefficients_at(0.95)

    def _coefficients_at(self, level: float) -> Coefficients:
        values = self.fitted.drawn.values

        def ends(name: str) -> Array:
            if self.without_exact:
                return quantiles(values[name], level).T
            return np.asarray(self.exact()[name].summary(level)[ENDS])

        summary = {name: ends(name) for name in ("beta", "sd") if name in values}
        return coefficients_of(self.fitted, summary, level, self.variable_priors())

    def _with(self, formula: str) -> "Regression":
        self._require_rows()
        other = replace(self, formula=formula, priors=None)
        return replace(other, priors=other.applicable(self.priors))
