"""What a meta-analysis says: the pooled effect, a new study's, and how far the studies differ."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from veribayes import priors
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table, format_number
from veribayes.display.result import Result
from veribayes.models.regression.answers.fitted import ENDS, about, quantiles, written
from veribayes.validation.checking.report import Verdict
from veribayes.workflow.fit import printout
from veribayes.workflow.fit.result import Fit
from veribayes.workflow.meta.pooling import ENOUGH, Element, Pooling, Studies

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVELS = np.array([0.025, 0.5, 0.975])
DRAWS, NEW_STUDIES = 20_000, 50  # of the posterior, and for each of its draws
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
        shown, ends = self._shown, self._ends
        rows = {f"pooled {self._measure}": shown(ends["mu"]), "in a new study": shown(self._new)}
        rows |= {name: shown(self._element(at)) for name, at in self.pooling.moderators.items()}
        rows |= {name: ends[name] for name in ends if name != "mu"} | {"I² (%)": 100 * self._i2}
        table = pd.DataFrame(rows.values(), columns=ENDS)[["median", "lower", "upper"]]
        table.insert(0, "quantity", list(rows))
        return table

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each study's own estimate and 95% interval, and its weight in percent."""
        effects, reach = self.studies.effects, special.ndtri(LEVELS[-1]) * self.studies.effects.se
        own = effects.estimates + np.array([0, -1, 1])[:, None] * np.nan_to_num(reach, posinf=0)
        table = pd.DataFrame(self._shown(own).T, columns=["estimate", "lower", "upper"])
        table.insert(0, "study", self.studies.labels)
        return table.assign(weight=100 * self._weights)

    def summary(self) -> pd.DataFrame:
        """The fit's summary, in which `mu` and `tau` come first whichever model was fitted."""
        table, elements = self.fit.summary(), {"mu": self.pooling.mu, **self.pooling.spreads}
        renamed = [
            _rows(table, element).assign(variable=name, label=None)
            for name, element in elements.items()
            if element[0] != name
        ]
        if "tau" not in elements:
            tau, ends = self._draws["tau"], dict(zip(ENDS, self._ends["tau"], strict=True))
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
        def named(ends: Array) -> dict[str, float]:
            return dict(zip(ENDS, ends, strict=True))

        return self.fit.to_dict() | {
            "summary": self.summary(),
            "measure": self._measure,
            "pooled": named(self._shown(self._ends["mu"])),
            "prediction": named(self._shown(self._new)),
            "tau": named(self._ends["tau"]),
            "i2": named(self._i2),
            "moderators": {
                n: named(self._shown(self._element(at)))
                for n, at in self.pooling.moderators.items()
            },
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
        mu, (least, _, most) = self._ends["mu"], written(self._shown(self._new))
        median, interval = about(self._shown(mu))
        where = " at the moderators' averages" if self.pooling.moderators else ""
        unclear = ", so its direction is not settled" if mu[0] < 0 < mu[2] else ""
        said = [
            f"The pooled {self._measure}{where} is about {median} ({interval}){unclear}.",
            f"In a new study it would lie from {least} to {most}, with 95% probability.",
        ]
        for name, element in list(self.pooling.moderators.items())[:2]:
            median, interval = about(self._shown(self._element(element)))
            change = "is multiplied by" if self._is_ratio else "changes by"
            step = "With" if name.endswith("]") else "For each unit of"
            said.append(f"{step} {name} it {change} about {median} ({interval}).")
        lower, median_share, upper = 100 * self._i2
        rest = "that the moderators leave" if self.pooling.moderators else "in the estimates"
        said.append(
            f"About {median_share:.0f}% of the variation {rest} lies between the true effects "
            f"(I², {lower:.0f}% to {upper:.0f}%)."
        )
        return said

    def _cautions(self) -> list[str]:
        said, studies, counts = [], self.studies, self.studies.effects.counts
        if studies.count - len(studies.moderators) < ENOUGH and np.ptp(self._ends["tau"]):
            said.append(
                f"{studies.count} studies say little of how far effects differ, so the widths of "
                "these intervals rest on the prior of tau, the sd between studies."
            )
        if (
            counts
            and self._measure == "risk ratio"
            and counts.events.sum() > COMMON * counts.n.sum()
        ):
            said.append(
                "With events this common, the model of the risk ratio overstates each study's "
                "error, and so understates tau. That of the odds ratio has no such fault."
            )
        if counts and not counts.events.any(1).all():
            said.append(
                "One arm has no event in any study, so the prior sets the ratio's far limit."
            )
        return [*said, " ".join(self.remarks)] if self.remarks else said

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
        elements = {"mu": self.pooling.mu, **self.pooling.spreads}
        stated = (self._prior(element).describe(name) for name, element in elements.items())
        return f"Priors{', on the log scale' * self._is_ratio}: {'; '.join(stated)}."

    @property
    def _spread_note(self) -> str:
        tau = format_number(self._ends["tau"][1], digits=2)
        return f"τ = {tau}{' (log scale)' * self._is_ratio}, I² = {self._i2[1]:.0%}"

    def _prior(self, element: Element) -> priors.Prior:
        variable, label = element
        name = variable if label is None else f"{variable}[{label}]"
        return next(
            p for key, p in self.fit.model.variable_priors().items() if key.startswith(name)
        )

    def _element(self, element: Element) -> Array:
        """Its lower end, median and upper end."""
        if isinstance(prior := self._prior(element), priors.Fixed):
            return np.full(3, prior.value)
        return np.asarray(_rows(self.fit.estimates, element)[ENDS].to_numpy(float)[0])

    @cached_property
    def _ends(self) -> dict[str, Array]:
        spreads = {name: self._element(element) for name, element in self.pooling.spreads.items()}
        total = {} if "tau" in spreads else {"tau": quantiles(self._draws["tau"], 0.95)}
        return {"mu": self._element(self.pooling.mu), **total, **spreads}

    @cached_property
    def _draws(self) -> dict[str, Array]:
        """Of mu, and of tau over all levels."""
        model, draws = self.fit.model, self.fit.draws
        count = int(np.clip(100 * DRAWS // len(self.studies.labels), 1000, DRAWS))
        if draws and model.without_exact:
            drawn = draws["posterior"].to_dataset()
        else:
            drawn = model.exact().sample(count, seed=0)

        def of(element: Element) -> Array:
            if isinstance(prior := self._prior(element), priors.Fixed):
                return np.full(drawn.sizes["chain"] * drawn.sizes["draw"], prior.value)
            variable, label = element
            values = drawn[variable]
            return np.ravel(values.sel({values.dims[-1]: label}) if label else values)

        spreads = [of(element) for element in self.pooling.spreads.values()]
        return {"mu": of(self.pooling.mu), "tau": np.linalg.norm(spreads, axis=0)}

    @cached_property
    def _new(self) -> Array:
        """The true effect in a new study."""
        if self.fit.exact and self.fit.exact.predict:
            return np.asarray(self.fit.exact.predictive().ppf(LEVELS))
        mu, tau = self._draws["mu"], self._draws["tau"]
        z = np.random.default_rng(0).standard_normal((NEW_STUDIES, len(mu)))
        return quantiles((mu + tau * z).ravel(), 0.95)

    @cached_property
    def _i2(self) -> Array:
        """tau² as a share of itself and Higgins and Thompson's typical variance within a study."""
        weights = self.studies.effects.se**-2.0
        others, shares = np.count_nonzero(weights) - 1, weights / weights.sum()
        typical = (others / (1 - shares @ shares) if others else 1) / weights.sum()
        return np.asarray(self._ends["tau"] ** 2 / (self._ends["tau"] ** 2 + typical))

    @property
    def _weights(self) -> Array:
        """Each row's share in the pooled effect, at the median spreads."""
        within, ends = self.studies.within, self._ends
        weights = 1 / (self.studies.effects.se**2 + ends.get("tau_within", ends["tau"])[1] ** 2)
        if within is not None:
            totals = np.bincount(within.codes, weights)[within.codes]
            weights /= 1 + ends["tau_between"][1] ** 2 * totals
        return np.asarray(weights / weights.sum())


def _rows(summary: pd.DataFrame, element: Element) -> pd.DataFrame:
    rows = summary[summary["variable"] == element[0]]
    return rows if element[1] is None else rows[rows["label"] == element[1]]
