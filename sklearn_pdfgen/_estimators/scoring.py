"""The log-likelihood of rows and of intervals, under the guard that keeps it finite."""

from typing import NamedTuple

import numpy as np

from .._distribution import Discrete, Distribution, Grid, Guard, Network, State, guarded_logpdf
from .._joint.distribution import JointDistribution
from .._joint.tabular import guarded_joint_logpdf
from .._observations.intervals import Intervals
from .._typing import Array
from .._validation.arrays import censored_ends
from .one_feature import Records, nominal_size


class Likelihood(NamedTuple):
    """The log-likelihood of some rows, with what the information criteria need to know of them."""

    total: float  # The weighted sum over the rows
    weight: float  # The sum of the weights
    size: float  # The number of observations that the weights stand for

    @classmethod
    def of_rows(cls, logs: Array, weights: Array | None) -> "Likelihood":
        """Rows that score NaN have nothing in them, and are left out. Relative weights get Kish's size."""
        weights = np.ones(len(logs)) if weights is None else weights
        counted = (weights > 0) & ~np.isnan(logs)
        if not counted.any():
            raise ValueError(
                "There is nothing to score: each row is missing, or has a sample_weight of zero."
            )
        logs, weights = logs[counted], weights[counted]
        weight = float(weights.sum())
        are_counts = (weights == np.rint(weights)).all()
        size = weight if are_counts else 1 / np.sum((weights / weight) ** 2)
        return cls(float(logs @ weights), weight, float(size))

    @property
    def deviance(self) -> float:
        return -2 * self.total * (self.size / self.weight)


def score_rows(distribution: Distribution | JointDistribution, guard: State, rows: Array) -> Array:
    """The log-density of each encoded row; NaN for a row with nothing in it."""
    if isinstance(distribution, JointDistribution):
        return guarded_joint_logpdf(distribution, rows, **guard)
    return guarded_logpdf(distribution._on_floats(), rows[:, 0], **guard)


def score_records(
    distribution: Distribution, guard: State, grid: Grid | None, records: Records
) -> Likelihood:
    records = records.present()
    if records.flags is None:
        logs = score_rows(distribution, guard, records.x[:, None])
    else:
        ends = censored_ends(records.x.astype(float), records.flags)
        network = distribution.network
        # Beyond their cells, the ends are no longer recorded values.
        unrounded = network.inner if isinstance(network, Discrete) else network
        logs = _log_probabilities(
            distribution, unrounded, guard, *(grid.beyond_cells(*ends) if grid else ends)
        )
    return Likelihood.of_rows(logs, records.weights)


def score_intervals(distribution: Distribution, guard: State, intervals: Intervals) -> Likelihood:
    logs = _log_probabilities(distribution, distribution.network, guard, intervals.lower, intervals.upper)
    return Likelihood.of_rows(logs, intervals.counts)._replace(size=nominal_size(intervals))


@np.errstate(all="ignore")
def _log_probabilities(
    distribution: Distribution, network: Network, guard: State, lower: Array, upper: Array
) -> Array:
    """The log-probability of each interval (lower, upper], or the log-density where the ends are equal."""
    result = np.empty(len(lower))
    exact = lower == upper
    result[exact] = score_rows(distribution, guard, lower[exact, None])
    ends = lower[~exact], upper[~exact]
    floor = Guard.of_one(guard["centre"], guard["spread"], guard["bounds"])
    result[~exact] = floor.protect_masses(network.log_mass(*ends), *ends)
    return result
