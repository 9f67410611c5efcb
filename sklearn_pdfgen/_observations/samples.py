"""From a summary of samples to the evidence for the continuous part, and what else the data show."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from . import rounding, ties
from .cells import count_cells, self_consistent
from .compression import compress, find_point_masses, tie_counts
from .evidence import UNBOUNDED, Bounds, Evidence
from .intervals import Intervals
from .rows import Rows, merge

_MAX_SIZE = 1e10  # Beyond this, rounding in the likelihood would pass for evidence.
_MASS_WIDTH = 0.01  # Of the range between these quantiles of the other rows:
_BULK = np.array([0.1, 0.9]) + 1e-9


@dataclass(frozen=True)
class Sample:
    evidence: Evidence | None  # None where point masses are all there is
    mass_values: Array
    mass_shares: Array
    width: float  # Over which a point mass is spread to give a density
    resolution: float
    size: float
    rows: Rows  # The continuous part in full detail, counted in independent observations
    observed: Bounds  # Censoring hides what lies beyond


def read_sample(
    summary: Intervals, bounds: Bounds, resolution: float | None, point_masses: bool, textbook: bool
) -> Sample:
    """Explain the ties, and count the rest into cells. A `resolution` of None is found from the data."""
    whole = summary._whole
    rows = compress(summary._rows, whole)
    _check(rows, bounds)
    total = rows.counts.sum()
    exact = rows.exact
    step = (
        rounding.find_step(rows.lower[exact], tie_counts(rows, whole)[exact])
        if resolution is None
        else resolution
    )
    if step and resolution is None:
        rows = merge(rows.take(~exact), _gather_strays(rows.take(exact), step))

    bounded = np.flatnonzero(np.isfinite(rows.upper - rows.lower))
    places, shares = find_point_masses(rows.take(bounded), whole, step)
    # One value among censored rows is only a value.
    kept = slice(None if point_masses and not len(bounded) == 1 < len(rows.counts) else 0)
    places, shares = bounded[places[kept]], shares[kept]
    values, masses = rows.lower[places], rows.counts[places] * shares
    rest = np.ones(len(rows.counts))
    rest[places] -= shares
    rows = Rows(rows.lower, rows.upper, rows.counts * rest, rows.squares * rest).take(rest > 0)
    width = _mass_width(rows, values, step)
    if not len(rows.counts):
        return Sample(None, values, masses / total, width, step, summary._rows.size, rows, UNBOUNDED)

    exact = rows.exact
    repeats = tie_counts(rows, whole)[exact]
    filled = bool(step and exact.any() and rounding.fills_grid(rows.lower[exact], repeats, step))
    size = summary._rows.size / ties.find_multiplicity(
        rows.lower[exact], repeats, step, filled or bool(resolution and len(repeats) < 3)
    )
    size = float(np.clip(size, 1, _MAX_SIZE))
    rounded = filled or bool(resolution) or (textbook and step > 0)
    rows = rows._replace(counts=rows.counts * (size / total))
    if (
        rounded
        or textbook
        or (0 < exact.sum() < 3 and np.isfinite(rows.upper - rows.lower).sum() == exact.sum())
    ):
        # One given neuron cannot collapse on a value, so it gets the usual likelihood, from narrow cells.
        half = step / 2 if rounded else _half_width(rows, width, textbook)
        rows = _widen(rows, half)
    evidence = count_cells(rows, bounds, textbook)
    masses = _share_out_censored(rows, values, masses / total, size)
    return Sample(evidence, values, masses, width, step, size, rows, _observed(rows))


def _check(rows: Rows, bounds: Bounds) -> None:
    low, high = bounds
    outside = (
        (rows.upper < low)
        | (rows.lower > high)
        | (~rows.exact & ((rows.upper == low) | (rows.lower == high)))
    )
    if outside.any():
        lower, upper = rows.lower[outside][0], rows.upper[outside][0]
        row = f"The value {lower:g}" if lower == upper else f"The interval ({lower:g}, {upper:g}]"
        raise ValueError(
            f"{row} lies outside bounds=({low:g}, {high:g}). bounds is the support of the distribution: "
            "widen it, or drop such rows."
        )
    if not np.isfinite(rows.upper - rows.lower).any():
        raise ValueError(
            "All rows are censored or open-ended, so they do not locate a distribution. At least one value "
            "must be exact, or in a bounded interval. (censored is True where the event was not seen.)"
        )


def _gather_strays(rows: Rows, step: float) -> Rows:
    """Move the values in each cell of the grid to the commonest of them."""
    cell = np.rint((rows.lower - rows.lower[np.argmax(rows.counts)]) / step)
    order = np.lexsort((-rows.counts, cell))
    values = rows.lower[order[np.searchsorted(cell, cell)]]
    return rows._replace(lower=values, upper=values)


def _mass_width(rows: Rows, masses: Array, step: float) -> float:
    """The rounding step, or a share of the data's range if that is more."""
    ends = np.where(np.isfinite(rows.lower), rows.lower, rows.upper)
    finite = np.flatnonzero(np.isfinite(ends))
    order = finite[np.argsort(ends[finite], kind="stable")]
    below, everything = np.cumsum(rows.counts[order]), np.append(ends[order], masses)
    bulk = np.ptp(ends[order][np.searchsorted(below, below[-1] * _BULK)]) if len(order) else 0.0
    return float(max(step, _MASS_WIDTH * (bulk or np.ptp(everything) or abs(everything[0]) or 1.0)))


