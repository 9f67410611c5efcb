"""Checks on what estimators are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._observations.inputs import read_vector, read_weights, refuse_non_numbers
from .._typing import Array

__all__ = ["read_censored", "read_features", "read_weights", "unchanged_on_failure"]


def read_features(estimator: Any, X: Any, reset: bool, **options: Any) -> Array:
    """X as a 2-D float array. `options` go to `validate_data`."""
    refuse_non_numbers(X, "X")
    return validate_data(estimator, X, reset=reset, **{"dtype": np.float64, **options})


def read_censored(censored: Any, length: int) -> Array | None:
    """0 for an exact row, 1 for a right-censored and -1 for a left-censored one."""
    if censored is None:
        return None
    flags = read_vector(censored, "censored", length)
    if not np.isin(flags, (-1, 0, 1)).all():
        raise ValueError(
            "censored must be 0 or False (exact), 1 or True (the true value is above X) or -1 (below X); "
            f"got {flags[~np.isin(flags, (-1, 0, 1))][0]:g}."
        )
    return flags


@contextmanager
def unchanged_on_failure(estimator: Any) -> Iterator[None]:
    """Put the estimator's attributes back if the block raises."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise
