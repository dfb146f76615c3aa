"""Formulas for one outcome, compared by leave-one-out prediction and by their evidence."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table, format_number
from veribayes.display.result import Result
from veribayes.display.words import counted
from veribayes.errors import InputError
from veribayes.models.regression.answers.drawn import outcomes, some_rows
from veribayes.models.regression.answers.fitted import Fitted
from veribayes.progress import progress

UNRELIABLE = 0.7  # Pareto k
CLEAR_SE, CLEAR_ELPD = 2, 4  # a difference must pass both: in standard errors, and in log density


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Formulas from the best predictor of a left-out row to the worst.

    Attributes
    ----------
    table : DataFrame
        Each `model` with its `elpd`, the sum of the left-out rows' log densities; its `difference`
        from the best, with the `se` of that; the rows whose importance weights are `unreliable`;
        and if all priors are proper, the `log_bayes_factor` against the first row.
    """

    table: pd.DataFrame
    has_default_priors: bool

    @property
    def title(self) -> str:
        return f"Comparison of {len(self.table)} regressions"

    def blocks(self) -> list[Block]:
        best, second = self.table.iloc[0], self.table.iloc[1]
        gap = -second["difference"]
        margin = (
            f"by {format_number(gap, digits=2)} in log density, with a standard error of "
            f"{format_number(second['se'], digits=2)}"
        )
        if gap > max(CLEAR_SE * second["se"], CLEAR_ELPD):
            said = [f"{best['model']} predicts a left-out row best. It beats the next {margin}."]
        else:
            said = [
                f"No formula clearly predicts a left-out row best: {best['model']} leads "
                f"{second['model']} only {margin}."
            ]
        if unreliable := int(self.table["unreliable"].max()):
            said.append(
                f"Up to {counted(unreliable, 'row')} had too much influence to be left out "
                "reliably, which flatters a formula with a group for each few rows."
            )
        caption = "Pareto-smoothed leave-one-out cross-validation"
        notes: list[Block] = []
        if "log_bayes_factor" not in self.table:
            notes = ["There is no Bayes factor, as that needs a proper prior on every variable."]
        elif self.has_default_priors:
            notes = [
                "The Bayes factors rest on the default priors, which are wide, and so favour the "
                "smaller formula. For a test, state a prior for each term that differs."
            ]
        return [*said, Table(caption, self.table), *notes]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        return {"comparison": self.table, "has_default_priors": self.has_default_priors}


def compare(
    fits: Mapping[str, Fitted], log_evidences: list[float | None], has_default_priors: bool
) -> Comparison:
    _require_same_rows(fits)
    with progress("Leaving out each row"):
        pointwise, shapes = np.transpose([_left_out(fitted) for fitted in fits.values()], (1, 0, 2))
    totals = pointwise.sum(1)
    differences = pointwise - pointwise[totals.argmax()]
    table = pd.DataFrame(
        {
            "model": list(fits),
            "elpd": totals,
            "difference": differences.sum(1),
            "se": differences.std(1) * np.sqrt(differences.shape[1]),
            "unreliable": (shapes > UNRELIABLE).sum(1),
        }
    )
    if None not in log_evidences:
        table["log_bayes_factor"] = np.array(log_evidences) - log_evidences[totals.argmax()]
    table = table.sort_values("elpd", ascending=False, kind="stable", ignore_index=True)
    return Comparison(table, has_default_priors)


def _left_out(fitted: Fitted) -> Array:
    """Each row's log density given the others, and the Pareto k of its importance weights."""
    from arviz_stats.base import array_stats

    found = np.empty((2, fitted.rows))
    for at in fitted.drawn.batches(fitted.rows):
        part = some_rows(fitted.design, at)
        log_likelihood = outcomes(part, fitted.drawn.values).logpdf(part.response).T
        log_weights, found[1, at] = array_stats.psislw(log_likelihood, axis=-1)
        found[0, at] = special.logsumexp(log_weights + log_likelihood, axis=-1)
    return found


def _require_same_rows(fits: Mapping[str, Fitted]) -> None:
    (first, reference), *others = fits.items()
    for name, fitted in fits.items():
        if fitted.rows > len(fitted.design.response):
            raise InputError(f"{name} was streamed, and holds no rows to leave out.")
    for name, fitted in others:
        if not np.array_equal(fitted.design.response, reference.design.response):
            raise InputError(
                f"{name} and {first} do not have the same outcome in the same rows "
                f"({fitted.rows:,} and {reference.rows:,}), so they cannot be compared."
            )
        if (fitted.design.family == "normal") != (reference.design.family == "normal"):
            raise InputError(
                f"Of {name} and {first}, one gives densities and the other probabilities, so they "
                "cannot be compared."
            )
