"""The saved form of a model: plain data, stamped with a format version."""

from collections.abc import Mapping

from .._activations import ACTIVATIONS
from .calibrated import Calibrated
from .discrete import Discrete
from .layer import Layer
from .masses import WithMasses
from .network import Network, State
from .neuron import Neuron
from .panels import PanelDensity
from .stack import Stack
from .straightened import Straightened
from .truncated import Truncated

FORMAT_VERSION = 2
_VERSION_KEY = "format_version"
_NETWORKS: list[type[Network]] = [
    Calibrated,
    Discrete,
    Layer,
    PanelDensity,
    Stack,
    Straightened,
    Truncated,
    WithMasses,
]
_KINDS = {network.kind: network for network in _NETWORKS}


class Saved:
    """Base of all that users save. A subclass declares its state as plain data, and restores itself from it.

    It comes before scikit-learn's classes among the bases: the format version stands in for their stamp.
    """

    def _state(self) -> State:
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        raise NotImplementedError

    @classmethod
    def _migrate(cls, state: State, version: int) -> State:
        """A state of an older format `version`, in the present format."""
        return state

    def __getstate__(self) -> State:
        return {**self._state(), _VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: State) -> None:
        version = read_version(state)
        state = {key: value for key, value in state.items() if key != _VERSION_KEY}
        self._restore(state if version == FORMAT_VERSION else self._migrate(state, version))


class Immutable(Saved):
    """Its constructor sets attributes through ``vars(self)``, and nothing else can."""

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"A {type(self).__name__} is immutable, so {name!r} cannot be changed.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name)


def read_version(state: Mapping[str, object]) -> int:
    """The format version of a saved state. Refuses a newer one."""
    version = state.get(_VERSION_KEY)
    if type(version) is not int or version < 1:
        raise ValueError("This saved model has no format version, so sklearn-pdfgen did not write it.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that this sklearn-pdfgen reads. "
            "Upgrade sklearn-pdfgen, or fit the model again."
        )
    return version


def dump_network(network: Network) -> State:
    """The network as plain data."""
    state = network.state()
    nested = {key: dump_network(value) for key, value in state.items() if isinstance(value, Network)}
    plain = {key: value for key, value in state.items() if key not in nested}
    return {"kind": network.kind, "state": plain, "networks": nested}


def load_network(saved: State) -> Network:
    """The inverse of `dump_network`."""
    if saved["kind"] == "normals":  # Format 1 had a kind of its own for the marginals of a joint model.
        state = saved["state"]
        pairs = zip(state["means"].tolist(), state["deviations"].tolist(), strict=True)
        return Layer(state["weights"], [Neuron(ACTIVATIONS["normal"], *pair) for pair in pairs])
    if saved["kind"] not in _KINDS:
        raise ValueError(f"This model holds an unknown network, {saved['kind']!r}. Upgrade sklearn-pdfgen.")
    nested = {key: load_network(value) for key, value in saved["networks"].items()}
    return _KINDS[saved["kind"]].from_state(saved["state"] | nested)