def _half_width(rows: Rows, width: float, textbook: bool) -> Array:
    """Half the width of the cells that stand for unrounded values."""
    floor = 4 * np.spacing(np.where(rows.exact, np.abs(rows.lower), 0.0))
    if not textbook:
        return np.maximum(floor, 10 * width)
    ends = np.where(rows.exact, rows.lower, np.nan)
    gaps = np.abs(np.diff(ends, prepend=np.nan, append=np.nan))
    nearest = np.fmin(np.fmin(gaps[1:], gaps[:-1]), np.where(ends == 0, np.nan, np.abs(ends)))
    return np.maximum(floor, np.fmin(nearest / 50, width))


def _widen(rows: Rows, half: Array | float) -> Rows:
    """Exact values as cells. Neighbours on a grid share an edge, despite rounding in the values."""
    exact = np.flatnonzero(rows.exact)
    half = np.broadcast_to(half, len(rows.counts))[exact]
    lower, upper = rows.lower.copy(), rows.upper.copy()
    lower[exact] -= half
    upper[exact] += half
    meet = np.abs(lower[exact[1:]] - upper[exact[:-1]]) < 0.3 * half[1:]
    before, after = exact[:-1][meet], exact[1:][meet]
    lower[after] = upper[before] = lower[after] / 2 + upper[before] / 2
    return merge(rows._replace(lower=lower, upper=upper))


def _share_out_censored(rows: Rows, values: Array, shares: Array, size: float) -> Array:
    """Point masses, raised by the censored rows that could have been on them, as Kaplan and Meier do."""
    hiding = ~np.isfinite(rows.upper - rows.lower)
    if not len(values) or not hiding.any():
        return shares
    seen, hidden = rows.take(~hiding), rows.take(hiding)
    points = np.concatenate([values, seen.upper, [-np.finfo(float).max, np.inf]])
    counts = np.concatenate([shares * size, seen.counts, [0.0, 0.0]])
    order = np.argsort(points, kind="stable")
    first, last = (np.searchsorted(points[order], ends, "right") for ends in hidden[:2])
    mass = np.empty(len(points))
    mass[order] = self_consistent(first, last, hidden.counts, counts[order])
    return mass[: len(values)]


def _observed(rows: Rows) -> Bounds:
    ends = np.concatenate(rows.ends)
    ends = ends[np.isfinite(ends)]
    return (
        float(ends.min()) if np.isinf(rows.lower).any() else -np.inf,
        float(ends.max()) if np.isinf(rows.upper).any() else np.inf,
    )
