"""A form's log density as a PyTensor graph of its coordinates and its numbers."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Constant, clone_replace, rewrite_graph
from pytensor.graph.traversal import io_toposort

from veribayes.arrays import Tensor
from veribayes.models.compiling.programs import Program
from veribayes.models.forms import Form, Layout
from veribayes.models.graph.coordinates import density_at

REWRITES = ["canonicalize", "stabilize", "local_remove_check_parameter"]
FLAGS = {
    "floatX": "float64",
    "cast_policy": "custom",
    "numba__fastmath": True,
    "warn_float64": "ignore",
}


class Graph(NamedTuple):
    """What NUTS needs of a form: `outputs`, of the `coordinates` and the `constants`.

    The outputs are the log density, its gradient for each coordinate, and each named value. All
    that depends on the data alone is left to `prepare`, which makes the constants from the form's
    inputs. It thus runs once, not at every gradient, and is never compiled.
    """

    coordinates: list[Tensor]
    constants: list[Tensor]
    outputs: list[Tensor]
    prepare: Program
    coordinate_layout: Layout
    value_layout: Layout


def own_settings() -> AbstractContextManager[None]:
    """PyTensor as we need it, whatever the user has set."""
    settings: AbstractContextManager[None] = pytensor.config.change_flags(**FLAGS)
    return settings


def sampling_graph(form: Form) -> Graph:
    model, inputs = _model_and_inputs(form)
    coordinates, named = model.value_vars, model.free_RVs + model.deterministics
    outputs = [model.logp(), *model.replace_rvs_by_values(named)]
    symbols, (logp, *values) = _of_symbols(inputs, outputs)
    gradient = pt.grad(logp, coordinates, disconnected_inputs="ignore")
    outputs = rewrite_graph([logp, *gradient, *values], include=REWRITES, clone=False)

    varying, constants = set(coordinates), []
    for node in io_toposort(coordinates + symbols, outputs):
        if varying.intersection(node.inputs):
            constants += [v for v in node.inputs if v not in varying]
            varying.update(node.outputs)
    constants += [output for output in outputs if output not in varying]
    constants = [v for v in dict.fromkeys(constants) if not isinstance(v, Constant)]
    layouts = _layout(model, model.free_RVs), _layout(model, named)
    prepare = Program.of(symbols, [v.squeeze() if is_one_number(v) else v for v in constants])
    return Graph(coordinates, constants, outputs, prepare, *layouts)


def is_one_number(variable: Tensor) -> bool:
    """Whether it is an array only so that it broadcasts. Such a one is prepared as a scalar."""
    return variable.ndim > 0 and all(variable.broadcastable)


def stated_program(form: Form) -> tuple[Program, list[str]]:
    """The log density of a form's inputs and then its free variables, and their names."""
    model, inputs = _model_and_inputs(form)
    values = {variable: variable.type() for variable in model.free_RVs}
    symbols, outputs = _of_symbols(inputs, density_at(model, values)[:1])
    return Program.of(symbols + list(values.values()), outputs), [v.name for v in values]


def _model_and_inputs(form: Form) -> tuple[pm.Model, list[Tensor]]:
    model, numbers = form.with_inputs()
    return model, numbers + [model.dim_lengths[dim] for dim in form.coords]


def _of_symbols(inputs: list[Tensor], outputs: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """Simplified `outputs`, of symbols in place of the shared variables that hold the data."""
    symbols = [variable.type() for variable in inputs]
    replaced = clone_replace(outputs, dict(zip(inputs, symbols, strict=True)))
    return symbols, rewrite_graph(replaced, include=REWRITES, clone=False)


def _layout(model: pm.Model, variables: list[Tensor]) -> Layout:
    return {v.name: tuple(model.named_vars_to_dims.get(v.name, ())) for v in variables}
