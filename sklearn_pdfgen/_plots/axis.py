"""Choosing the range and the scale of an axis of values, so that heavy tails need no tuning."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._typing import Array

_HEAVY = (
    12.0  # The middle 99% over the middle 50%: 3.8 for a normal, 4.8 for an exponential, 9 for a lognormal.
)
_WORTHWHILE = 2.0  # A bent axis is harder to read, so it must shrink that ratio by this factor.
_LEVELS = np.array([0.005, 0.25, 0.75, 0.995])
_REACH = 0.35  # How far beyond the middle 99% a cropped axis may go, as a share of that range.
_MARGIN = 0.04


@dataclass(frozen=True)
class Axis:
    """A range, and matplotlib's name of a scale. "asinh" turns from linear to log at `width` from zero."""

    low: float
    high: float
    scale: str = "linear"
    width: float = 1.0

    def forward(self, x: Array) -> Array:
        if self.scale == "linear":
            return x
        return np.log(x) if self.scale == "log" else np.arcsinh(x / self.width)

    def inverse(self, t: Array) -> Array:
        if self.scale == "linear":
            return t
        return np.exp(t) if self.scale == "log" else np.sinh(t) * self.width

    def stretch(self, x: Array) -> Array:
        """The length in x of a drawn unit."""
        if self.scale == "linear":
            return np.ones_like(x)
        return x if self.scale == "log" else np.hypot(x, self.width)

    def spaced(self, count: int) -> Array:
        """Points that look evenly spaced, from end to end."""
        start, stop = self.forward(np.array([self.low, self.high]))
        return self.inverse(np.linspace(start, stop, count))

    def holds(self, x: Array) -> Array:
        return (self.low <= x) & (x <= self.high)

    @property
    def options(self) -> dict[str, float]:
        return {"linear_width": self.width} if self.scale == "asinh" else {}


def choose_axis(quantile: Callable[[Array], Array], shown: Array, scale: str, crop: bool) -> Axis:
    """An axis for the finite values `shown`, whose bulk has the given quantiles.

    With `crop`, a linear axis leaves out stray values that would squeeze the rest into a corner.
    """
    marks = quantile(_LEVELS)
    low, high, spread = shown.min(), shown.max(), marks[2] - marks[1]
    if scale == "log" and high <= 0:
        raise ValueError("xscale='log' needs positive values, and there are none. Use 'asinh' or 'linear'.")
    positive = scale == "log" or (scale == "auto" and low > 0)
    width = (marks[1] if marks[0] >= 0 else 0) / 2 or spread / 2 or max(-low, high) or 1.0
    axis = Axis(shown[shown > 0].min(), high, "log") if positive else Axis(low, high, "asinh", width)
    if scale == "linear" or (
        scale == "auto" and not _ratio(marks) > max(_HEAVY, _WORTHWHILE * _ratio(axis.forward(marks)))
    ):
        if crop and spread > 0:
            reach = _REACH * (marks[3] - marks[0])
            low = max(low, marks[0] - reach, marks[1] - _HEAVY * spread)
            high = min(high, marks[3] + reach, marks[2] + _HEAVY * spread)
        axis = Axis(low, high)
    ends = axis.forward(np.array([axis.low, axis.high]))
    margin = _MARGIN * (np.ptp(ends) or abs(ends[0]) or 1.0)
    low, high = axis.inverse(ends + np.array([-margin, margin]))
    return Axis(low, high, axis.scale, axis.width)


def _ratio(marks: Array) -> float:
    return float((marks[3] - marks[0]) / (marks[2] - marks[1])) if marks[2] > marks[1] else 1.0
