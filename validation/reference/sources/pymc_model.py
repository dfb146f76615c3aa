"""A PyMC model as a `Problem`. The model is only read, and its data are copied as they stand."""

import math
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pymc.initial_point import make_initial_point_expression
from pymc.logprob import transforms
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import replace_rng_nodes, rvs_in_graph
from pytensor.compile import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Constant, graph_replace, rewrite_graph
from pytensor.graph.traversal import graph_inputs

from veribayes.analytic.distributions import Shape
from veribayes.analytic.importance.target import NoReferenceError, Obstacle
from veribayes.analytic.numerics.links import IDENTITY, LOG, LOGIT
from veribayes.arrays import Array, Tensor
from veribayes.display.words import in_a_row
from veribayes.errors import InputError
from veribayes.validation.reference.problem import MOST_DERIVED, Part, Problem, labels_for, ranges
from veribayes.validation.reference.sources.compiled import Compiled

PRIOR_DRAWS, JITTERED = 16, 8
_UNCOMPILED = pytensor.compile.Mode(linker="py", optimizer="fast_compile")
LINKS = {
    transforms.LogTransform: LOG,
    transforms.LogOddsTransform: LOGIT,
    transforms.SimplexTransform: LOGIT,
}


@dataclass(frozen=True)
class Shown:
    """A free variable that draws hold as `scale` times itself plus `shift`, under `name`."""

    name: str
    scale: Tensor = 1.0
    shift: Tensor = 0.0


def pymc_problem(
    model: pm.Model,
    rng: np.random.Generator,
    shown: dict[str, Shown] | None = None,
    hidden: Collection[str] = (),
) -> Problem:
    """`shown` is by the free variables' names, and `hidden` lists deterministics to leave out."""
    _require_supported(model)
    with pytensor.config.change_flags(cxx=""):  # nothing here is worth a C compiler's time
        return _problem(model, rng, shown or {}, hidden)


def _problem(
    model: pm.Model, rng: np.random.Generator, shown: dict[str, Shown], hidden: Collection[str]
) -> Problem:
    rvs = model.free_RVs
    value_vars = [model.rvs_to_values[rv] for rv in rvs]
    names = [shown[rv.name].name if rv.name in shown else rv.name for rv in rvs]
    deterministics = [d for d in model.deterministics if d.name not in {*hidden, *names}]
    # A deterministic of a variable that is not in the posterior has no one value.
    deterministics = [
        d for d in deterministics if not rvs_in_graph(model.replace_rvs_by_values([d]))
    ]
    first = _initial_values(model, "support_point", rng)()
    shapes = _shapes(model, rvs + deterministics, value_vars, first)
    derived = [d for d in deterministics if 0 < math.prod(shapes[d]) <= MOST_DERIVED]
    groups = ranges([value.size for value in first])
    dimension, size = sum(map(len, groups)), sum(math.prod(shapes[rv]) for rv in rvs)

    def part(variable: Tensor, name: str, coordinates: Array | None = None) -> Part:
        dims = model.named_vars_to_dims.get(variable.name, ())
        link = LINKS.get(type(model.rvs_to_transforms.get(variable)), IDENTITY)
        labels = labels_for(name, shapes[variable], dims, model.coords)
        return Part(name, labels, IDENTITY if variable.name in shown else link, coordinates)

    def of_position(outputs: list[Tensor], width: int, is_hot: bool = False) -> Compiled:
        position, pieces = _pieces(value_vars, [value.shape for value in first])
        return Compiled(position, _vector(outputs, pieces), width, is_hot)

    def of_values(outputs: list[Tensor], width: int) -> Compiled:
        values, pieces = _pieces(rvs, [shapes[rv] for rv in rvs])
        pieces |= {
            rv: rv.type.filter_variable(model.rvs_to_values[rv].astype(rv.dtype))
            for rv in model.observed_RVs
        }
        for rv in (rv for rv in rvs if rv.name in shown):
            how = shown[rv.name]
            (own,) = _replaced([(pieces[rv] - how.shift) / how.scale], pieces)
            pieces[rv] = rv.type.filter_variable(own.astype(rv.dtype))
        return Compiled(values, _vector(outputs, pieces), width)

    log_density = _log_density(model)
    gradient = _gradient(log_density, value_vars)
    with_gradient = None
    if gradient:
        with_gradient = of_position([log_density, *gradient], dimension + 1, is_hot=True)
    public = [
        rv * shown[rv.name].scale + shown[rv.name].shift if rv.name in shown else rv for rv in rvs
    ]
    is_flat = list(map(_is_flat, rvs))
    lengths = list(map(len, groups))
    data = [v for v in graph_inputs(_frozen([log_density])) if isinstance(v, Constant)]
    return Problem(
        free=[part(*each) for each in zip(rvs, names, groups, strict=True) if len(each[2])],
        derived=[part(d, d.name) for d in derived],
        with_gradient=with_gradient,
        log_density=of_position([log_density], 1, is_hot=True),
        constrain=of_position(model.replace_rvs_by_values(public), size),
        unconstrain=of_values([_unconstrained(model, rv) for rv in rvs], dimension),
        derive=of_values(derived or rvs, sum(math.prod(shapes[d]) for d in derived or rvs)),
        starts=_starts(model, first, rng),
        groups=[group for group in groups if len(group)],
        unbounded=np.repeat([model.rvs_to_transforms[rv] is None for rv in rvs], lengths),
        improper=np.repeat(is_flat, lengths),
        is_surely_proper=not any(is_flat) and not model.potentials,
        has_evidence=not any(is_flat) and all(_keeps_its_prior(model, rv) for rv in rvs),
        is_thread_safe=True,
        work=dimension + sum(np.size(constant.data) for constant in data),
    )


