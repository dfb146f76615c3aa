"""Discoveries among many tests, by several methods side by side."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs
from veribayes.analytic.discoveries import null as nulls
from veribayes.analytic.discoveries.tails import extremity, null_tail, read_scores
from veribayes.analytic.evidence.effect_prior import ALTERNATIVES, Alternative
from veribayes.arrays import Array
from veribayes.display.result import Block, Result, Table
from veribayes.errors import InputError

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

LOCAL_LIMIT = 0.2  # Efron's convention: odds of 4 to 1 on a real effect
SMALLEST_P = 1e-320

type NullChoice = Literal["theoretical", "empirical"]


@dataclass(frozen=True, repr=False)
class Discoveries(Result):
    """Which of many tests are discoveries. Arrays follow the order of the input.

    Each figure is computed when first read, so `rejected` alone costs almost nothing.
    """

    values: Array
    kind: Literal["z", "p"]
    labels: pd.Index
    q: float
    alternative: Alternative
    null: NullChoice
    dropped: int = 0

    @cached_property
    def z(self) -> Array:
        """The z-scores. From p-values, the sizes of the scores with those two-sided p-values."""
        if self.kind == "z":
            return self.values
        return np.asarray(-special.ndtri(np.maximum(self.values / 2, SMALLEST_P)))

    @cached_property
    def empirical_null(self) -> nulls.EmpiricalNull | None:
        """The normal that fits the central scores, or None if there is none to be had."""
        return nulls.empirical_null(self.z, self.kind == "z")

    @property
    def null_fit(self) -> nulls.NullFit | None:
        """Whether the theoretical null "fits", "is doubtful" or "does not fit"; None if unknown."""
        return None if self.empirical_null is None else self.empirical_null.theory

    @cached_property
    def chosen_null(self) -> nulls.Null:
        """The null in use."""
        if self.null == "theoretical":
            return nulls.Null(0.0, 1.0, min(float(nulls.central_share(self.z)), 1.0))
        if self.empirical_null is None:
            raise InputError(
                f"An empirical null cannot be fitted: {self._why_no_null()}. "
                'Use null="theoretical".'
            )
        return self.empirical_null

    @property
    def pi0(self) -> float:
        """The estimated share of null cases."""
        return self.chosen_null.pi0

    @cached_property
    def p(self) -> Array:
        """The p-values under the null in use."""
        if (self.kind, self.null) == ("p", "theoretical"):
            return self.values
        z = self.z if self.null == "theoretical" else self.chosen_null.standardise(self.z)
        return null_tail(extremity(z, self.alternative), self.alternative)

    @cached_property
    def rejected(self) -> Array:
        """True for the discoveries of Benjamini and Hochberg's procedure at level `q`."""
        return _step_up(self.p, self.q)

    @cached_property
    def adjusted(self) -> Array:
        """The least `q` at which each test is rejected: the tail Fdr, if all tests were null."""
        order = np.argsort(self.p)
        scaled = self.p[order] * (len(order) / np.arange(1, len(order) + 1))
        adjusted = np.empty(len(order))
        adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
        return adjusted

    @cached_property
    def q_values(self) -> Array:
        """Storey's q-values: `adjusted`, times the share of null cases.

        That share counts the p-values above one half, plus one, which holds the rate for few tests.
        """
        share = min(2 * (1 + int(np.count_nonzero(self.p > 0.5))) / len(self.p), 1.0)
        return np.where(self.p > 0.5, self.adjusted, share * self.adjusted)

    @cached_property
    def local_fdr(self) -> Array:
        """Each test's own probability of being null. NaN if the tests are too few to tell."""
        if len(self.z) < nulls.LEAST_TESTS:
            return np.full(len(self.z), np.nan)
        fdr = nulls.local_fdr(self.z, self.chosen_null, self.kind == "z")
        wrong_side = extremity(self.z - self.chosen_null.mean, self.alternative) < 0
        return np.where(wrong_side, 1.0, fdr)

    @cached_property
    def methods(self) -> pd.DataFrame:
        """The number of discoveries by each method and null, and what each assumes."""
        tests = len(self.values)
        theory = self._under("theoretical")
        harmonic = special.digamma(tests + 1) + np.euler_gamma
        rate, local = f"FDR ≤ {self.q:g}", f"each fdr ≤ {LOCAL_LIMIT:g}"
        rows = [
            ("Bonferroni", theory, theory.p <= self.q / tests, f"P(any false) ≤ {self.q:g}", ""),
            ("Benjamini-Yekutieli", theory, _step_up(theory.p, self.q / harmonic), rate, ""),
        ]
        for fit in [theory] + ([self._under("empirical")] if self.empirical_null else []):
            rows += [
                ("Benjamini-Hochberg", fit, fit.rejected, rate, "no negative dependence"),
                ("Storey's q-values", fit, fit.q_values <= self.q, rate, "independence"),
            ]
            if not np.isnan(fit.local_fdr).any():
                rows += [
                    ("local fdr", fit, fit.local_fdr <= LOCAL_LIMIT, local, "a smooth density")
                ]
        return pd.DataFrame(
            [(name, fit.null, int(found.sum()), *terms) for name, fit, found, *terms in rows],
            columns=["method", "null", "discoveries", "aims at", "also assumes"],
        )

    @property
    def table(self) -> pd.DataFrame:
        """One row for each test."""
        scores = {"z": self.z} if self.kind == "z" else {}
        figures = {"p": self.p, "adjusted": self.adjusted, "q_value": self.q_values}
        verdicts = {"local_fdr": self.local_fdr, "rejected": self.rejected}
        return pd.DataFrame({"label": self.labels} | scores | figures | verdicts)

    @property
    def title(self) -> str:
        return f"False discoveries among {len(self.values):,} tests"

    def blocks(self) -> list[Block]:
        found = int(self.rejected.sum())
        side = "" if self.kind == "p" else f", {self.alternative}"
        answer = (
            f"{found:,} {'discovery' if found == 1 else 'discoveries'} at a false discovery rate "
            f"of {100 * self.q:g}% (Benjamini-Hochberg, {self.null} null{side})."
        )
        if found:
            answer += (
                f" If that null is right, one of them picked at random is false with a chance of "
                f"at most about {100 * self.adjusted[self.rejected].max():.2g}%."
            )
        strongest = self.table.nsmallest(min(max(found, 5), 10), "p")
        return [
            answer,
            self._on_the_null(),
            Table("The methods side by side. Each assumes that its null is right.", self.methods),
            Table("The strongest results", strongest),
        ]

    def details(self) -> list[Block]:
        found = self.table[self.rejected].sort_values("p", kind="stable").drop(columns="rejected")
        return [Table("Every discovery", found)] if len(found) else []

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, Any]:
        fitted = self.empirical_null
        names = ["q", "alternative", "null", "null_fit", "pi0", "dropped", "methods"]
        return {
            "tests": len(self.values),
            "discoveries": int(self.rejected.sum()),
            "empirical_null": fitted and vars(fitted),
            **{name: getattr(self, name) for name in names},
            "summary": self.table,
        }

    def plot(self) -> "Figure":
        """The scores against both nulls, the local and tail rates, and the stability of π₀."""
        from veribayes.analytic.plots.discoveries import plot_discoveries

        other = [self._under("empirical")] if self.empirical_null else []
        return plot_discoveries(self, [self._under("theoretical"), *other])

    def _under(self, null: NullChoice) -> "Discoveries":
        return self if null == self.null else self._other

    @cached_property
    def _other(self) -> "Discoveries":
        other = replace(self, null="empirical" if self.null == "theoretical" else "theoretical")
        vars(other).update(z=self.z, empirical_null=self.empirical_null)  # no need to redo these
        return other

    def _why_no_null(self) -> str:
        if len(self.values) < nulls.LEAST_TESTS:
            return f"that takes at least {nulls.LEAST_TESTS} tests"
        return "the central scores are not bell-shaped, as with many ties or few null cases"

    def _on_the_null(self) -> str:
        theory = "N(0, 1)" if self.kind == "z" else "of uniform p-values"
        if (fitted := self.empirical_null) is None:
            return f"The theoretical null {theory} was not checked: {self._why_no_null()}."
        text = (
            f"The theoretical null {theory} {fitted.theory}: the central z-scores have mean "
            f"{fitted.mean:.2f} and standard deviation {fitted.sd:.2f}."
        )
        if fitted.theory == "fits":
            return f"{text} About {self.pi0:.0%} of the tests are null."
        if fitted.sd < 0.95:
            text += " So it is too wide, and misses real effects."
        else:
            text += (
                " Correlation or confounding does this, and then the theoretical null lets in more"
                " false discoveries than it claims. Many small real effects do it too."
            )
        if self.null == "theoretical":
            found = int(self._under("empirical").rejected.sum())
            text += f" The empirical null gives {found:,} discoveries."
        return text


