"""The integrating network as a scikit-learn estimator."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .._activations import ACTIVATIONS, Activation, resolve
from .._distribution import State
from .._integrals.curves import Curve, DenseCurve, GridCurve, Integral, PanelCurve, load_curve
from .._integrals.dense import Dense
from .._integrals.inverse import Inverse
from .._integrals.tabulated import fit_grid, fit_table, merge_rows
from .._integrals.training import ScaledRows, train_adam, train_lm, train_output
from .._typing import Array, Seed
from .._validation.arrays import read_vector, read_weights, refuse_non_numbers
from .._validation.estimators import read_features, unchanged_on_failure
from .._validation.parameters import check_number, check_option, check_verbose, is_auto
from .._validation.seeds import resolve_seed
from .._warnings import ExtrapolationWarning
from .saving import SavedEstimator

_LM_WEIGHTS, _LM_MAX_WEIGHTS = 1500, 10_000  # A step takes their cube in time, and their square in memory.
_LM_STEPS, _EPOCHS, _ADAM_STEPS = 40, 200, 3000
_FAR = 0.05  # A condition this share of the range outside it, or of the integral off it, earns a warning.


class IntegralRegressor(RegressorMixin, SavedEstimator):
    """A network whose derivative is fitted to ``y``, so that its value is the integral of ``y``.

    Column 0 of X is integrated over. Any further columns are parameters of the integrand, and one network
    then gives the whole family of integrals. For a function rather than a table, see `integrate`.

    Parameters
    ----------
    hidden_layer_sizes : "auto" or tuple of int, default="auto"
        The sizes of dense hidden layers, such as the article's ``(512, 512)``. With ``"auto"`` only the
        output layer is fitted, by linear least squares: over local neurons, which make the integrand a
        spline, or, with parameters that form no full grid, over one wide layer of random neurons. The data
        decide how much noise is smoothed.
    activation : str or Activation, default="logistic"
        The CDF that dense layers use, centred on zero; the logistic one is then a tanh. It must have no
        walls and no shapes.
    conditions : sequence of (x0, h0), optional
        Values that the integral takes, for every value of the parameters. The default is 0 at the least x.
        They are met exactly: whatever training leaves is added as a broken line through them.
    solver : {"auto", "lm", "adam"}, default="auto"
        How dense layers are trained: by Levenberg-Marquardt, or by Adam on shuffled mini-batches.
        ``"auto"`` takes the first up to 1,500 weights. Naming one makes ``"auto"`` layers ``(32, 32)``.
    max_iter : int, optional
        The most steps of ``"lm"``, by default 40; or the epochs of ``"adam"``, by default 200, and more if
        that makes fewer than 3,000 steps.
    batch_size : int, default=64
        The rows in a mini-batch of ``"adam"``.
    learning_rate : float, default=1e-3
        The peak rate of ``"adam"``.
    random_state : int, RandomState or Generator, optional
        Seeds the starting weights and the shuffling. The default fit of one column uses neither.
    verbose : int, default=0
        1 prints the loss about twenty times, and 2 for every epoch or step. ``"lm"`` prints at its end.

    Attributes
    ----------
    domain_ : ndarray of shape (2, n_features)
        The least and greatest value of each column. Results beyond give an `ExtrapolationWarning`.
    loss_curve_ : ndarray of shape (n_iterations,)
        The loss after each step or epoch, with x scaled to [-1, 1] and y to a mean square of one.
    n_iter_ : int
        The number of steps or epochs; 1 for a linear fit.
    integral_, error_ : float
        Only from `integrate`: the integral over the whole range, and a bound on the error of `predict`.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    See Also
    --------
    integrate : Fits this network to a function, within a tolerance.
    MixtureCDFRegressor : With ``target="pdf"``, turns a table of density values into a distribution.

    References
    ----------
    J. Morrow, "Integrating Neural Net: Deriving the Normal Distribution CDF", 2023.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pdfgen import IntegralRegressor
    >>> x = np.linspace(0, 3, 50)
    >>> model = IntegralRegressor().fit(x[:, None], np.cos(x))
    >>> model.predict([[np.pi / 2]]).round(9)
    array([1.])
    """

    _saved = ("domain_", "loss_curve_", "n_iter_", "integral_", "error_", "_integral")

    def __init__(
        self,
        hidden_layer_sizes: str | tuple[int, ...] = "auto",
        *,
        activation: str | Activation = "logistic",
        conditions: ArrayLike | None = None,
        solver: str = "auto",
        max_iter: int | None = None,
        batch_size: int = 64,
        learning_rate: float = 1e-3,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.conditions = conditions
        self.solver = solver
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the derivative of the network to y.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            x in column 0, and any parameters after it. Rows may come in any order and spacing.
        y : array-like of shape (n_samples,)
            The integrand.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each squared residual, such as one over the variance of y. Whole numbers equal
            repeated rows, and a row of weight zero is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        with unchanged_on_failure(self):
            inputs = read_features(self, X, reset=True)
            values, weights = read_y(self, y, len(inputs)), read_weights(sample_weight, len(inputs))
            with np.errstate(all="ignore"):
                self._fit(*merge_rows(inputs, values, weights))
        for name in ("integral_", "error_"):
            self.__dict__.pop(name, None)
        return self

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        sizes, activation = self._read_settings()
        domain = np.array([X.min(axis=0), X.max(axis=0)])
        low, high = domain[:, 0]
        conditions = _read_conditions(self.conditions, low)
        if not np.isfinite((high - low) * np.abs(y).max()):
            raise ValueError("The integral overflows. Scale X or y down.")
        height = np.abs(y).max() or 1.0
        height *= np.sqrt(np.mean(weights * (y / height) ** 2)) or 1.0
        curve: Curve
        losses: list[float] = []
        if sizes is None and X.shape[1] == 1:
            curve = PanelCurve(fit_table(X[:, 0], y, weights))
        elif sizes is None and (grid := fit_grid(X, y, weights)):
            curve = GridCurve(*grid)
        else:
            radius = np.where(domain[1] > domain[0], (domain[1] - domain[0]) / 2, 1.0)
            centre = domain[0] + (domain[1] - domain[0]) / 2
            # One condition only shifts the network, and costs training nothing if left until after.
            scaled = (conditions - [centre[0], conditions[:, 1].mean()]) / [radius[0], radius[0] * height]
            data = ScaledRows(
                (X - centre) / radius, y / height, weights, scaled if len(scaled) > 1 else scaled[:0]
            )
            net, theta, losses = self._train(data, sizes, activation)
            curve = DenseCurve(net.sizes, activation, theta, centre, radius, float(height))
        losses = losses or [float(np.mean(weights * ((curve.evaluate(X, slope=True) - y) / height) ** 2))]
        if not np.isfinite(losses[-1]):
            raise ValueError("Training diverged. Lower learning_rate.")
        variance = np.mean(weights * (y / height - np.mean(weights * (y / height))) ** 2)
        if sizes is not None and losses[-1] > 0.5 * variance + 1e-3:
            message = "The network explains under half of y. Unless y is mostly noise, raise max_iter, or "
            warnings.warn(message + 'use hidden_layer_sizes="auto".', ConvergenceWarning, stacklevel=3)
        integral = Integral(curve, conditions)
        _judge_conditions(integral, X, y)
        domain[:, 0] = min(low, conditions[0, 0]), max(high, conditions[-1, 0])
        self._keep(integral, domain, losses)

    def _keep(self, integral: Integral, domain: Array, losses: list[float]) -> None:
        self._integral, self.domain_, self.n_features_in_ = integral, domain, domain.shape[1]
        self.loss_curve_, self.n_iter_ = np.array(losses), len(losses)
        self._inverses: dict[bytes, Inverse] = {}

    def _read_settings(self) -> tuple[tuple[int, ...] | None, Activation]:
        """The hidden sizes, or None for a linear fit, and the activation."""
        check_option(self.solver, "solver", "auto", "lm", "adam")
        if self.max_iter is not None:
            check_number(self.max_iter, "max_iter", 1, whole=True)
        check_number(self.batch_size, "batch_size", 1, whole=True)
        check_verbose(self.verbose)
        check_number(self.learning_rate, "learning_rate", 1e-300)
        usable = [name for name, a in ACTIVATIONS.items() if not (a.walls or a.shapes)]
        activation = self.activation
        if not (activation in usable or (isinstance(activation, Activation) and not activation.walls)) or (
            resolve(activation).shapes
        ):
            raise ValueError(
                f"activation must be one of {', '.join(usable)}, or an Activation without walls and shapes; "
                f'got {activation!r}. For tanh, use "logistic".'
            )
        if is_auto(self.hidden_layer_sizes):
            return (None if self.solver == "auto" else (32, 32)), resolve(activation)
        sizes = np.atleast_1d(self.hidden_layer_sizes)
        if sizes.ndim > 1 or sizes.dtype.kind not in "iu" or not len(sizes) or sizes.min() < 1:
            raise ValueError(
                'hidden_layer_sizes must be "auto" or positive whole numbers, such as (32, 32); '
                f"got {self.hidden_layer_sizes!r}."
            )
        return tuple(sizes.tolist()), resolve(activation)

    def _train(
        self, data: ScaledRows, sizes: tuple[int, ...] | None, activation: Activation
    ) -> tuple[Dense, Array, list[float]]:
        rng = resolve_seed(self.random_state)
        if sizes is None:
            return train_output(data, activation, rng)
        net = Dense((data.inputs.shape[1], *sizes), activation)
        if self.solver == "adam" or (self.solver == "auto" and net.cuts[-1] > _LM_WEIGHTS):
            epochs = self.max_iter or max(_EPOCHS, _ADAM_STEPS // -(-len(data.y) // self.batch_size))
            return net, *train_adam(net, data, rng, epochs, self.batch_size, self.learning_rate, self.verbose)
        if net.cuts[-1] > _LM_MAX_WEIGHTS:
            raise ValueError(
                f'solver="lm" takes at most {_LM_MAX_WEIGHTS} weights; these layers have {net.cuts[-1]}. '
                'Use solver="adam".'
            )
        return net, *train_lm(net, data, rng, self.max_iter or _LM_STEPS, self.verbose)

    def predict(self, X: ArrayLike) -> Array:
        """The integral.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The upper limit in column 0, and any parameters after it.

        Returns
        -------
        ndarray of shape (n_samples,)
            The value of the network.
        """
        return self._evaluate(X, slope=False)

    def derivative(self, X: ArrayLike) -> Array:
        """The fitted integrand: the exact derivative of `predict` by column 0.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            x in column 0, and any parameters after it.

        Returns
        -------
        ndarray of shape (n_samples,)
            The derivative of the network.
        """
        return self._evaluate(X, slope=True)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The negative mean squared error of `derivative`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            x in column 0, and any parameters after it.
        y : array-like of shape (n_samples,)
            The integrand.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each squared error.

        Returns
        -------
        float
            Higher is better.
        """
        fitted = self._evaluate(X, slope=True)
        errors, weights = fitted - read_y(self, y, len(fitted)), read_weights(sample_weight, len(fitted))
        with np.errstate(over="ignore"):
            return -float(np.average(errors[weights > 0] ** 2, weights=weights[weights > 0]))

    def inverse(self, h: ArrayLike, parameters: ArrayLike | None = None) -> Array | float:
        """The x at which the integral is h, within the range of the fit.

        Parameters
        ----------
        h : float or array-like
            The levels.
        parameters : array-like of shape (n_features - 1,) or (h.size, n_features - 1), optional
            The further columns of X, if it had any: one row for all levels, or one for each.

        Returns
        -------
        float or ndarray
            x, in the shape of h.

        Raises
        ------
        ValueError
            If a level is never reached, or reached more than once.
        """
        check_is_fitted(self)
        refuse_non_numbers(h, "h")
        levels = read_vector(np.ravel(h), "h")
        rows = _read_parameters(parameters, len(levels), self.n_features_in_ - 1)
        self._warn_outside(rows, first=1, stacklevel=3)
        distinct, group = np.unique(rows, axis=0, return_inverse=True) if len(rows) > 1 else (rows, None)
        with np.errstate(all="ignore"):
            if group is None:
                result = self._inverse_for(rows[0])(levels) if len(rows) else levels
            else:
                result = np.empty(len(levels))
                for index, row in enumerate(distinct):
                    these = group.ravel() == index
                    result[these] = self._inverse_for(row)(levels[these])
        return result.reshape(np.shape(h))[()]

    def _inverse_for(self, parameters: Array) -> Inverse:
        """The last one is kept, as it may hold a table."""
        inverse = self._inverses.get(key := parameters.tobytes())
        if inverse is None:
            low, high = self.domain_[:, 0]
            inverse = Inverse(self._integral, parameters.copy(), low, high, getattr(self, "error_", 0.0))
            self._inverses.clear()
            self._inverses[key] = inverse
        return inverse

    def _evaluate(self, X: ArrayLike, slope: bool) -> Array:
        check_is_fitted(self)
        inputs = read_features(self, X, reset=False)
        self._warn_outside(inputs, first=0, stacklevel=4)
        with np.errstate(all="ignore"):
            return self._integral(inputs, slope)

    def _warn_outside(self, columns: Array, first: int, stacklevel: int) -> None:
        for index, column in enumerate(columns.T, first):
            low, high = self.domain_[:, index]
            least, most = column.min(initial=np.inf), column.max(initial=-np.inf)
            if least < low or most > high:
                warnings.warn(
                    f"Column {index} has the value {least if least < low else most:.10g}, outside the range "
                    f"[{low:.10g}, {high:.10g}] of the fit, where the integrand is unknown.",
                    ExtrapolationWarning,
                    stacklevel=stacklevel,
                )
                return

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # `predict` is the integral of y, not y.
        return tags

    def _state(self) -> State:
        state = super()._state()
        if integral := state["fitted"].get("_integral"):
            state["fitted"]["_integral"] = {
                "curve": integral.curve.state(),
                "conditions": integral.conditions,
            }
        return state

    def _restore(self, state: State) -> None:
        super()._restore(state)
        if saved := state["fitted"].get("_integral"):
            self._integral = Integral(load_curve(**saved["curve"]), saved["conditions"])
            self._inverses = {}


