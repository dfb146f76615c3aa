"""From what NUTS sampled to a DataTree that ArviZ accepts."""

import shlex

import numpy as np
import xarray as xr

from veribayes.analytic.marginal import MAX_VALUES
from veribayes.analytic.posterior import Posterior
from veribayes.errors import InputError
from veribayes.models.forms import Form
from veribayes.models.sampling.effects import draw_effects
from veribayes.models.sampling.groups import DIMS
from veribayes.models.sampling.runs import Settings, Trace

MAX_DRAWS = 10_000_000  # in all chains


def check_request(form: Form, settings: Settings, rows: int) -> None:
    """Refuse, before any sampling, what cannot be done or would not fit in memory.

    `rows` counts the observations for which draws are wanted too.
    """
    sampled = sum(len(labels) for dim, labels in form.coords.items() if dim != "row")
    widest = max(sampled, rows)
    if widest * settings.chains * settings.draws > MAX_VALUES:
        raise InputError(
            f"{settings.chains * settings.draws:,} draws of {widest:,} values exceed the limit of "
            f"{MAX_VALUES:,}. Ask for fewer draws, or for the reduced form and no extra groups."
        )


def assemble(
    exact: Posterior, form: Form, trace: Trace, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """The groups "posterior" and "sample_stats"."""
    shape = trace.statistics["lp"].shape
    drawn = form.variables(trace.values)
    values = {name: drawn[name] for name in exact if name in drawn}
    sampled = list(values)
    rest = [name for name in exact if name not in values]
    # A vector on which a scalar depends is drawn whole, as is one of a dependent group; the
    # others go block by block.
    scalars = [name for name in rest if not exact.variables[name].dims]
    whole = {given for name in scalars for given in exact.variables[name].given}
    whole.update(name for name in rest if exact.joint_of(name))
    vectors = [name for name in rest if name not in scalars and name not in whole]
    values = exact.complete(values, [name for name in rest if name not in vectors], rng, shape)
    posterior = exact.dataset(values | draw_effects(exact, values, vectors, rng, shape))
    posterior.attrs.update(
        sampled_by_nuts=shlex.join(sampled), drawn_conditionally=shlex.join(rest)
    )
    posterior.attrs["sampler"] = trace.sampler
    counters = {dim: posterior[dim] for dim in DIMS}
    return {
        "posterior": posterior,
        "sample_stats": xr.Dataset({k: (DIMS, v) for k, v in trace.statistics.items()}, counters),
    }
