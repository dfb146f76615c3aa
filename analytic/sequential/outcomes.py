"""What simulated sequential tests did, each figure with its simulation error."""

import math
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from veribayes.analytic.sequential.stopping import StoppingRule
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result


@dataclass(frozen=True, repr=False)
class Simulated:
    """A simulated `value` and its standard `error`."""

    value: float
    error: float

    @classmethod
    def share(cls, happened: Array) -> "Simulated":
        """A rate. Its error is Agresti and Coull's, which is not zero for a rate of 0 or 1."""
        adjusted = (happened.sum() + 2) / (happened.size + 4)
        return cls(
            float(happened.mean()), math.sqrt(adjusted * (1 - adjusted) / (happened.size + 4))
        )

    @classmethod
    def mean(cls, values: Array) -> "Simulated":
        if values.size < 2:
            return cls(math.nan, math.nan)
        return cls(float(values.mean()), float(values.std(ddof=1) / math.sqrt(values.size)))

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return self._text(1, "")

    @property
    def percent(self) -> str:
        return self._text(100, "%")

    def _text(self, factor: float, unit: str) -> str:
        if math.isnan(self.value):
            return "-"
        value, error = factor * self.value, factor * self.error
        places = max(0, -math.floor(math.log10(error / 1.5))) if error else 0
        return f"{value:z,.{places}f}{unit} ± {error:,.{places}f}"


@dataclass(frozen=True, repr=False, eq=False)
class Outcomes:
    """How experiments with one true effect ended. `runs` has a record for each."""

    runs: Array
    truth: float

    @property
    def effect(self) -> Simulated:
        """The share that stopped with an effect, or named a winner."""
        return Simulated.share(self.runs["decision"] > 0)

    @property
    def right(self) -> Simulated:
        """The share that stopped with the right sign, or named the best arm."""
        return Simulated.share((self.runs["decision"] > 0) & ~self.runs["wrong"])

    @property
    def wrong(self) -> Simulated:
        """The share that stopped with the wrong sign, or named an arm that is not the best."""
        return Simulated.share((self.runs["decision"] > 0) & self.runs["wrong"])

    @property
    def null(self) -> Simulated:
        """The share that stopped for the null."""
        return Simulated.share(self.runs["decision"] < 0)

    @property
    def undecided(self) -> Simulated:
        """The share that reached the last look and crossed no bound."""
        return Simulated.share(self.runs["decision"] == 0)

    @property
    def n(self) -> Array:
        """Each experiment's final sample size, per group."""
        return self.runs["n"]

    @property
    def mean_n(self) -> Simulated:
        return Simulated.mean(self.n)

    def n_quantile(self, q: float) -> Simulated:
        """A quantile of the final sample size. Its error comes from the order statistics."""
        reach = 2 * math.sqrt(q * (1 - q) / self.n.size)
        levels = np.clip([q - reach, q, q + reach], 0, 1)
        lower, value, upper = np.quantile(self.n, levels, method="inverted_cdf")
        return Simulated(float(value), float(upper - lower) / 4)

    @property
    def bias(self) -> Simulated:
        """The observed difference at the stop, less the true one. A fixed n would give zero."""
        return Simulated.mean(self.runs["estimate"] - self.truth)

    @property
    def bias_given_effect(self) -> Simulated:
        """The bias among the experiments that stopped with an effect."""
        return Simulated.mean(self.runs["estimate"][self.runs["decision"] > 0] - self.truth)

    def measures(self) -> dict[str, Simulated]:
        """Every figure, by name."""
        return {
            **{name: getattr(self, name) for name in ("effect", "wrong", "null", "undecided")},
            "mean_n": self.mean_n,
            **{f"n_{percent}": self.n_quantile(percent / 100) for percent in (50, 80, 95)},
            "bias": self.bias,
            "bias_given_effect": self.bias_given_effect,
        }

    def __repr__(self) -> str:
        return f"Outcomes({', '.join(f'{k}={v}' for k, v in self.measures().items())})"


_RATES = {
    "effect": "stopped with an effect",
    "wrong": "  of the wrong sign or arm",
    "null": "stopped for the null",
    "undecided": "undecided at the last look",
}
_SIZES = {
    "mean_n": "mean n per group",
    "n_50": "half have ended by n",
    "n_80": "80% have ended by n",
    "n_95": "95% have ended by n",
    "bias": "bias of the observed difference",
    "bias_given_effect": "  where stopped with an effect",
}


