"""What a column of samples is: its kind, its grid, its point masses and its weight of evidence.

This is decided once, here. The fits of one feature and of several, and the diagnostics, all read the record.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .._distribution import Grid
from .._distribution.grid import ON_GRID
from .._typing import Array
from . import rounding
from .compression import compress
from .evidence import UNBOUNDED, Bounds
from .heaps import Tally
from .intervals import Intervals
from .rows import TAIL_ROWS, Rows, merge
from .ties import LEAST_HEAP, MAX_POINT_MASSES

_MAX_SIZE = 1e10  # Beyond this, rounding in the likelihood would pass for evidence.
_MASS_WIDTH = 0.01  # Of the range between these quantiles of the other rows:
_BULK = np.array([0.1, 0.9]) + 1e-9
_HANDFUL = 12  # Values on a grid. With more, a smooth curve through them says more than their counts do.
_LISTED = 64  # The same for values that fill no grid. More may be a few rows that were copied.
_UNLISTED = 0.02  # The most that Good and Turing's chance of a new value may be, for a list to be complete.
_APART = 2  # More heaps than this are a habit of recording, and a textbook fit takes them as they are.
_NEAR_LIMIT = 0.05  # Of the range of the other rows.
_CLIFF = 12.0  # Rows. A cell that should hold so many, and is empty, lies beyond the end of a scale.


class Column(NamedTuple):
    """The record of a column. All of it is plain data."""

    kind: Literal["continuous", "rounded", "discrete"]
    step: float  # Of the grid; zero for none
    origin: float
    lowest: float
    mass_values: Array
    mass_shares: Array
    width: float  # Over which a point mass is spread to give a density
    size: float  # The number of independent observations
    closed_windows: bool = False  # Whether a value could be seen on the lower limit of its window

    @property
    def grid(self) -> Grid | None:
        return Grid(self.step, self.origin, self.lowest) if self.step else None


@dataclass(frozen=True)
class Hints:
    """What the user said of a column. None leaves a point to the data."""

    bounds: Bounds = UNBOUNDED
    resolution: float | None = None
    point_masses: bool = True
    discrete: bool | None = None
    shape_given: bool = False  # Whether the user named activations, whose shape nothing may then replace
    one_neuron: bool = False  # Whether the user asked for the textbook fit of one family


class Reading(NamedTuple):
    column: Column
    rest: Rows  # All but the point masses, counted in independent observations
    bounds: Bounds  # Of the rest, before it was rounded
    uneven: bool  # Whether the values were rounded, though to no even grid


def read_column(summary: Intervals, hints: Hints) -> Reading:
    """Decide what the column is. Call with NumPy's warnings off."""
    rows = compress(summary._rows, summary._whole)
    rows = _within(rows, hints.bounds)
    exact = rows.take(rows.exact)
    tied = exact.counts if summary._whole else exact.counts**2 / exact.squares
    whole_numbers = hints.resolution is None and rounding.are_whole(exact.lower)
    # The intervals of a summary lie between many exact values. A user's own show a continuous quantity.
    has_intervals = len(tied) < rows.bounded.sum()
    counting = whole_numbers and (len(tied) >= TAIL_ROWS if has_intervals else tied.max() > 1.5)
    discrete = counting if hints.discrete is None else hints.discrete

    grid = _find_grid(exact.lower, tied, hints.resolution, whole_numbers and discrete)
    if grid and (hints.resolution is None or discrete):
        rows = merge(rows.take(~rows.exact), rounding.gather(exact, grid, onto_grid=discrete))
    tally = Tally.of(rows, summary._whole, grid)
    ties = tally.explain(finely=discrete)
    size = float(np.clip(tally.size / ties.copies, 1, _MAX_SIZE))
    shares = np.zeros(len(rows.counts))  # Of each row, the part that is a point mass
    # One value among censored rows is only a value.
    if hints.point_masses and not rows.bounded.sum() == 1 < len(shares):
        shares[ties.places] = ties.shares
    if hints.one_neuron and len(ties.places) > _APART:
        shares[rows.lower != 0] = 0

    # Where the data end, the distribution may end too, unless a family or a window says otherwise.
    whole_range = not hints.shape_given and summary._windows is None
    if hints.discrete is not False and rows.exact.all():
        may_list = hints.point_masses and whole_range
        if (may_list and _is_complete_list(tally)) or (discrete and not grid):
            _check_list(rows)
            discrete = True
            shares[:] = 1
            size = float(np.clip(tally.size, 1, _MAX_SIZE))
            grid = grid if grid and grid.holds(rows.lower).all() else None
        elif grid and tally.fills_grid and grid.holds(rows.lower).all():
            discrete |= _is_coarse(tally.counts * (1 - shares))
    if discrete and grid is None and shares.min() < 1:
        raise ValueError("discrete=True, but these rows show no grid. Give its step as resolution.")

    bounds = hints.bounds
    if whole_range and not discrete:
        bounds, shares = _saturate(rows, shares, bounds)

    counts = rows.counts * (size / rows.counts.sum())
    rest = rows._replace(counts=counts * (1 - shares)).take(shares < 1)
    values = rows.lower[shares > 0]
    if grid and discrete:
        grid = _with_lowest(grid, rows, bounds)
        bounds = _unrounded_bounds(rest, grid, bounds, find_ends=whole_range)
    column = Column(
        "discrete" if discrete else "rounded" if grid else "continuous",
        *(grid or Grid(0.0)),
        values,
        (counts * shares)[shares > 0] / size,
        grid.step if grid else _mass_width(rest, values),
        size,
        summary._windows is not None and summary._windows.closed,
    )
    return Reading(column, rest, bounds, tally.uneven and not (discrete or hints.one_neuron))


