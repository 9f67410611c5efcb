"""Setting a column's rows before the model of ties: how many rows share each value, and on what grid.

Where values crowd a grid, even or not, a repeated row is taken as real: new data will be as rough. Elsewhere
it may be a copy. Whole weights are counts of rows, with one exception that only a crowded grid shows. A
frequency table names each value once, and weights that name a value again and again are survey weights.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._distribution import Grid
from .._typing import Array
from . import rounding
from .rows import Rows
from .ties import MAX_POINT_MASSES, Ties, explain_ties

_FEWEST_CELLS = 8  # Fewer counts may share a factor, or look smooth, by chance.
_CODE_ROWS = 4  # The median count of a code. A bootstrap leaves one or two.
_CODE_GAP = 100  # Steps. Numbers with two more digits than it takes to tell them apart are measurements.
_SMOOTHER = 10.0  # Counts that scatter this many times less than their weights would make them are real.


def count_tied(rows: Rows, whole: bool) -> Array:
    """How many rows share each value: the counts, or for relative weights Kish's number."""
    return rows.counts if whole else rows.counts**2 / rows.squares


def find_grid(rows: Rows, whole: bool) -> Grid | None:
    """The grid that the exact rows were rounded to, if there is one."""
    exact = rows.take(rows.exact)
    tied = count_tied(exact, whole)
    step = rounding.find_step(exact.lower, tied)
    return rounding.grid_through(exact.lower, tied, step) if step else None


@dataclass(frozen=True)
class Tally:
    """The bounded rows of a column, in order."""

    places: Array  # Among all the rows
    values: Array
    counts: Array  # How many rows share each
    single: Array  # Which are single values, and not intervals
    cells: Array | None  # The values in steps of the grid
    fills_grid: bool
    uneven: bool
    may_be_copies: bool
    size: float  # Of all the rows, before copies are discounted

    @classmethod
    def of(cls, rows: Rows, whole: bool, grid: Grid | None) -> Self:
        places = np.flatnonzero(rows.bounded)
        middles = rows.lower[places] / 2 + rows.upper[places] / 2
        places = places[np.argsort(middles, kind="stable")]
        bounded = rows.take(places)
        single = bounded.exact
        values = np.where(single, bounded.lower, np.sort(middles))
        counts = count_tied(bounded, whole)
        size = float(rows.counts.sum()) if whole else rows.size

        filled = bool(grid and rounding.fills_grid(values[single], counts[single], grid.step))
        uneven = not filled and rounding.is_uneven_grid(values[single], counts[single])
        if whole and (filled or uneven):
            if _are_survey_weights(bounded.take(single)):
                counts = count_tied(bounded, whole=False)
                size = rows.size
            elif rows.exact.all() and len(np.unique(counts)) >= _FEWEST_CELLS and size < 2**53:
                copies = np.gcd.reduce(counts.astype(np.int64))
                counts, size = counts / copies, size / copies
        cells = grid and grid.position(values)
        among_bins = single.sum() < min(_FEWEST_CELLS, len(single))
        codes = whole and not filled and _are_codes(rows, cells)
        if codes and len(values) <= MAX_POINT_MASSES:
            cells = None  # Two codes that happen to be adjacent do not explain each other.
        real = filled or uneven or among_bins or codes
        return cls(places, values, counts, single, cells, filled, uneven, not real, size)

    def explain(self, finely: bool = False) -> Ties:
        """The ties, with places among all the rows.

        The values of an uneven grid are each a cell, unless they are to be set `finely` on the even one.
        """
        cells = np.arange(float(len(self.values))) if self.uneven and not finely else self.cells
        ties = explain_ties(cells, self.counts, self.single, self.may_be_copies)
        return ties._replace(places=self.places[ties.places])


def _are_codes(rows: Rows, cells: Array | None) -> bool:
    """Whether unweighted rows keep returning to the same short numbers, as with codes, scores and tariffs."""
    if cells is None or len(cells) < _FEWEST_CELLS or not (rows.exact & (rows.squares == rows.counts)).all():
        return False
    repeats = np.median(rows.counts) / np.gcd.reduce(rows.counts.astype(np.int64))
    return bool(repeats >= _CODE_ROWS and np.median(np.diff(cells)) <= _CODE_GAP)


def _are_survey_weights(rows: Rows) -> bool:
    weight = rows.squares.sum() / rows.counts.sum()
    if weight == 1 or (rows.squares >= rows.counts**2).all():
        return False
    if len(rows.counts) < _FEWEST_CELLS:
        return True
    # Several frequency tables in one also name values again. The roots of real counts have the variance 1/4,
    # so their third differences have 5, whose median square is 0.455 of that.
    scatter = np.median(np.diff(np.sqrt(rows.counts), 3) ** 2) / (5 * 0.455)
    return bool(_SMOOTHER * max(scatter, 1.0) > weight)
