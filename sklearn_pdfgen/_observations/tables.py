"""Tables of cumulative probabilities or of density values, as evidence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression

from .._numerics.merging import run_starts
from .._typing import Array
from .evidence import Bounds, Evidence, with_ends
from .rows import Rows, merge, running

_MAX_ROWS = 300  # A longer table is thinned for the solver.
_FEW_ROWS = 6  # So few can be passed through, whatever their digits.
_EXACT = 1e-13  # Errors below this are rounding in the CDFs themselves.
_ROUGH, _ROUGH_ROWS = 0.6, 40  # Log-slopes that jump this much, over so many rows, are a sample's spacings.
_DENSITY_STEP = 1e-4  # Of the spacing: a density is the CDF's increment over so narrow a cell.
_DENSITY_EXACT = 1e-7  # Of the highest density; the error of that difference.


@dataclass(frozen=True)
class Table:
    """Rows in order of x, each x once."""

    x: Array
    y: Array
    weights: Array
    exact: bool  # Whether y is a CDF as it stands: it never falls, and stays within [0, 1]

    @classmethod
    def of(cls, x: Array, y: Array, weights: Array, bounds: Bounds) -> "Table":
        order = np.lexsort((weights, y, x))
        x, y, weights = (column[order][weights[order] > 0] for column in (x, y, weights / weights.max()))
        if x[0] < bounds[0] or x[-1] > bounds[1]:
            raise ValueError(
                f"The table runs from {x[0]:g} to {x[-1]:g}, outside bounds=({bounds[0]:g}, {bounds[1]:g}). "
                "Widen the bounds, or drop those rows."
            )
        starts = run_starts(x)
        if len(starts) < 2:
            raise ValueError(f"A table needs two or more weighted values of X; got n_samples={len(starts)}.")
        totals = np.add.reduceat(weights, starts)
        agree = np.maximum.reduceat(y, starts) == y[starts]
        y = np.where(agree, y[starts], np.add.reduceat(weights * y, starts) / totals)
        exact = agree.all() and (np.diff(y) > -1e-15).all() and y[0] > -1e-9 and y[-1] < 1 + 1e-9
        return cls(x[starts], y, totals, bool(exact))

    @property
    def rising(self) -> Array:
        """The nearest y that is a CDF."""
        return np.clip(isotonic_regression(self.y, weights=self.weights).x, 0, 1)

    @property
    def slack(self) -> float:
        """Half of y's last printed digit; zero where y holds chosen levels, as in a table of percentiles."""
        y, steps, spacings = self.y, np.diff(self.y), np.diff(self.x)
        usual = _is_multiple(y, 0.005, 2.0**-25) | (np.abs(y - 0.5) >= 0.49)
        uneven = len(y) < _FEW_ROWS or np.ptp(spacings) > 1e-6 * spacings.max()
        if uneven and (steps > 0).all() and (usual.all() or np.ptp(steps) < 1e-9):
            return 0.0
        error = 2.0**-25 * bool((y.astype(np.float32) == y).all() and not _is_multiple(y, 2.0**-16).all())
        printed = (10.0**-digits for digits in range(2, 7 if error else 11))
        return next((step / 2 for step in printed if _is_multiple(y, step, error).all()), error)

    @property
    def is_empirical(self) -> bool:
        """Whether the rows are the steps of an empirical CDF, which is noisy though it never falls."""
        steps = np.diff(self.y)
        ranks = np.allclose(steps, self.y[0], rtol=1e-5, atol=0) and self.y[-1] == 1
        telling = (steps > 6 * self.slack) | ranks
        if not self.exact or telling.sum() < (_FEW_ROWS if ranks else _ROUGH_ROWS):
            return False
        return bool(np.median(np.abs(np.diff(np.log(steps[telling] / np.diff(self.x)[telling]), 2))) > _ROUGH)

    def above(self, bounds: Bounds) -> tuple["Table", float]:
        """The table of what lies above the lower bound, and the point mass on that bound."""
        noise = self.slack + 1e-9 if self.exact else 4 * np.sqrt(np.mean(np.diff(self.y - self.rising) ** 2))
        if self.x[-1] == bounds[1] and self.y[-1] < 1 - noise:
            raise ValueError(
                f"y is {self.y[-1]:g} at the upper bound, {bounds[1]:g}, where a CDF is 1. bounds is the "
                "support of the distribution: widen it."
            )
        if self.x[0] > bounds[0] or not noise < self.y[0] < 1:
            return self, 0.0
        return replace(self, y=(self.y - self.y[0]) / (1 - self.y[0])), float(self.y[0])

    def as_counts(self, size: float) -> Rows:
        """The increments, as a histogram of `size` values."""
        edges, counts = np.r_[-np.inf, self.x, np.inf], size * np.diff(self.rising, prepend=0.0, append=1.0)
        return merge(Rows(edges[:-1], edges[1:], counts, counts))

    def thinned(self, limit: int = _MAX_ROWS) -> "Table":
        """About `limit` rows at most, spread along the curve: a choice if exact, or else local means."""
        if len(self.x) <= limit:
            return self
        path = np.linspace(0, 1, len(self.x)) + (self.rising if self.exact else 0)
        stops = np.linspace(path[0], path[-1], limit)
        starts = np.unique(np.searchsorted(path, stops).clip(max=len(path) - 1))
        totals = np.add.reduceat(self.weights, starts)
        if self.exact:
            return Table(self.x[starts], self.y[starts], totals / np.diff(starts, append=len(path)), True)
        x, y = (np.add.reduceat(self.weights * column, starts) / totals for column in (self.x, self.y))
        return Table(x, y, totals, False)


