"""The standard normal distribution inside a cell (lower, upper].

With P the cell's probability and phi the density, the mean is (phi(lower) - phi(upper)) / P, and the mean
square is 1 + (lower phi(lower) - upper phi(upper)) / P.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._numerics.normal_mixtures import LOG_ROOT_TWO_PI
from .._typing import Array

_NARROW = 1e-3  # The density is flat over a narrower cell, where the exact formulas would only cancel.
_DEEP = 30.0  # Beyond this many deviations they cancel too, and the tail is as good as exponential.
_ENDLESS = 1e100  # Stands for infinity; its square is still a float.


class CellMoments(NamedTuple):
    log_mass: Array
    mean: Array
    variance: Array

    @property
    def entropy(self) -> Array:
        return self.log_mass + (self.variance + self.mean**2) / 2 + LOG_ROOT_TWO_PI


def cell_moments(lower: Array, upper: Array) -> CellMoments:
    """The probability of each cell, and the moments within it. Call with NumPy's warnings off."""
    # Mirrored into the lower half, where the CDF keeps its digits.
    mirrored = lower > -upper
    near = np.minimum(np.minimum(upper, -lower), _ENDLESS)
    far = np.maximum(np.minimum(lower, -upper), -_ENDLESS)
    mass = special.ndtr(near) - special.ndtr(far)
    log_mass = np.log(mass)
    mass *= np.exp(LOG_ROOT_TWO_PI)
    at_near = np.exp(-0.5 * np.minimum(near**2, 1400)) / mass
    at_far = np.exp(-0.5 * np.minimum(far**2, 1400)) / mass * (far > -2 * _DEEP)
    mean = at_far - at_near
    variance = 1 + far * at_far - near * at_near - mean**2

    width = near - far
    if (deep := near < -_DEEP).any():
        log_tail = special.log_ndtr(near[deep])
        log_mass[deep] = log_tail + np.log(-np.expm1(special.log_ndtr(far[deep]) - log_tail))
        mean[deep] = near[deep] - np.minimum(-1 / near[deep], width[deep] / 2)
        variance[deep] = np.minimum(near[deep] ** -2.0, width[deep] ** 2 / 12)
    if (flat := width < _NARROW).any():
        mean[flat] = near[flat] - width[flat] / 2
        log_mass[flat] = np.log(width[flat]) - mean[flat] ** 2 / 2 - LOG_ROOT_TWO_PI
        variance[flat] = width[flat] ** 2 / 12
    return CellMoments(log_mass, np.where(mirrored, -mean, mean), variance.clip(0, 1))
