"""Draws carried through a `Posterior`: by its conditionals where it can, else by its marginals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.mixture import Mixture
from veribayes.analytic.importance.weighted import Weighted
from veribayes.analytic.joint import ScoredJoint
from veribayes.analytic.marginal import MAX_VALUES, axes_of, element_labels
from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array
from veribayes.parallel import on_threads
from veribayes.progress import progress
from veribayes.validation.draws.arrays import Arrays, Sample, as_sample
from veribayes.validation.draws.labels import positions
from veribayes.validation.scoring.matched import Curves, Matched, Scores, same_run
from veribayes.validation.scoring.rounding import coarseness
from veribayes.validation.scoring.uniforms import interpolated, scores_in, uniforms

BLOCK_VALUES = 70_000  # draws scored at once, so that they stay in the cache
COARSE = 0.003  # in sds: draws that are rounded more cannot be conditioned on
FEW_ELEMENTS = 100  # so many exact marginals cost little


class Scorer:
    """Scores the variables `names`, and reads those that they are conditional on."""

    def __init__(self, arrays: Arrays, posterior: Posterior, names: Sequence[str]) -> None:
        self.posterior = posterior
        self.samples: dict[str, Sample] = {}
        self.columns: dict[str, Array] = {}  # where each element is in the draws; -1 if absent
        self._joint_scores: dict[str, Array] = {}
        needed = {*names, *(other for name in names for other in self._needs(name))}
        for name, variable in posterior.variables.items():
            if name in needed and name in arrays:
                shape = tuple(map(len, axes_of(variable.labels).values()))
                sample = self.samples[name] = as_sample(name, arrays[name], shape, variable.dims)
                self.columns[name] = np.full(variable.size, -1)
                self.columns[name][positions(name, sample, variable.labels)] = range(sample.size)
        same_run(self.samples)
        self.count = math.prod(self.samples[names[0]].values.shape[:2])

    def follows_from(self, name: str, checked: Sequence[str]) -> bool:
        """Whether `name` has costly marginals, and its draws obey its formula in checked ones."""
        variable = self.posterior.variables[name]
        if variable.formula is None or (self.posterior.is_exact and variable.size <= FEW_ELEMENTS):
            return False
        if not set(variable.given) <= set(checked):
            return False
        if not all(self._has(other) for other in (name, *variable.given)):
            return False
        values = {other: self._values(other) for other in variable.given}
        with np.errstate(all="ignore"):
            implied = self.posterior.complete(values, [name], np.random.default_rng(0), ())[name]
            drawn = self._values(name)
            allowed = 1e-3 * np.median(abs(np.diff(drawn[0, :100], axis=0)), axis=0)
            return bool(np.isclose(drawn, implied, rtol=1e-12, atol=allowed).all())

    def match(self, name: str, max_elements: int | None) -> Matched:
        variable, joint = self.posterior.variables[name], self.posterior.joint_of(name)
        index = self._chosen(name, max_elements if variable.given else None)
        if isinstance(joint, ScoredJoint) and self._can_condition(name, index):
            given, independent = joint.given, True
            scores = self._by_joint(name, joint, index)
        elif variable.conditional is not None and self._can_condition(name, index):
            given, independent = variable.given, True
            scores = self._in_blocks(name, self._by_conditional, index)
        else:
            stands_alone = joint is None or (variable.size == 1 and joint.names == (name,))
            given, independent = (), stands_alone and not variable.given
            if isinstance(variable.distribution, Mixture | Weighted):
                scores = self._in_blocks(name, self._by_marginal, index)
            else:
                scores = self._by_marginal(name, index)
        return Matched(
            name,
            element_labels(None if variable.labels is None else variable.labels[index]),
            variable.size,
            given,
            independent,
            scores,
            self.samples[name],
            self.columns[name][index],
            partial(_curves, self.posterior, name, index),
        )

    def _needs(self, name: str) -> tuple[str, ...]:
        """The variables whose draws go into the conditional scores of `name`."""
        joint = self.posterior.joint_of(name)
        if isinstance(joint, ScoredJoint):
            return (*joint.given, *joint.names)
        return self.posterior.variables[name].given

    def _chosen(self, name: str, max_elements: int | None) -> Array:
        """The drawn elements or, past a limit, evenly spaced ones and the first with a NaN."""
        index = np.flatnonzero(self.columns[name] >= 0)
        limit = min(max_elements or len(index), max(MAX_VALUES // self.count, 1))
        if len(index) <= limit:
            return index
        spaced = index[np.linspace(0, len(index) - 1, limit).round().astype(int)]
        broken = np.isin(self.columns[name], self.samples[name].not_finite()[:1])
        return np.union1d(spaced, np.flatnonzero(broken))

    def _parts(self, name: str, index: Array) -> dict[str, Array | None]:
        """The elements of other variables that those of `name` need. None stands for all."""
        variables = self.posterior.variables
        whole = self.posterior.joint_of(name) or not variables[name].conditional
        dims = None if whole else variables[name].dims
        return {
            other: index if dims and variables[other].dims == dims else None
            for other in self._needs(name)
        }

    def _can_condition(self, name: str, index: Array) -> bool:
        for other, part in self._parts(name, index).items():
            if not self._has(other, part):
                return False
            some = np.flatnonzero(self.columns[other] >= 0)[:FEW_ELEMENTS]
            rounding = coarseness(self._elements(other, some))
            if (np.isfinite(rounding) & (rounding > COARSE)).any():  # inf: the draws never move
                return False
        return True

    def _has(self, name: str, index: Array | None = None) -> bool:
        if name not in self.samples:
            return False
        return bool((self.columns[name][... if index is None else index] >= 0).all())

    def _elements(self, name: str, index: Array) -> Array:
        return self.samples[name].elements(self.columns[name][index])

    def _values(self, name: str, index: Array | None = None) -> Array:
        """Draws as a `Posterior` takes them: a scalar has no axis of elements."""
        variable = self.posterior.variables[name]
        values = self._elements(name, np.arange(variable.size) if index is None else index)
        return values if variable.dims else values[..., 0]

    def _in_blocks(self, name: str, score: Callable[[str, Array], Scores], index: Array) -> Scores:
        step = max(BLOCK_VALUES // self.count // 8, 1) * 8
        blocks = [index[start : start + step] for start in range(0, len(index), step)]
        if len(blocks) == 1:
            return score(name, index)
        parts = []
        with progress(f"Checking {name}", len(blocks)) as advance:
            for part in on_threads(partial(score, name), blocks):
                parts.append(part)
                advance(1)
        return Scores.joined(parts)

    def _by_joint(self, name: str, joint: ScoredJoint, index: Array) -> Scores:
        if name not in self._joint_scores:
            values = {other: self._values(other).astype(float) for other in self._needs(name)}
            with np.errstate(all="ignore"):
                self._joint_scores |= joint.scores(values)
        x = self._elements(name, index)
        z = self._joint_scores.pop(name).reshape(*x.shape[:2], -1)[..., index]
        return Scores.of(x, np.where(np.isfinite(z), z.clip(-40, 40), np.nan), joint.error)

    def _by_conditional(self, name: str, index: Array) -> Scores:
        values = {other: self._values(other, at) for other, at in self._parts(name, index).items()}
        with np.errstate(all="ignore"):
            factor = self.posterior.factor(name, values, index)
        x = self._elements(name, index)
        z = scores_in(factor, x if self.posterior.variables[name].dims else x[..., 0])
        return Scores.of(x, z.reshape(x.shape), factor.error, discrete=factor.discrete)

    def _by_marginal(self, name: str, index: Array) -> Scores:
        variable, x = self.posterior.variables[name], self._elements(name, index)
        distribution = variable.distribution
        cdf = partial(_of_elements, self.posterior, name, index, "cdf")
        costly = variable.dims and variable.given and self.posterior.is_exact
        if costly and not distribution.discrete:
            u = uniforms(x, interpolated(cdf, x, distribution.link.to_line))
        else:
            u = uniforms(x, cdf)
        return Scores.of(x, special.ndtri(u), distribution.error, discrete=distribution.discrete)


def _of_elements(posterior: Posterior, name: str, index: Array, method: str, x: Array) -> Array:
    """The marginal `cdf` or `ppf` of the elements at `index`, which lie along the last axis."""
    variable = posterior.variables[name]
    distribution: Distribution = variable.distribution
    if variable.labels is None:
        return np.asarray(getattr(distribution, method)(x))
    if type(distribution) is Mixture or isinstance(distribution, Weighted):
        some = replace(distribution, elements=distribution.elements[index])
        return np.asarray(getattr(some, method)(x))
    whole = np.repeat(x[..., :1], variable.size, axis=-1)
    whole[..., index] = x
    return np.asarray(getattr(distribution, method)(whole))[..., index]


def _curves(posterior: Posterior, name: str, index: Array, element: int) -> Curves:
    def evaluate(method: str, x: Array) -> Array:
        return _of_elements(posterior, name, index[[element]], method, x[:, None])[:, 0]

    return Curves(partial(evaluate, "cdf"), partial(evaluate, "ppf"))
