"""A layer: the weighted mean of its neurons' CDFs."""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from typing import Self

import numpy as np

from .._activations import resolve, saved_form
from .._numerics.blocks import blocks
from .._numerics.logspace import log_sum
from .._typing import Array, Random
from .network import LEVELS, LOG_TINY, Component, Network, State
from .neuron import Neuron

_MANY = 20  # With more neurons than this, a Python loop over them costs more than their formulas.


class _Bank:
    """Many neurons of one family without walls or shapes, which act as one and are evaluated at once."""

    def __init__(self, weights: Sequence[float], neurons: Sequence[Neuron]) -> None:
        self.shares = np.array(weights)[:, None] / sum(weights)
        loc, scale = np.array([(n.loc, n.scale) for n in neurons]).T[:, :, None]
        self.neurons = Neuron(neurons[0].activation, loc, scale)

    def _in_blocks(self, function: Callable[[Array], Array], x: Array) -> Array:
        return np.concatenate([function(x[rows]) for rows in blocks(max(len(x), 1), len(self.shares))])

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        if log:
            return self._in_blocks(
                lambda x: log_sum(np.log(self.shares) + self.neurons.tail(x, upper, log)), x
            )

        def mean(x: Array) -> Array:
            tails = self.neurons.tail(x, upper)
            return np.where(tails.min(axis=0) == 1, 1.0, np.minimum(self.shares[:, 0] @ tails, 1))

        return self._in_blocks(mean, x)

    def logpdf(self, x: Array) -> Array:
        return self._in_blocks(lambda x: log_sum(np.log(self.shares) + self.neurons.logpdf(x)), x)

    def quantile(self, p: Array, upper: bool = False) -> Array:
        """A start for root finding far in a tail, where one neuron holds nearly all of the mass."""
        outermost = np.max if upper else np.min
        return self._in_blocks(
            lambda p: outermost(self.neurons.quantile(np.minimum(p / self.shares, 0.5), upper), axis=0), p
        )

    def landmarks(self) -> Array:
        # On grids whose steps are powers of two, neurons that overlap share their landmarks.
        steps = 2.0 ** np.floor(np.log2(self.neurons.scale / 2))
        return np.unique(np.rint(self.neurons.landmarks() / steps) * steps)


class Layer(Network):
    """Neurons with weights that sum to one. A neuron of weight zero is listed, but never evaluated."""

    kind = "layer"
    draws_directly = True

    def __init__(self, weights: Sequence[float] | Array, neurons: Sequence[Neuron]) -> None:
        self.weights = np.array(weights, dtype=float)
        self.neurons = tuple(neurons)
        self._active = [(float(w), n) for w, n in zip(weights, neurons, strict=True) if w > 0]
        self._cumulative = list(accumulate(w for w, _ in self._active))
        self._terms: Sequence[tuple[float, Neuron | _Bank]] = self._active
        family = self.neurons[0].activation
        alike = all(n.activation is family for n in self.neurons)
        if len(self._active) > _MANY and alike and not (family.walls or family.shapes):
            self._terms = [(self._cumulative[-1], _Bank(*zip(*self._active, strict=True)))]

    @cached_property
    def support(self) -> tuple[float, float]:
        return min(n.low for _, n in self._active), max(n.high for _, n in self._active)

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        # Dividing by the same sum makes the far end exactly one.
        result = reduce(np.add, (w * n.tail(x, upper) for w, n in self._terms)) / self._cumulative[-1]
        if log:
            result = np.log(result)
            if (far := result < LOG_TINY).any():
                terms = (np.log(w) + n.tail(x[far], upper, log) for w, n in self._terms)
                result[far] = reduce(np.logaddexp, terms)
        return result

    def logpdf(self, x: Array) -> Array:
        return reduce(np.logaddexp, (math.log(w) + n.logpdf(x) for w, n in self._terms))

    def _tail_quantile(self, p: Array, upper: bool) -> Array:
        if len(self._active) == 1:
            return self._active[0][1].quantile(p, upper)
        grid, levels, slopes = self._brackets[upper]
        target = np.log(p)
        far = np.searchsorted(levels[1:-1], target, side="right" if upper else "left")
        near = far + 1
        low, high = (grid[near], grid[far]) if upper else (grid[far], grid[near])
        # A cubic through the bracket's ends and slopes starts two Newton steps from the root.
        span = grid[near] - grid[far]
        rise = levels[near] - levels[far]
        s = (target - levels[far]) / rise
        a, b = np.clip(slopes[[far, near]] * rise / np.abs(span), 0, 3)
        start = grid[far] + span * s * (a * (1 - s) ** 2 + s * (3 - 2 * s - b * (1 - s)))
        if (outer := p < LEVELS[0] * 10).any():
            # Out there one neuron holds nearly all of the tail, and it has an inverse of its own.
            alone = [n.quantile(np.minimum(p[outer] / w, 0.5), upper) for w, n in self._terms]
            start[outer] = np.max(alone, axis=0) if upper else np.min(alone, axis=0)
        return self.solve(target, upper, low, high, start)

    @cached_property
    def _brackets(self) -> list[tuple[Array, Array, Array]]:
        """For each tail: points from its end inwards, the log of the tail there, and |dx / d log tail|."""
        marks = np.unique(self.landmarks())
        grid = np.unique(np.concatenate([self.support, marks, marks[:-1] / 2 + marks[1:] / 2]))
        logpdf = self.logpdf(grid)
        brackets = []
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
        return np.concatenate([self.walls(), *(n.landmarks() for _, n in self._terms)])

    def components(self) -> list[Component]:
        pairs = zip(self.weights, self.neurons, strict=True)
        return [Component(float(w), n.activation.name, n.params()) for w, n in pairs]

    def split(self) -> list[tuple[float, Network]]:
        return [(np.log(w), Layer([1.0], [n])) for w, n in self._active]

    def state(self) -> State:
        return {
            "weights": self.weights,
            "activations": [saved_form(n.activation) for n in self.neurons],
            "parameters": [
                [float(v) for v in (n.loc, n.scale, n.low, n.high, *n.shapes)] for n in self.neurons
            ],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        neurons = [
            Neuron(resolve(activation), loc, scale, tuple(shapes), low, high)
            for activation, (loc, scale, low, high, *shapes) in zip(
                state["activations"], state["parameters"], strict=True
            )
        ]
        return cls(state["weights"], neurons)
