"""`CDFTransformer`."""

import warnings
from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._distribution import Grid, State
from .._search import Fit, Settings, fit_samples
from .._typing import Array
from .._validation.arrays import read_weights
from .._validation.codecs import Codec
from .._validation.estimators import read_rows, unchanged_on_failure
from .._validation.frames import is_frame
from .._validation.parameters import check_flag, check_option, naming
from .._warnings import ExtrapolationWarning
from .column_maps import ColumnMap
from .mixture import MixtureCDFRegressor, read_template
from .one_feature import Records
from .saving import SavedEstimator
from .settings import read_settings


class CDFTransformer(OneToOneFeatureMixin, TransformerMixin, SavedEstimator):
    """Map each column to a uniform or normal one, through a CDF that is fitted to it.

    As ``QuantileTransformer`` does, but smoothly: values beyond the training range keep their order and can
    be mapped back, and a fitted transformer holds no list of training values. A point mass, a count or a
    rounded value goes to the middle of its share. NaN is ignored in `fit`, and passed on.

    Parameters
    ----------
    estimator : MixtureCDFRegressor, default=None
        Holds the settings of each column's fit. Its `bounds`, `resolution` and `discrete` may have one entry
        per column. The default is ``MixtureCDFRegressor()``.
    output_distribution : {"uniform", "normal"}, default="uniform"
        The distribution of each output column. Normal scores are always finite: at most 37 in size, or 8 at
        a steep wall.
    clip : bool, default=False
        Whether `inverse_transform` stays within the training range, as that of ``QuantileTransformer`` does.
        Set it to transform a regressor's target: predictions may lie beyond any output, and a heavy tail
        would make them huge.
    n_jobs : int, default=None
        The number of columns that are fitted at once. None is 1, unless in a ``joblib.parallel_config``.

    Attributes
    ----------
    distributions_ : list of Distribution
        The distribution of each column.
    data_range_ : ndarray of shape (n_features, 2)
        The least and the greatest training value of each column.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, where X had names.

    See Also
    --------
    MixtureCDFRegressor : The distribution of one column, or of several together.
    sklearn.preprocessing.QuantileTransformer : The same map, by the empirical CDF.

    References
    ----------
    .. [1] Chen, Song, Hwang and Wu, Physica A, 2019. doi:10.1016/j.physa.2019.123344. The CDF network.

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

    _saved = ("distributions_", "data_range_", "_codecs", "_grids")

    def __init__(
        self,
        estimator: MixtureCDFRegressor | None = None,
        *,
        output_distribution: Literal["uniform", "normal"] = "uniform",
        clip: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.output_distribution = output_distribution
        self.clip = clip
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a distribution to each column.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers, which may be missing.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers are counts, and other weights are relative.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._is_normal()
        check_flag(self.clip, "clip")
        template = read_template(self.estimator)
        with unchanged_on_failure(self):
            rows, codecs = read_rows(self, X, categorical_features=None)
            self._codecs = tuple(_as_numbers(codec, j) for j, codec in enumerate(codecs))
            weights = None if sample_weight is None else read_weights(sample_weight, len(rows))
            names = [codec.name or j for j, codec in enumerate(codecs)]
            columns = zip(rows.T, read_settings(template, self._codecs), names, strict=True)
            fits = Parallel(self.n_jobs)(delayed(_fit_column)(*column, weights) for column in columns)
            self.distributions_ = [fit.distribution for fit in fits]
            self._grids = [fit.column.grid and tuple(fit.column.grid) for fit in fits]
            seen = rows if weights is None else rows[weights > 0]
            self.data_range_ = np.array([np.fmin.reduce(seen), np.fmax.reduce(seen)], float).T
            if slow := [name for name, fit in zip(names, fits, strict=True) if not fit.converged]:
                message = f"The fits of {slow} did not converge. Raise the estimator's max_iter or tol."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Each value's cumulative probability, or the normal quantile of that.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The values.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The outputs.
        """
        check_is_fitted(self)
        rows, _ = read_rows(self, X, self._codecs)
        return self._by_column(ColumnMap.to_normal if self._is_normal() else ColumnMap.to_uniform, rows)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The values in the original units. Those of a discrete column, such as counts, come back whole.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The outputs. A uniform one of exactly 0 or 1 gives the most extreme value that can be told from
            it, and one beyond those needs `clip`.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The values.

        Warns
        -----
        ExtrapolationWarning
            If a value lies beyond the training range by more than the length of that range.
        """
        check_is_fitted(self)
        outputs = self._read_outputs(X)
        if self._is_normal():
            values = self._by_column(ColumnMap.from_normal, outputs)
        elif self.clip or not ((outputs < 0) | (outputs > 1)).any():
            values = self._by_column(ColumnMap.from_uniform, outputs.clip(0, 1))
        else:
            raise ValueError(
                f"X must hold probabilities, but runs from {np.nanmin(outputs):g} to {np.nanmax(outputs):g}. "
                "For a regressor's predictions, set clip=True."
            )
        low, high = self.data_range_.T
        if self.clip:
            return values.clip(low, high)
        if ((values > high + (high - low)) | (values < low - (high - low))).any():
            message = (
                "Some values lie far beyond the training range. For a regressor's predictions, set clip=True."
            )
            warnings.warn(message, ExtrapolationWarning, stacklevel=2)
        return values

    def _read_outputs(self, X: ArrayLike) -> Array:
        """`transform` may have dropped the names, so they are checked only where both sides have them."""
        if is_frame(X) and hasattr(self, "feature_names_in_"):
            return read_rows(self, X, self._codecs)[0]
        nameless = CDFTransformer()
        nameless.n_features_in_ = self.n_features_in_
        table = np.asarray(X) if is_frame(X) else X
        return read_rows(nameless, table, [Codec()] * self.n_features_in_)[0]

    def _is_normal(self) -> bool:
        return check_option(self.output_distribution, "output_distribution", "uniform", "normal") == "normal"

    @np.errstate(all="ignore")
    def _by_column(self, method: Callable[[ColumnMap, Array], Array], X: Array) -> Array:
        result = np.full(X.shape, np.nan, order="F")
        for x, out, distribution, grid in zip(X.T, result.T, self.distributions_, self._grids, strict=True):
            known = ~np.isnan(x)
            out[known] = method(
                ColumnMap(distribution, Grid(*grid) if grid else None), x[known].astype(float)
            )
        return result

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @classmethod
    def _migrate(cls, state: State, version: int) -> State:
        """Format 1 transformed each value by itself, and did not keep the training range."""
        state = super()._migrate(state, version)
        if count := len(state["fitted"].get("distributions_", ())):
            state["fitted"] |= {
                "_grids": [None] * count,
                "data_range_": np.tile([-np.inf, np.inf], (count, 1)),
            }
        return state


def _as_numbers(codec: Codec, j: int) -> Codec:
    """Booleans count as 0 and 1."""
    if codec.kind in ("datetime", "duration"):
        raise ValueError(
            f"Feature {codec.name or j!r} holds dates or durations, and CDFTransformer takes numbers. "
            "Convert it to a unit of your choice, such as days since a start date."
        )
    return Codec(codec.name)


def _fit_column(x: Array, settings: Settings, name: str | int, weights: Array | None) -> Fit:
    with naming(name):
        return fit_samples(Records(x, weights).summarize(), settings)
