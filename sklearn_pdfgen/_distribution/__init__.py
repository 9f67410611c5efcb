"""Fitted networks, and the distributions that users hold."""

from .calibrated import Calibrated
from .discrete import Discrete
from .distribution import Distribution
from .grid import Grid
from .guard import Guard, guarded_logpdf
from .layer import Layer
from .masses import WithMasses
from .network import Component, Network, State
from .neuron import Neuron
from .portable import Portable
from .saving import FORMAT_VERSION, Immutable, Saved, dump_network, load_network
from .stack import Stack, from_probit, probit
from .truncated import Truncated

__all__ = [
    "FORMAT_VERSION",
    "Calibrated",
    "Component",
    "Discrete",
    "Distribution",
    "Grid",
    "Guard",
    "Immutable",
    "Layer",
    "Network",
    "Neuron",
    "Portable",
    "Saved",
    "Stack",
    "State",
    "Truncated",
    "WithMasses",
    "dump_network",
    "from_probit",
    "guarded_logpdf",
    "load_network",
    "probit",
]
