"""Layers of many networks, evaluated at the knots with their derivatives.

A CDF is carried as V = F at knots below the median and V = F - 1 above it, so that both tails keep their
digits. For a neuron G(z) with z = (t - loc) / scale and density g,

    dG/dloc = -g / scale,    dG/dlog(scale) = -g z,    dG/dwall = (g / scale) dt/dwall,

and for softmax weights w, dF/dlog(w_i) = w_i (G_i - F).
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .._distribution.neuron import FAR
from .._observations.evidence import Evidence
from .._typing import Array
from .catalogue import LOC, SCALE, SHAPE, SLOTS, WALL, WEIGHT, Catalogue, kinds_of

_LEAST_INSIDE = 1e-6  # With less of its mass inside the bounds, a neuron is mostly rounding error.


class NeuronBatch:
    """Neurons in the order of their kinds, at given points; each is renormalised to any bounds."""

    def __init__(self, catalogue: Catalogue, rows: Array, evidence: Evidence, first: bool = True) -> None:
        kinds, x = kinds_of(rows), evidence.knots
        self.free, self.sign = catalogue.free[kinds], catalogue.sign[kinds, None]
        self.upper = evidence.upper_side
        bounded = first and np.isfinite(evidence.bounds).any()
        self.bounds = np.searchsorted(x, evidence.bounds) if bounded else None
        self.t = catalogue.axis(rows, x, learned=False)
        self.walls = []
        for side in (0, 1):
            used = np.flatnonzero(self.free[:, WALL + side])
            if len(used):
                self.walls.append((side, used, catalogue.distances(rows[used], x, side)))
        laws = catalogue.law[kinds]
        starts = [0, *(np.flatnonzero(laws[1:] != laws[:-1]) + 1).tolist(), len(kinds)]
        self.groups = [(catalogue.activations[kinds[i]], slice(i, j)) for i, j in pairwise(starts)]

    def evaluate(
        self, rows: Array, inputs: Array | None = None, derive: bool = True
    ) -> tuple[Array, Array, Array]:
        """V of each neuron, its mass inside the bounds, and dV as (slot, neuron, knot).

        dV is meaningful for the free slots after WEIGHT, and lacks a reflected neuron's minus. A further
        layer gives its `inputs`, one row per neuron.
        """
        positive = np.exp(rows[:, :SLOTS].T)[:, :, None]
        t = self.t if inputs is None else self.sign * inputs
        t = t.copy() if self.walls else t
        moves = []
        for side, used, distances in self.walls:
            margin = positive[WALL + side, used]
            inside = np.maximum(distances + margin, 0)
            t[used] += np.log(inside) * (1 - 2 * side)
            moves.append((2 * side - 1) * margin / (inside + 1e-300))
        z = np.minimum(np.maximum((t - rows[:, LOC, None]) / positive[SCALE], -FAR), FAR)
        tail, slopes = np.empty_like(z), np.empty((SLOTS if derive else 0, *z.shape))
        for activation, part in self.groups:
            shapes = positive[SHAPE : SHAPE + len(activation.shapes), part]
            tail[part] = activation.tail(z[part], *shapes)
            if derive:
                # A law of counts learns only its shapes, and its density is costly.
                slopes[LOC, part] = 0.0 if activation.discrete else activation.logpdf(z[part], *shapes)
                if len(shapes):
                    by_shapes = activation.shape_gradient(z[part], tail[part], *shapes)
                    slopes[SHAPE : SHAPE + len(shapes), part] = by_shapes
        above = z > 0
        # A reflected neuron is 1 - G, so its side and the sign of its tail both flip.
        offset = np.subtract(above ^ (self.sign < 0), self.upper, dtype=float)
        value = self.sign * np.where(above, -tail, tail) + offset
        if derive:
            density = -np.exp(slopes[LOC])
            np.divide(density, positive[SCALE], out=slopes[LOC])
            np.multiply(density, z, out=slopes[SCALE])
            for (side, used, _), move in zip(self.walls, moves, strict=True):
                slopes[WALL + side, used] = slopes[LOC, used] * move
        if self.bounds is None:
            return value, np.ones(len(rows)), slopes
        inside = value[:, self.bounds[1]] - value[:, self.bounds[0]] + 1
        inside = np.where(inside > _LEAST_INSIDE, inside, np.nan)[:, None]
        edge = self.bounds[self.upper.astype(int)]
        within = (np.arange(len(edge)) > self.bounds[0]) & (np.arange(len(edge)) < self.bounds[1])
        value = (value - value[:, edge]) * within / inside
        growth = slopes[..., self.bounds[1], None] - slopes[..., self.bounds[0], None]
        return value, inside[:, 0], (slopes - slopes[..., edge] - value * growth) * within / inside


class LayerBatch:
    """The same layer of B networks, which may differ in their neurons. Parameters are padded to (B, size)."""

    def __init__(
        self, catalogue: Catalogue, layers: Sequence[Array], evidence: Evidence, first: bool
    ) -> None:
        rows = np.concatenate(layers)
        self.lengths = np.array([len(layer) for layer in layers])
        owner = np.repeat(np.arange(len(layers)), self.lengths)
        free = catalogue.free[kinds_of(rows)]
        free[self.lengths[owner] == 1, WEIGHT] = False
        neuron, self.slot = np.nonzero(free)
        self.network = owner[neuron]
        self.place = np.arange(len(neuron)) - np.searchsorted(self.network, self.network)
        self.size = int(self.place.max(initial=0)) + 1
        order = np.argsort(kinds_of(rows), kind="stable")
        self._restore = np.argsort(order)
        self.rows, self.owner, self.neuron = rows[order], owner[order], self._restore[neuron]
        self.kind = kinds_of(self.rows)[self.neuron]
        self.neurons = NeuronBatch(catalogue, self.rows, evidence, first)
        self._members = (self.owner == np.arange(len(layers))[:, None]).astype(float)

    def pad(self, values: Array, fill: float = 0.0) -> Array:
        """One value per free parameter, laid out as (B, size)."""
        padded = np.full((len(self.lengths), self.size), fill)
        padded[self.network, self.place] = values
        return padded

    def _rows(self, theta: Array) -> Array:
        rows = self.rows.copy()
        rows[self.neuron, self.slot] = theta[self.network, self.place]
        return rows

    def unpack(self, theta: Array) -> list[Array]:
        """The rows of each network."""
        rows = self._rows(theta)[self._restore]
        return [rows[i:j] for i, j in pairwise([0, *np.cumsum(self.lengths).tolist()])]

    def forward(self, theta: Array, inputs: Array | None = None) -> tuple[Array, Array, Array | None]:
        """V as (B, knot), dV/dtheta as (B, size, knot), and dV/dinputs where there are inputs."""
        rows = self._rows(theta)
        values, _, slopes = self.neurons.evaluate(rows, None if inputs is None else inputs[self.owner])
        weights = np.exp(rows[:, WEIGHT])
        weights /= (self._members @ weights)[self.owner]
        # A neuron that fails must not spoil the other networks through 0 * NaN.
        broken = np.isnan(values.sum(axis=1))
        if broken.any():
            values[broken] = 0
        value = (self._members * weights) @ values
        if broken.any():
            value[self.owner[broken]] = np.nan
        np.subtract(values, value[self.owner], out=slopes[WEIGHT])
        signed = weights * self.neurons.sign[:, 0]
        factor = np.where(self.slot == WEIGHT, weights[self.neuron], signed[self.neuron])
        jacobian = np.zeros((len(theta), self.size, values.shape[1]))
        jacobian[self.network, self.place] = slopes[self.slot, self.neuron] * factor[:, None]
        by_input = None if inputs is None else (self._members * -weights) @ np.nan_to_num(slopes[LOC])
        return value, jacobian, by_input
