"""A network whose normal score goes on as a straight line beyond a range, which makes its tails normal."""

import numpy as np
from scipy import special

from .._numerics.normal_mixtures import LOG_ROOT_TWO_PI
from .._typing import Array
from .network import Component, Network
from .stack import from_probit, probit


class Straightened(Network):
    """`inner` on [low, high], with the same score and slope at those ends. Either may be infinite.

    As a first layer it keeps a wide normal on the scores from giving values of astronomical size.
    """

    kind = "straightened"

    def __init__(self, inner: Network, low: float, high: float) -> None:
        self.inner = inner
        self.low = float(low)
        self.high = float(high)
        ends = np.array([low, high], float)
        with np.errstate(all="ignore"):
            self._scores = probit(inner, ends)
            log_slopes = inner.logpdf(ends) + self._scores**2 / 2 + LOG_ROOT_TWO_PI
        self._slopes = np.exp(np.where(np.isfinite(ends), log_slopes, 0))

    @property
    def support(self) -> tuple[float, float]:
        return self.inner.support

    def _beyond(self, x: Array) -> tuple[Array, Array, Array]:
        """The rows outside the range, their scores, and the slopes of those."""
        rows = np.flatnonzero((x < self.low) | (x > self.high))
        side = (x[rows] > self.high).astype(int)
        offsets = x[rows] - np.array([self.low, self.high])[side]
        return rows, self._scores[side] + self._slopes[side] * offsets, self._slopes[side]

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        result = self.inner.tail(x, upper, log)
        rows, z, _ = self._beyond(x)
        result[rows] = (special.log_ndtr if log else special.ndtr)(-z if upper else z)
        return result

    def logpdf(self, x: Array) -> Array:
        result = self.inner.logpdf(x)
        rows, z, slopes = self._beyond(x)
        result[rows] = np.log(slopes) - z**2 / 2 - LOG_ROOT_TWO_PI
        return result

    def _tail_quantile(self, p: Array, upper: bool) -> Array:
        z = -special.ndtri(p) if upper else special.ndtri(p)
        inside = z.clip(*self._scores)
        return from_probit(self.inner, inside) + (z - inside) / self._slopes[(z > inside).astype(int)]

    def walls(self) -> list[float]:
        return self.inner.walls()

    def landmarks(self) -> Array:
        return np.append(super().landmarks(), [self.low, self.high])

    def components(self) -> list[Component]:
        return self.inner.components()

    def notes(self) -> list[str]:
        return [*self.inner.notes(), f"with normal tails outside [{self.low:.6g}, {self.high:.6g}]"]