def false_discoveries(
    z: Any = None,
    *,
    p: Any = None,
    q: float = 0.1,
    alternative: Alternative = "two-sided",
    null: NullChoice = "theoretical",
    labels: Any = None,
    missing: inputs.Missing = "raise",
) -> Discoveries:
    """Pick the discoveries among many tests, holding the expected share of false ones to `q`.

    Parameters
    ----------
    z, p
        The z-scores or the p-values of all the tests made, not only the promising ones.
    q
        The false discovery rate to hold.
    alternative
        For z-scores, the direction in which an effect counts: "two-sided", "greater" or "less".
    null
        "theoretical" takes null scores as N(0, 1). "empirical" fits their mean and spread to the
        central scores, which needs at least 200 tests, about 90% of them null.
    labels
        A name for each test.
    missing
        "drop" leaves out rows with a missing value.

    Examples
    --------
    >>> false_discoveries(p=[0.001, 0.8, 0.04, 0.3, 0.02], q=0.1).rejected
    array([ True, False,  True, False,  True])
    >>> from veribayes import datasets
    >>> false_discoveries(datasets.load("hiv_z").z).null_fit
    'does not fit'
    """
    if (z is None) == (p is None):
        raise InputError("Give either z (the z-scores) or p (the p-values).")
    inputs.choice("alternative", alternative, ALTERNATIVES)
    inputs.choice("null", null, ("theoretical", "empirical"))
    if p is not None and alternative != "two-sided":
        raise InputError("alternative applies to z-scores only: p-values already have their side.")
    data = inputs.Columns(missing, z=z, p=p, labels=labels)
    values = read_scores(data) if p is None else data.probabilities("p")
    codes, names = data.groups("labels")  # several probes may share one gene's name
    found = Discoveries(
        values,
        "z" if p is None else "p",
        names if len(names) == len(codes) else names[codes],
        inputs.fraction("q", q),
        alternative,
        null,
        data.dropped,
    )
    if null == "empirical":
        _ = found.chosen_null  # refuse now if there is none
    return found


def _step_up(p: Array, q: float) -> Array:
    """Reject the k smallest p-values, for the largest k at which the k-th is at most kq/n."""
    q *= 1 + 1e-15  # a p-value on the line is rejected, however the product rounds
    candidates = p[p <= q]
    candidates = np.sort(candidates[candidates <= q * len(candidates) / len(p)])
    passing = np.flatnonzero(candidates <= q * np.arange(1, len(candidates) + 1) / len(p))
    return np.asarray(p <= (candidates[passing[-1]] if len(passing) else -1))
