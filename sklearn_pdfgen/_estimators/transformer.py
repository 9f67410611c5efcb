"""`CDFTransformer`."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from .._distribution import Distribution, from_probit, probit
from .._typing import Array
from .._validation.arrays import read_weights, refuse_non_numbers
from .._validation.estimators import read_features, unchanged_on_failure
from .._validation.parameters import check_option, naming
from .mixture import MixtureCDFRegressor
from .saving import SavedEstimator
from .settings import read_settings

_MAX_SCORE = 37.0  # Normal scores end here, where their tail probability is about the smallest float.
_WALL_SCORE = 8.0  # About as far out as a uniform output can tell.
_AT_WALL = 1e-6  # Of the spread: a value this near a wall is on it.


class CDFTransformer(OneToOneFeatureMixin, TransformerMixin, SavedEstimator):
    """Map each column to a uniform or normal one, through a CDF that is fitted to it.

    As ``QuantileTransformer`` does, but smoothly: values beyond the training range keep their order and can
    be mapped back, and a fitted transformer holds no training values. NaN is ignored in `fit`, and passed on.

    Parameters
    ----------
    estimator : MixtureCDFRegressor, default=None
        Cloned for each column. Its `bounds` and `resolution` may have one entry per column. The default is
        ``MixtureCDFRegressor()``.
    output_distribution : {"uniform", "normal"}, default="uniform"
        The distribution of each output column. A point mass goes to the middle of its share. Normal scores
        are always finite: at most 37 in size, or 8 at a steep wall.

    Attributes
    ----------
    distributions_ : list of Distribution
        The distribution of each column.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, where X had names.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pdfgen import CDFTransformer
    >>> X = np.random.default_rng(0).lognormal(size=(2000, 2))
    >>> transformer = CDFTransformer(output_distribution="normal").fit(X)
    >>> transformer.transform(X).std(axis=0).round(1)
    array([1., 1.])
    >>> bool(np.allclose(transformer.inverse_transform(transformer.transform(X)), X))
    True
    """

    _saved = ("distributions_",)

    def __init__(
        self, estimator: MixtureCDFRegressor | None = None, *, output_distribution: str = "uniform"
    ) -> None:
        self.estimator = estimator
        self.output_distribution = output_distribution

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a distribution to each column.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, which may hold NaN.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers are counts, and other weights are relative.

        Returns
        -------
        self
        """
        self._is_normal()
        template = MixtureCDFRegressor() if self.estimator is None else self.estimator
        if not isinstance(template, MixtureCDFRegressor):
            raise TypeError(f"estimator must be a MixtureCDFRegressor or None; got {template!r}.")
        with unchanged_on_failure(self):
            X = read_features(self, X, reset=True, ensure_all_finite="allow-nan")
            weights = None if sample_weight is None else read_weights(sample_weight, len(X))
            names, distributions = getattr(self, "feature_names_in_", range(X.shape[1])), []
            for name, x, own in zip(names, X.T, read_settings(template, X.shape[1]), strict=True):
                step, known = "auto" if own.resolution is None else own.resolution, ~np.isnan(x)
                model = clone(template).set_params(bounds=own.bounds, resolution=step)
                with naming(name):
                    if not known.any():
                        raise ValueError("All its values are NaN. Drop the column, or fill it.")
                    model.fit(x[known, None], sample_weight=None if weights is None else weights[known])
                distributions.append(model.distribution_)
            self.distributions_ = distributions
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Each value's cumulative probability, or the normal quantile of that; same shape as X."""
        check_is_fitted(self)
        X = read_features(self, X, reset=False, ensure_all_finite="allow-nan")
        return self._by_column(_to_normal if self._is_normal() else _to_uniform, X)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The values in the original units; same shape as X.

        A uniform output of exactly 0 or 1 gives the most extreme value that can be told from it.
        """
        check_is_fitted(self)
        # `transform` may have dropped the names, so they are checked only where both sides have them.
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            X = read_features(self, X, reset=False, ensure_all_finite="allow-nan")
        refuse_non_numbers(X, "X")
        outputs = check_array(X, dtype=float, ensure_all_finite="allow-nan", input_name="X")
        if outputs.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {outputs.shape[1]} features, but CDFTransformer is expecting {self.n_features_in_}."
            )
        if self._is_normal():
            return self._by_column(_from_normal, outputs)
        if ((outputs < 0) | (outputs > 1)).any():
            raise ValueError(
                f"X must hold probabilities, but runs from {np.nanmin(outputs):g} to {np.nanmax(outputs):g}. "
                "Clip it to [0, 1], or use output_distribution='normal', which has no ends."
            )
        return self._by_column(_from_uniform, outputs)

    def _is_normal(self) -> bool:
        return check_option(self.output_distribution, "output_distribution", "uniform", "normal") == "normal"

    @np.errstate(all="ignore")
    def _by_column(self, method: Callable[[Distribution, Array], Array], X: Array) -> Array:
        return np.column_stack([*map(method, self.distributions_, X.T)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _to_uniform(distribution: Distribution, x: Array) -> Array:
    result, masses = distribution.cdf(x), distribution.network.masses
    rows, index = masses.find(x)
    result[rows] -= masses.probabilities[index] / 2
    return result


def _from_uniform(distribution: Distribution, u: Array) -> Array:
    x = distribution.ppf(u)
    ends = np.isinf(x)
    x[ends] = _from_normal(distribution, np.sign(x[ends]) * _WALL_SCORE)
    return x


def _limits(distribution: Distribution) -> Array:
    """The size of the lowest and of the highest score; less at a wall that values can reach."""
    levels = special.ndtr([-_WALL_SCORE, -1.0])
    far, near = np.transpose([distribution.ppf(levels), distribution.isf(levels)])
    return np.where(np.abs(far - distribution.support()) <= _AT_WALL * np.ptp(near), _WALL_SCORE, _MAX_SCORE)


def _to_normal(distribution: Distribution, x: Array) -> Array:
    lowest, highest = _limits(distribution)
    known = ~np.isnan(x)
    scores = np.full(len(x), np.nan)
    scores[known] = probit(distribution.network, x[known]).clip(-lowest, highest)
    rows, _ = distribution.network.masses.find(x)
    scores[rows] = special.ndtri(_to_uniform(distribution, x[rows]))
    return scores


def _from_normal(distribution: Distribution, z: Array) -> Array:
    known = ~np.isnan(z)
    x = np.full(len(z), np.nan)
    x[known] = from_probit(distribution.network, z[known].clip(-_MAX_SCORE, _MAX_SCORE))
    return x.clip(-np.finfo(float).max, np.finfo(float).max)
