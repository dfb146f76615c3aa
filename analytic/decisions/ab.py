"""An A/B/n comparison: which arm is best, by how much, and whether to stop."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs
from veribayes.analytic.decisions.advice import Advice, advise
from veribayes.analytic.distributions import Beta
from veribayes.analytic.distributions.contrast import Contrast
from veribayes.analytic.evidence.bayes_factor import BayesFactor, format_percent
from veribayes.analytic.evidence.proportion_evidence import arms_bayes_factor
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics import logit_beta
from veribayes.analytic.posteriors.counts.arms import ArmCounts
from veribayes.arrays import Array
from veribayes.display.result import Block, Result, Table, format_number
from veribayes.errors import InputError
from veribayes.progress import progress

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

PLOTTED_ARMS = 6


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Independent Beta rates, compared by quadrature. `Proportions.compare` makes one.

    Attributes
    ----------
    p_best, expected_loss : DataArray
        For each arm: the probability that it is the best, and the rate that choosing it is
        expected to give up.
    rate, difference, lift : Marginal
        Each arm's rate; and for all but the control, θ - θ₀ and θ/θ₀ - 1.
    arms, contrasts : DataFrame
        The same as tables.
    advice : Advice
        Stop or continue, with the rule's error rates.
    """

    counts: ArmCounts
    lower_is_better: bool
    level: float
    rope: tuple[float, float] | None
    epsilon: float | None
    looks: int

    @property
    def p_best(self) -> xr.DataArray:
        return xr.DataArray(self._best[0], [self.counts.labels], name="p_best")

    @property
    def expected_loss(self) -> xr.DataArray:
        return xr.DataArray(self._best[1], [self.counts.labels], name="expected_loss")

    @property
    def best(self) -> Any:
        """The arm with the least expected loss."""
        return self.counts.labels[self._best[1].argmin()]

    @property
    def control(self) -> Any:
        return self.counts.labels[self.counts.control]

    @cached_property
    def rate(self) -> Marginal:
        return Marginal("theta", self.counts.rates, self.counts.labels)

    @cached_property
    def difference(self) -> Marginal:
        return self.counts.contrast(relative=False)

    @cached_property
    def lift(self) -> Marginal:
        return self.counts.contrast(relative=True)

    @cached_property
    def bayes_factor(self) -> BayesFactor:
        """The evidence that the rates differ at all."""
        return arms_bayes_factor(
            self.counts.successes, self.counts.trials, self.counts.prior, "two-sided", 0.5
        )

    @cached_property
    def advice(self) -> Advice:
        leader = self._best[1].argmin()
        p_best, loss = (float(values[leader]) for values in self._best)
        counts = self.counts.mirrored() if self.lower_is_better else self.counts
        return advise(counts, self.best, loss, 1 - p_best, self.epsilon, self.looks)

    @cached_property
    def arms(self) -> pd.DataFrame:
        tail = (1 - self.level) / 2
        return pd.DataFrame(
            {
                "arm": self.counts.labels,
                "successes": self.counts.successes.astype(np.int64),
                "trials": self.counts.trials.astype(np.int64),
                "rate": self.counts.rates.mean(),
                "lower": self.counts.rates.ppf(tail),
                "upper": self.counts.rates.ppf(1 - tail),
                "p_best": self._best[0],
                "expected_loss": self._best[1],
            }
        )

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """Against the control: medians, intervals, P(better) and the region of equivalence."""
        tail, gap = (1 - self.level) / 2, self.difference.distribution
        levels = np.array([[0.5], [tail], [1 - tail]])
        table = {"arm": self.difference.labels}
        with progress("Comparing each arm with the control"):
            for marginal in (self.difference, self.lift):
                names = (marginal.name + end for end in ("", "_lower", "_upper"))
                table.update(zip(names, marginal.distribution.ppf(levels), strict=True))
        table["p_better"] = gap.cdf(0.0) if self.lower_is_better else 1 - gap.cdf(0.0)
        if self.rope:
            below, not_above = gap.cdf(np.reshape(self.rope, (2, 1)))
            table |= {"p_below": below, "p_rope": not_above - below, "p_above": 1 - not_above}
        return pd.DataFrame(table)

    @property
    def title(self) -> str:
        return f"A/B test of {len(self.counts.labels)} arms"

    def blocks(self) -> list[Block]:
        leader, rates = self.brief()
        return [
            f"{leader} {self.advice.sentence}",
            rates,
            self._contrasts_shown(),
            *self.advice.blocks()[1:],
        ]

    def brief(self) -> list[Block]:
        arms, (p_best, loss) = self.arms, self._best
        shown = arms.assign(p_best=list(map(format_percent, p_best)), expected_loss=loss.round(13))
        if len(arms) > PLOTTED_ARMS:
            shown = shown.sort_values("expected_loss", kind="stable")
        caption = f"Rates: posterior means with {100 * self.level:g}% equal-tailed intervals"
        return [
            f"Arm {self.best} has the {'lowest' if self.lower_is_better else 'highest'} rate with "
            f"probability {format_percent(p_best[loss.argmin()])}.",
            Table(caption, shown, (shown["upper"] - shown["lower"]).to_numpy() / 4),
        ]

    def _contrasts_shown(self) -> Table:
        gaps = self.contrasts
        if len(gaps) >= PLOTTED_ARMS:
            gaps = gaps.sort_values("p_better", ascending=False, kind="stable")
        shown = {"arm": gaps["arm"]}
        for name, form in (("difference", format_number), ("lift", _signed_percent)):
            ends = gaps[[name, f"{name}_lower", f"{name}_upper"]].map(form).to_numpy()
            shown[name] = ["{} [{}, {}]".format(*row) for row in ends]
        shown["p_better"] = gaps["p_better"].map(format_percent)
        caption = f"Against {self.control}: medians with {100 * self.level:g}% intervals"
        if self.rope:
            shown["p_rope"] = gaps["p_rope"].map(format_percent)
            caption += "; p_rope is P({:g} < difference < {:g})".format(*self.rope)
        return Table(caption, pd.DataFrame(shown))

    def main_table(self) -> pd.DataFrame:
        return self.arms.merge(self.contrasts, how="left", on="arm")

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("best", "control", "level", "rope", "arms")},
            **{name: getattr(self, name) for name in ("contrasts", "bayes_factor", "advice")},
            "prior": asdict(self.counts.prior),
            "lower_is_better": self.lower_is_better,
        }

    def plot(self) -> "Figure":
        """The densities of the leading arms' rates, and of their differences from the control."""
        from veribayes.display import figures

        figure, (left, right) = figures.subplots(1, 2, title=self.title, width=9)
        rivals = [at for at in np.argsort(self._best[1]) if at != self.counts.control]
        shown = [self.counts.control, *sorted(rivals[: PLOTTED_ARMS - 1])]
        rates = Beta(self.counts.rates.a[shown], self.counts.rates.b[shown])
        labels = [
            f"{figures.text(self.counts.labels[at], 20)}: {format_percent(self._best[0][at])}"
            for at in shown
        ]
        colours = [figures.GREY, *figures.COLOURS]
        for axes, curves, first in ((left, rates, 0), (right, Contrast.within(rates, 0), 1)):
            x = np.linspace(curves.ppf(5e-4), curves.ppf(1 - 5e-4), 120)
            for at, (values, density) in enumerate(
                zip(x.T, np.exp(curves.logpdf(x)).T, strict=True), first
            ):
                axes.plot(values, density, color=colours[at], label=labels[at])
                axes.fill_between(values, density, color=colours[at], alpha=0.12, linewidth=0)
            axes.set(yticks=[], ylim=(0, 1.05 * axes.get_ylim()[1]))
            axes.locator_params("x", nbins=6)
        right.axvline(0, color=figures.INK, linewidth=0.8)
        if self.rope:
            band = right.axvspan(*self.rope, color=figures.GREY, alpha=0.2, linewidth=0)
            right.legend([band], ["equivalent"], frameon=False, fontsize=9)
        left.set(xlabel="rate", ylabel="posterior density")
        right.set_xlabel(f"difference from {figures.text(self.control)}")
        figure.legend(
            handles=left.lines, title="P(best)", loc="outside right center", frameon=False
        )
        return figure

    @cached_property
    def _best(self) -> tuple[Array, Array]:
        rates = (self.counts.mirrored() if self.lower_is_better else self.counts).rates
        return logit_beta.best(rates.a, rates.b)


def region(rope: Any) -> tuple[float, float] | None:
    """A region of practical equivalence, from its half-width or its two ends."""
    if rope is None:
        return None
    ends = [inputs.number("rope", end) for end in np.ravel(np.array(rope, dtype=object))]
    ends = [-ends[0], ends[0]] if len(ends) == 1 else ends
    if len(ends) != 2 or not -1 < ends[0] < ends[1] < 1:
        raise InputError(
            "rope is a difference of rates: a half-width such as 0.005 (half a percentage point), "
            f"or a lower and an upper end between -1 and 1. It is {rope}."
        )
    return ends[0], ends[1]


def _signed_percent(value: float) -> str:
    return f"{'+' * (value > 0)}{format_number(100 * value)}%"
