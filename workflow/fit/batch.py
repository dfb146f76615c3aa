"""Many fits at once: one for each metric or segment."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from veribayes import inputs
from veribayes.analytic.marginal import summary_table
from veribayes.display.result import Block, Result
from veribayes.errors import InputError, ValidationWarning
from veribayes.models.base import Model
from veribayes.parallel import map_tasks
from veribayes.validation.checking.report import Verdict, worst_verdict
from veribayes.workflow.fit.fitting import quiet_fit
from veribayes.workflow.fit.result import Fit

MAX_FITS = 10_000


def fit_many(
    models: Mapping[Any, Model] | Sequence[Model],
    *,
    executor: Executor | None = None,
    seed: int | None = None,
    **options: Any,
) -> "Fits":
    """`fit` each of several models, here or on an executor.

    Parameters
    ----------
    models
        By name, or in a list.
    executor
        Such as `ProcessPoolExecutor()` or a Dask client's `get_executor()`. Each fit has its own
        seed, derived from `seed`, so the results do not depend on it.
    **options
        As for `fit`.

    Examples
    --------
    >>> from veribayes import datasets, models
    >>> star = datasets.load("star_kindergarten")
    >>> metrics = {m: models.TreatmentEffect(star[m], star["small"]) for m in ("math", "reading")}
    >>> fits = fit_many(metrics, seed=1)
    >>> fits.verdict, round(fits["math"].exact["delta"].mean(), 1)
    ('pass', 8.1)
    """
    if not isinstance(models, Mapping | Sequence):
        raise InputError("fit_many takes a dict or a list of models. For one model, use fit.")
    named = dict(models if isinstance(models, Mapping) else enumerate(models))
    inputs.whole("The number of models", len(named), 1, MAX_FITS)
    for name, model in named.items():
        if not isinstance(model, Model):
            raise InputError(f"{name!r} must be a model, but is a {type(model).__name__}.")
    seeds = inputs.generator(seed).integers(2**31, size=len(named)).tolist()
    tasks = zip(named.values(), seeds, strict=True)
    done = map_tasks(partial(_fit_one, **options), tasks, executor, "Fitting")
    fits = Fits(dict(zip(named, done, strict=True)))
    if fits.verdict != Verdict.PASS:
        warnings.warn(fits.conclusion, ValidationWarning, stacklevel=2)
    return fits


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Result):
    """`fits[name]` is one model's `Fit`."""

    fits: dict[Hashable, Fit]

    def __getitem__(self, name: Hashable) -> Fit:
        return self.fits[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    @property
    def verdict(self) -> Verdict:
        """The worst of the verdicts."""
        return worst_verdict(fit.verdict for fit in self.fits.values() if fit.verdict)

    @property
    def conclusion(self) -> str:
        counts = Counter(fit.verdict for fit in self.fits.values())
        others = [
            f"{name} ({fit.verdict})" for name, fit in self.fits.items() if not fit.validation
        ]
        passed = f"{counts[Verdict.PASS]:,} of {len(self):,} fits passed the check of their draws."
        return f"{passed} These did not: {', '.join(others[:20])}." if others else passed

    def summary(self) -> pd.DataFrame:
        """The fits' summaries one below the other, with each one's name and verdict."""
        tables = [
            pd.DataFrame({"fit": [name] * len(table), "verdict": str(fit.verdict)}).join(table)
            for name, fit in self.fits.items()
            for table in [fit.summary()]
        ]
        return pd.concat(tables, ignore_index=True)

    @property
    def title(self) -> str:
        return f"{len(self):,} fits"

    def blocks(self) -> list[Block]:
        summary = self.summary().loc[:, :"upper"]
        scalars = summary[summary["label"].isna()]
        return [self.conclusion, summary_table(scalars if len(scalars) else summary)]

    def main_table(self) -> pd.DataFrame:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "fits": self.fits}


def _fit_one(task: tuple[Model, int], **options: Any) -> Fit:
    model, seed = task
    result = quiet_fit(model, seed=seed, **options)
    result.summary()  # kept with the fit, so that the worker does this work too
    return result
