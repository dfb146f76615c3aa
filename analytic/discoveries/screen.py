"""Discoveries among many tests, by several methods side by side."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.discoveries import local, procedures, wording
from veribayes.analytic.discoveries import null as nulls
from veribayes.analytic.discoveries.default_null import needs_empirical
from veribayes.analytic.discoveries.tails import extremity, null_proportion, null_tail, tail_fdr
from veribayes.analytic.evidence.effect_prior import Alternative
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result
from veribayes.display.words import counted
from veribayes.errors import InputError, Option

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

LOCAL_LIMIT = 0.2  # Efron's convention: odds of 4 to 1 on a real effect
SMALLEST_P = 1e-320
YES_OR_NO = {True: "yes", False: "no"}
QUANTILES = 50_000  # so many stand in for more scores, when a null is fitted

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
    asked_null: NullChoice | None = None
    stated_tests: int | None = None
    dropped: int = 0

    @property
    def tests(self) -> int:
        """How many tests were made, listed or not."""
        return self.stated_tests or len(self.values)

    @cached_property
    def z(self) -> Array:
        """The z-scores. From p-values, the sizes of the scores with those two-sided p-values."""
        return self._as_scores(self.values)

    @cached_property
    def filtered(self) -> bool:
        """Whether only the promising tests seem to be listed. Then none is a discovery."""
        if self.stated_tests is not None:
            return False
        if self.kind == "p":
            return procedures.looks_filtered(self.values)
        sizes = abs(self.values)
        return bool(sizes.min() > 1) and procedures.looks_filtered(null_tail(sizes, "two-sided"))

    @cached_property
    def empirical_null(self) -> nulls.EmpiricalNull | None:
        """The normal that fits the central scores, or None if there is none to be had."""
        if not self._complete:
            return None
        return nulls.empirical_null(self._quantiles, self.kind == "z", self.tests)

    @cached_property
    def null(self) -> NullChoice:
        """The null in use: by default the theoretical one, unless it seems too narrow."""
        if self.asked_null is not None and not self.filtered:
            return self.asked_null
        fitted = self.empirical_null
        too_narrow = fitted and needs_empirical(self._quantiles, fitted, self.alternative)
        return "empirical" if too_narrow else "theoretical"

    @property
    def null_fit(self) -> nulls.NullFit | None:
        """Whether the theoretical null "fits", "is doubtful" or "does not fit"; None if unknown."""
        fitted = self.empirical_null
        if fitted and fitted.theory == "fits" and self._is_guarded:
            return "is doubtful"
        return fitted.theory if fitted else None

    @cached_property
    def chosen_null(self) -> nulls.Null:
        """The null in use."""
        if self.null == "theoretical":
            tested = self.z[~nulls.untestable(self.z)]
            share = nulls.central_share(tested) if self._complete and len(tested) else 1.0
            return nulls.Null(0.0, 1.0, min(float(share), 1.0))
        if self.empirical_null is None:
            raise InputError(
                f"An empirical null cannot be fitted: {self._why_no_null}. Use ",
                Option("null", "theoretical"),
                ".",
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
        if self._is_guarded:  # by two thirds of the error of the fitted width
            z = z / (1 + self.tests**-0.5)
        return null_tail(extremity(z, self.alternative), self.alternative)

    @cached_property
    def rejected(self) -> Array:
        """True for the discoveries of Benjamini and Hochberg's procedure at level `q`."""
        return self._step_up(self.q)

    @cached_property
    def adjusted(self) -> Array:
        """The least `q` at which each test is rejected: the tail Fdr, if all tests were null."""
        if self.filtered:
            return np.full(len(self.p), np.nan)
        return procedures.adjust(self.p, self._ordered_p, self.tests)

    @cached_property
    def q_values(self) -> Array:
        """Storey's q-values: `adjusted`, times the share of null cases.

        That share counts the p-values above one half, plus one, which holds the rate for few tests.
        """
        unlisted = self.tests - len(self.p)
        share = min(2 * (1 + unlisted + int(np.count_nonzero(self.p > 0.5))) / self.tests, 1.0)
        return np.where(self.p > 0.5, self.adjusted, share * self.adjusted)

    @cached_property
    def local_fdr(self) -> Array:
        """Each test's own probability of being null. NaN if the tests are too few to tell."""
        if len(self.z) < nulls.LEAST_TESTS or not self._complete:
            return np.full(len(self.z), np.nan)
        fdr = local.local_fdr(self.z, self.chosen_null, self.kind == "z")
        wrong_side = extremity(self.z - self.chosen_null.mean, self.alternative) < 0
        return np.where(wrong_side, 1.0, fdr)

    @cached_property
    def methods(self) -> pd.DataFrame:
        """The number of discoveries by each method and null, and what each assumes."""
        theory = self._by_null[0]
        harmonic = special.digamma(self.tests + 1) + np.euler_gamma
        bonferroni = (theory.p <= self.q / self.tests) & (not self.filtered)
        rate, each = f"FDR ≤ {self.q:g}", f"each fdr ≤ {LOCAL_LIMIT:g}"
        rows = [
            ("Bonferroni", theory, bonferroni, f"P(any false) ≤ {self.q:g}", ""),
            ("Benjamini-Yekutieli", theory, theory._step_up(self.q / harmonic), rate, ""),
        ]
        for fit in self._by_null:
            rows += [
                ("Benjamini-Hochberg", fit, fit.rejected, rate, "no negative dependence"),
                ("Storey's q-values", fit, fit.q_values <= self.q, rate, "independence"),
            ]
            if not np.isnan(fit.local_fdr).any():
                likely = fit.local_fdr <= LOCAL_LIMIT
                rows.append(("local fdr", fit, likely, each, "a smooth density"))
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
        return f"False discoveries among {counted(self.tests, 'test')}"

    def blocks(self) -> list[Block]:
        if self.filtered:
            return [wording.filtered(len(self.values), float(self.p.max()))]
        found = int(self.rejected.sum())
        side = "" if self.kind == "p" else f", {self.alternative}"
        strongest = self.table.nsmallest(min(max(found, 5), 10), "p")
        strongest = strongest.rename(columns={"rejected": "discovery"}).dropna(axis=1, how="all")
        return [
            wording.answer(self.adjusted[self.rejected], self.q, f"{self.null} null{side}"),
            self._on_the_null,
            *wording.untestable(int(nulls.untestable(self.z).sum())),
            Table("The strongest results", strongest.replace({"discovery": YES_OR_NO})),
        ]

    def details(self) -> list[Block]:
        found = self.table[self.rejected].sort_values("p", kind="stable").drop(columns="rejected")
        methods = Table("The methods side by side. Each takes its null as right.", self.methods)
        if not len(found):
            return [methods]
        return [methods, Table("Every discovery", found.dropna(axis=1, how="all"))]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        fitted = self.empirical_null
        names = ["q", "alternative", "null", "null_fit", "pi0", "filtered", "dropped", "methods"]
        return {
            "tests": self.tests,
            "discoveries": int(self.rejected.sum()),
            "empirical_null": vars(fitted) if fitted else None,
            **{name: getattr(self, name) for name in names},
            "summary": self.table,
        }

    def plot(self) -> "Figure":
        """The scores against both nulls, the local and tail rates, and the stability of π₀."""
        from veribayes.analytic.plots import discoveries as plots

        if np.isnan(self.local_fdr).any():
            return plots.plot_ordered_p(self.title, self.p, self.rejected, self.q / self.tests)
        standard = self.chosen_null.standardise(self.z[~nulls.untestable(self.z)])
        if self.kind == "p":  # only their sizes count, and small ones would pass for p-values
            standard = -standard
        curves = {
            str(fit.null): plots.NullCurves(
                fit.chosen_null.density, fit.chosen_null.sd, fit.local_fdr
            )
            for fit in self._by_null
        }
        scores = plots.Scores(self.z, self.kind == "z", self.rejected)
        cuts = np.linspace(1, np.clip(abs(standard).max(), 2, 6), 30)
        tails = tail_fdr(standard, cuts, alternative=self.alternative).table
        stability = null_proportion(standard).stability
        return plots.plot_discoveries(self.title, scores, curves, tails, stability, self.q)

    @property
    def _complete(self) -> bool:
        """Whether every test is listed."""
        return self.tests == len(self.values) and not self.filtered

    @cached_property
    def _ordered(self) -> Array:
        return np.sort(self.values)

    @cached_property
    def _ordered_p(self) -> Array:
        return self._ordered if self.p is self.values else np.sort(self.p)

    @property
    def _is_guarded(self) -> bool:
        """Whether the empirical null is in use although nobody asked for it."""
        return self.asked_null is None and self.null == "empirical"

    @cached_property
    def _quantiles(self) -> Array:
        step = math.ceil(self.tests / QUANTILES)
        return self._as_scores(self._ordered[step // 2 :: step])

    def _as_scores(self, values: Array) -> Array:
        if self.kind == "z":
            return values
        return np.asarray(-special.ndtri(np.maximum(values / 2, SMALLEST_P)))

    def _step_up(self, q: float) -> Array:
        if self.filtered:
            return np.zeros(len(self.p), dtype=bool)
        return procedures.step_up(self.p, self._ordered_p, q, self.tests)

    @cached_property
    def _by_null(self) -> list["Discoveries"]:
        """Under the theoretical null and, if there is one, under the empirical null."""
        names: list[NullChoice] = ["theoretical", "empirical"]
        return [
            self if name == self.null else replace(self, asked_null=name)
            for name in (names if self.empirical_null else names[:1])
        ]

    @property
    def _on_the_null(self) -> str:
        name = "N(0, 1)" if self.kind == "z" else "of uniform p-values"
        theory = f"The theoretical null {name}"
        if (fitted := self.empirical_null) is None:
            return f"{theory} was not checked: {self._why_no_null}."
        text = f"{theory} {self.null_fit}: {wording.centre(fitted)}"
        if self.null_fit == "fits":
            return f"{text} About {fitted.pi0:.0%} of the tests are null."
        (other,) = (fit for fit in self._by_null if fit is not self)
        cause = wording.misfit(fitted.reaches_further(self.alternative))
        found = wording.discoveries(int(other.rejected.sum()))
        return f"{text} {cause} The {other.null} null gives {found}."

    @property
    def _why_no_null(self) -> str:
        if not self._complete:
            return "that takes all the tests"
        if len(self.values) < nulls.LEAST_TESTS:
            return f"that takes at least {nulls.LEAST_TESTS} tests"
        return "the central scores are not bell-shaped, as with many ties or few null cases"
