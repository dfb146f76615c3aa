"""Other people's samplers in the shape that `suite` takes, each at its own default settings.

All warm up for as many steps as they keep. Those that need starting points get `Target.starts`.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.progress import without_pymc_log
from veribayes.validation.draws.arrays import Draws
from veribayes.validation.samplers.target import Target

if TYPE_CHECKING:
    import pymc as pm

type Generator = np.random.Generator
type Jax = Any  # an array, a key or a state of JAX, which is an optional extra
type JaxChain = Callable[[Callable[[Jax], Jax], Jax, Jax, int], tuple[Jax, Jax]]

EMCEE_THINNING, EMCEE_KEPT = 5, 32


@dataclass(frozen=True)
class Run:
    """Draws with their cost, for a sampler that knows it better than the suite can measure.

    Left at zero, `gradients` is the number of calls of `Target.logp_and_grad`, and `seconds` is
    the time of the whole call. The adapters give seconds without compiling.
    """

    draws: Draws | Array
    gradients: int = 0
    seconds: float = 0.0


def adapter(name: str) -> Callable[[Target, int, int, Generator], Run]:
    """The sampler called `name`, to pass to `suite` or to wrap."""
    function = ADAPTERS[inputs.choice("sampler", name, ADAPTERS)]
    if name in ("numpyro", "blackjax", "emcee") and find_spec(name) is None:
        raise InputError(f"{name} is not installed. Run: pip install {name}")
    return function


def _nutpie(target: Target, draws: int, chains: int, rng: Generator) -> Run:
    from veribayes.models.sampling.nuts import run_nutpie
    from veribayes.models.sampling.runs import Settings

    target.logp(np.zeros(target.dimension))  # compiles
    started = time.perf_counter()
    trace = run_nutpie(target.form, Settings(chains, draws, draws, 0.8, _seed(rng)))
    seconds = time.perf_counter() - started
    return Run(target.form.variables(trace.values), trace.gradients, seconds)


def _pymc(step: str | None, target: Target, draws: int, chains: int, rng: Generator) -> Run:
    import pymc as pm

    clocks: list[list[float]] = [[] for _ in range(chains)]
    with target.to_pymc(), _quiet():
        trace = pm.sample(
            draws,
            tune=draws,
            chains=chains,
            cores=1,
            step=step and getattr(pm, step)(),
            nuts_sampler="pymc",
            random_seed=_seed(rng),
            discard_tuned_samples=False,
            compute_convergence_checks=False,
            quiet=True,
            callback=lambda trace, draw: clocks[draw.chain].append(time.perf_counter()),
        )
    steps = [trace[group].get("n_steps", 0) for group in ("warmup_sample_stats", "sample_stats")]
    seconds = sum(clock[-1] - clock[0] for clock in clocks)  # a chain's first step compiles
    return Run(trace, sum(int(np.sum(n)) for n in steps), seconds)


def _advi(target: Target, draws: int, chains: int, rng: Generator) -> Run:
    """One mean-field fit of 10,000 steps, and independent draws from it."""
    import pymc as pm

    clock: list[float] = []
    with target.to_pymc() as model, _quiet():
        fitted = pm.fit(
            random_seed=_seed(rng),
            progressbar=False,
            callbacks=[lambda *_: clock.append(time.perf_counter())],
        )
        centre, width = fitted.mean.eval(), fitted.std.eval()
    places = [fitted.ordering[variable.name][1] for variable in model.value_vars]
    positions = rng.normal(centre, width, (chains, draws, target.dimension))
    return Run(
        np.concatenate([positions[..., at] for at in places], -1), len(clock), clock[-1] - clock[0]
    )


def _emcee(target: Target, draws: int, chains: int, rng: Generator) -> Run:
    """One ensemble, thinned. Its walkers are the chains, as in ArviZ."""
    import emcee

    walkers = max(2 * target.dimension + 2, 4 * chains)
    ensemble = emcee.EnsembleSampler(walkers, target.dimension, target.logp)
    random_state = np.random.RandomState(_seed(rng)).get_state()
    state = emcee.State(target.starts(walkers, rng), random_state=random_state)
    steps = ensemble.sample(state, iterations=2 * draws, thin_by=EMCEE_THINNING, store=False)
    with _quiet():
        path = [step.coords[:EMCEE_KEPT].copy() for step in steps]
    return Run(np.stack(path[draws:], axis=1))


def _jax(chain: JaxChain, target: Target, draws: int, chains: int, rng: Generator) -> Run:
    """Run `chain(logp, start, key, draws)`, which returns positions and its gradient count."""
    import jax
    from pymc.sampling.jax import get_jaxified_logp

    with _quiet():
        model = target.form.to_pymc()
        logp_of_parts = get_jaxified_logp(model)
        starts = target.starts(chains, rng)
        keys = jax.random.split(jax.random.key(_seed(rng)), chains)

        def logp(position: Jax) -> Jax:
            return logp_of_parts(_split(model, position))

        run = jax.jit(lambda start, key: chain(logp, start, key, draws))
        compiled = run.lower(starts[0], keys[0]).compile()
    started = time.perf_counter()
    positions, gradients = zip(*jax.device_get(list(map(compiled, starts, keys))), strict=True)
    return Run(np.array(positions), int(sum(gradients)), time.perf_counter() - started)


def _numpyro_chain(logp: Callable[[Jax], Jax], start: Jax, key: Jax, draws: int) -> tuple[Jax, Jax]:
    import jax
    from numpyro.infer import NUTS

    kernel = NUTS(potential_fn=lambda position: -logp(position))

    def step(state: Jax, _: None) -> Jax:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.num_steps)

    _, (positions, steps) = jax.lax.scan(step, kernel.init(key, draws, start), length=2 * draws)
    return positions[draws:], steps.sum()


def _blackjax_chain(
    logp: Callable[[Jax], Jax], start: Jax, key: Jax, draws: int
) -> tuple[Jax, Jax]:
    import blackjax
    import jax

    first, second = jax.random.split(key)
    adaptation = blackjax.window_adaptation(blackjax.nuts, logp)
    (state, tuned), warm_up = adaptation.run(first, start, draws)
    kernel = blackjax.nuts(logp, **tuned)

    def step(state: Jax, key: Jax) -> Jax:
        state, info = kernel.step(key, state)
        return state, (state.position, info.num_integration_steps)

    _, (positions, steps) = jax.lax.scan(step, state, jax.random.split(second, draws))
    return positions, steps.sum() + warm_up.info.num_integration_steps.sum()


def _split(model: "pm.Model", position: Array) -> list[Array]:
    """A flat position, as the values of a PyMC model."""
    dims = [model.named_vars_to_dims.get(variable.name, ()) for variable in model.free_RVs]
    shapes = [[len(model.coords[dim]) for dim in names] for names in dims]
    ends = pairwise(accumulate(map(math.prod, shapes), initial=0))
    return [
        position[start:stop].reshape(shape)
        for (start, stop), shape in zip(ends, shapes, strict=True)
    ]


def _seed(rng: Generator) -> int:
    return int(rng.integers(2**31))


@contextmanager
def _quiet() -> Iterator[None]:
    """Overflows and advice are routine on hard targets; the verdict says what came of them."""
    with without_pymc_log(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


ADAPTERS: dict[str, Callable[[Target, int, int, Generator], Run]] = {
    "nutpie": _nutpie,
    "pymc-nuts": partial(_pymc, None),
    "pymc-metropolis": partial(_pymc, "Metropolis"),
    "pymc-slice": partial(_pymc, "Slice"),
    "pymc-advi": _advi,
    "numpyro": partial(_jax, _numpyro_chain),
    "blackjax": partial(_jax, _blackjax_chain),
    "emcee": _emcee,
}
