"""Intervals with counts, as bare arrays, and the operations that every kind of data shares."""

from typing import NamedTuple

import numpy as np

from .._typing import Array

_NARROW_SHARE = 0.01  # A density is nearly flat over an interval that holds less of the data than this.


class Rows(NamedTuple):
    """Values in (lower, upper], or exactly at lower == upper."""

    lower: Array
    upper: Array
    counts: Array  # The sum of the weights
    squares: Array  # The sum of their squares, for Kish's sample size

    def take(self, index: Array | slice) -> "Rows":
        return Rows(*(column[index] for column in self))

    @property
    def exact(self) -> Array:
        return self.lower == self.upper


def merge(*parts: Rows) -> Rows:
    """The rows of all parts in order, equal ones added up and empty ones dropped."""
    rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))
    rows = rows.take(rows.counts > 0)
    if not len(rows.counts):
        return rows
    # Complex numbers sort by their real part first, and faster than `lexsort` does.
    keys = np.column_stack(rows[:2]).view(complex).ravel()
    rows = rows.take(np.argsort(rows.lower) if rows.exact.all() else np.argsort(keys, kind="stable"))
    fresh = (rows.lower[1:] != rows.lower[:-1]) | (rows.upper[1:] != rows.upper[:-1])
    starts = np.append(0, np.flatnonzero(fresh) + 1)
    sums = (np.add.reduceat(column, starts) for column in rows[2:])
    return Rows(rows.lower[starts] + 0.0, rows.upper[starts] + 0.0, *sums)


def running(counts: Array) -> Array:
    """The sums before each count, and the total."""
    return np.append(0.0, np.cumsum(counts))


def levels(size: int) -> Array:
    """`size` probabilities from 0 to 1, denser towards both ends, where a few rows say the most."""
    even = np.linspace(0, 1, size)
    return even**2 / (even**2 + (1 - even) ** 2) * 0.25 + 0.75 * np.sin(even * np.pi / 2) ** 2


def narrow(rows: Rows) -> Array:
    """Which rows can be spread evenly over their range: bounded ones with few other rows' ends inside."""
    bounded = np.isfinite(rows.lower) & np.isfinite(rows.upper)
    if rows.exact.all():
        return bounded
    ends = np.concatenate(rows[:2])
    order = np.argsort(ends, kind="stable")
    before = running(np.tile(rows.counts, 2)[order])
    first, last = np.searchsorted(ends[order], rows.lower, "right"), np.searchsorted(ends[order], rows.upper)
    return bounded & (before[last] - before[first] <= 2 * _NARROW_SHARE * rows.counts.sum())


def cut(rows: Rows, knots: Array) -> Rows:
    """Narrow rows in pieces, none of which has a knot inside."""
    first = np.searchsorted(knots, rows.lower, "right")
    inside = np.maximum(np.searchsorted(knots, rows.upper) - first, 0)
    if not inside.any():
        return rows
    source = np.repeat(np.arange(len(first)), inside + 1)
    place = first[source] + np.arange(len(source)) - running(inside + 1).astype(int)[source]
    rows, walls = rows.take(source), np.concatenate([[-np.inf], knots, [np.inf]])
    split = inside[source] > 0
    lower = np.where(split, np.maximum(rows.lower, walls[place]), rows.lower)
    upper = np.where(split, np.minimum(rows.upper, walls[place + 1]), rows.upper)
    share = np.divide(upper - lower, rows.upper - rows.lower, out=np.ones(len(source)), where=split)
    return Rows(lower, upper, rows.counts * share, rows.squares * share)


def snap(rows: Rows, size: int) -> Rows:
    """Wide rows with at most `size` distinct ends: each moves to the median of the ends around it."""
    ends = np.concatenate(rows[:2])
    finite = np.isfinite(ends)
    values, which = np.unique(ends[finite], return_inverse=True)
    if len(values) <= size:
        return rows
    before = running(np.bincount(which, np.tile(rows.counts, 2)[finite]))
    # Odd levels are the medians of the groups that even levels part.
    marks = np.searchsorted(before, levels(2 * size + 1) * before[-1], "right").clip(1, len(values)) - 1
    grid = np.unique(values[marks[1::2]])
    target = values[marks[1::2]][np.searchsorted(marks[2:-1:2], which, "right")]
    ends[finite] = target
    lower, upper = np.split(ends, 2)
    collapsed = lower == upper
    place, walls = np.searchsorted(grid, lower[collapsed]), np.concatenate([grid[:1], grid, grid[-1:]])
    lower[collapsed], upper[collapsed] = walls[place], walls[place + 2]
    return merge(Rows(lower, upper, rows.counts, rows.squares))
