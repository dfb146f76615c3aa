"""What a meta-analysis says: the pooled effect, a new study's, and how far the studies differ."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table, format_number
from veribayes.display.result import Result
from veribayes.models.regression.answers.fitted import ENDS, about, written
from veribayes.validation.checking.report import Verdict
from veribayes.workflow.fit import printout
from veribayes.workflow.fit.result import Fit
from veribayes.workflow.meta.estimates import LEVELS, Estimates, rows_of
from veribayes.workflow.meta.pooling import ENOUGH, Pooling
from veribayes.workflow.meta.studies import Studies

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_STUDIES = 15
COMMON = 0.2  # a risk above which conditioning on the events loses much precision


@dataclass(frozen=True, repr=False, eq=False)
class MetaAnalysis(Result):
    """A random-effects meta-analysis.

    `pooled` and `table` show ratios as ratios. `summary()` and `fit` are on the model's scale.
    """

    studies: Studies
    pooling: Pooling
    fit: Fit
    remarks: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict | None:
        return self.fit.verdict

    @property
    def dropped(self) -> int:
        return self.fit.dropped

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """The pooled effect, a new study's, each moderator's, tau and I², with 95% intervals."""
        shown, found = self._shown, self._estimates
        rows = {
            f"pooled {self._measure}": shown(found.ends["mu"]),
            "in a new study": shown(found.new),
        }
        rows |= {name: shown(ends) for name, ends in found.moderators.items()}
        rows |= {name: ends for name, ends in found.ends.items() if name != "mu"}
        rows["I² (%)"] = 100 * found.i2
        table = pd.DataFrame(rows.values(), columns=ENDS)[["median", "lower", "upper"]]
        table.insert(0, "quantity", list(rows))
        return table

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each study's own estimate and 95% interval, and its weight in percent."""
        estimates, se = self.studies.effects.estimates, self.studies.effects.se
        reach = np.nan_to_num(special.ndtri(LEVELS[-1]) * se, posinf=0)
        own = np.array([estimates, estimates - reach, estimates + reach])
        table = pd.DataFrame(self._shown(own).T, columns=["estimate", "lower", "upper"])
        table.insert(0, "study", self.studies.labels)
        return table.assign(weight=100 * self._estimates.weights)

    def summary(self) -> pd.DataFrame:
        """The fit's summary, in which `mu` and `tau` come first whichever model was fitted."""
        table, elements = self.fit.summary(), self.pooling.parameters
        renamed = [
            rows_of(table, element).assign(variable=name, label=None)
            for name, element in elements.items()
            if element[0] != name
        ]
        if "tau" not in elements:
            tau, ends = self._estimates.draws["tau"], _named(self._estimates.ends["tau"])
            row = {"variable": "tau", "label": None, "mean": tau.mean(), "sd": tau.std(), **ends}
            renamed.insert(1, pd.DataFrame([row]))
        return pd.concat([*renamed, table], ignore_index=True)

    def plot(self) -> "Figure":
        """The forest plot."""
        from veribayes.workflow.meta.forest import forest

        ends = self.pooled[ENDS].to_numpy()
        axis = f"{self._measure}\n{self._spread_note}"
        return forest(self.table, ends[0], ends[1], axis, self._is_ratio)

    def save(self, path: str | Path) -> None:
        """Write the fit, which `veribayes.load` opens."""
        self.fit.save(path)

    @property
    def title(self) -> str:
        studies = self.studies
        effects = "" if studies.within is None else f"{len(studies.labels):,} effects in "
        return f"Meta-analysis of {effects}{studies.count:,} studies"

    def blocks(self) -> list[Block]:
        return self._blocks([self._studies_table] if len(self.table) <= SHOWN_STUDIES else [])

    def above_plots(self) -> list[Block]:
        return self._blocks([])

    def details(self) -> list[Block]:
        studies = [self._studies_table] if len(self.table) > SHOWN_STUDIES else []
        return [*studies, *self.fit.details()]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        shown, found = self._shown, self._estimates
        return self.fit.to_dict() | {
            "summary": self.summary(),
            "measure": self._measure,
            "pooled": _named(shown(found.ends["mu"])),
            "prediction": _named(shown(found.new)),
            "tau": _named(found.ends["tau"]),
            "i2": _named(found.i2),
            "moderators": {name: _named(shown(ends)) for name, ends in found.moderators.items()},
            "studies": self.table,
            "remarks": self._cautions(),
        }

    def _blocks(self, studies: list[Table]) -> list[Block]:
        scale = "log ratio" if self._is_ratio else "effect"
        caption = f"Medians and 95% intervals; tau is the sd of the true {scale} between studies"
        spread = (self.pooled["median"] - self.pooled["lower"]).to_numpy() / 2
        said = [" ".join(self._answer()), *self._cautions()]
        tables = [Table(caption, self.pooled, spread), *studies]
        return printout.around(self.fit, [*said, *tables, self._priors])

    def _answer(self) -> list[str]:
        found = self._estimates
        mu = found.ends["mu"]
        least, _, most = written(self._shown(found.new))
        median, interval = about(self._shown(mu))
        where = " at the moderators' averages" if self.pooling.moderators else ""
        unclear = ", so its direction is not settled" if mu[0] < 0 < mu[2] else ""
        said = [
            f"The pooled {self._measure}{where} is about {median} ({interval}){unclear}.",
            f"In a new study it would lie from {least} to {most}, with 95% probability.",
        ]
        for name, ends in list(found.moderators.items())[:2]:
            median, interval = about(self._shown(ends))
            change = "is multiplied by" if self._is_ratio else "changes by"
            step = "With" if name.endswith("]") else "For each unit of"
            said.append(f"{step} {name} it {change} about {median} ({interval}).")
        lower, median_share, upper = 100 * found.i2
        rest = "that the moderators leave" if self.pooling.moderators else "in the estimates"
        said.append(
            f"About {median_share:.0f}% of the variation {rest} lies between the true effects "
            f"(I², {lower:.0f}% to {upper:.0f}%)."
        )
        return said

    def _cautions(self) -> list[str]:
        said, studies, counts = [], self.studies, self.studies.effects.counts
        tau_is_free = np.ptp(self._estimates.ends["tau"]) > 0
        if studies.count - len(studies.moderators) < ENOUGH and tau_is_free:
            said.append(
                f"{studies.count} studies say little of how far effects differ, so the widths of "
                "these intervals rest on the prior of tau, the sd between studies."
            )
        is_common = counts and counts.events.sum() > COMMON * counts.n.sum()
        if is_common and self._measure == "risk ratio":
            said.append(
                "With events this common, the model of the risk ratio overstates each study's "
                "error, and so understates tau. That of the odds ratio has no such fault."
            )
        if counts and not counts.events.any(1).all():
            said.append(
                "One arm has no event in any study, so the prior sets the ratio's far limit."
            )
        return [*said, " ".join(self.remarks)] if self.remarks else said

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self.studies, self.pooling, self.fit)

    @property
    def _measure(self) -> str:
        return self.studies.effects.measure

    @property
    def _is_ratio(self) -> bool:
        return self.studies.effects.is_ratio

    def _shown(self, values: Array) -> Array:
        return np.exp(values.clip(-700, 700)) if self._is_ratio else values

    @property
    def _studies_table(self) -> Table:
        decimals = max(len(str(len(self.table))) - 1, 1)
        weights = [f"{weight:.{decimals}f}%" for weight in self.table["weight"]]
        shown = self.table.assign(weight=weights).dropna()
        caption = f"Each study's own {self._measure}, with its 95% interval"
        if silent := len(self.table) - len(shown):
            caption += f", but for {silent:,} with no events, or only events, in both arms"
        return Table(caption, shown)

    @property
    def _priors(self) -> str:
        elements = self.pooling.parameters
        stated = (
            self._estimates.prior(element).describe(name) for name, element in elements.items()
        )
        scale = ", on the log scale" if self._is_ratio else ""
        return f"Priors{scale}: {'; '.join(stated)}."

    @property
    def _spread_note(self) -> str:
        tau = format_number(self._estimates.ends["tau"][1], digits=2)
        scale = " (log scale)" if self._is_ratio else ""
        return f"τ = {tau}{scale}, I² = {self._estimates.i2[1]:.0%}"


def _named(ends: Array) -> dict[str, float]:
    return dict(zip(ENDS, ends, strict=True))
