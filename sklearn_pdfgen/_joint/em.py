"""Expectation-maximisation for a mixture of correlated Student neurons on normal scores.

Neuron k claims a share r of each row, which pulls on it with r u; the firmness u = (v + D) / (v + q) is
small at a large squared distance q, for v degrees of freedom. With the scatter S_k of these pulls about
their mean, and the count n_k, the neuron's covariance is the posterior one under an inverse-Wishart prior,

    C_k = (S_k + s P) / (n_k + s),

where P is pooled over all neurons, and is itself drawn towards its diagonal by a `ridge` of a few rows.

Each row is judged by the neurons as they would be without it. Removing it changes C_k by rank one, so its
distance and the determinant follow from q alone (Sherman and Morrison). A row then cannot vouch for a
neuron that it holds up itself, which keeps neurons from collapsing, and the loss is a leave-one-out
estimate by which sizes can be compared.

Scores hidden by a point mass are integrated out, and a rounded one is spread over its cell.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from .._numerics.blocks import blocks
from .._typing import Array
from .features import SMOOTH
from .neurons import Gap, Offsets, find_gaps, offsets, whiteners

DEGREES = np.array([3.0, 4.5, 7.0, 10.0, 15.0, 25.0, 50.0, 1000.0])  # The last stands for a normal.
_FIRST_DEGREES = 4  # An index: tails this heavy keep stray rows from steering the first steps.
_DEGREES_ROWS, _DEGREES_PERIOD = 1000, 3  # One shared number needs few rows, and only every few steps.
_NORMAL_FAVOUR, _NORMAL_ROWS = 1.5, 150  # Nats for plain normals, which are quicker; the rows that one needs.
_FLOOR = 1e-10  # The least variance of a score in any direction: copied columns have none of their own.
_SHARED, _SCARCE = 0.3, 8  # The prior's rows per feature, and the rows per feature that count as few.
_LEFT = 1e-6  # The least share of a neuron that remains without one row.
_IDLE = 0.5  # Rows added to each neuron's count, so that no weight is zero.


@dataclass(frozen=True)
class ScoredRows:
    """Distinct rows, on the last axis."""

    scores: Array  # (D, N), for the features that have a continuous part
    cell_variances: Array  # (D, N): the variance of each score within its rounding cell
    states: Array  # (D, N): which point mass hides a score, or SMOOTH
    marks: Array  # (F, N): the states of all features that have several, numbered in one sequence
    weights: Array  # (N,), in independent observations
    own: Array  # (N,): the share of that weight which is one observation
    frequencies: Array  # (M,): the share of all rows that has each mark

    def take(self, rows: Array | slice) -> "ScoredRows":
        columns = [np.ascontiguousarray(getattr(self, field.name)[..., rows]) for field in fields(self)[:-1]]
        return ScoredRows(*columns, self.frequencies)  # type: ignore[call-arg]

    @cached_property
    def gaps(self) -> list[Gap]:
        return find_gaps(self.states)

    @cached_property
    def dimensions(self) -> Array:
        """How many scores each row shows; one number if all show all."""
        return (self.states == SMOOTH).sum(axis=0) if self.gaps else np.array([len(self.scores)])

    @cached_property
    def cost(self) -> float:
        """Of one neuron's pass, in plain rows. Each pattern of hidden scores needs a matrix inverted."""
        hidden = sum(gap.patterns.size * gap.patterns.shape[1] for gap in self.gaps)
        return len(self.weights) + hidden / (len(self.scores) + 1) / 2

    @cached_property
    def rounded(self) -> bool:
        return bool(self.cell_variances.any())

    @cached_property
    def indicators(self) -> sparse.csr_array:
        """Which rows have each mark."""
        places = self.marks.ravel(), np.indices(self.marks.shape)[1].ravel()
        return sparse.csr_array(
            (np.ones(self.marks.size), places), (len(self.frequencies), len(self.weights))
        )


class Mixture(NamedTuple):
    counts: Array  # (K,): the rows that each neuron claims
    pulls: Array  # (K,): the same, times their firmness
    marks: Array  # (K, M): those with each mark
    cell_variances: Array  # (K, D): their mean blur
    means: Array
    covariances: Array
    strength: float  # Of the prior, in rows
    leverage: float  # How often a row counts in its neuron's covariance: once, and again through the prior
    degrees: float

    @property
    def weights(self) -> Array:
        return (self.counts + _IDLE) / (self.counts + _IDLE).sum()

    def shares(self, frequencies: Array) -> Array:
        """Each neuron's probability of each mark, under a prior of one average row."""
        return (self.marks + frequencies) / (self.counts[:, None] + 1)


