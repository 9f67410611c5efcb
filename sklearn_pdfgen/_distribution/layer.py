"""A layer: the weighted mean of its neurons' CDFs."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from scipy import special

from .._roots import find_root
from .._typing import Array, Random
from .network import Network
from .neuron import Neuron

_LEVELS = special.ndtr(np.linspace(-8, 0, 33))  # Each neuron's quantiles there bracket the layer's.


def _log_sum(terms: Iterable[Array]) -> Array:
    return reduce(np.logaddexp, terms)


class Layer(Network):
    """Neurons with weights that sum to one. A neuron of weight zero is listed, but never evaluated."""

    def __init__(self, weights: Sequence[float] | Array, neurons: Sequence[Neuron]) -> None:
        self.weights, self.neurons = np.array(weights, dtype=float), tuple(neurons)
        self._active = [(float(w), n) for w, n in zip(weights, neurons, strict=True) if w > 0]

    @property
    def support(self) -> tuple[float, float]:
        return min(n.low for _, n in self._active), max(n.high for _, n in self._active)

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        if log:
            return np.minimum(_log_sum(np.log(w) + n.tail(x, upper, log) for w, n in self._active), 0)
        # Dividing by the same sum makes the far end exactly one.
        total = reduce(np.add, (w * n.tail(x, upper) for w, n in self._active))
        return total / reduce(np.add, (w for w, _ in self._active))

    def logpdf(self, x: Array) -> Array:
        return _log_sum(np.log(w) + n.logpdf(x) for w, n in self._active)

    def quantile(self, p: Array, upper: bool = False) -> Array:
        result, far = np.empty(len(p)), p > 0.5
        result[~far] = self._tail_quantile(p[~far], upper)
        result[far] = self._tail_quantile(1 - p[far], not upper)
        return result

    def _tail_quantile(self, p: Array, upper: bool) -> Array:
        if len(self._active) == 1 or not len(p):
            return self._active[0][1].quantile(p, upper)
        sign, target = -1 if upper else 1, np.log(p)
        marks = [n.quantile(_LEVELS, side) for _, n in self._active for side in (False, True)]
        grid = np.unique(np.concatenate([self.support, *marks]))
        levels = np.maximum.accumulate(sign * self.tail(grid, upper, log=True))
        right = np.clip(np.searchsorted(levels, sign * target), 1, len(grid) - 1)

        def residual(x: Array, rows: Array) -> tuple[Array, Array]:
            value = self.tail(x, upper, log=True)
            return sign * (value - target[rows]), np.exp(self.logpdf(x) - value)

        start = np.interp(sign * target, levels, grid)
        return find_root(residual, grid[right - 1], grid[right], start, tol=2e-15)

    def draw(self, size: int, rng: Random) -> Array:
        counts = rng.multinomial(size, [w for w, _ in self._active])
        values = np.concatenate([n.draw(c, rng) for c, (_, n) in zip(counts, self._active, strict=True)])
        rng.shuffle(values)
        return values
