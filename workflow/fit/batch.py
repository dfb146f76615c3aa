"""Many fits at once: one for each metric or segment."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import pandas as pd

from veribayes import inputs
from veribayes.display.blocks import Block, Table, spread_of
from veribayes.display.result import Result
from veribayes.display.words import counted, in_a_row
from veribayes.errors import InputError, ValidationWarning
from veribayes.models.base import Model
from veribayes.parallel import map_tasks
from veribayes.validation.checking.report import Verdict, worst_verdict
from veribayes.workflow.fit.fitting import FitOptions, quiet_fit
from veribayes.workflow.fit.result import Fit

MAX_FITS = 10_000
NAMED = 20
EXPLAINED = 3


def fit_many[Name: Hashable](
    models: Mapping[Name, Model] | Sequence[Model],
    *,
    executor: Executor | None = None,
    seed: int | None = None,
    **options: Unpack[FitOptions],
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
        passed = f"{counts[Verdict.PASS]:,} of {self.title} passed the check of their draws."
        return f"{passed} These did not: {in_a_row(others, NAMED)}." if others else passed

    @property
    def doubts(self) -> list[str]:
        """Which fits' data contradict their models, and what becomes of their answers."""
        doubted = {
            name: fit.headline.doubt for name, fit in self.fits.items() if fit.headline.doubt
        }
        if not doubted:
            return []
        first = (
            f"In {len(doubted):,} of {counted(len(self), 'fit')} the data contradict the model: "
            f"{in_a_row(list(doubted), NAMED)}."
        )
        explained = [f"{name}: {doubt}" for name, doubt in doubted.items()]
        return [first, *explained[:EXPLAINED]]

    def summary(self) -> pd.DataFrame:
        """The fits' summaries one below the other, with each one's name and verdict."""
        tables = [
            _named(name, fit.summary(), verdict=str(fit.verdict)) for name, fit in self.fits.items()
        ]
        return pd.concat(tables, ignore_index=True)

    @property
    def title(self) -> str:
        return counted(len(self), "fit")

    def blocks(self) -> list[Block]:
        answers = [_answer_rows(name, fit) for name, fit in self.fits.items()]
        rows = pd.concat(answers, ignore_index=True)
        if rows["label"].isna().all():
            rows = rows.drop(columns="label")
        caption = "Each fit's answer, with 95% intervals"
        table = [Table(caption, rows, spread_of(rows))] if len(rows) else []
        if self.verdict == Verdict.PASS:
            return [*self.doubts, self.conclusion, *table]
        return [self.conclusion, *self.doubts, *table]

    def main_table(self) -> pd.DataFrame:
        return self.summary()

    def to_dict(self) -> dict[str, object]:
        return {"verdict": self.verdict, "doubts": self.doubts, "fits": self.fits}


def _fit_one(task: tuple[Model, int], **options: Unpack[FitOptions]) -> Fit:
    model, seed = task
    result = quiet_fit(model, seed=seed, **options)
    _ = result.headline  # kept with the fit, so that the worker does this work too
    return result


def _answer_rows(name: Hashable, fit: Fit) -> pd.DataFrame:
    """The estimates that a fit leads with: no rows, if it gives no answer."""
    leading = (list(fit.model.subjects()) or fit.model.vectors()) if fit.headline.source else []
    estimates = fit.headline.estimates[["variable", "label", "median", "lower", "upper"]]
    return _named(name, estimates[estimates["variable"].isin(leading)])


def _named(name: Hashable, rows: pd.DataFrame, **more: str) -> pd.DataFrame:
    """The rows, after a column with the name of their fit and any `more`."""
    return pd.DataFrame({"fit": [name] * len(rows), **more}, rows.index).join(rows)
