"""The slopes a and b at the two ends of each cell of a monotone cubic, relative to the cell's secant."""

import numpy as np
from scipy import linalg, special

from .._typing import Array

_STEEPEST = 2.95  # A cubic is monotone for a and b up to 3, where its slope touches zero.
_FLATTEST = 1e-3  # Keeps the density positive on a knot where the CDF rises on both sides.
_LEAST_SECOND = 0.01  # With a second cell this much smaller than the outer one, its cubic is no guide.
_LOG_SECANT_LIMIT = 300.0  # Keeps the spline's equations finite.


def local_slopes(log_secant: Array, edges: Array, joined: Array) -> Array:
    """At each knot, the log of the slope is interpolated between the middles of the cells on either side.

    It is less exact than a spline, but does not ring beside a spike or a gap. Cells are joined only to
    neighbours that have the same value of `joined`.
    """
    widths = np.minimum(np.diff(edges), 1e300)
    step = np.where(joined[:-1] == joined[1:], np.diff(log_secant), 0.0)
    towards_next = step * widths[:-1] / (widths[:-1] + widths[1:])
    b = np.minimum(towards_next, np.log(_STEEPEST) + np.minimum(step, 0))
    return np.exp([np.append(0, b - step), np.append(b, 0)])


def _spline(log_width: Array, secant: Array, smooth: Array, slopes: Array) -> Array:
    """The slopes at the knots of a C2 spline. Knots beside a cell that is not `smooth` keep `slopes`."""
    free = smooth[:-1] & smooth[1:]
    share = np.where(free, special.expit(np.diff(log_width)), 0.0)
    bands = np.zeros((3, len(slopes)))
    bands[0, 2:] = free * (1 - share) / 2
    bands[1] = 1.0
    bands[2, :-2] = share / 2
    target = slopes.copy()
    target[1:-1][free] = 1.5 * (share * secant[:-1] + (1 - share) * secant[1:])[free]
    # At the ends, the "not-a-knot" condition: the two outer cells are one cubic.
    for end, band, second in ((0, (0, 1), share[0]), (-1, (2, -2), 1 - share[-1])):
        if free[end] and second > _LEAST_SECOND:
            bands[band] = 1 / second
            target[end] = (3 - second) * secant[end] + (1 - second) ** 2 / second * secant[-2 if end else 1]
    return linalg.solve_banded((1, 1), bands, target)


def spline_slopes(log_mass: Array, levels: Array, z: Array, joined: Array) -> Array:
    """a and b of each cell, from spline slopes that are filtered as in Hyman (1983) to keep S monotone.

    `z` is the normal quantile of the inner CDF at the edges. Cells that are not `joined` are straight.
    """
    rise = np.diff(levels)
    smooth = joined & (rise > 0)
    log_secant = np.log(rise) - log_mass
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
