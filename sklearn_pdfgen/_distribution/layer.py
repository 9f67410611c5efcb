"""A layer: the weighted mean of its neurons' CDFs."""

import math
from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any, Self

import numpy as np

from .._activations import resolve, saved_form
from .._typing import Array, Random
from .network import LEVELS, LOG_TINY, Component, Network
from .neuron import Neuron


def _log_sum(terms: Iterable[Array]) -> Array:
    return reduce(np.logaddexp, terms)


class Layer(Network):
    """Neurons with weights that sum to one. A neuron of weight zero is listed, but never evaluated."""

    kind = "layer"
    draws_directly = True

    def __init__(self, weights: Sequence[float] | Array, neurons: Sequence[Neuron]) -> None:
        self.weights, self.neurons = np.array(weights, dtype=float), tuple(neurons)
        self._active = [(float(w), n) for w, n in zip(weights, neurons, strict=True) if w > 0]
        self._cumulative = list(accumulate(w for w, _ in self._active))

    @property
    def support(self) -> tuple[float, float]:
        return min(n.low for _, n in self._active), max(n.high for _, n in self._active)

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        # Dividing by the same sum makes the far end exactly one.
        result = reduce(np.add, (w * n.tail(x, upper) for w, n in self._active)) / self._cumulative[-1]
        if log:
            result = np.log(result)
            if (far := result < LOG_TINY).any():
                result[far] = _log_sum(np.log(w) + n.tail(x[far], upper, log) for w, n in self._active)
        return result

    def logpdf(self, x: Array) -> Array:
        return _log_sum(math.log(w) + n.logpdf(x) for w, n in self._active)

    def quantile(self, p: Array, upper: bool = False) -> Array:
        result, far = np.empty(len(p)), p > 0.5
        for side, rows in ((upper, ~far), (not upper, far)):
            if rows.any():
                result[rows] = self._tail_quantile(np.minimum(p, 1 - p)[rows], side)
        return result

    def _tail_quantile(self, p: Array, upper: bool) -> Array:
        if len(self._active) == 1:
            return self._active[0][1].quantile(p, upper)
        grid, levels, slopes = self._brackets[upper]
        target = np.log(p)
        far = np.searchsorted(levels[1:-1], target, side="right" if upper else "left")
        near = far + 1
        low, high = (grid[near], grid[far]) if upper else (grid[far], grid[near])
        # A cubic through the bracket's ends and slopes starts two Newton steps from the root.
        span, rise = grid[near] - grid[far], levels[near] - levels[far]
        s, (a, b) = (target - levels[far]) / rise, np.clip(slopes[[far, near]] * rise / np.abs(span), 0, 3)
        start = grid[far] + span * s * (a * (1 - s) ** 2 + s * (3 - 2 * s - b * (1 - s)))
        if (outer := p < LEVELS[0] * 10).any():
            # Out there one neuron holds nearly all of the tail, and it has an inverse of its own.
            alone = [n.quantile(np.minimum(p[outer] / w, 0.5), upper) for w, n in self._active]
            start[outer] = np.max(alone, axis=0) if upper else np.min(alone, axis=0)
        return self.solve(target, upper, low, high, start)

    @cached_property
    def _brackets(self) -> list[tuple[Array, Array, Array]]:
        """For each tail: points from its end inwards, the log of the tail there, and |dx / d log tail|."""
        marks = np.unique(self.landmarks())
        grid = np.unique(np.concatenate([self.support, marks, marks[:-1] / 2 + marks[1:] / 2]))
        logpdf, brackets = self.logpdf(grid), []
        for order in (1, -1):
            levels = np.maximum.accumulate(np.log(self.tail(grid[::order], upper=order < 0)))
            brackets.append((grid[::order], levels, np.exp(levels - logpdf[::order])))
        return brackets

    def draw(self, size: int, rng: Random) -> Array:
        if size == 1:  # Simulations draw one value at a time, where a multinomial would double the cost.
            return self._active[bisect(self._cumulative[:-1], rng.random())][1].draw(1, rng)
        counts = rng.multinomial(size, [w / self._cumulative[-1] for w, _ in self._active])
        values = np.concatenate([n.draw(c, rng) for c, (_, n) in zip(counts, self._active, strict=True)])
        rng.shuffle(values)
        return values

    def walls(self) -> list[float]:
        return [end for _, n in self._active for end in (n.low, n.high) if math.isfinite(end)]

    def landmarks(self) -> Array:
        return self._marks

    @cached_property
    def _marks(self) -> Array:
        quantiles = [n.quantile(LEVELS, side) for _, n in self._active for side in (False, True)]
        return np.concatenate([self.walls(), *quantiles])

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
