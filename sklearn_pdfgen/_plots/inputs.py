"""Reading the arguments of `DistributionDisplay.from_estimator`."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._diagnostics import inputs
from .._diagnostics.inputs import Samples
from .._distribution import Distribution
from .._estimators.mixture import MixtureCDFRegressor
from .._joint.distribution import JointDistribution, by_name
from .._observations.intervals import Intervals
from .._typing import Array
from .._validation.arrays import read_vector, read_weights
from .._validation.parameters import check_number
from .observed import DataCurve
from .scenes import Points

Model = MixtureCDFRegressor | Distribution | JointDistribution
Features = int | str | Sequence[int | str] | None

_TAILS = ("cdf", "sf", "ppf")
BANDS = {"pdf": ("pdf",), "cdf": _TAILS, "sf": _TAILS, "qq": ("ppf",), "contour": ()}  # What each kind draws
_MAX_BINS = 10_000


def read_model(
    model: Model, X: Samples | None, features: Features
) -> tuple[Distribution | JointDistribution, list[str], list[int]]:
    """The distribution of the chosen features, their names, and their places."""
    if not isinstance(model, Distribution | JointDistribution):
        check_is_fitted(inputs.check_model(model))
    distribution = model.distribution_ if isinstance(model, MixtureCDFRegressor) else model
    count = _count_features(model)
    known = getattr(model, "feature_names_in_", getattr(X, "columns", [getattr(X, "name", None)]))
    if isinstance(model, JointDistribution) and all(isinstance(name, str) for name in model.features):
        known = model.features
    names = ["x"] if count == 1 else [f"x{k}" for k in range(count)]
    if len(known) == count and all(isinstance(name, str) for name in known):
        names = list(known)
    chosen = range(count) if features is None else np.atleast_1d(np.array(features, dtype=object))
    columns = [names.index(k) if isinstance(k, str) and k in names else k for k in chosen]
    valid = all(isinstance(k, Integral) and 0 <= int(k) < count for k in columns)
    if not (valid and len(set(columns)) == len(columns) in (1, 2)):
        raise ValueError(
            f"A plot shows one or two features, so features must name that many of {names}, or give their "
            f"positions; got {features!r}."
        )
    if isinstance(distribution, JointDistribution):
        distribution = distribution.marginal(columns)
    return distribution, [names[k] for k in columns], columns


def _count_features(model: Model) -> int:
    return len(model.features) if hasattr(model, "features") else getattr(model, "n_features_in_", 1)


def match_kind(kind: str, n_features: int) -> str:
    if n_features == 2 and kind not in ("pdf", "contour"):
        raise ValueError(f"kind={kind!r} shows one feature. Choose it with features=.")
    if n_features == 1 and kind == "contour":
        raise ValueError("kind='contour' shows two features, and there is one. Use kind='pdf'.")
    return "contour" if n_features == 2 else kind


def check_band(band: Bunch | None, kind: str) -> None:
    if band is None:
        return
    if not all(hasattr(band, name) for name in ("at", "low", "high", "estimate", "method", "level")):
        raise TypeError(f"band must be a result of confidence_band; got {type(band).__name__}.")
    if band.method not in BANDS[kind]:
        suited = " or ".join(f"a band of method={method!r}" for method in BANDS[kind]) or "no band"
        raise ValueError(f"kind={kind!r} draws {suited}; got one of method={band.method!r}.")


def read_bins(bins: ArrayLike | None) -> int | Array | None:
    if bins is None or np.ndim(bins) == 0:
        return None if bins is None else check_number(bins, "bins, unless edges,", 1, _MAX_BINS, whole=True)
    edges = read_vector(bins, "bins")
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("bins must be a number of bars, or two or more increasing edges.")
    return edges


def read_rows(
    model: Model, X: Samples | None, weights: ArrayLike | None, censored: ArrayLike | None, columns: list[int]
) -> tuple[Array | None, Array | None]:
    """The chosen columns of samples of several features, and the weights."""
    if X is None:
        return None, None
    if censored is not None or isinstance(X, Intervals):
        raise ValueError("censored and Intervals apply to one feature; this model has several.")
    if getattr(model, "target_", "samples") != "samples":
        raise ValueError("A table of several features cannot be drawn beside the fit. Leave X and y out.")
    inputs.require_what_was_fitted(model, weights, None)
    X = inputs.read_columns(model, by_name(X, model.features) if isinstance(model, JointDistribution) else X)
    if X.shape[1] != _count_features(model):
        raise ValueError(f"X has {X.shape[1]} features, but the distribution has {_count_features(model)}.")
    return X[:, columns], read_weights(weights, len(X))


def read_data(
    model: Model,
    X: Samples | None,
    y: ArrayLike | None,
    weights: ArrayLike | None,
    censored: ArrayLike | None,
    column: int,
) -> tuple[DataCurve | None, Points | None]:
    """The data of one feature; and for a density table, its rows in the scale of the fit."""
    if X is None:
        return None, None
    target = getattr(model, "target_", "samples" if y is None else "cdf")
    step = float(np.broadcast_to(getattr(model, "resolution_", 0.0), _count_features(model))[column])
    if _count_features(model) > 1:
        rows, weights = read_rows(model, X, weights, censored, [column])
        return DataCurve.of_samples(inputs.as_intervals(np.asarray(rows)[:, 0], weights, None), step), None
    if target == "samples" or isinstance(X, Intervals):
        return DataCurve.of_samples(inputs.read_samples(model, X, weights, censored), step), None
    if y is None:
        raise ValueError(
            "This model was fitted to a table, so pass its y with X. To draw samples beside it, pass "
            "model.distribution_ in its place."
        )
    if censored is not None:
        raise ValueError("censored applies to samples of one feature, not to a table.")
    x = read_vector(inputs.read_columns(model, X), "X")
    y, weights = read_vector(y, "y", len(x)), read_weights(weights, len(x))
    table = DataCurve.of_table(*(values[weights > 0] for values in (x, y, weights)))
    if target == "cdf" or not isinstance(model, MixtureCDFRegressor):
        return table, None
    # Densities fix the CDF only up to the mass before the first row, which is taken from the fit.
    density = table.cdf / model._table_scale
    areas = np.diff(table.x) * (density[1:] + density[:-1]) / 2
    cdf = model.distribution_.cdf(table.x[0]) + np.append(0, np.cumsum(areas))
    return DataCurve(table.x, cdf, edges=table.x), (table.x, density)
