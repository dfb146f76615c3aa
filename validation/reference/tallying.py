"""Marginals of inner variables and deterministics, from several inner draws at each outer point."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from veribayes.analytic.importance.sampler import ImportanceSample
from veribayes.analytic.importance.weighted import REPLICATES, Tally, Weighted
from veribayes.arrays import Array
from veribayes.progress import progress
from veribayes.validation.reference.integrand import Integrand
from veribayes.validation.reference.problem import Part, named
from veribayes.validation.reference.surveys import InnerFit

MOST_VALUES, BATCH = 2**26, 2**22  # in one pass over the points, and at once
FEW_POINTS = 4096


@dataclass(frozen=True, eq=False)
class Tallier:
    """`parts` are some of the free variables, or else the derived ones."""

    integrand: Integrand
    sample: ImportanceSample
    fit: InnerFit
    parts: Sequence[Part]

    def marginals(self, error: float, seed: int) -> dict[str, Weighted]:
        """With as many draws as `error` asks for, as far as `MOST_VALUES` allows."""
        wanted = (2.4 / error) ** 2 * (1 + min(self.fit.variance, 3))
        total, rng = min(wanted, MOST_VALUES / self._width), np.random.default_rng(seed)
        most = min(len(self.sample.points), 2 ** max(math.ceil(math.log2(total)), 11))
        if self.integrand.block is None:
            return self._tallied(most, 1, rng)
        # A conditional CDF is mostly smooth in the outer point, so that few of those will do.
        count = min(FEW_POINTS, most)
        while True:
            found = self._tallied(count, math.ceil(total / count), rng)
            worst = max(marginal.error for marginal in found.values())
            if count == most or worst <= max(error * math.sqrt(wanted / total), self.sample.error):
                return found
            count = min(4 * count, most)

    @property
    def _is_derived(self) -> bool:
        return self.parts[0] in self.integrand.problem.derived

    @property
    def _width(self) -> int:
        derived = sum(part.size for part in self.parts) if self._is_derived else 0
        return self.integrand.problem.dimension + derived

    def _tallied(self, count: int, draws: int, rng: np.random.Generator) -> dict[str, Weighted]:
        """From `draws` at each of the first `count` points, which are Sobol sequences too."""
        integrand, problem, sample = self.integrand, self.integrand.problem, self.sample
        offsets = sample.proposal.logpdf(sample.points[:count]) + sample.log_evidence

        def draw(at: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
            positions, ratios = integrand.completed(
                sample.points[at], draws, rng, self.fit.is_exact
            )
            weights = np.exp(ratios - offsets[at, None]) if integrand.block else sample.weights[at]
            values = problem.constrain(positions.reshape(-1, problem.dimension))
            values = problem.derive(values) if self._is_derived else values
            return values, np.nan_to_num(weights.ravel()), np.repeat(at % REPLICATES, draws)

        tallies: dict[str, Tally] = {}
        used = np.flatnonzero(sample.weights[:count])
        chunks = integrand.map(draw, used, draws, rng)
        with progress("Summarising the reference", len(used) * draws) as advance:
            for values, weights, replicates in _batches(chunks, max(BATCH // self._width, 2048)):
                by_name = named(problem.derived if self._is_derived else problem.free, values)
                for part in self.parts:
                    if part.name not in tallies:
                        tallies[part.name] = Tally(by_name[part.name], weights, part.link)
                    tallies[part.name].add(by_name[part.name], weights, replicates)
                advance(len(weights))
        return {name: t.distribution().with_error(sample.left_out) for name, t in tallies.items()}


def _batches(chunks: Iterable[tuple[Array, ...]], rows: int) -> Iterator[list[Array]]:
    """Chunks of parallel arrays, joined until they have so many rows."""
    waiting: list[tuple[Array, ...]] = []
    count = 0
    for chunk in chunks:
        waiting.append(chunk)
        if (count := count + len(chunk[0])) >= rows:
            yield [np.concatenate(arrays) for arrays in zip(*waiting, strict=True)]
            waiting, count = [], 0
    if waiting:
        yield [np.concatenate(arrays) for arrays in zip(*waiting, strict=True)]
