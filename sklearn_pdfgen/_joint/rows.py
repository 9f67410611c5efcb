"""Rows of several features, merged, and weighed by the evidence that they hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from .._activations import ACTIVATIONS
from .._numerics.merging import merge_equal_rows
from .._typing import Array, Random
from .em import ScoredRows
from .features import SMOOTH, Feature

_DENSE = 10  # Rows that take over one in this many combinations of their values are tied by rounding.
_MAX_SCORE = 1e4  # Keeps one wild value from swamping a covariance in rounding error.
_UNSEEN = 1e-12  # The frequency of a state that the lots left without rows.
_NARROW = 0.02  # A cell of scores this narrow is flat, and exact formulas would only cancel.
_SHARING = 4  # With more rows than this for each value, a feature is rounded, if to an uneven grid.
_THINNEST = 0.01  # Of a point mass's width. Values that are closer differ by noise, not by a step.
_NORMAL = ACTIVATIONS["normal"]


class DistinctRows(NamedTuple):
    """Distinct rows in lexical order, which is the same for any order and units of the input."""

    columns: Array  # (D, N)
    counts: Array  # The sum of each row's weights
    squares: Array  # The sum of their squares; a whole count stands for that many rows of weight one
    rarity: Array  # Low for a row whose values few other rows share
    dense: bool

    @classmethod
    def of(cls, X: Array, weights: Array) -> "DistinctRows":
        X, weights = X[weights > 0], weights[weights > 0]
        whole = (weights == np.rint(weights)).all()
        weights = weights if whole else weights / weights.max()
        X, counts, squares = merge_equal_rows(X, weights, weights if whole else weights**2)
        columns, rarity, log_cells = X.T + 0.0, np.zeros(len(X)), np.inf
        if (counts**2 > 1.5 * squares).any():
            ties = [np.unique(x, return_inverse=True, return_counts=True)[1:] for x in columns]
            rarity = np.sum([np.log(sharing[which]) for which, sharing in ties], axis=0)
            log_cells = np.sum([np.log(len(sharing)) for _, sharing in ties])
        dense = bool(log_cells < np.log(_DENSE * len(X)) and rarity.any())
        if whole and not dense and counts.max() < 2**53:
            counts = squares = counts / np.gcd.reduce(counts.astype(np.int64))
        return cls(np.ascontiguousarray(columns), counts, squares, rarity, dense)

    def evidence(self, feature_sizes: Sequence[float]) -> tuple[Array, Array]:
        """Each row's weight in independent observations, and the share of it that is one observation.

        Copies and survey weights are as frequent among the rarest rows as anywhere, while ties from
        rounding and point masses thin out there. On a full grid no row is rare, and the features judge.
        """
        total, repeats = self.counts.sum(), self.counts**2 / self.squares
        if self.dense:
            weights = self.counts * (min(feature_sizes) / total)
            return weights, np.minimum(1 / weights, 1.0)
        rare = repeats[self.rarity <= np.quantile(self.rarity, 0.5)]
        size = total**2 / self.squares.sum() / (rare @ rare / rare.sum())
        return self.counts * (max(size, 1.0) / total), np.minimum(rare.max() / repeats, 1.0)


def _thin(weights: Array, limit: int, rng: Random) -> tuple[Array, Array]:
    """About `limit` rows, spread evenly with chances that follow their weights; and their new weights."""
    rate = limit / len(weights)
    # Rows too heavy to be left to chance do not use up the places of the others.
    usual = np.minimum(weights, np.median(weights) / rate).mean()
    chances = np.minimum(rate * weights / usual, 1.0)
    rows = np.flatnonzero(np.diff(np.floor(np.append(0, np.cumsum(chances)) + rng.random())))
    return rows, weights[rows] / chances[rows] * rate


def _find_states(
    features: Sequence[Feature], masses: Sequence[Array], columns: Array, weights: Array, rng: Random
) -> tuple[Array, Array, Array]:
    """Rows, which may repeat; the share of its row's weight that each has; and their states.

    On a grid, only the excess over its neighbours makes a value a point mass, and the other rows with that
    value stay continuous. A heavy row is split in that proportion, and a light one goes by lot.
    """
    rows, parts = np.arange(len(weights)), np.ones(len(weights))
    states = np.array([feature.states(x) for feature, x in zip(features, columns, strict=True)])
    for j, probabilities in enumerate(masses):
        if not len(probabilities) or features[j].network is None:
            continue
        held = weights[rows] * parts
        found = np.bincount(states[j] + 1, held, len(probabilities) + 1)[1:] / held.sum()
        share = np.append(probabilities / found, 1.0)[states[j]]
        split = (share < 1 - 1e-9) & (held > 2)
        states[j, ~split & (rng.random(len(rows)) > share + 1e-9)] = SMOOTH
        copies = states[:, split]
        copies[j] = SMOOTH
        rows, states = np.append(rows, rows[split]), np.hstack([states, copies])
        parts = np.append(np.where(split, parts * share, parts), (parts * (1 - share))[split])
    return rows, parts, states


@dataclass(frozen=True)
class TrainingRows:
    """The rows that train the second layer."""

    columns: Array  # (D, N)
    states: Array  # (D, N)
    weights: Array  # In independent observations
    own: Array  # The share of each weight that is one observation
    frequencies: Array  # The share of all rows that has each mark of `number_states`

    @classmethod
    def of(
        cls,
        merged: DistinctRows,
        features: Sequence[Feature],
        masses: Sequence[Array],
        sizes: Sequence[float],
        rng: Random,
    ) -> "TrainingRows":
        """`masses` and `sizes` are each feature's probabilities of its point masses, and its evidence."""
        weights, own = merged.evidence(sizes)
        index, parts, states = _find_states(features, masses, merged.columns, weights, rng)
        weights, frequencies = weights[index] * parts, [np.empty(0)]
        for j, numbers in number_states(features).items():
            found = np.bincount(states[j] % len(numbers), weights, len(numbers)) / weights.sum()
            possible = np.append(np.ones(len(numbers) - 1), features[j].network is not None)
            frequencies.append(found + _UNSEEN * possible)
        return cls(merged.columns[:, index], states, weights, own[index], np.concatenate(frequencies))

    def thinned(self, limit: int, rng: Random) -> "TrainingRows":
        if len(self.weights) <= limit:
            return self
        rows, weights = _thin(self.weights, limit, rng)
        # A row that was kept by chance is one observation, whatever weight it now stands for.
        own = np.minimum(self.own[rows] * np.maximum(self.weights[rows] / weights, 1), 1)
        return TrainingRows(self.columns[:, rows], self.states[:, rows], weights, own, self.frequencies)

    def read(self, j: int, feature: Feature, step: float) -> Array:
        """Three rows for a feature: the scores, their blur, and the log of the factor on their density."""
        result, smooth = np.zeros((3, len(self.weights))), self.states[j] == SMOOTH
        feature, x = feature._replace(values=np.empty(0)), self.columns[j, smooth]
        values = np.unique(x)
        if step or 1 < len(values) < len(x) / _SHARING:
            # Neurons would collapse on values that many rows share, as on the logs of counts.
            gaps = np.diff(values, prepend=-np.inf, append=np.inf)
            widths = step or np.minimum(gaps[1:], gaps[:-1]).clip(_THINNEST * feature.width)
            cells = _cells(feature.scores(values - widths / 2), feature.scores(values + widths / 2))
            cells[2] -= np.log(widths)
            result[:, smooth] = cells[:, values.searchsorted(x)]
        else:
            x = feature.off_walls(x)
            result[0, smooth] = scores = feature.scores(x)
            result[2, smooth] = feature.log_slopes(x, scores)
        result[2, ~smooth] = -np.log(feature.width)
        result[2, ~np.isfinite(result[2]) | (np.abs(result[0]) >= _MAX_SCORE)] = -_MAX_SCORE
        result[0] = result[0].clip(-_MAX_SCORE, _MAX_SCORE)
        return result

    def read_all(self, features: Sequence[Feature], steps: Array) -> list[Array]:
        """`read` for each feature that has a continuous part."""
        return [self.read(j, features[j], steps[j]) for j in find_smooth(features)]

    def scored(self, features: Sequence[Feature], read: Sequence[Array]) -> ScoredRows:
        size, marks = (
            len(self.weights),
            [numbers[self.states[j]] for j, numbers in number_states(features).items()],
        )
        scores, cell_variances, _ = np.reshape(read, (-1, 3, size)).swapaxes(0, 1)
        states, numbered = self.states[find_smooth(features)], np.array(marks, dtype=int).reshape(-1, size)
        return ScoredRows(scores, cell_variances, states, numbered, self.weights, self.own, self.frequencies)


