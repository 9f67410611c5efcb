"""One model of tied values: chance, copies and heaps.

A distinct value is either ordinary or a heap. Ordinary rows come in copies, g at a time on average, as from
survey weights, a bootstrap or a join. On a grid they also meet by chance, at the rate m that the cells
around them show. So the count c of an ordinary value, which is at least one, has the mean

    E[c] = m / (1 - exp(-m / g)),

and c - 1 is negative binomial, the law of one cell of a Dirichlet-multinomial. It is Poisson for g = 1,
and geometric for m = 0. The count of a heap follows Zipf's law, u / (c (c - 1)) above u = 1 + 2 m, as the
counts of a Pitman-Yor process do. g and the share of heaps are those of highest likelihood.

New rows will share a heap, so it becomes a point mass. They will not share copies, which add no evidence.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._typing import Array
from .rows import TAIL_ROWS

MAX_POINT_MASSES = 512  # They take 8 kB of a saved model.
LEAST_HEAP = 5  # Rows. A lighter point mass would be little more than a training row.

_NEIGHBOURS = 4  # Values on each side that show the rate m.
_ROUGHNESS = 0.25  # How far a density may be from what its neighbours suggest, as a share of it.
_RELIABLE = 10.0  # A cell with this count says as much about the next one as a window of cells does.
_STEEPEST = 4.0  # The most by which counts are taken to keep rising from one cell to the next.
_FALSE_ALARMS = 0.01  # The heaps expected in a column that has shown no other.
_EVIDENCE_OF_COPIES = 3.0  # Nats.
_JUDGED = 400  # Values from which g and the share of heaps are learned.
_ROUNDS = 3  # Of taking the heaps out of their neighbours' rates.


class Ties(NamedTuple):
    places: Array  # Of the point masses, in order
    shares: Array  # The part of each one's count that chance does not explain
    copies: float  # How many of the other rows make one independent observation


class _Rates(NamedTuple):
    """What the neighbours of some values say of the count in their cells."""

    mean: Array
    support: Array  # The number of rows behind that
    isolated: Array  # Whether both adjacent cells are empty


def explain_ties(cells: Array | None, counts: Array, single: Array, may_be_copies: bool) -> Ties:
    """The heaps and the copies among distinct values in order.

    `cells` has the position of each value in steps of its grid, if there is one. Entries that are not
    `single` values stand for many, and only inform their neighbours.
    """
    values = np.flatnonzero(single)
    if len(values) == len(counts) == 1:
        return Ties(values, np.ones(1), 1.0)
    if not len(values) or counts[values].max() < 1.5:
        return Ties(values[:0], np.empty(0), 1.0)
    weights = _represented(counts, single)
    in_strata = _in_strata(counts[values]) & may_be_copies
    strata, free = values[in_strata], values[~in_strata]
    heavy = free[counts[free] >= LEAST_HEAP]
    heavy = heavy[np.argsort(-counts[heavy], kind="stable")[: 4 * MAX_POINT_MASSES]]
    # An even sample stands for the light values. Each heavy one counts for itself.
    light = np.setdiff1d(free, heavy, assume_unique=True)
    stride = len(light) // _JUDGED + 1
    places = np.append(heavy, light[::stride])
    stands_for = np.append(weights[heavy], stride * weights[light[::stride]])
    own = counts[places]
    typical = np.quantile(counts[values], 0.5, weights=weights[values], method="inverted_cdf")
    most_copies = 4 * typical if may_be_copies else 0.0

    ordinary = counts.copy()
    for _ in range(_ROUNDS):
        rates = _rates(cells, ordinary, places)
        g, heaped = _judge(own, rates, stands_for, most_copies)
        found = np.flatnonzero((heaped > 0.5) & (own >= LEAST_HEAP))[:MAX_POINT_MASSES]
        by_chance = np.where(rates.isolated, 0.0, rates.mean)
        ordinary[places] = own
        ordinary[places[found]] = by_chance[found]
        if cells is None or not len(found):
            break
    found = found[np.argsort(places[found])]

    # Kish's design effect: the mean, over ordinary rows, of how many are copies of that row.
    rows = np.append(stands_for * (1 - heaped) * own, weights[strata] * counts[strata])
    alike = np.append(np.maximum(own - rates.mean, 0) if g > 1 else np.ones(len(own)), counts[strata])
    copies = max(rows @ alike / (rows.sum() + 1e-300), 1.0)
    return Ties(places[found], 1 - by_chance[found] / own[found], float(copies))


def _represented(counts: Array, single: Array) -> Array:
    """How many distinct values each stands for.

    A summary keeps heaps wherever they are, but other values only in its tails. Those stand for the bulk.
    """
    weights = np.ones(len(counts))
    outer = single.copy()
    outer[TAIL_ROWS:-TAIL_ROWS] = False
    if not single.all() and outer.sum() > TAIL_ROWS:
        typical = np.median(counts[outer])
        outer &= counts < LEAST_HEAP * typical
        weights[outer] += counts[~single].sum() / counts[outer].sum()
    return weights


def _in_strata(counts: Array) -> Array:
    """The values that share a weight: far more have their very count than have one row more or less."""
    levels, index, sharing = np.unique(np.rint(counts), return_inverse=True, return_counts=True)
    adjacent = np.diff(levels) == 1
    beside = np.append(0, sharing[:-1] * adjacent) + np.append(sharing[1:] * adjacent, 0)
    return ((sharing > 2 * beside + LEAST_HEAP) & (levels > 1))[index]


def _rates(cells: Array | None, counts: Array, places: Array) -> _Rates:
    if cells is None:
        return _Rates(np.zeros(len(places)), np.zeros(len(places)), np.ones(len(places), bool))
    index = places + np.multiply.outer([-1, 1], np.arange(1, _NEIGHBOURS + 1))[:, :, None]
    exists = (index >= 0) & (index < len(counts))
    around = counts.take(index, mode="clip") * exists  # (side, neighbour, place)
    distances = np.abs(cells.take(index, mode="clip") - cells[places])

    # Where cells hold few rows, the busier side's window gives the rate.
    totals = around.sum(axis=1)
    windows = totals / np.maximum(distances[:, -1], 1)
    window = windows.max(axis=0)

    # Where they hold many, the log of the counts is a parabola through two cells on each side. Where one
    # side has ended, it is a line.
    first, second = ((around * (np.abs(distances - k) < 0.5)).sum(axis=1) for k in (1, 2))
    padding = _RELIABLE / 3
    slopes = (first + padding) / (second + padding)
    parabola = np.sqrt((first + padding).prod(axis=0)) * slopes.prod(axis=0) ** (1 / 6)
    lines = (first + padding) * np.minimum(slopes, _STEEPEST)
    ended = ~exists[:, 0] | (distances[:, 0] > _NEIGHBOURS)
    curve = np.maximum(np.select(list(ended), list(lines[::-1]), parabola) - padding, 0)
    curve = np.maximum(curve, first.max(axis=0) / _STEEPEST)  # The flank of a narrow peak is no heap.

    trust = np.maximum(window, first.max(axis=0)) / _RELIABLE
    return _Rates((trust * curve + window) / (trust + 1), totals.max(axis=0), ~first.any(axis=0))


def _judge(counts: Array, rates: _Rates, stands_for: Array, most_copies: float) -> tuple[float, Array]:
    """The likeliest g, and under it the chance that each value is a heap."""
    if not len(counts):
        return 1.0, counts
    g = np.append(1.0, 1 + np.geomspace(0.1, most_copies, 12) if most_copies else [])[:, None]
    by_chance = g * (1 / special.exprel(-rates.mean / g) - 1)
    mean = by_chance + (g - 1) + 1e-9
    excess = mean * (g - 1) + by_chance**2 * (_ROUGHNESS**2 + g / (rates.support + 1))
    shape = mean**2 / np.maximum(excess, 1e-6 * mean**2)
    log_ordinary = (
        -special.betaln(counts, shape)
        - np.log(counts - 1 + shape)
        - shape * np.log1p(mean / shape)
        - (counts - 1) * np.log1p(shape / mean)
    )
    least = 1 + 2 * rates.mean
    log_heap = np.where(counts > least + 0.5, np.log(least / (counts * np.maximum(counts - 1, 1))), -np.inf)
    log_ratio = log_heap - log_ordinary

    # Expectation-maximisation for the share of heaps. No value vouches for itself.
    total = stands_for.sum()
    share = np.full_like(g, 0.1)
    for _ in range(8):
        heaps = special.expit(log_ratio + special.logit(share)) @ stands_for
        share = np.minimum((np.maximum(heaps - 1, 0) + _FALSE_ALARMS) / total, 0.5)[:, None]
    fits = np.logaddexp(np.log1p(-share) + log_ordinary, np.log(share) + log_heap) @ stands_for
    best = np.argmax(fits - _EVIDENCE_OF_COPIES * (g[:, 0] > 1))
    return float(g[best, 0]), special.expit(log_ratio[best] + special.logit(share[best]))
