import numpy as np
import pandas as pd
import polars as pl
import pytest

from veribayes import InputError, inputs
from veribayes.inputs import Columns


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series])
def test_any_kind_of_column_reads_alike(kind):
    data = Columns(x=kind([3, 1, 2]), g=kind(["b", "a", "b"]))
    codes, labels = data.groups("g")
    assert data.numbers("x").tolist() == [3, 1, 2]
    assert (codes.tolist(), labels.tolist()) == ([0, 1, 0], ["b", "a"])


@pytest.mark.parametrize(
    ("successes", "message"),
    [
        (12, r"must not exceed trials \(10\), but is 12 in row 2"),
        (-1, "must be a count.*-1 in row 2"),
        (0.3, "must be a count.*0.3 in row 2"),
        (np.nan, "missing in row 2"),
        (np.inf, "must be finite.*row 2"),
        ("many", "must be a number.*'many' in row 2"),
    ],
)
def test_impossible_counts_name_the_row(successes, message):
    with pytest.raises(InputError, match=message):
        Columns(successes=[1, successes], trials=[10, 10]).binomial("successes", "trials")


@pytest.mark.parametrize(
    "column",
    [[1, None, -3], pd.array([1, None, -3]), np.ma.array([1, 2, -3], mask=[0, 1, 0])],
)
def test_dropped_rows_are_counted_and_keep_their_numbers(column):
    data = Columns("drop", x=column)
    assert data.dropped == 1
    with pytest.raises(InputError, match="row 3"):
        data.counts("x")


def test_values_are_copied():
    original = np.array([1.0, 2.0])
    values = Columns(x=original).numbers("x")
    original[0] = 9
    assert values[0] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Columns(x=[1], y=[1, 2]), "x has 1, y has 2"),
        (lambda: Columns(x=[]), "no rows"),
        (lambda: Columns(x=[[1, 2], [3, 4]]), "one column"),
        (lambda: Columns(x=np.ones((2, 2))), "one column"),
        (lambda: Columns(x=["a", "a"]).labels("x"), "once.*row 2"),
        (lambda: Columns(x=[0, 2]).flags("x"), "0/1"),
        (lambda: inputs.choice("side", "up", ["left", "right"]), "'left', 'right'"),
        (lambda: inputs.fraction("level", 95), "between 0 and 1"),
        (lambda: inputs.whole("draws", 2.5), "whole number"),
        (lambda: inputs.whole("draws", 10**400), "finite number"),
        (lambda: Columns(x=np.array([1, np.nan])), "missing in row 2"),
        (lambda: Columns(x=np.array([1, np.inf])).numbers("x"), "finite, but is inf in row 2"),
        (lambda: Columns(x=np.array([3, 3])).labels("x"), "once.*row 2"),
        (lambda: inputs.generator(-1), "seed"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
