"""From what NUTS sampled to a DataTree that ArviZ accepts."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from veribayes.analytic.marginal import MAX_VALUES
from veribayes.analytic.posterior import Posterior
from veribayes.errors import InputError
from veribayes.models.forms import Form
from veribayes.models.sampling.effects import draw_effects
from veribayes.models.sampling.runs import Settings, Trace

if TYPE_CHECKING:
    from veribayes.models.base import Model

MAX_DRAWS = 10_000_000  # in all chains
DIMS = ("chain", "draw")


class Extras(NamedTuple):
    log_likelihood: bool
    posterior_predictive: bool
    prior_predictive: bool


def check_request(model: "Model", form: Form, settings: Settings, extras: Extras) -> None:
    """Refuse, before any sampling, what cannot be done or would not fit in memory."""
    sampled = sum(len(labels) for dim, labels in form.coords.items() if dim != "row")
    widest = max(sampled, model.observed.size if any(extras) else 0)
    if widest * settings.chains * settings.draws > MAX_VALUES:
        raise InputError(
            f"{settings.chains * settings.draws:,} draws of {widest:,} values exceed the limit of "
            f"{MAX_VALUES:,}. Ask for fewer draws, or for the reduced form and no extra groups."
        )


def assemble(
    model: "Model", exact: Posterior, trace: Trace, extras: Extras, rng: np.random.Generator
) -> xr.DataTree:
    shape = trace.statistics["lp"].shape
    values = {name: trace.values[name] for name in exact if name in trace.values}
    sampled = list(values)
    rest = [name for name in exact if name not in values]
    # A vector on which a scalar depends is drawn whole; the others go block by block.
    whole = {
        g for name in rest if not exact.variables[name].dims for g in exact.variables[name].given
    }
    vectors = [name for name in rest if exact.variables[name].dims and name not in whole]
    values = exact.complete(values, [name for name in rest if name not in vectors], rng, shape)
    posterior = exact.dataset(values | draw_effects(exact, values, vectors, rng, shape))
    posterior.attrs.update(sampled_by_nuts=" ".join(sampled), drawn_conditionally=" ".join(rest))
    counters = {dim: posterior[dim] for dim in DIMS}
    groups = {
        "posterior": posterior,
        "sample_stats": xr.Dataset({k: (DIMS, v) for k, v in trace.statistics.items()}, counters),
    }
    if any(extras):
        observed = model.observed
        groups["observed_data"] = observed.to_dataset()

    def by_row(array: np.ndarray) -> xr.Dataset:
        return xr.Dataset(
            {observed.name: (DIMS + observed.dims, array)}, {**counters, **observed.coords}
        )

    if extras.log_likelihood or extras.posterior_predictive:
        likelihood = model.likelihood({name: posterior[name].to_numpy() for name in exact})
    if extras.log_likelihood:
        groups["log_likelihood"] = by_row(likelihood.logpdf(observed.to_numpy()))
    if extras.posterior_predictive:
        groups["posterior_predictive"] = by_row(likelihood.sample(rng, shape + observed.shape))
    return xr.DataTree.from_dict(groups)


def from_prior(model: Any, draws: int, rng: np.random.Generator) -> xr.DataTree:
    """Forward draws of a PyMC model, as the groups "prior" and "prior_predictive"."""
    import pymc as pm

    groups = {
        "prior": model.free_RVs + model.deterministics,
        "prior_predictive": model.observed_RVs,
    }
    variables = [variable for group in groups.values() for variable in group]
    drawn = dict(zip(variables, pm.draw(variables, draws, random_seed=rng), strict=True))

    def labelled(variable: Any) -> xr.DataArray:
        dims = model.named_vars_to_dims.get(variable.name, ())
        values = drawn[variable][(None,) * (1 if draws > 1 else 2)]
        array = xr.DataArray(values, dims=(*DIMS, *dims))
        return array.assign_coords(
            {dim: list(model.coords.get(dim) or range(size)) for dim, size in array.sizes.items()}
        )

    return xr.DataTree.from_dict(
        {name: xr.Dataset({v.name: labelled(v) for v in group}) for name, group in groups.items()}
    )
