"""The rising map from the values of one column to uniform or normal ones, and its inverse."""

from functools import cached_property

import numpy as np
from scipy import special

from .._distribution import Distribution, Grid, Network, from_probit, probit
from .._typing import Array

_MAX_SCORE = 37.0  # Normal scores end here, where their tail probability is about the smallest float.
_WALL_SCORE = 8.0  # About as far out as a uniform output can tell.
_AT_WALL = 1e-6  # Of the spread: a value this near a wall is on it.
_ON_GRID = 1e-6  # Of a step: an inverse this near a value of the grid is that value.


class ColumnMap(Network):
    """The mid-distribution function P(X < x) + P(X = x) / 2, where a value on a grid stands for its cell.

    It is linear across each cell, so a value of the grid gets the middle of its cell's share, and values
    between those keep their order.
    """

    def __init__(self, distribution: Distribution, grid: Grid | None) -> None:
        self.distribution = distribution._on_floats()
        self.grid = grid
        self.points = distribution.network.masses

    def to_uniform(self, x: Array) -> Array:
        return self.tail(x)

    def from_uniform(self, u: Array) -> Array:
        # The ends are taken as the nearest outputs that can be told from them.
        x = np.where(u == 0, *self.support)
        inside = (u > 0) & (u < 1)
        x[inside] = self.quantile(u[inside])
        ends = np.isinf(x)
        x[ends] = self.from_normal(np.sign(x[ends]) * _WALL_SCORE)
        return x

    def to_normal(self, x: Array) -> Array:
        scores = probit(self, x)
        if (np.abs(scores) > _WALL_SCORE).any():
            lowest, highest = self._largest_scores()
            scores = scores.clip(-lowest, highest)
        return scores

    def from_normal(self, z: Array) -> Array:
        x = from_probit(self, z.clip(-_MAX_SCORE, _MAX_SCORE))
        return x.clip(-np.finfo(float).max, np.finfo(float).max)

    def _largest_scores(self) -> Array:
        """The size of the lowest and of the highest score; less at a wall that values can reach."""
        levels = special.ndtr([-_WALL_SCORE, -1.0])
        far, near = np.transpose([self.distribution.ppf(levels), self.distribution.isf(levels)])
        at_wall = np.abs(far - self.distribution.support()) <= _AT_WALL * np.ptp(near)
        return np.where(at_wall, _WALL_SCORE, _MAX_SCORE)

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = self.distribution.support()
        if self.grid is None:
            return low, high
        # A wall may stand inside the cell of a value that was recorded.
        return min(low, float(self._nearest(np.array(low)))), max(high, float(self._nearest(np.array(high))))

    def logpdf(self, x: Array) -> Array:
        return self.distribution.logpdf(x)

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        method = getattr(self.distribution, ("log" if log else "") + ("sf" if upper else "cdf"))
        if self.grid is None and not len(self.points.values):
            return method(x)
        left, right, share = self._cells(self.points.snap(x))
        edges, index = np.unique([left, right], return_inverse=True)
        at_left, at_right = method(edges)[index.reshape(2, -1)]
        if log:
            return np.logaddexp(at_left + np.log1p(-share), at_right + np.log(share))
        return at_left + share * (at_right - at_left)

    def _tail_quantile(self, p: Array, upper: bool) -> Array:
        x = self.distribution.isf(p) if upper else self.distribution.ppf(p)
        if self.grid is None or self.distribution.discrete:
            return x
        left, right, _ = self._cells(x)
        method = self.distribution.sf if upper else self.distribution.cdf
        at_left = method(left)
        share = ((p - at_left) / (method(right) - at_left)).clip(0, 1)
        across = np.where(np.abs(share - 0.5) < _ON_GRID, self._nearest(x), left + share * (right - left))
        in_cell = (right - left > self.grid.step / 2) & np.isfinite(across)
        return np.where(in_cell, across.clip(*self.support), x)

    def _nearest(self, x: Array) -> Array:
        """The nearest value of the grid, continued below its lowest."""
        return x if self.grid is None else self.grid._replace(lowest=-np.inf).round(x)

    def _cells(self, x: Array) -> tuple[Array, Array, Array]:
        """The ends of the range across which the map is linear at x, and how far across x lies."""
        left, right, share = x.copy(), x.copy(), np.full(len(x), 0.5)
        if self.grid is not None:
            centres = self._nearest(x)
            # A cell with a point mass is left as it is, so that the point keeps its own share.
            rows = np.isfinite(centres)
            if not self.distribution.discrete:
                rows &= ~np.isin(centres, self._nearest(self.points.values))
            left[rows] = centres[rows] - self.grid.step / 2
            right[rows] = centres[rows] + self.grid.step / 2
            share[rows] = (0.5 + (x - centres)[rows] / self.grid.step).clip(0, 1)
        on_points = np.isin(x, self.points.values) & (left == right)
        left[on_points] = np.nextafter(x[on_points], -np.inf)
        return left, right, share
