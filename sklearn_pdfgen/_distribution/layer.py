"""A layer: the weighted mean of its neurons' CDFs."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import special

from .._activations import resolve, saved_form
from .._typing import Array, Random
from .network import Component, Network
from .neuron import Neuron

_LEVELS = special.ndtr(np.linspace(-8, 0, 33))  # Each neuron's quantiles there bracket the layer's.


def _log_sum(terms: Iterable[Array]) -> Array:
    return reduce(np.logaddexp, terms)


class Layer(Network):
    """Neurons with weights that sum to one. A neuron of weight zero is listed, but never evaluated."""

    kind = "layer"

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
        start = np.interp(sign * target, levels, grid)
        return self.solve(target, upper, grid[right - 1], grid[right], start)

    def draw(self, size: int, rng: Random) -> Array:
        counts = rng.multinomial(size, [w for w, _ in self._active])
        values = np.concatenate([n.draw(c, rng) for c, (_, n) in zip(counts, self._active, strict=True)])
        rng.shuffle(values)
        return values

    def components(self) -> list[Component]:
        pairs = zip(self.weights, self.neurons, strict=True)
        return [Component(float(w), n.activation.name, n.params()) for w, n in pairs]

    def split(self) -> list[tuple[float, Network]]:
        return [(np.log(w), Layer([1.0], [n])) for w, n in self._active]

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "activations": [saved_form(n.activation) for n in self.neurons],
            "parameters": [
                [float(v) for v in (n.loc, n.scale, n.low, n.high, *n.shapes)] for n in self.neurons
            ],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        neurons = [
            Neuron(resolve(activation), loc, scale, tuple(shapes), low, high)
            for activation, (loc, scale, low, high, *shapes) in zip(
                state["activations"], state["parameters"], strict=True
            )
        ]
        return cls(state["weights"], neurons)
