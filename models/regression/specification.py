"""A regression as mathematics: its arguments made clean, its priors and its posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Real
from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd
import xarray as xr

from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.mixed.design import Design, Family, Priors
from veribayes.analytic.mixed.engine import Engine, engine_for
from veribayes.analytic.mixed.products import CrossProducts
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.arguments import Argument, option
from veribayes.models.assumptions import Layer
from veribayes.models.base import Clean, Model
from veribayes.models.forms import Form
from veribayes.models.places import Places
from veribayes.models.regression import priors as chosen
from veribayes.models.regression.answers.drawn import correlation_matrices, outcomes
from veribayes.models.regression.forms import joint_form, reduced_form
from veribayes.models.regression.formulas import design as designs
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import Column, Rows, Table, column_names
from veribayes.models.regression.formulas.terms import Formula
from veribayes.models.regression.moments import DesignMoments
from veribayes.models.regression.totals import Totals, as_products
from veribayes.models.sampling.groups import log_densities
from veribayes.priors import Prior, PriorLike

type Size = str | float | None  # a column's name, or one number for every row

CENTRED = "beta[Intercept] at the mean predictors"
STREAMED = "This needs every row, but they were reduced to their cross-products."
FROM_A_TABLE = "A regression reads its rows from a table. Change the table, and make it anew."
REMADE = ("design", "fitted", "_engine", "_products")


@dataclass(frozen=True, eq=False, repr=False)
class Specification(Model):
    """The arguments are those of `Regression`."""

    formula: str = field(metadata={"about": "such as 'y ~ x + (1 | group)'"})
    # Without the cast, mypy overlooks that a user passes any table, as `Argument` says.
    data: Argument[Table, dict[str, Column]] = cast(Any, field())
    family: Argument[str | None, Family] = option(None, ", ".join(designs.FAMILIES))
    trials: Size = option(None, "the column of each binomial count's total")
    exposure: Size = option(None, "the column of each count's time or size")
    se: Size = option(None, "the column of each outcome's known standard error")
    event: Argument[object, str | None] = option(None, "the outcome that counts as a yes")
    priors: Argument[Mapping[str, PriorLike] | None, dict[str, Prior]] = option(None, "by name")
    totals: Totals | None = field(default=None, kw_only=True)

    observed_name = "response"

    def _clean(self) -> Clean:
        coding = self.coding
        family = designs.family_of(coding, self.family, self.event)
        self._set(family=family, event=designs.event_of(coding, family, self.event))
        self._require_estimable()
        stated = chosen.stated_priors(self.priors or {}, self._named_defaults, coding)
        rows, places = coding.fitted, Places.of(coding.fitted.places + 1)
        return {"data": rows.columns, "dropped": rows.dropped, "places": places, "priors": stated}

    def _check(self) -> None:
        _ = self._engine  # which refuses an improper posterior, and a model past its limits

    @cached_property
    def coding(self) -> Coding:
        """How the formula turns rows into numbers."""
        sizes = {"trials": self.trials, "exposure": self.exposure, "se": self.se}
        for name, size in sizes.items():
            if not isinstance(size, str | Real | None):
                raise InputError(f"{name} must be the name of a column of the data, or one number.")
        formula = Formula.of(self.formula, column_names(self.data), **sizes)
        return Coding(formula, Rows.of(self.data, formula.columns, formula.labels, self.missing))

    @cached_property
    def design(self) -> Design:
        """Those numbers, for the rows of `data`."""
        return designs.design_of(self.coding, self.coding.fitted, self.family, self.event)

    @property
    def rows(self) -> int:
        """How many rows were fitted."""
        return len(self.design.response) if self._products is None else self._products.rows

    @property
    def response(self) -> Array:
        """The outcome in each row of `data`, as a number."""
        return self.design.response

    def with_observed(self, values: Array) -> NoReturn:
        """Refused, since the outcome may be any expression of the table's columns."""
        raise InputError(FROM_A_TABLE)

    def with_rows(self, rows: Array | slice) -> NoReturn:
        """Refused, since the default priors and the coding of the formula depend on the rows."""
        raise InputError(FROM_A_TABLE)

    @property
    def without_exact(self) -> str | None:
        return self._engine.without_reference

    @property
    def without_pointwise(self) -> str | None:
        return None if self.totals is None else STREAMED

    @property
    def has_group_effects(self) -> bool:
        return bool(self.design.factors)

    @property
    def has_joint_form(self) -> bool:
        return self.totals is None

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return outcomes(self.design, values)

    def layers(self, values: dict[str, Array], rng: np.random.Generator) -> dict[str, Layer]:
        layers = super().layers(values, rng)
        firsts = np.cumsum([0, *(len(factor.terms) for factor in self.design.factors)])
        for factor, first in zip(self.design.factors, firsts, strict=False):
            name, population = factor.levels.name, Normal(0.0, values["sd"][..., first, None])
            name_of = partial(_name_effect, factor.levels)
            layers[f"effects of {name}"] = Layer(population, values[factor.effects[0]], name_of)
        return layers

    def variable_priors(self) -> dict[str, Prior]:
        is_centred = self._priors.centre is not None and len(self.design.coefficients) > 1
        renamed = {"beta[Intercept]": CENTRED} if is_centred else {}
        named = self._named_defaults | self.priors
        return {renamed.get(name, name): prior for name, prior in named.items()}

    def applicable[P](self, priors: Mapping[str, P]) -> dict[str, P]:
        """Those of some `priors` that are for terms of this formula."""
        return chosen.applicable(priors, self._named_defaults, self.coding)

    def __getstate__(self) -> dict[str, object]:
        """Without what is large, and quick to make again."""
        return {name: v for name, v in super().__getstate__().items() if name not in REMADE}

    def _posterior(self) -> Posterior:
        return self._engine.posterior

    def _joint(self) -> Form:
        self._require_rows()
        return joint_form(self.design, self._engine)

    def _reduced(self) -> Form:
        return reduced_form(self._engine)

    def _log_prior(self, posterior: xr.Dataset) -> xr.Dataset:
        named = self._named_defaults | self.priors
        beta, correlation = posterior["beta"].copy(), named.pop("correlation", None)
        if self._priors.centre is not None:
            beta[..., 0] = beta.to_numpy() @ self._priors.centre
        densities = log_densities(posterior.assign(beta=beta), named)
        if correlation:
            drawn = posterior["correlation"]
            matrices = correlation_matrices(self.design.factors, drawn.to_numpy())
            kernel = (self._priors.correlation - 1) * sum(np.linalg.slogdet(m)[1] for m in matrices)
            densities["correlation"] = drawn.dims[:2], kernel
        return densities

    @cached_property
    def _engine(self) -> Engine:
        return engine_for(self._products or self.design, self._priors)

    @cached_property
    def _products(self) -> CrossProducts | None:
        return None if self.totals is None else as_products(self.totals, self.design)

    @cached_property
    def _moments(self) -> DesignMoments:
        if self._products is None:
            return DesignMoments.of(self.design)
        return DesignMoments.of_products(self._products)

    @cached_property
    def _defaults(self) -> Priors:
        return chosen.default_priors(self.design, self._moments)

    @cached_property
    def _named_defaults(self) -> dict[str, Prior]:
        return chosen.by_name(self._defaults, self.design)

    @cached_property
    def _priors(self) -> Priors:
        return chosen.with_stated(self._defaults, self._named_defaults, self.priors)

    def _require_estimable(self) -> None:
        design, moments = self.design, self._moments
        if self.rows < len(design.coefficients):
            raise InputError(
                f"The formula has {len(design.coefficients)} coefficients, but there are only "
                f"{self.rows} rows."
            )
        if design.family == "normal" and design.se is None and moments.outcome.constants()[0]:
            raise InputError(f"{self.coding.formula.response} is the same in every row.")
        moments.fixed.require_full_rank()
        for factor, varying in zip(design.factors, moments.varying, strict=True):
            varying.require_full_rank(f" in the term for {factor.levels.name}")
        designs.require_identified(design, self.coding, self.rows)

    def _require_rows(self) -> None:
        if self.totals is not None:
            raise InputError(STREAMED)


def _name_effect(levels: pd.Index, at: int) -> str:
    return f"the effect of {levels.name} {levels[at]}"
