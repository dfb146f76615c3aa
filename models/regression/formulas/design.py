"""A formula's rows as the numbers that `analytic.mixed` works on, with the checks on them."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.mixed.design import Design, Family
from veribayes.arrays import Array
from veribayes.display.words import in_quotes
from veribayes.errors import InputError, Option
from veribayes.models.regression.formulas.functions import evaluate, name_of, numbers
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import (
    Rows,
    as_factor,
    has_at_most_two_values,
    is_flag,
    level_text,
    positions,
)
from veribayes.models.regression.formulas.terms import Term, term_name

FAMILIES: tuple[Family, ...] = ("normal", "binomial", "poisson", "negative-binomial")
SYNONYMS = {"gaussian": "normal", "bernoulli": "binomial", "logistic": "binomial"}
SYNONYMS |= dict.fromkeys(["negativebinomial", "negbinomial"], "negative-binomial")
# The families that take each size. The first is the default.
SIZED: dict[str, tuple[Family, ...]] = {
    "trials": ("binomial",),
    "exposure": ("negative-binomial", "poisson"),
    "se": ("normal",),
}
CODED_ROWS = 10  # from which an outcome of two values, such as 1 and 2, is a yes or a no
YES = ("yes", "y", "true", "t", "success")


def family_of(coding: Coding, asked: str | None, event: object = None) -> Family:
    """The family that was asked for, or else the one that the outcome and its size call for."""
    formula = coding.formula
    if len(formula.sizes) > 1:
        raise InputError(f"A model cannot have both {' and '.join(formula.sizes)}.")
    size = next(iter(formula.sizes), None)
    if asked is not None:
        spelled = str(asked).lower().replace("_", "-").replace(" ", "-")
        family = cast(Family, inputs.choice("family", SYNONYMS.get(spelled, spelled), FAMILIES))
        if size and family not in SIZED[size]:
            needed = Option("family", SIZED[size][0])
            raise InputError(f"The {family} family takes no {size}. Give ", needed, ".")
        return family
    if size:
        return SIZED[size][0]
    outcome = evaluate(formula.response, coding.fitted, coding.fitted)
    if event is not None or isinstance(outcome, pd.Categorical):
        return "binomial"
    is_coded = len(outcome) >= CODED_ROWS and _has_two_values(outcome)
    return "binomial" if is_coded or is_flag(outcome).all() else "normal"


def event_of(coding: Coding, family: Family, asked: object) -> str | None:
    """For an outcome of labels, the one that counts: as asked, a yes, or else the later of two."""
    response = coding.formula.response
    outcome = evaluate(response, coding.fitted, coding.fitted)
    if family != "binomial" or coding.formula.sizes:
        if asked is not None:
            raise InputError(Option("event"), " is for an outcome that is a yes or a no.")
        return None
    is_number = asked is None and not isinstance(outcome, pd.Categorical)
    if is_number and (is_flag(outcome).all() or not _has_two_values(outcome)):
        return None
    levels = list(map(level_text, as_factor(outcome).categories))
    shown = in_quotes(levels, 10)
    if asked is not None:
        if level_text(asked) not in levels:
            raise InputError(f"{response} is never {asked!r}, only {shown}.", argument="event")
        return level_text(asked)
    if len(levels) != 2:
        raise InputError(
            f"The outcome {response} must hold numbers, or two labels, but has {shown}. "
            "To count one label as the event, give ",
            Option("event"),
            ".",
        )
    return next((level for level in levels if level.lower() in YES), levels[1])


def design_of(coding: Coding, rows: Rows, family: Family, event: str | None) -> Design:
    """The design of the fitted rows, or of more rows from the same table."""
    design = with_sizes(predictors_of(coding, rows, family), coding, rows)
    return replace(design, response=_response(coding, rows, family, event, design.trials))


def predictors_of(coding: Coding, rows: Rows, family: Family) -> Design:
    """The design of rows with no outcome or size. New groups follow those that were fitted.

    Without a factor's column, every row is in a new group of its own.
    """
    factors, codes = [], []
    for term, _, factor in coding.groupings:
        if rows.has(coding.formula.needs(*term)):
            groups = coding.groups(term, rows)
            found, own = positions(groups, factor.levels), groups.codes
        else:
            found, own = np.full(len(rows), -1), np.arange(len(rows))
        found, levels = found.astype(np.int64), factor.levels
        if (is_new := found < 0).any():
            new, numbered = np.unique(own[is_new], return_inverse=True)
            found[is_new] = len(levels) + numbered
            levels = pd.RangeIndex(len(levels) + len(new), name=levels.name)
        factors.append(replace(factor, levels=levels))
        codes.append(found)
    offsets = [numbers(offset, rows, coding.fitted) for offset in coding.formula.offsets]
    return Design(
        family,
        np.zeros(len(rows)),
        coding.matrix(coding.fixed, rows),
        coding.names,
        tuple(factors),
        tuple(codes),
        tuple(np.ascontiguousarray(coding.matrix(g.columns, rows)) for g in coding.groupings),
        np.sum(offsets, axis=0) if offsets else None,
    )


def with_sizes(design: Design, coding: Coding, rows: Rows) -> Design:
    """With the trials, the exposure or the standard errors, if the rows give them."""
    if (exposure := size_of(coding, rows, "exposure")) is not None:
        offset = 0.0 if design.offset is None else design.offset
        return replace(design, offset=offset + np.log(exposure))
    return replace(design, trials=size_of(coding, rows, "trials"), se=size_of(coding, rows, "se"))


def require_identified(design: Design, coding: Coding, rows: int) -> None:
    """Refuse groups whose variances these rows, however many, could not tell from others."""
    for at, (factor, codes) in enumerate(zip(design.factors, design.codes, strict=True)):
        name, count = factor.levels.name, len(factor.levels)
        if count < 2:
            raise InputError(f"{name} has only one group. Take its term out of the formula.")
        if "1" not in factor.terms:
            continue
        if name in (term_name(term) for term in coding.formula.fixed if _are_factors(term, coding)):
            raise InputError(
                f"The formula has a coefficient for each {name}, which leaves nothing for "
                f"(1 | {name}) to explain. Keep one of the two."
            )
        is_single = design.trials is None if design.family == "binomial" else design.se is None
        if count == rows and is_single and design.family != "poisson":
            raise InputError(
                f"Every row has a {name} of its own, so its effects cannot be told from the rows' "
                f"own variation. Take (1 | {name}) out of the formula."
            )
        for other, its_codes in zip(design.factors[:at], design.codes, strict=False):
            alike = "1" in other.terms and len(other.levels) == count
            if alike and len(np.unique(codes * count + its_codes)) == count:
                raise InputError(
                    f"{other.levels.name} and {name} part the rows into the same groups. "
                    "Keep one of them."
                )


def size_of(coding: Coding, rows: Rows, size: str) -> Array | None:
    """Each row's trials, exposure or se, if the formula has that and the rows give it."""
    expression = coding.formula.sizes.get(size)
    if expression is None or not rows.has(coding.formula.needs(expression)):
        return None
    values = numbers(expression, rows, coding.fitted)
    if size == "trials":
        _require_counts(expression, values, rows)
    else:
        rows.require(expression, values, values >= 1 / inputs.MAX_MAGNITUDE, "be above zero")
    return values


