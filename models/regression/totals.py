"""The cross-products of streamed rows as plain arrays, as a model holds and saves them."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from veribayes.analytic.mixed.design import Design
from veribayes.analytic.mixed.products import CrossProducts
from veribayes.arrays import Array
from veribayes.errors import InputError

type Totals = Mapping[str, Array]


def as_arrays(products: CrossProducts) -> Totals:
    entries = products.zz.tocoo()
    dense = {name: getattr(products, name).ravel() for name in ("basis", "zd", "dd")}
    places = {"zz_row": entries.row, "zz_column": entries.col}
    return {"rows": np.array([products.rows]), **dense, "zz": entries.data, **places}


def as_products(totals: Totals, sample: Design) -> CrossProducts:
    """`sample` is of some of the same rows, among them one of every level."""
    effects, columns = sum(f.size for f in sample.factors), len(sample.coefficients) + 2
    if sample.family != "normal" or sample.se is not None or totals["zd"].size != effects * columns:
        raise InputError("These totals are those of another formula. Read the table again.")
    zz = sparse.csr_array(
        (totals["zz"], (totals["zz_row"], totals["zz_column"])), (effects, effects)
    )
    basis, zd, dd = (totals[name].reshape(-1, columns) for name in ("basis", "zd", "dd"))
    rows = int(totals["rows"][0])
    return CrossProducts(sample.coefficients, sample.factors, rows, None, basis, zz, zd, dd)
