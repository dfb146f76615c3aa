"""Draws of group effects given NUTS' draws: on all cores, or on demand if they are too many."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from veribayes.analytic.posterior import Posterior
from veribayes.arrays import Array
from veribayes.parallel import on_threads
from veribayes.progress import progress

type Key = tuple[int | slice | Array, ...]

IN_MEMORY = 40_000_000  # values, or 320 MB
BLOCK = 8  # groups that share a random stream


def draw_effects(
    exact: Posterior,
    given: Mapping[str, Array],
    names: list[str],
    rng: np.random.Generator,
    shape: tuple[int, ...],
) -> dict[str, Array]:
    """Draws of the vectors `names`, which share a dimension."""
    if not names:
        return {}
    (groups,) = {len(exact.coords[exact.variables[name].dims[0]]) for name in names}
    effects = _Effects(exact, given, names, (*shape, groups), int(rng.integers(2**63)))
    if len(names) * math.prod(effects.shape) <= IN_MEMORY:
        return effects.draw(names, np.arange(groups))
    lazy = {name: indexing.LazilyIndexedArray(_OnDemand(effects, name)) for name in names}
    return cast(dict[str, Array], lazy)  # xarray takes them as it does arrays


@dataclass(frozen=True, eq=False)
class _Effects:
    """Each block of groups has its own seed, so it is the same whenever it is drawn."""

    exact: Posterior
    given: Mapping[str, Array]
    names: list[str]
    shape: tuple[int, ...]
    seed: int

    def draw(
        self, wanted: list[str], groups: Array, chains_and_draws: Key = ()
    ) -> dict[str, Array]:
        """Of `groups`, which are in rising order."""
        kept = np.empty(self.shape[:-1], bool)[chains_and_draws].shape
        drawn = {name: np.empty((*kept, len(groups))) for name in wanted}
        needed = self.names[: max(map(self.names.index, wanted)) + 1]

        def fill(block: int) -> None:
            first = block * BLOCK
            rng = np.random.Generator(np.random.SFC64([self.seed, block]))  # NumPy's fastest
            index = slice(first, first + BLOCK)
            values = self.exact.complete(self.given, needed, rng, self.shape[:-1], index)
            into = slice(*np.searchsorted(groups, [first, first + BLOCK]))
            for name in wanted:
                drawn[name][..., into] = values[name][chains_and_draws][..., groups[into] - first]

        blocks = np.unique(groups // BLOCK).tolist()
        with progress("Drawing the groups", len(blocks)) as advance:
            for _ in on_threads(fill, blocks):
                advance(1)
        return drawn


class _OnDemand(BackendArray):
    """A variable that xarray reads lazily, as it does from a file."""

    def __init__(self, effects: _Effects, name: str) -> None:
        self.effects, self.name = effects, name
        self.shape, self.dtype = effects.shape, np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Array:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return np.asarray(indexing.explicit_indexing_adapter(key, self.shape, support, self._read))

    def __deepcopy__(self, _: object) -> "_OnDemand":
        return self

    def _read(self, key: Key) -> Array:
        groups = np.arange(self.shape[-1])[key[-1]]
        values = self.effects.draw([self.name], np.atleast_1d(groups), key[:-1])[self.name]
        return values if np.ndim(groups) else values[..., 0]
