"""Finding the grid that values were rounded to, from the distinct values in order and their counts."""

import numpy as np

from .._distribution import Grid
from .._typing import Array
from .rows import Rows

_ON_GRID_SHARE = 0.95  # Of the rows; the rest are strays.
_GRID_SLACK = 0.05  # Of a step: enough for single precision, or for seconds written as decimal minutes.
_LARGEST_WHOLE = 2.0**50  # Larger floats are whole whatever they measure, and have no half steps.
_COINCIDENCE = 1e-3  # Whole numbers share a factor by design if the chance of that is less than this.
_EVEN_SHARE = 0.7  # Of adjacent gaps, within a factor of two. Among unrounded values a third are.


def find_step(values: Array, counts: Array) -> float:
    """The coarsest grid on which nearly all rows lie, or 0."""
    if len(values) < (2 if counts.max(initial=0) > 1.5 else 8):
        return 0.0
    counts = _capped(counts)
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
    if len(values) < 2:
        return False
    close = np.diff(values) < 1.5 * step
    capped = _capped(counts)
    return bool(capped @ (np.append(close, False) | np.append(False, close)) > capped.sum() / 2)


def is_uneven_grid(values: Array, counts: Array) -> bool:
    """Whether tied values are too evenly spaced for chance, as after a change of units, or a logarithm."""
    if len(values) < 20 or counts.sum() < 2 * len(values):
        return False
    gaps = np.diff(values)
    even = np.abs(np.diff(np.log2(gaps))) < 1.1
    return bool(np.average(even, weights=np.sqrt(_capped(counts)[1:-1])) > _EVEN_SHARE)


def _capped(counts: Array) -> Array:
    """The commonest value may be a point mass, which need not be on the grid, and must not outvote it."""
    return np.minimum(counts, np.partition(counts, -2)[-2])


def are_whole(values: Array) -> bool:
    return bool(((values == np.rint(values)) & (np.abs(values) < _LARGEST_WHOLE)).all())


def grid_of_whole_numbers(values: Array) -> Grid:
    """The coarsest grid that holds them all."""
    step = float(np.gcd.reduce(np.diff(values).astype(np.int64)))
    if not step or (len(values) - 2) * np.log(step) < -np.log(_COINCIDENCE):
        return Grid(1.0)
    return Grid(step, float(values[0] % step))


def grid_through(values: Array, counts: Array, step: float) -> Grid:
    """The grid of this step on which the values lie. Where it can, it passes through zero exactly."""
    if not len(values):
        return Grid(step)
    # The mean direction of the distinct values ignores a few strays, and a point mass off the grid.
    centre = values[len(values) // 2]
    turns = np.exp(2j * np.pi * ((values - centre) / step))
    origin = float(centre + step * np.angle(np.sqrt(counts) @ turns) / (2 * np.pi))
    through_zero = Grid(step)
    near_zero = abs(origin / step - np.rint(origin / step)) < _GRID_SLACK
    holds_them = through_zero.holds(values).sum() >= Grid(step, origin).holds(values).sum()
    return through_zero if near_zero and holds_them else Grid(step, origin)


def gather(rows: Rows, grid: Grid, onto_grid: bool) -> Rows:
    """Exact rows, with those in each cell moved to the commonest of them, or else to the grid's own value."""
    cell = grid.nearest(rows.lower)
    order = np.lexsort((-rows.counts, cell))
    values = grid.value(cell) if onto_grid else rows.lower[order[np.searchsorted(cell, cell)]]
    return rows._replace(lower=values, upper=values)
