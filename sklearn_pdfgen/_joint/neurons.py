"""The second layer of a joint distribution: a mixture of correlated neurons on the features' scores.

A neuron is a normal distribution whose covariance is multiplied by one of a few scales, which gives it
heavier tails while every moment stays finite. Apart from its score, each feature of a neuron falls on its
point masses with probabilities of the neuron's own. The score is then hidden, and is integrated out. So
the density is in closed form, and marginals and conditionals are mixtures of the same kind.

Shapes: K neurons, S scales, D features, N rows. Rows are on the last axis, where NumPy is fastest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._numerics.blocks import blocks
from .._numerics.logspace import log_sum
from .._typing import Array, Random
from .features import SMOOTH


class Gap(NamedTuple):
    """Rows that hide the same number of scores."""

    rows: Array
    patterns: Array  # The distinct sets of hidden features, one in each row
    which: Array  # The pattern of each row


def find_gaps(states: Array) -> list[Gap]:
    hidden = states != SMOOTH
    counts, gaps = hidden.sum(axis=0), []
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        columns = hidden[:, rows].T.nonzero()[1].reshape(len(rows), count)
        patterns, which = np.unique(columns, axis=0, return_inverse=True)
        gaps.append(Gap(rows, patterns, which.ravel()))
    return gaps


class Offsets(NamedTuple):
    """Rows as each neuron sees them."""

    values: Array  # (K, D, N): from the mean, with hidden scores at their conditional mean
    distances: Array  # (K, N): the squared Mahalanobis distance of the scores that are seen
    log_volumes: Array  # (K, N) or (K, 1): half the log-determinant of their covariance
    hidden_covariances: list[
        Array
    ]  # For each gap and pattern, the conditional covariance of the hidden scores


def whiteners(covariances: Array) -> Array:
    """Lower triangular W with W' W the inverse of each covariance."""
    return np.linalg.inv(np.linalg.cholesky(covariances))


def offsets(scores: Array, gaps: Sequence[Gap], means: Array, whitening: Array) -> Offsets:
    values, hidden_covariances = scores - means[:, :, None], []
    log_volumes = -np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    if gaps:
        precisions, log_volumes = whitening.mT @ whitening, log_volumes.repeat(scores.shape[1], axis=1)
        pulls = precisions @ values
    for rows, patterns, which in gaps:
        blocks, at = (
            precisions[:, patterns[:, :, None], patterns[:, None, :]],
            (patterns[which], rows[:, None]),
        )
        hidden_covariances.append(np.linalg.inv(blocks))
        values[:, *at] -= np.einsum("knij,knj->kni", hidden_covariances[-1][:, which], pulls[:, *at])
        log_volumes[:, rows] += np.linalg.slogdet(blocks)[1][:, which] / 2
    white = whitening @ values
    return Offsets(values, np.einsum("kdn,kdn->kn", white, white), log_volumes, hidden_covariances)


class ScoreMixture(NamedTuple):
    """Methods leave NumPy's warnings to the caller."""

    weights: Array  # (K, S), summing to one
    scales: Array  # (K, S): factors of the covariance
    means: Array  # (K, D)
    covariances: Array  # (K, D, D)
    shares: tuple[Array, ...]  # For each feature (K, point masses + 1); the continuous part comes last

    def take(self, features: Sequence[int]) -> "ScoreMixture":
        """The marginal of some features."""
        covariances, shares = (
            self.covariances[:, features][:, :, features],
            [self.shares[j] for j in features],
        )
        return ScoreMixture(self.weights, self.scales, self.means[:, features], covariances, tuple(shares))

    def _log_terms(self, seen: Offsets, states: Array) -> Array:
        """The log of each weight times its density, of shape (K, S, N)."""
        dimensions = (states == SMOOTH).sum(axis=0)
        shared = sum(np.log(p)[:, s] for p, s in zip(self.shares, states, strict=True) if p.shape[1] > 1)
        terms = seen.distances[:, None] * (-0.5 / self.scales[:, :, None])
        terms += (shared - seen.log_volumes)[:, None]
        dimensions = dimensions if np.ptp(dimensions) else dimensions[:1]
        terms += (
            np.log(self.weights)[:, :, None] - np.log(2 * np.pi * self.scales)[:, :, None] / 2 * dimensions
        )
        return terms

    def logpdf(self, scores: Array, states: Array) -> Array:
        """The log of the density of the scores that are seen, times the probability of the states."""
        result, whitening = np.empty(scores.shape[1]), whiteners(self.covariances)
        hidden = (states != SMOOTH).sum(axis=0).max(initial=0)
        for rows in blocks(len(result), max(self.weights.size, self.means.size, len(self.means) * hidden**2)):
            seen = offsets(scores[:, rows], find_gaps(states[:, rows]), self.means, whitening)
            result[rows] = log_sum(self._log_terms(seen, states[:, rows]).reshape(self.weights.size, -1))
        return result

    def given(self, features: Sequence[int], scores: Array, states: Array) -> tuple["ScoreMixture", Array]:
        """The other features, given one row of these; and that row's squared distance from each neuron."""
        known, rest = self.take(features), [j for j in range(len(self.shares)) if j not in features]
        seen = offsets(scores, find_gaps(states), known.means, whiteners(known.covariances))
        logs = known._log_terms(seen, states)[:, :, 0]
        weights = np.exp(logs - logs.max())
        # The blocks of one Cholesky factor keep the result positive definite for nearly copied columns.
        smooth = states[:, 0] == SMOOTH
        order, count = [*np.compress(smooth, features), *rest], smooth.sum()
        factor = np.linalg.cholesky(self.take(order).covariances)
        white = np.linalg.solve(factor[:, :count, :count], seen.values[:, smooth])
        means = self.means[:, rest] + (factor[:, count:, :count] @ white)[:, :, 0]
        root, kept = factor[:, count:, count:], weights.sum(axis=1) > 0
        shares = tuple(self.shares[j][kept] for j in rest)
        result = ScoreMixture(
            weights[kept] / weights.sum(), self.scales[kept], means[kept], (root @ root.mT)[kept], shares
        )
        return result, seen.distances[:, 0]

    def draw(self, size: int, rng: Random) -> tuple[Array, Array]:
        """Scores and states, each of shape (D, size)."""
        neuron, scale = np.divmod(
            rng.choice(self.weights.size, size, p=self.weights.ravel()), self.scales.shape[1]
        )
        scores = rng.standard_normal((len(self.shares), size)) * np.sqrt(self.scales[neuron, scale])
        states = np.full(scores.shape, SMOOTH)
        for k, factor in enumerate(np.linalg.cholesky(self.covariances)):
            rows = np.flatnonzero(neuron == k)
            scores[:, rows] = self.means[k, :, None] + factor @ scores[:, rows]
            for j, shares in enumerate(self.shares):
                if shares.shape[1] > 1:
                    options = [*range(shares.shape[1] - 1), SMOOTH]
                    states[j, rows] = rng.choice(options, len(rows), p=shares[k])
        return scores, states
