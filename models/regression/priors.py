"""A regression's priors: defaults that are scaled to the data, and the user's in their place."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from veribayes import priors
from veribayes.analytic.mixed.design import Design, Priors
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import has_at_most_two_values
from veribayes.models.regression.formulas.terms import term_name
from veribayes.models.regression.group_spreads import spread_scales
from veribayes.models.regression.moments import DesignMoments, Moments
from veribayes.priors import Flat, HalfNormal, Normal, Power, Prior, PriorLike

# In units of the outcome's standard deviation, or of log odds and log rates.
EFFECT = 5.0  # of the intercept, and of a change of two standard deviations in a column
SIGMA = 2.5
DISPERSION = HalfNormal(2.5)


@dataclass(frozen=True)
class Lkj(Prior):
    """On a correlation matrix. A `shape` of 1 is uniform, and larger ones favour no correlation."""

    shape: float


FAMILIES: dict[str, tuple[type[Prior], ...]] = {
    "beta": (Normal, Flat),
    "sd": priors.SPREADS,
    "sigma": (*priors.SPREADS, Power),
    "dispersion": priors.SPREADS,
    "correlation": (Lkj,),
}


def default_priors(design: Design, moments: DesignMoments) -> Priors:
    """Proper priors that are wide whatever the units.

    Each is widened as far as the other columns can stand in for its own, since the coefficients
    of `year` and `I(year^2)` are huge, and cancel.
    """
    fixed = moments.fixed
    level, unit = _level_and_unit(design, moments)
    if fixed.has_intercept:
        means = np.r_[level, np.zeros(len(fixed.names) - 1)]
    else:  # the coefficients that come closest to a constant
        means = level * fixed.inverse @ fixed.means
        unit = np.sqrt(unit**2 + level**2 * max(1 - fixed.means @ fixed.inverse @ fixed.means, 0))
    scales = EFFECT * unit * np.sqrt(np.diag(fixed.inverse)) * _per_span(design, fixed)
    spreads = [
        unit * scale
        for at, varying in enumerate(moments.varying)
        for scale in spread_scales(design, at) * _sizes(varying)
    ]
    return Priors(
        beta=tuple(map(Normal, means, scales)),
        sd=tuple(map(HalfNormal, spreads)),
        sigma=HalfNormal(SIGMA * unit) if design.family == "normal" and design.se is None else None,
        dispersion=DISPERSION if design.family == "negative-binomial" else None,
        centre=np.r_[1.0, fixed.means[1:]] if fixed.has_intercept else None,
    )


def by_name(chosen: Priors, design: Design) -> dict[str, Prior]:
    """Every prior, under the name of its variable or element."""
    effects = [name for factor in design.factors for name in factor.effects]
    named: dict[str, Prior | None] = {
        **{f"beta[{name}]": p for name, p in zip(design.coefficients, chosen.beta, strict=True)},
        **{f"sd[{name}]": prior for name, prior in zip(effects, chosen.sd, strict=True)},
        "correlation": Lkj(chosen.correlation) if any(f.pairs for f in design.factors) else None,
        "sigma": chosen.sigma,
        "dispersion": chosen.dispersion,
    }
    return {name: prior for name, prior in named.items() if prior is not None}


def stated_priors(
    given: Mapping[str, PriorLike], defaults: Mapping[str, Prior], coding: Coding
) -> dict[str, Prior]:
    """The user's priors, by the names of `by_name`. The most specific key has the last word."""
    if not isinstance(given, Mapping):
        raise InputError('priors must be a dictionary, such as {"sd": "half-normal(1)"}.')
    targets = _targets(list(defaults), coding)
    for key in given:
        if _plain(key) not in targets:
            variables = dict.fromkeys(name.partition("[")[0] for name in defaults)
            labels = [name.partition("[")[2][:-1] for name in defaults if "[" in name]
            raise InputError(
                f"There is a prior for {key!r}, but the model has no such term. It has "
                f"{', '.join([*variables, *labels[:30]])}."
            )
    stated = {}
    for key in sorted(given, key=lambda key: (key not in FAMILIES, -len(targets[_plain(key)]))):
        for name in targets[_plain(key)]:
            variable = name.partition("[")[0]
            named = {"reference": Power(2)} if variable == "sigma" else {}
            stated[name] = priors.resolve(
                f"The prior of {key}", given[key], FAMILIES[variable], named
            )
    return stated


def applicable[P](given: Mapping[str, P], names: Collection[str], coding: Coding) -> dict[str, P]:
    """Those of the `given` priors that are for something in this model."""
    targets = _targets(list(names), coding)
    return {key: prior for key, prior in given.items() if _plain(key) in targets}


def with_stated(
    defaults: Priors, named: Mapping[str, Prior], stated: Mapping[str, Prior]
) -> Priors:
    """`defaults`, whose names are `named`, with the `stated` priors in their place."""
    merged = {**named, **stated}
    correlation = merged.get("correlation")
    changes: dict[str, object] = {
        "beta": tuple(prior for name, prior in merged.items() if name.startswith("beta[")),
        "sd": tuple(prior for name, prior in merged.items() if name.startswith("sd[")),
        "sigma": merged.get("sigma"),
        "dispersion": merged.get("dispersion"),
        "correlation": correlation.shape if isinstance(correlation, Lkj) else defaults.correlation,
        "centre": None if "beta[Intercept]" in stated else defaults.centre,
    }
    return replace(defaults, **changes)  # type: ignore[arg-type]  # `resolve` checked the families


def _targets(names: list[str], coding: Coding) -> dict[str, list[str]]:
    """What each key can stand for: a term's columns, one element, or a whole variable."""
    terms: dict[str, list[str]] = {}
    for column in coding.fixed:
        for spelling in {term_name(column.term), ":".join(map(str, column.term))}:
            terms.setdefault(_plain(spelling), []).append(f"beta[{column.name}]")
    labels = {_plain(name.partition("[")[2][:-1]): [name] for name in names if "[" in name}
    elements = {_plain(name): [name] for name in names}
    variables = {v: [name for name in names if name.partition("[")[0] == v] for v in FAMILIES}
    return terms | labels | elements | {v: its for v, its in variables.items() if its}


def _plain(key: object) -> str:
    return re.sub(r"[\s`]", "", str(key))


def _level_and_unit(design: Design, moments: DesignMoments) -> tuple[float, float]:
    """The outcome's typical value and spread, on the scale of the linear predictor."""
    if design.family == "normal":
        error = 0.0 if design.se is None else np.median(design.se) ** 2
        return moments.outcome.means[0], np.sqrt(moments.outcome.covariance[0, 0] + error)
    offset = np.zeros_like(design.response) if design.offset is None else design.offset
    events = design.response.sum() + 0.5
    if design.family == "binomial":
        return special.logit(events / (design.sizes.sum() + 1)) - offset.mean(), 1.0
    return np.log(events) - special.logsumexp(offset), 1.0


def _per_span(design: Design, fixed: Moments) -> Array:
    """Each column's size, as a share of a typical change in it.

    That change is two standard deviations. Under a link it is less for a column with a long tail,
    where the outcome saturates, and it is the whole step for a column of two values.
    """
    sizes = np.sqrt(np.diag(fixed.products))
    spans = 2 * sizes
    for at, column in enumerate(design.fixed.T if design.family != "normal" else ()):
        if has_at_most_two_values(column):
            spans[at] = np.ptp(column) or sizes[at]
        else:
            distances = abs(column - np.median(column))
            spans[at] = min(spans[at], 3 * np.median(distances[distances > 0]))
    if fixed.has_intercept:
        spans[0] = 1.0
    return np.asarray(sizes / spans)


def _sizes(varying: Moments) -> Array:
    """How far each term's effects can vary if they move the prediction by about one."""
    variances = np.diag(varying.inverse).copy()
    if varying.has_intercept:  # which is where the other columns are zero
        variances[0] += varying.means[1:] @ varying.inverse[1:, 1:] @ varying.means[1:]
    return np.sqrt(variances)