@dataclass(frozen=True, repr=False, eq=False)
class SequentialDesign(Result):
    """The operating characteristics of `rule`.

    Its bound was solved for if `alpha` is set, and its `max_n` if `wanted_power` is. `one_look`
    is a sentence on a test of fixed size, to compare with.
    """

    rule: StoppingRule
    under_null: Outcomes
    under_effect: Outcomes
    setting: str
    alpha: float | None = None
    wanted_power: float | None = None
    one_look: str = ""

    @property
    def false_positive_rate(self) -> Simulated:
        """How often a test with no effect stops with one: the type I error."""
        return self.under_null.effect

    @property
    def power(self) -> Simulated:
        """How often a test stops with the effect, of the right sign or for the best arm."""
        return self.under_effect.right

    @property
    def false_negative_rate(self) -> Simulated:
        """One less the power: the test stopped for the null, chose wrongly or stayed undecided."""
        return Simulated(1 - self.power.value, self.power.error)

    title = "Sequential design"

    @property
    def max_n(self) -> int:
        """The size of each group at the last look."""
        return int(self.rule.schedule()[-1])

    def blocks(self) -> list[Block]:
        looks = self.rule.schedule()
        size = f"{'up to ' if len(looks) > 1 else ''}{self.max_n:,} per group"
        answer = (
            f"For {100 * self.wanted_power:g}% power, plan for {size}. The power is then"
            if self.wanted_power
            else f"With {size}, the power is"
        )
        answer += (
            f" {self.power.percent} and the false-positive rate {self.false_positive_rate.percent}."
        )
        schedule = "one look"
        if len(looks) > 1:
            schedule = f"{len(looks):,} looks from n = {looks[0]:,}"
            answer += (
                f" On average the test ends at n = {self.under_effect.mean_n.value:,.0f} with the "
                f"effect, and at {self.under_null.mean_n.value:,.0f} without it."
            )
        solved = f" The bound was solved for {100 * self.alpha:g}%." if self.alpha else ""
        caption = f"{self.under_null.n.size:,} simulated experiments each, ± one standard error"
        return [
            answer,
            *filter(None, [self.one_look]),
            f"Rule: {self.rule}, with {schedule}.{solved} {self.setting}",
            self._table(caption, _RATES),
        ]

    def details(self) -> list[Block]:
        return [self._table("Sizes and estimates at the end", _SIZES)]

    def _table(self, caption: str, rows: dict[str, str]) -> Table:
        table = {"": list(rows.values())}
        for heading, outcomes in self._scenarios.items():
            found = outcomes.measures()
            if not outcomes.truth:  # with no effect, no sign or arm is the wrong one
                found["wrong"] = Simulated(math.nan, math.nan)
            table[heading] = [found[k].percent if k in _RATES else repr(found[k]) for k in rows]
        return Table(caption, pd.DataFrame(table))

    def main_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"scenario": scenario, "measure": name, **asdict(figure)}
            for scenario, outcomes in self._scenarios.items()
            for name, figure in outcomes.measures().items()
        )

    def to_dict(self) -> dict[str, object]:
        rates = ("false_positive_rate", "false_negative_rate", "power")
        return {
            **{name: asdict(getattr(self, name)) for name in rates},
            "rule": asdict(self.rule),
            **self._attributes("max_n", "alpha", "wanted_power", "setting"),
            "experiments": self.under_null.n.size,
            **{
                name: {k: asdict(v) for k, v in getattr(self, name).measures().items()}
                for name in ("under_null", "under_effect")
            },
        }

    def plot(self) -> Plot:
        """The share of experiments that have ended in each way, as n grows."""
        from veribayes.analytic.plots.sequential import plot_endings

        runs = {heading: outcomes.runs for heading, outcomes in self._scenarios.items()}
        return plot_endings(f"Rule: {self.rule}", self.rule.schedule(), runs)

    @property
    def _scenarios(self) -> dict[str, Outcomes]:
        return {"no effect": self.under_null, "with the effect": self.under_effect}
