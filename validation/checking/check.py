"""Do these draws come from this distribution?"""

import math
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from typing import TypedDict

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from veribayes import inputs
from veribayes.analytic.importance.target import NoReferenceError
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array, Seed
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.validation.checking import findings
from veribayes.validation.checking.battery import Battery, run_battery
from veribayes.validation.checking.features import LOCATION, LOWER, TAIL, TAIL_SD, UPPER
from veribayes.validation.checking.pairs import choose_pairs
from veribayes.validation.checking.report import Report, Verdict
from veribayes.validation.draws.arrays import Arrays, Draws, named_arrays
from veribayes.validation.reference.kinds import is_model
from veribayes.validation.scoring.matched import Matched, Scores
from veribayes.validation.scoring.matching import Reference, match
from veribayes.validation.scoring.uniforms import jitter


class CheckOptions(TypedDict, total=False):
    """The options of `check` that a retest hands on."""

    tolerance: float
    variables: Collection[str] | None
    independent: bool
    pairs: Collection[tuple[str, str]]
    max_elements: int | None
    seconds: float
    seed: Seed
    executor: Executor | None


def check(
    draws: Draws,
    reference: object,
    *,
    alpha: float = 0.01,
    tolerance: float = 0.2,
    variables: Collection[str] | None = None,
    independent: bool = False,
    pairs: Collection[tuple[str, str]] = (),
    max_elements: int | None = None,
    seconds: float = 60.0,
    seed: Seed = 0,
    executor: Executor | None = None,
) -> Report:
    """Test whether autocorrelated draws come from a reference distribution.

    The verdict is fail if they do not, pass if every error is shown to be below `tolerance`, and
    otherwise inconclusive. A sampler that mixes badly cannot pass on wide error bars.

    Parameters
    ----------
    draws
        A DataTree or Dataset; a dict of arrays shaped (chain, draw, ...), or (draw,) for one
        chain; a data frame with chain and draw columns; or the path of a netCDF or CSV file, or a
        list of paths such as CmdStan's.
    reference
        A PyMC model, a Bambi model or a `LogDensity`, for which a reference is built; if none can
        be certified, the verdict is inconclusive. Or one of `veribayes.models`, a posterior such
        as `model.exact()`, or a dict by name of SciPy distributions or CDFs.
        A CDF with further parameters is conditional on the variables that they name, as in
        `{"y": lambda y, x: norm.cdf(y, loc=x)}`.
        Every element of every variable that both sides hold is checked. If the draws lack any,
        the report's first line says so, and the report is not true.
    alpha
        How often right draws may be called a fail.
    tolerance
        The error, in posterior sds, that a pass must rule out.
    variables
        Check only these, and accept a pass that leaves out the rest.
    independent
        Says that a dict's distributions make up the joint one: they are independent, or each is
        conditional on all that it depends on among those before it. Dependence is then tested too.
    pairs
        Elements whose dependence to test as closely as that of neighbours, such as
        `[("mu", "theta[3]")]`. All other pairs share a smaller part of `alpha`.
    max_elements
        Of a vector that an exact posterior gives conditionally, such as the groups of a
        hierarchical model, check at most so many elements, evenly spaced.
    seconds, seed, executor
        For building a reference, as in `reference_for`.

    Examples
    --------
    >>> from scipy import stats
    >>> x = np.random.default_rng(1).gamma(3, size=(4, 1000))
    >>> check({"x": x}, {"x": stats.gamma(3)}).verdict
    'pass'
    >>> check({"x": x}, {"x": stats.gamma(3.3)}).findings
    ('x: the draws are too low by 0.21 sd',)
    """
    alpha, tolerance = inputs.fraction("alpha", alpha), inputs.positive("tolerance", tolerance)
    limit = None if max_elements is None else inputs.whole("max_elements", max_elements, 1)
    arrays = named_arrays(draws)
    if isinstance(reference, Model) and reference.without_exact:
        reference = reference.for_reference()
    try:
        if is_model(reference):
            from veribayes.validation.reference.building import reference_of  # loads numba

            # Bambi marks its own DataTree, which the reference needs to know.
            whole = draws if isinstance(draws, xr.DataTree | xr.Dataset) else arrays
            reference = reference_of(
                reference, whole, seconds=seconds, seed=seed, executor=executor
            )
        resolved = _resolved(reference, arrays)
    except NoReferenceError as error:
        return Report.without_reference(arrays, str(error))
    matched, coverage = match(arrays, resolved, variables, independent, limit)
    scores = Scores.joined([variable.scores for variable in matched])
    impossible = _replace_impossible(scores.z)
    sizes = np.array([len(variable.labels) for variable in matched])
    battery = run_battery(
        scores,
        np.repeat(1 / (len(sizes) * sizes), sizes),
        np.repeat([variable.independent for variable in matched], sizes),
        choose_pairs(scores.z, matched, resolved, pairs),
    )
    table = _table(matched, scores.z, battery, impossible)
    p_value = 0.0 if impossible.any() else battery.p_value
    absent = [name for name in coverage.lacking if name in coverage.unchecked]
    found = findings.misspellings(absent, set(arrays) - set(resolved))
    if p_value <= alpha:
        verdict = Verdict.FAIL
        faults = findings.faults(battery, table, scores.z, alpha)
        found = findings.impossible_draws(matched) + faults + found
    else:
        found += findings.reservations(battery, table, scores, tolerance)
        verdict = Verdict.INCONCLUSIVE if found else Verdict.PASS
    posterior = resolved if isinstance(resolved, Posterior) else None
    return Report(
        verdict=verdict,
        p_value=p_value,
        bound=math.inf if impossible.any() else battery.bound,
        findings=tuple(found),
        table=table,
        elements=coverage.elements,
        unchecked=coverage.unchecked,
        joint=len(battery.pairs.columns) > 0,
        chains=scores.z.shape[1],
        draws=scores.z.shape[2],
        alpha=alpha,
        tolerance=tolerance,
        lacking=coverage.lacking,
        comparison=findings.comparison(matched, table, alpha) if p_value <= alpha else None,
        reference_error=float(scores.error.max()),
        reference_method=posterior.method if posterior and not posterior.is_exact else "",
        matched=matched,
        reference=posterior,
    )


