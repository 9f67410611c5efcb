"""From mixtures in training to the neurons of a joint distribution."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from .._distribution.joint_features import Feature
from .._distribution.joint_neurons import Neurons
from .._solvers.mixture import DEGREES, Mixture
from .._typing import Array
from .joint_rows import number_marks

_SCALES = 6
_NARROWEST = 0.97  # The quantile of the precision at which the scales end.
_FINE, _COARSE = 0.15, 0.3  # Blur, as a share of a neuron's variance, that is undone in full, and not at all.


def export(members: Sequence[Mixture], features: Sequence[Feature], frequencies: Array) -> Neurons:
    """The average of the mixtures."""
    smooth = [j for j, feature in enumerate(features) if feature.network is not None]
    ladders = [_scales(m.degrees, m.counts.sum()) for m in members]
    weights = np.vstack([np.outer(m.weights, p) for m, (p, _) in zip(members, ladders, strict=True)])
    scales = np.vstack([np.tile(s, (len(m.counts), 1)) for m, (_, s) in zip(members, ladders, strict=True)])
    used, size = weights.any(axis=0), len(weights)
    means, covariances = np.zeros((size, len(features))), np.tile(np.eye(len(features)), (size, 1, 1))
    means[:, smooth], covariances[:, *np.ix_(smooth, smooth)] = map(
        np.concatenate, zip(*map(_unround, members), strict=True)
    )
    marked, numbers = np.vstack([m.shares(frequencies) for m in members]), number_marks(features)
    shares = [
        marked[:, numbers[j]] if j in numbers else np.tile(np.eye(len(f.values) + 1)[0], (size, 1))
        for j, f in enumerate(features)
    ]
    shares = [p / p.sum(axis=1, keepdims=True) for p in shares]
    return Neurons(weights[:, used] / weights.sum(), scales[:, used], means, covariances, tuple(shares))


def _scales(degrees: float, size: float) -> tuple[Array, Array]:
    """Weights and variances of a few normals that stand for a Student neuron, as far out as rows reach.

    A Student score would give most features infinite moments, as the first layer stretches it again.
    """
    if degrees == DEGREES[-1]:
        return np.eye(_SCALES)[0], np.ones(_SCALES)
    shape = degrees / 2
    ends = special.gammaincinv(shape, [np.clip(1 / size, 1e-4, 1e-2), _NARROWEST]) / shape
    precisions = np.geomspace(*ends, _SCALES)
    weights = np.exp(shape * (np.log(precisions) - precisions + 1))
    weights /= weights.sum()
    return weights, (weights @ precisions) / precisions


def _unround(mixture: Mixture) -> tuple[Array, Array]:
    """The means and covariances before rounding, by Sheppard's correction.

    A blur b is in the covariance twice: from the rounding, and from spreading each score over its cell. The
    cell's mean has also shrunk the score by 1 - b. The correction holds only for cells finer than a neuron.
    """
    if not mixture.blur.any():
        return mixture.means, mixture.covariances
    coarseness = mixture.blur / np.diagonal(mixture.covariances, axis1=1, axis2=2)
    blur = mixture.blur * np.interp(coarseness, [_FINE, _COARSE], [1, 0])
    factor, shrink = np.linalg.cholesky(mixture.covariances), 1 - blur
    white = np.linalg.inv(factor)
    excess, axes = np.linalg.eigh((white * (blur * (1 + shrink))[:, None]) @ white.mT)
    # In no direction may less than one blur remain: copied columns have nothing else.
    root = factor @ (axes * np.sqrt(np.maximum(1 - excess, excess / 2))[:, None]) / shrink[:, :, None]
    return mixture.means / shrink, root @ root.mT