def _response(
    coding: Coding, rows: Rows, family: Family, event: str | None, trials: Array | None
) -> Array:
    response = coding.formula.response
    if event is not None:
        outcome = evaluate(response, rows, coding.fitted)
        return np.asarray(positions(outcome, pd.Index([event])) == 0, dtype=float)
    values, name = numbers(response, rows, coding.fitted), name_of(response)
    if family == "binomial" and trials is None:
        totals = " For counts, name their totals with ", Option("trials")
        codes = "; for other codes, give ", Option("event"), "."
        rows.require(name, values, is_flag(values), "be 0 or 1", *totals, *codes)
    if family != "normal":
        remedy = "" if trials is None else f" For a proportion, write round({name} * its trials)."
        _require_counts(name, values, rows, remedy)
    if trials is not None:
        rows.require(name, values, values <= trials, "not exceed its trials")
    return values


def _has_two_values(values: Array) -> bool:
    return bool(np.ptp(values) > 0) and has_at_most_two_values(values)


def _are_factors(term: Term, coding: Coding) -> bool:
    return all(coding.levels(part) is not None for part in term)


def _require_counts(what: object, values: Array, rows: Rows, *remedy: str) -> None:
    is_count = (values >= 0) & (values == np.floor(values)) & (values <= inputs.MAX_COUNT)
    rows.require(what, values, is_count, "be a count (0, 1, 2...)", *remedy)
