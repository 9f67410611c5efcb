"""A mixture of normals for each of many rows, evaluated for all rows at once."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from .._typing import Array
from .logspace import log_sum
from .roots import find_root

LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
_TOL = 1e-11  # Of a quantile, in the normal score of its level.


def log_normal_mass(low: Array, high: Array) -> Array:
    """The log of the standard normal's mass in (low, high], precise in both tails."""
    mirrored = low > -high
    outer = special.log_ndtr(np.where(mirrored, -low, high))
    inner = special.log_ndtr(np.where(mirrored, -high, low))
    return np.where(low < high, outer + np.log(-np.expm1(np.fmin(inner - outer, 0))), -np.inf)


class NormalMixtures(NamedTuple):
    """Each field has the shape (n_rows, n_neurons), and the weights of a row sum to one.

    Methods take and return arrays of shape (n_points, n_rows), and leave NumPy's warnings to the caller.
    """

    weights: Array
    means: Array
    deviations: Array

    def take(self, rows: slice | Array) -> "NormalMixtures":
        return NormalMixtures(self.weights[rows], self.means[rows], self.deviations[rows])

    def _standardise(self, z: Array) -> Array:
        """Of shape (n_neurons, n_points, n_rows)."""
        return (z - self.means.T[:, None]) / self.deviations.T[:, None]

    def tail(self, z: Array, upper: bool = False) -> Array:
        """The mass at or below z, or above it."""
        tails = special.ndtr(-self._standardise(z) if upper else self._standardise(z))
        # Dividing by the same sum makes the far end exactly one.
        weights = np.broadcast_to(self.weights.T[:, None], tails.shape)
        return reduce(np.add, weights * tails) / reduce(np.add, weights)

    def logpdf(self, z: Array) -> Array:
        log_peaks = np.log(self.weights / self.deviations).T[:, None] - LOG_ROOT_TWO_PI
        return log_sum(log_peaks - self._standardise(z) ** 2 / 2)

    def log_mass(self, low: Array, high: Array) -> Array:
        """The log of the mass in (low, high]."""
        masses = log_normal_mass(self._standardise(low), self._standardise(high))
        return log_sum(np.log(self.weights).T[:, None] + masses)

    def quantile(self, p: Array) -> Array:
        """The z with mass p below it, for 0 < p < 1.

        Newton's method solves ndtri(F(z)) = ndtri(p), which is a straight line for a single normal.
        """
        row = np.broadcast_to(np.arange(len(self.weights)), p.shape).ravel()
        target = special.ndtri(p)
        # The quantile of a mixture lies between the least and the greatest of those of its neurons.
        alone = self.means.T[:, None] + self.deviations.T[:, None] * target
        start = (self.weights.T[:, None] * alone).sum(axis=0)
        side = np.where(target > 0, -1.0, 1.0).ravel()  # Each level is summed from its smaller tail.

        def residual(z: Array, points: Array) -> tuple[Array, Array]:
            weights, means, deviations = self.take(row[points])
            t = (z[:, None] - means) / deviations * side[points, None]
            score = special.ndtri(np.minimum(np.vecdot(weights, special.ndtr(t)), 1))
            slope = np.vecdot(weights / deviations, np.exp((score[:, None] ** 2 - t**2) / 2))
            return side[points] * score - target.ravel()[points], slope

        low, high = alone.min(axis=0).ravel(), alone.max(axis=0).ravel()
        return find_root(residual, low, high, start.ravel(), _TOL).reshape(p.shape)
