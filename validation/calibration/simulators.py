"""Models as calibration needs them: simulate data from the prior, and fit to such data."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

import numpy as np
import xarray as xr

from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.validation.draws.arrays import Draws, as_sample, named_arrays

if TYPE_CHECKING:
    import pymc as pm
    from nutpie.compile_pymc import CompiledPyMCModel

type Values = Mapping[str, Array]
type Fitted = tuple[Values, Callable[[Values], Array]]
type Sampler = Callable[[Model, int, int], Draws]  # takes the draws and a seed too

LOG_LIKELIHOOD = "log likelihood"
TUNE = 400
_ONE_AT_A_TIME = threading.Lock()  # PyTensor's compiler and functions are not for threads


class Simulator(Protocol):
    def simulate(self, count: int, rng: np.random.Generator) -> tuple[Values, Values]:
        """Parameters and data, each with the simulations on its first axis."""

    def fit(self, data: Values, like: Values, draws: int, seed: int) -> Fitted:
        """Draws of the variables in `like`, and the data's log likelihood as their function."""


def simulator(model: "Model | pm.Model", sample: Sampler | None) -> Simulator:
    if isinstance(model, Model):
        if model.observed_name in model.column_kinds():
            return _Ours(model, sample or _one_chain)
        model = model.to_pymc()  # which keeps the priors that other outcomes would rescale

    import cloudpickle
    import pymc as pm

    if not isinstance(model, pm.Model):
        raise InputError(
            f"model must be one of veribayes.models or a PyMC model, not a {type(model).__name__}."
        )
    if sample is not None:
        raise InputError("A PyMC model or a regression is sampled by nutpie. Leave out sample.")
    if not model.observed_RVs or not model.free_RVs:
        raise InputError("The model needs both an observed variable and one to infer.")
    if model.potentials:
        raise InputError(
            f"Data cannot be simulated under the Potential {model.potentials[0].name}."
        )
    if discrete := model.discrete_value_vars:
        raise InputError(f"{discrete[0].name} is discrete, which NUTS cannot sample. Sum it out.")
    return _Theirs(cloudpickle.dumps(model))


def _one_chain(model: Model, draws: int, seed: int) -> Draws:
    return model.sample(draws, chains=1, seed=seed)


@dataclass(frozen=True)
class _Ours:
    model: Model
    sample: Sampler

    def simulate(self, count: int, rng: np.random.Generator) -> tuple[Values, Values]:
        tree = self.model.sample_prior(count, rng)
        free = [variable.name for variable in self.model.to_pymc().free_RVs]
        name = self.model.observed_name
        return _first_chain(tree["prior"], free), _first_chain(tree["prior_predictive"], [name])

    def fit(self, data: Values, like: Values, draws: int, seed: int) -> Fitted:
        model = self.model.with_observed(data[self.model.observed_name])
        arrays = named_arrays(self.sample(model, draws, seed))
        if absent := [name for name in like if name not in arrays]:
            raise InputError(f"The draws that sample returns lack {', '.join(absent)}.")
        values = {
            name: np.asarray(as_sample(name, arrays[name], true.shape).values)
            for name, true in like.items()
        }

        def log_likelihood(values: Values) -> Array:
            with np.errstate(all="ignore"):
                terms = model.likelihood(dict(values)).logpdf(model.observed.to_numpy())
            return np.asarray(terms.sum(axis=-1))

        return values, log_likelihood


@dataclass(frozen=True)
class _Theirs:
    """A PyMC model, pickled so that it can travel to other processes and name its compiled code."""

    pickled: bytes

    def simulate(self, count: int, rng: np.random.Generator) -> tuple[Values, Values]:
        import cloudpickle
        import pymc as pm

        model = cloudpickle.loads(self.pickled)
        groups = model.free_RVs, model.observed_RVs
        try:
            drawn = iter(pm.draw([*groups[0], *groups[1]], count, random_seed=rng))
        except NotImplementedError as error:
            raise InputError(
                f"Calibration needs a proper prior on every variable: {error}"
            ) from None
        truths, data = ({variable.name: next(drawn) for variable in group} for group in groups)
        return truths, data

    def fit(self, data: Values, like: Values, draws: int, seed: int) -> Fitted:
        import nutpie

        data = {name: np.asarray(values, dtype=float) for name, values in data.items()}
        with _ONE_AT_A_TIME:
            compiled, names, function = _compiled(self.pickled)
            compiled = compiled.with_data(**{f"{name}_simulated": data[name] for name in data})
        options = {"chains": 1, "progress_bar": False, "save_warmup": False}
        trace = nutpie.sample(compiled, draws=draws, tune=TUNE, seed=seed, **options)

        def log_likelihood(values: Values) -> Array:
            points = zip(*(values[name][0] for name in names), strict=True)
            with _ONE_AT_A_TIME:
                return np.array([[function(*point, *data.values()) for point in points]])

        return {name: trace.posterior[name].to_numpy() for name in names}, log_likelihood


@lru_cache(maxsize=1)
def _compiled(pickled: bytes) -> tuple["CompiledPyMCModel", list[str], Callable[..., float]]:
    """The model for nutpie with its observations as inputs, its variables, and its likelihood."""
    import cloudpickle
    import nutpie
    import pymc as pm
    from pymc.model.transform.conditioning import remove_value_transforms
    from pytensor.graph import graph_replace

    model = cloudpickle.loads(pickled)
    with model:
        for observed in model.observed_RVs:
            given = model.rvs_to_values[observed].eval()
            # As floats, since PyMC would narrow counts to 32 bits.
            replacement = pm.Data(
                f"{observed.name}_simulated", given.astype(float), shape=given.shape
            )
            model.rvs_to_values[observed] = replacement.astype(observed.dtype)
    plain = remove_value_transforms(model)
    inputs = [plain[f"{observed.name}_simulated"] for observed in model.observed_RVs]
    symbols = [data.type() for data in inputs]
    log_likelihood = graph_replace(plain.observedlogp, dict(zip(inputs, symbols, strict=True)))
    names = [variable.name for variable in model.free_RVs]
    values = [plain.rvs_to_values[plain[name]] for name in names]
    function = pm.compile([*values, *symbols], log_likelihood, on_unused_input="ignore")
    return nutpie.compile_pymc_model(model), names, function


def _first_chain(group: xr.DataTree | xr.DataArray, names: list[str]) -> Values:
    return {name: group[name].to_numpy()[0] for name in names}
