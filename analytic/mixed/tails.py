"""Whether a posterior is proper, and how many of its moments exist.

As an sd grows, the likelihood falls as its power: minus the number of groups, less those whose
effects flat coefficients can take over.
"""

from typing import NamedTuple

import numpy as np
import scipy

from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.design import Design
from veribayes.analytic.mixed.marginal import MarginalDensity
from veribayes.analytic.mixed.scales import Scales
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.priors import HalfCauchy, HalfNormal, Power, Prior


class Moments(NamedTuple):
    """How many exist, up to two."""

    spreads: Array  # of the noise and each sd
    beta: Array
    effects: Array  # of each term


def moments_of(system: System, scales: Scales, informative: list[Array]) -> Moments:
    """`informative` says, for each term, which groups' data bound their effect on both sides."""
    priors, layout, flat = scales.priors, system.layout, scales.priors.flat
    directions = np.linalg.qr(np.linalg.solve(system.change, priors.flat_directions)).Q  # in γ
    noise = _moments(priors.sigma, system.rows - flat.sum()) if priors.sigma else 2
    if noise < 0:
        raise InputError(
            f"{system.rows} rows are too few for flat priors on {flat.sum()} coefficients and on "
            "sigma: the posterior is improper. Give them proper priors."
        )
    beta, sds, effects = np.full(len(flat), noise if flat.any() else 2), [], []
    terms = zip(scales.effects, priors.sd, layout.places, informative, strict=True)
    for name, prior, place, bounded in terms:
        squares = system.gram[system.pattern.diagonal[place]]
        shared = system.gram[layout.border[place[squares > 0], :-1]] @ directions
        overlaps, vectors = np.linalg.eigh(shared.T / squares[squares > 0] @ shared)
        absorbed = system.change @ directions @ vectors[:, overlaps > 1 - 1e-8]
        sds.append(_moments(prior, (bounded & (squares > 0)).sum() - absorbed.shape[1]))
        if sds[-1] < 0:
            raise InputError(
                f"There are too few informative groups for a flat prior on the sd of "
                f"{name}: the posterior is improper. Give it a half-normal prior."
            )
        moved = np.linalg.norm(absorbed, axis=1) > 1e-6 * np.linalg.norm(system.change, axis=1)
        beta[moved] = np.minimum(beta[moved], sds[-1])
        effects.append(sds[-1] if absorbed.size or not squares.all() else 2)
    return Moments(np.array([noise, *sds] if scales.noise else sds), beta, np.array(effects))


def _moments(prior: Prior, likelihood_power: int) -> int:
    """Of a spread whose likelihood falls as that power. Below zero if it has no distribution."""
    if isinstance(prior, HalfNormal):
        return 2
    prior_power = prior.exponent - 1 if isinstance(prior, Power) else 0
    if isinstance(prior, HalfCauchy):
        prior_power = 2
    return int(min(np.ceil(max(likelihood_power, 0) + prior_power) - 2, 2))


def require_noise(density: MarginalDensity) -> None:
    """Refuse data whose posterior of sigma piles up at zero."""
    system, points = density.system, np.tile(density.guess, (2, 1))
    sharpness = system.sharpness(*density.scales.unpacked(points))
    points[:, 0] -= np.log(np.array([1e6, 1e7]) / np.maximum(sharpness, 1))
    fitted = np.linalg.solve(system.change, system.origin)
    rounding = 1e-27 * (fitted @ fitted)
    if system.gram[-1] <= rounding or np.diff(density.exact(points))[0] > -1:
        raise InputError(
            "The model can fit every row exactly, or to a millionth of the response's spread, so "
            "the data say nothing of sigma. Drop a term that restates the response or that has a "
            "level for each row, or give the rows' standard errors."
        )


def require_overlap(design: Design, scales: Scales) -> None:
    """Refuse counts that coefficients with flat priors can fit ever better as they grow."""
    flat = scales.priors.flat
    if not flat.any():
        return
    trials: Array | float = np.inf
    if design.family == "binomial":
        trials = 1 if design.trials is None else design.trials
    columns = design.fixed @ scales.priors.flat_directions
    columns /= abs(columns).max(0)
    none, every = design.response == 0, design.response == trials
    gains = np.vstack([-columns[none & ~every], columns[every & ~none]])
    fixed = columns[~none & ~every]
    found = scipy.optimize.linprog(
        -gains.sum(0), -gains, np.zeros(len(gains)), fixed, np.zeros(len(fixed)), bounds=(-1, 1)
    )
    if found.success and found.fun < -1e-6:
        names = np.array(design.coefficients)[flat][abs(found.x) > 1e-6]
        raise InputError(
            f"The outcomes are separated by {', '.join(names)}, so under flat priors the posterior "
            "is improper. Give the coefficients normal priors, as the default does."
        )
