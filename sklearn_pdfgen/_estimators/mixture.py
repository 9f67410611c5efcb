"""`MixtureCDFRegressor`."""

import warnings
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._distribution import guarded_logpdf
from .._joint.distribution import guarded_joint_logpdf
from .._joint.fit import fit_joint
from .._observations.intervals import Intervals
from .._observations.summaries import summarize_columns
from .._search import Fit, fit_cdf_table, fit_pdf_table, fit_samples
from .._typing import Array, Seed
from .._validation.arrays import censored_ends, read_censored, read_vector, read_weights
from .._validation.estimators import read_features, unchanged_on_failure
from .._validation.parameters import check_number
from .._validation.seeds import resolve_seed
from .saving import SavedEstimator
from .scoring import log_probabilities
from .settings import ActivationsLike, BoundsLike, ResolutionLike, read_settings
from .target import read_target

Samples: TypeAlias = ArrayLike | Intervals


class MixtureCDFRegressor(RegressorMixin, SavedEstimator):
    """Learn a distribution by learning its CDF, with a small network whose activations are CDFs.

    ``fit(X)`` takes samples, and ``fit(X, y)`` a table of cumulative probabilities. `predict` is the CDF,
    `score_samples` the log of its exact derivative, and ``distribution_`` has quantiles, moments and draws.

    Parameters
    ----------
    activations : "auto", str, Activation, or a tuple of these, default="auto"
        The families that neurons may have: "normal", "logistic", "laplace", "gumbel", "gumbel_left",
        "student", "exponential", "lognormal", "gamma", "weibull", "loglogistic", "pareto", "gamma_max",
        "weibull_max", "uniform", "beta", "johnsonsb", "gengamma", "burr" or "sinharcsinh".
        With a number for `n_components`, the neurons
        cycle through them. A named one-sided family starts at zero, or at the bound, unless rows lie
        beyond that and no other family reaches them.
    n_components : "auto" or int, default="auto"
        The number of neurons in a layer: at most 256, or 16 under "auto". With several features, the
        number of joint neurons, while `activations` names those of each feature's own CDF.
    n_layers : int, default=1
        The depth, at most 8. With several features, the depth of each feature's own CDF.
    target : {"auto", "samples", "cdf", "pdf"}, default="auto"
        What y is: ignored, cumulative probabilities, or density values up to a factor. "auto" takes rows
        without y as samples, and a rising y within [0, 1] as a CDF.
    loss : {"auto", "squared_error", "likelihood"}, default="auto"
        "auto" is the likelihood of the CDF's increments for samples, and squared error for tables.
    solver : {"auto", "lm", "gd"}, default="auto"
        Levenberg-Marquardt, which "auto" takes, or the paper's gradient descent.
    learning_rate : float, default=30.0
        The largest step of "gd", in units of the data's spread. It is halved wherever it overshoots.
    bounds : (low, high), or one such pair per feature, default=None
        The support: no mass lies outside, and a row outside is an error. Either end may be None.
    resolution : "auto", float, or one per feature, default="auto"
        The step to which values were rounded; 0 for none. The model describes them before rounding.
    point_masses : "auto" or False, default="auto"
        Whether a value that is far commoner than its neighbours is kept as a point mass.
    max_iter : int, default=2000
        The limit on the iterations of each solve.
    tol : float, default=1e-2
        A solve ends when it expects to gain less than this, in nats over all rows. 0 never ends early.
        Joint neurons stop at a gain of ``tol / 5`` per row.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the starts for several features, where None is a fixed seed. A fit of one feature is
        deterministic. Draws never use it.
    verbose : int, default=0
        Print the best network after each round of the search.

    Attributes
    ----------
    distribution_ : Distribution or JointDistribution
        The result, in the units of X.
    target_ : {"samples", "cdf", "pdf"}
        What was fitted.
    resolution_ : float, or ndarray with one value per feature
        The rounding step that was used; 0 for none.
    n_effective_ : float
        How many independent observations the data were worth.
    n_iter_ : int
        The iterations of the winning solve.
    converged_ : bool
        Whether that solve ended before `max_iter`.
    loss_curve_ : ndarray of shape (n_iterations,)
        Its mean loss after each iteration, with the prior's penalty.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        Their names, where X had names.

    See Also
    --------
    CDFTransformer : Map each column to a uniform or normal one.
    from_pdf : The distribution that a formula for a density describes.
    sklearn.neighbors.KernelDensity : A kernel estimate, whose `score` is on the same scale.

    References
    ----------
    .. [1] Chen, Song, Hwang and Wu, Physica A, 2019. doi:10.1016/j.physa.2019.123344. The CDF network.
    .. [2] J. Morrow, "Integrating Neural Net: Deriving the Normal Distribution CDF", 2023.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pdfgen import MixtureCDFRegressor
    >>> X = np.random.default_rng(0).exponential(2, (5000, 1))
    >>> model = MixtureCDFRegressor().fit(X)
    >>> model.distribution_.components[0].name
    'exponential'
    >>> round(float(model.distribution_.ppf(0.5)), 1)
    1.4
    """

    _saved = (
        *("distribution_", "target_", "resolution_", "n_effective_", "n_iter_", "converged_", "loss_curve_"),
        *("_guard", "_n_parameters", "_table_scale", "_censored", "_weighted", "_summary"),
    )

    def __init__(
        self,
        activations: ActivationsLike = "auto",
        n_components: int | str = "auto",
        *,
        n_layers: int = 1,
        target: str = "auto",
        loss: str = "auto",
        solver: str = "auto",
        learning_rate: float = 30.0,
        bounds: BoundsLike = None,
        resolution: ResolutionLike = "auto",
        point_masses: str | bool = "auto",
        max_iter: int = 2000,
        tol: float = 1e-2,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.activations = activations
        self.n_components = n_components
        self.n_layers = n_layers
        self.target = target
        self.loss = loss
        self.solver = solver
        self.learning_rate = learning_rate
        self.bounds = bounds
        self.resolution = resolution
        self.point_masses = point_masses
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Samples,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> Self:
        """Fit samples, intervals or a table.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or Intervals
            The samples, or the points of a table.
        y : array-like of shape (n_samples,), optional
            The table's values; see `target`.
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers are counts, and other weights are relative. On a table they weight the residuals.
        censored : array-like of shape (n_samples,), optional
            For samples of one feature: 0 exact, 1 or True if the true value is above X, -1 if below.

        Returns
        -------
        self
        """
        with unchanged_on_failure(self):
            rows, target, y = self._read(X, y, sample_weight, censored, reset=True)
            settings = read_settings(self, self.n_features_in_)
            rng = resolve_seed(self.random_state)
            if len(settings) > 1:
                names = getattr(self, "feature_names_in_", None)
                rows = check_array(rows, dtype=float, input_name="X")
                fit = fit_joint(rows, y, read_weights(sample_weight, len(rows)), settings, names, rng)
            elif y is None:
                fit = fit_samples(self._summarize(rows, sample_weight, censored), settings[0])
            else:
                fit_table = fit_cdf_table if target == "cdf" else fit_pdf_table
                fit = fit_table(
                    read_vector(rows, "X"), y, read_weights(sample_weight, len(rows)), settings[0]
                )
            self._keep(
                fit, target, censored=censored is not None and bool(np.asarray(censored).any()), summary=None
            )
            self._weighted = sample_weight is not None
        return self

    def _has_one_feature(self) -> bool:
        return getattr(self, "n_features_in_", 1) == 1

    @available_if(_has_one_feature)
    def partial_fit(
        self, X: Samples, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of samples of one feature, and refit to all batches so far.

        The model keeps a bounded summary of the batches, whose order does not matter.

        Parameters
        ----------
        X : array-like of shape (n_samples, 1), or Intervals
            The batch.
        y : None
            Allowed only under ``target="samples"``, which ignores it.
        sample_weight : array-like of shape (n_samples,), optional
            As in `fit`.

        Returns
        -------
        self
        """
        first = not hasattr(self, "distribution_")
        if not first and self._summary is None:
            raise ValueError(
                "partial_fit cannot continue after fit, which keeps no summary of its rows. Start from a "
                "clone, and use partial_fit for every batch."
            )
        with unchanged_on_failure(self):
            rows, target, _ = self._read(X, y, sample_weight, None, reset=first, streaming=True)
            if target != "samples":
                raise ValueError("partial_fit takes samples, not a table. Leave y out, or use fit.")
            summary = self._summarize(rows, sample_weight, None) + (0 if first else self._summary)
            self._keep(
                fit_samples(summary, read_settings(self, 1)[0]), target, censored=False, summary=summary
            )
            self._weighted = sample_weight is not None or (not first and self._weighted)
        return self

    def _read(
        self,
        X: Samples,
        y: ArrayLike | None,
        weights: ArrayLike | None,
        censored: ArrayLike | None,
        reset: bool,
        streaming: bool = False,
    ) -> tuple[Any, str, Array | None]:
        """X, what it is, and y if that is used."""
        if isinstance(X, Intervals):
            if self.target in ("cdf", "pdf") or any(given is not None for given in (y, weights, censored)):
                raise ValueError(
                    "Intervals are samples that carry their own counts and censoring. Pass them alone."
                )
            if reset:
                self.n_features_in_ = 1
                self.__dict__.pop("feature_names_in_", None)
            return X, "samples", None
        # One feature is converted and checked a block at a time, so that a memmap is never copied.
        rows = read_features(self, X, reset, dtype="numeric", ensure_all_finite=y is not None)
        if streaming and rows.shape[1] > 1:
            raise NotImplementedError(f"partial_fit takes one feature; got {rows.shape[1]}. Use fit.")
        target, y = read_target(self.target, rows, y)
        if censored is not None and (target != "samples" or rows.shape[1] > 1):
            raise ValueError(
                "censored applies to samples of one feature, not to a table or several features."
            )
        return rows, target, y

    @staticmethod
    def _summarize(X: Array | Intervals, weights: ArrayLike | None, censored: ArrayLike | None) -> Intervals:
        return (
            X if isinstance(X, Intervals) else summarize_columns(X, weights, read_censored(censored, len(X)))
        )

    def _keep(self, fit: Fit, target: str, censored: bool, summary: Intervals | None) -> None:
        self.distribution_, self.target_ = fit.distribution, target
        self.resolution_, self.n_effective_ = fit.resolution, float(fit.size)
        self.loss_curve_, self.n_iter_, self.converged_ = fit.curve, len(fit.curve), fit.converged
        self._guard, self._n_parameters, self._table_scale = fit.guard, fit.n_parameters, fit.table_scale
        self._censored, self._summary = censored, summary
        if not fit.converged:
            other = "try solver='lm'" if self.solver == "gd" else "ask for fewer neurons"
            warnings.warn(
                f"The fit did not converge in max_iter={self.max_iter} iterations. Raise max_iter or tol, "
                f"or {other}.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _points(self, X: Samples) -> Array:
        """X as the distribution takes it."""
        check_is_fitted(self)
        X = read_features(self, X, reset=False, dtype="numeric")
        return X[:, 0] if self.n_features_in_ == 1 else X.astype(float, copy=False)

    def _logpdf(self, points: Array) -> Array:
        if self.n_features_in_ > 1:
            return guarded_joint_logpdf(self.distribution_, points, **self._guard)
        return guarded_logpdf(self.distribution_, points, **self._guard)

    def predict(self, X: ArrayLike) -> Array:
        """The CDF at each row of X, of shape (n_samples,)."""
        points = self._points(X)
        return self.distribution_.cdf(points)

    def score_samples(self, X: ArrayLike) -> Array:
        """The log-density at each row of X, of shape (n_samples,).

        It is finite everywhere inside `bounds`: far from the data, a guard of weight under 1e-12 takes
        over. ``distribution_.logpdf`` has no guard.
        """
        return self._logpdf(self._points(X))

    def score(
        self,
        X: Samples,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> float:
        """The total log-likelihood, as in ``KernelDensity``; for a table, the negative mean squared error.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or Intervals
            The rows to score.
        y : array-like of shape (n_samples,), optional
            Used only if the model was fitted to a table. Densities are compared in the scale of that table.
        sample_weight, censored : array-like of shape (n_samples,), optional
            As in `fit`. After a censored fit, `censored` is required.

        Returns
        -------
        float
            Higher is better.
        """
        check_is_fitted(self)
        if y is None or self.target_ == "samples":
            logs, weights = self._log_likelihoods(X, sample_weight, censored)
            return float(logs @ weights)
        if censored is not None:
            raise ValueError("censored applies to samples of one feature, not to a table.")
        if isinstance(X, Intervals):
            raise ValueError("Intervals are samples, and take no y.")
        fitted = (
            self.predict(X) if self.target_ == "cdf" else self._table_scale * np.exp(self.score_samples(X))
        )
        errors = fitted - read_vector(y, "y", len(fitted))
        return -float(np.average(errors**2, weights=read_weights(sample_weight, len(fitted))))

    def _log_likelihoods(
        self, X: Samples, weights: ArrayLike | None, censored: ArrayLike | None
    ) -> tuple[Array, Array]:
        """The log-likelihood and the weight of each row that has any weight."""
        check_is_fitted(self)
        if self.n_features_in_ > 1 and (censored is not None or isinstance(X, Intervals)):
            raise ValueError("censored and Intervals apply to one feature; this model has several.")
        if isinstance(X, Intervals):
            if weights is not None or censored is not None:
                raise ValueError("Intervals carry their own counts and censoring. Pass them alone.")
            return log_probabilities(self.distribution_, self._guard, X.lower, X.upper), X.counts
        if self._censored and censored is None:
            raise ValueError(
                "This model was fitted with censored rows, so a score needs censored= too (all zeros if "
                "none is). In a grid search, call sklearn.set_config(enable_metadata_routing=True), and "
                "set_fit_request(censored=True).set_score_request(censored=True) on the estimator."
            )
        points = self._points(X)
        weights, flags = read_weights(weights, len(points)), read_censored(censored, len(points))
        if flags is None:
            logs = self._logpdf(points)
        else:
            logs = log_probabilities(self.distribution_, self._guard, *censored_ends(points, flags))
        return logs[weights > 0], weights[weights > 0]

    def _deviance(
        self, X: Samples, weights: ArrayLike | None, censored: ArrayLike | None
    ) -> tuple[float, float]:
        """-2 log-likelihood and the number of rows, with relative weights scaled to Kish's size."""
        logs, weights = self._log_likelihoods(X, weights, censored)
        if (weights != np.rint(weights)).any():
            weights = weights * (weights.sum() / (weights @ weights))
        return float(-2 * logs @ weights), float(weights.sum())

    def aic(
        self, X: Samples, sample_weight: ArrayLike | None = None, censored: ArrayLike | None = None
    ) -> float:
        """Akaike's information criterion on the samples X; lower is better. Arguments are as in `score`."""
        return self._deviance(X, sample_weight, censored)[0] + 2 * self._n_parameters

    def bic(
        self, X: Samples, sample_weight: ArrayLike | None = None, censored: ArrayLike | None = None
    ) -> float:
        """Schwarz's information criterion on the samples X; lower is better. Arguments are as in `score`."""
        deviance, size = self._deviance(X, sample_weight, censored)
        return deviance + self._n_parameters * float(np.log(size))

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Independent draws, of shape (n_samples, n_features). The constructor's seed is not used."""
        check_is_fitted(self)
        size = check_number(n_samples, "n_samples", 0, whole=True)
        return self.distribution_.rvs(size=size, random_state=random_state).reshape(size, self.n_features_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "distribution_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.regressor_tags.poor_score = True
        return tags
