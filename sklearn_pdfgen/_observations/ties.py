"""Why values repeat: rounding, point masses, or rows that were copied or weighted.

Each function takes distinct values in order, with how many rows hold each.
"""

import numpy as np
from scipy import special

from .._typing import Array

MAX_POINT_MASSES = 100

_ON_GRID_SHARE = 0.95  # Of the rows; the rest are strays.
_GRID_SLACK = 0.05  # Of a step: enough for single precision, or for seconds written as decimal minutes.
_FAR_ABOVE = 3.0  # A point mass has at least this many times the count of the cells beside it.
_CROWDED = 3.5  # Steps between neighbouring values, below which chance ties are common.
_FALSE_ALARMS = 0.01  # The chance of a false point mass in a data set.
_LEAST_MULTIPLICITY = 1.5  # Below this an estimate is mostly noise; a bootstrap resample has 2.
_NEIGHBOURS = np.delete(np.arange(-8, 9), 8)


def find_step(values: Array, counts: Array) -> float:
    """The coarsest grid on which nearly all rows lie, or 0."""
    if len(values) < (2 if counts.max(initial=0) > 1.5 else 8):
        return 0.0
    # The commonest value may be a point mass, which need not be on the grid, and must not outvote it.
    counts = np.minimum(counts, np.partition(counts, -2)[-2])
    gaps = np.diff(values)
    order = np.argsort(gaps)
    support = np.cumsum(np.minimum(counts[1:], counts[:-1])[order])
    guesses = [gaps[order[0]], *gaps[order[np.searchsorted(support, support[-1] * np.array([0.15, 0.5]))]]]
    common = values[counts > counts.mean()]
    if len(common) > 1:
        guesses.append(np.diff(common).min())
    for guess in sorted(set(guesses), reverse=True):
        step = _refine_step(values, counts, guess)
        if step:
            return step
    return 0.0


def _refine_step(values: Array, counts: Array, step: float) -> float:
    """The exact step near a guess, or 0 if the rows are not on such a grid."""
    offsets = values - values[np.argmax(counts)]
    near = np.argsort(np.abs(offsets))[:12]
    if counts[near] @ (_miss(offsets[near], step) < 3 * _GRID_SLACK) < 0.7 * counts[near].sum():
        return 0.0
    for reach in (4, 30, 1e3, 1e5, 1e8):
        # Each round's step is exact enough to count the steps to the values of the next.
        used = (np.abs(offsets) <= reach * step) & (_miss(offsets, step) < 3 * _GRID_SLACK) & (offsets != 0)
        if used.any():
            index = np.rint(offsets[used] / step)
            step = (counts[used] * index) @ offsets[used] / max(
                (counts[used] * index) @ index, 1e-300
            ) or step
    # A few values lie near some grid by chance, so they have to lie right on it.
    on_grid = _miss(offsets, step) < (_GRID_SLACK if len(values) >= 12 else 1e-4)
    if counts @ on_grid < _ON_GRID_SHARE * counts.sum() or step < 8 * np.spacing(np.abs(values[near]).max()):
        return 0.0
    tidy = float(f"{step:.3g}")
    own, tidied = (counts * on_grid @ _miss(offsets, guess) for guess in (step, tidy))
    return tidy if tidied <= 2 * own + 1e-10 * counts.sum() else float(step)


def _miss(offsets: Array, step: float) -> Array:
    position = offsets / step
    return np.abs(position - np.rint(position))


def fills_grid(values: Array, counts: Array, step: float) -> bool:
    """Whether most rows have a neighbour one step away, so that rounding explains their ties."""
    close = np.diff(values) < 1.5 * step
    capped = np.minimum(counts, np.sort(counts)[-2:][0])
    return bool(capped @ (np.append(close, False) | np.append(False, close)) > capped.sum() / 2)


def find_excess(values: Array, counts: Array, step: float) -> tuple[Array, Array]:
    """The places of the point masses, and the share of each count that its neighbours do not explain."""
    size = len(values)
    if size == 1:
        return np.zeros(1, dtype=int), np.ones(1)
    if counts.max() < _FAR_ABOVE:
        return np.empty(0, dtype=int), np.empty(0)
    sparse = counts[:: size // 4096 + 1]
    unit = max(_lower_quartile(_thinnest(sparse)), 1.0) if size >= 8 else max(counts.min(), 1.0)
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

    # On a grid a narrow peak also towers over its surroundings, but not over the next cells. At the
    # grid's end, the one next cell is continued by its own trend.
    adjacent = np.abs(_around(values, places)[:, 7:9] - values[places, None]) < 1.5 * step
    beside = np.where(adjacent, around[:, 7:9], 0.0)
    trend = np.where(np.isnan(around[:, [8, 7]]), np.fmin(beside / around[:, [6, 9]], 4.0).clip(1), 1.0)
    expected = np.maximum((beside * trend).max(axis=1), level)
    found = np.flatnonzero(surprising & (own >= _FAR_ABOVE * expected))[:MAX_POINT_MASSES]
    found = found[np.argsort(places[found])]
    return places[found], 1 - beside[found].mean(axis=1) / own[found]


def _lower_quartile(counts: Array) -> float:
    return float(np.partition(counts, len(counts) // 4)[len(counts) // 4])


def _thinnest(counts: Array) -> Array:
    """The stretch of values with the fewest ties."""
    return min(np.array_split(counts, np.clip(len(counts) // 6, 1, 8)), key=np.mean)


def _around(column: Array, places: Array) -> Array:
    index = places[:, None] + _NEIGHBOURS
    return np.where((index >= 0) & (index < len(column)), column.take(index, mode="clip"), np.nan)


def find_multiplicity(values: Array, counts: Array, step: float, on_full_grid: bool) -> float:
    """How many rows make one independent observation, judged from counts without point masses."""
    if not len(counts) or counts.max() < 1.5:
        return 1.0
    if on_full_grid:
        # Roots of independent counts have variance 1/4; copies scale it. Third differences remove the
        # density's own shape, and the rarest value shows how small one observation can be.
        if len(counts) < 12:
            return 1.0
        scatter = np.median(np.diff(np.sqrt(counts), 3) ** 2) / (5 * 0.455)
        estimate = min(scatter, 6 * counts.min())
        return float(estimate) if estimate > 2.5 and counts.min() > 1.5 else 1.0
    # Two rows share a cell of a grid by chance about as often as they fall in neighbouring cells.
    by_chance = (counts[1:] * counts[:-1]) @ (np.diff(values) < 1.5 * step)
    estimate = (counts @ counts - by_chance) / counts.sum()
    # Copies are as frequent everywhere. Ties that thin out somewhere are rounding to an uneven grid.
    thinnest = _thinnest(counts)
    if thinnest.mean() < counts.mean() / 4:
        estimate = min(estimate, thinnest @ thinnest / thinnest.sum())
    return float(estimate) if estimate > _LEAST_MULTIPLICITY else 1.0
