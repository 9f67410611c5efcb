"""Everything that a plot of two features shows, as arrays. Nothing here draws."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._joint.distribution import JointDistribution
from .._typing import Array
from .axis import PlotAxis, choose_axis

_SHARES = np.array([0.99, 0.9, 0.75, 0.5, 0.25])  # Of the mass, inside each contour.
_DRAWS = 20_000  # They place the levels to a few thousandths of the mass.
_SIDE = 150
_MOST_POINTS = 5000  # More would hide the contours.


@dataclass(frozen=True)
class ContourScene:
    """The density on a grid, the levels that enclose given shares of the mass, and the data."""

    x: Array
    y: Array
    density: Array  # Of shape (len(y), len(x))
    levels: Array
    shares: Array
    x_axis: PlotAxis
    y_axis: PlotAxis
    data: Array | None
    sizes: Array | None  # Of the markers, with a mean of one


def contour_scene(
    joint: JointDistribution, X: Array | None, weights: Array | None, scale: str
) -> ContourScene:
    rng = np.random.default_rng(0)  # The same call gives the same picture.
    draws = joint.rvs(size=_DRAWS, random_state=rng)
    masses = [joint.marginal([k]).network.masses.values for k in range(2)]
    # A point mass is a line without area, on which the density is in other units.
    smooth = draws[~(np.isin(draws[:, 0], masses[0]) | np.isin(draws[:, 1], masses[1]))]
    if len(smooth) < _DRAWS / 100:
        raise ValueError(
            "Nearly all of this distribution lies on point masses, so it has no contours. Plot each feature "
            "alone, by naming just one in features=."
        )
    axes, grids = [], []
    for k, column in enumerate(smooth.T):
        shown = np.quantile(column, [0.002, 0.998])
        if X is not None:
            shown = np.r_[shown, X[:, k].min(), X[:, k].max()]
        axis = choose_axis(partial(np.quantile, column), shown, scale, crop=True)
        grid = np.union1d(axis.spaced(_SIDE), np.quantile(column, np.linspace(0.01, 0.99, _SIDE // 2)))
        axes.append(axis)
        grids.append(grid[axis.holds(grid) & ~np.isin(grid, masses[k])])

    def per_drawn_area(rows: Array) -> Array:
        """On a bent axis, this puts the innermost contour where the markers crowd."""
        return joint.pdf(rows) * axes[0].jacobian(rows[:, 0]) * axes[1].jacobian(rows[:, 1])

    density = per_drawn_area(np.column_stack([mesh.ravel() for mesh in np.meshgrid(*grids)]))
    levels, first = np.unique(np.quantile(per_drawn_area(smooth), 1 - _SHARES), return_index=True)
    if X is not None and weights is not None:
        rows = np.flatnonzero(weights > 0)
        rows = rng.choice(rows, _MOST_POINTS, replace=False) if len(rows) > _MOST_POINTS else rows
        X, weights = X[rows], weights[rows] / weights[rows].mean()
    density = density.reshape(len(grids[1]), -1)
    return ContourScene(grids[0], grids[1], density, levels, _SHARES[first], axes[0], axes[1], X, weights)
