"""A joint distribution from a table of its CDF, by least squares.

Each neuron has one common factor u: given u, its scores are independent, with z_j = m_j + s_j (r_j u +
sqrt(1 - r_j^2) e_j). Its CDF is then a one-dimensional integral of a product, with a closed-form gradient
for any number of features, and its correlations r_i r_j include every one that two features can have.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from .._distribution.joint import JointDistribution
from .._distribution.joint_features import Feature
from .._distribution.joint_neurons import Neurons
from .._solvers import Local, levenberg_marquardt
from .._typing import Array, Random
from .fits import Fit, Settings, fit_cdf_table
from .joint_layers import for_feature, is_free, joint_guard, naming, plain_layers
from .request import Request

MAX_TABLE_FEATURES, MAX_TABLE_NEURONS = 16, 32

_MAX_ROWS = 1000  # A longer table is thinned at random.
_AUTO_NEURONS = 6
_STEPS = 30  # For each solve of the search.
_MAX_LOADING = 0.98  # The nodes below cannot follow a sharper factor.
_NODES = np.linspace(-4.8, 4.8, 41)
_NODE_WEIGHTS = special.softmax(-(_NODES**2) / 2)
_FLOOR = 2e-4  # A smaller error is not worth another neuron.
_PRIOR_WIDTH = 2.0  # Of every parameter, in units of the scores: it only settles what the table leaves open.
_MARGIN_ROWS, _MARGIN_DIGITS = 25, 3  # Of the table of each feature's margin, to which its own CDF is fitted.


def _unpack(theta: Array, count: int) -> tuple[Array, Array, Array, Array]:
    """The weights, and each neuron's means, deviations and loadings."""
    rows = theta.reshape(-1, 1 + 3 * count)
    means, logs, angles = np.split(rows[:, 1:], 3, axis=1)
    return special.softmax(rows[:, 0]), means, np.exp(logs), _MAX_LOADING * np.tanh(angles)


@dataclass(frozen=True)
class _Misfit:
    """Minus the log-likelihood of normal errors of unknown size, as a batch of one problem."""

    scores: Array  # (D, N)
    values: Array
    weights: Array  # Summing to one

    def evaluate(self, theta: Array) -> Local:
        shares, *columns = _unpack(theta[0], len(self.scores))
        cdfs, blocks = zip(*map(self._neuron, *columns), strict=True)
        fitted = shares @ cdfs
        jacobian = np.vstack(
            [w * np.vstack([f - fitted, *b]) for w, f, b in zip(shares, cdfs, blocks, strict=True)]
        )
        misses, size = fitted - self.values, len(fitted)
        variance = self.weights @ misses**2 + _FLOOR**2
        weighted, prior = jacobian * (self.weights * size / variance), theta[0] / _PRIOR_WIDTH**2
        curvature = weighted @ jacobian.T + np.eye(len(prior)) / _PRIOR_WIDTH**2
        value = (size * np.log(variance) + prior @ theta[0]) / 2
        return Local(np.array([value]), (weighted @ misses + prior)[None], curvature[None])

    def _neuron(self, means: Array, deviations: Array, loadings: Array) -> tuple[Array, list[Array]]:
        """A neuron's CDF, and its derivatives by each kind of parameter."""
        t, r = ((self.scores - means[:, None]) / deviations[:, None]).clip(-30, 30), loadings[:, None]
        root = np.sqrt(1 - r**2)
        given = ((t[:, :, None] - r[:, :, None] * _NODES) / root[:, :, None]).clip(-30, 30)
        factors = special.ndtr(given)
        product = factors.prod(axis=0) * _NODE_WEIGHTS
        slopes = product / factors * np.exp(-(given**2) / 2) / np.sqrt(2 * np.pi)
        by_t = slopes.sum(axis=2) / root
        by_r = by_t * t * r / root**2 - slopes @ _NODES / root**3
        return product.sum(axis=1), [
            -by_t / deviations[:, None],
            -by_t * t,
            by_r * (_MAX_LOADING - r**2 / _MAX_LOADING),
        ]

    def limit(self, theta: Array, step: Array) -> Array:
        return step / max(np.abs(step).max(), 1.0)


class _Trained(NamedTuple):
    score: float  # Half the Bayesian information criterion
    features: list[Feature]
    misfit: _Misfit
    theta: Array

    @property
    def distribution(self) -> JointDistribution:
        weights, means, deviations, loadings = _unpack(self.theta, len(self.features))
        correlations = np.where(np.eye(len(self.features)), 1.0, loadings[:, :, None] * loadings[:, None])
        covariances, ones = (
            correlations * deviations[:, :, None] * deviations[:, None],
            np.ones((len(weights), 1)),
        )
        return JointDistribution(
            self.features, Neurons(weights[:, None], ones, means, covariances, (ones,) * len(self.features))
        )


