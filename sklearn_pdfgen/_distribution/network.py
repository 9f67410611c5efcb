"""The interface of a fitted one-feature network. Depth, bounds and point masses wrap one in another."""

from abc import ABC, abstractmethod

from .._typing import Array, Random


class Network(ABC):
    """A CDF on the real line, in the user's units.

    Methods take 1-D float arrays without NaN, and leave NumPy's warnings to the caller.
    """

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The ends of the range that holds all mass."""

    @abstractmethod
    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        """The mass at or below x, or above it; or the log of that."""

    @abstractmethod
    def logpdf(self, x: Array) -> Array:
        """The log of the derivative of the CDF."""

    @abstractmethod
    def quantile(self, p: Array, upper: bool = False) -> Array:
        """The least x with mass p at or below it, or with no more than p above it, for 0 < p < 1."""

    @abstractmethod
    def draw(self, size: int, rng: Random) -> Array:
        """Independent values."""
