"""Ties that rounding does not explain: point masses, and rows that were copied or weighted.

Each function takes distinct values in order, with how many rows hold each.
"""

import numpy as np
from scipy import special

from .._typing import Array

MAX_POINT_MASSES = 100

_FAR_ABOVE = 3.0  # A point mass has at least this many times the count that its neighbours suggest.
_CROWDED = 3.5  # Steps between neighbouring values, below which chance ties are common.
_FALSE_ALARMS = 0.01  # The chance of a false point mass in a data set.
_STRATUM = 8  # So many values with the very same count share a weight.
_LEAST_MULTIPLICITY = 1.5  # Below this an estimate is mostly noise; a bootstrap resample has 2.
_NEIGHBOURS = np.delete(np.arange(-8, 9), 8)
_NEXT, _SECOND = [7, 8], [6, 9]  # Places in `_NEIGHBOURS`


def find_excess(values: Array, counts: Array, step: float) -> tuple[Array, Array]:
    """The places of the point masses, and the share of each count that its neighbours do not explain."""
    size = len(values)
    if size == 1:
        return np.zeros(1, dtype=int), np.ones(1)
    if counts.max() < _FAR_ABOVE:
        return np.empty(0, dtype=int), np.empty(0)
    sparse = counts[:: size // 4096 + 1]
    unit = _unit(sparse)
    places = np.flatnonzero(counts >= _FAR_ABOVE * unit)
    places = places[np.argsort(-counts[places], kind="stable")[: 2 * MAX_POINT_MASSES]]
    own, around = counts[places], _around(counts, places)
    level = np.sort(around)[np.arange(len(places)), (np.isfinite(around).sum(axis=1) - 1) // 2]

    # Chance ties and copies give counts with at most a geometric tail; wild weights, a lognormal one.
    usual = np.minimum(around, 2 * level[:, None] + unit).clip(unit)
    repeat = (np.nansum(usual - unit, axis=1) + unit / 2) / (np.nansum(usual, axis=1) + unit)
    chance = _FALSE_ALARMS / size
    surprising = (own / unit - 1) * np.log(repeat) < np.log(chance)
    if step and np.median(np.diff(values)) < _CROWDED * step:
        # Ties on a crowded grid are Poisson counts, whose roots have a standard deviation of a half.
        surprising |= np.sqrt(own) - np.sqrt(level) > 2 * np.sqrt(2 * unit - 1)
    elif size > 12:
        scatter = 1.2 * np.quantile(np.abs(np.diff(np.log(sparse))), 0.5, method="lower")
        surprising &= np.log(own / level) > -special.ndtri(chance) * scatter
    if unit > _LEAST_MULTIPLICITY and size > 4 * _STRATUM:
        # No row stands alone, so all are weighted: a point mass has to stand out from the heavy ones too.
        level = np.maximum(level, np.sort(sparse)[-max(_STRATUM, len(sparse) // 30)] / 2)
    same, near = ((np.abs(own[:, None] - own) <= share * own).sum(axis=0) for share in (0, 0.25))
    surprising &= (same < _STRATUM) | (same < 0.7 * near)

    beside, peak = _on_grid(np.abs(_around(values, places) - values[places, None]), around, step)
    found = np.flatnonzero(surprising & (own >= _FAR_ABOVE * np.maximum(peak, level)))[:MAX_POINT_MASSES]
    found = found[np.argsort(places[found])]
    return places[found], 1 - beside[found].mean(axis=1) / own[found]


def _on_grid(distances: Array, around: Array, step: float) -> tuple[Array, Array]:
    """The counts in the two next cells, and the most that a smooth density would put between them."""
    beside = np.where(distances[:, _NEXT] < 1.5 * step, around[:, _NEXT], 0.0)
    fall = beside / np.where(distances[:, _SECOND] < 2.5 * step, around[:, _SECOND], 0.5)
    # A narrow normal is a parabola in the log of the counts. At the grid's end, a line has to do.
    parabola = np.sqrt(beside.prod(axis=1)) * fall.prod(axis=1) ** (1 / 6)
    line = beside * np.where(np.isnan(around[:, _NEXT[::-1]]), fall.clip(1, 4), 1.0)
    return beside, np.maximum(parabola, line.max(axis=1))


def _around(column: Array, places: Array) -> Array:
    index = places[:, None] + _NEIGHBOURS
    return np.where((index >= 0) & (index < len(column)), column.take(index, mode="clip"), np.nan)


def _thinnest(counts: Array) -> Array:
    """The stretch of values with the fewest ties."""
    return min(np.array_split(counts, np.clip(len(counts) // 6, 1, 8)), key=np.mean)


def _unit(counts: Array) -> float:
    """About the count of a light, single observation."""
    thinnest = np.sort(_thinnest(counts))
    return float(max(thinnest[len(thinnest) // 4 * (len(counts) >= 8)], 1.0))


def find_multiplicity(values: Array, counts: Array, step: float, on_full_grid: bool) -> float:
    """How many rows make one independent observation, judged from counts without point masses."""
    if not len(counts) or counts.max() < _LEAST_MULTIPLICITY:
        return 1.0
    # Two rows share a cell of a grid by chance about as often as they fall in neighbouring cells.
    by_chance = (counts[1:] * counts[:-1]) @ (np.diff(values) < 1.5 * step)
    estimate, thinnest = (counts @ counts - by_chance) / counts.sum(), _thinnest(counts)
    if on_full_grid:
        # That estimate mistakes the density's own slope for copies. Third differences do not: roots of
        # independent counts have variance 1/4, and copies scale it.
        scatter = np.median(np.diff(np.sqrt(counts), 3) ** 2) / (5 * 0.455) if len(counts) >= 12 else 0.0
        if scatter < 2.5 or _unit(counts) < _LEAST_MULTIPLICITY:
            return 1.0
        estimate = min(max(scatter, min(estimate, 4 * scatter)), thinnest @ thinnest / thinnest.sum())
    elif thinnest.mean() < counts.mean() / 4:
        # Copies are as frequent everywhere. Ties that thin out somewhere are rounding to an uneven grid.
        estimate = min(estimate, thinnest @ thinnest / thinnest.sum())
    return float(estimate) if estimate > _LEAST_MULTIPLICITY else 1.0
