"""The built-in families. Each is a law on an axis, with its parameters under scipy's keywords."""

import numpy as np

from .base import Activation, Shape
from .counts import DISPERSION, MEAN, NegativeBinomial, Poisson
from .elementary import Laplace, LogGompertz, Logistic, LogLomax, Normal, SinhArcsinh, SmallestExtreme
from .extremes import TAIL_SHAPE, GeneralisedExtreme, LogGeneralisedPareto, xi_of
from .incomplete import LogGamma, LogitBeta, Student
from .law import (
    COUNTS,
    FIXED_LOGIT,
    LINE,
    LOG,
    LOG_POWER,
    LOGIT,
    MIRRORED_LINE,
    MIRRORED_LOG,
    MIRRORED_LOG_POWER,
)

_GAMMA_SHAPE = Shape("a", 2.0, 1e-3, 1e12)


def _exponential(loc: float, scale: float) -> dict[str, float]:
    return {"scale": np.exp(loc)}


def _power(loc: float, scale: float) -> dict[str, float]:
    return {"c": 1 / scale, "scale": np.exp(loc)}


def _gamma(loc: float, scale: float, a: float) -> dict[str, float]:
    return {"a": a, "scale": np.exp(loc) / a}


def _gengamma(loc: float, scale: float, a: float) -> dict[str, float]:
    return {"a": a, "c": 1 / scale, "scale": np.exp(loc) / a**scale}


def _lomax(loc: float, scale: float, c: float) -> dict[str, float]:
    return {"c": c, "scale": c * np.exp(loc)}


def _burr12(loc: float, scale: float, d: float) -> dict[str, float]:
    return {"c": 1 / scale, "d": d, "scale": np.exp(loc) * d**scale}


def _gompertz(loc: float, scale: float, c: float) -> dict[str, float]:
    return {"c": c, "scale": np.exp(loc)}


def _beta(loc: float, scale: float, *shapes: float) -> dict[str, float]:
    return dict(zip("ab", shapes, strict=False))  # The uniform is the beta with no shapes to report.


def _johnsonsb(loc: float, scale: float) -> dict[str, float]:
    return {"a": -loc / scale, "b": 1 / scale}


def _genextreme(loc: float, scale: float, shape: float) -> dict[str, float]:
    return {"c": -float(xi_of(shape)), "loc": loc, "scale": scale}  # scipy has the opposite sign here.


def _genpareto(loc: float, scale: float, shape: float) -> dict[str, float]:
    return {"c": float(xi_of(shape)), "scale": np.exp(loc)}


def _poisson(loc: float, scale: float, mean: float) -> dict[str, float]:
    return {"mu": mean}


def _nbinom(loc: float, scale: float, mean: float, n: float) -> dict[str, float]:
    return {"n": n, "p": n / (n + mean)}


SEARCHED: tuple[Activation, ...] = (  # The families that the default search tries
    Normal("normal", LINE, rarity=0.0),
    Logistic("logistic", LINE, rarity=3.0),
    Laplace("laplace", LINE, rarity=2.0),
    SmallestExtreme("gumbel", MIRRORED_LINE, rarity=2.0),
    SmallestExtreme("gumbel_left", LINE, rarity=4.0),
    Student("student", LINE, Shape("df", 3.0, 0.2, 1e3), rarity=1.5),
    SmallestExtreme("exponential", LOG, rarity=0.0, keywords=_exponential),
    Normal("lognormal", LOG_POWER, rarity=0.0),
    LogGamma("gamma", LOG, _GAMMA_SHAPE, rarity=0.0, keywords=_gamma),
    SmallestExtreme("weibull", LOG_POWER, rarity=0.1, keywords=_power),
    Logistic("loglogistic", LOG_POWER, rarity=3.0, keywords=_power),
    LogLomax("pareto", LOG, Shape("c", 2.0, 0.05, 1e3), rarity=1.5, keywords=_lomax),
    LogGamma("gamma_max", MIRRORED_LOG, _GAMMA_SHAPE, rarity=3.5, keywords=_gamma),
    SmallestExtreme("weibull_max", MIRRORED_LOG_POWER, rarity=3.0, keywords=_power),
    Logistic("uniform", FIXED_LOGIT, rarity=0.0, keywords=_beta),
    LogitBeta("beta", FIXED_LOGIT, Shape("a", 2.0), Shape("b", 2.0), rarity=0.0, keywords=_beta),
    Normal("johnsonsb", LOGIT, rarity=3.0, keywords=_johnsonsb),
    LogGamma("gengamma", LOG_POWER, Shape("a", 1.0, 0.05, 100.0), rarity=1.0, keywords=_gengamma),
    LogLomax("burr", LOG_POWER, Shape("d", 1.5, 0.05, 100.0), rarity=3.0, keywords=_burr12),
    SinhArcsinh("sinharcsinh", LINE, Shape("a", 1.0, 0.1, 10.0), Shape("b", 1.0, 0.2, 5.0), rarity=2.5),
    LogGompertz("gompertz", LOG, Shape("c", 0.7, 1e-6, 100.0), rarity=0.5, keywords=_gompertz),
)

# These gained nothing in the search on real columns: gumbel, weibull_max, pareto and beta cover them.
_EXTREMES = (
    GeneralisedExtreme("genextreme", LINE, TAIL_SHAPE, rarity=2.0, keywords=_genextreme),
    LogGeneralisedPareto("genpareto", LOG, TAIL_SHAPE, rarity=1.5, keywords=_genpareto),
)

# The search tries the first on counts. The second scored worse on real ones than a rounded gamma alone.
_COUNTS = (
    Poisson("poisson", COUNTS, MEAN, rarity=0.0, keywords=_poisson),
    NegativeBinomial("nbinom", COUNTS, MEAN, DISPERSION, rarity=0.0, keywords=_nbinom),
)

ACTIVATIONS = {family.name: family for family in (*SEARCHED, *_EXTREMES, *_COUNTS)}
