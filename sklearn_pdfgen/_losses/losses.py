"""The losses. All are in nats, so that one prior and one tolerance serve them.

Each takes the probabilities p that B networks give to R cells, and derivatives J of shape (B, P, R).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from .._typing import Array

FLOOR = 1e-40  # Under a cell's probability, so that one wild row cannot derail a rough start.


class CellLoss(Protocol):
    def value(self, p: Array) -> Array:
        """The loss of each network."""

    def whiten(self, p: Array, jacobian: Array) -> tuple[Array, Array, Array]:
        """The value, residuals r and a matrix A, such that A r is the gradient and A A' the curvature."""

    def mean(self, value: Array) -> tuple[Array, Array]:
        """The usual loss per row for a value, and its derivative by that value."""

    def is_exact(self, value: float) -> bool:
        """Whether a network with this value fits so well that nothing is left to learn."""


@dataclass(frozen=True)
class Likelihood:
    """-sum(count * log p), less its lowest possible value, which keeps digits for large counts.

    Where the cells part the whole line, the curvature is Fisher's information, n sum(dp dp' / p), which
    stays sound far from the optimum. Censored rows leave only the observed scores, sum(count dp dp' / p^2).
    """

    counts: Array
    partition: bool

    @cached_property
    def _total(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def _inverse_shares(self) -> Array:
        return self._total / np.where(self.counts > 0, self.counts, 1.0)

    def value(self, p: Array) -> Array:
        return -(np.log(np.maximum(p, FLOOR) * self._inverse_shares) @ self.counts)

    def whiten(self, p: Array, jacobian: Array) -> tuple[Array, Array, Array]:
        floored = np.maximum(p, FLOOR)
        root = np.sqrt(self._total / floored) if self.partition else np.sqrt(self.counts) / floored
        return self.value(p), -self.counts / (floored * root), jacobian * root[:, None]

    def mean(self, value: Array) -> tuple[Array, Array]:
        total = self._total
        return (value + self.counts @ np.log(self._inverse_shares)) / total, np.full_like(value, 1 / total)

    def is_exact(self, value: float) -> bool:
        return False


@dataclass(frozen=True)
class SquaredError:
    """(m / 2) log(mean squared error + floor^2): the normal likelihood with its variance profiled out.

    It has the minimum of the squared error, while a prior beside it fades as the fit becomes exact.
    """

    targets: Array
    weights: Array
    floor: float  # The error that the printed digits allow
    rows: float  # m, the number of independent residuals

    def _errors(self, p: Array) -> Array:
        return p - self.targets

    def _variance(self, p: Array) -> Array:
        return self._errors(p) ** 2 @ self.weights + self.floor**2

    def value(self, p: Array) -> Array:
        return self.rows / 2 * np.log(self._variance(p))

    def whiten(self, p: Array, jacobian: Array) -> tuple[Array, Array, Array]:
        root = np.sqrt(self.rows * self.weights / self._variance(p)[:, None])
        return self.value(p), root * self._errors(p), jacobian * root[:, None]

    def mean(self, value: Array) -> tuple[Array, Array]:
        variance = np.exp(2 * value / self.rows)
        return variance / 2, variance / self.rows

    def is_exact(self, value: float) -> bool:
        return value < self.rows / 2 * np.log(2.3 * self.floor**2)


class ShapeError(SquaredError):
    """The squared error of the best multiple of p, for targets known only up to a factor."""

    def factor(self, p: Array) -> Array:
        return (p @ (self.weights * self.targets) / (p**2 @ self.weights))[..., None]

    def _errors(self, p: Array) -> Array:
        return self.factor(p) * p - self.targets

    def whiten(self, p: Array, jacobian: Array) -> tuple[Array, Array, Array]:
        # The factor absorbs the part of each derivative along p (variable projection; Kaufman, 1975).
        along = np.vecdot(jacobian, (self.weights * p)[:, None]) / (p**2 @ self.weights)[:, None]
        return super().whiten(p, self.factor(p)[:, None] * (jacobian - along[:, :, None] * p[:, None]))
