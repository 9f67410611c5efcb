"""A mixture of normals for each of many rows, evaluated for all rows at once."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from .._typing import Array
from .logspace import log_sum
from .roots import find_root

LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
_TOL = 1e-9  # Of the level of a quantile, relative to its smaller tail.
_REMAINDER = 0.551 / 24  # The most that the fourth derivative of the normal CDF can be, over 4!.
_PAGE_LINEAR, _PAGE_CUBIC = 0.7988, 0.03528  # 2 ndtr(t) - 1 is tanh(a t + b t^3), to within 3e-4.
_ROUGH_STEPS = 2
_FAINTEST = 1e-25  # Products of lesser weights would be subnormal floats, which are many times slower.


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

        The normal CDF is the main cost, so most levels get one exact evaluation: a rough start is corrected
        by the Taylor cubic of F there. Where the cubic's remainder may be too large, a search takes over.
        """
        weights, means, deviations = (np.ascontiguousarray(field.T) for field in self)
        weights = np.maximum(weights, _FAINTEST)
        start = _rough_quantile(weights, means, deviations, p)
        precisions = 1 / deviations
        t = start - means[:, None]
        t *= precisions[:, None]
        miss = _weigh(special.ndtr(t), weights) - p
        bell = np.square(t)
        bell *= -0.5
        np.exp(np.maximum(bell, np.log(_FAINTEST), out=bell), out=bell)
        heights = weights * precisions * np.exp(-LOG_ROOT_TWO_PI)
        slope = _weigh(bell, heights)
        third = -_weigh(bell, heights * precisions**2)
        bell *= t
        second = -_weigh(bell, heights * precisions)
        bell *= t
        third += _weigh(bell, heights * precisions**2)
        step = np.zeros(p.shape)
        for _ in range(4):
            left = miss + step * (slope + step * (second / 2 + step * third / 6))
            step -= left / (slope + step * (second + step * third / 2))
        remainder = _REMAINDER * np.square(step * step) * (weights * precisions**4).sum(axis=0)
        result = start + step
        error = np.abs(left) + remainder + np.finfo(float).eps
        level, row = np.nonzero(~(error <= _TOL * np.minimum(p, 1 - p)))
        if len(row):
            result[level, row] = self.take(row)._search(p[level, row], start[level, row])
        return result

    def _search(self, p: Array, start: Array) -> Array:
        """One quantile of each row. Newton's method solves ndtri(F(z)) = ndtri(p), a line for one normal."""
        target = special.ndtri(p)
        # The quantile of a mixture lies between the least and the greatest of those of its neurons.
        alone = self.means + self.deviations * target[:, None]
        side = np.where(target > 0, -1.0, 1.0)  # Each level is summed from its smaller tail.

        def residual(z: Array, rows: Array) -> tuple[Array, Array]:
            weights, means, deviations = self.take(rows)
            t = (z[:, None] - means) / deviations * side[rows, None]
            score = special.ndtri(np.minimum(np.vecdot(weights, special.ndtr(t)), 1))
            slope = np.vecdot(weights / deviations, np.exp((score[:, None] ** 2 - t**2) / 2))
            return side[rows] * score - target[rows], slope

        return find_root(residual, alone.min(axis=1), alone.max(axis=1), start, _TOL / 10)


def _weigh(terms: Array, weights: Array) -> Array:
    return np.einsum("mkn,mn->kn", terms, weights)


def _rough_quantile(weights: Array, means: Array, deviations: Array, p: Array) -> Array:
    """Newton steps on logit(F), in single precision and with the normal CDF as a tanh (Page, 1977).

    The neurons are on the first axis here.
    """
    centre = (weights * means).sum(axis=0)
    unit = (weights * (deviations + np.abs(means - centre) / 2)).sum(axis=0)
    rates = (unit / deviations).astype(np.float32)
    offsets = ((means - centre) / deviations).astype(np.float32)[:, None]
    weights = weights.astype(np.float32)
    z = special.ndtri(p).astype(np.float32)
    target = (special.logit(p) / 2).astype(np.float32)
    for _ in range(_ROUGH_STEPS):
        # The work is in place, as fresh arrays of this size cost as much as the arithmetic.
        t = z * rates[:, None]
        t -= offsets
        factor = np.square(t)
        factor *= _PAGE_CUBIC
        factor += _PAGE_LINEAR
        t *= factor
        rise = np.tanh(t, out=t)
        level = _weigh(rise, weights).clip(-0.999999, 0.999999)
        factor -= 2 * _PAGE_LINEAR / 3  # Now a third of the derivative of a t + b t^3
        factor *= np.subtract(1, np.square(rise, out=rise), out=rise)
        slope = 3 * _weigh(factor, weights * rates) / (1 - level * level)
        z -= np.nan_to_num((np.arctanh(level) - target) / slope).clip(-1, 1)
    return centre + unit * z
