"""A few rows that stand in for many, and the formula that names their columns."""

from collections.abc import Sequence

import pandas as pd

from veribayes.arrays import Array
from veribayes.errors import InputError


def representatives(means: Array, weights: Array, groups: Array, most: int) -> tuple[Array, Array]:
    """Up to `most` rows of each group, and the weight that each stands for.

    A group's rows are cut into bands by their predicted `means`, and each band is represented by
    the row that is nearest to its average.

    >>> import numpy as np
    >>> representatives(np.array([1.0, 2, 3, 7, 8, 9]), np.ones(6), np.zeros(6, int), 2)
    (array([1, 4]), array([3., 3.]))
    """
    rows = pd.DataFrame({"mean": means, "weight": weights, "group": groups})[weights > 0]
    by_group = rows.groupby("group")["mean"]
    place = (by_group.rank(method="first") - 0.5) / by_group.transform("size")
    band = rows["group"] * most + (most * place).astype(int)
    totals = rows["weight"].groupby(band).transform("sum")
    averages = (rows["mean"] * rows["weight"]).groupby(band).transform("sum") / totals
    chosen = (rows["mean"] - averages).abs().groupby(band).idxmin().to_numpy()
    return chosen, totals.loc[chosen].to_numpy()


def formula(outcome: str, covariates: Sequence[str], *group_terms: str) -> str:
    """The formula for these columns.

    >>> formula("died", ["age at entry"], "(1 | ward)")
    'died ~ 1 + `age at entry` + (1 | ward)'
    """
    return f"{quoted(outcome)} ~ {' + '.join(['1', *map(quoted, covariates), *group_terms])}"


def quoted(name: str) -> str:
    """A column's name as a formula takes it."""
    if "`" in name:
        raise InputError(f"The column {name!r} has a backtick in its name. Rename it.")
    return name if name.isidentifier() else f"`{name}`"