def _is_multiple(values: Array, step: float, error: float = 0.0) -> Array:
    return np.abs(values - np.rint(values / step) * step) < error + 1e-15


@dataclass(frozen=True)
class Targets:
    """Evidence whose values are probabilities, and how to weigh their squared errors."""

    evidence: Evidence
    weights: Array
    floor: float
    rows: int  # Increments that sum to one are one more than this.


def _levels(knots: Array, x: Array, cdf: Array) -> Array:
    return np.r_[0.0, np.interp(knots[1:-1], x, cdf), 1.0]


def cdf_targets(table: Table, bounds: Bounds, increments: bool = False) -> Targets:
    """The CDF at each row; or its increments between rows, which weigh the tails as a sample would."""
    size = max(len(table.x), 100)
    floor = max(table.slack / np.sqrt(3) if table.exact else 0.0, _EXACT)
    table = table.thinned()
    knots = with_ends(table.x, bounds)
    upper, rising = np.searchsorted(knots, table.x), table.rising
    levels = np.select([knots <= bounds[0], knots >= bounds[1]], [0.0, 1.0], _levels(knots, table.x, rising))
    if not increments:
        evidence = Evidence(knots, np.zeros_like(upper), upper, table.y, levels, size, bounds)
        return Targets(evidence, table.weights / table.weights.sum(), floor, len(upper))
    ends, steps = np.r_[0, upper, len(knots) - 1], np.diff(rising, prepend=0.0, append=1.0)
    weights = 1 / (steps + 0.3 / len(steps))
    evidence = Evidence(knots, ends[:-1], ends[1:], steps, levels, size, bounds)
    return Targets(evidence, weights / weights.sum(), floor * np.sqrt(2), len(upper))


def pdf_targets(table: Table, bounds: Bounds) -> Targets:
    """The probability of a narrow cell at each row, up to a factor."""
    table = Table(table.x, table.y, table.weights, False).thinned(2 * _MAX_ROWS)
    x, density, spacings = table.x, table.y / table.y.max(), np.diff(table.x)
    nearest = np.minimum(np.append(spacings, np.inf), np.append(np.inf, spacings))
    half = np.minimum(np.maximum(_DENSITY_STEP * nearest, 1e4 * np.spacing(np.abs(x))), nearest / 4)
    # A first row at zero may be on a wall, where only the inner side has the tabled density.
    lower = np.maximum(x - half, max(bounds[0], 0.0 if x[0] == 0 else -np.inf))
    upper = np.minimum(x + half, bounds[1])
    widths = (upper - lower) / np.ptp(x)
    knots = with_ends(np.append(lower, upper), bounds)
    area = running(spacings * (density[1:] + density[:-1]).clip(0))
    levels = _levels(knots, x, area / area[-1])
    cells = np.searchsorted(knots, lower), np.searchsorted(knots, upper)
    evidence = Evidence(knots, *cells, density * widths, levels, max(len(x), 100), bounds)
    return Targets(evidence, table.weights / table.weights.sum() / widths**2, _DENSITY_EXACT, len(x))
