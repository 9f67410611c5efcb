"""Families whose CDF is elementary, or the normal one."""

from typing import Any

import numpy as np
from scipy import special

from .._typing import Array
from .base import Activation, Shape

_LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)


def softplus(z: Array) -> Array:
    """log(1 + e^z); several times faster than `np.logaddexp`."""
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def _log_one_minus_exp(log_hazard: Array) -> Array:
    """log(1 - exp(-H)) from log H, also where H underflows."""
    return np.where(log_hazard < -40, log_hazard, np.log(-np.expm1(-np.exp(log_hazard))))


class Symmetric(Activation):
    """A family that is its own mirror image."""

    def sf(self, z: Array, *shapes: Any) -> Array:
        return self.cdf(-z, *shapes)

    def logsf(self, z: Array, *shapes: Any) -> Array:
        return self.logcdf(-z, *shapes)

    def isf(self, p: Array, *shapes: Any) -> Array:
        return -self.ppf(p, *shapes)

    def tail(self, z: Array, *shapes: Any) -> Array:
        return self.cdf(-np.abs(z), *shapes)


class Normal(Symmetric):
    name, rarity = "normal", 0.0

    def cdf(self, z: Array, *shapes: Any) -> Array:
        return special.ndtr(z)

    def logcdf(self, z: Array, *shapes: Any) -> Array:
        return special.log_ndtr(z)

    def logpdf(self, z: Array, *shapes: Any) -> Array:
        return -0.5 * z * z - _LOG_ROOT_TAU

    def ppf(self, p: Array, *shapes: Any) -> Array:
        return special.ndtri(p)

    def draw(self, size: int, rng: Any, *shapes: Any) -> Array:
        return rng.standard_normal(size)


class Lognormal(Normal):
    name, walls, rarity = "lognormal", 1, 0.0


class JohnsonSB(Normal):
    name, walls, rarity = "johnsonsb", 2, 3.0

    def describe(self, loc: float, scale: float, *shapes: float) -> dict[str, float]:
        return {"a": -loc / scale, "b": 1 / scale}


class Logistic(Symmetric):
    name, rarity = "logistic", 3.0

    def cdf(self, z: Array, *shapes: Any) -> Array:
        return 1 / (1 + np.exp(-z))

    def logcdf(self, z: Array, *shapes: Any) -> Array:
        return -softplus(-z)

    def logpdf(self, z: Array, *shapes: Any) -> Array:
        inner = -np.abs(z)
        return inner - 2 * np.log1p(np.exp(inner))

    def ppf(self, p: Array, *shapes: Any) -> Array:
        return np.log(p / (1 - p))


class Loglogistic(Logistic):
    name, walls, rarity = "loglogistic", 1, 3.0

    def describe(self, loc: float, scale: float, *shapes: float) -> dict[str, float]:
        return {"c": 1 / scale, "scale": float(np.exp(loc))}


class Uniform(Logistic):
    name, walls, rarity = "uniform", 2, 0.0
    learns_loc = learns_scale = False

    def describe(self, loc: float, scale: float, *shapes: float) -> dict[str, float]:
        return {}


class Laplace(Symmetric):
    name, rarity = "laplace", 2.0

    def cdf(self, z: Array, *shapes: Any) -> Array:
        half = 0.5 * np.exp(-np.abs(z))
        return np.where(z > 0, 1 - half, half)

    def logcdf(self, z: Array, *shapes: Any) -> Array:
        return np.where(z > 0, np.log1p(-0.5 * np.exp(-z)), z - np.log(2))

    def logpdf(self, z: Array, *shapes: Any) -> Array:
        return -np.abs(z) - np.log(2)

    def ppf(self, p: Array, *shapes: Any) -> Array:
        return np.copysign(np.log(2 * np.minimum(p, 1 - p)), p - 0.5)


class GumbelLeft(Activation):
    name, rarity = "gumbel_left", 4.0

    def cdf(self, z: Array, *shapes: Any) -> Array:
        return -np.expm1(-np.exp(z))

    def sf(self, z: Array, *shapes: Any) -> Array:
        return np.exp(-np.exp(z))

    def logcdf(self, z: Array, *shapes: Any) -> Array:
        return _log_one_minus_exp(z)

    def logsf(self, z: Array, *shapes: Any) -> Array:
        return -np.exp(z)

    def logpdf(self, z: Array, *shapes: Any) -> Array:
        return z - np.exp(z)

    def ppf(self, p: Array, *shapes: Any) -> Array:
        return np.log(-np.log1p(-p))

    def isf(self, p: Array, *shapes: Any) -> Array:
        return np.log(-np.log(p))


class Gumbel(GumbelLeft):
    name, reflected, rarity = "gumbel", True, 2.0


class Weibull(GumbelLeft):
    name, walls, rarity = "weibull", 1, 0.1

    def describe(self, loc: float, scale: float, *shapes: float) -> dict[str, float]:
        return {"c": 1 / scale, "scale": float(np.exp(loc))}


class WeibullMax(Weibull):
    name, reflected, rarity = "weibull_max", True, 3.0


class Exponential(GumbelLeft):
    name, walls, rarity = "exponential", 1, 0.0
    learns_scale = False

    def describe(self, loc: float, scale: float, *shapes: float) -> dict[str, float]:
        return {"scale": float(np.exp(loc))}


class Pareto(Activation):
    """Pareto's second kind, scipy's ``lomax``: sf = (1 + e^z / c)^-c, an exponential at large c."""

    name, walls, rarity = "pareto", 1, 1.5
    learns_scale = False
    shapes = (Shape("c", 2.0, 0.05, 1e3),)

    def logsf(self, z: Array, *shapes: Any) -> Array:
        (c,) = shapes
        return -c * softplus(z - np.log(c))

    def sf(self, z: Array, *shapes: Any) -> Array:
        return np.exp(self.logsf(z, *shapes))

    def cdf(self, z: Array, *shapes: Any) -> Array:
        return -np.expm1(self.logsf(z, *shapes))

    def logcdf(self, z: Array, *shapes: Any) -> Array:
        return np.where(z < -50, z, np.log(self.cdf(z, *shapes)))

    def logpdf(self, z: Array, *shapes: Any) -> Array:
        (c,) = shapes
        return z + (1 + 1 / c) * self.logsf(z, c)

    def ppf(self, p: Array, *shapes: Any) -> Array:
        (c,) = shapes
        return np.log(c * np.expm1(-np.log1p(-p) / c))

    def isf(self, p: Array, *shapes: Any) -> Array:
        (c,) = shapes
        power = -np.log(p) / c
        return power + np.log(-c * np.expm1(-power))

    def shape_gradient(self, z: Array, tail: Array, *shapes: Any) -> list[Array]:
        (c,) = shapes
        logsf = self.logsf(z, c)
        return [np.exp(logsf) * (c * np.expm1(logsf / c) - logsf)]

    def describe(self, loc: float, scale: float, *shapes: float) -> dict[str, float]:
        return {"c": shapes[0], "scale": shapes[0] * float(np.exp(loc))}
