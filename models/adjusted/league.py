"""A league table that allows for each group's mix of cases."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import scipy
from scipy import special

from veribayes.analytic.mixed.design import Design, Family
from veribayes.analytic.posteriors.counts.dispersion import dispersion_of_rows
from veribayes.analytic.rankings.effects import DrawnEffects, Records
from veribayes.analytic.rankings.league import Ranking
from veribayes.analytic.rankings.ranking import rank
from veribayes.arrays import Array, Seed
from veribayes.models.adjusted.cases import formula, quoted, representatives
from veribayes.models.places import Places
from veribayes.models.regression.answers.drawn import inverse_link, linear_predictor, some_rows
from veribayes.models.regression.formulas.rows import Column
from veribayes.models.regression.model import Regression
from veribayes.priors import PriorLike

CASES = 100  # that stand in for all, in an adjusted rate
KNOTS = 17  # between which an adjusted rate is interpolated


def case_mix_model(
    data: Mapping[str, Column],
    outcome: str,
    groups: str,
    covariates: Sequence[str],
    places: Places,
    *,
    family: str | None = None,
    event: str | None = None,
    trials: str | None = None,
    exposure: str | None = None,
    se: str | None = None,
    spread_prior: PriorLike | None = None,
) -> Regression:
    """An intercept for each group, and room for overdispersion if counts show it."""
    text = formula(outcome, covariates, f"(1 | {quoted(groups)})")
    make = partial(Regression, family=family, event=event, trials=trials, exposure=exposure, se=se)
    if spread_prior is not None:
        make = partial(make, priors={f"1|{groups}": spread_prior})
    model = make(text, data)
    design = model.design
    if design.se is not None or model.rows == len(design.factors[0].levels):
        return model
    if not model.fitted.sandwich.overdispersion:
        return model
    if design.family == "poisson":
        return make(text, data, family="negative-binomial")
    row = f"({places.unit})"
    return make(f"{text} + (1 | {quoted(row)})", {**data, row: places.numbers()})


def adjusted_ranking(
    model: Regression,
    covariates: Sequence[str],
    top: int | None,
    level: float,
    lower_is_better: bool | None,
    seed: Seed,
) -> Ranking:
    """The groups by the mean outcome that each would have with the cases of all of them."""
    fitted, factor = model.fitted, model.design.factors[0]
    design, sizes = _per_unit(model.design)
    name, values = factor.effects[0], fitted.drawn.values
    average = {name: np.zeros_like(values[name][0])}  # a group with no effect of its own
    case_mix = linear_predictor(design, fitted.drawn.means | average)
    means, everyone = inverse_link(design.family, case_mix), np.zeros(len(sizes), dtype=int)
    rows, weights = representatives(means, sizes, everyone, CASES)
    cases = linear_predictor(some_rows(design, rows), {**values, **average})
    adjusted = _standardised(design.family, cases, weights / weights.sum(), values[name])
    drawn = DrawnEffects(adjusted, name, factor.levels)
    records = _records(model, design, sizes, case_mix)
    ranking = rank([drawn], top, level, lower_is_better, len(adjusted), seed, records)
    remark = "The rows within a group vary more than chance allows. The intervals allow for that."
    return replace(
        ranking,
        subject=fitted.rate_name,
        unit=str(factor.levels.name),
        adjusted_for=tuple(covariates),
        remarks=(remark,) if _is_overdispersed(design) else (),
    )


def _is_overdispersed(design: Design) -> bool:
    """Whether `case_mix_model` made room for rows that vary more than chance allows."""
    return design.family == "negative-binomial" or len(design.factors) > 1


def _per_unit(design: Design) -> tuple[Design, Array]:
    """The design for one trial or one unit of exposure, and each row's number of those."""
    if design.offset is not None:
        return replace(design, offset=None), np.exp(design.offset)
    return design, design.sizes


def _standardised(family: Family, cases: Array, weights: Array, effects: Array) -> Array:
    """By draw and group: the mean outcome of the `cases`, with the group's effect added to each."""
    if family == "normal":
        return np.asarray((cases @ weights)[:, None] + effects)
    if family != "binomial":
        return np.asarray((np.exp(cases) @ weights)[:, None] * np.exp(effects))
    knots = np.linspace(effects.min(axis=1), effects.max(axis=1), KNOTS).T
    rates = np.transpose([special.expit(cases + knot[:, None]) @ weights for knot in knots.T])
    logits = special.logit(rates.clip(1e-300, 1 - 1e-16))
    return np.asarray(special.expit(list(map(np.interp, effects, knots, logits))))


def _records(model: Regression, design: Design, sizes: Array, case_mix: Array) -> Records:
    """What is expected of each group is scaled so that, in all, it is what was observed."""
    group, response = design.codes[0], design.response
    if design.family == "normal":
        sigma = np.median(model.fitted.drawn.values.get("sigma", 1.0))
        precisions = sizes / (sigma if design.se is None else design.se) ** 2
        total = np.bincount(group, precisions)
        case_mix = case_mix + np.average(response - case_mix, weights=precisions)
        raw, expected = (np.bincount(group, precisions * v) / total for v in (response, case_mix))
        size = np.bincount(group, sizes) if design.se is None else None
        return Records(raw, total**-0.5, size, raw, expected)

    def expected_with(shift: float) -> Array:
        return np.asarray(sizes * inverse_link(design.family, case_mix + shift))

    def excess(shift: float) -> float:
        return float(expected_with(shift).sum() - response.sum())

    shift = scipy.optimize.brentq(excess, -50, 50) if excess(-50) < 0 < excess(50) else 0.0
    observed, size, expected = (
        np.bincount(group, v) for v in (response, sizes, expected_with(shift))
    )
    family = "binomial" if design.family == "binomial" else "poisson"
    dispersion = 1.0
    if _is_overdispersed(design):
        dispersion = dispersion_of_rows(group, response, expected_with(shift), binomial=False)
    return Records.of_counts(observed, size, family, expected, dispersion)
