"""The main job: sample a model, diagnose the draws, and check them against the exact posterior."""

import inspect
import warnings
from concurrent.futures import Executor
from dataclasses import replace
from typing import Literal, TypedDict, Unpack

import numpy as np
import xarray as xr

from veribayes import inputs
from veribayes.analytic.posterior import Posterior
from veribayes.errors import InputError, InputWarning, ValidationWarning
from veribayes.models.base import FormName, Model
from veribayes.validation.checking.report import Report, Verdict, worst_verdict
from veribayes.validation.checking.retesting import retest
from veribayes.validation.reference.kinds import is_bambi, is_pymc
from veribayes.workflow.fit import printout
from veribayes.workflow.fit.densities import DensityComparison, compare_densities
from veribayes.workflow.fit.diagnostics import Diagnostics
from veribayes.workflow.fit.own_model import OwnModel
from veribayes.workflow.fit.result import Fit
from veribayes.workflow.fit.sampling import Sampling

FALSE_ALARM = 0.001
LONG = 100  # elements of a vector
CAREFUL = 0.95  # NUTS' target acceptance rate in a retest


class SampleOptions(TypedDict, total=False):
    """The options that a fit hands on to `Model.sample`."""

    chains: int
    tune: int
    form: FormName
    sampler: Literal["nutpie", "pymc"]
    target_accept: float | None
    log_likelihood: bool
    posterior_predictive: bool
    prior_predictive: bool


class FitOptions(SampleOptions, total=False):
    """The options that `fit_many` and `meta` hand on to `fit`."""

    draws: int
    seconds: float


def fit(
    model: object,
    *,
    seed: int | None = None,
    draws: int = 1000,
    seconds: float = 60.0,
    executor: Executor | None = None,
    **options: Unpack[SampleOptions],
) -> Fit:
    """Sample a model with NUTS, run ArviZ's diagnostics, and check against the exact posterior.

    If the verdict is not pass, sampling is repeated, up to twice, with smaller steps and four times
    the draws. A right fit then fails at most once in 1,000. A final verdict other than pass warns.
    The exact posterior is tested in its turn, against the density of the row-level PyMC model.
    A model with no exact posterior is checked against a reference from `validation.reference_for`.
    If none can be certified, it is sampled once, and the verdict is inconclusive.

    Parameters
    ----------
    model
        One of `veribayes.models`, or your own PyMC or Bambi model.
    seed
        Without one, a fresh one is chosen and recorded.
    draws, **options
        As for `model.sample`. A model of your own takes `chains`, `tune` and `target_accept`.
    seconds, executor
        For building a reference.

    Examples
    --------
    >>> from veribayes import models
    >>> fit(models.Proportion(7, 20), seed=1).verdict
    'pass'
    """
    result = quiet_fit(model, seed=seed, draws=draws, seconds=seconds, executor=executor, **options)
    if result.sampling and result.verdict != Verdict.PASS:
        warnings.warn(printout.verdict(result, result.sampling), ValidationWarning, stacklevel=2)
    return result


def suited(model: Model) -> Model:
    """The model that suits the data, with a warning if it is not the one that was given."""
    other = model.suited()
    if other is not model:
        message = f"{type(model).__name__} does not suit these data. In its place: {other.about}."
        warnings.warn(InputWarning(message), stacklevel=4)
    return other


def quiet_fit(
    model: object,
    *,
    seed: int | None,
    draws: int = 1000,
    seconds: float = 60.0,
    executor: Executor | None = None,
    **options: Unpack[SampleOptions],
) -> Fit:
    """`fit`, without the warning about its verdict."""
    if isinstance(model, type) and issubclass(model, Model):
        raise InputError(f"Give the model its data first: fit(models.{model.__name__}(...)).")
    if is_pymc(model) or is_bambi(model):
        model = OwnModel.of(model)
    if not isinstance(model, Model):
        raise InputError(
            "fit takes a model from veribayes.models, a PyMC model or a Bambi model, not a "
            f"{type(model).__name__}."
        )
    model = suited(model)
    valid = inspect.signature(model.sample).parameters
    if unknown := [name for name in options if name not in valid]:
        raise InputError(f"fit has no option {unknown[0]!r}. Its options are {', '.join(valid)}.")
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    rng, draws = inputs.generator(seed), inputs.whole("draws", draws, 10)

    def sample(count: int) -> xr.DataTree:
        retested: SampleOptions = {"target_accept": CAREFUL} if count > draws else {}
        return model.sample(count, seed=rng, **retested | options)

    if model.without_exact:
        outcome = retest(
            sample,
            model,
            draws=draws,
            false_alarm=FALSE_ALARM,
            seconds=inputs.positive("seconds", seconds),
            executor=executor,
        )
        diagnostics = Diagnostics.of(outcome.draws, None)
        sampling = Sampling(outcome.draws, outcome.report, diagnostics, seed)
        return Fit(model, sampling, reference=outcome.report.reference)
    exact = model.exact()
    checked = _worth_checking(exact) if options.get("form") != "joint" else None
    outcome = retest(sample, exact, draws=draws, false_alarm=FALSE_ALARM, variables=checked)
    densities = compare_densities(model.form("joint"), exact, rng) if model.has_joint_form else None
    report = outcome.report
    if densities and not densities.agree:
        report = _overruled(report, densities)
    diagnostics = Diagnostics.of(outcome.draws, exact)
    return Fit(model, Sampling(outcome.draws, report, diagnostics, seed, densities))


def _worth_checking(exact: Posterior) -> list[str]:
    """All but the long vectors that are drawn from the exact conditionals themselves.

    Testing those draws against the conditionals would take long and show little. It is the
    comparison of the densities that covers them.
    """
    return [name for name, v in exact.variables.items() if not v.given or v.size <= LONG]


def _overruled(report: Report, densities: DensityComparison) -> Report:
    """Whatever the draws show, the verdict is no pass if the densities do not agree."""
    if densities.points < 2:
        verdict, finding = Verdict.INCONCLUSIVE, "the PyMC model has no finite density at its draws"
    else:
        verdict = Verdict.FAIL
        finding = (
            "the exact posterior is not that of the PyMC model: the gap between their log "
            f"densities varies by {densities.gap:.2g}, and should be constant"
        )
    verdict = worst_verdict([verdict, report.verdict])
    return replace(report, verdict=verdict, findings=(finding, *report.findings))
