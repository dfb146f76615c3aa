"""Coordinates in which NUTS finds a posterior near zero and about one wide, in any units."""

from typing import Protocol

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform
from pymc.pytensorf import replace_vars_in_graphs

from veribayes import priors
from veribayes.arrays import Tensor

type Frame = tuple[Tensor, Tensor]  # a centre and a width


class Link(Protocol):
    """A map from the line to a variable's range, as PyMC's transforms are."""

    def backward(self, line: Tensor, /) -> Tensor: ...

    def log_jac_det(self, line: Tensor, /) -> Tensor: ...


LOG, LOGIT = pm.distributions.transforms.log, pm.distributions.transforms.logodds


def between(lower: Tensor, upper: Tensor) -> IntervalTransform:
    """The link of a variable with bounds, either of which may be None."""
    return IntervalTransform(lambda *_: (lower, upper))


def place(
    name: str, centre: Tensor, width: Tensor, link: Link | None = None, dims: str | None = None
) -> Tensor:
    """A variable with a flat prior, as link⁻¹(centre + width · z), where NUTS moves z.

    The centre and the width may depend on variables that were placed before. When they are those
    of its posterior given those, a hierarchy has no funnel, be the data weak (where this is the
    non-centred form) or strong (the centred form).
    """
    line = centre + width * pm.Flat(f"{name}_z", dims=dims)
    log_jacobian = pt.log(width) + (link.log_jac_det(line) if link else pt.zeros_like(line))
    pm.Potential(f"{name}_jacobian", log_jacobian)
    return pm.Deterministic(name, link.backward(line) if link else line, dims=dims)


def sample_in_place(stated: pm.Model) -> None:
    """Give the current model, which has placed each free variable of `stated`, its density."""
    placed = pm.modelcontext(None)
    values = {variable: placed[variable.name] for variable in stated.free_RVs}
    density, *derived = density_at(stated, values)
    pm.Potential("density", density)
    for variable, value in zip(stated.deterministics, derived, strict=True):
        pm.Deterministic(variable.name, value, dims=stated.named_vars_to_dims.get(variable.name))


def density_at(model: pm.Model, values: dict[Tensor, Tensor]) -> list[Tensor]:
    """A model's log density at values of its free variables, and then its deterministics."""
    known = values | {variable: model.rvs_to_values[variable] for variable in model.observed_RVs}
    terms = [pm.logp(variable, variable, warn_rvs=False) for variable in known]
    total = pt.add(*(term.sum() for term in terms + model.potentials))
    return list(replace_vars_in_graphs([total, *model.deterministics], known))


def beta_frame(a: Tensor, b: Tensor) -> Frame:
    """About where, and how wide, a Beta(a, b) variable is on the logit scale."""
    return pt.log(a / b), pt.sqrt(1 / a + 1 / b)


def gamma_frame(shape: Tensor, rate: Tensor) -> Frame:
    """About where, and how wide, a Gamma variable is on the log scale."""
    return pt.log(shape / rate), shape**-0.5


def shrunken(mean: Tensor, sd: Tensor, estimate: Tensor, precision: Tensor) -> Frame:
    """Of a N(mean, sd²) variable, given an estimate of it. A precision of zero says nothing."""
    shrinkage = 1 / (1 + sd**2 * precision)
    return mean + (1 - shrinkage) * (estimate - mean), sd * pt.sqrt(shrinkage)


def with_prior(prior: priors.Prior, estimate: Tensor, error: Tensor) -> Frame:
    """An estimate and its error, moved by a normal prior if there is one."""
    if isinstance(prior, priors.Normal):
        return shrunken(prior.mean, prior.sd, estimate, error**-2)
    return estimate, error


def location(name: str, prior: priors.Prior, estimate: Tensor, error: Tensor) -> Tensor:
    """Place a mean of which the data give an estimate, unless its prior fixes it."""
    if isinstance(prior, priors.Fixed):
        return prior.value
    return place(name, *with_prior(prior, estimate, error))


def spread(name: str, prior: priors.Prior, typical: Tensor) -> Tensor:
    """Place a standard deviation of about the size `typical`, unless its prior fixes it."""
    if isinstance(prior, priors.Fixed):
        return prior.value
    return place(name, pt.log(_plausible(prior, typical)), 1.0, LOG)


def noise(name: str, prior: priors.Prior, squares: Tensor, df: Tensor, power: float) -> Tensor:
    """Place σ² (`power=1`) or σ (`power=0.5`), given a sum of `squares` with `df` degrees."""
    if isinstance(prior, priors.InverseChi2 | priors.NormalInverseChi2):
        squares, df = squares + prior.df * prior.scale**2, df + prior.df
    return place(name, power * pt.log(squares / df), power * pt.sqrt(2 / df), LOG)


def folded_spread(
    name: str, prior: priors.Prior, floor: Tensor, typical: Tensor, groups: Tensor
) -> Tensor:
    """A spread as floor · |sinh v|, with its prior: the reduced forms' coordinate.

    A likelihood sees the spread's square alone, so it is smooth as v passes through zero. The log
    would stretch that neighbourhood into a long tail, which NUTS explores slowly.
    """
    if isinstance(prior, priors.Fixed):
        return prior.value
    typical, floor = _plausible(prior, typical), _plausible(prior, floor)
    v = pt.arcsinh(typical / floor) + pm.Flat(f"{name}_z") / pt.sqrt(groups)
    value = floor * pt.abs(pt.sinh(v))
    pm.Potential(f"{name}_prior", prior.logp(value) + pt.log(pt.cosh(v)))
    return pm.Deterministic(name, value)


def _plausible(prior: priors.Prior, spread: Tensor) -> Tensor:
    return pt.minimum(spread, prior.scale) if isinstance(prior, priors.PROPER_SPREADS) else spread
