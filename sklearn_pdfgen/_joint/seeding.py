"""Where a solve starts: from k-means on the scores and states of the rows."""

import numpy as np
from sklearn import config_context
from sklearn.cluster import kmeans_plusplus

from .._typing import Array, Random
from .em import EMResult
from .hidden import Normals, find_blocks
from .rows import LatentScores, ScoredRows

_LLOYD_STEPS = 3
_SEED_TRIES = 8  # For each centre. With fewer, two of many clear clusters often share one.
_STRAY = 4.0  # Scores are cut here, or every stray row would get a neuron.
_LEAST_VARIANCE = 1e-3  # Keeps whitening from blowing up the rounding between copied columns.
_STATE_AXES = 8  # A feature with more states gets this many random coordinates, not one for each.


def initial_resp(
    rows: ScoredRows, latent: LatentScores, size: int, rng: Random, whiten: bool = False
) -> Array:
    """Responsibilities of shape (size, N), none of which is quite zero.

    On correlated scores k-means cuts the long axis. With `whiten` it can find groups that lie side by side.
    """
    if size == 1:
        return np.ones((1, len(rows)))
    points = _points(rows, latent, rng, whiten)
    distinct = min(size, len(rows))
    with config_context(skip_parameter_validation=True, assume_finite=True):
        centres, _ = kmeans_plusplus(
            points.T,
            distinct,
            sample_weight=rows.weights,
            random_state=int(rng.random() * 2**31),
            n_local_trials=_SEED_TRIES,
        )
    centres = centres[np.arange(size) % distinct]
    for _ in range(_LLOYD_STEPS):
        closeness = centres @ points - (centres**2).sum(axis=1, keepdims=True) / 2
        resp = (closeness.argmax(axis=0) == np.arange(size)[:, None]) + 1e-6
        centres = (resp * rows.weights) @ points.T / (resp @ rows.weights)[:, None]
    return np.asarray(resp / resp.sum(axis=0))


def _points(rows: ScoredRows, latent: LatentScores, rng: Random, whiten: bool) -> Array:
    """Coordinates in which two states lie about as far apart as two random scores."""
    spreads = np.maximum(np.abs(latent.means).mean(axis=1, keepdims=True), 1)
    scores = (latent.means / spreads).clip(-_STRAY, _STRAY)
    if whiten and len(scores) > 1:
        covariance = np.cov(scores, ddof=0) + _LEAST_VARIANCE * np.eye(len(scores))
        scores = np.linalg.solve(np.linalg.cholesky(covariance), scores)
    parts = [scores, np.zeros((1, len(rows)))]
    for states, span in zip(rows.states, rows.spans, strict=True):
        count = span.stop - span.start
        axes = np.eye(count)
        if count > _STATE_AXES:
            axes = rng.standard_normal((_STATE_AXES, count)) / np.sqrt(_STATE_AXES)
        # A missing state sits at the mean of the others.
        axes = np.column_stack([axes, axes @ rows.frequencies[span]])
        parts.append(axes[:, np.minimum(states - span.start, count)])
    # Rounding keeps the last digits, which depend on the units of the data, from deciding ties.
    return np.vstack(parts).round(4)


def filled_in(rows: ScoredRows, single: EMResult) -> LatentScores:
    """The latent scores of a solve with one neuron, with the missing ones as that neuron expects them."""
    if not rows.missing.any():
        return single.latent
    normal = Normals(single.parameters.means, single.parameters.covariances)
    means = single.latent.means.copy()
    variances = single.latent.variances.copy()
    for block in find_blocks(rows.roles, 1):
        offsets = normal.offsets(means[:, block.rows], block)
        means[:, block.rows] = offsets.values[0] + normal.means.T
        variances[block.hidden, block.rows] = np.diagonal(offsets.hidden_covariances[0]).T[:, block.which]
    return single.latent._replace(means=means, variances=variances)
