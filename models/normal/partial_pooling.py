"""A treatment's effect at each of many sites."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal.hierarchy import Estimates
from veribayes.analytic.posteriors.normal.partial_pooling import Trial, partial_pooling_posterior
from veribayes.analytic.sufficient import Samples
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import column, group_labels, option
from veribayes.models.forms import Form
from veribayes.models.hierarchical import Hierarchical
from veribayes.models.normal import means as normal_means
from veribayes.models.normal.rows import NormalRows


@dataclass(frozen=True, eq=False, repr=False)
class PartialPooling(NormalRows, Hierarchical):
    """A multi-site trial: each site's treatment effect, shrunk towards the others.

    ::

        mu_delta ~ flat     sigma_delta ~ flat     p(sigma²) ∝ 1/sigma²     baseline_j ~ flat
        delta_j ~ N(mu_delta, sigma_delta²)
        outcome_i ~ N(baseline_j + delta_j · treated_i, sigma²), j being the site of subject i

    `baseline="shared"` gives all sites one baseline, which books any difference between them as
    an effect of the treatment. A site with one arm is kept. `exact().predictive()` is the effect
    at a new site.

    Examples
    --------
    >>> from veribayes import datasets
    >>> star = datasets.load("star_kindergarten")
    >>> exact = PartialPooling(star["score"], star["small"], star["school"]).exact()
    >>> round(exact["mu_delta"].mean(), 3), round(exact["sigma_delta"].mean(), 3)
    (15.513, 32.834)
    """

    outcome: Any = column("numbers", "each subject's outcome", None)
    treated: Any = column("arms", "each subject's arm", None)
    groups: Any = column("labels", "each subject's site", None)
    baseline: Any = option("per-group", "per-group or shared")
    mean_prior: Any = option("flat", f"of mu_delta: {normal_means.MEAN_PRIORS}")
    spread_prior: Any = option("flat", f"of sigma_delta: {normal_means.SPREAD_PRIORS}")

    observed_name = "outcome"
    effect_name = "delta"
    mean_name, spread_name = "mu_delta", "sigma_delta"

    def __post_init__(self) -> None:
        if self.groups is None:
            raise InputError("groups is required: the site of each row.")
        data = self._read("treated", "groups")
        site, labels = data.groups("groups")
        self._set(
            treated=data.flags("treated"),
            groups=pd.Categorical.from_codes(site, group_labels(labels)),
            baseline=inputs.choice("baseline", self.baseline, ("per-group", "shared")),
            **normal_means.population_priors(self.mean_prior, self.spread_prior),
        )
        trial = self.trial
        units = "sites with treated subjects" if trial.shared else "sites with both arms"
        if not (trial.control.n.any() and trial.effects.informed.any()):
            raise InputError("No treated subject has a control to be compared with.")
        remedy = "For estimates with known errors, use NormalMeans."
        self._require_noise(trial.df, trial.squares, " within each site's arms", remedy)
        normal_means.require_proper(trial.effects, self.spread_prior, units)

    @property
    def labels(self) -> pd.Index:
        return self.groups.categories

    @cached_property
    def trial(self) -> Trial:
        """The sufficient statistics: each arm of each site."""
        sites, shared = len(self.labels), self.baseline == "shared"
        site = self.groups.codes.astype(np.int64)
        cells = self._samples(
            np.where(self.treated, site, sites + (0 if shared else site)), 2 * sites
        )
        treated, control = (
            Samples(cells.n[part], cells.mean[part], cells.squares[part])
            for part in (slice(sites), slice(sites, sites + 1 if shared else None))
        )
        return Trial(control, treated, shared, self.mean_prior)

    def population(self, values: dict[str, Array]) -> Distribution:
        return self._normal_population(values)

    def unpooled(self) -> tuple[Array, Array]:
        trial, effects = self.trial, self.trial.effects
        errors = np.sqrt(effects.variances * trial.squares / trial.df)
        return np.where(effects.informed, effects.estimates, np.nan), errors

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        site = self.groups.codes
        baseline = values["baseline"][..., None if self.trial.shared else site]
        return Normal(
            baseline + values["delta"][..., site] * self.treated, values["sigma"][..., None]
        )

    def _posterior(self) -> Posterior:
        return partial_pooling_posterior(self.trial, self.labels, self.spread_prior)

    def _joint(self) -> Form:
        arguments = {
            "outcome": self._rows,
            "treated": self.treated.astype(float),
            "site": self.groups.codes,
            "control_arm": self.trial.control,
            "treated_arm": self.trial.treated,
            "df": self.trial.df,
            "shared": self.trial.shared,
        }
        return Form(joint, arguments | self._priors, {"group": self.labels, **self._coords})

    def _reduced(self) -> Form:
        trial = self.trial
        arguments = {
            "estimates": trial.effects.summary,
            "df": trial.df,
            "squares": trial.squares,
            "shared": trial.effects.shared,
            "typical": trial.effects.typical_spread(trial.noise),
        }
        return Form(reduced, arguments | self._priors)

    @property
    def _priors(self) -> dict[str, Any]:
        return {"mean_prior": self.mean_prior, "spread_prior": self.spread_prior}


def joint(
    outcome: Any,
    treated: Any,
    site: Any,
    control_arm: Samples,
    treated_arm: Samples,
    df: Any,
    shared: bool,
    mean_prior: Any,
    spread_prior: Any,
) -> None:
    """The arms' statistics serve to choose coordinates; the likelihood is of the rows."""
    import pymc as pm

    from veribayes.models.graph import coordinates, parts

    squares = control_arm.squares.sum() + treated_arm.squares.sum()
    controls, control_mean = (a[0] if shared else a for a in (control_arm.n, control_arm.mean))
    n = controls + treated_arm.n
    share = treated_arm.n / n
    differences = treated_arm.mean - control_mean
    precisions = controls * share * df / squares

    sigma = parts.noise("sigma", priors.Power(2), squares, df, power=0.5)
    names = "mu_delta", "sigma_delta"
    mu, tau = normal_means.population(names, differences, precisions, mean_prior, spread_prior)
    given_data = coordinates.shrunken(differences, precisions)
    delta = pm.Normal("delta", mu, tau, dims="group", default_transform=given_data)
    if shared:
        total = controls + treated_arm.n.sum()
        level = control_mean + (treated_arm.n * (differences - delta)).sum() / total
        baseline = parts.flat("baseline", level, sigma / total**0.5)
    else:
        level = control_mean + share * (differences - delta)
        baseline = parts.flat("baseline", level, sigma / n**0.5, dims="group")[site]
    parts.normal_rows("outcome", baseline + delta[site] * treated, sigma, outcome)


def reduced(
    estimates: Estimates,
    df: Any,
    squares: Any,
    shared: Any,
    typical: Any,
    mean_prior: Any,
    spread_prior: Any,
) -> None:
    """Each site's difference of means is N(mu_delta, sigma_delta² + sigma² · its variance)."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph import parts

    sigma = parts.noise("sigma", priors.Power(2), squares, df, power=0.5)
    pm.Potential("within_arms", -df * pt.log(sigma) - squares / (2 * sigma**2))
    floor = pt.sqrt(squares / df * estimates.variances.min())
    tau = parts.folded_spread("sigma_delta", spread_prior, floor, typical, estimates.counts.sum())
    pooled = estimates.pooled(tau, sigma, pt)
    parts.population_mean("mu_delta", mean_prior, estimates.origin, pooled, shared * sigma**2)
