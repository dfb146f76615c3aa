"""What the hierarchies of counts have in common: a group's count may be a sum of rows."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from veribayes.analytic.posteriors.counts.dispersion import checked_dispersion, dispersion_remarks
from veribayes.analytic.rankings.effects import Records
from veribayes.arrays import Array
from veribayes.models.arguments import option
from veribayes.models.assumptions import Layer
from veribayes.models.hierarchical import Hierarchical


@dataclass(frozen=True, eq=False, repr=False)
class SummedCounts(Hierarchical):
    """If the rows of a group vary more than chance allows, its count says that much less.

    The likelihood is then raised to the power 1 / `dispersion`, as in a quasi-likelihood. Readers
    of tables measure the dispersion when they add up rows.
    """

    dispersion: float = option(
        1.0, "the counts' variance over that of chance; measured when rows are added up"
    )

    effect_noun = "rate"
    unseen = "whether the events within a group are independent"

    @abstractmethod
    def records(self) -> Records: ...

    def _check(self) -> None:
        checked_dispersion(self.dispersion)

    def unpooled(self) -> tuple[Array, Array]:
        records = self.records()
        return records.raw, records.se

    def caveats(self) -> list[str]:
        return dispersion_remarks(self.dispersion)

    def layers(self, values: dict[str, Array], rng: np.random.Generator) -> dict[str, Layer]:
        layers = super().layers(values, rng)
        if self.dispersion > 1:  # a quasi-likelihood gives the counts no distribution
            del layers["data"]
        return layers

    @property
    def _power(self) -> float | None:
        """Of the likelihood, unless it is 1."""
        return None if self.dispersion == 1 else 1 / self.dispersion
