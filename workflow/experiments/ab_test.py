"""An A/B/n test of one or several metrics, from a file or a frame of any size."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.decisions.experiment import SEGMENTATION, ExperimentReport
from veribayes.analytic.decisions.means import MAX_ARMS
from veribayes.analytic.evidence.split import Plan, Split, planned_shares
from veribayes.arms import reference_arm
from veribayes.errors import InputError
from veribayes.workflow.experiments.cells import USERS, Cells
from veribayes.workflow.experiments.comparing import Experiment
from veribayes.workflow.experiments.reading import ARM, Columns, read_cells
from veribayes.workflow.tables import FileOptions, Provenance, Settings

type Names = str | Sequence[str]


def ab_test(
    table: object,
    /,
    *,
    outcome: Names,
    groups: str,
    covariate: Names = (),
    segments: Names = (),
    control: Hashable = None,
    split: Plan = "even",
    level: float = 0.95,
    rope: ArrayLike | None = None,
    epsilon: float | None = None,
    lower_is_better: bool | Collection[str] = False,
    **settings: Unpack[FileOptions],
) -> ExperimentReport:
    """Compare the arms of an experiment on revenue, counts, conversion or any number per user.

    Parameters
    ----------
    table
        A file's path, or a pandas or Polars frame, with a row for each user.
    outcome
        The column to compare, or several. The first is the one that names the winner.
    groups
        The column of each user's arm.
    covariate
        A column measured before the experiment, or one for each outcome. It narrows the intervals.
    segments
        Columns, such as a country, by which the effect may vary.
    control, split
        As in `models.Proportions`.
    level, rope
        Of the intervals; and the differences in the first outcome that count as none.
    epsilon
        The advice is to stop once a choice is expected to lose less than this of the first outcome.
    lower_is_better
        For every outcome, or for those that it names.
    **settings
        How to read the table, as in `read_table`.

    Examples
    --------
    >>> from veribayes import datasets
    >>> pupils = datasets.load("star_kindergarten")
    >>> test = ab_test(pupils, outcome="score", groups="small", split="any")
    >>> test.winner, test.contrasts["difference"].round(1).item()
    ('1', 13.9)
    """
    record = Provenance()
    columns = Columns.of(outcome, groups, covariate, segments)
    cells = read_cells(table, columns, Settings.of(settings), record)
    report = analyse(cells, columns, control, split, level, rope, epsilon, lower_is_better)
    record.warn()
    return report.without_rows(record.dropped) if record.dropped else report


def analyse(
    cells: Cells,
    columns: Columns,
    control: Hashable = None,
    split: Plan = "even",
    level: float = 0.95,
    rope: ArrayLike | None = None,
    epsilon: float | None = None,
    lower_is_better: bool | Collection[str] = False,
) -> ExperimentReport:
    """As `ab_test`, from the cells of a table that has been read."""
    arm, labels = cells.levels(ARM)
    if not 2 <= len(labels) <= MAX_ARMS:
        raise InputError(
            f"Column {columns.groups!r} must name 2 to {MAX_ARMS} arms, but has {len(labels):,}."
        )
    users = np.bincount(arm, cells.table[USERS].to_numpy())
    test = Experiment(
        cells,
        arm,
        Split(labels, users, planned_shares(split, labels, users)),
        reference_arm(labels, control),
        inputs.fraction("level", level),
    )
    lower = _lower_is_better(lower_is_better, columns.outcomes)
    metrics, segments = {}, []
    for at, (name, measure) in enumerate(zip(columns.outcomes, columns.measures, strict=True)):
        own_rope = rope if at == 0 else None
        metrics[name] = test.compare(measure, name, columns.covariates[at], own_rope, name in lower)
        for key, by in columns.segmenting.items():
            segments += [part.assign(metric=name, by=by) for part in test.segment(measure, key, by)]
    if epsilon is not None:
        first = columns.outcomes[0]
        metrics[first] = replace(metrics[first], epsilon=inputs.positive("epsilon", epsilon))
    empty = pd.DataFrame(columns=[*SEGMENTATION, "segment"])
    table = pd.concat(segments or [empty], ignore_index=True)
    return ExperimentReport(metrics, table[[*SEGMENTATION, *table.columns.drop(SEGMENTATION)]])


def _lower_is_better(given: bool | Collection[str], outcomes: Sequence[str]) -> Collection[str]:
    if isinstance(given, bool):
        return outcomes if given else ()
    named = [given] if isinstance(given, str) else given
    return [inputs.choice("lower_is_better", name, outcomes) for name in named]
