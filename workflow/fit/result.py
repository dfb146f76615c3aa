"""A fit: a model with its posterior and, unless sampling was skipped, its checked draws."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from veribayes.display.blocks import Block
from veribayes.display.result import Result
from veribayes.workflow.fit import printout
from veribayes.workflow.fit.parts import FitParts
from veribayes.workflow.fit.stored.record import record_of
from veribayes.workflow.saving import netcdf

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from veribayes.validation.criticism.misspecification import Criticism


@dataclass(frozen=True, repr=False, eq=False)
class Fit(FitParts, Result):
    """A model's posterior, with NUTS' draws and the verdict on them.

    A part that a fit lacks is None. `Fit(model)` is the exact posterior alone, without `draws`,
    `validation`, `diagnostics`, `seed` or `verdict`.

    Attributes
    ----------
    reference
        Stands in for the exact posterior of a model that has none.
    made_with
        Of a loaded fit: the versions that made it.
    """

    def criticise(self, level: float = 0.95) -> "Criticism":
        """The predictive check, the normal approximation and the sandwich intervals."""
        from veribayes.validation.criticism.misspecification import criticise

        return criticise(self.model, level)

    def plot(self, kind: str | None = None, variable: str | None = None) -> "Figure":
        """A picture of the fit.

        Parameters
        ----------
        kind
            "density" (the default: exact densities, over the draws), "forest", "shrinkage",
            "contours", "prior" or "predictive". With draws also "check", and ArviZ's "trace",
            "rank" and "energy". A kind that does not suit the model is refused.
        variable
            Show this one alone.
        """
        from veribayes.workflow.fit import plots

        return plots.plot(self, kind, variable)

    def save(self, path: str | Path) -> None:
        """Write a netCDF file that ArviZ opens, and that `veribayes.load` restores whole."""
        record = record_of(self.model, self.sampling, self.reference, self.made_with)
        netcdf.write(path, record, self.draws)

    @property
    def title(self) -> str:
        return self.model.about or type(self.model).__name__

    def blocks(self) -> list[Block]:
        return printout.blocks(self)

    def details(self) -> list[Block]:
        return printout.details(self)

    def figures(self) -> list["Figure"]:
        from veribayes.workflow.fit import plots

        return plots.report_figures(self)

    def main_table(self) -> pd.DataFrame:
        return self.summary()

    def to_dict(self) -> dict[str, object]:
        exact = self.exact
        return {
            "model": type(self.model).__name__,
            "options": self.model.options(),
            "dropped": self.dropped,
            "verdict": self.verdict,
            "predictive_check": self.predictive_check,
            "answer_from": self.headline.source,
            **({"sandwich": self.headline.estimates} if self.headline.source == "sandwich" else {}),
            "summary": self.summary(),
            "log_evidence": exact.log_evidence if exact else None,
            "quadrature_error": exact.error if exact and exact.is_exact else None,
            **({"reference": exact.provenance} if exact and not exact.is_exact else {}),
            **self.findings,
            **(self.sampling.to_dict() if self.sampling else {}),
        }
