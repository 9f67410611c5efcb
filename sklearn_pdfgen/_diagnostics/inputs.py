"""The model and the data, as the diagnostics and the plots are given them."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from .._distribution import Distribution
from .._estimators.mixture import MixtureCDFRegressor
from .._observations.intervals import Intervals
from .._typing import Array
from .._validation.arrays import censored_ends, read_censored, read_vector, read_weights, refuse_non_numbers
from .._validation.estimators import read_features

Samples = ArrayLike | Intervals


def check_model(model: object) -> MixtureCDFRegressor:
    """Refuse anything but the estimator, with the way to get at one inside a wrapper."""
    if isinstance(model, MixtureCDFRegressor):
        return model
    cure = ""
    if isinstance(model, Pipeline):
        cure = (
            " A pipeline's last step works in other units than X: pass pipeline[-1] with "
            "pipeline[:-1].transform(X), or fit without the scaler, which the model does not need."
        )
    elif isinstance(model, Distribution):
        cure = " It cannot be fitted anew: pass its model, or use goodness_of_fit(..., refit=False)."
    elif hasattr(model, "best_estimator_"):
        cure = " Pass its best_estimator_."
    raise TypeError(f"model must be a MixtureCDFRegressor; got {type(model).__name__}.{cure}")


def require_what_was_fitted(
    model: object, sample_weight: ArrayLike | None, censored: ArrayLike | None
) -> None:
    """Rows without their weights or their censoring are other data, and would be held against the fit."""
    if getattr(model, "_censored", False) and censored is None:
        raise ValueError("This model was fitted with censored rows, so pass censored= too (zeros for none).")
    if getattr(model, "_weighted", False) and sample_weight is None:
        raise ValueError("This model was fitted with weights, so pass sample_weight= too (ones for none).")


def read_columns(model: object, X: ArrayLike) -> Array:
    """X as a 2-D float array, checked against the features of a fitted model. One feature may be 1-D."""
    refuse_non_numbers(X, "X")
    if np.ndim(X) == 1:
        if (n_features := getattr(model, "n_features_in_", 1)) > 1:
            raise ValueError(f"X is 1-D, but the model has {n_features} features. Pass them all.")
        return read_vector(X, "X")[:, None]
    if hasattr(model, "distribution_"):
        return read_features(model, X, reset=False)
    return read_features(MixtureCDFRegressor(), X, reset=True)


def as_intervals(x: Array, sample_weight: ArrayLike | None, censored: ArrayLike | None) -> Intervals:
    """Every row of one feature, with nothing summarized."""
    flags = read_censored(censored, len(x))
    if not len(x):
        raise ValueError("X is empty. Pass at least one row.")
    lower, upper = (x, x) if flags is None else censored_ends(x, flags)
    return Intervals(lower, upper, read_weights(sample_weight, len(x)))


def read_samples(
    model: object, X: Samples, sample_weight: ArrayLike | None, censored: ArrayLike | None
) -> Intervals:
    """Samples of one feature."""
    several = "This takes one feature, and there are {}. Fit a model to each column, and pass those in turn."
    if (n_features := getattr(model, "n_features_in_", 1)) > 1:
        raise ValueError(several.format(n_features))
    if isinstance(X, Intervals):
        if sample_weight is not None or censored is not None:
            raise ValueError("Intervals carry their own counts and censoring. Pass them alone.")
        return X
    require_what_was_fitted(model, sample_weight, censored)
    columns = read_columns(model, X)
    if columns.shape[1] > 1:
        raise ValueError(several.format(columns.shape[1]))
    return as_intervals(columns[:, 0], sample_weight, censored)
