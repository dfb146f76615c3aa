"""The rows of a meta-analysis: their effects, their names and their moderators."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import Rows, level_text
from veribayes.models.regression.formulas.terms import Formula
from veribayes.models.regression.moments import Moments
from veribayes.workflow.meta.effects import Effects

type Repeats = Literal["separate", "nested"]


@dataclass(frozen=True, eq=False)
class Studies:
    """The rows of a meta-analysis.

    Attributes
    ----------
    labels
        One for each row, none repeated.
    within
        If studies have several rows, each row's study.
    moderators
        By coefficient, a column less its mean, so that `mu` is the effect in an average study.
    """

    effects: Effects
    labels: pd.Index
    within: pd.Categorical | None
    moderators: dict[str, Array]

    @property
    def count(self) -> int:
        return len(self.labels if self.within is None else self.within.categories)


def studies_of(
    effects: Effects, rows: Rows, formula: Formula, groups: str | None, repeats: Repeats | None
) -> tuple[Studies, list[str]]:
    """The studies, and a remark on what was assumed of rows that share a name."""
    moderators = _moderators(formula, rows)
    inputs.choice("repeats", repeats, (None, "separate", "nested"))
    names = pd.Series(rows.places + 1 if groups is None else rows.columns[groups])
    texts = pd.Series(np.asarray(names), dtype=object).map(level_text)
    is_repeated, extra = texts.duplicated(keep=False), int(texts.duplicated().sum())
    numbered = texts + " (" + (texts.groupby(texts).cumcount() + 1).astype(str) + ")"
    labels = pd.Index(numbered.where(is_repeated, texts), dtype=object)
    if repeats == "nested" and not extra:
        raise InputError(
            "No study has several rows. Name each row's study with ", Option("groups"), "."
        )
    remarks = []
    if repeats is None and extra > 1:
        repeats = "nested"
        remarks.append(
            f"Rows with the same {groups} were taken for several effects within one study."
        )
    elif repeats is None and extra == 1:
        remarks.append(
            f"The two rows named {texts[is_repeated].iloc[0]!r} were taken for two studies."
        )
    within = names.array if repeats == "nested" else None
    return Studies(effects, labels, within, moderators), remarks


def _moderators(formula: Formula, rows: Rows) -> dict[str, Array]:
    coding = Coding(formula, rows)
    matrix = coding.matrix(coding.fixed, rows)
    Moments.of(coding.names, matrix).require_full_rank()
    return dict(zip(coding.names[1:], (matrix - matrix.mean(0)).T[1:], strict=True))
