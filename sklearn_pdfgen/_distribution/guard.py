"""Log-densities for scoring, where one infinite row would spoil a whole grid search."""

import math

import numpy as np

from .._typing import Array
from .distribution import Distribution

_BLOCK = 2**16
_LOG_PEAK = np.log(0.99e-12 / 2)  # The guard is a two-sided Pareto, 1 / (1 + |z|)^2 / 2, of that weight.


def guarded_logpdf(
    distribution: Distribution,
    x: Array,
    *,
    centre: float,
    spread: float,
    bounds: tuple[float, float],
    width: float,
) -> Array:
    """`logpdf` of a 1-D float array, but finite everywhere inside `bounds`, and -inf outside.

    It is at least that of a faint, heavy-tailed guard about `centre`, of scale `spread`. On a wall or a
    pole it is the log of the mean density over the `width` beside it, on the heavier side.
    """
    result, peak = distribution.logpdf(x), _LOG_PEAK - math.log(spread)
    for start in range(0, len(x), _BLOCK):
        block = result[start : start + _BLOCK]
        if bounds != (-np.inf, np.inf):
            block[(x[start : start + _BLOCK] < bounds[0]) | (x[start : start + _BLOCK] > bounds[1])] = -np.inf
        rows = ((block < peak) | (block == np.inf)).nonzero()[0]
        if not len(rows):
            continue
        at, logpdf = x[start + rows].astype(float), block[rows]
        with np.errstate(all="ignore"):
            ends = np.flatnonzero(np.isinf(logpdf) & np.isfinite(at))
            logpdf[ends] = _beside(distribution, at[ends], logpdf[ends], width)
            distance = np.logaddexp(0, np.log(np.abs(at / 2 - centre / 2)) + np.log(2) - np.log(spread))
        inside = (at >= bounds[0]) & (at <= bounds[1])
        block[rows] = np.where(inside, np.maximum(logpdf, peak - 2 * distance), -np.inf)
    return result


def _beside(distribution: Distribution, x: Array, logpdf: Array, width: float) -> Array:
    """The log of the mean density beside each x that is on a wall or a pole; -inf for the others."""
    network, result = distribution.network, np.full(len(x), -np.inf)
    if not len(x):
        return result
    # A wall has density on one side, however near; a point in a gap has none.
    step = np.maximum(np.abs(np.spacing(x)), width * 1e-12)
    walls = (logpdf > 0) | (np.maximum(network.logpdf(x - step), network.logpdf(x + step)) > -np.inf)
    x, index = np.unique(x[walls], return_inverse=True)
    step = np.maximum(np.abs(np.spacing(x)), width)
    result[walls] = (np.maximum(network.log_mass(x - step, x), network.log_mass(x, x + step)) - np.log(step))[
        index
    ]
    return result
