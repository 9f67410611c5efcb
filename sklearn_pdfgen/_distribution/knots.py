"""Where a network's quantile function is not smooth. Interpolation and quadrature cut their panels there."""

import numpy as np

from .._typing import Array
from .calibrated import Calibrated
from .network import Network


def knot_levels(network: Network, upper: bool) -> Array:
    """The tail probabilities of the knots of any second layer, and of both ends of each jump."""
    values, probabilities, _ = network.masses
    ends = network.tail(values, upper)
    starts = ends + probabilities if upper else ends - probabilities
    return np.concatenate([network.tail(knots_of(network), upper), starts, ends])


def knots_of(network: Network) -> Array:
    """The x at which any second layer bends the network."""
    inner = getattr(network, "inner", None)
    below = knots_of(inner) if inner else np.empty(0)
    return np.append(below, network.x) if isinstance(network, Calibrated) else below
