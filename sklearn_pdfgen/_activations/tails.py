"""Integrals over the tail of a log-concave density, for laws whose CDF is a special function.

With g the density, s a shape and T the mass beyond z, differentiating under the integral gives

    dT/ds = T * E[d log g / ds | beyond z].

Series for this derivative are slow and unsafe at large shapes; the expectation is neither. It is taken
with a double-exponential rule, stretched to the length over which g falls. The same nodes give log T
where T itself underflows.
"""

from collections.abc import Callable

import numpy as np

from .._typing import Array

_STEP = 0.22
_GRID = np.arange(-2.8, 3.6, _STEP)
_NODES = np.exp(_GRID - np.exp(-_GRID))
_WEIGHTS = _NODES * (1 + np.exp(-_GRID))
_WEIGHTS /= _WEIGHTS @ np.exp(-_NODES)  # Exact for an exponential tail, which far tails approach.
UNDERFLOW = 1e-290


def nodes(z: Array, length: Array) -> Array:
    """Points beyond z, on a new first axis. `length` is signed: negative for the lower tail."""
    return z + np.multiply.outer(_NODES, length)


def means(log_ratio: Array, *scores: Array) -> list[Array]:
    """The mean of each score over the tail, given log(g(nodes) / g(z)); zero where the tail is empty."""
    density = np.exp(log_ratio).reshape(len(_NODES), -1)
    total = _WEIGHTS @ density
    found = [(_WEIGHTS @ (density * s.reshape(density.shape)) / total).reshape(s.shape[1:]) for s in scores]
    return [np.where(np.isfinite(mean), mean, 0.0) for mean in found]


def log_tail(
    tail: Array, z: Array, logpdf: Callable[[Array], Array], length: Callable[[Array], Array]
) -> Array:
    """The log of `tail`, the mass beyond z, taken from the density where that mass has underflowed."""
    result = np.log(tail)
    far = tail < UNDERFLOW
    if far.any():
        top = logpdf(z)
        reach = length(z)
        ratio = np.tensordot(_WEIGHTS, np.exp(logpdf(nodes(z, reach)) - top), 1)
        # Past 1e9 nats the ratio is lost in rounding, and no longer matters.
        ratio = np.where(top > -1e9, ratio, 1.0)
        result = np.where(far, np.where(top > -np.inf, top + np.log(ratio * np.abs(reach)), top), result)
    return result
