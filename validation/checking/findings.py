"""What went wrong, in plain words."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.marginal import element_name
from veribayes.arrays import Array
from veribayes.validation.checking import features
from veribayes.validation.checking.battery import Battery
from veribayes.validation.checking.features import LOCATION, LOWER, SHAPE, SKEW, SPREAD, TAIL, UPPER
from veribayes.validation.checking.report import worst_first
from veribayes.validation.scoring.matched import Matched, Scores, each_element

MOST_PAIRS, MOST_COMPARED = 3, 6
RELAXATIONS = 50  # a chain must be so many autocorrelation times long for its errors to be trusted
TOO_COARSE = 1.5  # in sds: rounding to larger steps hides the errors that a pass rules out
QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}


def impossible_draws(matched: Sequence[Matched]) -> list[str]:
    """Draws that are NaN or outside the support, leaving out those that an earlier one spoils."""
    findings = []
    spoiled = np.zeros(matched[0].scores.z.shape[1:], dtype=bool)
    for variable in matched:
        bad = np.isnan(variable.scores.z)
        elements = np.flatnonzero(bad.any(axis=(1, 2)))
        if not len(elements):
            continue
        bad = np.moveaxis(bad[elements], 0, -1)
        x = variable.sample.elements(variable.columns[elements])
        missing = np.isnan(x)
        for kind, where in (("NaN", missing), ("impossible", bad & ~missing & ~spoiled[..., None])):
            if count := int(where.sum()):
                chain, draw, at = np.unravel_index(where.argmax(), where.shape)
                value = x[chain, draw, at]
                why = "" if kind == "NaN" else f" or vanishingly rare, such as {value:.6g}"
                more = _more(int(where.any(axis=(0, 1)).sum()), variable.name)
                findings.append(
                    f"{element_name(variable.name, variable.labels[elements[at]])}{more}: "
                    f"{count:,} {'draw is' if count == 1 else 'draws are'} {kind}{why} "
                    f"(the first is draw {draw + 1:,} of chain {chain + 1})"
                )
        spoiled |= bad.any(axis=-1)
    return findings


def faults(battery: Battery, table: pd.DataFrame, z: Array, alpha: float) -> list[str]:
    """The tests that reject at `alpha`, the gravest first."""
    names = list(map(element_name, table["variable"], table["label"]))
    findings = []
    if len(battery.stuck):
        column, chain = battery.stuck[0]
        findings.append(f"{names[column]}: chain {chain + 1} never moves")
    if battery.twin_p <= alpha:
        first, second = battery.twins
        findings.append(
            f"chains {first + 1} and {second + 1} move together, so they overstate the precision: "
            "give each chain its own seed"
        )
    failing = table[battery.column_p.min(axis=1) <= alpha].sort_values("p_value")
    for variable, rows in failing.groupby("variable", sort=False):
        worst = rows.index[0]
        given = f" given {' and '.join(table['given'][worst])}" if table["given"][worst] else ""
        more = _more(len(rows), variable)
        rejected = battery.column_p[worst] <= alpha
        described = _describe(rejected, battery.columns.mean[worst], table.loc[worst], z[worst])
        findings.append(f"{names[worst]}{given}{more}: {described}")
    for pair in np.argsort(battery.pair_p)[:MOST_PAIRS]:
        if battery.pair_p[pair] > alpha:
            break
        first, second = battery.pairs.columns[pair]
        expected = battery.pairs.expected[pair]
        with np.errstate(all="ignore"):
            found = np.corrcoef(z[first].ravel(), z[second].ravel())[0, 1]
        # The test of a pair also feels the shifts and spreads of its columns.
        if abs(found - expected) > (0 if failing.empty else 0.1):
            side = "high" if found > expected else "low"
            size = f": {found:.2f} for {expected:.2f}" if expected else f", by {abs(found):.2f}"
            findings.append(
                f"{names[first]} and {names[second]}: their correlation is too {side}{size}"
            )
    if not findings and battery.pooled_p.min() <= alpha:
        findings.append(f"all variables together: {_describe_pooled(battery.pooled_p, table)}")
    if battery.outlier_p <= alpha:
        column, chain, draw = np.unravel_index(abs(z).argmax(), z.shape)
        findings.append(
            f"{names[column]}: draw {draw + 1:,} of chain {chain + 1} is as rare as one "
            f"{abs(z[column, chain, draw]):.1f} sd from the mean"
            + (": was warm-up kept?" if draw < z.shape[2] / 20 else "")
        )
    return findings


def reservations(
    battery: Battery, table: pd.DataFrame, scores: Scores, tolerance: float
) -> list[str]:
    """Why draws that show no fault cannot pass."""
    columns = battery.columns

    def name(column: np.intp) -> str:
        return element_name(table["variable"][column], table["label"][column])

    found = []
    if scores.rounding.max() > TOO_COARSE:
        found.append(
            f"{name(scores.rounding.argmax())}: the draws are rounded so coarsely that a fault "
            "would not show; save them with more digits"
        )
    slowest = columns.slowness.argmax()
    needed = math.ceil(columns.slowness[slowest] * RELAXATIONS)
    if needed > columns.draws and columns.chains < features.MANY_CHAINS:
        found.append(
            f"{name(slowest)}: an effective sample size of {table['ess'][slowest]:,.0f} is too "
            f"small to trust the error bars; run at least {needed:,} draws a chain"
        )
    if battery.bound >= tolerance:
        widest = columns.bound.max(axis=1).argmax()
        which = name(widest) if table["bound"][widest] >= tolerance else "the correlations"
        too_rough = 2.5 * scores.error.max() >= tolerance
        remedy = "the reference is too rough for that" if too_rough else "run more draws"
        found.append(
            f"{which}: an error of {battery.bound:.2f} sd cannot be ruled out, and a pass needs "
            f"less than {tolerance:g}; {remedy}"
        )
    return found


def misspellings(absent: Iterable[str], drawn: Iterable[str]) -> list[str]:
    """Variables that the draws hold under a name that differs only in case or punctuation."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, str(name))).casefold()

    spelled = {letters(name): name for name in drawn}
    return [
        f"{name} was not checked, as the draws call it {spelled[letters(name)]}; rename it"
        for name in absent
        if letters(name) in spelled
    ]


