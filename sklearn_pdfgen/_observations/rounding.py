"""Finding the grid that values were rounded to, from the distinct values in order and their counts."""

import numpy as np

from .._typing import Array

_ON_GRID_SHARE = 0.95  # Of the rows; the rest are strays.
_GRID_SLACK = 0.05  # Of a step: enough for single precision, or for seconds written as decimal minutes.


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
