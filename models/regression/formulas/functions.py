"""The functions that a formula may call, and the value of an expression in some rows."""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.display.words import in_quotes
from veribayes.errors import InputError
from veribayes.models.regression.formulas.rows import Column, Rows, as_factor, level_text, positions
from veribayes.models.regression.formulas.syntax import Call, Constant, Name, Node, is_call, walk

MAX_DEGREE = 10

ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "I": np.asarray,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "round": np.round,
    "sin": np.sin,
    "cos": np.cos,
    "-": np.negative,
}
OPERATORS: dict[str, Callable[[Array, Array], Array]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&": np.logical_and,
    "|": np.logical_or,
}
FACTORS = ("C", "factor", "as.factor", "relevel", "T")
LEARNED = ("center", "scale", "poly", "ns")  # these depend on all the fitted rows
LISTED = [*(name for name in ELEMENTWISE if name != "-"), *LEARNED, *FACTORS, "offset"]


def require_known(expression: Node) -> None:
    """Refuse, before any data are read, a function that is not listed or is wrongly called."""
    match expression:
        case Call(function, (first, *_)) if function in FACTORS:
            _reference(expression)
            require_known(first)
        case Call("poly" | "ns", (first, *_)):
            _degree(expression)
            require_known(first)
        case Call(function, arguments) if function in (*ELEMENTWISE, *LEARNED, *OPERATORS):
            if function not in OPERATORS and len(arguments) != 1:
                raise InputError(
                    f"{function} takes one argument, but the formula has {expression}."
                )
            for argument in arguments:
                require_known(argument)
        case Call(function, _):
            raise InputError(
                f"A formula cannot use {function!r} as in {expression}. Its functions are "
                f"{', '.join(LISTED)}."
            )


def needs_all_rows(expression: Node) -> bool:
    """Whether it has a centre, knots or levels that one row of each label would not show."""
    return any(
        is_call(node, *LEARNED) or (is_call(node, *FACTORS) and not only_labels(node))
        for node in walk(expression)
    )


def only_labels(expression: Node) -> bool:
    """Whether it is a column that is declared to be a factor."""
    match expression:
        case Call(function, (Name(), *_)):
            return function in FACTORS
    return False


def name_of(expression: Node) -> str:
    """What its coefficients are called. `C(period)` is plain `period`, as its levels follow."""
    match expression:
        case Call(function, (first, *_)) if function in FACTORS:
            return f"({first})" if is_call(first, *OPERATORS) else name_of(first)
    return str(expression)


def evaluate(expression: Node, rows: Rows, fitted: Rows) -> Column:
    """A factor, a column of numbers, or several. Centres and knots come from the `fitted` rows."""
    with np.errstate(all="ignore"):
        values = _value(expression, rows, fitted)
    if isinstance(values, pd.Categorical):
        return values
    if values.ndim == 1:
        is_finite = abs(values) <= inputs.MAX_MAGNITUDE
        rows.require(expression, values, is_finite, "be a finite number")
    return values


def numbers(expression: Node, rows: Rows, fitted: Rows) -> Array:
    """As `evaluate`, where only one column of numbers will do."""
    values = evaluate(expression, rows, fitted)
    if isinstance(values, pd.Categorical):
        raise InputError(f"{expression} must hold numbers, but has labels such as {values[0]!r}.")
    if values.ndim > 1:
        raise InputError(f"{expression} gives several columns, so it must stand as a term.")
    return values


def _value(expression: Node, rows: Rows, fitted: Rows) -> Column:
    match expression:
        case Name(name):
            return rows.columns[name]
        case Constant(float(number)):
            return np.full(len(rows), number)
        case Call("I", (inner,)):
            return _value(inner, rows, fitted)
        case Call("==" | "!=" as sign, (inner, Constant(level))):
            return (_has_level(inner, level, rows, fitted) == (sign == "==")).astype(float)
        case Call(function, (inner, *_)) if function in FACTORS:
            factor = as_factor(evaluate(inner, rows, fitted))
            return _with_reference(factor, expression) if rows is fitted else factor
        case Call(function, (inner, *_)) if function in LEARNED:
            x = numbers(inner, rows, fitted)
            return _learned(expression, x, x if rows is fitted else numbers(inner, fitted, fitted))
        case Call(function, (inner,)):
            return ELEMENTWISE[function](numbers(inner, rows, fitted))
        case Call(function, operands):
            parts = (numbers(operand, rows, fitted) for operand in operands)
            return reduce(OPERATORS[function], parts).astype(float)
    raise InputError(f"The text {expression} can only be compared with a column, by == or !=.")


