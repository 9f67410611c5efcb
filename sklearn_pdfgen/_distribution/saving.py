"""The saved form of a model: plain data, stamped with a format version."""

from collections.abc import Mapping
from typing import Any

from .network import Network

FORMAT_VERSION = 1
_VERSION_KEY = "format_version"


def stamp_state(state: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `state` with the format version, for ``__getstate__``."""
    return {**state, _VERSION_KEY: FORMAT_VERSION}


def check_state(state: dict[str, Any]) -> dict[str, Any]:
    """A copy of a stamped `state` without the stamp, for ``__setstate__``. Refuses a newer format."""
    state = dict(state)
    version = state.pop(_VERSION_KEY, None)
    if not isinstance(version, int):
        raise ValueError("This saved model has no format version, so sklearn-pdfgen did not write it.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that this sklearn-pdfgen reads. "
            "Upgrade sklearn-pdfgen, or fit the model again."
        )
    return state


def dump_network(network: Network) -> dict[str, Any]:
    """The network as plain data."""
    state = network.state()
    nested = {key: dump_network(value) for key, value in state.items() if isinstance(value, Network)}
    plain = {key: value for key, value in state.items() if key not in nested}
    return {"kind": network.kind, "state": plain, "networks": nested}


def load_network(saved: dict[str, Any]) -> Network:
    """The inverse of `dump_network`."""
    if saved["kind"] not in Network.kinds:
        raise ValueError(f"This model holds an unknown network, {saved['kind']!r}. Upgrade sklearn-pdfgen.")
    nested = {key: load_network(value) for key, value in saved["networks"].items()}
    return Network.kinds[saved["kind"]].from_state(saved["state"] | nested)
