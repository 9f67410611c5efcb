"""Checking networks that were read from a dict, which anyone may have edited.

Each function raises a ``ValueError`` with the end of a sentence that says what is wrong.
"""

import numpy as np

from .._activations import Shape
from .._typing import Array
from .calibrated import Calibrated
from .discrete import Discrete
from .layer import Layer
from .masses import WithMasses
from .network import Network, State
from .neuron import Neuron
from .panels import PanelDensity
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
        _check_shares(network.weights, "a layer's weights")
        for neuron in network.neurons:
            _check_neuron(neuron)
    if isinstance(network, WithMasses):
        values, probabilities, width = network.masses
        if not (_increase(values) and values.shape == probabilities.shape and 0 < width < np.inf):
            raise ValueError("point masses need distinct, finite values, and a positive width")
        rest = max(1 - probabilities.sum(), 0) if network.inner else 0
        _check_shares(np.append(probabilities, rest), "the probabilities of point masses and of the rest")
    if isinstance(network, PanelDensity):
        _check_shares(network.weights.ravel(), "the weights of panels")
        if not (network.tol > 0 and (np.diff(network.edges) > 0).all()):
            raise ValueError("panels need increasing edges and a positive tol")
    if isinstance(network, Calibrated) and not (_increase(network.x) and (np.diff(network.cdf) >= 0).all()):
        raise ValueError("the knots of a second layer must be in order")
    if isinstance(network, Discrete):
        step, origin, lowest = network.grid
        if not (0 < step < np.inf and origin + step > origin and lowest < np.inf):
            raise ValueError("a grid needs a positive step that floats can resolve at its origin")


def _increase(values: Array) -> bool:
    return bool(values.ndim == 1 and np.isfinite(values).all() and (np.diff(values) > 0).all())


def _check_shares(shares: Array, name: str) -> None:
    if not (shares.ndim == 1 and (shares >= 0).all() and abs(shares.sum() - 1) < _ROUNDING):
        raise ValueError(f"{name} must be zero or more, and sum to one")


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
    beyond = np.where(np.isfinite(x), x + 4 * np.abs(np.spacing(x)), x)
    inverts = (x[1:] >= x[:-1]).all() and (network.tail(beyond) >= _PROBES - 1e-3).all()
    if not (rises and inverts) or np.isnan(network.logpdf(x)).any():
        raise ValueError(f"its {network.kind} network is not a CDF")