def comparison(
    matched: Sequence[Matched], table: pd.DataFrame, alpha: float
) -> pd.DataFrame | None:
    """The reference's quantiles beside the draws', for the worst element of each wrong variable."""
    wrong = worst_first(table[table["p_value"] <= alpha])
    elements, levels = each_element(matched), np.array(list(QUANTILES.values()))
    rows = []
    for column in wrong.drop_duplicates("variable").index[:MOST_COMPARED]:
        variable, element = elements[column]
        ppf = variable.marginal(element).ppf if variable.marginal else None
        x = variable.draws(element)
        if ppf is not None and not np.isnan(x).all():
            drawn = np.nanquantile(x, levels, method="inverted_cdf")
            for source, values in (("draws", drawn), ("reference", ppf(levels))):
                rows.append((variable.name, variable.labels[element], source, *values))
    if not rows:
        return None
    frame = pd.DataFrame(rows, columns=["variable", "label", "source", *QUANTILES], dtype=object)
    return frame.astype(dict.fromkeys(QUANTILES, float))


def _more(count: int, variable: str) -> str:
    return f" (and {count - 1:,} more of {variable})" if count > 1 else ""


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
                else f"none in the last {special.ndtr(float(end)):.1%}"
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
        mean_square = (table["spread"] ** 2 + table["shift"] ** 2).mean()
        return f"on average {_stretched(np.sqrt(mean_square))}"
    return f"on average {_shifted(table['shift'].mean())}"


def _shifted(shift: float) -> str:
    return f"the draws are too {'high' if shift > 0 else 'low'} by {abs(shift):.2g} sd"


def _stretched(ratio: float) -> str:
    if ratio >= 2:
        return f"the draws are {ratio:.1f} times too wide"
    error = abs(ratio - 1)
    percent = f"{error:.1%}" if error < 0.03 else f"{error:.0%}"
    return f"the draws are {percent} too {'wide' if ratio > 1 else 'narrow'}"
