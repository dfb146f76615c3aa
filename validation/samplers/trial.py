"""Running a sampler on the suite."""

import time
import traceback
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr

from veribayes import inputs
from veribayes.arrays import Seed
from veribayes.display.words import in_a_row
from veribayes.errors import InputError
from veribayes.parallel import map_tasks
from veribayes.validation.checking.report import Report, Verdict
from veribayes.validation.checking.retesting import MAX_RUNS, retest
from veribayes.validation.draws.arrays import Arrays, Draws, named_arrays
from veribayes.validation.samplers import catalogue
from veribayes.validation.samplers.adapters import Run, adapter
from veribayes.validation.samplers.scorecard import Score, Scorecard
from veribayes.validation.samplers.target import Target

type Sampler = Callable[[Target, int, int, np.random.Generator], Draws | Run]

KEPT_VALUES = 1_000_000  # a report on more draws than this is kept without them


def suite(
    sampler: Sampler | str,
    targets: Iterable[str | Target] | str | Target | None = None,
    *,
    draws: int = 1000,
    chains: int = 4,
    runs: int = 2,
    false_alarm: float = 0.001,
    seed: Seed = None,
    executor: Executor | None = None,
) -> Scorecard:
    """Run a sampler on posteriors whose exact answers are known, and judge each run.

    Parameters
    ----------
    sampler
        The name of an adapter: "nutpie", "pymc-nuts", "pymc-metropolis", "pymc-slice",
        "pymc-advi", "numpyro", "blackjax" or "emcee". Or a function `(target, draws, chains, rng)`
        that warms up and returns positions shaped (chains, draws, target.dimension), or named
        draws such as a DataTree, or either in a `Run`.
    targets
        Names from `targets()`, grades ("easy", "medium", "hard"), traits (such as "funnel") or
        `Target` objects. By default, all.
    runs, false_alarm
        For each target, as in `retest`: one that does not pass gets four times the draws.
    executor
        Runs the targets in parallel. Processes need a sampler that can be pickled.

    Examples
    --------
    >>> def exact_draws(target, draws, chains, rng):
    ...     return target.exact.sample(draws, rng, chains=chains)
    >>> suite(exact_draws, ["coin", "no-successes"], seed=1).verdict
    'pass'
    """
    function = adapter(sampler) if isinstance(sampler, str) else sampler
    if not callable(function):
        raise InputError(f"sampler must be a function or a name, not a {type(sampler).__name__}.")
    trial = _Trial(
        function,
        inputs.whole("draws", draws, 1, 1e6),
        inputs.whole("chains", chains, 1, 1e4),
        inputs.whole("runs", runs, 1, MAX_RUNS),
        inputs.fraction("false_alarm", false_alarm),
        int(inputs.generator(seed).integers(2**63)),
    )
    name = sampler if isinstance(sampler, str) else getattr(sampler, "__name__", "the sampler")
    scores = map_tasks(trial.score, select(targets), executor, f"Trying {name}")
    return Scorecard(name, {score.target: score for score in scores})


def select(wanted: Iterable[str | Target] | str | Target | None) -> list[Target]:
    """The targets that names, grades and traits stand for."""
    known = catalogue.targets()
    chosen: dict[str, Target] = {}
    wanted = known if wanted is None else wanted
    for item in [wanted] if isinstance(wanted, str | Target) else wanted:
        if isinstance(item, Target):
            chosen[item.name] = item
        elif found := {n: t for n, t in known.items() if item in (n, t.grade, *t.traits)}:
            chosen |= found
        else:
            words = dict.fromkeys(w for t in known.values() for w in (t.grade, *t.traits))
            raise InputError(
                f"There is no target {item!r}. Choose a grade or a trait ({', '.join(words)}), "
                f"or a name: {', '.join(known)}."
            )
    if not chosen:
        raise InputError("targets is empty: there is nothing to try the sampler on.")
    return list(chosen.values())


class _SamplerError(Exception):
    """The sampler raised the error that is this one's cause."""


@dataclass(frozen=True)
class _Trial:
    sampler: Sampler
    draws: int
    chains: int
    runs: int
    false_alarm: float
    seed: int

    def score(self, target: Target) -> Score:
        # Seeded by name, so that a target gives the same result alone as among others.
        rng = np.random.default_rng([self.seed, *target.name.encode()])
        score = partial(Score, target.name, target.grade, target.dimension)
        costs: list[Run] = []

        def sample(draws: int) -> Draws:
            run = self._run(target, draws, rng)
            costs.append(replace(run, draws=None))
            return run.draws

        try:
            report = retest(
                sample, target.exact, draws=self.draws, runs=self.runs, false_alarm=self.false_alarm
            ).report
        except _SamplerError as failure:
            cause = failure.__cause__
            first_line = str(cause).strip().partition("\n")[0]
            finding = f"the sampler raised {type(cause).__name__}: {first_line}"
            return score(Verdict.FAIL, (finding,), error="".join(traceback.format_exception(cause)))
        ess = _smallest_ess(report)
        if len(report.table) * report.chains * report.draws > KEPT_VALUES:
            report = replace(report, matched=())
        return score(
            report.verdict, report.findings, report, ess, costs[-1].seconds, costs[-1].gradients
        )

    def _run(self, target: Target, draws: int, rng: np.random.Generator) -> Run:
        counted, started = target.gradients, time.perf_counter() - target.compile_seconds
        try:
            returned = self.sampler(target, draws, self.chains, rng)
        except InputError:
            raise
        except Exception as error:
            raise _SamplerError from error
        seconds = time.perf_counter() - target.compile_seconds - started
        run = returned if isinstance(returned, Run) else Run(returned)
        gradients = run.gradients or target.gradients - counted
        return Run(_named(target, run.draws), gradients, run.seconds or seconds)


def _named(target: Target, draws: Draws) -> Arrays:
    if not isinstance(draws, Mapping | xr.DataTree) and not hasattr(draws, "columns"):
        positions = np.asarray(draws)
        if positions.ndim != 3:
            raise InputError(
                "The sampler must return named draws, or positions shaped (chains, draws, "
                f"{target.dimension}), but returned a {type(draws).__name__} "
                f"shaped {positions.shape}."
            )
        return target.constrain(positions)
    arrays = named_arrays(draws)
    if absent := [name for name in target.exact.free if name not in arrays]:
        raise InputError(f"The sampler's draws of {target.name} lack {in_a_row(absent)}.")
    return arrays


def _smallest_ess(report: Report) -> float:
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        sizes = [
            array_stats.ess(m.sample.elements(m.columns), chain_axis=0, draw_axis=1).min()
            for m in report.matched
        ]
    return float(np.min(sizes))
