"""What a model tells a fit's printout, report and plots about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

import pandas as pd

from veribayes import priors
from veribayes.analytic.posterior import Posterior
from veribayes.display.blocks import Block
from veribayes.display.result import Plot, Result
from veribayes.models import wording

PRIORS_AT_EACH_END = 4


class Presentation(ABC):
    """The part of `Model` that readers see. Each member has a default that a model may replace."""

    column_names: Mapping[str, str]

    about: ClassVar[str] = ""  # what it is for, in a line
    equations: ClassVar[tuple[str, ...]] = ()  # the model, without what `variable_priors` says
    glossary: ClassVar[Mapping[str, str]] = {}  # what each variable is, in a few words

    @abstractmethod
    def exact(self) -> Posterior: ...

    def caveats(self) -> list[str]:
        """What a reader must know about the answer, straight after it."""
        return []

    def variable_priors(self) -> dict[str, priors.Prior]:
        """The prior of each variable that has one of its own."""
        return {}

    def priors_line(self) -> tuple[str, ...]:
        """The sentence that states the priors, if the model has any."""
        stated = [prior.describe(name) for name, prior in self.variable_priors().items()]
        if len(stated) > 3 * PRIORS_AT_EACH_END:
            more = f"{len(stated) - 2 * PRIORS_AT_EACH_END} more, which the details list"
            stated[PRIORS_AT_EACH_END:-PRIORS_AT_EACH_END] = [more]
        opening = "Priors" if len(stated) > 1 else "Prior"
        return (f"{opening}: {'; '.join(stated)}.",) if stated else ()

    def subjects(self) -> dict[str, str]:
        """The scalars that answer the model's question, each with what a reader would call it."""
        first = next(iter(self.exact()))
        return {} if self.exact().variables[first].dims else {first: f"The parameter {first}"}

    def vectors(self) -> list[str]:
        """The vectors that belong to the answer, the main one first."""
        return []

    def answer(self, summary: pd.DataFrame) -> str:
        """A fit's first sentences, from the summary of its posterior."""
        present = set(summary["variable"])
        subjects = {name: subject for name, subject in self.subjects().items() if name in present}
        return " ".join(wording.estimate(subjects[name], summary, name) for name in subjects)

    def tables(self, summary: pd.DataFrame) -> list[Block]:
        """Main tables of its own, in place of a fit's list of the variables."""
        return []

    def findings(self) -> dict[str, Result]:
        """What a fit shows beside the posterior, by name: a ranking, a test or a comparison."""
        return {}

    def plots(self, summary: pd.DataFrame) -> dict[str, Callable[[], Plot]]:
        """Plots of its own, by kind, given the summary of its posterior."""
        return {}

    @property
    def arm_names(self) -> tuple[str, str]:
        """Of the control and of the treatment, if a table's column gave them names."""
        names = self.column_names
        return names.get("control", "control"), names.get("treatment", "the treatment")

    def named(self, argument: str, template: str, otherwise: str = "") -> str:
        """Words with the user's name for a column in them: `named("x", " of {}")`."""
        name = self.column_names.get(argument)
        return otherwise if name is None else template.format(name)
