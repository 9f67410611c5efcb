"""Rows of several features, merged, and weighed by the evidence that they hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._distribution.joint_features import SMOOTH, Feature
from .._solvers.mixture import Cloud
from .._typing import Array, Random

_DENSE = 10  # Rows that take over one in this many combinations of their values are tied by rounding.
_MAX_SCORE = 1e4  # Keeps one wild value from swamping a covariance in rounding error.


class Merged(NamedTuple):
    """Distinct rows in lexical order, which is the same for any order and units of the input."""

    columns: Array  # (D, N)
    counts: Array  # The sum of each row's weights
    squares: Array  # The sum of their squares; a whole count stands for that many rows of weight one
    rarity: Array  # Low for a row whose values few other rows share
    dense: bool

    @classmethod
    def of(cls, X: Array, weights: Array) -> "Merged":
        X, weights = X[weights > 0], weights[weights > 0]
        whole = (weights == np.rint(weights)).all()
        weights = weights if whole else weights / weights.max()
        order = np.argsort(X[:, 0])
        if not np.diff(X[order, 0]).all():
            order = np.lexsort((weights, *X.T[::-1]))
        X, weights = X[order], weights[order]
        starts = np.flatnonzero(np.append(True, (X[1:] != X[:-1]).any(axis=1)))
        counts, squares = (np.add.reduceat(w, starts) for w in (weights, weights if whole else weights**2))
        columns, rarity, log_cells = X[starts].T + 0.0, np.zeros(len(starts)), np.inf
        if (counts**2 > 1.5 * squares).any():
            ties = [np.unique(x, return_inverse=True, return_counts=True)[1:] for x in columns]
            rarity = np.sum([np.log(sharing[which]) for which, sharing in ties], axis=0)
            log_cells = np.sum([np.log(len(sharing)) for _, sharing in ties])
        dense = bool(log_cells < np.log(_DENSE * len(starts)) and rarity.any())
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


def read_column(feature: Feature, x: Array, step: float) -> tuple[Array, Array, Array]:
    """The mean and variance of the scores in each value's rounding cell, and the log of their slope."""
    assert feature.network is not None
    if not step:
        x = feature._replace(values=np.empty(0)).off_walls(x)
        scores = feature.scores(x)
        blur, log_slopes = np.zeros(len(x)), feature.log_slopes(x, scores)
    else:
        values, which = np.unique(x, return_inverse=True)
        low, high = np.clip([values - step / 2, values + step / 2], *feature.network.support)
        # Two Gauss nodes have the mean and variance of the whole cell.
        middle, half = low / 2 + high / 2, (high - low) / np.sqrt(12)
        left, right = feature.scores(middle - half)[which], feature.scores(middle + half)[which]
        scores, blur = (left + right) / 2, np.minimum((right - left) / 2, 10.0) ** 2
        log_slopes = np.log((right - left) / (2 * half[which]))
    return scores.clip(-_MAX_SCORE, _MAX_SCORE), blur, np.nan_to_num(log_slopes, nan=-1e3).clip(-1e3, 1e3)


def find_states(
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


def gather(features: Sequence[Feature], read: Array, states: Array, weights: Array, own: Array) -> Cloud:
    """`read` stacks the results of `read_column` for the features that have a continuous part."""
    hidden = states[[f.network is not None for f in features]]
    marks = [s == state for f, s in zip(features, states, strict=True) if len(f.values) for state in (*range(len(f.values)), SMOOTH)]
    scores, blur = (np.where(hidden == SMOOTH, read[:, i], 0.0) for i in range(2))
    return Cloud(scores, blur, hidden, np.reshape(marks, (-1, len(weights))).astype(float), weights, own)
