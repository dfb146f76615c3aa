"""An A/B/n test of one or several metrics, from a file or a frame of any size.

What rates and segments need is imported where it is used, as it loads xarray.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.decisions.comparison import ArmComparison, region
from veribayes.analytic.decisions.experiment import SEGMENTATION, ExperimentReport
from veribayes.analytic.decisions.means import MAX_ARMS, MeanComparison
from veribayes.analytic.decisions.metric import Metric, Sums
from veribayes.analytic.evidence.split import Plan, Split, planned_shares
from veribayes.arms import natural_order, reference_arm
from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.workflow.experiments.cells import USERS, Cells, Measure
from veribayes.workflow.experiments.reading import ARM, Columns, read_cells
from veribayes.workflow.tables import FileOptions, Provenance, Settings

MAX_SEGMENTS = 5000
BLANK = "(blank)"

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
    arm, labels = _levels(cells, ARM)
    if not 2 <= len(labels) <= MAX_ARMS:
        raise InputError(
            f"Column {columns.groups!r} must name 2 to {MAX_ARMS} arms, but has {len(labels):,}."
        )
    users = np.bincount(arm, cells.table[USERS].to_numpy())
    test = _Test(
        cells,
        arm,
        Split(labels, users, planned_shares(split, labels, users)),
        reference_arm(labels, control),
        inputs.fraction("level", level),
    )
    lower = _lower_is_better(lower_is_better, columns.outcomes)
    metrics, segments = {}, [pd.DataFrame(columns=[*SEGMENTATION, "segment"])]
    for at, (name, measure) in enumerate(zip(columns.outcomes, columns.measures, strict=True)):
        metrics[name] = test.compare(
            measure, name, columns.covariates[at], None if at else rope, name in lower
        )
        for key, by in columns.segmenting.items():
            segments += [part.assign(metric=name, by=by) for part in test.segment(measure, key, by)]
    if epsilon is not None:
        first = columns.outcomes[0]
        metrics[first] = replace(metrics[first], epsilon=inputs.positive("epsilon", epsilon))
    table = pd.concat(segments[1:] or segments, ignore_index=True)
    return ExperimentReport(metrics, table[[*SEGMENTATION, *table.columns.drop(SEGMENTATION)]])


class _Shared(TypedDict):
    """What comparisons of rates and of means both take."""

    split: Split
    control_at: int
    subject: str
    level: float
    lower_is_better: bool
    rope: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class _Test:
    """What all metrics share: each cell's arm, the split, the control's position and the level."""

    cells: Cells
    arm: Array
    split: Split
    control: int
    level: float

    def compare(
        self,
        measure: Measure,
        name: str,
        covariate: str | None,
        rope: ArrayLike | None,
        lower: bool,
    ) -> ArmComparison:
        sums = self.cells.sums(measure, self.arm, self.split.sizes.shape)
        metric = self.cells.metric(measure, sums)
        is_rate = metric.binary and covariate is None
        shared: _Shared = {
            "split": self.split,
            "control_at": self.control,
            "subject": f"{'rate of' if metric.binary else 'mean'} {name}",
            "level": self.level,
            "lower_is_better": lower,
            "rope": region(rope, is_rate),
        }
        if is_rate:
            return self._rates(metric, shared)
        if metric.sums.n.min() < 3:
            arm = self.split.labels[metric.sums.n.argmin()]
            raise InputError(
                f"Arm {arm!r} has under 3 rows, but an outcome needs a row for each user. For "
                "totals of a rate, give ",
                Option("successes"),
                " and ",
                Option("trials"),
                ".",
            )
        if not metric.variances.any():
            raise InputError(f"{name!r} does not vary within the arms, so its noise is unknown.")
        return MeanComparison(metric=metric, covariate=covariate, **shared)

    def segment(self, measure: Measure, key: str, by: str) -> Iterator[pd.DataFrame]:
        """For each arm but the control, its effect in each segment of the column `key`."""
        from veribayes.analytic.decisions.segments import pool_segments

        (segment, names), labels = _levels(self.cells, key), self.split.labels
        if len(names) > MAX_SEGMENTS:
            raise InputError(
                f"Column {by!r} has over {MAX_SEGMENTS:,} segments, which is the limit."
            )
        sums = self.cells.sums(measure, segment * len(labels) + self.arm, (len(names), len(labels)))
        whole = self.cells.metric(measure, sums.sum(axis=1))
        relative = whole.nonnegative and bool(whole.means.min() > 0)
        for rival in np.delete(np.arange(len(labels)), self.control):
            pair = Sums(*sums[:, :, [self.control, int(rival)]])
            rows = pool_segments(whole, pair, relative, self.level)
            rows.insert(0, "segment", names)
            yield rows.assign(arm=labels[rival], scale="lift" if relative else "difference")

    def _rates(self, metric: Metric, shared: _Shared) -> ArmComparison:
        from veribayes.analytic.decisions.ab import Comparison
        from veribayes.analytic.posteriors.counts.arms import ArmCounts
        from veribayes.analytic.posteriors.counts.batches import Batches

        users, labels = metric.sums.n, self.split.labels
        rows = Batches(np.round(metric.observed * users), users, np.arange(len(labels)))
        counts = ArmCounts(labels, rows, None, self.control, 1.0, self.split)
        return Comparison(counts=counts, **shared)


def _levels(cells: Cells, key: str) -> tuple[Array, pd.Index]:
    """Each cell's position among a column's labels, which are in order of name."""
    column = cells.table[key].fill_null(BLANK)
    labels = pd.Index(sorted(column.unique(), key=natural_order), name="group")
    return labels.get_indexer(column.to_numpy()), labels


def _lower_is_better(given: bool | Collection[str], outcomes: Sequence[str]) -> Collection[str]:
    if isinstance(given, bool):
        return outcomes if given else ()
    named = [given] if isinstance(given, str) else given
    return [inputs.choice("lower_is_better", name, outcomes) for name in named]
