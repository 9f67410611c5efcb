"""The log-likelihood of censored rows and of intervals."""

import numpy as np

from .._distribution import Distribution, Guard, State, guarded_logpdf
from .._typing import Array


@np.errstate(all="ignore")
def log_probabilities(distribution: Distribution, guard: State, lower: Array, upper: Array) -> Array:
    """The log-probability of each interval (lower, upper], or the log-density where the ends are equal."""
    result = np.empty(len(lower))
    exact = lower == upper
    result[exact] = guarded_logpdf(distribution, lower[exact], **guard)
    ends = lower[~exact], upper[~exact]
    floor = Guard.of_one(guard["centre"], guard["spread"], guard["bounds"])
    result[~exact] = floor.protect_masses(distribution.network.log_mass(*ends), *ends)
    return result