class EMResult(NamedTuple):
    mixture: Mixture
    resp: Array  # (K, N)
    held_out: Array  # (N,): each row's log-density under the mixture without it
    curve: list[float]  # Minus their weighted sum, after each iteration
    converged: bool


def _sums(scored: ScoredRows, seen: Offsets, resp: Array, latent_precision: Array) -> list[Array]:
    """What some rows add to each neuron's count, pull, marks, blur, first moment and second moment."""
    counts = resp * scored.weights
    pulls = counts * latent_precision
    weighted = seen.values * pulls[:, None]
    second = weighted @ seen.values.mT
    for (rows, patterns, which), hidden_covariances in zip(scored.gaps, seen.hidden_covariances, strict=True):
        shares = np.array([np.bincount(which, c[rows], len(patterns)) for c in counts])
        places = slice(None), patterns[:, :, None], patterns[:, None]
        np.add.at(second, places, hidden_covariances * shares[:, :, None, None])  # type: ignore[arg-type]
    marks = (scored.indicators @ counts.T).T if len(scored.marks) else counts[:, :0]
    first = (seen.values @ pulls[:, :, None])[:, :, 0]
    return [counts.sum(axis=1), pulls.sum(axis=1), marks, pulls @ scored.cell_variances.T, first, second]


def _strength(dimensions: int, size: float, ridge: float) -> float:
    """The prior's worth in rows. Neurons share more of their shape where there are few rows per feature."""
    scarcity = min(_SCARCE * dimensions / size, 2.0)
    return 2 + dimensions * (_SHARED + scarcity) + ridge * (scarcity / 2) ** 2


def _maximise(sums: list[Array], origins: Array, degrees: float, ridge: float) -> Mixture:
    counts, pulls, marks, cell_variances, first, second = sums
    identity, size = np.eye(origins.shape[1]), counts.sum()
    shifts, strength = first / pulls[:, None], _strength(len(identity), size, ridge)
    scatter = second - first[:, :, None] * shifts[:, None] + cell_variances[:, None] * identity
    pooled = scatter.sum(axis=0)
    # Scores have about unit variance, which one more row stands for where the data show none.
    pooled = (pooled + ridge * identity * (pooled + 1) / (size + 1)) / (size + ridge)
    covariances = (scatter + strength * pooled) / (counts + strength)[:, None, None]
    covariances += _FLOOR * identity * np.maximum(covariances, 1)
    leverage = 1 + strength / (size + ridge)
    return Mixture(
        counts,
        pulls,
        marks,
        cell_variances / pulls[:, None],
        origins + shifts,
        covariances,
        strength,
        leverage,
        degrees,
    )


def _judge(
    scored: ScoredRows, mixture: Mixture, whitening: Array, resp: Array, latent_precision: Array
) -> tuple[Offsets, Array, Array]:
    """Offsets; and, without each row's claims, its distances and all other terms of its log-density."""
    seen, counts = offsets(scored.scores, scored.gaps, mixture.means, whitening), mixture.counts[:, None]
    gone = resp * (scored.weights * scored.own)
    share, kept = gone * (mixture.leverage / (counts + mixture.strength)), counts - gone
    lever = 1 / np.maximum(1 - gone * latent_precision / mixture.pulls[:, None], _LEFT)
    stretched = lever * seen.distances
    left, shrink = np.maximum(1 - share * latent_precision * stretched, _LEFT), np.maximum(1 - share, _LEFT)
    distances = stretched * lever * shrink / left
    logs = (scored.dimensions * np.log(shrink) + np.log((kept + _IDLE) ** 2 / left)) / 2 - seen.log_volumes
    logs -= np.log(kept.sum(axis=0) + _IDLE * len(kept))
    if scored.rounded:
        distances += (whitening**2).sum(axis=1) @ scored.cell_variances
    for marks in scored.marks:
        logs += np.log(
            (np.maximum(mixture.marks[:, marks] - gone, 0) + scored.frequencies[marks]) / (kept + 1)
        )
    return seen, distances, logs


def _expect(distances: Array, logs: Array, dimensions: Array, degrees: float) -> tuple[Array, Array, Array]:
    """The claims, the firmness, and the log-density of each row."""
    half, spread = (degrees + dimensions) / 2, 1 + distances / degrees
    logs = logs - half * np.log(spread)
    top = logs.max(axis=0)
    resp = np.exp(np.maximum(logs - top, -100.0))
    total = resp.sum(axis=0)
    constant = special.gammaln(half) - special.gammaln(degrees / 2) - dimensions / 2 * np.log(np.pi * degrees)
    return resp / total, (2 * half / degrees) / spread, np.log(total) + top + constant


