"""Checking networks that were read from a dict, which anyone may have edited.

Each function raises a ``ValueError`` with the end of a sentence that says what is wrong.
"""

import numpy as np

from .._activations import Shape
from .layer import Layer
from .masses import WithMasses
from .network import Network, State
from .neuron import Neuron
from .saving import load_network

# A wrapper calls its inner network two to four times, so the work grows as a power of the depth. The limit
# is twice the work of the deepest fit: eight layers, with bounds, point masses, a grid and a calibration.
_CALLS = {"truncated": 4, "stack": 2, "calibrated": 2, "discrete": 2, "masses": 1.5}
_MAX_CALLS = 8192
_PROBES = np.array([1e-6, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1 - 1e-6])
_ROUNDING = 1e-6  # Weights that were typed in, or printed by another program, sum to one within this.


def check_networks(state: object) -> None:
    """Check each saved network in a state, wherever it is."""
    if isinstance(state, dict) and "networks" in state:
        if _count_calls(state) > _MAX_CALLS:
            raise ValueError("its networks are nested more deeply than in any fit")
        network = load_network(state)
        _check_parameters(network)
        _check_cdf(network)
    elif isinstance(state, dict | list):
        for item in state.values() if isinstance(state, dict) else state:
            check_networks(item)


def _count_calls(saved: State) -> float:
    """About how many calls of a layer one call of this network makes."""
    inner = sum(map(_count_calls, saved["networks"].values()))
    return _CALLS.get(saved["kind"], 1) * inner or 1


def _check_parameters(network: Network) -> None:
    for part in network.state().values():
        if isinstance(part, Network):
            _check_parameters(part)
    if isinstance(network, Layer):
        weights = network.weights
        if not (weights.ndim == 1 and (weights >= 0).all() and abs(weights.sum() - 1) < _ROUNDING):
            raise ValueError("a layer's weights must be zero or more, and sum to one")
        for neuron in network.neurons:
            _check_neuron(neuron)
    if isinstance(network, WithMasses):
        values, probabilities, width = network.masses
        if not (np.isfinite(values).all() and (np.diff(values) > 0).all() and 0 < width < np.inf):
            raise ValueError("point masses must have distinct, finite values and a positive width")
        excess = probabilities.sum() - 1
        if not ((probabilities >= 0).all() and (excess if network.inner else abs(excess)) < _ROUNDING):
            raise ValueError("the probabilities of point masses must be shares of a total of one")


def _check_neuron(neuron: Neuron) -> None:
    activation = neuron.activation
    shapes = [Shape(*shape) for shape in activation.shapes]
    if len(neuron.shapes) != len(shapes):
        raise ValueError(f"a {activation.name} neuron must have {4 + len(shapes)} parameters")
    if not (np.isfinite(neuron.loc) and 0 < neuron.scale < np.inf):
        raise ValueError(f"a {activation.name} neuron must have a finite loc and a positive scale")
    for value, shape in zip(neuron.shapes, shapes, strict=True):
        if not shape.low / 2 <= value <= 2 * shape.high:
            raise ValueError(f"{activation.name}'s {shape.name} must be in [{shape.low:g}, {shape.high:g}]")
    ends = np.array([neuron.low, neuron.high])
    walls = ends[:: -1 if activation.reflected else 1][: activation.walls]
    reached = neuron._place(np.array(activation.standard_support(*neuron.shapes)))
    if not (neuron.low < neuron.high and np.isfinite(walls).all() and np.allclose(np.sort(reached), ends)):
        raise ValueError(f"({neuron.low}, {neuron.high}) is not the support of its {activation.name} neuron")


def _check_cdf(network: Network) -> None:
    """Whatever its kind, a network must rise from zero to one, and have quantiles and a density."""
    x = network.quantile(_PROBES)
    cdf = network.tail(np.concatenate([[-np.inf], x, [np.inf]]))
    rises = (np.diff(cdf) >= -_ROUNDING).all() and cdf[0] < _ROUNDING and abs(cdf[-1] - 1) < _ROUNDING
    if not (rises and (x[1:] >= x[:-1]).all()) or np.isnan(network.logpdf(x)).any():
        raise ValueError(f"its {network.kind} network is not a CDF")
