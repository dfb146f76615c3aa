"""Match draws to a reference and carry them through its CDFs."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from veribayes.analytic.distributions.mixture import Mixture
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.validation.checking.cdfs import match_cdf
from veribayes.validation.checking.matched import Matched, listed, same_run
from veribayes.validation.checking.uniforms import interpolated, uniforms
from veribayes.validation.draws.arrays import Sample, as_sample, named_arrays


def match(
    draws: Any,
    reference: Any,
    variables: Collection[str] | None,
    independent: bool,
    max_elements: int | None,
) -> tuple[list[Matched], list[str]]:
    """The variables that can be checked, and the names of the reference's others."""
    arrays = named_arrays(draws)
    if hasattr(reference, "exact"):  # a model, a fit or a target
        reference = reference.exact() if callable(reference.exact) else reference.exact
    if not isinstance(reference, Posterior | Mapping):
        if len(arrays) != 1:
            raise InputError(
                "reference must be an exact posterior, such as model.exact(), or a dict of "
                f"distributions or CDFs by name, not a {type(reference).__name__}."
            )
        reference = dict.fromkeys(arrays, reference)
    wanted = [variables] if isinstance(variables, str) else variables
    for name in wanted or ():
        if name not in arrays or name not in list(reference):
            side = "reference" if name in arrays else "draws"
            raise InputError(f"variables names {name!r}, which is not in the {side}.")
    names = [name for name in reference if name in arrays and (wanted is None or name in wanted)]
    if not names:
        raise InputError(
            f"There is nothing to compare: the draws hold {listed(arrays)}, and the reference "
            f"holds {listed(reference if wanted is None else wanted)}."
        )
    if isinstance(reference, Posterior):
        matched = _match_posterior(arrays, reference, names, max_elements)
    else:
        alone = independent or len(names) == 1
        matched = [match_cdf(arrays, name, reference[name], independent, alone) for name in names]
        same_run({m.name: m.x for m in matched})
    return matched, [name for name in reference if name not in names]


def _match_posterior(
    arrays: Mapping[str, Any], posterior: Posterior, names: list[str], max_elements: int | None
) -> list[Matched]:
    needed = {*names, *(other for name in names for other in posterior.variables[name].given)}
    samples, positions = {}, {}
    for name, variable in posterior.variables.items():
        if name in needed and name in arrays:
            labels = variable.labels
            samples[name] = as_sample(name, arrays[name], None if labels is None else len(labels))
            positions[name] = _positions(name, samples[name], labels)
    same_run({name: sample.values for name, sample in samples.items()})

    @cache
    def elements(name: str, index: tuple[int, ...]) -> Array:
        return samples[name].elements(pd.Index(positions[name]).get_indexer(index))

    matched = []
    for name in names:
        variable = posterior.variables[name]
        index = np.sort(positions[name])
        if variable.given and max_elements is not None and len(index) > max_elements:
            spaced = index[np.linspace(0, len(index) - 1, max_elements).round().astype(int)]
            index = np.union1d(spaced, positions[name][samples[name].not_finite()[:1]])
        # Of a vector on the same dimension, only the same elements are needed.
        wanted = {
            other: index if variable.dims == parent.dims else _every(parent.labels)
            for other in variable.given
            for parent in [posterior.variables[other]]
        }
        conditional = variable.conditional is not None and all(
            other in samples and np.isin(at, positions[other]).all() for other, at in wanted.items()
        )
        x = elements(name, tuple(index))
        marginal = partial(_marginal, posterior, name, index)
        if conditional:
            values = {
                other: elements(other, tuple(at))[
                    ..., slice(None) if posterior.variables[other].dims else 0
                ]
                for other, at in wanted.items()
            }
            with np.errstate(all="ignore"):
                factor = posterior.factor(name, values, index)
            u = uniforms(x if variable.dims else x[..., 0], factor.cdf).reshape(x.shape)
        elif variable.dims and variable.given and not variable.distribution.discrete:
            u = uniforms(x, interpolated(marginal, x, variable.distribution.link.to_line))
        else:
            u = uniforms(x, marginal)
        matched.append(
            Matched(
                name,
                [None] if variable.labels is None else variable.labels[index].tolist(),
                len(_every(variable.labels)),
                variable.given if conditional else (),
                conditional or not variable.given,
                x,
                u,
                partial(_element_cdf, posterior, name, index),
            )
        )
    return matched


def _marginal(posterior: Posterior, name: str, index: Array, x: Array) -> Array:
    variable = posterior.variables[name]
    distribution = variable.distribution
    if variable.labels is None:
        return np.asarray(distribution.cdf(x))
    if type(distribution) is Mixture:  # too costly to evaluate for every element
        return np.asarray(replace(distribution, elements=distribution.elements[index]).cdf(x))
    whole = np.repeat(x[..., :1], len(variable.labels), axis=-1)
    whole[..., index] = x
    return np.asarray(distribution.cdf(whole))[..., index]


def _element_cdf(posterior: Posterior, name: str, index: Array, element: int, x: Array) -> Array:
    return _marginal(posterior, name, index[[element]], x[:, None])[:, 0]


def _every(labels: pd.Index | None) -> Array:
    return np.arange(1 if labels is None else len(labels))


def _positions(name: str, sample: Sample, labels: pd.Index | None) -> Array:
    """Where each drawn element stands in the posterior: by label, or else in order."""
    everything = _every(labels)
    if labels is not None and sample.labels is not None and not sample.labels.equals(labels):
        drawn = sample.labels.map(str)
        found: Array = labels.map(str).get_indexer_for(drawn)
        if (found >= 0).all() and len(set(found)) == len(found) == len(drawn):
            return found
        if not any(drawn.equals(pd.Index(everything + first).map(str)) for first in (0, 1)):
            raise InputError(
                f"The labels of {name} differ: the draws have {listed(drawn[found.argmin() :])}, "
                f"and the reference has {listed(labels)}."
            )
    if sample.size != len(everything):
        raise InputError(
            f"{name} has {sample.size:,} elements in the draws, shaped {sample.values.shape} as "
            f"(chain, draw, ...), but {len(everything):,} in the reference."
        )
    return everything