def _better_degrees(
    scored: ScoredRows, judged: list[tuple[Array, Array]], degrees: float, rows: float
) -> float:
    """The likeliest of the present degrees of freedom, those beside them, and the normal.

    `rows` is the mean count of a neuron.
    """
    some = slice(None, None, len(scored.weights) // _DEGREES_ROWS + 1)
    distances, logs = (np.hstack(parts)[:, some].copy() for parts in zip(*judged, strict=True))
    dimensions, place, count = scored.dimensions[some], int(DEGREES.searchsorted(degrees)), len(scored.scores)

    def gain(other: float) -> float:
        # On the same rows, heavier tails come with a covariance that is smaller by about this factor.
        factor = (1 - 2 / (other + count)) / (1 - 2 / (degrees + count))
        fitted = _expect(distances / factor, logs, dimensions, other)[2] - dimensions / 2 * np.log(factor)
        return fitted @ scored.weights[some] + _NORMAL_FAVOUR * (other == DEGREES[-1])

    options = {*DEGREES[max(place - 1, 0) : place + 2].tolist(), float(DEGREES[-1])}
    # Even for normal data, a neuron fitted to n rows predicts as a Student with about n degrees.
    most = np.inf if rows >= _NORMAL_ROWS else max(rows / 2, DEGREES[_FIRST_DEGREES])
    return max(sorted(v for v in options if v <= max(most, min(options))), key=gain)


def _iterate(
    scored: ScoredRows, start: Array | Mixture, ridge: float
) -> Iterator[tuple[Mixture, Array, Array]]:
    """Each step's mixture, claims and held-out log-densities. Rows go in blocks, to bound the memory."""
    size = len(start.counts if isinstance(start, Mixture) else start)
    slices = list(blocks(len(scored.weights), size * (len(scored.scores) + 4), least=256))
    parts = [scored.take(rows) for rows in slices]
    resp, latent_precision = np.zeros((size, len(scored.weights))), np.ones((size, len(scored.weights)))

    def add(sums: list[Array], rows: slice, part: ScoredRows, seen: Offsets) -> list[Array]:
        more = _sums(part, seen, resp[:, rows], latent_precision[:, rows])
        return [*map(np.add, sums, more)] if sums else more

    def sweep(mixture: Mixture) -> tuple[list[Array], list[tuple[Array, Array]], Array]:
        """Update the claims and the firmness."""
        sums: list[Array] = []
        judged, held_out, whitening = [], np.empty(len(scored.weights)), whiteners(mixture.covariances)
        for rows, part in zip(slices, parts, strict=True):
            seen, distances, logs = _judge(part, mixture, whitening, resp[:, rows], latent_precision[:, rows])
            expected = _expect(distances, logs, part.dimensions, mixture.degrees)
            resp[:, rows], latent_precision[:, rows], held_out[rows] = expected
            sums = add(sums, rows, part, seen)
            judged.append((distances, logs))
        return sums, judged, held_out

    if isinstance(start, Mixture):
        means, degrees, sums = start.means, start.degrees, sweep(start)[0]
    else:
        resp[:], degrees, sums = start, float(DEGREES[_FIRST_DEGREES]), []
        means = (resp * scored.weights) @ scored.scores.T / (resp @ scored.weights)[:, None]
        identities = np.tile(np.eye(len(scored.scores)), (size, 1, 1))
        for rows, part in zip(slices, parts, strict=True):
            sums = add(sums, rows, part, offsets(part.scores, part.gaps, means, identities))
    for step in count():
        mixture = _maximise(sums, means, degrees, ridge)
        means, (sums, judged, held_out) = mixture.means, sweep(mixture)
        yield mixture, resp.copy(), held_out
        if not step % _DEGREES_PERIOD:
            degrees = _better_degrees(scored, judged, degrees, mixture.counts.mean())


def solve_mixture(
    scored: ScoredRows, start: Array | Mixture, ridge: float, max_iter: int, tol: float
) -> EMResult:
    """Iterate from claims, or from a mixture, until the steps gain less than `tol` nats each.

    A step need not lower a leave-one-out loss, so the best one is kept. Call with NumPy's warnings off.
    """
    curve: list[float] = []
    for state in _iterate(scored, start, ridge):
        loss = -float(state[2] @ scored.weights)
        if not curve or loss < curve[-1]:
            best = state
        curve.append(min([loss, *curve[-1:]]))
        # A whole period, because the gain from other degrees of freedom comes once in each.
        converged = (
            len(curve) > _DEGREES_PERIOD and curve[-_DEGREES_PERIOD - 1] - curve[-1] < _DEGREES_PERIOD * tol
        )
        if converged or len(curve) >= max_iter:
            break
    return EMResult(*best, curve, converged)
