"""A user's function, called on arrays whatever it accepts, with errors that say where it failed."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array

Function: TypeAlias = Callable[..., ArrayLike]  # Of an array, or of one float


class Integrand:
    """Calls `f` on whole arrays if it can, and else one float at a time.

    `floor` is the least value allowed. Values that are not finite count as zero in the `faded` intervals,
    where the formula overflows after the function has died away.
    """

    def __init__(self, f: Function) -> None:
        self.f = f
        self.takes_arrays = True
        self.floor = -np.inf
        self.faded: list[tuple[float, float]] = []

    def __call__(self, x: Array) -> Array:
        return self.checked(x.ravel(), self.raw(x.ravel())).reshape(x.shape)

    def raw(self, x: Array) -> Array:
        """The values, with NaN or infinity where `f` has none."""
        if self.takes_arrays:
            try:
                y = np.asanyarray(self.f(x.copy()))
                self.takes_arrays = y.shape == x.shape
            except Exception:  # Scalar code fails on arrays in many ways; a real fault recurs below.
                self.takes_arrays = False
        if not self.takes_arrays:
            y = np.array([self._one(value) for value in x.tolist()])
        y = np.where(y.mask, np.nan, y.data) if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
        if y.size != x.size or y.dtype.kind not in "fiubcO":
            raise TypeError(f"f must return one real number for each x; got {y[0]!r}.")
        if y.dtype.kind == "c":
            y = np.where(y.imag == 0, y.real, np.nan)
        return y.astype(float).ravel()

    def _one(self, x: float) -> ArrayLike:
        try:
            return self.f(x)
        except (OverflowError, ZeroDivisionError):
            return np.inf
        except ValueError as error:
            if "domain" not in str(error) and not str(error).startswith("expected a"):
                raise
            return np.nan  # What `math` raises where NumPy gives NaN.

    def checked(self, x: Array, y: Array) -> Array:
        """The raw values y, or an error for the first that is not allowed."""
        for low, high in self.faded:
            y = np.where((low <= x) & (x <= high) & ~np.isfinite(y), 0.0, y)
        if np.isnan(y).any():
            raise ValueError(
                f"f is NaN, or not a real number, at x = {x[np.isnan(y)][0]:.15g}. Narrow the range to where "
                "f is defined; if only this one point is at fault, list it in points."
            )
        if np.isinf(y).any():
            raise ValueError(
                f"f is infinite, or overflows, at x = {x[np.isinf(y)][0]:.15g}, so the integral seems to "
                "diverge. If an integrable pole lies inside the range, list it in points."
            )
        if (y < self.floor).any():
            raise ValueError(
                f"f is negative at x = {x[y.argmin()]:.15g}, where it is {y.min():.6g}, so it is not a "
                "density. Use integrate for a signed function."
            )
        return y if self.floor == -np.inf else np.maximum(y, 0)