def _has_level(expression: Node, level: float | str, rows: Rows, fitted: Rows) -> Array:
    values = evaluate(expression, rows, fitted)
    if not isinstance(values, pd.Categorical) and isinstance(level, float):
        return np.asarray(values == level)
    found = positions(values, pd.Index([level_text(level)])) == 0
    if rows is fitted and not found.any():
        raise InputError(f"{expression} is never {level!r}. {_its_levels(as_factor(values))}")
    return np.asarray(found)


def _with_reference(factor: pd.Categorical, call: Call) -> pd.Categorical:
    if (reference := _reference(call)) is None:
        return factor
    levels = factor.categories
    is_reference = levels.map(level_text) == level_text(reference)
    if not is_reference.any():
        raise InputError(f"{name_of(call)} is never {reference!r}. {_its_levels(factor)}")
    return factor.reorder_categories(levels[is_reference].append(levels[~is_reference]))


def _reference(call: Call) -> float | str | None:
    """The level in C(x, "a"), relevel(x, ref="a") or C(x, Treatment("a"))."""
    match call.arguments[1:]:
        case ():
            return None
        case (Constant(level) | Call("=", (Name("ref" | "reference" | "base"), Constant(level))),):
            return level
        case (Call("Treatment" | "contr.treatment", inner),):
            return _reference(Call(call.function, (call.arguments[0], *inner)))
    raise InputError(f"{call} cannot be read. Choose a reference level with C(x, ref='level').")


def _degree(call: Call) -> int:
    match call.arguments[1:]:
        case (Constant(degree) | Call("=", (Name("degree" | "df"), Constant(degree))),):
            return inputs.whole(f"The number in {call}", degree, 1, MAX_DEGREE)
    raise InputError(f"{call} cannot be read. Write it as {call.function}(x, 3).")


def _learned(call: Call, x: Array, fitted: Array) -> Array:
    if call.function == "center":
        return np.asarray(x - fitted.mean())
    degree = 1 if call.function == "scale" else _degree(call)
    if len(np.unique(fitted)) <= degree:
        raise InputError(f"{call} needs at least {degree + 1} different values.")
    x, fitted = ((values - fitted.mean()) / fitted.std(ddof=1) for values in (x, fitted))
    if call.function == "scale":
        return x
    basis = _polynomials if call.function == "poly" else _splines
    return basis(x, fitted, degree)


def _polynomials(x: Array, fitted: Array, degree: int) -> Array:
    """Orthonormal over the fitted rows, as R's are."""
    triangle = np.linalg.qr(np.vander(fitted, degree + 1, increasing=True), mode="r")
    triangle *= np.sign(np.diag(triangle))[:, None]
    return np.linalg.solve(triangle.T, np.vander(x, degree + 1, increasing=True).T).T[:, 1:]


def _splines(x: Array, fitted: Array, count: int) -> Array:
    """Natural cubic splines with knots at quantiles, and straight beyond the outer two.

    Each is 1 at its own knot and 0 at the others, so its coefficient is the rise from the first.
    """
    from scipy.interpolate import CubicSpline

    knots = np.quantile(fitted, np.linspace(0, 1, count + 1))
    if (np.diff(knots) == 0).any():
        knots = np.quantile(np.unique(fitted), np.linspace(0, 1, count + 1))
    splines = CubicSpline(knots, np.eye(count + 1)[:, 1:], bc_type="natural")
    within = x.clip(knots[0], knots[-1])
    return np.asarray(splines(within) + splines(within, 1) * (x - within)[:, None])


def _its_levels(factor: pd.Categorical) -> str:
    return f"It has {in_quotes(list(map(level_text, factor.categories)), 10)}."