def _require_supported(model: pm.Model) -> None:
    if not model.free_RVs:
        raise InputError("The model has no free variables, and so no posterior.")
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise NoReferenceError(
            Obstacle.UNSUPPORTED,
            f"the model has discrete variables ({in_a_row(discrete)}); sum them out of the density",
        )
    if any(rv.dtype != "float64" for rv in model.free_RVs):
        raise NoReferenceError(
            Obstacle.UNSUPPORTED, "the model is in single precision; build it with floatX=float64"
        )


def _log_density(model: pm.Model) -> Tensor:
    log_density = model.logp()
    if rvs_in_graph(log_density):
        raise NoReferenceError(
            Obstacle.UNSUPPORTED, "the log density is random, as with minibatches or a simulator"
        )
    for rv in model.free_RVs:
        if isinstance(model.rvs_to_transforms[rv], transforms.CircularTransform):
            is_first_turn = pt.all(abs(model.rvs_to_values[rv]) <= np.pi)
            log_density += pt.switch(is_first_turn, 0.0, -np.inf)
    return rewrite_graph(log_density, include=["canonicalize", "stabilize"])


def _gradient(log_density: Tensor, value_vars: list[Tensor]) -> list[Tensor] | None:
    try:
        return list(pt.grad(log_density, value_vars, disconnected_inputs="ignore"))
    except (NotImplementedError, NullTypeGradError):
        return None


def _is_flat(rv: Tensor) -> bool:
    return isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)


def _unconstrained(model: pm.Model, rv: Tensor) -> Tensor:
    transform = model.rvs_to_transforms[rv]
    return rv if transform is None else transform.forward(rv, *rv.owner.inputs)


def _keeps_its_prior(model: pm.Model, rv: Tensor) -> bool:
    """Another transform than the default, such as an ordering, cuts the prior off unnormalised."""
    transform = model.rvs_to_transforms[rv]
    return transform is None or type(transform) is type(_default_transform(rv.owner.op, rv))


def _pieces(
    variables: list[Tensor], shapes: Sequence[Shape]
) -> tuple[Tensor, dict[Tensor, Tensor]]:
    """A vector, and the piece of it that stands for each variable."""
    vector, pieces, start = pt.dvector("vector"), {}, 0
    for variable, shape in zip(variables, shapes, strict=True):
        stop = start + math.prod(shape)
        piece = vector[start:stop].reshape(shape) if shape else vector[start]
        pieces[variable], start = variable.type.filter_variable(piece), stop
    return vector, pieces


def _replaced(outputs: list[Tensor], pieces: dict[Tensor, Tensor]) -> list[Tensor]:
    return list(graph_replace(outputs, pieces, strict=False))


def _vector(outputs: list[Tensor], pieces: dict[Tensor, Tensor]) -> Tensor:
    flat = pt.concatenate([pt.as_tensor(output).ravel().astype("float64") for output in outputs])
    return _frozen(_replaced([flat], pieces))[0]


def _frozen(outputs: list[Tensor]) -> list[Tensor]:
    """With the present values of `pm.Data` and of the dimensions' lengths as constants."""
    shared = [v for v in graph_inputs(outputs) if isinstance(v, SharedVariable)]
    constants = {v: v.type.make_constant(v.get_value()) for v in shared if hasattr(v.type, "dtype")}
    return _replaced(outputs, constants)


def _shapes(
    model: pm.Model, variables: list[Tensor], value_vars: list[Tensor], values: list[Array]
) -> dict[Tensor, Shape]:
    outputs = [pt.as_tensor(v).shape for v in model.replace_rvs_by_values(variables)]
    function = pytensor.function(value_vars, outputs, mode=_UNCOMPILED, on_unused_input="ignore")
    return {v: tuple(map(int, s)) for v, s in zip(variables, function(*values), strict=True)}


def _initial_values(
    model: pm.Model, strategy: str, rng: np.random.Generator
) -> Callable[[], list[Array]]:
    """A function that gives each variable's unconstrained start."""
    flat = filter(_is_flat, model.free_RVs)
    chosen = model.rvs_to_initial_values if strategy == "support_point" else {}
    outputs = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=dict.fromkeys(flat, "support_point") | chosen,
        default_strategy=strategy,
        return_transformed=True,
    )
    function: Callable[[], list[Array]] = compile_graph(
        [], replace_rng_nodes(outputs), mode=_UNCOMPILED, random_seed=int(rng.integers(2**32))
    )
    return function


def _starts(model: pm.Model, first: list[Array], rng: np.random.Generator) -> Array:
    """PyMC's own starting point jittered, then that point itself, then draws of the prior."""

    def position(values: list[Array]) -> Array:
        return np.concatenate([value.ravel() for value in values])

    ordinary = np.nan_to_num(position(first), posinf=0, neginf=0)
    jitter = rng.uniform(-1, 1, (JITTERED, len(ordinary))) * np.linspace(0.1, 3, JITTERED)[:, None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            draw = _initial_values(model, "prior", rng)
            drawn = [position(draw()) for _ in range(PRIOR_DRAWS)]
        except (NotImplementedError, ValueError, RuntimeError):  # a prior that cannot be drawn
            drawn = []
    starts = np.vstack([ordinary + jitter, ordinary, *drawn])
    return np.asarray(starts[np.isfinite(starts).all(axis=1)])
