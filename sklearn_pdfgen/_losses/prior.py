"""The prior on a layer's parameters: weak, heavy-tailed, and in units of the data's own spread.

With u = A (theta - centre), each u_j follows a Student law with its own degrees of freedom. A is diagonal,
except that the neurons on the plain x axis share their mean log-scale, so that each borrows from the
others. The prior is proper, so Laplace's approximation turns it into the evidence for a network.
"""

import numpy as np
from scipy import special

from .._typing import Array
from .catalogue import ANCHOR, LOC, SCALE, SHAPE, SLOTS, WALL, WEIGHT, Catalogue
from .forward import Layers
from .._tune import T


def parameter_table(catalogue: Catalogue) -> Array:
    """The centre, width and degrees of freedom of each slot of each kind, as (3, kind, slot)."""
    table = np.empty((3, len(catalogue.kinds), SLOTS))
    centre, width, freedom = table
    plain = catalogue.walls == 0
    centre[:], freedom[:] = catalogue.blank[:, :SLOTS], T["nu"]
    width[:, WEIGHT] = T["w_weight"]
    # Neurons may lie any distance away, as sentinel values do, so this tail is nearly log-uniform.
    width[:, LOC], freedom[plain, LOC] = np.where(plain, T["w_loc"], T["w_logloc"]), 0.5
    centre[:, SCALE], width[:, SCALE] = np.where(plain, T["c_scale"], T["c_logscale"]), np.where(plain, T["w_scale"], T["w_logscale"])
    width[:, SHAPE:WALL] = T["w_shape"]
    centre[:, WALL:ANCHOR], width[:, WALL:ANCHOR] = T["c_wall"], T["w_wall"]
    return table


class Prior:
    def __init__(self, table: Array, catalogue: Catalogue, layers: Layers, tight: Array) -> None:
        centre, width, freedom = table[:, layers.kind, layers.slot]
        shared = layers.pad((layers.slot == SCALE) & (catalogue.walls[layers.kind] == 0))
        members = np.maximum(shared.sum(axis=1, keepdims=True), 1)
        self.centre, freedom = layers.pad(centre), layers.pad(freedom, T["nu"])
        # Deviations from the mean log-scale have their own width, and the mean has that of one neuron.
        outer = 1 / layers.pad(width, 1.0)
        inner = np.where(shared > 0, 1 / np.where(tight, T["tight_scale"], T["loose_scale"])[:, None], outer)
        inner = np.where(layers.pad(layers.slot == WEIGHT) * tight[:, None] > 0, 1 / T["tight_weight"], inner)
        mean = outer / np.sqrt(members)
        self.matrix = (shared * (mean - inner) / members)[:, :, None] * shared[:, None, :]
        self.matrix.reshape(len(inner), -1)[:, :: layers.size + 1] += inner
        self._freedom, self._power = freedom, (freedom + 1) / 2
        log_peak = -special.betaln(freedom / 2, 0.5) - np.log(freedom) / 2
        log_det = np.log(inner) + shared * np.log(mean / inner) / members
        # Padding is made to cancel against its own curvature.
        padding = np.log(2 * self._power / freedom) / 2
        self.log_constant = np.where(layers.pad(np.ones(len(centre))) > 0, log_peak + log_det + np.log(2 * np.pi) / 2, padding).sum(axis=1)

    def expand(self, theta: Array) -> tuple[Array, Array, Array]:
        """Minus the log-density up to a constant, its gradient, and a curvature that bounds it above."""
        u = (self.matrix @ (theta - self.centre)[:, :, None])[:, :, 0]
        spread = self._freedom + u * u
        weighted = self.matrix * (2 * self._power / spread)[:, None]
        value = np.vecdot(self._power, np.log(spread / self._freedom))
        return value, (weighted @ u[:, :, None])[:, :, 0], weighted @ self.matrix
