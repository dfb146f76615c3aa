"""A regression's first sentences: what goes with each of its first few predictors."""

import numpy as np

from veribayes.arrays import Array
from veribayes.display.words import in_a_row
from veribayes.models.regression.answers.contrasts import SAID, effect, usual_values
from veribayes.models.regression.answers.drawn import inverse_link
from veribayes.models.regression.answers.fitted import Fitted, about
from veribayes.models.regression.formulas.functions import name_of
from veribayes.models.regression.formulas.rows import is_flag, level_text
from veribayes.models.regression.formulas.terms import Term

ENOUGH = 2  # sentences, after which no further predictor is begun


def headline(fitted: Fitted, ends: Array, sds: Array, level: float) -> tuple[str, list[str]]:
    """The sentences, and cautions on the average effects among them.

    `ends` has a row for each coefficient, and `sds` for each group term. A coefficient in an
    interaction or a curve means little alone, so its column's average effect is given instead.
    """
    sentences: list[str] = []
    cautions: list[str] = []
    columns = fitted.coding.formula.fixed_predictors
    told: set[Term] = set()
    for column in columns:
        if len(sentences) >= ENOUGH:
            break
        terms = _terms_with(fitted, column)
        if not _stands_alone(fitted, terms):
            average = effect(fitted, column, usual_values(fitted, column)[:SAID], {}, None, level)
            sentences += average.sentences()
            cautions += average.cautions
        elif terms[0] not in told:
            sentences.append(_of_term(fitted, terms[0], ends, level))
        told.update(terms)
    if not columns:
        return " ".join(_without_predictors(fitted, ends[0], sds, level)), []
    text = " ".join(sentences[:SAID])
    is_adjusted = len(columns) > 1 and _stands_alone(fitted, _terms_with(fitted, columns[0]))
    return (f"Other things equal, {_lower(text)}" if is_adjusted else text), cautions


def _terms_with(fitted: Fitted, column: str) -> list[Term]:
    formula = fitted.coding.formula
    return [term for term in formula.fixed if column in formula.needs(*term)]


def _stands_alone(fitted: Fitted, terms: list[Term]) -> bool:
    """Whether they are one term, each of whose coefficients is a difference in itself."""
    if len(terms) > 1 or len(terms[0]) > 1:
        return False
    parts = [column.parts[0] for column in fitted.coding.fixed if column.term == terms[0]]
    if fitted.coding.levels(terms[0][0]) is None:
        return len(parts) == 1
    return all(part.position for part in parts)


def _of_term(fitted: Fitted, term: Term, ends: Array, level: float) -> str:
    coding, name = fitted.coding, name_of(term[0])
    own = [at for at, column in enumerate(coding.fixed) if column.term == term]
    if (levels := coding.levels(term[0])) is None:
        if is_flag(fitted.design.fixed[:, own[0]]).all():
            return _sentence(fitted, f"with {name} = 1", "0", ends[own[0]], level)
        return _sentence(fitted, f"for each unit of {name}", "", ends[own[0]], level)
    reference, *others = map(level_text, levels)
    if len(own) == 1:
        return _sentence(fitted, f"with {name} = {others[0]}", reference, ends[own[0]], level)
    shown = np.exp(ends[own]) if fitted.ratio_name else ends[own]
    measure = f"{fitted.ratio_name} of" if fitted.ratio_name else "difference in"
    opening = f"Against {name} = {reference}, the {measure} {fitted.outcome}"
    each = []
    for row, other in zip(shown, others, strict=True):
        median, interval = about(row, level)
        each.append(f"{median} for {other} ({interval})")
    if len(own) <= SAID:
        return f"{opening} is about {in_a_row(each)}."
    lowest, highest = each[shown[:, 1].argmin()], each[shown[:, 1].argmax()]
    return f"{opening} runs, over {len(own)} levels, from {lowest} to {highest}."


def _sentence(fitted: Fitted, change: str, against: str, ends: Array, level: float) -> str:
    outcome, is_clear = fitted.outcome, ends[0] > 0 or ends[2] < 0
    if against:
        change += f" {'as' if is_clear and fitted.ratio_name else 'than'} with {against}"
    subjects = {"normal": f"The mean of {outcome} is", "binomial": f"The odds of {outcome} are"}
    subject = subjects.get(fitted.design.family, f"The rate of {outcome} is")
    if not is_clear:
        median, interval = about(np.exp(ends) if fitted.ratio_name else ends, level)
        measure = fitted.ratio_name or "difference"
        return (
            f"{subject} not clearly higher or lower {change}: the {measure} is about {median} "
            f"({interval})."
        )
    if fitted.ratio_name:
        median, interval = about(np.exp(ends), level)
        return f"{subject} about {median} times as high {change} ({interval})."
    median, interval = about(ends if ends[1] > 0 else -ends[::-1], level)
    return f"{subject} about {median} {'higher' if ends[1] > 0 else 'lower'} {change} ({interval})."


def _without_predictors(fitted: Fitted, ends: Array, sds: Array, level: float) -> list[str]:
    design = fitted.design
    median, interval = about(inverse_link(design.family, ends), level)
    where = " in a typical group" if design.factors and fitted.ratio_name else ""
    where += " with no offset" if fitted.coding.formula.offsets else ""
    said = [f"The {fitted.mean_name}{where} is about {median} ({interval})."]
    scale = {"normal": "", "binomial": " in log odds"}.get(design.family, " in log rates")
    names = [name for factor in design.factors for name in factor.effects]
    for factor in design.factors[:ENOUGH]:
        if factor.terms[0] == "1":
            median, interval = about(sds[names.index(factor.effects[0])], level)
            said.append(
                f"From one {factor.levels.name} to another it varies with a standard deviation"
                f"{scale} of about {median} ({interval})."
            )
    return said


def _lower(text: str) -> str:
    return text[0].lower() + text[1:]
