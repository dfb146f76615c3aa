"""ArviZ's convergence diagnostics, for what NUTS sampled."""

import shlex
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from veribayes.analytic.marginal import element_labels
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result

MAX_ELEMENTS = 500  # of each vector
MAX_R_HAT, MIN_ESS_PER_CHAIN, MIN_BFMI = 1.01, 100, 0.3  # as ArviZ has them


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Result):
    """R-hat, effective sample sizes and Monte Carlo errors, with NUTS' own warnings.

    Attributes
    ----------
    table
        A row for each element that NUTS sampled, up to the first 500 of a vector. Where the mean
        or the variance does not exist, `mcse_mean` is NaN.
    bfmi
        The Bayesian fraction of missing information, in each chain.
    """

    table: pd.DataFrame
    divergences: int
    bfmi: tuple[float, ...]

    @classmethod
    def of(cls, draws: xr.DataTree, exact: Posterior | None) -> Self:
        from arviz_stats.base import array_stats

        statistics = draws["sample_stats"]
        table, values = leading_elements(draws, sampled_by_nuts(draws))
        one_chain = values.shape[1] < 2
        # ArviZ would rank each element's draws three times over, which takes most of its time.
        scores = _rank_normalised(values)
        folded = _rank_normalised(abs(values - np.median(values, axis=(1, 2), keepdims=True)))
        r_hats = (array_stats.rhat(each, method="split") for each in (scores, folded))
        table["r_hat"] = np.nan if one_chain else np.fmax(*r_hats)
        table["ess_bulk"] = array_stats.ess(scores, method="mean")
        table["ess_tail"] = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
        table["mcse_mean"] = array_stats.mcse(values, method="mean")
        scalars = table.loc[table["label"].isna(), "variable"]
        heavy = [name for name in scalars if exact and not np.isfinite(exact[name].var())]
        table.loc[table["variable"].isin(heavy), "mcse_mean"] = np.nan
        bfmi = array_stats.bfmi(statistics["energy"].to_numpy())
        return cls(table, int(statistics["diverging"].sum()), tuple(np.ravel(bfmi).tolist()))

    @property
    def concerns(self) -> list[str]:
        """What falls short of the usual thresholds."""
        r_hat, ess = self.table["r_hat"].max(), self.table[["ess_bulk", "ess_tail"]].min(axis=None)
        least_ess = MIN_ESS_PER_CHAIN * len(self.bfmi)
        found = {
            f"R-hat reaches {r_hat:.3f}": r_hat > MAX_R_HAT,
            f"the effective sample size falls to {ess:.0f}": not ess >= least_ess,
            f"{self.divergences:,} of the draws diverged": self.divergences > 0,
            f"BFMI falls to {min(self.bfmi):.2f}": min(self.bfmi) < MIN_BFMI,
        }
        return [concern for concern, holds in found.items() if holds]

    @property
    def title(self) -> str:
        return "Diagnostics"

    def blocks(self) -> list[Block]:
        table = self.table.dropna(axis="columns", how="all")
        caption = f"ArviZ diagnostics: {self.divergences:,} divergences, BFMI {min(self.bfmi):.2f}"
        return [Table(caption, table)]

    def to_dict(self) -> dict[str, object]:
        return {"table": self.table, "divergences": self.divergences, "bfmi": self.bfmi}


def _rank_normalised(values: Array) -> Array:
    """The normal scores of each element's draws, over all its chains. Ties share their mean rank.

    SciPy's `rankdata` takes six times as long, as it insists on a stable sort.
    """
    flat = values.reshape(len(values), -1)
    count = flat.shape[1]
    by_half_rank = special.ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))
    scores = np.empty(flat.shape)
    for row, order, into in zip(flat, flat.argsort(), scores, strict=True):
        starts = np.flatnonzero(np.diff(row[order], prepend=np.nan))
        ties = np.diff(starts, append=count)
        into[order] = by_half_rank[2 * starts + ties - 1].repeat(ties)
    return np.where(np.isnan(values), np.nan, scores.reshape(values.shape))


def sampled_by_nuts(draws: xr.DataTree) -> list[str]:
    """The names of those variables. One with spaces in it is quoted in the attribute."""
    return shlex.split(draws["posterior"].attrs["sampled_by_nuts"])


def labels_from(axes: list[pd.Index]) -> pd.Index | None:
    """A variable's labels, from those of each of its dimensions. A scalar has none."""
    if len(axes) > 1:
        return pd.MultiIndex.from_product(axes)
    return axes[0] if axes else None


def leading_elements(draws: xr.DataTree, names: list[str]) -> tuple[pd.DataFrame, Array]:
    """The variable and label of each element, and their draws (element, chain, draw)."""
    posterior, rows, arrays = draws["posterior"].to_dataset(), [], []
    for name in sorted(names, key=lambda name: posterior[name].ndim):
        array = posterior[name]
        dims = array.dims[2:]
        if dims:
            array = array.isel({dims[0]: slice(MAX_ELEMENTS)})
        labels = labels_from([array.get_index(dim) for dim in dims])
        rows += [(name, label) for label in element_labels(labels)[:MAX_ELEMENTS]]
        flat = array.to_numpy().reshape(*array.shape[:2], -1)[..., :MAX_ELEMENTS]
        arrays.append(np.moveaxis(flat, -1, 0))
    return pd.DataFrame(rows, columns=["variable", "label"], dtype=object), np.concatenate(arrays)
