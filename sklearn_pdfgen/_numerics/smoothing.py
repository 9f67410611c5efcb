"""The mean of one fixed function under each of very many normals.

The function may jump, which defeats Gaussian quadrature. But normals compose: with s^2 = a^2 + b^2,

    E g(m + s Z) = E g_a(m + b Z),    where g_a(z) = E g(z + a Z).

g_a is smooth on the scale a, so the trapezoidal rule with nodes about a apart gives the right side to
exp(-pi^2 (a / spacing)^2) of a jump. g_a is tabulated once for a ladder of scales, each rung from the one
below, as in a Gaussian pyramid (Burt and Adelson, 1983). Each normal then reads some thirty entries.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import hermite_e
from scipy import ndimage

from .._typing import Array
from .blocks import blocks

REACH = 32.0  # The tables span this far on each side of zero, and hold their last value beyond.
_FINEST = 2.0**-8  # The spacing of the first table. Each further one has twice that of the last.
_RUNGS = 11
_SCALE = 1.25  # The a of a table, in units of its spacing. The rule's error is then 2e-7 of a jump.
_WINDOW = np.arange(-22, 23)  # Entries read: 6.5 deviations at least, as b stays under 2.7 a.
_NODES, _WEIGHTS = hermite_e.hermegauss(7)


def hermite_powers(g: Callable[[Array], Array], means: Array, deviations: Array) -> Array:
    """E g and E g^2 under each normal by Gauss-Hermite quadrature, which needs g to be smooth there."""
    values = g((means[:, None] + deviations[:, None] * _NODES).ravel()).reshape(-1, len(_NODES))
    return np.array([values, values**2]) @ (_WEIGHTS / _WEIGHTS.sum())


class SmoothedPowers:
    """The first two moments of g(m + s Z), for the broken line g through the points (z, values).

    z never falls, and a repeated z is a jump.
    """

    def __init__(self, z: Array, values: Array) -> None:
        self.z, self.values = z, values
        tables = [self._cell_means()]
        # A mean over a cell has already added the variance of a uniform.
        tables[0] = self._blur(tables[0], _SCALE**2 - 1 / 12)
        for _ in range(_RUNGS - 1):
            tables.append(self._blur(tables[-1], 3 * _SCALE**2)[:, ::2])
        self._sizes = np.array([table.shape[1] for table in tables])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._entries = np.hstack(tables)

    @staticmethod
    def _blur(table: Array, variance: float) -> Array:
        return ndimage.gaussian_filter1d(table, np.sqrt(variance), mode="nearest", truncate=7)

    def _cell_means(self) -> Array:
        """The exact means of g and of its square over the cell around each entry of the first table."""
        edges = np.arange(-REACH - _FINEST / 2, REACH + _FINEST, _FINEST)
        cuts = np.union1d(edges, self.z.clip(edges[0], edges[-1]))
        lengths = np.diff(cuts)
        middles = cuts[:-1] + lengths / 2
        # The two-point Gauss rule is exact for the square of a line.
        g = np.interp(middles + np.outer([-1, 1], lengths / np.sqrt(12)), self.z, self.values)
        areas = lengths * np.array([g.mean(axis=0), (g**2).mean(axis=0)])
        return np.add.reduceat(areas, cuts.searchsorted(edges[:-1]), axis=1) / _FINEST

    def __call__(self, means: Array, deviations: Array) -> Array:
        """E g and E g^2, of shape (2, n), for n normals."""
        result = np.empty((2, len(means)))
        rung = np.floor(np.log2(deviations / (np.sqrt(2) * _SCALE * _FINEST))).clip(-1, _RUNGS - 1)
        # A normal that is narrower than the first table seldom holds a jump, so plain quadrature serves.
        narrow = rung < 0
        result[:, narrow] = hermite_powers(
            lambda z: np.interp(z, self.z, self.values), means[narrow], deviations[narrow]
        )
        wide = np.flatnonzero(~narrow)
        for block in blocks(len(wide), 8 * len(_WINDOW)):
            rows = wide[block]
            result[:, rows] = self._read(rung[rows].astype(int), means[rows], deviations[rows])
        return result

    def _read(self, rung: Array, means: Array, deviations: Array) -> Array:
        spacing = _FINEST * 2.0**rung
        position = (means.clip(-2 * REACH, 2 * REACH) + REACH) / spacing
        entry = np.rint(position).astype(int)[:, None] + _WINDOW
        variance = (deviations / spacing) ** 2 - _SCALE**2
        weights = np.exp((entry - position[:, None]) ** 2 * (-0.5 / variance)[:, None])
        entry = entry.clip(0, self._sizes[rung, None] - 1) + self._starts[rung, None]
        return np.vecdot(self._entries.take(entry, axis=1), weights) / weights.sum(axis=1)
