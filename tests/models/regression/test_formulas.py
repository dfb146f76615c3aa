"""Formulas and their design matrices, against formulaic's own and against R's printed values."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veribayes import InputError
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import Rows
from veribayes.models.regression.formulas.terms import Formula, term_name

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": rng.normal(size=240),
        "x": rng.uniform(1, 5, 240),
        "z": rng.normal(size=240),
        "a": rng.choice(["p", "q", "r"], 240),
        "b": rng.choice(["u", "v"], 240),
        "c": rng.choice(["k", "m"], 240),
        "dose": rng.choice([4, 6, 10], 240),
    }
)


def coded(text, table=TABLE):
    formula = Formula.of(text, list(table.columns))
    rows = Rows.of(table, formula.columns, formula.labels)
    coding = Coding(formula, rows)
    return coding, pd.DataFrame(coding.matrix(coding.fixed, rows), columns=coding.names)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("a * x", "1 a x a:x"),
        ("a:x + z", "1 z a:x"),
        ("a / b", "1 a a:b"),
        ("a + b %in% a", "1 a a:b"),
        ("(a + b + x)^2 - a:b", "1 a b x b:x a:x"),
        ("-1 + x", "x"),
        ("x + 0", "x"),
        ("x - 1 + 1", "1 x"),
        ("x + x + z:x + x:z", "1 x z:x"),
        (". - dose - c + (1 | b)", "1 x z a"),
    ],
)
def test_terms_expand_as_in_r(text, terms):
    found = Formula.of(f"y ~ {text}", list(TABLE)).fixed
    assert {frozenset(term_name(t).split(":")) for t in found} == {
        frozenset(t.split(":")) for t in terms.split()
    }


TERMS = ["x", "z", "a", "b", "a:b", "a:x", "b:x", "a:b:c", "a:b:x", "x:z", "c:b"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(TERMS), min_size=1, max_size=5), st.sampled_from(["0", "1"]))
def test_any_terms_span_what_formulaic_spans_at_full_rank(terms, intercept):
    right = " + ".join([intercept, *terms])
    ours, theirs = coded(f"y ~ {right}")[1], formulaic.model_matrix(right, TABLE)
    rank = np.linalg.matrix_rank
    assert rank(ours) == ours.shape[1] == rank(theirs) == rank(np.hstack([ours, theirs]))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x^2)", TABLE.x**2),
        ("{x ** 2 / 2 - z}", TABLE.x**2 / 2 - TABLE.z),
        ("I(-x^2)", -(TABLE.x**2)),
        ("I(x^-1 * -z)", -TABLE.z / TABLE.x),
        ("I(x - (z - 1))", TABLE.x - TABLE.z + 1),
        ("log(x + 1e-3)", np.log(TABLE.x + 1e-3)),
        ("I(x > 2 & a != 'q')", (TABLE.x > 2) & (TABLE.a != "q")),
        ("scale(log(x))", (np.log(TABLE.x) - np.log(TABLE.x).mean()) / np.log(TABLE.x).std()),
    ],
)
def test_arithmetic(term, expected):
    np.testing.assert_allclose(coded(f"y ~ 0 + {term}")[1].iloc[:, 0], expected.astype(float))


def test_polynomials_are_those_of_r():
    table = pd.DataFrame({"y": range(5), "x": range(1, 6)})
    linear, square = np.arange(-2, 3) / 10**0.5, np.array([2, -1, -2, -1, 2]) / 14**0.5
    np.testing.assert_allclose(
        coded("y ~ 0 + poly(x, 2)", table)[1].T, [linear, square], atol=1e-12
    )


def test_splines_span_the_truncated_power_basis():
    knots = np.quantile(TABLE.x, [0, 1 / 3, 2 / 3, 1])
    cubes = np.maximum(TABLE.x.to_numpy()[:, None] - knots, 0) ** 3
    d = (cubes[:, :3] - cubes[:, 3:]) / (knots[3] - knots[:3])
    both = np.column_stack([coded("y ~ ns(x, 3)")[1], TABLE.x, d[:, :2] - d[:, 2:]])
    assert np.linalg.matrix_rank(both, tol=1e-8) == 4


def test_new_rows_keep_the_fitted_centres_and_levels():
    coding, whole = coded("y ~ scale(x) + poly(z, 2) + ns(x, 2):b + C(dose, ref=10)")
    few = Rows.of(TABLE.head(2), coding.formula.columns, coding.formula.labels)
    np.testing.assert_allclose(coding.matrix(coding.fixed, few), whole.head(2), atol=1e-12)


@pytest.mark.parametrize(
    "term", ["C(a, 'q')", "relevel(a, ref='q')", "C(a, Treatment(reference='q'))", "T(a, 'q')"]
)
def test_a_reference_level_can_be_chosen(term):
    assert coded(f"y ~ {term}")[0].names == ("Intercept", "a[p]", "a[r]")


@pytest.mark.parametrize(
    ("values", "others"),
    [
        (["drug", "placebo", "diet"], ["diet", "drug"]),
        (["v10", "v2", "v1"], ["v2", "v10"]),
        (pd.Categorical(["low", "high", "mid"], ["unused", "low", "mid", "high"]), ["mid", "high"]),
        (pd.Categorical([8, 4, 6]), ["6", "8"]),
    ],
)
def test_the_reference_does_not_depend_on_the_order_of_the_rows(values, others):
    table = pd.DataFrame({"y": range(3), "a": values})
    for rows in (table, table[::-1]):
        assert coded("y ~ a", rows)[0].names[1:] == tuple(f"a[{level}]" for level in others)


def test_polars_keeps_the_order_of_an_enum_alone():
    table = pl.DataFrame({"y": [1, 2, 3], "a": ["mid", "low", "high"]})
    assert coded("y ~ a", table.cast({"a": pl.Categorical}))[0].names[1] == "a[low]"
    assert (
        coded("y ~ a", table.cast({"a": pl.Enum(["low", "mid", "high"])}))[0].names[1] == "a[mid]"
    )


def test_awkward_names():
    names = {"y": "net pay (€)", "x": "Sepal.Length", "z": "2020", "a": "class", "b": "a|b ~ c"}
    text = "`net pay (€)` ~ log(Sepal.Length) + `2020` + (1 | class) + (1 | `a|b ~ c`)"
    coding, _ = coded(text, TABLE.rename(columns=names))
    assert coding.names == ("Intercept", "log(Sepal.Length)", "2020")
    assert [g.factor.effects for g in coding.groupings] == [["1|class"], ["1|a|b ~ c"]]


@pytest.mark.parametrize(
    ("term", "effects", "blocks"),
    [
        ("(x | a)", ["1|a", "x|a"], [(2,)]),
        ("(x || a)", ["1|a", "x|a"], [(1, 1)]),
        ("(1 | a) + (0 + x | a)", ["1|a", "x|a"], [(1, 1)]),
        ("(b || a)", ["1|a", "b[v]|a"], [(1, 1)]),
        ("(0 + b | a)", ["b[u]|a", "b[v]|a"], [(2,)]),
        ("(1 | a/b)", ["1|a", "1|a:b"], [(1,), (1,)]),
        ("(1 | dose) + (1 | factor(c))", ["1|dose", "1|c"], [(1,), (1,)]),
    ],
)
def test_group_terms(term, effects, blocks):
    factors = [grouping.factor for grouping in coded(f"y ~ {term}")[0].groupings]
    assert [name for factor in factors for name in factor.effects] == effects
    assert [factor.blocks for factor in factors] == blocks


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y ~ print(x)", "cannot use 'print'"),
        ("y ~ np.log(x)", "cannot use 'np.log'"),
        ("y ~ I(x.mean())", "empty"),
        ("y ~ {lambda: 1}", "cannot use ':'"),
        ("y ~ x + 1 | a", "goes in brackets"),
        ("y ~ x^2", "For a power"),
        ("y ~ 2 * x", "not a term"),
        ("y ~ x:(1 | a)", "only be added"),
        ("y ~ x + (1 | a", "cannot be read"),
        ("y ~ blood pressure", "backticks"),
        ("y ~ x $ z", "cannot hold"),
        ("x + z", "outcome ~ predictors"),
        ("y ~ x ~ z", "with one ~"),
        ("y ~ y + x", "both sides"),
        ("y ~ 0", "no coefficient"),
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ log(z)", r"log\(z\) must be a finite number, but is nan in row \d"),
        ("y ~ log(a)", "must hold numbers"),
        ("y ~ C(a, 's')", "never 's'"),
        ("y ~ I(a == 'P')", "never 'P'"),
        ("y ~ C(x)", "better as a group term"),
        ("y | weights(x) ~ z", "trials"),
        ("y ~ (" + " + ".join(f"x{at}" for at in range(40)) + ")^9", "more than 1,000 terms"),
        ("y ~ " + "log(" * 60 + "x" + ")" * 60, "nested too deeply"),
    ],
    ids=lambda text: text[:25],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        coded(text)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*"xab10+-*/:^|(),.`'{}[]=~ ", "log(", "C(", "||", "=="]), max_size=9)
)
def test_any_text_is_read_or_refused(pieces):
    try:
        coding, matrix = coded("y ~ " + "".join(pieces))
        assert all(grouping.columns for grouping in coding.groupings)
    except InputError:
        return
    assert np.isfinite(matrix.to_numpy()).all()


def test_a_stray_word_does_not_turn_numbers_into_a_factor():
    table = pd.DataFrame({"y": range(4), "x": ["1.5", "2", "<1", "7"]})
    with pytest.raises(InputError, match=r"'<1' in row 3.*C\(x\)"):
        coded("y ~ x", table)
    assert len(coded("y ~ C(x)", table)[0].names) == 4