def _resolved(reference: object, arrays: Arrays) -> Reference:
    """The posterior, or the distributions by name, that `reference` stands for."""
    if hasattr(reference, "exact"):  # a model, a fit or a target
        reference = reference.exact() if callable(reference.exact) else reference.exact
    if isinstance(reference, Posterior | Mapping):
        return reference
    if len(arrays) != 1:
        hint = " Give a log density as LogDensity(function, shapes)." if callable(reference) else ""
        raise InputError(
            "reference must be a model, a posterior such as model.exact(), or a dict of "
            f"distributions or CDFs by name, not a {type(reference).__name__}.{hint}"
        )
    return dict.fromkeys(arrays, reference)


def _replace_impossible(z: Array) -> Array:
    """Put noise in the place of scores that are NaN, and mark the columns that had any."""
    impossible = np.isnan(z.sum(axis=(1, 2)))
    for column in np.flatnonzero(impossible):
        noise = special.ndtri(jitter(z[column], int(column)))
        z[column] = np.where(np.isnan(z[column]), noise, z[column])
    return np.asarray(impossible)


def _table(
    matched: Sequence[Matched], z: Array, battery: Battery, impossible: Array
) -> pd.DataFrame:
    means = battery.columns
    rows = [(m.name, label, m.given) for m in matched for label in m.labels]
    variable, label, given = (pd.Series(column, dtype=object) for column in zip(*rows, strict=True))
    return pd.DataFrame(
        {
            "variable": variable,
            "label": label,
            "given": given,
            "shift": z.mean(axis=(1, 2), dtype=float),
            "shift_se": means.se[:, LOCATION],
            "spread": [float(column.std()) for column in z],
            "lower_tail": (TAIL + TAIL_SD * means.mean[:, LOWER]).round(6).clip(0, 1) + 0.0,
            "upper_tail": (TAIL + TAIL_SD * means.mean[:, UPPER]).round(6).clip(0, 1) + 0.0,
            "ess": z[0].size / means.slowness,
            "bound": np.where(impossible, np.inf, means.bound.max(axis=1)),
            "p_value": np.where(impossible, 0, np.minimum(battery.column_p.min(axis=1), 1)),
        }
    )
