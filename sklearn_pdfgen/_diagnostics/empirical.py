"""The distribution that rows show by themselves: the empirical CDF, Kaplan-Meier's or Turnbull's."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._distribution import Grid
from .._observations.cells import self_consistent
from .._observations.compression import compress
from .._observations.rows import Rows, cut, merge, narrow, running
from .._typing import Array

_NO_MASS = 1e-12  # What rounding leaves of a share of zero.
_TURNBULL_ROUNDS = 500  # Overlapping intervals share out their counts slowly.


@dataclass(frozen=True)
class Empirical:
    """Intervals (lower, upper] in order, with the share of the data up to and including each.

    The first and the last are empty points. They are infinite, unless censoring hides what lies
    beyond them: then the CDF starts above zero, or ends below one.
    """

    lower: Array
    upper: Array
    cdf: Array

    @classmethod
    def of(cls, rows: Rows) -> Self:
        lower, upper, shares = _support_intervals(rows)
        start, end = np.isinf(lower), np.isinf(upper)
        inner = ~(start | end)
        first = upper[start].min() if start.any() else -np.inf
        last = lower[end].max() if end.any() else np.inf
        cdf = shares[start].sum() + running(shares[inner])
        cdf = np.minimum(cdf, 1) if end.any() else cdf / cdf[-1]
        return cls(np.r_[first, lower[inner], last], np.r_[first, upper[inner], last], np.r_[cdf, cdf[-1]])

    def corners(self) -> tuple[Array, Array]:
        """The CDF as a line through points: upright at an exact value, and sloping across an interval."""
        heights = np.r_[self.cdf[0], np.repeat(self.cdf, 2)[:-1]]
        return np.column_stack([self.lower, self.upper]).ravel(), heights


class CensoringLaw(NamedTuple):
    """The limits at which observation ends, in order, and the chance of each."""

    limits: Array
    shares: Array

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        return rng.choice(self.limits, size, p=self.shares)

    def chance_to_reach(self, x: Array) -> Array:
        return (1 - running(self.shares)[np.searchsorted(self.limits, x)]).clip(0)


@np.errstate(invalid="ignore")
def on_grid(rows: Rows, grid: Grid | None) -> Rows:
    """Exact values on the grid, and a row that is censored at a value beyond the whole cell of that."""
    if grid is None:
        return rows
    lower, upper = grid.beyond_cells(rows.lower, rows.upper)
    rounded = grid._replace(lowest=-np.inf).round(np.where(rows.exact, rows.lower, 0.0))
    lower, upper = (np.where(rows.exact, rounded, ends) for ends in (lower, upper))
    return merge(rows._replace(lower=lower, upper=upper))


def product_limit(events: Array, counts: Array, others: Array, other_counts: Array) -> Array:
    """Kaplan and Meier's share for each of the ordered `events`, and last the share beyond them all.

    S(t) is the product of 1 - events / (rows at risk) up to t (Kaplan and Meier, 1958). The `others` are
    known only to outlast their value, so they are still at risk in a tie.
    """
    order = np.argsort(others)
    outlasting = running(other_counts[order][::-1])[::-1][np.searchsorted(others[order], events)]
    hazard = counts / (np.cumsum(counts[::-1])[::-1] + outlasting)
    return np.append(1.0, np.cumprod(1 - hazard)) * np.append(hazard, 1.0)


def censoring_limits(rows: Rows) -> tuple[CensoringLaw | None, CensoringLaw | None]:
    """The limits above which values are censored, and the negatives of those below which they are."""
    return _limits(rows.lower, rows.upper, rows.counts), _limits(-rows.upper, -rows.lower, rows.counts)


def chance_uncensored(rows: Rows, x: Array) -> Array:
    """The chance that a value at each x would not have been censored."""
    chance = np.ones(len(x))
    for sign, law in zip((1, -1), censoring_limits(rows), strict=True):
        if law is not None:
            chance *= law.chance_to_reach(sign * x)
    return chance


def _limits(lower: Array, upper: Array, counts: Array) -> CensoringLaw | None:
    """Where observation ends, and how often: Kaplan-Meier with censored and other rows changing roles."""
    ended = np.isinf(upper) & np.isfinite(lower)
    if not ended.any():
        return None
    limits, which = np.unique(lower[ended], return_inverse=True)
    shares = product_limit(limits, np.bincount(which, counts[ended]), upper[~ended], counts[~ended])
    return CensoringLaw(np.append(limits, np.inf), shares)


def _support_intervals(rows: Rows) -> tuple[Array, Array, Array]:
    """The intervals that hold mass, in order, and the share of each."""
    thin = narrow(rows)
    seen, wide = rows.take(thin), rows.take(~thin)
    if not seen.exact.all():
        seen = merge(cut(seen, np.union1d(seen.lower, seen.upper)))
    if np.isinf(wide.upper).all():
        shares = product_limit(seen.upper, seen.counts, wide.lower, wide.counts)
        lower, upper = np.append(seen.lower, wide.lower.max(initial=-np.inf)), np.append(seen.upper, np.inf)
    elif np.isinf(wide.lower).all():
        shares = product_limit(-seen.lower[::-1], seen.counts[::-1], -wide.upper, wide.counts)[::-1]
        lower, upper = np.append(-np.inf, seen.lower), np.append(wide.upper.min(), seen.upper)
    else:
        lower, upper, shares = _turnbull(compress(rows, whole=False))
    held = np.isfinite(upper - lower) | (shares > _NO_MASS)
    return lower[held], upper[held], shares[held]


def _turnbull(rows: Rows) -> tuple[Array, Array, Array]:
    """Mass can lie only where the start of a row is followed at once by the end of one (Turnbull, 1976)."""
    ends = np.union1d(rows.lower, rows.upper)
    # End k has rank 2k, and the open stretch after it 2k + 1.
    first = 2 * np.searchsorted(ends, rows.lower) + ~rows.exact
    last = 2 * np.searchsorted(ends, rows.upper)
    starts, stops = np.unique(first), np.unique(last)
    following = stops[np.searchsorted(stops, starts)]
    innermost = np.append(starts[1:] > following[:-1], True)
    starts, stops = starts[innermost], following[innermost]
    covered = np.searchsorted(starts, first), np.searchsorted(stops, last, "right")
    shares = self_consistent(*covered, rows.counts, np.zeros(len(starts)), _TURNBULL_ROUNDS)
    return ends[starts // 2], ends[stops // 2], shares
