"""The first layer of a joint distribution: each feature's own CDF, and then the normal quantile."""

from typing import Any, NamedTuple

import numpy as np

from .._activations import ACTIVATIONS
from .._distribution.network import Masses, Network
from .._distribution.saving import dump_network, load_network
from .._distribution.stack import probit
from .._typing import Array

SMOOTH = -1  # The state of a value that is not a point mass. As an index, it picks the last of the shares.
_FAR = 1e100  # Stands for an infinite score; its square is still a float.


class Feature(NamedTuple):
    """A column: the continuous part that turns values into normal scores, and the point masses beside it."""

    name: str | None
    network: Network | None  # None where point masses are all there is
    values: Array  # The point masses, in increasing order
    width: float  # Over which a point mass is spread to give a density
    seen: tuple[float, float]  # The range of the data

    def states(self, x: Array) -> Array:
        """Which point mass each value is, or `SMOOTH`."""
        states, (rows, index) = np.full(len(x), SMOOTH), Masses(self.values).find(x)
        states[rows] = index
        return states

    def scores(self, x: Array) -> Array:
        """The normal quantile of the continuous part's CDF."""
        return np.zeros(len(x)) if self.network is None else probit(self.network, x).clip(-_FAR, _FAR)

    def log_slopes(self, x: Array, scores: Array) -> Array:
        """The log of the derivative of `scores`; -inf outside the support and on its ends."""
        if self.network is None:
            return np.full(len(x), -np.inf)
        slopes = self.network.logpdf(x) - ACTIVATIONS["normal"].logpdf(scores)
        return np.where(np.abs(scores) < _FAR, slopes, -np.inf)

    def off_walls(self, x: Array) -> Array:
        """x, with values on a wall moved half a `width` to its heavier side, where scores are finite."""
        if self.network is None:
            return x
        rows = np.flatnonzero(np.isin(x, self.network.walls()) & (self.states(x) == SMOOTH))
        if not len(rows):
            return x
        x, at = x.copy(), x[rows]
        step = np.maximum(self.width / 2, np.abs(np.spacing(at)))
        x[rows] += np.where(self.network.logpdf(at + step) >= self.network.logpdf(at - step), step, -step)
        return x

    def dump(self) -> dict[str, Any]:
        """The feature as plain data."""
        return self._asdict() | {"network": self.network and dump_network(self.network)}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Feature":
        return cls(**saved)._replace(network=saved["network"] and load_network(saved["network"]))
