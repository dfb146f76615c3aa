"""Simulation-based calibration: a test of a model and its sampler that needs no exact posterior."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs
from veribayes.analytic.marginal import element_name
from veribayes.arrays import Array, Seed
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.models.base import Model
from veribayes.parallel import map_tasks
from veribayes.validation.calibration.simulators import (
    LOG_LIKELIHOOD,
    Sampler,
    Simulator,
    simulator,
)
from veribayes.validation.checking.check import check
from veribayes.validation.checking.features import MANY_CHAINS, column_means
from veribayes.validation.checking.report import Verdict, worst_first
from veribayes.validation.scoring.uniforms import normal_scores

if TYPE_CHECKING:
    import pymc as pm

BATCH = 25  # simulations in a task
MOST_ELEMENTS = 10  # of each variable
FEWEST_DRAWS = 20  # ranks among fewer independent draws hide a fault behind their own noise


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    """What `calibrate` found.

    Attributes
    ----------
    p_value, bound, findings
        As in a `Report`.
    ranks
        For each simulation and quantity, the share of the posterior below the true value. These
        are uniform if all is well.
    table
        For each quantity, the posteriors' `shift` in their own sds, their `width` as a ratio to
        the right one, and the `coverage` of their 95% intervals.
    """

    verdict: Verdict
    p_value: float
    bound: float
    findings: tuple[str, ...]
    ranks: pd.DataFrame
    table: pd.DataFrame

    def __bool__(self) -> bool:
        return self.verdict == Verdict.PASS

    @property
    def title(self) -> str:
        return f"Simulation-based calibration: {self.verdict}"

    def blocks(self) -> list[Block]:
        conclusion = {
            Verdict.PASS: f"are calibrated: on average, any error is below {self.bound:.2g} sd",
            Verdict.FAIL: f"are not calibrated (p-value {max(self.p_value, 1e-300):.2g})",
            Verdict.INCONCLUSIVE: "cannot be shown right or wrong",
        }[self.verdict]
        return [
            f"The posteriors of {len(self.ranks):,} simulated data sets {conclusion}.",
            *(f"- {finding}" for finding in self.findings),
            Table(
                "Shift in sds, width as a ratio, and coverage of 95% intervals", self.table.round(3)
            ),
        ]

    def to_dict(self) -> dict[str, object]:
        content = {name: value for name, value in vars(self).items() if name != "ranks"}
        return content | {"simulations": len(self.ranks)}

    def plot(self) -> Plot:
        """The error of the ranks' distribution function, for up to six of the worst quantities."""
        from veribayes.validation.calibration.plots import plot_ranks

        worst = worst_first(self.table).head(6)
        return plot_ranks(self.title, self.ranks[worst.sort_index()["quantity"]], len(self.table))


def calibrate(
    model: "Model | pm.Model",
    simulations: int = 1000,
    *,
    sample: Sampler | None = None,
    draws: int = 500,
    alpha: float = 0.01,
    tolerance: float = 0.2,
    seed: Seed = None,
    executor: Executor | None = None,
) -> Calibration:
    """Draw parameters from the prior and data from them, fit, and see where the truth ranks.

    The log likelihood is ranked too: without it, a sampler that ignores the data would pass.

    Parameters
    ----------
    model
        One of `veribayes.models`, or a PyMC model, with proper priors. Its data give only the
        design. It is compiled once in each process.
    simulations
        A pass at the default tolerance takes about 1,000.
    sample
        For one of `veribayes.models`, a function `(model, draws, seed)` that returns named draws.
        By default, one chain of `model.sample`.
    alpha, tolerance
        As for `check`.
    executor
        Runs the simulations in parallel, with the same results.

    Examples
    --------
    >>> from veribayes import models
    >>> def too_sure(model, draws, seed):
    ...     twice = models.Proportion(2 * model.successes, 2 * model.trials)
    ...     return twice.exact().sample(draws, seed)
    >>> calibrate(models.Proportion(7, 20), 200, sample=too_sure, seed=1).findings[0]
    'theta: the posteriors are ...% too narrow'
    """
    count = inputs.whole("simulations", simulations, MANY_CHAINS, 1e6)
    draws = inputs.whole("draws", draws, FEWEST_DRAWS, 1e6)
    alpha, tolerance = inputs.fraction("alpha", alpha), inputs.positive("tolerance", tolerance)
    rng, fitter = inputs.generator(seed), simulator(model, sample)
    truths, data = fitter.simulate(count, rng)
    parts = [slice(start, start + BATCH) for start in range(0, count, BATCH)]
    tasks = [
        _Batch(fitter, _rows(truths, part), _rows(data, part), draws, stream)
        for part, stream in zip(parts, rng.spawn(len(parts)), strict=True)
    ]
    batches = map_tasks(_Batch.ranks, tasks, executor, "Simulating and fitting")
    ranks, kept = zip(*(row for batch in batches for row in batch), strict=True)
    return _judge(pd.DataFrame(ranks), float(np.median(kept)), alpha, tolerance)


