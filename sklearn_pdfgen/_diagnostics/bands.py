"""`confidence_band`."""

import math
from operator import methodcaller

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from .._estimators.mixture import MixtureCDFRegressor
from .._typing import Array, Seed
from .._validation.arrays import read_vector, refuse_non_numbers
from .._validation.parameters import check_number, check_option
from .bootstrap import MAX_RESAMPLES, Bootstrap
from .inputs import Samples

_MAX_VALUES = 50_000_000  # Points times resamples, which are all held at once.


def confidence_band(
    model: MixtureCDFRegressor,
    X: Samples,
    at: ArrayLike,
    *,
    method: str = "cdf",
    level: float = 0.9,
    sample_weight: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    n_resamples: int = 199,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> Bunch:
    """Pointwise confidence limits for the CDF, the density or the quantiles of one feature.

    Data sets are drawn from the fit, recorded as X was (rounded, weighted, censored or binned), and each
    fitted anew, with the search for whatever is left at "auto". The limits are percentiles of those fits.
    They show sampling error, not the error of a family that does not suit the data: see `goodness_of_fit`.

    Parameters
    ----------
    model : MixtureCDFRegressor
        Fitted to X, or not yet fitted. It is not changed.
    X : array-like of shape (n_samples, 1) or (n_samples,), or Intervals
        The samples. Intervals may be a histogram, a summary, or exact and censored values.
    at : float, or array-like of shape (n_points,) or (n_points, 1)
        The values of x; for "ppf", probabilities strictly between 0 and 1.
    method : {"cdf", "sf", "pdf", "ppf"}, default="cdf"
        The method of ``distribution_`` to put limits on.
    level : float, default=0.9
        The chance that the limits at any one point hold the truth there.
    sample_weight, censored : array-like of shape (n_samples,), optional
        As in `MixtureCDFRegressor.fit`, and required if the model was fitted with them.
    n_resamples : int, default=199
        The number of data sets drawn; at least ``2 / (1 - level) - 1``.
    n_jobs : int, optional
        The number of joblib workers. The result does not depend on it.
    random_state : int, RandomState or Generator, optional
        Seeds the draws.
    verbose : int, default=0
        Above zero, joblib reports progress.

    Returns
    -------
    sklearn.utils.Bunch
        ``low``, ``high`` and the model's own ``estimate``, each of shape (n_points,), or a float if `at` is;
        and ``at``, ``method`` and ``level``. `DistributionDisplay` draws it.

    See Also
    --------
    goodness_of_fit : Tests the model with the same parametric bootstrap.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pdfgen import MixtureCDFRegressor, confidence_band
    >>> X = np.random.default_rng(0).exponential(2, (200, 1))
    >>> model = MixtureCDFRegressor("exponential", 1).fit(X)
    >>> band = confidence_band(model, X, [0.5, 0.99], method="ppf", random_state=0)
    >>> (band.low < band.estimate).all() and (band.estimate < band.high).all()
    np.True_
    """
    check_option(method, "method", "cdf", "sf", "pdf", "ppf")
    level = check_number(level, "level, such as 0.9,", 1e-3, 0.9999)
    fewest = math.ceil(2 / (1 - level) - 1 - 1e-6)
    n_resamples = check_number(n_resamples, f"n_resamples, at level {level:g},", fewest, MAX_RESAMPLES, True)
    points = _read_points(at, method, n_resamples)
    bootstrap = Bootstrap.refitting(model, X, sample_weight, censored)
    measure = methodcaller(method, points)
    curves = np.sort(
        bootstrap.run(lambda fit, _: measure(fit), n_resamples, n_jobs, random_state, verbose), axis=0
    )
    # The k-th of B values has k / (B + 1) below it on average. Interpolation would fail at a pole.
    rank = max(round((1 - level) / 2 * (n_resamples + 1)), 1)
    estimate = measure(bootstrap.distribution)
    low, high = np.minimum(curves[rank - 1], estimate), np.maximum(curves[-rank], estimate)
    columns = {"low": low, "high": high, "estimate": estimate, "at": points.copy()}
    if np.ndim(at) == 0:
        columns = {name: column[0] for name, column in columns.items()}
    return Bunch(**columns, method=method, level=level)


def _read_points(at: ArrayLike, method: str, n_resamples: int) -> Array:
    refuse_non_numbers(at, "at")
    points = read_vector([at] if np.ndim(at) == 0 else at, "at")
    if not 0 < len(points) * n_resamples <= _MAX_VALUES:
        raise ValueError(
            f"at has {len(points):,} points; with n_resamples={n_resamples} it needs from 1 to "
            f"{_MAX_VALUES // n_resamples:,}. A few hundred draw a smooth band."
        )
    if method == "ppf" and not ((points > 0) & (points < 1)).all():
        raise ValueError(
            f"For method='ppf', at holds probabilities strictly between 0 and 1; got {points.min():g} to "
            f"{points.max():g}."
        )
    return points
