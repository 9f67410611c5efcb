"""The two laws of extreme value theory, each with a shape xi of either sign (Coles, 2001, chapters 3 and 4).

Both are functions of y = log(1 + xi u) / xi, which is u itself at xi = 0. A positive xi gives a power tail,
and a negative one ends the support at u = -1 / xi. A neuron's shapes are positive and are learned as
logarithms, so these laws take exp(3 xi) as theirs. The prior on a shape then expects |xi| near 0.3 or less,
as floods, winds and losses have it.
"""

import numpy as np

from .._typing import Array
from .base import Shape, Values
from .elementary import ByHazard, SmallestExtreme, softplus
from .law import LINE, Law

_STRETCH = 3.0
_LARGEST_XI = 5.0
_SERIES = 1e-4  # Below it, three terms of the series in `_by_log_shape` beat the cancelling formula.
_EXTREME = SmallestExtreme("gumbel_left", LINE, rarity=0.0)

TAIL_SHAPE = Shape("xi", 1.0, np.exp(-_STRETCH * _LARGEST_XI), np.exp(_STRETCH * _LARGEST_XI))


def xi_of(shape: Values) -> Array:
    """The shape of the textbooks. An exact zero is moved by less than any result can show."""
    xi = np.log(shape) / _STRETCH
    return np.where(xi == 0, 1e-100, xi)


def _reduce(u: Array, xi: Array) -> Array:
    """y, which is infinite beyond the end of the support."""
    product = xi * u
    return np.where(np.abs(product) < 1e-17, u, np.log1p(np.maximum(product, -1.0)) / xi)


def _by_log_shape(y: Array, xi: Array, log_slope: Array) -> Array:
    """The derivative of a CDF by the log of its shape, given the log of its derivative by y.

    At a fixed u, dy/dxi = -y^2 (e^-w - 1 + w) / w^2, with w = xi y.
    """
    w = xi * y
    ratio = np.where(np.abs(w) < _SERIES, 1 / 2 - w / 6 + w * w / 24, (np.expm1(-w) + w) / (w * w))
    slope = np.exp(log_slope)
    return np.where(slope > 0, -slope * y * y * ratio / _STRETCH, 0.0)


class GeneralisedExtreme(Law):
    """cdf = exp(-e^-y), with u = z: the law of the largest of many values."""

    def cdf(self, z: Array, *shapes: Values) -> Array:
        return _EXTREME.sf(-_reduce(z, xi_of(*shapes)))

    def sf(self, z: Array, *shapes: Values) -> Array:
        return _EXTREME.cdf(-_reduce(z, xi_of(*shapes)))

    def logcdf(self, z: Array, *shapes: Values) -> Array:
        return _EXTREME.logsf(-_reduce(z, xi_of(*shapes)))

    def logsf(self, z: Array, *shapes: Values) -> Array:
        return _EXTREME.logcdf(-_reduce(z, xi_of(*shapes)))

    def logpdf(self, z: Array, *shapes: Values) -> Array:
        xi = xi_of(*shapes)
        y = _reduce(z, xi)
        return np.where(np.isinf(y), -np.inf, _EXTREME.logpdf(-y) - xi * y)

    def ppf(self, p: Array, *shapes: Values) -> Array:
        xi = xi_of(*shapes)
        return np.expm1(-xi * _EXTREME.isf(p)) / xi

    def isf(self, p: Array, *shapes: Values) -> Array:
        xi = xi_of(*shapes)
        return np.expm1(-xi * _EXTREME.ppf(p)) / xi

    def standard_support(self, *shapes: float) -> tuple[float, float]:
        if shapes[0] == 1:
            return -np.inf, np.inf
        end = float(-1 / xi_of(*shapes))
        return (end, np.inf) if end < 0 else (-np.inf, end)

    def shape_gradient(self, z: Array, tail: Array, *shapes: Values) -> list[Array]:
        xi = xi_of(*shapes)
        y = _reduce(z, xi)
        return [_by_log_shape(y, xi, _EXTREME.logpdf(-y))]


class LogGeneralisedPareto(ByHazard):
    """sf = e^-y, with u = e^z: the law of the log of the excess over a high threshold."""

    def logsf(self, z: Array, *shapes: Values) -> Array:
        xi = xi_of(*shapes)
        # A power tail goes on after e^z has overflowed.
        return -np.where((z > 600) & (xi > 0), softplus(z + np.log(xi)) / xi, _reduce(np.exp(z), xi))

    def logcdf(self, z: Array, *shapes: Values) -> Array:
        return np.where(z < -50, z, np.log(self.cdf(z, *shapes)))

    def logpdf(self, z: Array, *shapes: Values) -> Array:
        logsf = self.logsf(z, *shapes)
        return np.where(np.isinf(logsf), -np.inf, z + (1 + xi_of(*shapes)) * logsf)

    def _position(self, y: Array, xi: Array) -> Array:
        """The z for a y, without forming e^(xi y), which may overflow."""
        w = xi * y
        near = np.abs(w) < 1e-17
        return np.where(near, np.log(y), np.maximum(w, 0) + np.log(-np.expm1(-np.abs(w)) / np.abs(xi)))

    def ppf(self, p: Array, *shapes: Values) -> Array:
        return self._position(-np.log1p(-p), xi_of(*shapes))

    def isf(self, p: Array, *shapes: Values) -> Array:
        return self._position(-np.log(p), xi_of(*shapes))

    def standard_support(self, *shapes: float) -> tuple[float, float]:
        xi = xi_of(*shapes)
        return -np.inf, float(-np.log(-xi)) if xi < 0 else np.inf

    def shape_gradient(self, z: Array, tail: Array, *shapes: Values) -> list[Array]:
        logsf = self.logsf(z, *shapes)
        return [_by_log_shape(-logsf, xi_of(*shapes), logsf)]