def read_y(estimator: BaseEstimator, y: ArrayLike | None, length: int | None = None) -> Array:
    """The finite numbers that a regressor is to fit."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    refuse_non_numbers(y, "y")
    return read_vector(column_or_1d(y, warn=True), "y", length)


def _read_conditions(conditions: ArrayLike | None, low: float) -> Array:
    """Rows (x0, h0), sorted by x0."""
    if conditions is None:
        return np.array([[low, 0.0]])
    problem = f"conditions must be pairs (x0, h0) of finite numbers, such as ((0, 0),); got {conditions!r}."
    try:
        pairs = np.array(conditions, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not pairs.size or not np.isfinite(pairs).all():
        raise ValueError(problem)
    pairs = np.unique(pairs, axis=0)
    if not np.diff(pairs[:, 0]).all():
        raise ValueError(f"conditions give two values at the same x0: {conditions!r}.")
    return pairs


def _judge_conditions(integral: Integral, X: Array, y: Array) -> None:
    """Warn of conditions that lie far from the sorted rows, or that contradict them."""
    x0, low, high = integral.conditions[:, 0], X[0, 0], X[-1, 0]
    if max(low - x0[0], x0[-1] - high) > _FAR * (high - low):
        warnings.warn(
            f"A condition lies well outside the range [{low:.10g}, {high:.10g}] of x, where the integrand is "
            "unknown. The integral rests on a guess there.",
            ExtrapolationWarning,
            stacklevel=4,
        )
    elif len(x0) > 1:
        gap = np.ptp(integral.shifts(X[:: len(X) // 64 + 1, 1:]), axis=0).max()
        if gap > _FAR * max(np.trapezoid(np.abs(y), X[:, 0]), np.ptp(integral.conditions[:, 1])):
            warnings.warn(
                f"The conditions disagree with the integral of y by {gap:.3g}. They are met, so the "
                "derivative departs from y. Check them, or give only one.",
                stacklevel=4,
            )


def _read_parameters(parameters: ArrayLike | None, n_levels: int, width: int) -> Array:
    """One row for all levels, or one for each."""
    refuse_non_numbers(parameters, "parameters")
    values = np.empty(0) if parameters is None else read_vector(np.ravel(parameters), "parameters")
    shape = np.asarray(parameters).shape
    if len(values) not in (width, n_levels * width) or (len(shape) > 1 and shape[-1] != width):
        raise ValueError(
            f"parameters must hold the {width} further column(s) of X, once or for each of the {n_levels} "
            f"level(s); got {'None' if parameters is None else f'shape {shape}'}."
        )
    return values.reshape(-1 if width else 1, width)
