"""The main job: sample a model, diagnose the draws, and check them against the exact posterior."""

import inspect
import warnings
from typing import Any

import numpy as np
import xarray as xr

from veribayes import inputs
from veribayes.errors import InputError, ValidationWarning
from veribayes.models.base import Model
from veribayes.validation.checking.retesting import retest
from veribayes.workflow.fit.diagnostics import Diagnostics
from veribayes.workflow.fit.sampled_fit import Fit
from veribayes.workflow.fit.unchecked_fit import NoReference, UncheckedFit

FALSE_ALARM = 0.001
CAREFUL = 0.95  # NUTS' target acceptance rate in a retest


def fit(model: Model, *, seed: int | None = None, draws: int = 1000, **options: Any) -> Fit:
    """Sample a model with NUTS, run ArviZ's diagnostics, and check against the exact posterior.

    If the verdict is not pass, sampling is repeated, up to twice, with smaller steps and four times
    the draws. A right fit then fails at most once in 1,000. A final verdict other than pass warns.
    Data with no exact posterior are sampled once, and their verdict is inconclusive.

    Parameters
    ----------
    seed
        Without one, a fresh one is chosen and recorded.
    draws, **options
        As for `model.sample`.

    Examples
    --------
    >>> from veribayes import models
    >>> fit(models.Proportion(7, 20), seed=1).verdict
    'pass'
    """
    result = quiet_fit(model, seed=seed, draws=draws, **options)
    if not result.validation.passed:
        warnings.warn(" ".join(result.advice()), ValidationWarning, stacklevel=2)
    return result


def quiet_fit(model: Model, *, seed: int | None, draws: int = 1000, **options: Any) -> Fit:
    """`fit`, without the warning."""
    if isinstance(model, type) and issubclass(model, Model):
        raise InputError(f"Give the model its data first: fit(models.{model.__name__}(...)).")
    if not isinstance(model, Model):
        raise InputError(f"fit takes a model from veribayes.models, not a {type(model).__name__}.")
    valid = inspect.signature(model.sample).parameters
    if unknown := [name for name in options if name not in valid]:
        raise InputError(f"fit has no option {unknown[0]!r}. Its options are {', '.join(valid)}.")
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    rng, draws = inputs.generator(seed), inputs.whole("draws", draws, 10)

    def sample(count: int) -> xr.DataTree:
        retested: dict[str, Any] = {"target_accept": CAREFUL} if count > draws else {}
        return model.sample(count, seed=rng, **retested | options)

    if model.without_exact:
        drawn = sample(draws)
        report = NoReference.of(drawn, model.without_exact)
        return UncheckedFit(model, drawn, report, Diagnostics.of(drawn, None), seed)
    outcome = retest(sample, model.exact(), draws=draws, false_alarm=FALSE_ALARM)
    diagnostics = Diagnostics.of(outcome.draws, model.exact())
    return Fit(model, outcome.draws, outcome.report, diagnostics, seed)
