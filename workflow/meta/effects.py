"""Each study's effect and its standard error, from whatever its authors reported."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.models.normal import column_names as names
from veribayes.models.regression.formulas.rows import Rows

type Pair = tuple[str, str]  # the columns of the treated arm and of the control

COUNTED = {"odds-ratio": "odds ratio", "risk-ratio": "risk ratio"}
MEASURED = {"mean-difference": "mean difference", "smd": "standardised mean difference"}
LOPSIDED = 0.15  # how far from the middle of its interval an estimate may lie, in widths


class Counts(NamedTuple):
    """(arm, study), the treated arm first."""

    events: Array
    n: Array


@dataclass(frozen=True, eq=False)
class Effects:
    """On the scale of the model, which for a ratio is that of its logarithm.

    Attributes
    ----------
    measure
        What a reader calls the effect.
    is_free_of_units
        True of a ratio and of a standardised difference.
    counts
        The 2×2 tables, if those are the data. `estimates` and `se` are then only for display.
    """

    estimates: Array
    se: Array
    measure: str
    is_ratio: bool = False
    is_free_of_units: bool = False
    counts: Counts | None = None
    remarks: tuple[str, ...] = ()


def from_estimates(
    rows: Rows, columns: Mapping[str, str], ratios: bool | None, log_ratios: bool, level: float
) -> Effects:
    """`columns` names the estimates, and either their se, their variances, or lower and upper."""
    name, spread = columns["estimates"], [key for key in columns if key != "estimates"]
    if spread not in (["se"], ["variances"], ["lower", "upper"]):
        ways = Option("se"), ", or ", Option("variances"), ", or ", Option("lower")
        raise InputError("With the estimates, give one of ", *ways, " and ", Option("upper"), ".")
    if ratios and log_ratios:
        raise InputError("Give ", Option("ratios", True), " or ", Option("log_ratios", True), ".")
    estimates = _numbers(rows, name)
    if ratios is None and not log_ratios and names.names_ratios(name, estimates):
        raise _ratio_or_not(f"{name!r} is named as a ratio")
    if ratios and names.names_logarithms(name):
        raise InputError(
            f"{name!r} is named as a logarithm. Give ", Option("log_ratios", True), "."
        )

    def scaled(column: str) -> Array:
        if not ratios:
            return _numbers(rows, column)
        remedy = " For logarithms, give ", Option("log_ratios", True), "."
        return np.log(_positive(rows, column, *remedy))

    remarks: list[str] = []
    if "lower" in columns:
        limits = scaled(columns["lower"]), scaled(columns["upper"])
        se = _from_limits(rows, columns, scaled(name), *limits, level)
        remarks += _lopsided(scaled(name), *limits, may_be_ratios=ratios is None and not log_ratios)
    else:
        se = _from_errors(rows, columns)
        if ratios:
            remarks.append(f"{columns[spread[0]]!r} was taken to be that of the ratio's logarithm.")
    is_ratio = bool(ratios or log_ratios or (ratios is None and names.names_log_ratios(name)))
    measure = (names.ratio_name(name) or "ratio") if is_ratio else "effect"
    return Effects(
        scaled(name), se, measure, is_ratio, is_free_of_units=is_ratio, remarks=tuple(remarks)
    )


def from_counts(
    rows: Rows, events: Pair, n: Pair | None, non_events: Pair | None, measure: str | None
) -> Effects:
    measure = inputs.choice("measure", measure or "odds-ratio", COUNTED)
    if (n is None) == (non_events is None):
        raise InputError("With the events, give ", Option("n"), " or ", Option("non_events"), ".")
    hits = np.array([_counts(rows, name) for name in events])
    sizes = np.array([_counts(rows, name) for name in n or non_events or ()])
    if non_events:
        sizes = sizes + hits
    for name, own, size in zip(events, hits, sizes, strict=True):
        rows.require(name, own, own <= size, "not exceed the size of its arm")
        rows.require(f"The arm of {name}", size, size > 0, "have at least one member")
    if not hits.any():
        raise InputError("No study has any event, so there is no ratio to estimate.")
    halves = 0.5 * ((hits == 0) | (hits == sizes)).any(0)
    yes, no = hits + halves, sizes - hits + halves
    if measure == "odds-ratio":
        logs, variances = np.log(yes / no), 1 / yes + 1 / no
    else:
        logs, variances = np.log(yes / (yes + no)), 1 / yes - 1 / (yes + no)
    is_silent = (hits == 0).all(0) | (hits == sizes).all(0)
    estimates = np.where(is_silent, np.nan, logs[0] - logs[1])
    se = np.where(is_silent, np.inf, np.sqrt(variances.sum(0)))
    remarks = []
    if halves.any():
        remarks.append(
            "The model takes the counts as they are. Only to show a study's own interval is a half "
            "added to a table with an empty cell."
        )
    return Effects(
        estimates,
        se,
        COUNTED[measure],
        is_ratio=True,
        is_free_of_units=True,
        counts=Counts(hits, sizes),
        remarks=tuple(remarks),
    )


def from_arms(
    rows: Rows, means: Pair, sds: Pair | None, n: Pair | None, measure: str | None
) -> Effects:
    measure = inputs.choice("measure", measure or "mean-difference", MEASURED)
    if sds is None or n is None:
        raise InputError("With the means, give ", Option("sds"), " and ", Option("n"), ".")
    for name in sds:
        if names.names_errors(name) or names.names_variances(name):
            raise InputError(
                f"{name!r} is not named as a standard deviation. Convert or rename it."
            )
    difference = _numbers(rows, means[0]) - _numbers(rows, means[1])
    variances = np.array([_positive(rows, name) for name in sds]) ** 2
    sizes = np.array([_counts(rows, name) for name in n])
    for name, size in zip(n, sizes, strict=True):
        rows.require(name, size, size >= 2, "be at least 2")
    if measure == "mean-difference":
        return Effects(difference, np.sqrt((variances / sizes).sum(0)), MEASURED[measure])
    # Hedges' g: the difference in pooled standard deviations, without its bias in small studies.
    df = sizes.sum(0) - 2
    unbiased = np.exp(special.gammaln(df / 2) - special.gammaln((df - 1) / 2)) / np.sqrt(df / 2)
    g = unbiased * difference / np.sqrt(((sizes - 1) * variances).sum(0) / df)
    se = np.sqrt((1 / sizes).sum(0) + g**2 / (2 * sizes.sum(0)))
    return Effects(g, se, MEASURED[measure], is_free_of_units=True)


def _from_errors(rows: Rows, columns: Mapping[str, str]) -> Array:
    if "se" in columns:
        if names.names_variances(name := columns["se"]):
            raise InputError(
                f"{name!r} is named as a variance. Give ", Option("variances", name), "."
            )
        return _positive(rows, name)
    if names.names_errors(name := columns["variances"]):
        raise InputError(f"{name!r} is named as a standard error. Give ", Option("se", name), ".")
    return np.sqrt(_positive(rows, name))


def _from_limits(
    rows: Rows,
    columns: Mapping[str, str],
    estimates: Array,
    lower: Array,
    upper: Array,
    level: float,
) -> Array:
    def require(key: str, holds: Array, rule: str) -> None:
        rows.require(columns[key], rows.columns[columns[key]], holds, rule)

    require("upper", upper > lower, f"be above {columns['lower']}")
    require("estimates", (lower <= estimates) & (estimates <= upper), "lie between its limits")
    return np.asarray((upper - lower) / (2 * special.ndtri((1 + level) / 2)))


def _lopsided(estimates: Array, lower: Array, upper: Array, may_be_ratios: bool) -> list[str]:
    """The limits of a ratio lie evenly about it only on the log scale, which gives it away."""

    def gaps(middle: Array, low: Array, high: Array) -> Array:
        return np.asarray(abs((middle - low) / (high - low) - 0.5))

    plain = gaps(estimates, lower, upper)
    if may_be_ratios and (lower > 0).all():
        logged = gaps(np.log(estimates), np.log(lower), np.log(upper))
        if np.median(plain) > max(3 * np.median(logged), 0.01):
            raise _ratio_or_not("The limits lie evenly about the estimates on the log scale")
    if not (odd := plain > LOPSIDED).any():
        return []
    return [
        f"{odd.sum():,} of the intervals lie far to one side of their estimates, first that of "
        f"study {odd.argmax() + 1}. Check for a typing error: only their widths were used."
    ]


def _ratio_or_not(reason: str) -> InputError:
    return InputError(
        f"{reason}, and ratios are pooled on the log scale. Give ",
        Option("ratios", True),
        ", or to pool the numbers as they stand, ",
        Option("ratios", False),
        ".",
    )


def _numbers(rows: Rows, name: str) -> Array:
    values = rows.columns[name]
    if not isinstance(values, np.ndarray):
        raise InputError(f"{name} must hold numbers, but has labels such as {values[0]!r}.")
    return values


def _positive(rows: Rows, name: str, *remedy: str | Option) -> Array:
    values = _numbers(rows, name)
    rows.require(name, values, values > 0, "be above zero", *remedy)
    return values


def _counts(rows: Rows, name: str) -> Array:
    values = _numbers(rows, name)
    rows.require(name, values, (values >= 0) & (values % 1 == 0), "be a count (0, 1, 2...)")
    return values
