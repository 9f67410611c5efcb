"""Intervals with counts, as bare arrays, and the operations that every kind of data shares."""

from itertools import product
from typing import NamedTuple

import numpy as np

from .._numerics.merging import merge_equal_rows
from .._typing import Array

TAIL_ROWS = 128  # A summary keeps these at each end: they place the walls, and show the ties.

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
    def size(self) -> float:
        """Kish's sample size, which for whole counts is their sum."""
        return float(self.counts.sum() / self.squares.sum() * self.counts.sum())

    @property
    def ends(self) -> tuple[Array, Array]:
        return self.lower, self.upper

    @property
    def bounded(self) -> Array:
        """Which rows have two finite ends, as censored rows do not."""
        return np.isfinite(self.lower) & np.isfinite(self.upper)

    @property
    def exact(self) -> Array:
        return self.lower == self.upper


class Windows(NamedTuple):
    """Under truncation, the ranges in which values could have been seen, each with the count of its rows."""

    rows: Rows
    closed: bool  # Whether values lie on their lower limits, which therefore belong to the windows
    cut_cells: bool = False  # Whether the limits were applied before the values were rounded


def merge(*parts: Rows) -> Rows:
    """The rows of all parts in order, equal ones added up and empty ones dropped."""
    rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))
    rows = rows.take(rows.counts > 0)
    if not len(rows.counts):
        return rows
    ends, counts, squares = merge_equal_rows(np.column_stack(rows.ends), rows.counts, rows.squares)
    lower, upper = ends.T + 0.0  # Adding zero turns -0.0 into 0.0.
    return Rows(lower.copy(), upper.copy(), counts, squares)


def running(counts: Array) -> Array:
    """The sums before each count, and the total."""
    return np.append(0.0, np.cumsum(counts))


def levels(size: int) -> Array:
    """`size` probabilities from 0 to 1, denser towards both ends, where a few rows say the most."""
    even = np.linspace(0, 1, size)
    return even**2 / (even**2 + (1 - even) ** 2) * 0.25 + 0.75 * np.sin(even * np.pi / 2) ** 2


def narrow(rows: Rows) -> Array:
    """Which rows can be spread evenly over their range: bounded ones with few other rows' ends inside."""
    bounded = rows.bounded
    if rows.exact.all():
        return bounded
    ends = np.concatenate(rows.ends)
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


def balanced_knots(rows: Rows, size: int) -> Array:
    """Up to `size` points from the least finite end to the greatest, at the `levels` of the counts."""
    ends = np.concatenate(rows.ends)
    finite = np.flatnonzero(np.isfinite(ends))
    order = finite[np.argsort(ends[finite], kind="stable")]
    counts = np.tile(rows.counts, 2)[order]
    below = np.cumsum(counts) - counts / 2
    return np.unique(np.interp(below[0] + levels(size) * (below[-1] - below[0]), below, ends[order]))


def _place_among(walls: Array, ends: Array) -> Array:
    """The fractional index of each end. `np.interp` would overflow between subnormal walls."""
    index = np.searchsorted(walls[:-1], ends, "right") - 1
    with np.errstate(all="ignore"):
        return index + np.nan_to_num((ends - walls[index]) / (walls[index + 1] - walls[index]))


def snap(rows: Rows, size: int, among: Rows | None = None) -> Rows:
    """Wide rows with at most about `size` distinct ends.

    A row is shared between the knots on either side of each end, so that no end moves on average.
    Sets of rows that are snapped `among` the same rows get the same knots.
    """
    among = rows if among is None else among
    ends = np.concatenate(among.ends)
    if len(np.unique(ends)) <= size + 2:
        return rows
    ends = ends[np.isfinite(ends)]
    knots = np.union1d(balanced_knots(among, size), [ends.min(), ends.max()])
    walls = np.concatenate([[-np.inf], knots, [np.inf, np.inf]])
    places = [_place_among(walls, end) for end in rows.ends]
    (first, first_share), (last, last_share) = ((p.astype(int), p % 1) for p in places)
    sums = np.zeros((2, len(walls) ** 2))
    for i, j in product((0, 1), repeat=2):
        share = (first_share if i else 1 - first_share) * (last_share if j else 1 - last_share)
        # Where the ends would meet or cross, the row covers the cells that it touches.
        crossed = first + i >= last + j
        pair = np.where(
            crossed,
            first * len(walls) + np.maximum(np.ceil(places[1]).astype(int), first + 1),
            (first + i) * len(walls) + last + j,
        )
        sums += [np.bincount(pair, share * column, len(walls) ** 2) for column in (rows.counts, rows.squares)]
    return merge(Rows(np.repeat(walls, len(walls)), np.tile(walls, len(walls)), *sums))
