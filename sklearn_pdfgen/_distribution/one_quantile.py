"""Quantiles one at a time, as a loop asks for them.

A root costs nearly as much for one level as for hundreds. So the first level in an octave of tail
probability pays for panels of Chebyshev nodes over that octave, and later ones are interpolated, to the last
digits, by the barycentric formula (Berrut and Trefethen, 2004). Which panel serves a level depends on that
level alone, so a result never depends on what was asked before.
"""

import math
from bisect import bisect
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from .._typing import Array
from .knots import knot_levels
from .network import Network

_POINTS = chebyshev.chebpts2(21)
_TO_LAST_TERMS = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))[-3:]
_WEIGHTS = (-1.0) ** np.arange(len(_POINTS)) * np.r_[0.5, np.ones(len(_POINTS) - 2), 0.5]
_MARGIN = 1e-7  # Of a panel. The nodes keep this far from its ends, where the quantile may jump.
_NODES = _MARGIN + (1 - 2 * _MARGIN) * (_POINTS + 1) / 2
_RELATIVE = 1e-13  # The error allowed, which is a little above the noise of the roots themselves.
_PARTS = 3  # A rough panel is cut into so many,
_MOST_CUTS = 6  # and so often.
_LEAST_LEVEL = 2.0**-40  # Lower levels are too rare to be worth a panel.


class _LevelPanels:
    """Panels of levels in increasing order, whose quantiles are found in one call."""

    def __init__(self, network: Network, upper: bool, left: Array, width: Array) -> None:
        self._network = network
        self._upper = upper
        levels = left[:, None] + width[:, None] * _NODES
        values = network.quantile(levels.ravel(), upper).reshape(levels.shape)
        least = values.min(axis=1)
        self.offsets = values - least[:, None]
        size = np.abs(values).min(axis=1)
        # Far from zero, a relative error alone would be large beside the spread of the values.
        allowed = _RELATIVE * np.minimum(size, 1e4 * self.offsets.max(axis=1)) + 4 * np.spacing(size)
        self.smooth = np.abs(self.offsets @ _TO_LAST_TERMS.T).sum(axis=1) <= allowed
        self.left = left.tolist()
        self.width = width.tolist()
        self.least = least.tolist()

    @cached_property
    def parts(self) -> "_LevelPanels":
        """The parts of all rough panels."""
        left, width = np.array([self.left, self.width])[:, ~self.smooth]
        left = (left[:, None] + np.outer(width, np.arange(_PARTS) / _PARTS)).ravel()
        return _LevelPanels(self._network, self._upper, left, np.repeat(width / _PARTS, _PARTS))


class QuantileInterpolant:
    """The quantiles of one tail of a network. Call it with NumPy's warnings off."""

    def __init__(self, network: Network, upper: bool) -> None:
        self._network = network
        self._upper = upper
        self._octaves: dict[int, _LevelPanels] = {}

    @cached_property
    def _knots(self) -> Array:
        return knot_levels(self._network, self._upper)

    def _octave(self, exponent: int) -> _LevelPanels:
        if exponent not in self._octaves:
            low, high = np.ldexp([0.5, 1.0], exponent)
            edges = np.union1d([low, high], self._knots[(low < self._knots) & (self._knots < high)])
            self._octaves[exponent] = _LevelPanels(self._network, self._upper, edges[:-1], np.diff(edges))
        return self._octaves[exponent]

    def __call__(self, p: float) -> float:
        """The quantile for a tail probability p; NaN where it takes the exact formula."""
        if not _LEAST_LEVEL < p < 0.5:
            return math.nan
        panels = self._octave(math.frexp(p)[1])
        for cuts in range(_MOST_CUTS + 1):
            index = bisect(panels.left, p) - 1
            position = (p - panels.left[index]) / panels.width[index]
            if panels.smooth[index] and _MARGIN < position < 1 - _MARGIN:
                # The least float keeps a level that is right on a node from dividing by zero.
                terms = _WEIGHTS / (position - _NODES + 1e-300)
                return panels.least[index] + max(float(terms / terms.sum() @ panels.offsets[index]), 0.0)
            if panels.smooth[index] or cuts == _MOST_CUTS:
                break
            panels = panels.parts
        return math.nan
