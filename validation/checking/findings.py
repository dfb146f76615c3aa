"""What went wrong, in plain words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.marginal import element_name
from veribayes.arrays import Array
from veribayes.validation.checking.evidence import Evidence
from veribayes.validation.checking.features import LOCATION, LOWER, SHAPE, SKEW, SPREAD, TAIL, UPPER
from veribayes.validation.checking.matched import Matched

MOST_PAIRS = 3


def impossible_draws(matched: Sequence[Matched]) -> list[str]:
    """Draws that are NaN or outside the support, leaving out those that an earlier one spoils."""
    findings = []
    spoiled = np.zeros(matched[0].u.shape[:2], dtype=bool)
    for variable in matched:
        bad = np.isnan(variable.u)
        if not bad.any():
            continue
        missing = np.isnan(variable.x)
        for kind, where in (("NaN", missing), ("impossible", bad & ~missing & ~spoiled[..., None])):
            if count := int(where.sum()):
                chain, draw, element = np.unravel_index(where.argmax(), where.shape)
                value = variable.x[chain, draw, element]
                why = "" if kind == "NaN" else f" or vanishingly rare, such as {value:.6g}"
                findings.append(
                    f"{element_name(variable.name, variable.labels[int(element)])}: "
                    f"{count:,} {'draw is' if count == 1 else 'draws are'} {kind}{why} "
                    f"(the first is draw {draw + 1:,} of chain {chain + 1})"
                )
        spoiled |= bad.any(axis=-1)
    return findings


def faults(evidence: Evidence, table: pd.DataFrame, z: Array, alpha: float) -> list[str]:
    """The tests that reject at `alpha`, the gravest first."""
    names = list(map(element_name, table["variable"], table["label"]))
    findings = []
    if len(evidence.stuck):
        column, chain = evidence.stuck[0]
        findings.append(f"{names[column]}: chain {chain + 1} never moves")
    if evidence.twin_p <= alpha:
        first, second = evidence.twins
        findings.append(
            f"chains {first + 1} and {second + 1} move together, so they overstate the precision: "
            "give each chain its own seed"
        )
    failing = table[table["p_value"] <= alpha].sort_values("p_value")
    for variable, rows in failing.groupby("variable", sort=False):
        worst = rows.index[0]
        given = f" given {' and '.join(table['given'][worst])}" if table["given"][worst] else ""
        more = f" (and {len(rows) - 1:,} more of {variable})" if len(rows) > 1 else ""
        rejected = evidence.column_p[worst] <= alpha
        described = _describe(rejected, evidence.columns.mean[worst], table.loc[worst], z[worst])
        findings.append(f"{names[worst]}{given}{more}: {described}")
    if evidence.products is not None:
        for pair in np.argsort(evidence.pair_p)[:MOST_PAIRS]:
            first, second = evidence.pairs[pair]
            # Two shifted columns have a product with a nonzero mean, too.
            correlation = evidence.products.mean[pair, 0] - table["shift"][[first, second]].prod()
            if evidence.pair_p[pair] <= alpha and (failing.empty or abs(correlation) > 0.1):
                findings.append(
                    f"{names[first]} and {names[second]}: their correlation is too "
                    f"{'high' if correlation > 0 else 'low'}, by {abs(correlation):.2f}"
                )
    if not findings and evidence.pooled_p.min() <= alpha:
        findings.append(f"all variables together: {_describe_pooled(evidence.pooled_p, table)}")
    if evidence.outlier_p <= alpha:
        column, chain, draw = np.unravel_index(abs(z).argmax(), z.shape)
        findings.append(
            f"{names[column]}: draw {draw + 1:,} of chain {chain + 1} is as rare as one "
            f"{abs(z[column, chain, draw]):.1f} sd from the mean"
            + (": was warm-up kept?" if draw < z.shape[2] / 20 else "")
        )
    return findings


def _describe(rejected: Array, means: Array, row: pd.Series, z: Array) -> str:
    parts = []
    if rejected[LOCATION]:
        parts.append(_shifted(row["shift"]))
    # A shift alone raises the mean square as well, and fills one tail at the other's cost.
    if rejected[SPREAD] and not (parts and abs(row["spread"] - 1) < 0.05):
        parts.append(_stretched(row["spread"]))
    for feature, side, end in ((LOWER, "lower", z.min()), (UPPER, "upper", -z.max())):
        share = row[f"{side}_tail"]
        if rejected[feature] and (share < TAIL or not parts):
            found = (
                f"{share:.2%} where {TAIL:.0%} belong"
                if share
                else f"none in the last {special.ndtr(end):.1%}"
            )
            parts.append(
                f"too {'few' if share < TAIL else 'many'} draws in the {side} tail ({found})"
            )
    if rejected[SKEW] and not parts:
        parts.append(
            f"the draws are skewed too far to the {'right' if means[SKEW] > 0 else 'left'}"
        )
    if rejected[SHAPE] and not parts:
        parts.append(
            f"the draws are too {'peaked' if means[SHAPE] > 0 else 'flat'} for their width"
        )
    return "; ".join(parts)


def _describe_pooled(p: Array, table: pd.DataFrame) -> str:
    of_squares, feature = np.unravel_index(p.argmin(), p.shape)
    if feature != LOCATION:
        return "they depend on each other in the wrong way"
    if of_squares:
        return (
            f"on average {_stretched(np.sqrt((table['spread'] ** 2 + table['shift'] ** 2).mean()))}"
        )
    return f"on average {_shifted(table['shift'].mean())}"


def _shifted(shift: float) -> str:
    return f"the draws are too {'high' if shift > 0 else 'low'} by {abs(shift):.2g} sd"


def _stretched(ratio: float) -> str:
    if ratio >= 2:
        return f"the draws are {ratio:.1f} times too wide"
    error = abs(ratio - 1)
    return f"the draws are {error:.{int(error < 0.03)}%} too {'wide' if ratio > 1 else 'narrow'}"
