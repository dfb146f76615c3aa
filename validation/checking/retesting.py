"""Checks of a sampler that can be run again."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import xarray as xr

from veribayes import inputs
from veribayes.analytic.marginal import MAX_VALUES
from veribayes.errors import InputError
from veribayes.validation.checking.check import CheckOptions, check
from veribayes.validation.checking.report import Report, Verdict
from veribayes.validation.draws.arrays import Draws, named_arrays

GROWTH = 4
MAX_RUNS = 6


@dataclass(frozen=True)
class Retest[T]:
    """The last run's draws, and the report on them."""

    draws: T
    report: Report


def retest[T](
    sample: Callable[[int], T],
    reference: object,
    *,
    draws: int = 1000,
    false_alarm: float = 0.001,
    runs: int = 3,
    **options: Unpack[CheckOptions],
) -> Retest[T]:
    """Sample and check; until the verdict is pass, sample again with four times the draws.

    A fail stands only if two runs in a row fail, or if the last run fails at half of
    `false_alarm`. Retests are rare for a right sampler, and make a wrong one fail more surely.

    Parameters
    ----------
    sample
        Takes the number of draws per chain and returns draws that `check` accepts. Each call must
        use fresh random numbers.
    reference, **options
        As for `check`.
    draws
        Per chain, in the first run.
    false_alarm
        How often a right sampler may end in a fail, over all runs together.
    runs
        The most runs to make. There is none of more than 500 million values, and none after
        it turns out that there is no reference.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> rng = np.random.default_rng(1)
    >>> outcome = retest(lambda n: {"x": rng.normal(size=(4, n))}, {"x": stats.norm()}, draws=20)
    >>> outcome.report.verdict, outcome.report.earlier[0]
    ('pass', (20, 'inconclusive'))
    """
    if not callable(sample):
        raise InputError(
            "sample must be a function from a number of draws to fresh draws. "
            "For draws that are already made, use check."
        )
    if "alpha" in options:  # which is not among `CheckOptions`
        raise InputError("A retest has no alpha: pass false_alarm, the rate over all its runs.")
    draws, runs = inputs.whole("draws", draws, 1), inputs.whole("runs", runs, 1, MAX_RUNS)
    false_alarm = inputs.fraction("false_alarm", false_alarm)
    # Each of at most five pairs of runs fails twice with a tenth of the rate.
    suspicion = math.sqrt(false_alarm / 10)
    earlier: list[tuple[int, Verdict]] = []
    while True:
        suspected = bool(earlier) and earlier[-1][1] == Verdict.FAIL
        drawn = sample(draws * GROWTH ** len(earlier))
        too_large = GROWTH * _size(drawn, options.get("variables")) > MAX_VALUES
        last = too_large or len(earlier) + 1 == runs
        alpha = false_alarm / 2 if last and not suspected else suspicion
        fresh: CheckOptions = {"seed": len(earlier)}  # a reference's error must not come back
        report = check(drawn, reference, alpha=alpha, **(fresh | options))
        confirmed = suspected and report.verdict == Verdict.FAIL
        if report.passed or confirmed or last or not report.checked:
            return Retest(drawn, replace(report, earlier=tuple(earlier)))
        earlier.append((report.draws, report.verdict))
        del drawn, report  # the next run is larger, and needs the memory


def _size(drawn: Draws, variables: Collection[str] | None) -> int:
    """How many values a run holds for the check, or in a group such as the log likelihood."""
    arrays = named_arrays(drawn)
    checked = [array for name, array in arrays.items() if variables is None or name in variables]
    sizes = [sum(array.size for array in checked if isinstance(array, np.ndarray | xr.DataArray))]
    if isinstance(drawn, xr.DataTree):
        groups = (group for name, group in drawn.children.items() if name != "posterior")
        sizes += [a.size for group in groups for a in group.data_vars.values() if "draw" in a.dims]
    return max(sizes)


def assert_matches(
    sample: Callable[[int], Draws] | Draws,
    reference: object,
    *,
    draws: int = 1000,
    false_alarm: float = 0.001,
    runs: int = 3,
    alpha: float | None = None,
    **options: Unpack[CheckOptions],
) -> Report:
    """Raise an `AssertionError`, with the whole report, unless a sampler passes.

    The pass must cover the whole reference, unless `variables` names the part that matters.

    Parameters
    ----------
    sample
        A function from the number of draws per chain to fresh draws, which gets the `retest`. Draws
        that are already made are checked once, at the same false-alarm rate.
    reference, draws, false_alarm, runs, **options
        As for `retest`. By default a right sampler fails at most one time in 1,000.
    alpha
        For draws that are already made, `check`'s name for `false_alarm`.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> rng = np.random.default_rng(1)
    >>> assert_matches(lambda n: {"x": rng.normal(0, 1.1, (4, n))}, {"x": stats.norm()})
    Traceback (most recent call last):
    AssertionError: Check of the draws: fail
    ...
    """
    __tracebackhide__ = True  # pytest points at the caller
    rate = false_alarm if alpha is None else alpha
    if callable(sample):
        outcome = retest(sample, reference, draws=draws, false_alarm=rate, runs=runs, **options)
        report = outcome.report
    else:
        report = check(sample, reference, alpha=rate, **options)
    if not report:
        raise AssertionError(repr(report))
    return report
