"""Running NUTS on a form, with nutpie or with PyMC's own sampler."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pyarrow
from nutpie import _lib
from nutpie.sample import CompiledModel

from veribayes.arrays import Array
from veribayes.models.forms import Form
from veribayes.models.sampling.density import LogDensity
from veribayes.progress import progress

# ArviZ's name for each statistic, and nutpie's.
STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}


class Settings(NamedTuple):
    chains: int
    draws: int
    tune: int
    target_accept: float
    seed: int


class Trace(NamedTuple):
    """Arrays by chain and draw."""

    values: dict[str, Array]
    statistics: dict[str, Array]
    gradients: int = 0  # evaluations in all, warm-up included, where counted


def run_nutpie(form: Form, settings: Settings) -> Trace:
    density = LogDensity(form)
    steps = settings.chains * (settings.tune + settings.draws)
    with progress("Sampling", steps) as advance:
        counted = 0

        def count(chains: list[Any]) -> None:
            nonlocal counted
            finished = sum(chain.finished_draws for chain in chains)
            advance(finished - counted)
            counted = finished

        # In the background, since nutpie otherwise answers Ctrl-C with a shortened trace.
        running = nutpie.sample(
            _Target(dims=None, density=density),
            **settings._asdict(),
            progress_bar=False,
            progress_callback=count,
            return_raw_trace=True,
            blocking=False,
        )
        try:
            values, statistics = running.wait().get_arrow_trace()
        except KeyboardInterrupt:
            running.cancel()
            raise

    def kept(batches: list[Any], name: str) -> list[Any]:
        return [pyarrow.array(batch.column(name))[settings.tune :] for batch in batches]

    expanded = np.stack([chain.flatten() for chain in kept(values, "values")])
    return Trace(
        density.named(expanded.reshape(settings.chains, settings.draws, -1)),
        {ours: np.stack(kept(statistics, theirs)) for ours, theirs in STATISTICS.items()},
        sum(int(np.asarray(chain.column("n_steps")).sum()) for chain in statistics),
    )


def run_pymc(form: Form, settings: Settings) -> Trace:
    import pymc as pm

    model, _ = form.with_inputs()
    with progress("Sampling", settings.chains * (settings.tune + settings.draws)) as advance:
        trace = pm.sample(
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=1,
            target_accept=settings.target_accept,
            random_seed=settings.seed,
            nuts_sampler="pymc",
            model=model,
            quiet=True,
            compute_convergence_checks=False,
            callback=lambda trace, draw: advance(1),
        )
    return Trace(
        {name: array.to_numpy() for name, array in trace.posterior.items()},
        {name: trace.sample_stats[name].to_numpy() for name in STATISTICS},
    )


SAMPLERS = {"nutpie": run_nutpie, "pymc": run_pymc}


@dataclass(frozen=True)
class _Target(CompiledModel):  # type: ignore[misc]
    """A log density as nutpie takes it: C functions, which it calls without Python's lock."""

    dims: None
    density: LogDensity

    @property
    def n_dim(self) -> int:
        return self.density.dimension

    def _make_sampler(self, settings: Any, _: Any, cores: int, *reporting: Any) -> Any:
        density, size = self.density, self.density.expanded_size
        lengths = {"value": size}
        model = _lib.PyMcModel(
            _lib.LogpFunc(density.address, density.density_data.ctypes.data, density),
            _lib.ExpandFunc(
                self.n_dim, size, density.address, density.expansion_data.ctypes.data, density
            ),
            _lib.PyVariable.new_variables(
                ["values"], ["float64"], [(size,)], lengths, {"values": ("value",)}
            ),
            self.n_dim,
            lengths,
            {},
            lambda seed: np.random.default_rng(seed).uniform(-1, 1, self.n_dim),
            None,
        )
        return _lib.PySampler.from_pymc(settings, cores, model, *reporting)
