"""Checks on what estimators are given."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._typing import Array
from .arrays import refuse_non_numbers


def read_features(estimator: BaseEstimator, X: object, reset: bool, **options: object) -> Array:
    """X as a 2-D float array. `options` go to `validate_data`."""
    refuse_non_numbers(X, "X")
    return validate_data(estimator, X, reset=reset, **{"dtype": np.float64, **options})


@contextmanager
def unchanged_on_failure(estimator: BaseEstimator) -> Iterator[None]:
    """Put the estimator's attributes back if the block raises."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise
