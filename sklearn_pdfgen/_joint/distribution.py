"""The distribution of several features, as users hold it."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._activations import ACTIVATIONS
from .._distribution.distribution import Distribution, _reals, _shorten
from .._distribution.guard import Guard
from .._distribution.layer import Layer
from .._distribution.masses import WithMasses
from .._distribution.network import Network, State
from .._distribution.neuron import Neuron
from .._distribution.saving import Immutable
from .._distribution.stack import Stack, from_probit
from .._typing import Array, Seed
from .._validation.seeds import resolve_seed
from .._warnings import ExtrapolationWarning
from .cdf import joint_cdf
from .features import SMOOTH, Feature
from .moments import correlations
from .neurons import ScoreMixture

_SWEEP = 2**16  # Rows at a time, which bounds the extra memory.
_MARGIN = 0.25  # Of the data's range: a value this far beyond it is an extrapolation.
_RARE = 1e-6  # So is a combination of values, if the chance of one as far from the neurons is below this.
_NEGLIGIBLE = 1e-16  # A normal with less weight is left out of a one-feature result, which it would slow.
_SHOWN = 8  # The most values in a row of the repr.


class JointComponent(NamedTuple):
    """A joint neuron for reading."""

    weight: float
    median: Array  # Of each feature's continuous part, in the user's units; or its likeliest point mass
    correlation: Array  # Between the features' normal scores


class JointDistribution(Immutable):
    """A fitted distribution of several features.

    Get one from an estimator's ``distribution_``. It is immutable and can be pickled. Each feature passes
    through a CDF of its own and the normal quantile, and a mixture of correlated neurons describes the
    resulting scores. Methods take rows on the last axis, or a DataFrame or one of its rows, which are
    matched by name. A row with NaN gives NaN.

    Parameters
    ----------
    features : sequence of Feature
        The first layer; for internal use.
    neurons : Neurons
        The second layer; for internal use.
    """

    _features: tuple[Feature, ...]
    _neurons: ScoreMixture

    def __init__(self, features: Sequence[Feature], neurons: ScoreMixture) -> None:
        vars(self).update(_features=tuple(features), _neurons=neurons)

    @property
    def features(self) -> tuple[str | int, ...]:
        """The name of each column, or its number.

        In a marginal or a conditional, names are kept, and numbers count its own columns from zero.
        """
        return tuple(j if f.name is None else f.name for j, f in enumerate(self._features))

    @property
    @np.errstate(all="ignore")
    def components(self) -> list[JointComponent]:
        """The joint neurons, heaviest first, each with a ``weight``, a ``median`` and a ``correlation``.

        The median is in the units of the data, and the correlation matrix is that of the normal scores.
        """
        neurons = self._neurons
        medians = [
            f.values[shares[:, :-1].argmax(axis=1)] if f.network is None else from_probit(f.network, means)
            for f, means, shares in zip(self._features, neurons.means.T, neurons.shares, strict=True)
        ]
        spreads = np.sqrt(np.diagonal(neurons.covariances, axis1=1, axis2=2))
        matrices = neurons.covariances / (spreads[:, :, None] * spreads[:, None])
        parts = map(JointComponent, neurons.weights.sum(axis=1).tolist(), np.transpose(medians), matrices)
        return sorted(parts, key=lambda component: -component.weight)

    def pdf(self, X: ArrayLike) -> Any:
        """The density. In a feature on a point mass, it is a probability divided by a width, as for one."""
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.logpdf(X))

    def logpdf(self, X: ArrayLike) -> Any:
        """The log of `pdf`."""
        return self._on_rows(self._logpdf, X)

    def cdf(self, X: ArrayLike) -> Any:
        """The probability that every feature is at or below its value in the row.

        It is exact for two features. For more it is within 1e-3, and depends on nothing but the row.
        """
        return self._on_rows(self._cdf, X)

    @np.errstate(all="ignore")
    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Array:
        """Independent random rows.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the result, before its last axis of features. The default gives one row.
        random_state : int, RandomState or Generator, optional
            The source of randomness. The default is NumPy's global one.

        Returns
        -------
        ndarray
            The rows.
        """
        shape = () if size is None else tuple(size) if isinstance(size, tuple | list) else (size,)
        if not all(isinstance(length, Integral) and length >= 0 for length in shape):
            raise ValueError(f"size must be None, a non-negative int or a tuple of those; got {size!r}.")
        rng, result = resolve_seed(random_state), np.empty((int(np.prod(shape)), len(self._features)))
        for start in range(0, len(result), _SWEEP):
            rows = result[start : start + _SWEEP]
            for f, x, z, states in zip(
                self._features, rows.T, *self._neurons.draw(len(rows), rng), strict=True
            ):
                smooth = states == SMOOTH
                x[~smooth] = f.values[states[~smooth]]
                if f.network is not None:
                    x[smooth] = from_probit(f.network, z[smooth])
        return result.reshape(*shape, len(self._features))

    def mean(self) -> Array:
        """The mean of each feature: right, infinite, or a ``ValueError``."""
        return np.array([self.marginal(j).mean() for j in range(len(self._features))])

    def cov(self) -> Array:
        """The covariance matrix. A feature with infinite variance gives a ``ValueError``."""
        deviations = np.array([self.marginal(j).std() for j in range(len(self._features))])
        if np.isinf(deviations).any():
            raise ValueError(
                f"Feature {self.features[np.argmax(deviations)]!r} has tails so heavy that its variance is "
                "infinite, so there is no covariance. Take the marginal of the other features, or set bounds."
            )
        means = self.mean()
        with np.errstate(all="ignore"):
            return correlations(self._features, self._neurons, means, deviations) * np.outer(
                deviations, deviations
            )

    def marginal(self, features: int | str | Sequence[int | str]) -> Any:
        """The distribution of some features, whatever the others are.

        Parameters
        ----------
        features : int, str, or a sequence of these
            Column numbers or names, in the order that the result should have.

        Returns
        -------
        Distribution or JointDistribution
            A `Distribution` for one feature.
        """
        columns = self._columns(np.asarray(features, dtype=object).ravel().tolist())
        if not columns:
            raise ValueError("features is empty. Name at least one.")
        return _assemble([self._features[j] for j in columns], self._neurons.take(columns))

    @np.errstate(all="ignore")
    def conditional(self, given: Mapping[Any, float]) -> Any:
        """The distribution of the other features, in their order, given the values of some.

        Parameters
        ----------
        given : dict
            Column numbers or names, each with its value.

        Returns
        -------
        Distribution or JointDistribution
            A `Distribution` if one feature is left.

        Warns
        -----
        ExtrapolationWarning
            If a value, or their combination, is far outside the data. A value that the model holds to be
            impossible is then replaced by the nearest end of the data's range.
        """
        if not hasattr(given, "items"):
            raise TypeError(f"given must map features to values, as in {{0: 1.5}}; got {given!r}.")
        given = {key: value[()] if isinstance(value, np.ndarray) else value for key, value in given.items()}
        columns = self._columns(list(given))
        if len(columns) == len(self._features):
            raise ValueError("given names every feature, which leaves none to describe. Leave one out.")
        if not all(
            isinstance(value, Real | np.bool_) and np.isfinite(float(value)) for value in given.values()
        ):
            raise ValueError(f"Each value in given must be one finite number; got {given!r}.")
        if not columns:
            return self
        known = [self._features[j] for j in columns]
        values, outside = zip(*map(_possible, known, given.values()), strict=True)
        scores, states, _ = _first_layer(known, np.array(values)[:, None])
        neurons, distances = self._neurons.given(columns, scores, states)
        tails = special.chdtrc(max((states == SMOOTH).sum(), 1), distances[:, None] / self._neurons.scales)
        if any(outside) or np.vdot(self._neurons.weights, tails) < _RARE:
            message = (
                f"{given!r} is far outside the data, so this conditional rests on the model's form alone."
            )
            warnings.warn(message, ExtrapolationWarning, stacklevel=3)
        return _assemble([f for j, f in enumerate(self._features) if j not in columns], neurons)

    def _columns(self, keys: list[Any]) -> list[int]:
        names, count, columns = self.features, len(self._features), []
        for key in keys:
            if isinstance(key, str) and key in names:
                columns.append(names.index(key))
            elif isinstance(key, Integral) and not isinstance(key, bool) and -count <= int(key) < count:
                columns.append(int(key) % count)
            else:
                named = f", or one of {list(names)}" if isinstance(names[0], str) else ""
                raise ValueError(
                    f"Unknown feature {key!r}. Give a column number from 0 to {count - 1}{named}."
                )
        if len(set(columns)) < len(columns):
            raise ValueError(f"{keys!r} names a feature twice. Give each once.")
        return columns

    @np.errstate(all="ignore")
    def _on_rows(self, method: Callable[[Array], Array], X: Any) -> Any:
        names = self.features
        X = _reals(by_name(X, names), "X")
        if X.shape[-1:] != (len(names),):
            raise ValueError(f"X must have {len(names)} features on its last axis; got shape {X.shape}.")
        flat = X.reshape(-1, len(names))
        result = np.full(len(flat), np.nan)
        for start in range(0, len(flat), _SWEEP):
            rows = flat[start : start + _SWEEP].astype(float, copy=False)
            valid = ~np.isnan(rows).any(axis=1)
            result[start : start + _SWEEP][valid] = method(np.ascontiguousarray(rows[valid].T))
        return result.reshape(X.shape[:-1])[()]

    def _logpdf(self, columns: Array) -> Array:
        scores, states, log_slopes = _first_layer(self._features, columns)
        result = self._neurons.logpdf(scores, states) + log_slopes
        return np.where(np.isnan(result), -np.inf, result)

    def _cdf(self, columns: Array) -> Array:
        pairs = list(zip(self._features, columns, strict=True))
        passed = [np.searchsorted(f.values, x, side="right") for f, x in pairs]
        return joint_cdf(self._neurons, np.array([f.scores(x) for f, x in pairs]), np.array(passed))

    def __repr__(self) -> str:
        features = [f"{name}: {_describe(f)}" for name, f in zip(self.features, self._features, strict=True)]
        neurons = [f"{c.weight:<9.4g} neuron at {_show(c.median)}" for c in self.components]
        return (
            "JointDistribution("
            + "".join(f"\n    {line}" for line in _shorten(features) + _shorten(neurons))
            + "\n)"
        )

    def _state(self) -> State:
        return {"features": [f.dump() for f in self._features], "neurons": self._neurons._asdict()}

    def _restore(self, state: State) -> None:
        features = [Feature.load(saved) for saved in state["features"]]
        JointDistribution.__init__(self, features, ScoreMixture(**state["neurons"]))


def by_name(X: Any, names: Sequence[str | int]) -> Any:
    """A DataFrame, or a row of one, as an array in the order of named features; anything else as it is."""
    labels = list(X.columns if hasattr(X, "columns") else X.keys() if hasattr(X, "keys") else ())
    if not (isinstance(names[0], str) and any(isinstance(label, str) for label in labels)):
        return X
    if Counter(labels) != Counter(names):
        raise ValueError(f"X must have the columns {list(names)}; got {labels}.")
    return np.stack([np.asarray(X[name]) for name in names], axis=-1)


def _first_layer(features: Sequence[Feature], columns: Array) -> tuple[Array, Array, Array]:
    """The scores and states of the columns, and the log of the factor from their density to that of rows."""
    scores, states, total = np.empty(columns.shape), np.empty(columns.shape, int), np.zeros(columns.shape[1])
    for j, (feature, x) in enumerate(zip(features, columns, strict=True)):
        states[j] = feature.states(x)
        scores[j] = np.where(states[j] == SMOOTH, feature.scores(x), 0.0)
        total += np.where(states[j] == SMOOTH, feature.log_slopes(x, scores[j]), -np.log(feature.width))
    return scores, states, total


def _possible(feature: Feature, value: float) -> tuple[float, bool]:
    """A value to condition on in place of the given one, and whether that is far outside the data."""
    (low, high), value = feature.seen, float(value)
    margin = _MARGIN * (high - low)
    for attempt, x in enumerate(feature.off_walls(np.array([value, np.clip(value, low, high)]))):
        scores, states, _ = _first_layer([feature], np.array([[x]]))
        if states.item() != SMOOTH or (feature.network is not None and abs(scores.item()) < 1e6):
            return x, bool(attempt) or not low - margin <= value <= high + margin
    if feature.network is not None:  # The end of the range is a point mass that lies beyond the wall.
        return float(feature.network.quantile(np.array([1e-6]), value > high)[0]), True
    raise ValueError(f"The value {value:g} is impossible: that feature only takes {feature.values.tolist()}.")


def _assemble(features: Sequence[Feature], neurons: ScoreMixture) -> "Distribution | JointDistribution":
    if len(features) > 1:
        return JointDistribution(features, neurons)
    (feature,), (shares,) = features, neurons.shares
    network: Network | None = None
    if feature.network is not None:
        weights, deviations = (
            neurons.weights * shares[:, -1:],
            np.sqrt(neurons.scales * neurons.covariances[:, 0]),
        )
        kept = weights > _NEGLIGIBLE * weights.sum()
        means = neurons.means[kept.nonzero()[0], 0]
        pairs = zip(means.tolist(), deviations[kept].tolist(), strict=True)
        normals = [Neuron(ACTIVATIONS["normal"], *pair) for pair in pairs]
        network = Stack(feature.network, Layer(weights[kept] / weights[kept].sum(), normals))
    if network is None or len(feature.values):
        network = WithMasses(
            network, feature.values, neurons.weights.sum(axis=1) @ shares[:, :-1], feature.width
        )
    return Distribution(network)


def _show(row: Array) -> str:
    return "(" + ", ".join([f"{x:.4g}" for x in row[:_SHOWN]] + ["..."] * (len(row) > _SHOWN)) + ")"


def _describe(feature: Feature) -> str:
    kinds = Counter(c.name for c in Distribution(feature.network).components) if feature.network else {}
    names = [name if count == 1 else f"{count} {name}" for name, count in kinds.items()]
    masses = [f"point mass at {value:.15g}" for value in feature.values]
    return " + ".join(names + (masses if len(masses) < 4 else [f"{len(masses)} point masses"]))


@np.errstate(all="ignore")
def guarded_joint_logpdf(
    distribution: JointDistribution, X: Array, *, centres: Array, spreads: Array, bounds: Array
) -> Array:
    """`logpdf` of a 2-D float array, but finite everywhere inside `bounds`, and -inf outside.

    It is at least that of the `Guard`. A value on a wall is scored just beside it.
    """
    guard = Guard(centres, spreads, bounds, weight=1e-12)

    def guarded(columns: Array) -> Array:
        moved = [f.off_walls(x) for f, x in zip(distribution._features, columns, strict=True)]
        logpdf = distribution._logpdf(np.array(moved))
        return guard.protect(np.where(logpdf < np.inf, logpdf, -np.inf), columns.T)

    return distribution._on_rows(guarded, X)
