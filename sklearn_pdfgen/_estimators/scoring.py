"""The log-likelihood of rows and of intervals, under the guard that keeps it finite."""

from typing import NamedTuple

import numpy as np

from .._distribution import Distribution, Guard, State, guarded_logpdf
from .._joint.distribution import JointDistribution
from .._joint.tabular import guarded_joint_logpdf
from .._observations.column import Column
from .._observations.intervals import Intervals
from .._observations.truncation import check_windows, log_chance_seen
from .._typing import Array
from .one_feature import Records, nominal_size, rows_as_given


class Score(NamedTuple):
    """The log-likelihood of some rows, with what the information criteria need to know of them."""

    total: float  # The weighted sum over the rows
    weight: float  # The sum of the weights
    size: float  # The number of observations that the weights stand for

    @classmethod
    def of_rows(cls, logs: Array, weights: Array | None) -> "Score":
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


@np.errstate(all="ignore")
def score_records(distribution: Distribution, guard: State, column: Column | None, records: Records) -> Score:
    """The score of rows that may be censored and truncated."""
    records = records.present()
    if records.flags is None and records.windows is None:
        return Score.of_rows(score_rows(distribution, guard, records.x[:, None]), records.weights)
    lower, upper = records.ends
    if column and column.grid:
        lower, upper = column.grid.beyond_cells(lower, upper)
    logs = _log_likelihoods(distribution, guard, column, lower, upper, records.windows)
    return Score.of_rows(logs, records.weights)


def score_intervals(
    distribution: Distribution,
    guard: State,
    column: Column | None,
    intervals: Intervals,
    windows: Array | None,
) -> Score:
    """The score of `Intervals`, with one window for each of the rows that it was given."""
    lower, upper, counts = rows_as_given(intervals)
    if windows is not None:
        check_windows(lower, upper, windows)
    logs = _log_likelihoods(distribution, guard, column, lower, upper, windows)
    return Score.of_rows(logs, counts)._replace(size=nominal_size(intervals))


@np.errstate(all="ignore")
def _log_likelihoods(
    distribution: Distribution,
    guard: State,
    column: Column | None,
    lower: Array,
    upper: Array,
    windows: Array | None,
) -> Array:
    """The log-probability of each (lower, upper] given its window; the log-density for equal ends."""
    network = distribution.network
    floor = Guard.of_one(guard["centre"], guard["spread"], guard["bounds"])
    exact = lower == upper
    ends = np.array([lower, upper])[:, ~exact]
    if windows is not None:
        ends = ends.clip(*windows[~exact].T)
    logs = np.empty(len(lower))
    logs[exact] = score_rows(distribution, guard, lower[exact, None])
    logs[~exact] = floor.protect_masses(network.log_mass(*ends), *ends)
    if windows is None:
        return logs
    # The guard raises a window as it raises the rows in it, or an impossible row would score infinitely well.
    return logs - floor.protect_masses(log_chance_seen(network, column, lower, upper, windows), *windows.T)
