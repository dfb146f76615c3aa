"""Inner blocks whose elements are independent given the rest, so that each can be tabulated.

One gradient gives every element's slope. Simpson's rule integrates the slopes at nodes about each
mode into a log density, which is then taken as linear within each of many small cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from veribayes.arrays import Array
from veribayes.validation.reference.blocks.block import Block, Conditionals
from veribayes.validation.reference.blocks.sparse import kernel

PANELS, CELLS = 7, 4  # panels on each side of a mode, and cells in a panel
REACH = 36.0  # minus the slope times the distance at the last node: 6 sds of a normal
TAIL_DROP = 600.0  # in log density, across the cell that holds a tail
EDGES = 2 * PANELS * CELLS + 3


@dataclass(frozen=True, eq=False)
class Tables(Conditionals):
    block: "SeparableBlock"
    outer: Array

    def draws(self, uniforms: Array) -> tuple[Array, Array]:
        inner, log_densities = np.empty(uniforms.shape), np.zeros(uniforms.shape[:2])
        _quantiles(*self._slopes, np.ascontiguousarray(uniforms), inner, log_densities)
        return inner, log_densities

    def scores(self, inner: Array) -> Array:
        probabilities = np.empty(inner.shape)
        _probabilities(*self._slopes, np.ascontiguousarray(inner), probabilities)
        return np.asarray(special.ndtri(probabilities.clip(1e-15, 1 - 1e-15)))

    @cached_property
    def _slopes(self) -> tuple[Array, Array]:
        """The panels' ends and middles, and the slopes there, shaped (point, node, element)."""
        modes, sds = self.modes[:, None], 1 / self.pivots[:, None]
        reach = np.array([[-6.0], [6.0]]) * sds
        for _ in range(3):
            fall = -self.block.evaluate(self.outer, modes + reach)[1] * reach
            reach *= np.sqrt(REACH / np.nan_to_num(fall, nan=np.inf).clip(REACH / 9, 3 * REACH))
        spans = np.arcsinh(reach / sds) / PANELS
        counts = np.arange(1, PANELS + 1)[:, None]
        turns = [spans[:, :1] * counts[::-1], np.zeros_like(sds), spans[:, 1:] * counts]
        nodes = np.empty((len(modes), 4 * PANELS + 1, modes.shape[2]))
        nodes[:, ::2] = modes + sds * np.sinh(np.concatenate(turns, axis=1))
        nodes[:, 1::2] = (nodes[:, :-2:2] + nodes[:, 2::2]) / 2
        return nodes, np.ascontiguousarray(self.block.evaluate(self.outer, nodes)[1])


class SeparableBlock(Block):
    method = "integrated out one by one, by tables that weights correct"

    @property
    def gradients(self) -> int:
        return 4 * PANELS + 20

    def given(self, outer: Array, tolerance: float) -> Tables:
        """Newton's method for each element, kept within a bracket and a step that doubles."""
        modes = np.tile(self.origin[self.inner], (len(outer), 1))
        heights, sds = np.full(len(outer), np.nan), np.tile(self.scales, (len(outer), 1))
        low, high = np.full_like(modes, -np.inf), np.full_like(modes, np.inf)
        longest, last = 3 * sds, np.full_like(modes, np.inf)
        at = np.arange(len(outer))
        for _ in range(60):
            now, nudge = modes[at], 1e-4 * np.minimum(sds[at], self.scales)
            height, slopes = self.evaluate(outer[at], np.stack([now, now + nudge], axis=1))
            slope, curvature = slopes[:, 0], (slopes[:, 0] - slopes[:, 1]) / nudge
            is_concave = (curvature > 0) & np.isfinite(curvature)
            sds[at] = np.where(is_concave, curvature**-0.5, sds[at])
            is_done = abs(slope) * sds[at] < tolerance
            heights[at] = np.where(is_done.all(axis=1), height[:, 0], np.nan)
            # Where the slope overflows, the last step went too far.
            is_below = np.where(np.isnan(slope), now < self.origin[self.inner], slope > 0)
            low[at], high[at] = np.where(is_below, now, low[at]), np.where(is_below, high[at], now)
            step = np.where(is_concave, slope / curvature, np.where(is_below, np.inf, -np.inf))
            is_slow = abs(step) > last[at] / 2
            is_open = np.isinf(high[at] - low[at])
            step = np.where(
                is_slow & is_open, np.sign(step) * np.maximum(abs(step), 2 * last[at]), step
            )
            new = now + step.clip(-longest[at], longest[at])
            is_trusted = is_open | (~is_slow & (low[at] < new) & (new < high[at]))
            new = np.where(is_trusted, new, (low[at] + high[at]) / 2)
            modes[at], last[at] = np.where(is_done, now, new), abs(new - now)
            longest[at] *= 2
            at = at[~is_done.all(axis=1) & ~np.isnan(slope).all(axis=1)]
            if not len(at):
                break
        heights[~np.isfinite(heights)] = np.nan
        return Tables(modes, heights, 1 / sds, self, outer)


