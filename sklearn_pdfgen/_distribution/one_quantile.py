"""Quantiles one at a time, as a loop asks for them.

A root costs nearly as much for one level as for 25. So the first level in an octave of tail probability
pays for the Chebyshev nodes of that octave, and later ones are interpolated, to the last digits, by the
barycentric formula (Berrut and Trefethen, 2004). Which panel serves a level depends on that level alone, so
a result never depends on what was asked before.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from .._typing import Array

_POINTS = chebyshev.chebpts2(25)
_NODES = (_POINTS + 1) / 2  # On [0, 1]
_TO_LAST_TERMS = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))[-3:]
_WEIGHTS = (-1.0) ** np.arange(len(_POINTS)) * np.r_[0.5, np.ones(len(_POINTS) - 2), 0.5]
_RELATIVE = 1e-13  # The error allowed, which is a little above the noise of the roots themselves.
_CUTS = (1, 8, 64, 512)  # Into how many panels an octave is cut, until one is smooth enough.
_LEAST_LEVEL = 2.0**-40  # Lower levels are too rare to be worth a panel.


class _Panel(NamedTuple):
    values: Array
    least: float
    greatest: float


class QuantileInterpolant:
    """Interpolates `quantiles`, a monotone function of an array of tail probabilities up to one half."""

    def __init__(self, quantiles: Callable[[Array], Array]) -> None:
        self._quantiles = quantiles
        self._panels: dict[tuple[int, int, int], _Panel | None] = {}

    def __call__(self, p: float) -> float:
        """The quantile; NaN beside a kink or a jump, and on a panel's end, where a jump may lie."""
        if p < _LEAST_LEVEL:
            return math.nan
        mantissa, exponent = math.frexp(p)
        for cuts in _CUTS:
            index, position = divmod((2 * mantissa - 1) * cuts, 1)
            if not 1e-9 < position < 1 - 1e-9:
                break
            key = exponent, cuts, int(index)
            if key not in self._panels:
                self._panels[key] = self._build(np.ldexp(1 + (index + _NODES) / cuts, exponent - 1))
            if panel := self._panels[key]:
                # Rounding has put no node at 1e-300, so this only keeps a level on a node from dividing by 0.
                terms = _WEIGHTS / (position - _NODES + 1e-300)
                offset = float(terms @ panel.values / terms.sum())
                return min(panel.least + max(offset, 0.0), panel.greatest)
        return math.nan

    def _build(self, levels: Array) -> _Panel | None:
        values = self._quantiles(levels)
        least = float(values.min())
        offsets = values - least
        error = np.abs(_TO_LAST_TERMS @ offsets).sum()
        size = np.abs(values).min()
        # Far from zero, a relative error alone would be large beside the spread of the values.
        allowed = _RELATIVE * min(size, 100 * offsets.max()) + 4 * np.spacing(size)
        return _Panel(offsets, least, float(values.max())) if error <= allowed else None