def _within(rows: Rows, bounds: Bounds) -> Rows:
    """The rows, checked against the bounds. One that ends on the lower bound can only be that value."""
    low, high = bounds
    outside = (rows.upper < low) | (rows.lower > high) | (~rows.exact & (rows.lower == high))
    if outside.any():
        lower, upper = rows.lower[outside][0], rows.upper[outside][0]
        row = f"The value {lower:g}" if lower == upper else f"The interval ({lower:g}, {upper:g}]"
        raise ValueError(
            f"{row} lies outside bounds=({low:g}, {high:g}). bounds is the support of the distribution: "
            "widen it, or drop such rows."
        )
    if not rows.bounded.any():
        raise ValueError(
            "All rows are censored or open-ended, so they do not locate a distribution. At least one value "
            "must be exact, or in a bounded interval. (censored is True where the event was not seen.)"
        )
    on_bound = (rows.upper == low) & ~rows.exact
    return merge(rows._replace(lower=np.where(on_bound, low, rows.lower))) if on_bound.any() else rows


def _check_list(rows: Rows) -> None:
    if len(rows.counts) > MAX_POINT_MASSES:
        raise ValueError(
            f"discrete=True, but the {len(rows.counts):,} distinct values lie on no grid, and at most "
            f"{MAX_POINT_MASSES} can be listed. Give their step as resolution, or leave discrete at 'auto'."
        )


def _find_grid(values: Array, tied: Array, resolution: float | None, whole_numbers: bool) -> Grid | None:
    if whole_numbers:
        return rounding.grid_of_whole_numbers(values)
    step = rounding.find_step(values, tied) if resolution is None else resolution
    return rounding.grid_through(values, tied, step) if step else None


def _ends_abruptly(counts: Array, cells: Array) -> bool:
    """Whether the cell before the first is empty though the first two suggest many rows for it."""
    following = counts[1] if len(counts) > 1 and abs(cells[1] - cells[0]) < 1.5 else np.inf
    return bool(counts[0] * min(counts[0] / following, 1) >= _CLIFF)