@kernel
def _tabulate(nodes: Array, slopes: Array, edges: Array, rises: Array, below: Array) -> None:
    """One element's cells: their edges, the log density's rise across each, and the CDF."""
    logs = below  # each cell's log mass, until it is summed
    level = 0.0
    for panel in range(2 * PANELS):
        left, width = nodes[2 * panel], (nodes[2 * panel + 2] - nodes[2 * panel]) / CELLS
        a, b, c = slopes[2 * panel], slopes[2 * panel + 1], slopes[2 * panel + 2]
        # A wall, or an overflow, gets a slope that is steep but cannot bend the panel upwards.
        steepest, inward = 8 / width, 1.0 if panel < PANELS else -1.0
        a = a if abs(a) < steepest else inward * steepest
        b = b if abs(b) < steepest else inward * steepest
        c = c if abs(c) < steepest else inward * steepest
        linear, square = 4 * b - 3 * a - c, 2 * (a + c) - 4 * b
        for cell in range(CELLS):
            k, t = 1 + panel * CELLS + cell, (cell + 0.5) / CELLS
            edges[k] = left + cell * width
            rises[k] = width * (a + linear * t + square * (t * t + 1 / (12 * CELLS**2)))
            bulge = -width * (linear + 2 * square * t) / (12 * CELLS)
            logs[k + 1] = level + bulge + max(rises[k], 0.0)
            level += rises[k]
    edges[-2] = nodes[-1]
    for k, inside, end, side in ((0, 1, 1, -1.0), (EDGES - 2, EDGES - 3, EDGES - 2, 1.0)):
        length = (edges[inside + 1] - edges[inside]) / max(-side * rises[inside] / 2, 0.1)
        edges[end + int(side)] = edges[end] + side * TAIL_DROP * length
        rises[k], logs[k + 1] = -side * TAIL_DROP, 0.0 if side < 0 else level
    top = -np.inf
    for k in range(1, EDGES):
        top = max(top, logs[k])
    below[0] = 0.0
    for k in range(EDGES - 1):
        fall = max(abs(rises[k]), 1e-9)
        mass = np.exp(logs[k + 1] - top) * (edges[k + 1] - edges[k]) * -np.expm1(-fall) / fall
        below[k + 1] = below[k] + mass


@kernel
def _quantiles(nodes: Array, slopes: Array, uniforms: Array, inner: Array, logs: Array) -> None:
    edges, rises, below = np.empty(EDGES), np.empty(EDGES), np.empty(EDGES)
    for i in range(len(nodes)):
        for j in range(nodes.shape[2]):
            _tabulate(nodes[i, :, j], slopes[i, :, j], edges, rises, below)
            for draw in range(uniforms.shape[1]):
                wanted, k = uniforms[i, draw, j] * below[-1], 0
                while k < EDGES - 2 and below[k + 1] < wanted:
                    k += 1
                mass, width = below[k + 1] - below[k], edges[k + 1] - edges[k]
                rise = rises[k] if abs(rises[k]) > 1e-9 else 1e-9
                growth = np.expm1(rise)
                gain = (wanted - below[k]) / mass * growth
                inner[i, draw, j] = edges[k] + width * np.log1p(gain) / rise
                logs[i, draw] += np.log(mass / below[-1] / width * rise * (1 + gain) / growth)


@kernel
def _probabilities(nodes: Array, slopes: Array, inner: Array, probabilities: Array) -> None:
    edges, rises, below = np.empty(EDGES), np.empty(EDGES), np.empty(EDGES)
    for i in range(len(nodes)):
        for j in range(nodes.shape[2]):
            _tabulate(nodes[i, :, j], slopes[i, :, j], edges, rises, below)
            k = 0
            while k < EDGES - 2 and edges[k + 1] < inner[i, j]:
                k += 1
            rise = rises[k] if abs(rises[k]) > 1e-9 else 1e-9
            way = min(max((inner[i, j] - edges[k]) / (edges[k + 1] - edges[k]), 0.0), 1.0)
            within = (below[k + 1] - below[k]) * np.expm1(rise * way) / np.expm1(rise)
            probabilities[i, j] = (below[k] + within) / below[-1]
