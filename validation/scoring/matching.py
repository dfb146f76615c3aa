"""Which variables of the draws and of a reference meet, and their scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from veribayes.analytic.posterior import Posterior
from veribayes.display.words import in_a_row
from veribayes.errors import InputError
from veribayes.validation.draws.arrays import Arrays
from veribayes.validation.scoring.cdfs import Distribution, match_cdf
from veribayes.validation.scoring.matched import Matched, same_run
from veribayes.validation.scoring.posterior import Scorer

type Reference = Posterior | Mapping[str, Distribution]


@dataclass(frozen=True)
class Coverage:
    """How much of a reference a check reaches.

    Attributes
    ----------
    elements
        For each checked variable, how many of its elements were checked, and how many it has.
        That includes functions of other variables, whose draws were found to obey their formula.
    unchecked
        The reference's other variables.
    lacking
        What was left out though the user did not ask for that: variables, or some of their
        elements. A function of checked variables is no loss.
    """

    elements: dict[str, tuple[int, int]]
    unchecked: tuple[str, ...]
    lacking: tuple[str, ...]


def match(
    arrays: Arrays,
    reference: Reference,
    variables: Collection[str] | None = None,
    independent: bool = False,
    max_elements: int | None = None,
) -> tuple[list[Matched], Coverage]:
    """Score the variables that both sides hold."""
    names = _shared(arrays, list(reference), variables)
    formulas: dict[str, tuple[str, ...]] = {}
    counts: dict[str, tuple[int, int]] = {}
    if isinstance(reference, Posterior):
        scorer = Scorer(arrays, reference, names)
        formulas = {name: v.given for name, v in reference.variables.items() if v.formula}
        for name in names:
            if max_elements is None and scorer.follows_from(name, names):
                counts[name] = (reference.variables[name].size,) * 2
        matched = [scorer.match(name, max_elements) for name in names if name not in counts]
    else:
        alone = independent or len(names) == 1
        matched = [match_cdf(arrays, name, reference[name], independent, alone) for name in names]
        same_run({variable.name: variable.sample for variable in matched})
    counts |= {variable.name: (len(variable.labels), variable.total) for variable in matched}

    covered = {
        name
        for name, (count, total) in counts.items()
        if count >= min(total, max_elements or total)
    }
    for name, given in formulas.items():
        if name not in counts and set(given) <= covered:
            covered.add(name)
    return matched, Coverage(
        {name: counts[name] for name in names},
        tuple(name for name in reference if name not in names),
        tuple(name for name in reference if name not in covered and variables is None),
    )


def _shared(arrays: Arrays, known: list[str], variables: Collection[str] | None) -> list[str]:
    wanted = [variables] if isinstance(variables, str) else variables
    for name in wanted or ():
        if name not in arrays or name not in known:
            side = "reference" if name in arrays else "draws"
            raise InputError(f"variables names {name!r}, which is not in the {side}.")
    asked = [name for name in known if wanted is None or name in wanted]
    if names := [name for name in asked if name in arrays]:
        return names
    raise InputError(
        f"There is nothing to compare: the draws hold {in_a_row(list(arrays), 8) or 'nothing'}, "
        f"and the reference holds {in_a_row(asked, 8) or 'nothing'}."
    )
