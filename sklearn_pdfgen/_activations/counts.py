"""Laws of counts, as smooth CDFs that equal the discrete ones at the edges of the cells.

With b = x + 1/2 = e^z, the edge above the count k lies at b = k + 1, and the classical identities

    Poisson:            P(K <= k) = Q(b, mu), the upper incomplete gamma function
    negative binomial:  P(K <= k) = I(n / (n + mu); n, b), the incomplete beta function

rise smoothly from 0 at b = 0. So each is a law of `incomplete` with its argument and its shape exchanged.
"""

import numpy as np
from scipy import special

from .._typing import Array
from .base import DIFFERENCE_STEP, Shape, Values
from .incomplete import LogGamma, LogitBeta
from .law import LINE, Law

_GAMMA = LogGamma("gamma", LINE, rarity=0.0)
_BETA = LogitBeta("beta", LINE, rarity=0.0)
_LARGEST_Z = 200.0  # Beyond e^200, either way, the special functions overflow, and no count lies there.

MEAN = Shape("mu", 2.0, 1e-10, 1e11)
DISPERSION = Shape("n", 3.0, 1e-4, 1e7)  # At its upper end the law is Poisson's.


def _edge(z: Array) -> Array:
    return np.exp(np.clip(z, -_LARGEST_Z, _LARGEST_Z))


def _mean_and_variance(low: Array, middle: Array, high: Array) -> tuple[Array, Array]:
    """Rough moments, from the 16%, 50% and 84% points of z."""
    low, middle, high = np.exp([low, middle, high]) - 0.5
    return np.maximum((low + middle + high) / 3, 0.1), ((high - low) / 2) ** 2


class CountLaw(Law):
    """A law of counts. The derivative of a special function by its shape is taken by differences."""

    discrete = True

    def _variance(self, *shapes: Values) -> Values:
        raise NotImplementedError

    def ppf(self, p: Array, *shapes: Values) -> Array:
        return self._invert(p, shapes, upper=False, start=self._rough_z(special.ndtri(p), *shapes))

    def isf(self, p: Array, *shapes: Values) -> Array:
        return self._invert(p, shapes, upper=True, start=self._rough_z(-special.ndtri(p), *shapes))

    def _rough_z(self, normal: Array, *shapes: Values) -> Array:
        """A start for a root: Wilson and Hilferty's quantile of the gamma with this mean and variance."""
        mean = shapes[0] + 0.5
        spread = np.sqrt(self._variance(*shapes)) / (3 * mean)
        return (np.log(mean) + 3 * np.log(np.maximum(1 - spread**2 + normal * spread, 0.1))).ravel()

    def logpdf(self, z: Array, *shapes: Values) -> Array:
        mean = shapes[0]
        step = DIFFERENCE_STEP * np.minimum(np.sqrt(self._variance(*shapes)) / mean, 1)

        lower = self.cdf(z, *shapes) < 0.5
        logpdf = np.empty(lower.shape)
        for log_tail, rows in ((self.logcdf, lower), (self.logsf, ~lower)):
            if rows.any():
                at, h, *own = (np.broadcast_to(array, rows.shape)[rows] for array in (z, step, *shapes))
                before, after = log_tail(np.array([at - h, at + h]), *own)
                logpdf[rows] = (before + after) / 2 + np.log(np.abs(after - before) / (2 * h))
        return np.where(np.isnan(logpdf), -np.inf, logpdf)


class Poisson(CountLaw):
    """The shape is the mean."""

    def _as_gamma(self, z: Array, mean: Values) -> tuple[Array, Array]:
        edge = _edge(z)
        return np.log(mean / edge), edge

    def _variance(self, *shapes: Values) -> Values:
        return shapes[0]

    def cdf(self, z: Array, *shapes: Values) -> Array:
        return _GAMMA.sf(*self._as_gamma(z, *shapes))

    def sf(self, z: Array, *shapes: Values) -> Array:
        # Beside the wall the lower gamma function wavers in its last digits, and the upper one does not.
        return np.where(z < -10, 1 - self.cdf(z, *shapes), _GAMMA.cdf(*self._as_gamma(z, *shapes)))

    def logcdf(self, z: Array, *shapes: Values) -> Array:
        return _GAMMA.logsf(*self._as_gamma(z, *shapes))

    def logsf(self, z: Array, *shapes: Values) -> Array:
        beside_wall = np.log1p(-self.cdf(z, *shapes))
        return np.where(z < -10, beside_wall, _GAMMA.logcdf(*self._as_gamma(z, *shapes)))

    def tail(self, z: Array, *shapes: Values) -> Array:
        return np.where(z > 0, _GAMMA.cdf(*self._as_gamma(z, *shapes)), special.gammaincc(_edge(z), *shapes))

    def shape_gradient(self, z: Array, tail: Array, *shapes: Values) -> list[Array]:
        return [-np.exp(_GAMMA.logpdf(*self._as_gamma(z, *shapes)))]

    def match(self, low: Array, middle: Array, high: Array) -> tuple[Values, ...]:
        mean, _ = _mean_and_variance(low, middle, high)
        return 0.0, 1.0, mean


class NegativeBinomial(CountLaw):
    """The shapes are the mean and n, whose estimates are uncorrelated. The variance is mu + mu^2 / n."""

    def _as_beta(self, z: Array, mean: Values, n: Values) -> tuple[Array, ...]:
        return tuple(np.broadcast_arrays(np.log(n / mean), n, _edge(z)))

    def _variance(self, *shapes: Values) -> Values:
        mean, n = shapes
        return mean + mean * mean / n

    def cdf(self, z: Array, *shapes: Values) -> Array:
        return _BETA.cdf(*self._as_beta(z, *shapes))

    def sf(self, z: Array, *shapes: Values) -> Array:
        return _BETA.sf(*self._as_beta(z, *shapes))

    def logcdf(self, z: Array, *shapes: Values) -> Array:
        return _BETA.logcdf(*self._as_beta(z, *shapes))

    def logsf(self, z: Array, *shapes: Values) -> Array:
        return _BETA.logsf(*self._as_beta(z, *shapes))

    def shape_gradient(self, z: Array, tail: Array, *shapes: Values) -> list[Array]:
        mean, n = shapes
        by_mean = -np.exp(_BETA.logpdf(*self._as_beta(z, mean, n)))
        # Near Poisson's law n changes next to nothing, so the step is a long one.
        step = 100 * DIFFERENCE_STEP
        rise = self.tail(z, mean, n * np.exp(step)) - self.tail(z, mean, n * np.exp(-step))
        return [by_mean, np.where(z > 0, -rise, rise) / (2 * step)]

    def match(self, low: Array, middle: Array, high: Array) -> tuple[Values, ...]:
        mean, variance = _mean_and_variance(low, middle, high)
        return 0.0, 1.0, mean, mean * mean / np.maximum(variance - mean, mean / 5)
