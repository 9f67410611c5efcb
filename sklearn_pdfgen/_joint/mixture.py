"""The second layer of a joint distribution: a mixture of correlated neurons on the features' scores.

A neuron is a normal distribution whose covariance is multiplied by one of a few scales, which gives it
heavier tails while every moment stays finite. It also has its own probability of each state of a feature,
such as a level. A state hides the feature's score, and is independent of all else within the neuron.

Shapes: K neurons, S scales, D features, N rows. Rows are on the last axis, where NumPy is fastest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._typing import Array, Random
from .features import SMOOTH


class ScoreMixture(NamedTuple):
    """Methods leave NumPy's warnings to the caller."""

    weights: Array  # (K, S), summing to one
    scales: Array  # (K, S): factors of the covariance
    means: Array  # (K, D)
    covariances: Array  # (K, D, D)
    shares: tuple[Array, ...]  # For each feature (K, states + 1); the chance of a score comes last

    def take(self, features: Sequence[int]) -> "ScoreMixture":
        """The marginal of some features."""
        return self._replace(
            means=self.means[:, features],
            covariances=self.covariances[:, features][:, :, features],
            shares=tuple(self.shares[j] for j in features),
        )

    def draw(self, size: int, rng: Random) -> tuple[Array, Array]:
        """Scores and states, each of shape (D, size)."""
        chosen = choose(self.weights.ravel(), size, rng)
        neurons = (chosen // self.scales.shape[1]).astype(np.int16)
        scores = rng.standard_normal((len(self.shares), size))
        if self.scales.shape[1] > 1 or (self.scales != 1).any():
            scores *= np.sqrt(self.scales.ravel())[chosen]
        states = np.full(scores.shape, SMOOTH, dtype=np.int32)
        ends = np.cumsum(np.bincount(neurons, minlength=len(self.means)))
        members = np.split(np.argsort(neurons, kind="stable"), ends[:-1])
        for k, (rows, factor) in enumerate(zip(members, np.linalg.cholesky(self.covariances), strict=True)):
            if len(rows) == size:
                scores = self.means[k, :, None] + factor @ scores
            else:
                scores[:, rows] = self.means[k, :, None] + factor @ scores.take(rows, axis=1)
            for j, shares in enumerate(self.shares):
                if shares.shape[1] > 1:
                    drawn = choose(shares[k], len(rows), rng)
                    states[j, rows] = np.where(drawn == shares.shape[1] - 1, SMOOTH, drawn)
        return scores, states


def choose(probabilities: Array, size: int, rng: Random) -> Array:
    """Random indices with these probabilities."""
    cumulative = np.cumsum(probabilities)
    return np.searchsorted(cumulative / cumulative[-1], rng.random(size), side="right")


def choose_in_rows(probabilities: Array, rng: Random) -> Array:
    """One random index for each row of probabilities."""
    cumulative = np.cumsum(probabilities, axis=1)
    return np.asarray((cumulative <= rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1))
