"""The groups that ArviZ needs beside the posterior, for LOO, predictive plots and sensitivity."""

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xarray as xr

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.marginal import element_name
from veribayes.arrays import Array, Tensor
from veribayes.priors import Prior

if TYPE_CHECKING:
    import pymc as pm

DIMS = ("chain", "draw")


class Extras(NamedTuple):
    """Which groups are wanted."""

    log_likelihood: bool
    posterior_predictive: bool
    prior_predictive: bool


def extra_groups(
    posterior: xr.Dataset,
    observed: xr.DataArray,
    likelihood: Callable[[dict[str, Array]], Distribution],
    log_prior: Callable[[xr.Dataset], xr.Dataset],
    extras: Extras,
    rng: np.random.Generator,
) -> dict[str, xr.Dataset]:
    """Those that follow from the posterior draws. The log prior comes with the log likelihood."""
    rows = likelihood({str(name): values.to_numpy() for name, values in posterior.items()})
    dtype = np.int64 if rows.discrete else float
    coords: dict[Hashable, xr.DataArray] = {dim: posterior[dim] for dim in DIMS}
    coords.update(observed.coords)

    def by_row(array: Array) -> xr.Dataset:
        return xr.Dataset({observed.name: (DIMS + observed.dims, array)}, coords)

    groups = {"observed_data": observed.astype(dtype).to_dataset()}
    if extras.log_likelihood:
        groups["log_likelihood"] = by_row(rows.logpdf(observed.to_numpy()))
        groups["log_prior"] = log_prior(posterior)
    if extras.posterior_predictive:
        shape = tuple(posterior.sizes[dim] for dim in DIMS) + observed.shape
        groups["posterior_predictive"] = by_row(rows.sample(rng, shape).astype(dtype))
    return groups


def log_densities(posterior: xr.Dataset, priors: Mapping[str, Prior]) -> xr.Dataset:
    """Of the variables with priors of their own. A population is part of the model, not of them."""
    densities = {}
    for name, values in posterior.items():
        if name in priors:
            densities[name] = values.copy(data=priors[str(name)].logpdf(values.to_numpy()))
        elif values.ndim == 3:
            elements = [element_name(str(name), label) for label in values[values.dims[2]].values]
            if all(element in priors for element in elements):
                each = [priors[e].logpdf(values.values[..., k]) for k, e in enumerate(elements)]
                densities[name] = values.copy(data=np.stack(each, axis=-1))
    return xr.Dataset(densities)


def from_prior(model: "pm.Model", draws: int, rng: np.random.Generator) -> xr.DataTree:
    """Forward draws of a PyMC model, as the groups "prior" and "prior_predictive"."""
    import pymc as pm

    groups = {
        "prior": model.free_RVs + model.deterministics,
        "prior_predictive": model.observed_RVs,
    }
    variables = [variable for group in groups.values() for variable in group]
    drawn = dict(zip(variables, pm.draw(variables, draws, random_seed=rng), strict=True))

    def labelled(variable: Tensor) -> xr.DataArray:
        dims = model.named_vars_to_dims.get(variable.name, ())
        values = drawn[variable][(None,) * (1 if draws > 1 else 2)]
        array = xr.DataArray(values, dims=(*DIMS, *dims))
        return array.assign_coords(
            {dim: list(model.coords.get(dim) or range(size)) for dim, size in array.sizes.items()}
        )

    return xr.DataTree.from_dict(
        {name: xr.Dataset({v.name: labelled(v) for v in group}) for name, group in groups.items()}
    )