def find_smooth(features: Sequence[Feature]) -> list[int]:
    """The features that have a continuous part."""
    return [j for j, feature in enumerate(features) if feature.network is not None]


def number_states(features: Sequence[Feature]) -> dict[int, Array]:
    """For each feature with several states, their numbers in one sequence; `SMOOTH` is its last."""
    numbers, start = {}, 0
    for j, feature in enumerate(features):
        if len(feature.values) + (feature.network is not None) > 1:
            numbers[j] = start + np.arange(len(feature.values) + 1)
            start += len(numbers[j])
    return numbers


def _cells(low: Array, high: Array) -> Array:
    """The mean, variance and entropy of a standard normal between `low` and `high`.

    With the entropy, the expected log-density over a cell is a lower bound on the cell's log-probability.
    """
    low, high = low.clip(-_MAX_SCORE, _MAX_SCORE), high.clip(-_MAX_SCORE, _MAX_SCORE)
    sign, width = np.where(low + high > 0, -1, 1), high - low
    a, b = np.sort([sign * low, sign * high], axis=0)
    log_mass = special.log_ndtr(b) + np.log(-np.expm1(special.log_ndtr(a) - special.log_ndtr(b)))
    at_a, at_b = np.exp(_NORMAL.logpdf(np.array([a, b])) - log_mass)
    mean, square = at_a - at_b, 1 + a * at_a - b * at_b
    exact = [sign * mean, (square - mean**2).clip(0, 1), log_mass + square / 2 - _NORMAL.logpdf(np.zeros(1))]
    flat = (width < _NARROW) | (b < -1 / _NARROW)
    return np.where(flat, [(low + high) / 2, np.minimum(width**2 / 12, 1), np.log(width)], exact)
