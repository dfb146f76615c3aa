"""nutpie's NUTS on our own machine code, without Python's lock. nutpie's private side."""

from dataclasses import dataclass

import numpy as np
import nutpie
import pyarrow
from nutpie import _lib
from nutpie.sample import CompiledModel

from veribayes.models.compiling.density import LogDensity
from veribayes.models.forms import Form
from veribayes.models.sampling.runs import STATISTICS, Settings, Trace
from veribayes.progress import progress


def run(form: Form, settings: Settings) -> Trace:
    density = LogDensity(form)
    steps = settings.chains * (settings.tune + settings.draws)
    with progress("Sampling", steps) as advance:
        counted = 0

        def count(chains: list[nutpie.ChainProgress]) -> None:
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

    def kept(batches: list[pyarrow.RecordBatch], name: str) -> list[pyarrow.Array]:
        return [pyarrow.array(batch.column(name))[settings.tune :] for batch in batches]

    expanded = np.stack([chain.flatten() for chain in kept(values, "values")])
    return Trace(
        density.named(expanded.reshape(settings.chains, settings.draws, -1)),
        {ours: np.stack(kept(statistics, theirs)) for ours, theirs in STATISTICS.items()},
        sum(int(np.asarray(chain.column("n_steps")).sum()) for chain in statistics),
    )


@dataclass(frozen=True)
class _Target(CompiledModel):  # type: ignore[misc]
    """A log density as nutpie takes it: C functions, which it calls without Python's lock."""

    dims: None
    density: LogDensity

    @property
    def n_dim(self) -> int:
        return self.density.dimension

    def _make_sampler(self, settings: object, _: object, cores: int, *reporting: object) -> object:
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
