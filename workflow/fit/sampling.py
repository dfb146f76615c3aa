"""The sampled part of a fit: the draws, and all that was found out about them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs
from veribayes.validation.checking.report import Report
from veribayes.workflow.fit.densities import DensityComparison
from veribayes.workflow.fit.diagnostics import Diagnostics, leading_elements, sampled_by_nuts

STATISTICS = ["mean", "sd", "lower", "median", "upper"]


@dataclass(frozen=True, eq=False)
class Sampling:
    """One run of NUTS, checked.

    Attributes
    ----------
    densities
        The exact posterior beside the PyMC model. None where they were not compared.
    """

    draws: xr.DataTree
    validation: Report
    diagnostics: Diagnostics
    seed: int | None
    densities: DensityComparison | None = None

    @property
    def densities_differ(self) -> bool:
        """Whether the exact posterior is itself in doubt."""
        return self.densities is not None and not self.densities.agree

    @property
    def by_nuts(self) -> list[str]:
        """The variables that NUTS sampled."""
        return sampled_by_nuts(self.draws)

    @property
    def conditional(self) -> list[str]:
        """The variables that were drawn afterwards, from their distributions given those."""
        return [name for name in self.variables if name not in self.by_nuts]

    @property
    def variables(self) -> list[str]:
        return list(map(str, self.draws["posterior"].data_vars))

    def summary(self, level: float) -> pd.DataFrame:
        """The draws' `STATISTICS`, for up to the first 500 elements of each variable."""
        table, values = leading_elements(self.draws, self.variables)
        flat, tail = values.reshape(len(values), -1), (1 - inputs.fraction("level", level)) / 2
        quantiles = np.quantile(flat, [tail, 0.5, 1 - tail], 1)
        table[STATISTICS] = np.transpose([flat.mean(1), flat.std(1, ddof=1), *quantiles])
        return table

    def to_dict(self) -> dict[str, object]:
        return {
            "seed": self.seed,
            "sampled_by_nuts": self.by_nuts,
            "drawn_conditionally": self.conditional,
            "divergences": self.diagnostics.divergences,
            "bfmi": self.diagnostics.bfmi,
            "validation": self.validation,
            "densities": self.densities and self.densities._asdict(),
        }
