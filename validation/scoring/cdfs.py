"""References that users bring: SciPy's distributions and their own CDFs."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from veribayes.arrays import Array
from veribayes.display.words import in_a_row
from veribayes.errors import InputError
from veribayes.validation.draws.arrays import Arrays, as_sample
from veribayes.validation.draws.labels import in_numeric_order, labels_of
from veribayes.validation.scoring.matched import Curves, Matched, Scores, same_run
from veribayes.validation.scoring.uniforms import Function, uniforms

type Distribution = Any  # one of SciPy's, which have no types; anything else with a cdf; or a CDF


def match_cdf(
    arrays: Arrays, name: str, reference: Distribution, independent: bool, alone: bool
) -> Matched:
    """Score a variable. If it is `alone`, a multivariate normal is the whole joint distribution."""
    joint = hasattr(reference, "cov_object")
    sample = in_numeric_order(as_sample(name, arrays[name], (reference.dim,) if joint else ()))
    cdf = partial(_whitened, reference) if joint else getattr(reference, "cdf", reference)
    if not callable(cdf):
        raise InputError(
            f"The reference for {name} must be a distribution with a cdf method, or a CDF, "
            f"not a {type(reference).__name__}."
        )
    given = () if hasattr(reference, "cdf") else _conditions(name, cdf, arrays)
    parents = {other: in_numeric_order(as_sample(other, arrays[other])) for other in given}
    same_run({name: sample, **parents})
    x = np.asarray(sample.values)
    values = {
        other: np.expand_dims(parent.values, tuple(range(parent.values.ndim, x.ndim)))
        for other, parent in parents.items()
    }
    pmf = getattr(reference, "pmf", None)
    u = uniforms(
        x, partial(_evaluate, name, cdf, values), pmf and partial(_evaluate, name, pmf, {})
    )
    flat = (*u.shape[:2], -1)
    ppf = getattr(reference, "ppf", None) or getattr(reference, "icdf", None)

    def marginal(element: int) -> Curves:
        of_element = partial(_of_element, sample.shape, element)
        return Curves(partial(of_element, cdf), ppf and partial(of_element, ppf))

    return Matched(
        name,
        labels_of(sample),
        sample.size,
        given,
        independent or (joint and alone),
        Scores.of(x.reshape(flat), special.ndtri(u).reshape(flat), discrete=_has_mass(pmf, x)),
        sample,
        np.arange(sample.size),
        None if given or joint else marginal,
    )


def _has_mass(pmf: Function | None, x: Array) -> bool:
    """SciPy's newer distributions have a pmf even if they are continuous."""
    return pmf is not None and bool(pmf(x[:1, :1]).any())


def _conditions(name: str, cdf: Callable[..., object], arrays: Arrays) -> tuple[str, ...]:
    """The variables that a user's CDF is conditional on: its further required parameters."""
    if isinstance(cdf, np.ufunc):
        return ()
    further = list(inspect.signature(cdf).parameters.values())[1:]
    named = [p for p in further if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    given = tuple(p.name for p in named if p.default is p.empty)
    if absent := [other for other in given if other not in arrays]:
        raise InputError(f"The CDF of {name} takes {in_a_row(absent)}, which the draws lack.")
    return given


def _evaluate(
    name: str, function: Callable[..., Array], given: Mapping[str, Array], x: Array
) -> Array:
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


def _whitened(normal: Distribution, x: Array) -> Array:
    """A multivariate normal's CDF of each element given those before it."""
    return np.asarray(
        special.ndtr((x - normal.mean) @ np.linalg.inv(np.linalg.cholesky(normal.cov)).T)
    )


def _of_element(shape: tuple[int, ...], element: int, function: Function, x: Array) -> Array:
    """One element's values of a function that takes draws of the whole variable."""
    whole = np.multiply.outer(x, np.ones(shape))[None]
    return np.reshape(function(whole), (len(x), -1))[:, element]