def _grow(
    features: list[Feature], columns: Array, y: Array, weights: Array, request: Request, rng: Random
) -> _Trained:
    """Mixtures on these first layers, each with one neuron split in two, while that pays."""
    count = len(features)
    misfit = _Misfit(np.array([f.scores(x) for f, x in zip(features, columns, strict=True)]), y, weights)
    # Without any loading the gradient by the loadings vanishes, and their signs have separate optima.
    starts = [
        np.r_[np.zeros(1 + 2 * count), 0.3 * signs] for signs in (np.ones(count), (-1.0) ** np.arange(count))
    ]
    found: list[_Trained] = []
    for size in range(1, (request.size or _AUTO_NEURONS) + 1):
        solutions = [
            levenberg_marquardt(misfit, start[None], min(_STEPS, request.max_iter), 0.5, secant=False)
            for start in starts
        ]
        solution = min(solutions, key=lambda s: s.local.value[0])
        theta = solution.theta[0]
        found.append(
            _Trained(solution.local.value[0] + len(theta) * np.log(len(y)) / 2, features, misfit, theta)
        )
        if request.verbose:
            print(f"{size} joint neurons: score {found[-1].score:.1f}")
        if request.size is None and size > 1 and found[-1].score > found[-2].score:
            return found[-2]
        rows = theta.reshape(size, -1).copy()
        parent, shift = rows[rows[:, 0].argmax()], np.zeros(rows.shape[1])
        shift[1 : 1 + count] = 0.4 * np.exp(parent[1 + count : 1 + 2 * count]) * rng.choice([-1, 1], count)
        parent[0] -= np.log(2)
        parent -= shift
        starts = [np.append(rows, parent + 2 * shift)]
    return found[-1]


def fit_joint_table(
    X: Array, y: Array, weights: Array, settings: Sequence[Settings], names: Sequence[str | None], rng: Random
) -> Fit:
    """Plain first layers give a rough fit; each feature's own CDF is fitted to its margin; then all again."""
    request, used = settings[0].request, weights > 0
    _check(X[used], settings, names)
    order = np.flatnonzero(used)[np.lexsort((weights[used], y[used], *X[used].T))]
    rows = np.sort(rng.permutation(len(order))[:_MAX_ROWS])
    columns, y, weights = X[order[rows]].T, y[order[rows]], weights[order[rows]] / weights[order[rows]].sum()
    options = []
    for name, x, own in zip(names, map(np.unique, X[used].T), settings, strict=True):
        # The logs of a table that starts at zero are spread as those of its other rows.
        positive = (
            plain_layers(x[x > 0], np.ones((x > 0).sum()), (max(own.bounds[0], 0.0), own.bounds[1]))[1:]
            if x[0] >= 0
            else []
        )
        layers = plain_layers(x, np.ones(len(x)), own.bounds)[:1] + positive
        options.append(
            [
                Feature(name, layer, np.empty(0), np.ptp(x) / 100, (float(x[0]), float(x[-1])))
                for layer in layers
            ]
        )
    kinds = (0, -1) if any(len(option) > 1 for option in options) else (0,)
    rough = min(
        (_grow([option[i] for option in options], columns, y, weights, request, rng) for i in kinds),
        key=lambda t: t.score,
    )

    fits = []
    for j, x in enumerate(map(np.unique, X[used].T)):
        x = np.unique(np.quantile(x, np.linspace(0, 1, max(_MARGIN_ROWS, 2))))
        margin = rough.distribution.marginal(j).cdf(x).round(_MARGIN_DIGITS)
        with naming(names[j] or j):
            fits.append(fit_cdf_table(x, margin, np.ones(len(x)), for_feature(settings[j])))
    features = [
        f._replace(network=fit.distribution.network) for f, fit in zip(rough.features, fits, strict=True)
    ]
    best, extra = _grow(features, columns, y, weights, request, rng), sum(fit.n_parameters for fit in fits)
    if is_free(settings[0]) and rough.score < best.score + extra * np.log(len(y)) / 2:
        best, extra = rough, 0
    solution = levenberg_marquardt(best.misfit, best.theta[None], request.max_iter, request.tol, secant=False)
    curve = np.exp(2 * solution.curve[:, 0] / len(y)) / 2
    distribution, converged = best._replace(theta=solution.theta[0]).distribution, bool(solution.converged[0])
    return Fit(
        distribution,
        joint_guard(fits, settings),
        used.sum(),
        np.zeros(len(names)),
        len(best.theta) - 1 + extra,
        curve,
        converged,
    )


def _check(X: Array, settings: Sequence[Settings], names: Sequence[str | None]) -> None:
    size = settings[0].request.size or 0
    if X.shape[1] > MAX_TABLE_FEATURES or size > MAX_TABLE_NEURONS:
        raise ValueError(
            f"A table of a joint CDF may have {MAX_TABLE_FEATURES} features and {MAX_TABLE_NEURONS} neurons; got "
            f"n_features={X.shape[1]} and n_components={size or 'auto'}. For samples, set target='samples'."
        )
    if settings[0].loss == "likelihood":
        raise ValueError("A table of a joint CDF is fitted by squared error. Leave loss at 'auto'.")
    for j, (x, (low, high)) in enumerate(zip(X.T, (own.bounds for own in settings), strict=True)):
        with naming(names[j] or j):
            if not np.ptp(x):
                raise ValueError(
                    f"It is constant (n_samples={len(x)}), so the table says nothing of it. Drop it."
                )
            if x.min() < low or x.max() > high:
                raise ValueError(
                    f"The table has rows outside bounds=({low:g}, {high:g}). Widen them, or drop those rows."
                )
