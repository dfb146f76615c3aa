"""A treatment's effect at each of many sites."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
import pandas as pd

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.default_priors import normal_spread
from veribayes.analytic.posteriors.normal.hierarchy import MeanPrior, SpreadPrior
from veribayes.analytic.posteriors.normal.partial_pooling import (
    Trial,
    TrialPosterior,
    partial_pooling_posterior,
)
from veribayes.analytic.rankings.trial import (
    LEVELS,
    TrialEffects,
    scopes_table,
    sites_table,
    widening,
)
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.display.result import Result, tells_dropped
from veribayes.errors import InputError
from veribayes.models.arguments import (
    Groups,
    Numbers,
    OptionalNumbers,
    PriorOf,
    column,
    option,
    prior_option,
)
from veribayes.models.base import Clean, Model, group_labels, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import hierarchies as geometry
from veribayes.models.hierarchical import Hierarchical
from veribayes.models.joint import hierarchies as joint
from veribayes.models.normal.means import MEAN_PRIORS, MEANS, SPREAD_PRIORS, SPREADS, require_proper
from veribayes.models.normal.rows import REFERENCE, NormalRows, prior_of_mean, require_means
from veribayes.models.reduced import hierarchies as reduced
from veribayes.priors import Conjugate


@dataclass(frozen=True, eq=False, repr=False)
class PartialPooling(NormalRows, Hierarchical):
    """A multi-site trial: each site's treatment effect, shrunk towards the others.

    ::

        mu_delta ~ flat     sigma_delta ~ flat     p(sigma²) ∝ 1/sigma²     baseline_j ~ flat
        delta_j ~ N(mu_delta, sigma_delta²)
        outcome_i ~ N(baseline_j + delta_j · treated_i, sigma²), j being the site of subject i

    `baseline="shared"` gives all sites one baseline, which books any difference between them as
    an effect of the treatment. A site with one arm is kept. `exact().predictive()` is the effect
    at a new site, and `effects()` sets that beside the average over the trial's own subjects. With
    three or four sites, the default prior on `sigma_delta` is a half-Cauchy. With proper
    priors throughout, `prior` included, the model has a log evidence and a prior predictive.

    Examples
    --------
    >>> from veribayes import datasets
    >>> star = datasets.load("star_kindergarten")
    >>> exact = PartialPooling(star["score"], star["small"], star["school"]).exact()
    >>> round(exact["mu_delta"].mean(), 3), round(exact["sigma_delta"].mean(), 3)
    (15.513, 32.834)
    """

    outcome: OptionalNumbers = column("numbers", "each subject's outcome", None)
    treated: Numbers = column("arms", "each subject's arm", None)
    groups: Groups = column("labels", "each subject's site", None)
    baseline: Literal["per-group", "shared"] = option("per-group", "per-group or shared")
    mean_prior: PriorOf[MeanPrior] = prior_option("flat", f"of mu_delta: {MEAN_PRIORS}", *MEANS)
    spread_prior: PriorOf[SpreadPrior] = prior_option(
        None, f"of sigma_delta: {SPREAD_PRIORS}", *SPREADS
    )
    prior: PriorOf[Conjugate] = prior_option(
        "reference",
        "of each baseline and sigma²: reference or normal-inverse-chi2(mean, n, df, scale)",
        priors.NormalInverseChi2,
        priors.Power,
        named=REFERENCE,
    )

    about = "A multi-site trial: each site's treatment effect, shrunk towards the others"
    equations = (
        "delta_j ~ N(mu_delta, sigma_delta²)",
        "outcome_i ~ N(baseline_j + delta_j · treated_i, sigma²), j being the site of subject i",
    )
    glossary = {
        "mu_delta": "average effect in the population of sites",
        "sigma_delta": "sd between sites",
        "delta": "each site's effect",
        "sigma": "sd within an arm",
        "baseline": "control mean",
    }
    observed_name = "outcome"
    effect_name, unit = "delta", "site"
    tolerates = frozenset({"shape", "uneven spread"})
    unseen = "whether the subjects within a site are independent"
    mean_name, spread_name = "mu_delta", "sigma_delta"

    def _clean(self) -> Clean:
        if self.groups is None:
            raise InputError("groups is required: the site of each row.")
        data, rows = self._read("treated", "groups")
        site, labels = data.groups("groups")
        return rows | {
            "treated": data.flags("treated"),
            "groups": pd.Categorical.from_codes(site, group_labels(labels)),
            "baseline": inputs.choice("baseline", self.baseline, ("per-group", "shared")),
        }

    def _check(self) -> None:
        require_means(self.prior, 1)
        trial = self.trial
        units = "sites with treated subjects" if trial.shared else "sites with both arms"
        if not (trial.control.n.any() and trial.effects.informed.any()):
            raise InputError("No treated subject has a control to be compared with.")
        remedy = "For estimates with known errors, use NormalMeans."
        self._require_noise(trial.df, trial.squares, " within each site's arms", remedy)
        if self.spread_prior is None:
            estimates, errors = (column[trial.effects.informed] for column in self.unpooled())
            self._set(spread_prior=normal_spread(estimates, errors))
        require_proper(trial.effects, self.spread_prior, units)

    def variable_priors(self) -> dict[str, priors.Prior]:
        within = {"sigma": priors.PowerOf(self.prior, 0.5), "baseline": prior_of_mean(self.prior)}
        return super().variable_priors() | within

    def subjects(self) -> dict[str, str]:
        return {
            "mu_delta": "The treatment's average effect" + self.named("outcome", " on {}"),
            "sigma_delta": "Its standard deviation between sites",
        }

    def answer(self, summary: pd.DataFrame) -> str:
        return self._trial_effects(summary).answer

    def suited(self) -> Model:
        if not self._is_binary:
            return self
        from veribayes.models.adjusted.trial import SiteTrial  # slow to import

        plain = PartialPooling(
            self.outcome, self.treated, self.groups, n=self.n, mean=self.mean, sd=self.sd
        )
        if plain.options() != self.options():
            raise InputError(
                "The outcome is a yes or a no, so it needs a binomial model, to which these "
                "options do not apply. Leave them out, or state priors for a binomial regression."
            )
        outcome, arm, site = (self.named(n, "{}", n) for n in ("outcome", "treated", "groups"))
        sizes = np.ones(len(self._y)) if self.n is None else self.n
        events = np.round(self._y * sizes)
        data = {outcome: events, arm: self.treated, site: self.groups, "(trials)": sizes}
        trials = "(trials)" if self.summarised else None
        model = SiteTrial.of(data, outcome, arm, site, trials=trials)
        return model.with_source({}, self.dropped, self.places)

    @cached_property
    def _is_binary(self) -> bool:
        """Whether every outcome is 0 or 1, so that each sample's variance follows from its mean."""
        y, summary = self._y, self._summary
        if summary is None:
            return bool(((y == 0) | (y == 1)).all())
        return np.allclose(summary.squares, summary.n * y * (1 - y))

    def caveats(self) -> list[str]:
        if self._is_binary:
            return [
                "The outcome is a yes or a no, which a binomial model suits: see trial_effects."
            ]
        if self._widening == 1:
            return []
        return [
            "The arms' variances differ, so the interval over the subjects is widened to "
            f"{self._widening:.2g} times the model's."
        ]

    def findings(self) -> dict[str, Result]:
        return {"trial": self.effects(), **super().findings()}

    @tells_dropped
    def effects(self) -> TrialEffects:
        """The effect over the trial's subjects, in the population of sites, and at a new site."""
        return self._trial_effects(self.exact()["delta"].summary())

    def _trial_effects(self, summary: pd.DataFrame) -> TrialEffects:
        rows = summary.loc[summary["variable"] == "delta", ["lower", "median", "upper"]]
        control, treated = self._arm_sizes
        sites = sites_table(self.labels, control, treated, self.unpooled()[0], rows.to_numpy().T)
        outcome = self.named("outcome", "{}", "the outcome")
        remarks, stated = tuple(self.caveats()), self.priors_line()
        return TrialEffects(
            self._scopes, sites, outcome, self.arm_names, remarks=remarks, priors=stated
        )

    @cached_property
    def _scopes(self) -> pd.DataFrame:
        exact = cast(TrialPosterior, self.exact())
        own = exact.average_effect(self._weights).distribution.ppf(LEVELS)
        own = own[1] + self._widening * (own - own[1])
        if isinstance(self.mean_prior, priors.Fixed):
            everywhere = np.full(3, self.mean_prior.value)
        else:
            everywhere = exact["mu_delta"].distribution.ppf(LEVELS)
        return scopes_table([own, everywhere, exact.predictive().distribution.ppf(LEVELS)])

    @cached_property
    def _arm_sizes(self) -> Array:
        """Of each site's control arm and treated arm."""
        sites = len(self.labels)
        cell = self.groups.codes.astype(np.int64) + sites * self.treated
        return self._samples(cell, 2 * sites).n.reshape(2, sites)

    @property
    def _weights(self) -> Array:
        return np.asarray(self._arm_sizes.sum(axis=0))

    @cached_property
    def _widening(self) -> float:
        trial = self.trial
        weights = self._weights * trial.effects.informed
        return widening([trial.control, trial.treated], weights, trial.squares / trial.df)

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
            SufficientStatistics(cells.n[part], cells.mean[part], cells.squares[part])
            for part in (slice(sites), slice(sites, sites + 1 if shared else None))
        )
        return Trial(control, treated, shared, self.mean_prior, self.prior)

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
        trial = self.trial
        settings = {"shared": trial.shared, **self._priors}
        arms = {"control": trial.baselines, "treated": trial.treated}
        noise = {"squares": trial.squares, "df": trial.df}
        return Form(
            joint.partial_pooling,
            {"summary": self._summary, "prior": self.prior, **settings},
            {"group": self.labels, **rows_of(self._y)},
            data={"y": self._y, "treated": self.treated.astype(float), "site": self.groups.codes},
            geometry=Form(geometry.partial_pooling, {**arms, **noise, **settings}),
        )

    def _reduced(self) -> Form:
        trial = self.trial
        arguments = {
            "estimates": trial.effects.summary,
            "df": trial.df,
            "squares": trial.squares,
            "shared": trial.effects.shared,
            "typical": trial.effects.typical_spread(trial.noise),
        }
        return Form(reduced.partial_pooling, arguments | self._priors)

    @property
    def _priors(self) -> dict[str, object]:
        return {"mean_prior": self.mean_prior, "spread_prior": self.spread_prior}
