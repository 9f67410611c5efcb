"""Expectation-maximisation for a mixture of correlated neurons on normal scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from .._distribution.joint_features import SMOOTH
from .._distribution.joint_neurons import Gap, Offsets, find_gaps, offsets, whiteners
from .._typing import Array
import os, json
J = dict(loo=1, nu=1.0, nu0=2.0, own=0.0, it=25, ladder=8)
J.update(json.loads(os.environ.get("J", "{}")))

_FLOOR = 1e-10  # The least variance of a score in any direction: copied columns have none of their own.
_DEGREES = np.array([3.0, 4.5, 7.0, 10.0, 15.0, 25.0, 50.0, 1000.0])


@dataclass(frozen=True)
class Cloud:
    """Distinct rows, on the last axis."""

    scores: Array  # (D, N), for the features that have a continuous part
    blur: Array  # (D, N): the variance of each score within its rounding cell
    hidden: Array  # (D, N): the states of those features
    marks: Array  # (M, N): for each state of each feature with point masses, whether the row is in it
    weights: Array  # (N,), in independent observations
    own: Array  # (N,): the share of that weight which leaves with one observation

    def take(self, rows: Array | slice) -> "Cloud":
        return Cloud(*(np.ascontiguousarray(getattr(self, name)[..., rows]) for name in self.__annotations__))

    @cached_property
    def gaps(self) -> list[Gap]:
        return find_gaps(self.hidden)

    @cached_property
    def dimensions(self) -> Array | int:
        return (self.hidden == SMOOTH).sum(axis=0) if self.gaps else len(self.scores)

    @cached_property
    def rounded(self) -> bool:
        return bool(self.blur.any())


class Mixture(NamedTuple):
    counts: Array  # (K,)
    pulls: Array  # (K,)
    means: Array
    covariances: Array
    marks: Array  # (K, M)
    degrees: float
    strength: float
    leak: float


class Solved(NamedTuple):
    mixture: Mixture
    claims: Array  # (K, N)
    held_out: Array  # (N,)
    curve: list[float]
    converged: bool


def _log_student(distances: Array, dimensions: Array | int, degrees: float) -> Array:
    half = (degrees + np.arange(np.max(dimensions) + 1)) / 2
    constants = special.gammaln(half) - special.gammaln(degrees / 2) - (half - degrees / 2) * np.log(np.pi * degrees)
    return constants[dimensions] - half[dimensions] * np.log(1 + distances / degrees)


def _normalise(logs: Array) -> tuple[Array, Array]:
    top = logs.max(axis=0)
    claims = np.exp(np.maximum(logs - top, -100.0))
    total = claims.sum(axis=0)
    return claims / total, np.log(total) + top


def maximise(cloud: Cloud, seen: Offsets, means: Array, claims: Array, firmness: Array, degrees: float, ridge: float) -> Mixture:
    counts, pulls = claims * cloud.weights, claims * firmness * cloud.weights
    totals, pull = counts.sum(axis=1), pulls.sum(axis=1) + 1e-100
    weighted = seen.values * pulls[:, None]
    shifts = weighted.sum(axis=2) / pull[:, None]
    scatter = weighted @ seen.values.mT - pull[:, None, None] * shifts[:, :, None] * shifts[:, None]
    for (rows, patterns, which), doubts in zip(cloud.gaps, seen.doubts, strict=False):
        shares = np.array([np.bincount(which, c[rows], len(patterns)) for c in counts])
        np.add.at(scatter, (slice(None), patterns[:, :, None], patterns[:, None]), doubts * shares[:, :, None, None])
    D = len(cloud.scores)
    identity = np.eye(D)
    if cloud.rounded:
        scatter += (pulls @ cloud.blur.T)[:, None] * identity
    size = totals.sum()
    pooled = scatter.sum(axis=0)
    pooled = (pooled + ridge * identity * (pooled + identity) / (size + 1)) / (size + ridge)
    strength = J["nu"] * D + J["nu0"]
    covariances = (scatter + strength * pooled) / (totals + strength)[:, None, None] + _FLOOR * identity
    return Mixture(totals, pull, means + shifts, covariances, counts @ cloud.marks.T, degrees, strength, 1 + strength / (size + ridge))


def expect(cloud: Cloud, mixture: Mixture, claims: Array | None = None, firmness: Array | None = None):
    whitening = whiteners(mixture.covariances)
    seen = offsets(cloud.scores, cloud.gaps, mixture.means, whitening)
    distances, counts, logs = seen.distances, mixture.counts[:, None], -seen.log_volumes
    gone = 0.0
    if claims is not None:
        gone = claims * (cloud.weights * cloud.own)
        pull, total = gone * firmness, counts + mixture.strength
        lever = mixture.pulls[:, None] / np.maximum(mixture.pulls[:, None] - pull, 1e-3 * mixture.pulls[:, None])
        left = np.maximum(1 - pull * lever * distances * (mixture.leak / total), 1e-6)
        shrink = np.maximum(1 - gone * (mixture.leak / total), 1e-6)
        distances = distances * lever**2 * shrink / left
        logs = logs + (cloud.dimensions * np.log(shrink) - np.log(left)) / 2
    if cloud.rounded:
        distances = distances + (whitening**2).sum(axis=1) @ cloud.blur
    counts = np.maximum(counts - gone, 0)
    logs = logs + np.log((counts + 0.5) / (counts + 0.5).sum(axis=0))
    for mark, count in zip(cloud.marks, mixture.marks.T, strict=True):
        rows = np.flatnonzero(mark)
        less = gone if claims is None else gone[:, rows]
        logs = logs + np.zeros_like(distances)
        prior = count.sum() / mixture.counts.sum()
        logs[:, rows] += np.log((np.maximum(count[:, None] - less, 0) + prior) / (mixture.counts[:, None] - less + 1))
    return seen, distances, logs


def solve(cloud: Cloud, claims: Array, ridge: float, max_iter: int, tol: float, degrees: float = 15.0) -> Solved:
    D, K = len(cloud.scores), len(claims)
    means = np.zeros((K, D))
    seen = offsets(cloud.scores, cloud.gaps, means, np.tile(np.eye(D), (K, 1, 1)))
    firmness, curve, converged = np.ones_like(claims), [], False
    while len(curve) < max_iter and not converged:
        mixture = maximise(cloud, seen, means, claims, firmness, degrees, ridge)
        means = mixture.means
        seen, distances, logs = expect(cloud, mixture, *((claims, firmness) if J["loo"] else ()))
        if len(curve) % 4 == 2:
            some = slice(None, None, len(cloud.weights) // 1000 + 1)
            dims = cloud.dimensions if np.isscalar(cloud.dimensions) else cloud.dimensions[some]
            l = np.broadcast_to(logs, distances.shape)[:, some]
            i = int(np.argmin(abs(_DEGREES - degrees)))
            options = _DEGREES[max(i - 1, 0) : i + 2]
            degrees = options[np.argmax([_normalise(l + _log_student(distances[:, some], dims, v))[1] @ cloud.weights[some] for v in options])]
        last = claims, firmness
        claims, held_out = _normalise(logs + _log_student(distances, cloud.dimensions, degrees))
        firmness = (degrees + cloud.dimensions) / (degrees + distances)
        curve.append(-float(held_out @ cloud.weights))
        converged = len(curve) > 3 and abs(curve[-2] - curve[-1]) < tol
    if not J["loo"]:
        _, distances, logs = expect(cloud, mixture, *last)
        held_out = _normalise(logs + _log_student(distances, cloud.dimensions, degrees))[1]
    return Solved(mixture._replace(degrees=degrees), claims, held_out, curve, converged)
