"""What the data of one feature show, in the forms that the plots need."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._diagnostics.empirical import Empirical
from .._diagnostics.resampling import UNROUNDED, Grid, is_histogram
from .._observations.intervals import Intervals
from .._observations.rows import running
from .._typing import Array
from .axis import PlotAxis

_MOST_BINS = 100  # More are too thin to see.
_NOISY_BINS = 15  # Between close rows of a noisy table, the slope is mostly noise.
_MOST_POINTS = 2000  # Of a line or a cloud; the tails keep all of theirs.


@dataclass(frozen=True)
class DataCurve:
    """An empirical CDF, as a line through (x, cdf)."""

    x: Array
    cdf: Array
    size: float = 0.0  # The number of uncensored samples; 0 for a table
    edges: Array | None = None  # Of a histogram or a table, where the CDF is known there only
    grid: Grid = UNROUNDED

    @classmethod
    def of_samples(cls, data: Intervals, step: float) -> Self:
        rows = data._rows
        x, cdf = Empirical.of(rows).corners()
        x, cdf = x[np.isfinite(x)], cdf[np.isfinite(x)]
        if not len(x):
            raise ValueError("The intervals have no finite end, so there is nothing to draw.")
        seen = rows.take(np.isfinite(rows.upper - rows.lower))
        size = seen.size if len(seen.counts) else 1.0
        return cls(x, cdf, size, np.unique(x) if is_histogram(rows) else None, Grid.of(rows, step))

    @classmethod
    def of_table(cls, x: Array, y: Array, weights: Array) -> Self:
        """Rows with the same x are averaged."""
        x, which = np.unique(x, return_inverse=True)
        return cls(x, np.bincount(which, y * weights) / np.bincount(which, weights), edges=x)

    def without(self, values: Array, shares: Array) -> "DataCurve":
        """The rest of the data, once each of the ordered point masses has taken up to its share."""
        if self.edges is not None or not len(values):
            return self
        rises = np.diff(self.cdf, prepend=self.cdf[0])
        jumps = np.flatnonzero(np.isin(self.x, values) & (rises > 0) & (np.diff(self.x, prepend=np.nan) == 0))
        taken = shares[np.searchsorted(values, self.x[jumps])]
        rises[jumps] = np.where(rises[jumps] > taken * (1 + 1e-9), rises[jumps] - taken, 0.0)
        return DataCurve(self.x, self.cdf[0] + running(rises)[1:], self.size, None, self.grid)

    def quantile(self, p: Array) -> Array:
        """Quantiles of the part of the data that censoring leaves in sight."""
        cdf = np.maximum.accumulate(self.cdf)
        return np.interp(cdf[0] + p * (cdf[-1] - cdf[0]), cdf, self.x)

    def histogram(self, axis: PlotAxis, bins: int | Array | None) -> tuple[Array, Array]:
        """Edges and densities. Bars hold whole rounding cells, or they would stand up like a comb."""
        if isinstance(bins, np.ndarray):
            edges = bins
        elif bins is None and self.edges is not None:
            most = _NOISY_BINS if (np.diff(self.cdf) < 0).any() else 2 * _MOST_BINS
            edges = self.edges[np.unique(np.linspace(0, len(self.edges) - 1, most + 1).astype(int))]
        else:
            edges = self._edges(axis, bins)
        # A bar holds its right edge, and the first bar its left one too.
        below = np.interp(np.r_[np.nextafter(edges[:1], -np.inf), edges[1:]], self.x, self.cdf)
        return edges, np.diff(below).clip(0) / np.diff(edges)

    def _edges(self, axis: PlotAxis, count: int | None) -> Array:
        held = np.flatnonzero(np.diff(self.cdf) > 0)
        low, high = (self.x[held[0]], self.x[held[-1] + 1]) if len(held) else self.x[[0, -1]]
        step = self.grid.step
        low, high = max(low, axis.low), min(high, axis.high)
        if not low < high:
            return np.array([low - step / 2, low + step / 2]) if step else np.empty(0)
        if count is None:
            # Freedman and Diaconis on the drawn scale, but with enough bars to part two modes.
            ends = axis.forward(np.r_[low, self.quantile(np.array([0.25, 0.75])).clip(low, high), high])
            spread = max((ends[2] - ends[1]) / (ends[3] - ends[0]), 0.01)
            count = int(np.clip(max(1 / (2 * spread), 3.5) * self.size ** (1 / 3), 5, _MOST_BINS))
        if step and axis.scale == "linear":
            width = step * max(np.rint((high - low) / count / step), 1)
            start = self.grid.round(np.array(low)) - step / 2
            return start + width * np.arange(int((high - start) / width) + 2)
        edges = np.r_[low, PlotAxis(low, high, axis.scale, axis.width).spaced(count + 1)[1:-1], high]
        if step:
            edges = np.r_[self.grid.round(edges[:1]) - step / 2, self.grid.round(edges[1:]) + step / 2]
        return np.unique(edges)

    def line(self) -> tuple[Array, Array]:
        """Enough points of the CDF to look like all of them."""
        if self.edges is not None:
            kept = np.unique(self.x, return_index=True)[1]
            kept = kept[_thinned(len(kept))]
        else:
            # A point and the next, so that a jump stays upright.
            kept = np.union1d(_thinned(len(self.x)), np.flatnonzero(np.diff(self.cdf) > 1 / _MOST_POINTS))
            kept = np.union1d(kept, (kept + 1).clip(max=len(self.x) - 1))
        return self.x[kept], self.cdf[kept]

    def quantile_pairs(self) -> tuple[Array, Array]:
        """Levels, and the data's quantiles at them. Tied values stand at the middle of their jump."""
        if self.edges is not None:
            x, levels = self.line()
        else:
            rising = np.flatnonzero(np.diff(self.cdf) > 0)
            rising = rising[_thinned(len(rising))]
            x, levels = ((column[rising] / 2 + column[rising + 1] / 2) for column in (self.x, self.cdf))
        inside = (levels > 0) & (levels < 1)
        return levels[inside], x[inside]


def _thinned(size: int) -> Array:
    """Indices that are even in the middle, and crowd towards both ends."""
    if size <= _MOST_POINTS:
        return np.arange(size)
    tail = np.geomspace(1, size, _MOST_POINTS // 4).astype(int) - 1
    return np.unique(np.r_[tail, np.linspace(0, size - 1, _MOST_POINTS // 2).astype(int), size - 1 - tail])
