"""Families with a parameter to spare, for shapes between the textbook ones."""

from typing import Any

import numpy as np
from scipy import special

from .._typing import Array
from .base import Activation, Shape
from .elementary import Normal, Pareto
from .incomplete import Gamma

_NORMAL = Normal()


class GeneralisedGamma(Gamma):
    """A power of a gamma: it holds the Weibull and the half-normal, and nears the lognormal."""

    name, rarity, learns_scale = "gengamma", 1.5, True
    shapes = (Shape("a", 1.0, 0.05, 100.0),)
    match = Activation.match

    def describe(self, loc: float, scale: float, *shapes: float) -> dict[str, float]:
        return {"a": shapes[0], "c": 1 / scale, "scale": float(np.exp(loc)) / shapes[0] ** scale}


class Burr(Pareto):
    """A power of a Pareto, scipy's ``burr12``: a power law at each end."""

    name, rarity, learns_scale = "burr", 3.0, True
    shapes = (Shape("d", 1.5, 0.05, 100.0),)

    def describe(self, loc: float, scale: float, *shapes: float) -> dict[str, float]:
        return {"c": 1 / scale, "d": shapes[0], "scale": float(np.exp(loc)) * shapes[0] ** scale}


class SinhArcsinh(Activation):
    """cdf = ndtr(sinh(w)), w = b asinh(z / b) - log(a) / 2, after Jones and Pewsey.

    It is the normal at a = b = 1. a > 1 skews it to the right, and b < 1 gives it heavier tails.
    """

    name, rarity = "sinharcsinh", 3.5
    shapes = (Shape("a", 1.0, 0.1, 10.0), Shape("b", 1.0, 0.2, 5.0))

    def _angle(self, z: Array, a: Any, b: Any) -> Array:
        return np.minimum(np.maximum(b * np.arcsinh(z / b) - np.log(a) / 2, -300), 300)

    def cdf(self, z: Array, *shapes: Any) -> Array:
        return special.ndtr(np.sinh(self._angle(z, *shapes)))

    def sf(self, z: Array, *shapes: Any) -> Array:
        return special.ndtr(-np.sinh(self._angle(z, *shapes)))

    def logcdf(self, z: Array, *shapes: Any) -> Array:
        return special.log_ndtr(np.sinh(self._angle(z, *shapes)))

    def logsf(self, z: Array, *shapes: Any) -> Array:
        return special.log_ndtr(-np.sinh(self._angle(z, *shapes)))

    def tail(self, z: Array, *shapes: Any) -> Array:
        normal = np.sinh(self._angle(z, *shapes))
        return special.ndtr(np.where(z > 0, -normal, normal))

    def logpdf(self, z: Array, *shapes: Any) -> Array:
        w = self._angle(z, *shapes)
        return _NORMAL.logpdf(np.sinh(w)) + np.log(np.cosh(w) / np.hypot(z / shapes[1], 1))

    def _from_normal(self, normal: Array, a: Any, b: Any) -> Array:
        return b * np.sinh((np.arcsinh(normal) + np.log(a) / 2) / b)

    def ppf(self, p: Array, *shapes: Any) -> Array:
        return self._from_normal(special.ndtri(p), *shapes)

    def isf(self, p: Array, *shapes: Any) -> Array:
        return self._from_normal(-special.ndtri(p), *shapes)

    def draw(self, size: int, rng: Any, *shapes: Any) -> Array:
        return self._from_normal(rng.standard_normal(size), *shapes)

    def shape_gradient(self, z: Array, tail: Array, *shapes: Any) -> list[Array]:
        a, b = shapes
        w = self._angle(z, a, b)
        by_angle = np.exp(_NORMAL.logpdf(np.sinh(w))) * np.cosh(w)
        return [-by_angle / 2, by_angle * (w + np.log(a) / 2 - z / np.sqrt(1 + (z / b) ** 2))]
