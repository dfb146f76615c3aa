"""References that users bring: SciPy's distributions and their own CDFs."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.validation.checking.matched import Matched, listed, same_run
from veribayes.validation.checking.uniforms import uniforms
from veribayes.validation.draws.arrays import as_sample


def match_cdf(
    arrays: Mapping[str, Any], name: str, reference: Any, independent: bool, alone: bool
) -> Matched:
    """Match a SciPy distribution, anything else with a `cdf`, or a CDF itself."""
    joint = hasattr(reference, "cov_object")
    sample = as_sample(name, arrays[name], reference.dim if joint else None)
    x = np.asarray(sample.values)
    cdf = partial(_whitened, reference) if joint else getattr(reference, "cdf", reference)
    if not callable(cdf):
        raise InputError(
            f"The reference for {name} must be a distribution with a cdf method, or a CDF, "
            f"not a {type(reference).__name__}."
        )
    given = () if hasattr(reference, "cdf") else _conditions(name, cdf, arrays)
    parents = {other: np.asarray(as_sample(other, arrays[other]).values) for other in given}
    same_run({name: x, **parents})
    parents = {
        other: values.reshape(values.shape + (1,) * (x.ndim - values.ndim))
        for other, values in parents.items()
    }
    pmf = getattr(reference, "pmf", None)
    u = uniforms(
        x,
        partial(_evaluate, name, cdf, parents),
        pmf and partial(_evaluate, name, pmf, {}),
    )
    flat = (*u.shape[:2], -1)
    numbered = [
        None if not i else i[0] if len(i) == 1 else str(i)[1:-1] for i in np.ndindex(sample.shape)
    ]
    return Matched(
        name,
        numbered if sample.labels is None else sample.labels.tolist(),
        sample.size,
        given,
        independent or (joint and alone),
        x.reshape(flat),
        u.reshape(flat),
        None if given or joint else partial(_element_cdf, cdf, sample.shape),
    )


def _conditions(name: str, cdf: Any, arrays: Mapping[str, Any]) -> tuple[str, ...]:
    """The variables that a user's CDF is conditional on: its further required parameters."""
    if isinstance(cdf, np.ufunc):
        return ()
    further = list(inspect.signature(cdf).parameters.values())[1:]
    named = [p for p in further if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    given = tuple(p.name for p in named if p.default is p.empty)
    if absent := [other for other in given if other not in arrays]:
        raise InputError(f"The CDF of {name} takes {listed(absent)}, which the draws lack.")
    return given


def _evaluate(name: str, function: Any, given: Mapping[str, Array], x: Array) -> Array:
    try:
        values = np.asarray(function(x, **given), dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The reference for {name} cannot be evaluated on an array of draws shaped {x.shape}: "
            f"{error}"
        ) from error
    if values.shape != x.shape:
        raise InputError(
            f"The reference for {name} must give a probability for each draw, but turns the shape "
            f"{x.shape} into {values.shape}. The order is (chain, draw, ...)."
        )
    if np.isnan(values).all() and not any(np.isnan(v).any() for v in (x, *given.values())):
        raise InputError(f"The reference for {name} is NaN at every draw. Check its parameters.")
    return values


def _whitened(normal: Any, x: Array) -> Array:
    """A multivariate normal's CDF of each element given those before it."""
    return np.asarray(
        special.ndtr((x - normal.mean) @ np.linalg.inv(np.linalg.cholesky(normal.cov)).T)
    )


def _element_cdf(cdf: Any, shape: tuple[int, ...], element: int, x: Array) -> Array:
    whole = np.multiply.outer(x, np.ones(shape))[None]
    return np.reshape(cdf(whole), (len(x), -1))[:, element]
