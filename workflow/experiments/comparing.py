"""One metric compared between the arms: over all users, and in each segment.

What rates and segments need is imported where it is used, as it loads xarray.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes.analytic.decisions.comparison import ArmComparison, region
from veribayes.analytic.decisions.means import MeanComparison
from veribayes.analytic.decisions.metric import Metric, Sums
from veribayes.analytic.evidence.split import Split
from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.workflow.experiments.cells import Cells, Measure

MAX_SEGMENTS = 5000


class _Shared(TypedDict):
    """What comparisons of rates and of means both take."""

    split: Split
    control_at: int
    subject: str
    level: float
    lower_is_better: bool
    rope: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Experiment:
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

        segment, names = self.cells.levels(key)
        labels = self.split.labels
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
