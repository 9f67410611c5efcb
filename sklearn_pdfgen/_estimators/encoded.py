"""What the estimators ask of a fitted distribution, on encoded rows, for one feature or several."""

import numpy as np

from .._distribution import Distribution
from .._joint.distribution import JointDistribution
from .._joint.tabular import cdf_of_rows, draw_rows, impute
from .._observations.column import Column
from .._typing import Array, Random


def cdf(distribution: Distribution | JointDistribution, rows: Array) -> Array:
    if isinstance(distribution, JointDistribution):
        return cdf_of_rows(distribution, rows)
    return distribution._on_floats().cdf(rows[:, 0])


def draw(distribution: Distribution | JointDistribution, size: int, rng: Random) -> Array:
    """Complete, unrounded rows."""
    if isinstance(distribution, JointDistribution):
        return draw_rows(distribution, size, rng, False)
    return distribution._on_floats().rvs(size, rng)[:, None]


def draw_recorded(
    distribution: Distribution | JointDistribution,
    column: Column | None,
    missing_share: float,
    size: int,
    rng: Random,
) -> Array:
    """Rows on their grids and with gaps. `column` and `missing_share` give those for one feature."""
    if isinstance(distribution, JointDistribution):
        return draw_rows(distribution, size, rng, True)
    rows = draw(distribution, size, rng)
    if column is not None and column.grid is not None:
        # A point mass need not lie on the grid.
        rows = np.where(np.isin(rows, column.mass_values), rows, column.grid.round(rows))
    rows[rng.random(size) < missing_share] = np.nan
    return rows


def fill(
    distribution: Distribution | JointDistribution, column: Column | None, rows: Array, rng: Random | None
) -> Array:
    """Rows that have gaps, filled with means and likeliest levels; with `rng`, with draws as recorded."""
    if isinstance(distribution, JointDistribution):
        return impute(distribution, rows, rng)
    if rng is None:
        return np.full(rows.shape, _typical_value(distribution))
    return draw_recorded(distribution, column, 0.0, len(rows), rng)


@np.errstate(all="ignore")
def _typical_value(distribution: Distribution) -> float:
    """The likeliest level, or the mean; the median where the tails are too heavy for a mean."""
    if distribution.codec.kind == "levels":
        masses = distribution.network.masses
        return float(masses.values[masses.probabilities.argmax()])
    numeric = distribution._on_floats()
    has_mean = all(numeric.network.tail_index(upper) > 1 for upper in (False, True))
    return float(numeric.mean() if has_mean else numeric.median())
