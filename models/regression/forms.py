"""A regression's forms. No label is part of their code, so formulas of one shape share it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from veribayes.analytic.mixed.algebra import cholesky
from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.counts import cumulants
from veribayes.analytic.mixed.counts.coordinates import affordable_system, drift_of
from veribayes.analytic.mixed.counts.reference import CountEngine
from veribayes.analytic.mixed.design import Design, Priors
from veribayes.analytic.mixed.engine import Engine
from veribayes.analytic.mixed.normal import NormalEngine
from veribayes.analytic.mixed.scales import Scales
from veribayes.analytic.mixed.warp import Warp
from veribayes.arrays import Arguments, Array
from veribayes.models.forms import Form
from veribayes.models.geometry import regression as geometry
from veribayes.models.joint.regression import Group, regression
from veribayes.models.mixed import kernels
from veribayes.models.mixed.arguments import Coefficients, Spreads
from veribayes.models.reduced import regression as reduced
from veribayes.priors import Normal

BORROWED = (
    *sorted(Path(kernels.__file__).parent.glob("*.py")),
    Path(cholesky.__file__),
    Path(cumulants.__file__),
    Path(__file__),
)
FAMILIES = {
    "binomial": kernels.BINOMIAL,
    "poisson": kernels.POISSON,
    "negative-binomial": kernels.NEGATIVE_BINOMIAL,
}


def joint_form(design: Design, engine: Engine) -> Form:
    """The model as it is stated. The engine only suggests the coordinates."""
    scales, rows = engine.scales, len(design.response)
    data = {"y": design.response, "X": design.fixed, "offset": design.offset, "se": design.se}
    if design.family == "binomial":
        data["trials"] = design.sizes.astype(int)
    if design.family != "normal":
        data["y"] = design.response.astype(int)
    coords = {"row": pd.RangeIndex(rows), "coefficient": pd.Index(design.coefficients)}
    coords |= {labels.name: labels for labels in scales.labels.values() if labels is not None}
    groups = []
    names: dict[str, str] = {}
    for k, factor in enumerate(design.factors):
        generic = [f"effects_{k}_{term}" for term in range(len(factor.terms))]
        runs = np.split(generic, np.cumsum(factor.blocks)[:-1])
        groups.append(Group(f"levels_{k}", [run.tolist() for run in runs]))
        names[f"levels_{k}"] = factor.levels.name
        names.update(zip(generic, factor.effects, strict=True))
        coords[f"levels_{k}"] = factor.levels
        data |= {f"group_{k}": design.codes[k], f"Z_{k}": design.slopes[k]}
    arguments = {
        "family": design.family,
        "beta_prior": _coefficients(scales.priors),
        "noise_prior": scales.noise_prior,
        "sd_priors": _spreads(scales.priors),
        "lkj": scales.priors.correlation,
        "groups": groups,
    }
    present = {name: array for name, array in data.items() if array is not None}
    placed = Form(geometry.regression, {"groups": groups, **_frames(engine)})
    return Form(
        regression, arguments, coords, data=present, geometry=placed, names=names, borrowed=BORROWED
    )


def reduced_form(engine: Engine) -> Form:
    return _of_normal(engine) if isinstance(engine, NormalEngine) else _of_counts(engine)


def _of_normal(engine: NormalEngine) -> Form:
    density, scales = engine.density, engine.scales
    if not scales.dimension:
        mean, root = _frames(engine)["beta"]
        coords = {"coefficient": density.system.layout.labels["beta"]}
        return Form(reduced.coefficients_alone, {"mean": mean, "root": root}, coords)
    arguments: dict[str, object] = {"scales": _scale_priors(scales, engine.warp)}
    if fitted := density.interpolant:
        position = np.arange(scales.dimension)
        is_pair = position >= scales.sds.stop
        errors = np.ones(scales.dimension)
        errors[scales.sds] = fitted.errors
        arguments |= {"is_sd": (position >= scales.sds.start) & ~is_pair, "is_pair": is_pair}
        arguments["fitted"] = replace(fitted, errors=errors)
    else:
        arguments |= {"system": _arrays(density.system), "rows": float(density.system.rows)}
    return Form(
        reduced.scales_interpolated if fitted else reduced.scales_alone,
        arguments,
        {"scale": pd.RangeIndex(scales.dimension)},
        unpack=lambda values: _scale_values(scales, values),
        target_accept=_target_accept(engine),
        borrowed=BORROWED,
    )


def _of_counts(engine: CountEngine) -> Form:
    found, scales = engine.approximation, engine.scales
    system, design = affordable_system(found), found.counts.design
    counts = np.stack([design.response, found.counts.weights, found.offset])
    distinct = np.array(np.unique(design.response, return_counts=True)) if scales.noise else None
    arguments = {
        "scales": _scale_priors(scales, engine.warp) if scales.dimension else None,
        "drift": drift_of(found, scales, engine.warp) if scales.dimension else None,
        "system": [*_arrays(system), system.prior_rows],
        "rows": [FAMILIES[design.family], counts, found.fixed.T.copy(), *found.terms],
        "distinct": distinct,
    }
    return Form(
        reduced.standardised_counts,
        arguments,
        {"scale": pd.RangeIndex(scales.dimension), "unknown": pd.RangeIndex(system.pattern.size)},
        unpack=lambda values: _scale_values(scales, values) | system.named(values["unknowns"]),
        target_accept=_target_accept(engine),
        borrowed=BORROWED,
    )


def _target_accept(engine: Engine) -> float:
    """Shorter steps for a posterior with long tails and walls: few groups, separation, or zeros."""
    if isinstance(engine, NormalEngine):
        levels, rows = engine.system.layout.levels, engine.system.rows
        return 0.95 if levels.min(initial=np.inf) <= 5 or rows < 2 * levels.sum() else 0.8
    counts = engine.approximation.counts
    if counts.design.family == "binomial":
        is_separated = np.median(abs(engine.approximation.moments()[0])) > 5
        return 0.97 if is_separated and len(counts.offset) <= 1000 else 0.8
    if counts.design.response.all():
        return 0.8
    return 0.97 if len(counts.offset) <= 200 else 0.9


def _scale_priors(scales: Scales, warp: Warp) -> reduced.ScalePriors:
    earlier, later = scales.pairs
    pairs = np.zeros((scales.terms, scales.terms, len(later)))
    pairs[later, earlier, range(len(later))] = 1
    spreads, shapes = _spreads(scales.priors), scales.beta_shapes
    return reduced.ScalePriors(
        warp, scales.noise_prior, spreads, pairs if len(later) else None, shapes
    )


def _scale_values(scales: Scales, values: Mapping[str, Array]) -> dict[str, Array]:
    if not scales.dimension:
        return {}
    points = values["scales"]
    flat = scales.values(points.reshape(-1, scales.dimension))
    return {name: each.reshape(points.shape[:-1] + each.shape[1:]) for name, each in flat.items()}


def _arrays(system: System) -> list[Array]:
    """What the kernels take of a system."""
    pattern, slots = system.pattern, system.layout.slots
    slots = np.vstack([slots, pattern.indices.rows[slots[0]], pattern.columns[slots[0]]])
    return [*pattern.indices, system.gram, system.prior, slots, system.layout.levels]


def _frames(engine: Engine) -> Arguments:
    """Where each variable lies, in the normal model or approximation at the scales' centre."""
    system, scales = engine.system, engine.scales
    layout, pattern = system.layout, system.pattern
    centre, width = engine.warp.frame
    noise, roots = scales.unpacked(centre[None])
    sigma = noise if scales.noise == "sigma" else np.ones(1)
    factor = system.factored(sigma, roots)
    solution = pattern.solution(factor)[0]
    lower = np.tril(factor[0][layout.border[layout.effects : -1, :-1]])
    root = np.linalg.inv(lower).T
    covariance = roots[0] @ roots[0].T
    effects = []
    for k, place in enumerate(layout.places):
        squares = system.gram[pattern.diagonal[place]].clip(1e-100)
        precision = squares / sigma**2
        estimate = solution[place] * (1 + 1 / (covariance[k, k] * precision))
        moved = system.gram[layout.border[place, :-1]] @ root / squares[:, None]
        effects.append(geometry.Effects(estimate, moved, precision))
    beta = [system.named(solution)["beta"], system.change @ root] if layout.coefficients else None
    return {
        "noise": scales.noise,
        "centre": centre,
        "width": width,
        "beta": beta,
        "effects": effects,
    }


def _coefficients(given: Priors) -> Coefficients | None:
    if not given.beta:
        return None
    normal = {k: prior for k, prior in enumerate(given.beta) if isinstance(prior, Normal)}
    means, sds = np.reshape([(p.mean, p.sd) for p in normal.values()], (-1, 2)).T
    combinations = None if given.centre is None else given.combinations
    proper = len(normal) == len(given.beta)
    return Coefficients(means, sds, np.array(list(normal), int), combinations, proper)


def _spreads(given: Priors) -> list[Spreads]:
    families = np.array([prior.in_pymc for prior in given.sd])
    scales = np.array([getattr(prior, "scale", 1.0) for prior in given.sd])
    return [
        Spreads(name, scales[families == name], np.flatnonzero(families == name))
        for name in sorted(set(families.tolist()))
    ]
