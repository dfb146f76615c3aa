"""Many z-scores, most of them from no effect."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import priors
from veribayes.analytic.discoveries.tails import read_scores
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.spike import ZScore
from veribayes.analytic.posteriors.mixtures.two_groups import (
    MAX_SCORE,
    Scores,
    TwoGroupsDensity,
    TwoGroupsPosterior,
    two_groups_posterior,
)
from veribayes.arrays import Array
from veribayes.models.base import Model, column, group_labels, option
from veribayes.models.forms import Form

SLABS = (priors.Gamma, priors.HalfNormal, priors.HalfCauchy)


@dataclass(frozen=True, eq=False, repr=False)
class TwoGroups(Model):
    """The share of null cases among many tests, and each test's chance of being one.

    ::

        pi0 ~ Beta(9, 1)          slab_sd ~ Gamma(4, 2)
        effect_i = 0 with probability pi0, and otherwise ~ N(0, slab_sd²)
        z_i ~ N(effect_i, 1)

    The effects are summed out. The exact posterior gives them back as `exact()["effect"]`, with
    P(null) as `exact()["null"].mean()` and the list to report as `exact().discoveries(q=0.1)`.
    `exact().predictive()` is a new z-score.

    A very narrow slab looks like no effect, whatever `pi0` is. The default priors therefore keep
    the slab away from zero, and favour null cases.

    Examples
    --------
    >>> exact = TwoGroups([0.3, -1.1, 0.8, 5.2, -0.2, 1.4, -4.7, 0.1]).exact()
    >>> exact.discoveries().label.tolist()
    [3, 6]
    """

    z: Any = column("numbers", "the z-scores of all the tests")
    labels: Any = column("labels", "each test's name", None)
    pi0_prior: Any = option("beta(9, 1)", "of the share of null cases: beta(a, b)")
    slab_prior: Any = option(
        "gamma(4, 2)", "of slab_sd: gamma(shape, rate), half-normal(scale) or half-cauchy(scale)"
    )

    observed_name = "z"

    def __post_init__(self) -> None:
        data = self._columns("z", "labels")
        z = read_scores(data)
        data.require("z", abs(z) <= MAX_SCORE, f"be a z-score, within ±{MAX_SCORE:,.0f}")
        self._set(
            z=z,
            labels=group_labels(data.labels("labels")).rename("test"),
            pi0_prior=priors.resolve("pi0_prior", self.pi0_prior, (priors.Beta,)),
            slab_prior=priors.resolve("slab_prior", self.slab_prior, SLABS),
        )

    @property
    def observed(self) -> xr.DataArray:
        return super().observed.rename(row="test").assign_coords(test=self.labels)

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return ZScore(values["pi0"][..., None], np.hypot(1, values["slab_sd"][..., None]))

    @cached_property
    def _density(self) -> TwoGroupsDensity:
        return TwoGroupsDensity(Scores.of(self.z), self.pi0_prior, self.slab_prior)

    def _posterior(self) -> TwoGroupsPosterior:
        return two_groups_posterior(self._density, self.z, self.labels)

    def _joint(self) -> Form:
        return Form(build, self._arguments(self.z), {"row": pd.RangeIndex(len(self.z))})

    def _reduced(self) -> Form:
        return Form(build, self._arguments(self._density.scores))

    def _arguments(self, z: Array | Scores) -> dict[str, Any]:
        chosen = {"pi0_prior": self.pi0_prior, "slab_prior": self.slab_prior}
        return {"z": z, **chosen, "start": self._density.peak}


def build(z: Any, pi0_prior: Any, slab_prior: Any, start: Any) -> None:
    """`z` is the scores, or the few weighted ones that stand in for them."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph import coordinates, parts

    frame = coordinates.near(start[0], 0.3, coordinates.LOG)
    if isinstance(slab_prior, priors.Gamma):
        slab_sd = pm.Gamma("slab_sd", slab_prior.shape, slab_prior.rate, default_transform=frame)
    else:
        half = parts.half_family(slab_prior)
        slab_sd = half("slab_sd", slab_prior.scale, default_transform=frame)
    frame = coordinates.near(start[1], 0.5, coordinates.LOGIT)
    pi0 = pm.Beta("pi0", pi0_prior.a, pi0_prior.b, default_transform=frame)
    if isinstance(z, Scores):
        pm.Potential("z", z.log_likelihood(slab_sd, pt.log(pi0), pt.log1p(-pi0), pt))
    else:
        widths = pt.stack([1, pt.sqrt(1 + slab_sd**2)])
        pm.NormalMixture("z", pt.stack([pi0, 1 - pi0]), 0, widths, observed=z, dims="row")
