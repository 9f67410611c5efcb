"""The evenly spaced values that counts and rounded numbers can take."""

from typing import NamedTuple

import numpy as np

from .._typing import Array

ON_GRID = 1e-3  # Of a step. Scaling and single precision move a value off its grid by less than this.


class Grid(NamedTuple):
    """The values ``origin + k * step``, from `lowest` up. Each stands for the cell of one step around it.

    The cell of `lowest` also takes in all that lies below it.
    """

    step: float
    origin: float = 0.0
    lowest: float = -np.inf

    def position(self, x: Array) -> Array:
        """The k of each x, with its fraction."""
        return (x - self.origin) / self.step

    def value(self, k: Array) -> Array:
        # Dividing gives the float that a user would type: 3 / 10 is 0.3, and 3 * 0.1 is not.
        per_unit = 1 / self.step
        return self.origin + (k / per_unit if per_unit.is_integer() else k * self.step)

    def recorded(self, k: Array, known: Array) -> Array:
        """`value`, but to the last digit where it is one of the ordered `known` values, as a price is."""
        result = self.value(k) + 0.0
        if self.tolerance and len(known):
            cells = self.nearest(known)
            index = np.searchsorted(cells[:-1], k)
            result = np.where(cells[index] == k, known[index], result)
        return result

    @property
    def first(self) -> float:
        """The k of `lowest`."""
        return float(np.rint((self.lowest - self.origin) / self.step))

    @property
    def tolerance(self) -> float:
        """How far from a value, in steps, x still counts as that value. Whole numbers are exact."""
        return 0.0 if float(self.step).is_integer() and float(self.origin).is_integer() else ON_GRID

    def nearest(self, x: Array) -> Array:
        """The k of the cell that holds each x."""
        return np.maximum(np.rint(self.position(x)), self.first)

    def floor(self, x: Array) -> Array:
        """The k of the greatest value at or below each x, which may be under `first`."""
        k = np.rint(self.position(x))
        return k - (x < self.value(k) - self.tolerance * self.step)

    def ceil(self, x: Array) -> Array:
        """The k of the least value at or above each x."""
        return -self._replace(origin=-self.origin).floor(-x)

    @np.errstate(invalid="ignore")
    def holds(self, x: Array) -> Array:
        """Which x are values of the grid."""
        return np.abs(x - self.value(self.nearest(x))) <= self.tolerance * self.step

    def edge(self, k: Array) -> Array:
        """The upper end of each cell k."""
        return np.where(k < self.first, -np.inf, self.value(k + 0.5))

    def round(self, x: Array) -> Array:
        """The value that each x would be recorded as."""
        return self.value(self.nearest(x))

    def cell(self, x: Array) -> tuple[Array, Array]:
        """The ends (lower, upper] of the cell that holds each x."""
        k = self.nearest(x)
        return self.edge(k - 1), self.edge(k)

    def beyond_cells(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Rows as Kaplan and Meier read them: one censored at a value lies beyond its whole cell."""
        above = np.isinf(upper) & self.holds(lower)
        below = np.isinf(lower) & self.holds(upper) & (upper > self.lowest)
        return np.where(above, self.cell(lower)[1], lower), np.where(below, self.cell(upper)[0], upper)
