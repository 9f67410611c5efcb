"""The log-likelihood of censored rows and of intervals."""

from collections.abc import Callable

import numpy as np

from .._distribution import Distribution
from .._typing import Array

_LOG_GUARD = np.log(1e-13)  # As for densities: one impossible row must not spoil every score in a grid.


def log_probabilities(
    distribution: Distribution, logpdf: Callable[[Array], Array], lower: Array, upper: Array
) -> Array:
    """The log-probability of each interval (lower, upper], or the log-density where the ends are equal."""
    result, exact = np.empty(len(lower)), lower == upper
    result[exact] = logpdf(lower[exact])
    with np.errstate(all="ignore"):
        result[~exact] = np.fmax(distribution.network.log_mass(lower[~exact], upper[~exact]), _LOG_GUARD)
    return result
