"""A network bent so that it passes through the rows of an exact table.

The CDF is S(u), with u the inner CDF and S a monotone cubic spline. The rows cut the line into cells. In
a cell over which the table rises by `rise`, let s be the share of the cell's inner mass that lies below x:

    F(x) = F(left end) + rise * H(s),    H(0) = 0, H(1) = 1, H'(0) = a, H'(1) = b.

Cells are found by x, and shares come from logs of the smaller tail, so u may tie or round to 0 or 1.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, special

from .._activations import ACTIVATIONS
from .._numerics.roots import find_root
from .._typing import Array
from .layer import Layer
from .network import Component, Network
from .neuron import Neuron
from .stack import probit

_STEEPEST = 2.95  # H is monotone for a and b up to 3, where its slope touches zero.
_FLATTEST = 1e-3  # Keeps the density positive on a row where the table rises on both sides.
_LEAST_SECOND = 0.01  # With a second cell this much smaller than the outer one, its cubic is no guide.
_LOG_UNRESOLVED = np.log(1e-7)  # With less of its tail's mass, a cell's shares are mostly rounding.
_LOG_TOO_FAR = -1e4  # A tail this far out falls like a cliff, and its logarithm has too few digits left.
_LOG_SECANT_LIMIT = 300.0  # Keeps the spline's equations finite.


def _secant(s: Array, a: Array, b: Array) -> Array:
    """H(s) / s, which keeps its digits as s nears zero."""
    return a * (1 - s) ** 2 + s * (3 - 2 * s - b * (1 - s))


def _slope(s: Array, a: Array, b: Array) -> Array:
    """H'(s)."""
    return a * (1 - s) ** 2 + 2 * (3 - a - b) * s * (1 - s) + b * s * s


def _spline(log_width: Array, secant: Array, smooth: Array, slopes: Array) -> Array:
    """The slopes at the knots of a C2 spline. Knots beside a cell that is not `smooth` keep `slopes`."""
    free = smooth[:-1] & smooth[1:]
    share = np.where(free, special.expit(np.diff(log_width)), 0.0)
    bands, target = np.zeros((3, len(slopes))), slopes.copy()
    bands[0, 2:], bands[1], bands[2, :-2] = free * (1 - share) / 2, 1.0, share / 2
    target[1:-1][free] = 1.5 * (share * secant[:-1] + (1 - share) * secant[1:])[free]
    # At the ends, the "not-a-knot" condition: the two outer cells are one cubic.
    for end, band, second in ((0, (0, 1), share[0]), (-1, (2, -2), 1 - share[-1])):
        if free[end] and second > _LEAST_SECOND:
            bands[band] = 1 / second
            target[end] = (3 - second) * secant[end] + (1 - second) ** 2 / second * secant[-2 if end else 1]
    return linalg.solve_banded((1, 1), bands, target)


def _end_slopes(log_mass: Array, levels: Array, z: Array, joined: Array) -> Array:
    """a and b of each cell, from spline slopes that are filtered as Hyman does to keep S monotone.

    `z` is the normal quantile of the inner CDF at the edges. Cells that are not `joined` are straight.
    """
    rise = np.diff(levels)
    smooth, log_secant = joined & (rise > 0), np.log(rise) - log_mass
    secant = np.where(rise > 0, np.exp(np.clip(log_secant, -_LOG_SECANT_LIMIT, _LOG_SECANT_LIMIT)), 0.0)
    limits = np.where(joined | (rise == 0), secant, np.nan)
    least = np.nan_to_num(np.fmin(np.append(np.nan, limits), np.append(limits, np.nan)))
    slopes = _spline(log_mass, secant, smooth, least) if len(rise) > 2 else least.copy()
    if len(rise) > 4 and smooth.all() and np.isinf(z[[0, -1]]).all():
        # Tails of unlike weight make S a power near 0 and 1, but nearly straight between normal quantiles.
        z, bent = z[1:-1], special.ndtri(levels[1:-1])
        steps = np.diff(bent) / np.diff(z)
        in_quantiles = _spline(np.log(np.diff(z)), steps, smooth[1:-1], np.r_[steps[0], steps])
        slopes[1:-1] = in_quantiles * np.exp(np.minimum((z * z - bent * bent) / 2, _LOG_SECANT_LIMIT))
    slopes = np.clip(slopes, _FLATTEST * least, _STEEPEST * least)
    return np.where(smooth, np.array([slopes[:-1], slopes[1:]]) / secant, 1.0)


