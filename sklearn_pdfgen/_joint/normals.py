"""A layer of many normals: what a joint distribution's neurons are for one feature."""

from functools import cached_property

import numpy as np
from scipy import special

from .._distribution.network import LOG_TINY, Component, Network
from .._numerics.blocks import blocks
from .._numerics.logspace import log_sum
from .._typing import Array, Random

_MARKS = np.linspace(-8, 8, 33)  # In standard deviations.


class Normals(Network):
    """As a `Layer` of normal neurons, but evaluated all at once, since there may be hundreds."""

    kind = "normals"
    draws_directly = True
    support = (-np.inf, np.inf)

    def __init__(self, weights: Array, means: Array, deviations: Array) -> None:
        self.weights, self.means, self.deviations = weights, means, deviations

    def _standardise(self, x: Array) -> Array:
        return (x - self.means[:, None]) / self.deviations[:, None]

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        result = np.empty(len(x))
        for rows in blocks(len(x), len(self.weights)):
            z, part = self._standardise(x[rows]) * (-1 if upper else 1), result[rows]
            part[:] = np.where(z.min(axis=0) > 9, 1.0, np.minimum(self.weights @ special.ndtr(z), 1))
            if log and (far := np.log(part, out=part) < LOG_TINY).any():
                part[far] = log_sum(np.log(self.weights)[:, None] + special.log_ndtr(z[:, far]))
        return result

    def logpdf(self, x: Array) -> Array:
        result, peaks = np.empty(len(x)), np.log(self.weights / self.deviations / np.sqrt(2 * np.pi))
        for rows in blocks(len(x), len(self.weights)):
            result[rows] = log_sum(peaks[:, None] - self._standardise(x[rows]) ** 2 / 2)
        return result

    def quantile(self, p: Array, upper: bool = False) -> Array:
        result, far, grid = np.empty(len(p)), p > 0.5, self.landmarks()
        for side, rows in ((upper, ~far), (not upper, far)):
            if rows.any():
                target, order = np.log(np.minimum(p, 1 - p)[rows]), -1 if side else 1
                # For a few quantiles, a coarse grid starts Newton's method for less than it saves.
                points = grid[:: order * max(len(grid) // (32 + len(p)), 1)]
                start = np.interp(target, self.tail(points, side, log=True), points)
                # No normal's quantile lies outside those of the extreme means and deviations.
                spread = np.outer(
                    [self.deviations.min(), self.deviations.max()], order * special.ndtri_exp(target)
                )
                low, high = self.means.min() + spread.min(axis=0), self.means.max() + spread.max(axis=0)
                result[rows] = self.solve(target, side, low, high, start)
        return result

    def draw(self, size: int, rng: Random) -> Array:
        chosen = rng.choice(len(self.weights), size, p=self.weights)
        return self.means[chosen] + self.deviations[chosen] * rng.standard_normal(size)

    def landmarks(self) -> Array:
        return self._marks

    @cached_property
    def _marks(self) -> Array:
        # On grids whose steps are powers of two, normals that overlap share their marks.
        steps = 2.0 ** np.floor(np.log2(self.deviations / 2))[:, None]
        return np.unique(np.rint((self.means[:, None] + self.deviations[:, None] * _MARKS) / steps) * steps)

    def components(self) -> list[Component]:
        return [
            Component(
                1.0, f"a mixture of {len(self.weights)} normals" if len(self.weights) > 1 else "normal", {}
            )
        ]
