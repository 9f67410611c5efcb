"""New data from a distribution, recorded as the user's were: rounded, weighted, censored or binned."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._distribution import Distribution
from .._observations.evidence import Bounds
from .._observations.intervals import Intervals
from .._observations.rows import Rows, merge, narrow, running
from .._typing import Array
from .empirical import censoring_limits

MAX_DRAWS = 20_000_000  # In one resample, which then takes seconds and about a gigabyte.

_FINE_SHARE = 0.01  # A cell that holds less of the data than this is as good as its values.
_ON_GRID = 0.05  # Of a step, as for the estimator.
_ATTEMPTS = 200  # The user's data had an uncensored row, so a resample has one at least 63% of the time.


@dataclass(frozen=True)
class Grid:
    """The values that rounding gives. A `step` of zero leaves values as they are."""

    step: float
    origin: float

    @classmethod
    def of(cls, rows: Rows, step: float) -> Self:
        values = rows.lower[rows.exact]
        if not (step and len(values)):
            return cls(0.0, 0.0)
        # The mean direction of the distinct values ignores a few strays, and a point mass off the grid.
        centre = values[len(values) // 2]
        turn = np.angle(np.exp(2j * np.pi * ((values - centre) / step)).sum()) / (2 * np.pi)
        origin = float(centre + turn * step)
        # Multiples of the step make zero exact, where a wall may be.
        return cls(step, 0.0 if abs(origin / step - np.rint(origin / step)) < _ON_GRID else origin)

    def round(self, x: Array) -> Array:
        return self.origin + np.rint((x - self.origin) / self.step) * self.step if self.step else x

    def record(self, x: Array, masses: Array) -> Array:
        """Rounded values. A point mass keeps its value, and takes in those that round to it."""
        rounded = self.round(x)
        if not (self.step and len(masses)):
            return rounded
        nearest = masses[np.searchsorted(masses[1:] / 2 + masses[:-1] / 2, x)]
        return np.where((x == nearest) | (np.abs(rounded - nearest) < _ON_GRID * self.step), nearest, rounded)

    def snap(self, rows: Rows) -> Rows:
        """Rows whose finite ends are all on the grid, where they are exact or censored."""
        if not self.step:
            return rows
        cell = np.isfinite(rows.upper - rows.lower) & ~rows.exact
        lower, upper = (np.where(cell, ends, self.round(ends)) for ends in (rows.lower, rows.upper))
        return merge(rows._replace(lower=lower, upper=upper))


UNROUNDED = Grid(0.0, 0.0)


class HistogramSampler:
    """Histograms with the same bins. What falls between or beyond them gets a bin too."""

    def __init__(self, distribution: Distribution, rows: Rows, size: int) -> None:
        self.size = size
        self.edges = np.unique(np.r_[-np.inf, rows.lower, rows.upper, np.inf])
        self.shares = np.diff(distribution.cdf(self.edges)).clip(0)

    def draw(self, rng: np.random.Generator) -> Intervals:
        return Intervals(self.edges[:-1], self.edges[1:], rng.multinomial(self.size, self.shares))


class RowSampler:
    """Single values, rounded to the same grid, and weighted or censored in the same way."""

    def __init__(
        self, distribution: Distribution, data: Intervals, size: int, grid: Grid, bounds: Bounds
    ) -> None:
        self.distribution, self.size, self.grid, self.bounds = distribution, size, grid, bounds
        rows = data._rows
        self.weighted = None if data._whole else rows
        if self.weighted is not None:
            self.size = round(float(np.sum(rows.counts**2 / rows.squares)))
        if self.size > MAX_DRAWS:
            raise ValueError(
                f"The data stand for {self.size:,} values, and a resample may have {MAX_DRAWS:,}. Count them "
                "into bins, and pass Intervals.from_histogram(counts, edges), which may have any total."
            )
        self.above, self.below = censoring_limits(rows)

    def draw(self, rng: np.random.Generator) -> Intervals:
        x, weights = self._values(rng)
        x = self.grid.record(x, self.distribution.network.masses.values).clip(*self.bounds)
        if self.above is None and self.below is None:
            return Intervals(x, x, weights)
        high, low = (
            np.inf if limits is None else rng.choice(limits[0], len(x), p=limits[1])
            for limits in (self.above, self.below)
        )
        over, under = x > high, (x < -low) & (x <= high)
        lower = np.select([over, under], [high, -np.inf], x)
        return Intervals(lower, np.select([over, under], [np.inf, -low], x))

    def _values(self, rng: np.random.Generator) -> tuple[Array, Array | None]:
        if self.weighted is None:
            return self.distribution.rvs(self.size, rng), None
        # Weights may depend on the value, as importance weights do. So each row owns a slice of the
        # quantiles as wide as its weight, and a draw takes the weight and the slice of a random row.
        counts, squares = self.weighted.counts, self.weighted.squares
        repeats = counts**2 / squares
        chosen = rng.choice(len(counts), self.size, p=repeats / repeats.sum())
        levels = (running(counts)[chosen] + rng.random(self.size) * counts[chosen]) / counts.sum()
        return self.distribution.ppf(levels.clip(1e-300, 1 - 2.0**-53)), (squares / counts)[chosen]


Sampler = HistogramSampler | RowSampler


def is_histogram(rows: Rows) -> bool:
    return bool(not rows.exact.any() and (rows.lower[1:] >= rows.upper[:-1]).all())


def make_sampler(fit: Distribution, data: Intervals, size: float, grid: Grid, bounds: Bounds) -> Sampler:
    """A source of data like these, which are worth `size` independent values."""
    rows = data._rows
    if is_histogram(rows):
        return HistogramSampler(fit, rows, round(size))
    bounded = np.isfinite(rows.upper - rows.lower)
    fine = rows.exact | (narrow(rows) & (rows.counts < _FINE_SHARE * rows.counts.sum()))
    if (bounded & ~fine).any():
        raise ValueError(
            "These Intervals overlap, or mix exact values with wide bins, so they do not show how other "
            "values would have been recorded. Resampling needs values, censored or not, or one histogram."
        )
    if not (data._whole or bounded.all()):
        raise ValueError(
            "Censored rows can be resampled only with whole-number weights, which are counts: relative "
            "weights do not show how a row's weight depends on its unseen value."
        )
    return RowSampler(fit, data, round(size), grid, bounds)


def draw_located(source: Sampler, rng: np.random.Generator) -> Intervals:
    """A resample that can be fitted: not all of its rows are censored."""
    for _ in range(_ATTEMPTS):
        data = source.draw(rng)
        if np.isfinite(data.upper - data.lower).any():
            return data
    raise ValueError("Under this model nearly every data set would be wholly censored, so it does not fit X.")
