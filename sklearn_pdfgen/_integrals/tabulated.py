"""Local neurons for a table of values, exact or noisy.

Neighbouring panels share their weights so that the fitted integrand is a spline. The candidates are
least-squares splines with ever more knots, then splines through every row. Each is fitted to part of the
rows and judged on the rest. A full grid with parameters gets that choice along each of its axes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import interpolate, sparse

from .._typing import Array
from .panels import NEURONS, NODES, Panels, fit_heights

_FOLDS = 3
_LONG = 5000  # With more rows than this, one fold is evidence enough.
_MAX_KNOTS = 4096
_EXACT = 1e-14  # An error this small, relative to the integral of |y|, ends the search.
# Smoothing must win by this factor, or it would blur lines one row wide. On white noise it wins by 1.2.
_MARGIN = 1.08
_MAX_AXES = 4  # Predicting on a grid costs up to ten times more for each axis.
_CHUNK = 2**13


def _smooth(x: Array, y: Array, pieces: int, degree: int) -> Any:
    inner = x[np.linspace(0, len(x) - 1, pieces + 1).round().astype(int)[1:-1]]
    knots = np.r_[[x[0]] * (degree + 1), inner, [x[-1]] * (degree + 1)]
    # `make_lsq_spline` can take time in proportion to rows times knots.
    basis = interpolate.BSpline.design_matrix(x, knots, degree)
    solve = sparse.linalg.splu(sparse.csc_matrix(basis.T @ basis)).solve
    weights = solve(basis.T @ y)
    weights += solve(basis.T @ (y - basis @ weights))  # Wins back the digits that the normal equations lose.
    return interpolate.BSpline(knots, weights, degree)


def _candidates(count: int, alone: bool) -> Iterator[tuple[Callable[[Array, Array], Any], float]]:
    """Ways to fit at least `count` rows, smallest first, each with its handicap."""
    sizes = [(1, 1), *((2**k, degree) for k in range(_MAX_KNOTS.bit_length()) for degree in (3, 7))]
    for pieces, degree in sizes:
        if 3 * pieces + degree <= count:
            yield partial(_smooth, pieces=pieces, degree=degree), _MARGIN
    if alone:  # It is not linear in y, as the axes of a grid must be.
        yield interpolate.PchipInterpolator, 1.0
    for degree in (1, 3, 5, 7, 9):
        if degree < count:
            yield partial(interpolate.make_interp_spline, k=degree), 1.0


def _choose(x: Array, y: Array) -> Any:
    """The spline whose integral promises to be best. y may have a column for each line of a grid."""
    spacing, rows = np.gradient(x), np.arange(len(x))
    folds = [rows[1 + k : -1 : _FOLDS] for k in range(min(1 if len(x) > _LONG else _FOLDS, len(x) - 2))]
    ranked = []
    for make, handicap in _candidates(len(x) - len(folds[0]), y.ndim == 1) if folds else ():
        try:
            splines = [make(np.delete(x, held), np.delete(y, held, axis=0)) for held in folds]
        except (np.linalg.LinAlgError, RuntimeError):  # Rows too close together for this degree.
            continue
        error = sum(np.sum(spacing[k] @ np.abs(s(x[k]) - y[k])) for s, k in zip(splines, folds, strict=True))
        if np.isfinite(error):
            ranked.append((handicap * error, make))
        if error <= _EXACT * np.sum(spacing @ np.abs(y)):
            break
    # Held-out rows say nothing of a wide gap, where a high degree can swing far.
    middles, slack = x[:-1] + np.diff(x) / 2, np.ptp(y) / 2 + _EXACT
    for _, make in sorted(ranked, key=lambda entry: entry[0]):
        spline = make(x, y)
        between = spline(middles)
        if y.min() - slack <= between.min() and between.max() <= y.max() + slack:
            return spline
    return interpolate.make_interp_spline(x, y, k=1)


def constant(x: float, y: float) -> Panels:
    """The panel for a single row."""
    width = max(abs(x), 1.0)
    return Panels(np.array([x, x + width]), np.full((1, NEURONS), y * width / NEURONS), np.empty((0, 4)))


def _power_of_two(size: float) -> float:
    """A unit near `size` by which division is exact, so that knots stay on the rows."""
    return 2.0 ** (np.frexp(size)[1] - 1)


def fit_table(x: Array, y: Array) -> Panels:
    """Panels for rows in any order; those with the same x are averaged. Call with NumPy's warnings off."""
    x, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    y = np.bincount(index, y) / counts
    if len(x) == 1:
        return constant(x[0], y[0])
    unit, height = _power_of_two(x[-1] - x[0]), _power_of_two(np.abs(y).max())
    spline = _choose(x / unit, y / height)
    edges = np.unique(spline.t if isinstance(spline, interpolate.BSpline) else spline.x)
    left, width = edges[:-1, None], np.diff(edges)[:, None]
    weights = np.empty((len(left), NEURONS))
    for start in range(0, len(left), _CHUNK):
        rows = slice(start, start + _CHUNK)
        nodes = left[rows] + width[rows] * NODES
        weights[rows] = fit_heights((nodes - left[rows]) / width[rows], spline(nodes))[0]
    return Panels(edges * unit, weights * (width * unit / NEURONS) * height, np.empty((0, 4)))


def fit_grid(X: Array, y: Array) -> tuple[list[Array], Array, list[int]] | None:
    """The knots, weights and degrees of a product of splines that integrates y; None unless X is a grid."""
    axes, index = zip(*(np.unique(column, return_inverse=True) for column in X.T), strict=True)
    shape = [len(axis) for axis in axes]
    if len(shape) > _MAX_AXES or min(shape) < 2 or np.prod(shape, dtype=float) > len(y):
        return None
    cell = np.ravel_multi_index(index, shape)
    counts = np.bincount(cell, minlength=np.prod(shape))
    if not counts.all():
        return None
    height, knots, degrees = _power_of_two(np.abs(y).max()), [], []
    weights = (np.bincount(cell, y / height) / counts).reshape(shape)
    for number, axis in enumerate(axes):
        unit = _power_of_two(axis[-1] - axis[0])
        spline = _choose(axis / unit, weights.reshape(len(axis), -1))
        if number == 0:
            spline, height = spline.antiderivative(), height * unit
        knots.append(spline.t * unit)
        degrees.append(spline.k)
        # The finished axis goes last, so that after a full turn all are back in order.
        weights = spline.c[: len(spline.t) - spline.k - 1].T.reshape(*weights.shape[1:], -1)
    return knots, weights * height, degrees
