"""The model that pools the studies, and where its answers are to be found."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from veribayes.errors import InputError
from veribayes.models.adjusted.trial import LOG_ODDS_RATIO
from veribayes.models.base import Model
from veribayes.models.normal.means import NormalMeans
from veribayes.models.regression.formulas.rows import Column
from veribayes.models.regression.model import Regression
from veribayes.priors import Flat, HalfCauchy, HalfNormal, Prior, PriorLike
from veribayes.workflow.meta.studies import Studies

ENOUGH = 5  # studies, less the moderators' coefficients, for a flat prior on tau
TYPICAL_TAU = 0.5  # of a log ratio or a standardised difference, where few studies must rest on it
COUNTS_TAU = 1.0  # which stays sound if an arm never has an event

type Element = tuple[str, str | None]  # a variable, and the label of one of its elements


@dataclass(frozen=True, eq=False)
class Pooling:
    """A model, and which of its elements are the pooled effect, the spreads and the moderators'."""

    model: Model
    mu: Element
    spreads: dict[str, Element]
    moderators: dict[str, Element] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, Element]:
        return {"mu": self.mu, **self.spreads}


def pooling(
    studies: Studies, mean_prior: PriorLike | None, spread_prior: PriorLike | None
) -> Pooling:
    effects = studies.effects
    if studies.count < len(studies.moderators) + 2:
        needed = "two studies"
        if count := len(studies.moderators):
            needed += f", and one more for each of the {count} moderators' coefficients"
        raise InputError(
            f"A meta-analysis needs at least {needed}, but "
            f"there {'is' if studies.count == 1 else 'are'} {studies.count}."
        )
    if spread_prior is None:
        spread_prior = _default_spread_prior(studies)
    if mean_prior is None:
        mean_prior = Flat() if effects.counts is None else LOG_ODDS_RATIO
    if effects.counts is None and studies.within is None and not studies.moderators:
        model = NormalMeans(
            effects.estimates,
            effects.se,
            studies.labels,
            mean_prior=mean_prior,
            spread_prior=spread_prior,
        )
        return Pooling(model, ("mu", None), {"tau": ("tau", None)})
    return _regression(studies, mean_prior, spread_prior)


def _default_spread_prior(studies: Studies) -> Prior:
    """Flat where the studies can bound tau. A few cannot, and sparse counts may not."""
    effects = studies.effects
    if studies.count - len(studies.moderators) >= ENOUGH:
        return Flat() if effects.counts is None else HalfNormal(COUNTS_TAU)
    shown = np.isfinite(effects.estimates)
    scatter = float(np.std(effects.estimates[shown], ddof=1)) if shown.sum() > 1 else 0.0
    if effects.is_free_of_units:
        seen = 1.5 * scatter if effects.counts is None else min(scatter, COUNTS_TAU)
        return HalfNormal(round(max(TYPICAL_TAU, seen), 3))
    return HalfCauchy(float(f"{1.5 * np.hypot(scatter, np.median(effects.se)):.3g}"))


def _regression(studies: Studies, mean_prior: PriorLike, spread_prior: PriorLike) -> Pooling:
    effects, counts = studies.effects, studies.effects.counts
    moderators = {name: _apart(name) for name in studies.moderators}
    data: dict[str, Column] = {moderators[n]: column for n, column in studies.moderators.items()}
    own = pd.Categorical(studies.labels, studies.labels)
    levels = {"study": own} if studies.within is None else {"study": studies.within, "effect": own}
    data |= levels
    terms = " + ".join(["1", *(f"`{name}`" for name in moderators.values())])
    groups = " + ".join(f"(1 | {level})" for level in levels)
    varying, mu, slope = "1", "Intercept", "{}"
    if counts is None:
        data |= {"estimate": effects.estimates, "se": effects.se}
        formula = f"estimate | se(se) ~ {terms} + {groups}"
    elif effects.measure == "risk ratio":
        # Given a study's events, those of its treated arm are binomial, with odds of the risk
        # ratio times the ratio of the arms' sizes.
        data |= {"events": counts.events[0], "n": counts.events.sum(0)}
        data["allocation"] = np.log(counts.n[0] / counts.n[1])
        formula = f"events | trials(n) ~ {terms} + offset(allocation) + {groups}"
    else:
        # A row for each arm. At ±1/2 the effect's variance falls on both alike.
        twice = np.tile(np.arange(len(own)), 2)
        data = {name: column[twice] for name, column in data.items()}
        data |= {"events": counts.events.ravel(), "n": counts.n.ravel()}
        data["treated"] = np.repeat([0.5, -0.5], len(own))
        groups = " + ".join(f"(treated || {level})" for level in levels)
        formula = f"events | trials(n) ~ ({terms}) * treated + {groups}"
        varying, mu, slope = "treated", "treated", "{}:treated"
    names = ["tau"] if len(levels) == 1 else ["tau_between", "tau_within"]
    spreads = {name: f"{varying}|{level}" for name, level in zip(names, levels, strict=True)}
    priors: dict[str, PriorLike] = {"beta": Flat()} if counts is None else {}
    priors |= dict.fromkeys(spreads.values(), spread_prior)
    priors[mu] = mean_prior
    return Pooling(
        Regression(formula, data, priors=priors),
        ("beta", mu),
        {name: ("sd", label) for name, label in spreads.items()},
        {name: ("beta", slope.format(column)) for name, column in moderators.items()},
    )


def _apart(name: str) -> str:
    """A moderator's name, kept apart from the model's own columns and keys."""
    own = ("study", "effect", "estimate", "se", "events", "n", "allocation", "treated", "Intercept")
    return f"{name}_" if name in own else name.replace("`", "'")
