"""One report on an experiment: its main metric, its other metrics and its segments."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import pandas as pd

from veribayes.analytic.decisions.comparison import ArmComparison, ends
from veribayes.analytic.evidence.wording import bracketed, bracketed_rows, rounded
from veribayes.display.blocks import Block, Table, both_ends
from veribayes.display.result import Plot, Result
from veribayes.display.words import in_a_row, labelled

PRINTED_SEGMENTS = 10
PLOTTED_SEGMENTS = 30
SEGMENTATION = ["metric", "arm", "by"]


@dataclass(frozen=True, repr=False, eq=False)
class ExperimentReport(Result):
    """What `veribayes.ab_test` finds. The first metric is the one that decides.

    Attributes
    ----------
    metrics
        Each outcome's comparison of the arms, by the name of its column.
    segments
        A row for each `metric`, `arm`, segmenting column (`by`) and `segment`, with the effect
        against the control: a lift or a difference, as `scale` says. Empty without segments.
    """

    metrics: Mapping[str, ArmComparison]
    segments: pd.DataFrame

    @property
    def main(self) -> ArmComparison:
        """The comparison of the first metric, which the next four properties are of."""
        return next(iter(self.metrics.values()))

    @property
    def winner(self) -> Hashable:
        return self.main.winner

    @property
    def stop(self) -> bool:
        return self.main.stop

    @property
    def arms(self) -> pd.DataFrame:
        return self.main.arms

    @property
    def contrasts(self) -> pd.DataFrame:
        return self.main.contrasts

    @property
    def title(self) -> str:
        return self.main.title

    def blocks(self) -> list[Block]:
        answer, *rest = self.main.blocks()
        if self.main.withheld:
            return [answer, *rest]
        others = self._other_metrics() if len(self.metrics) > 1 else []
        segments = [self._segments_shown(rows) for rows in self._leading_segments()]
        findings = [*others[:1], *(sentence for sentence, _ in segments)]
        return [answer, *findings, *rest, *others[1:], *(table for _, table in segments)]

    def details(self) -> list[Block]:
        if self.main.withheld:
            return []
        blocks = list(self.main.details())
        shown = [rows.index[0] for rows in self._leading_segments()]
        for comparison in list(self.metrics.values())[1:]:
            blocks += comparison.without_advice()
        for _, rows in self.segments.groupby(SEGMENTATION, sort=False):
            if rows.index[0] not in shown:
                blocks += self._segments_shown(rows)
        return blocks

    def main_table(self) -> pd.DataFrame:
        """Every metric's arms, and then the segments."""
        tables = {name: comparison.main_table() for name, comparison in self.metrics.items()}
        arms = pd.concat(tables, names=["metric", None]).reset_index("metric")
        parts = [arms, self.segments] if len(self.segments) else [arms]
        table = pd.concat(parts, ignore_index=True)
        return table.astype(dict.fromkeys({"users", "successes", "trials"} & {*table}, "Int64"))

    def to_dict(self) -> dict[str, object]:
        metrics = {name: comparison.to_dict() for name, comparison in self.metrics.items()}
        outcome, main = next(iter(metrics.items()))
        return main | {"outcome": outcome, "metrics": metrics, "segments": self.segments}

    def figures(self) -> list[Plot]:
        from veribayes.analytic.plots.decisions import plot_intervals

        if self.main.withheld:
            return []
        found, level = [self.plot()], f"with {100 * self.main.level:g}% intervals"
        lifts = self._contrasts().dropna(subset="lift")
        if len(self.metrics) > 1 and 0 < len(lifts) <= PLOTTED_SEGMENTS:
            several = len(self.main.labels) > 2
            rows = lifts.assign(
                estimate=lifts["lift"],
                lower=lifts["lift_lower"],
                upper=lifts["lift_upper"],
                label=lifts["metric"] + (": " + lifts["arm"].astype(str) if several else ""),
            )
            axis = f"lift over {self.main.control}, {level}"
            found.append(plot_intervals("Every metric", axis, rows, percent=True))
        for rows in self._leading_segments():
            first, shown = rows.iloc[0], _notable(rows, PLOTTED_SEGMENTS)
            found.append(
                plot_intervals(
                    self._caption(rows, shown),
                    f"{first['scale']}, {level}",
                    shown.assign(label=shown["segment"]),
                    percent=first["scale"] == "lift",
                )
            )
        return found

    def plot(self) -> Plot:
        """The densities of the main metric."""
        return self.main.plot()

    def _contrasts(self) -> pd.DataFrame:
        """Of every metric that can be compared."""
        usable = {name: each.contrasts for name, each in self.metrics.items() if not each.withheld}
        return pd.concat(usable, names=["metric", None]).reset_index("metric")

    def _other_metrics(self) -> list[Block]:
        """A sentence and a table. The sentence allows for the number of comparisons."""
        main, *others = self.metrics
        gaps = self._contrasts()
        gaps = gaps[gaps["metric"] != main]
        tail = (1 - self.main.level) / 2 / max(len(gaps), 1)
        clear = gaps[(gaps["p_better"] < tail) | (gaps["p_better"] > 1 - tail)]
        sides = (clear["difference"] > 0).map({True: "higher", False: "lower"})
        changes = [
            f"{in_a_row(list(names))} {'is' if len(names) == 1 else 'are'} {side} in "
            + labelled(arm, "arm")
            for (arm, side), names in clear["metric"].groupby([clear["arm"], sides], sort=False)
        ]
        control = labelled(self.main.control, "arm")
        sentence = (
            f"Among the other metrics, {in_a_row(changes)} than in {control}."
            if changes
            else f"No other metric clearly differs from {control}."
        )
        for name in others:
            if withheld := self.metrics[name].withheld:
                sentence += f" There is no answer for {name}. {withheld}"
        rows = [row for _, row in gaps.iterrows()]
        table = gaps[["metric", "arm"]].assign(
            lift=[bracketed(*ends(row, "lift"), percent=True, signed=True) for row in rows],
            difference=[bracketed(*ends(row, "difference"), signed=True) for row in rows],
        )
        return [sentence, Table(f"Other metrics, against {control}", table)]

    def _leading_segments(self) -> list[pd.DataFrame]:
        """For each segmenting column, the rows of the main metric and of the strongest rival."""
        rows = self.segments
        chosen = (rows["metric"] == next(iter(self.metrics))) & (rows["arm"] == self.main.rival)
        return [part for _, part in rows[chosen].groupby("by", sort=False)]

    def _segments_shown(self, rows: pd.DataFrame) -> list[Block]:
        """A sentence and a table for one metric, arm and segmenting column."""
        first, shown = rows.iloc[0], _notable(rows, PRINTED_SEGMENTS)
        effect, percent = f"{first['scale']} in {first['metric']}", first["scale"] == "lift"
        if len(self.main.labels) > 2:
            effect += f" of {labelled(first['arm'], 'arm')}"
        unusual = [
            f"{side} average in {in_a_row([labelled(name, first['by']) for name in names])}"
            for side, sign in (("above", 1), ("below", -1))
            if len(names := rows.loc[rows["stands_out"] == sign, "segment"])
        ]
        sentence = f"The data do not show that the {effect} depends on {first['by']}."
        if unusual:
            sentence = f"The {effect} depends on {first['by']}: it is {', and '.join(unusual)}."
        pooled = shown[["estimate", "lower", "upper"]].to_numpy()
        narrowest = (pooled[:, 2] - pooled[:, 1]).min()
        table = {
            first["by"]: shown["segment"],
            "users": shown["users"],
            f"pooled {first['scale']}": bracketed_rows(pooled, percent=percent, signed=True),
            "on its own": [
                rounded(alone, 0, narrowest, percent=percent, signed=True)[0]
                for alone in shown["alone"]
            ],
        }
        return [sentence, Table(self._caption(rows, shown), pd.DataFrame(table))]

    def _caption(self, rows: pd.DataFrame, shown: pd.DataFrame) -> str:
        first = rows.iloc[0]
        arm, control = (labelled(label, "arm") for label in (first["arm"], self.main.control))
        cut = f": the {len(shown)} most extreme of {len(rows):,}" if len(shown) < len(rows) else ""
        return f"{first['metric']} by {first['by']}, {arm} against {control}{cut}"


def _notable(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """Segments from the highest effect down: both ends, if there are more than `most`."""
    return both_ends(rows.sort_values("estimate", ascending=False, kind="stable"), most)
