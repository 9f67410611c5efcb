"""Evaluation of a network on arrays of any shape and size, in blocks of bounded memory."""

from typing import Any

import numpy as np

from .._typing import Array, Random
from .network import Network

_BLOCK = 2**14  # Rows at a time: a block's temporaries then stay in the processor's cache.


def _exact(network: Network, method: str, x: Array) -> Array:
    """A scipy method by the network's own formulas, with scipy's conventions at the edges."""
    if method in ("ppf", "isf"):
        valid = (x > 0) & (x < 1)
        if valid.all():
            return network.quantile(x, method == "isf")
        start, stop = network.support[:: -1 if method == "isf" else 1]
        result = np.where(x == 0, start, np.where(x == 1, stop, np.nan))
    else:
        valid = x == x
        if valid.all():
            if method.endswith("pdf"):
                return network.logpdf(x) if method == "logpdf" else np.exp(network.logpdf(x))
            return network.tail(x, method.endswith("sf"), method.startswith("log"))
        result = np.full(len(x), np.nan)
    result[valid] = _exact(network, method, x[valid])
    return result


class Evaluator:
    """Runs the methods of a `Distribution`."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def __call__(self, method: str, x: Array) -> Any:
        flat, result = x.reshape(-1), np.empty(x.size)
        with np.errstate(all="ignore"):
            for start in range(0, x.size, _BLOCK):
                result[start : start + _BLOCK] = _exact(self.network, method, flat[start : start + _BLOCK])
        return result.reshape(x.shape)[()]

    def draw(self, size: int, rng: Random) -> Array:
        with np.errstate(all="ignore"):
            return self.network.draw(size, rng)