def _rows(arrays: Mapping[str, Array], index: int | slice) -> dict[str, Array]:
    return {name: values[index] for name, values in arrays.items()}


@dataclass(frozen=True)
class _Batch:
    fitter: Simulator
    truths: Mapping[str, Array]
    data: Mapping[str, Array]
    draws: int
    rng: np.random.Generator

    def ranks(self) -> list[tuple[dict[str, float], int]]:
        count = len(next(iter(self.data.values())))
        return [self._rank(_rows(self.truths, k), _rows(self.data, k)) for k in range(count)]

    def _rank(
        self, truth: Mapping[str, Array], data: Mapping[str, Array]
    ) -> tuple[dict[str, float], int]:
        """The truth's rank in each quantity, and the number of draws that it was ranked among."""
        seed = int(self.rng.integers(2**31))
        drawn, log_likelihood = self.fitter.fit(data, truth, self.draws, seed)
        true = {name: np.asarray(value)[None, None] for name, value in truth.items()}
        names, columns = _quantities({**drawn, LOG_LIKELIHOOD: log_likelihood(drawn)})
        _, targets = _quantities(true | {LOG_LIKELIHOOD: log_likelihood(true)})
        kept = columns[..., :: _thinning(columns, self.rng)]
        below, ties = (kept < targets).sum(axis=(1, 2)), (kept == targets).sum(axis=(1, 2))
        ranks = (below + (ties + 1) * self.rng.random(len(names))) / (kept[0].size + 1)
        ranks[np.isnan(columns).any(axis=(1, 2))] = np.nan
        return dict(zip(names, ranks, strict=True)), kept[0].size


def _quantities(values: Mapping[str, Array]) -> tuple[list[str], Array]:
    """The names of the elements to rank, and their values by element, chain and draw."""
    names, columns = [], []
    for name, array in values.items():
        flat = array.reshape(*array.shape[:2], -1)
        for k in np.unique(np.linspace(0, flat.shape[-1] - 1, MOST_ELEMENTS).astype(int)):
            names.append(element_name(name, k if array.ndim > 2 else None))
            columns.append(flat[..., k])
    return names, np.array(columns)


def _thinning(columns: Array, rng: np.random.Generator) -> int:
    """Ranks are uniform only among independent draws."""
    scores = normal_scores(columns.reshape(len(columns), -1), rng).reshape(columns.shape)
    tau = column_means(scores).slowness.max()
    return int(np.ceil(min(tau, columns.shape[-1])))


def _judge(ranks: pd.DataFrame, kept: float, alpha: float, tolerance: float) -> Calibration:
    # The simulations are independent: each is a chain of one draw.
    draws = {name: xr.DataArray(ranks[[name]].to_numpy(), dims=["chain", "draw"]) for name in ranks}
    report = check(draws, dict.fromkeys(ranks, np.asarray), alpha=alpha, tolerance=tolerance)
    table = pd.DataFrame(
        {
            "quantity": list(ranks),
            "shift": -report.table["shift"],
            "width": 1 / report.table["spread"],
            "coverage": ((ranks - 0.5).abs() < 0.475).mean().to_numpy(),
            "bound": report.table["bound"],
            "p_value": report.table["p_value"],
        }
    )
    verdict, findings = report.verdict, []
    if verdict == Verdict.FAIL:
        broken = ranks.isna().sum()
        findings = [f"{name}: {n:,} fits have NaN draws" for name, n in broken[broken > 0].items()]
        failing = table[table["p_value"] <= max(alpha, table["p_value"].min())]
        if not findings:
            findings = [_fault(row, ranks[row["quantity"]]) for _, row in failing.head().iterrows()]
    elif kept < FEWEST_DRAWS:
        verdict = Verdict.INCONCLUSIVE
        findings = [f"a typical fit has only {kept:.0f} independent draws; run more draws"]
    elif verdict == Verdict.INCONCLUSIVE:
        findings = [f"an error of {report.bound:.2f} sd cannot be ruled out; run more simulations"]
    return Calibration(verdict, report.p_value, report.bound, tuple(findings), ranks, table)


def _fault(row: pd.Series, ranks: pd.Series) -> str:
    stretch, clear = abs(row["width"] - 1), 3 / np.sqrt(len(ranks))
    if abs(row["shift"]) > max(stretch, clear):
        fault = f"too {'high' if row['shift'] > 0 else 'low'} by {abs(row['shift']):.2g} sd"
    elif stretch > clear:
        fault = f"{stretch:.0%} too {'wide' if row['width'] > 1 else 'narrow'}"
    else:
        fault = (
            f"the wrong shape: the truth is in their lowest 1% in {(ranks < 0.01).mean():.1%} of "
            f"the simulations, and in their highest 1% in {(ranks > 0.99).mean():.1%}"
        )
    return f"{row['quantity']}: the posteriors are {fault}"
