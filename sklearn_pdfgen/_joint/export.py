"""From mixtures in training to the neurons of a joint distribution."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from .._typing import Array
from .em import DEGREES, Mixture
from .features import Feature
from .neurons import ScoreMixture
from .rows import find_smooth, number_states

_SCALES = 6
_NARROWEST = 0.97  # The quantile of the precision at which the scales end.
_LIGHT = 15.0  # From this index on a tail is no power: there an exponential shows 23, and a normal 41.
_MOMENT_MARGIN = 1.15  # A tail's index is kept at this many times the order of the moment.
_FINE, _COARSE = 0.15, 0.3  # Blur, as a share of a neuron's variance, that is undone in full, and not at all.
_ONE_CELL = 0.8, 0.9  # The same for the blur itself. Near 1, all rows share a cell, and show no spread.


def export(members: Sequence[Mixture], features: Sequence[Feature], frequencies: Array) -> ScoreMixture:
    """The average of the mixtures."""
    smooth = find_smooth(features)
    ladders = [_scales(m.degrees, m.counts.sum()) for m in members]
    weights = np.vstack([np.outer(m.weights, p) for m, (p, _) in zip(members, ladders, strict=True)])
    scales = np.vstack([np.tile(s, (len(m.counts), 1)) for m, (_, s) in zip(members, ladders, strict=True)])
    used, size = weights.any(axis=0), len(weights)
    means, covariances = np.zeros((size, len(features))), np.tile(np.eye(len(features)), (size, 1, 1))
    places = np.ix_(range(size), smooth, smooth)
    means[:, smooth], covariances[places] = map(np.concatenate, zip(*map(_unround, members), strict=True))
    scales, covariances = _keep_moments(features, scales[:, used], covariances)
    marked, numbers = np.vstack([m.shares(frequencies) for m in members]), number_states(features)
    shares = [
        marked[:, numbers[j]] if j in numbers else np.tile(np.eye(len(f.values) + 1)[0], (size, 1))
        for j, f in enumerate(features)
    ]
    shares = [p / p.sum(axis=1, keepdims=True) for p in shares]
    return ScoreMixture(weights[:, used] / weights.sum(), scales, means, covariances, tuple(shares))


def _scales(degrees: float, size: float) -> tuple[Array, Array]:
    """Weights and variances of a few normals that stand for a Student neuron, as far out as rows reach.

    A Student score would give most features infinite moments, as the first layer stretches it again.
    """
    if degrees == DEGREES[-1]:
        return np.eye(_SCALES)[0], np.ones(_SCALES)
    shape = degrees / 2
    low, high = special.gammaincinv(shape, [np.clip(1 / size, 1e-4, 1e-2), _NARROWEST]) / shape
    precisions = np.geomspace(low, high, _SCALES)
    weights = np.exp(shape * (np.log(precisions) - precisions + 1))
    weights /= weights.sum()
    return weights, (weights @ precisions) / precisions


def _keep_moments(features: Sequence[Feature], scales: Array, covariances: Array) -> tuple[Array, Array]:
    """Narrow what would make a feature's mean or variance infinite, where its own CDF has it finite.

    Under a score of variance s, a power tail of index a becomes one of index a / s.
    """
    limits = np.full(len(features), np.inf)
    for j, network in enumerate(feature.network for feature in features):
        if network is not None:
            index = min(network.tail_index(upper) for upper in (False, True))
            if index < _LIGHT:
                limits[j] = max(index / (_MOMENT_MARGIN * (2 if index > 2 * _MOMENT_MARGIN else 1)), 1.0)
    room = limits / np.diagonal(covariances, axis1=1, axis2=2)
    scales = np.minimum(scales, np.maximum(room.min(axis=1, keepdims=True), 1))
    shrink = np.sqrt(np.minimum(room, 1))
    return scales, covariances * shrink[:, :, None] * shrink[:, None]


def _unround(mixture: Mixture) -> tuple[Array, Array]:
    """The means and covariances before rounding, by Sheppard's correction.

    A blur b is in the covariance twice: from the rounding, and from spreading each score over its cell. The
    cell's mean has also shrunk the score by 1 - b. The correction holds for a neuron that is wider than a
    cell, or as wide as all the scores.
    """
    if not mixture.cell_variances.any():
        return mixture.means, mixture.covariances
    coarseness = mixture.cell_variances / np.diagonal(mixture.covariances, axis1=1, axis2=2)
    cell_variances = mixture.cell_variances * np.interp(
        coarseness - mixture.cell_variances, [_FINE, _COARSE], [1, 0]
    )
    cell_variances *= np.interp(mixture.cell_variances, _ONE_CELL, [1, 0])
    factor, shrink = np.linalg.cholesky(mixture.covariances), 1 - cell_variances
    white = np.linalg.inv(factor)
    excess, axes = np.linalg.eigh((white * (cell_variances * (1 + shrink))[:, None]) @ white.mT)
    # Copied columns have nothing but blur between them, and rounded rows need one blur to stay likely.
    least = excess / 2 * shrink.min(axis=1, keepdims=True) ** 3
    root = factor @ (axes * np.sqrt(np.maximum(1 - excess, least))[:, None]) / shrink[:, :, None]
    return mixture.means / shrink, root @ root.mT