class Calibrated(Network):
    """`inner`, made to pass through the rows (x, cdf). x strictly increases, and cdf never falls.

    The support ends at a row of exactly 0 or 1. Otherwise the inner tail carries on, rescaled.
    """

    kind = "calibrated"

    def __init__(self, inner: Network, x: Array, cdf: Array) -> None:
        self.inner, self.x, self.cdf = inner, np.array(x, dtype=float), np.array(cdf, dtype=float)
        edges, levels = np.r_[-np.inf, self.x, np.inf], np.r_[0.0, np.clip(self.cdf, 0, 1), 1.0]
        kept = slice(np.flatnonzero(levels == 0)[-1], np.flatnonzero(levels == 1)[0] + 1)
        self._edges, self._levels = edges[kept], levels[kept]
        self._rise = np.diff(self._levels)
        left, right = self._edges[:-1], self._edges[1:]
        # Where the table rises and `inner` has no mass to bend, a wide logistic stands in for it.
        scale = (self.x[-1] - self.x[0]) / 8 or abs(self.x[0]) or 1.0
        self._spare = Layer([1.0], [Neuron(ACTIVATIONS["logistic"], self.x[0] / 2 + self.x[-1] / 2, scale)])
        with np.errstate(all="ignore"):
            mass = inner.log_mass(left, right)
            tail = np.minimum(inner.tail(right, log=True), inner.tail(left, upper=True, log=True))
            self._joined = (mass - tail > _LOG_UNRESOLVED) & (tail > _LOG_TOO_FAR)
            self._log_mass = np.where(self._joined, mass, self._spare.log_mass(left, right))
            self._slopes = _end_slopes(self._log_mass, self._levels, probit(inner, self._edges), self._joined)
            # Far out in an open cell, the inner tail is only rescaled.
            self._slopes[np.isinf([left, right])] = 1.0

    @property
    def support(self) -> tuple[float, float]:
        low, high = self.inner.support
        return (
            float(max(self._edges[0], low if self._joined[0] else -np.inf)),
            float(min(self._edges[-1], high if self._joined[-1] else np.inf)),
        )

    def _cell(self, x: Array) -> Array:
        return np.searchsorted(self._edges[1:-1], x, side="right")

    def _bases(self, cell: Array) -> Iterator[tuple[Network, Array]]:
        """Each network that some of these cells follow, with their rows."""
        joined = self._joined[cell]
        return ((base, rows) for base, rows in ((self.inner, joined), (self._spare, ~joined)) if rows.any())

    def _log_share(self, x: Array, cell: Array, upper: bool) -> Array:
        """log s, or log(1 - s)."""
        x, mass = np.clip(x, self._edges[0], self._edges[-1]), np.empty(len(x))
        for base, rows in self._bases(cell):
            edge = self._edges[cell[rows] + upper]
            mass[rows] = base.log_mass(x[rows], edge) if upper else base.log_mass(edge, x[rows])
        return np.minimum(mass - self._log_mass[cell], 0)

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        cell = self._cell(x)
        log_s = self._log_share(x, cell, upper)
        s, (a, b) = np.exp(log_s), self._slopes[:: -1 if upper else 1, cell]
        per_share = self._rise[cell] * _secant(s, a, b)
        ends = self._levels[cell], self._levels[cell + 1]
        start, stop = (1 - ends[1], 1 - ends[0]) if upper else ends
        result = np.where(s < 1, np.minimum(start + s * per_share, stop), stop)
        return np.where((start > 0) | (s == 1), np.log(result), log_s + np.log(per_share)) if log else result

    def logpdf(self, x: Array) -> Array:
        cell, result = self._cell(x), np.empty(len(x))
        s, (a, b) = np.exp(self._log_share(x, cell, False)), self._slopes[:, cell]
        slope = _slope(s, a, b)
        for base, rows in self._bases(cell):
            result[rows] = base.logpdf(x[rows])
        result += np.log(self._rise[cell]) + np.log(slope) - self._log_mass[cell]
        inside = (self._edges[0] <= x) & (x <= self._edges[-1]) & (self._rise[cell] > 0)
        return np.where(inside, result, -np.inf)

    def quantile(self, p: Array, upper: bool = False) -> Array:
        sign, levels = (-1, self._levels - 1) if upper else (1, self._levels)
        cell = np.searchsorted(levels[1:-1], sign * p)
        result, far = self._edges[cell + 1], p > 0.5
        for side, chosen in ((upper, ~far), (not upper, far)):
            if (rows := chosen & (sign * p != levels[cell + 1])).any():
                result[rows] = self._tail_quantile(np.minimum(p, 1 - p)[rows], cell[rows], side)
        return result

    def _tail_quantile(self, p: Array, cell: Array, upper: bool) -> Array:
        a, b = self._slopes[:: -1 if upper else 1, cell]
        target = (p - (1 - self._levels[cell + 1] if upper else self._levels[cell])) / self._rise[cell]

        def residual(s: Array, rows: Array) -> tuple[Array, Array]:
            return s * _secant(s, a[rows], b[rows]) - target[rows], _slope(s, a[rows], b[rows])

        s, x = find_root(residual, np.zeros(len(p)), np.ones(len(p)), target / a, tol=1e-15), np.empty(len(p))
        for base, rows in self._bases(cell):
            x[rows] = base.advance(
                self._edges[cell[rows] + upper], np.log(s[rows]) + self._log_mass[cell[rows]], upper
            )
        # That start is nearly always the answer; it loses digits where the cell holds little of its tail.
        low, high = np.clip(self._edges[[cell, cell + 1]], *self.support)
        return self.solve(np.log(p), upper, low, high, np.clip(x, low, high))

    def walls(self) -> list[float]:
        return [*super().walls(), *self.inner.walls()]

    def landmarks(self) -> Array:
        return np.concatenate([self.x, self.inner.landmarks(), self._spare.landmarks()])

    def components(self) -> list[Component]:
        return self.inner.components()

    def notes(self) -> list[str]:
        return [*self.inner.notes(), f"calibrated to pass through the {len(self.x)} rows of a table"]