def _is_complete_list(tally: Tally) -> bool:
    """Whether a new row will be one of the values that were seen, as with flags, ratings and prices."""
    counts = tally.counts
    if len(counts) <= 2:
        return len(counts) == 1 or bool(counts.sum() > LEAST_HEAP and counts.max() > 1.5)
    if not tally.fills_grid:
        return len(counts) <= _LISTED and bool(((counts < 1.5).sum() + 0.5) / counts.sum() < _UNLISTED)
    assert tally.cells is not None
    starts = tally.values[0] == 0 or _ends_abruptly(counts, tally.cells)
    stops = _ends_abruptly(counts[::-1], tally.cells[::-1])
    return len(counts) <= _HANDFUL and starts and stops and counts.min() >= LEAST_HEAP


def _is_coarse(counts: Array) -> bool:
    """Whether a smooth density would misstate these cells: they are few, or two hold most of the rows."""
    repeated = counts.sum() >= LEAST_HEAP * len(counts)
    return bool(repeated and (len(counts) <= _HANDFUL or np.sort(counts)[-2:].sum() > counts.sum() / 2))


def _saturate(rows: Rows, shares: Array, bounds: Bounds) -> tuple[Bounds, Array]:
    """A point mass at an end of the data, with other rows up against it, is a limit such as a sensor's.

    Returns the bounds with those limits, and the shares. Only the inner half of such a cell has other rows.
    """
    limits, shares = list(bounds), shares.copy()
    others = rows.take(shares == 0)
    if len(others.counts) < 2 or not rows.bounded.all():
        return bounds, shares
    reach = _NEAR_LIMIT * (others.upper.max() - others.lower.min())
    for end, nearest in ((0, others.lower.min()), (-1, others.upper.max())):
        value = rows.lower[end]
        # Across zero the point mass is a code, such as -1 for "unknown", and zero is the likelier wall.
        if shares[end] and 0 < (nearest - value) * (-1 if end else 1) < reach and nearest * value >= 0:
            limits[end] = float(value)
            shares[end] = (1 + shares[end]) / 2
    return (limits[0], limits[1]), shares


def _with_lowest(grid: Grid, rows: Rows, bounds: Bounds) -> Grid:
    """The grid, with no cell below zero for data that have none there."""
    ends = np.concatenate(rows.ends)
    if ends[np.isfinite(ends)].min() < -ON_GRID * grid.step or -np.inf < bounds[0] < 0:
        return grid
    return grid._replace(lowest=float(grid.value(grid.ceil(np.zeros(())))) + 0.0)


def _unrounded_bounds(rest: Rows, grid: Grid, bounds: Bounds, find_ends: bool) -> Bounds:
    """The outer edges of the cells that a discrete column can take."""
    first = grid.ceil(np.array(bounds[0]))
    last = grid.floor(np.array(bounds[1]))
    if len(rest.counts) and rest.exact.all():
        cells = np.rint(grid.position(rest.lower))
        if find_ends and _ends_abruptly(rest.counts, cells):
            first = cells[0]
        if find_ends and _ends_abruptly(rest.counts[::-1], cells[::-1]):
            last = cells[-1]
    if (rest.upper < grid.lowest + grid.step).any():
        first = np.maximum(first, grid.first)
    return float(grid.value(first - 0.5)), float(grid.value(last + 0.5))


def _mass_width(rows: Rows, masses: Array) -> float:
    """A share of the range of the data."""
    ends = np.where(np.isfinite(rows.lower), rows.lower, rows.upper)
    finite = np.flatnonzero(np.isfinite(ends))
    order = finite[np.argsort(ends[finite], kind="stable")]
    below = np.cumsum(rows.counts[order])
    bulk = np.ptp(ends[order][np.searchsorted(below, below[-1] * _BULK)]) if len(order) else 0.0
    everything = np.append(ends[order], masses)
    return float(_MASS_WIDTH * (bulk or np.ptp(everything) or abs(everything[0]) or 1.0))
