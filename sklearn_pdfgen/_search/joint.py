"""The distribution of several features: each one's own CDF, and then a mixture on their normal scores."""

from collections.abc import Sequence

import numpy as np

from .._distribution import WithMasses, resolve_seed
from .._distribution.joint import JointDistribution
from .._distribution.joint_features import SMOOTH, Feature
from .._observations.intervals import summarize_columns
from .._solvers.mixture import solve_mixture
from .._typing import Array, Random
from .fits import Fit, Settings, fit_samples
from .joint_export import export
from .joint_layers import choose_layers, for_feature, is_free, joint_guard, naming, plain_layers
from .joint_rows import Merged, Rows, find_states, number_marks
from .joint_sizes import PILOT_ROWS, Search, choose_ridge, seed_claims
from .joint_tables import fit_joint_table

MAX_FEATURES = 256

_MAX_ROWS = 100_000  # The second layer has too few parameters to learn from more; the first sees them all.
_PILOT_SHARE = 5  # The pilot is one in this many rows, once that is more than `PILOT_ROWS`.
_TRIAL_SIZE, _TRIAL_STEPS = 6, 6  # Of the mixtures under which first layers are compared.
_PARAMETER_PRICE = 2.0  # Nats. A feature's own CDF has seen the rows, and was the best of many.


@np.errstate(all="ignore")
def fit_joint(
    X: Array, y: Array | None, weights: Array, settings: Sequence[Settings], names: Array | None, rng: Random
) -> Fit:
    """Fit samples, or the table `y` of the joint CDF. NumPy's global `rng` is replaced by a fixed one."""
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(
            f"X has {X.shape[1]} features, and at most {MAX_FEATURES} are supported. Reduce them first, "
            "as with PCA."
        )
    rng = np.random.default_rng(0) if rng is resolve_seed(None) else rng
    labels = [None] * X.shape[1] if names is None else [*map(str, names)]
    if y is not None:
        return fit_joint_table(X, y, weights, settings, labels, rng)
    return _fit_samples(Merged.of(X, weights), settings, labels, rng)


def _fit_samples(
    merged: Merged, settings: Sequence[Settings], names: Sequence[str | None], rng: Random
) -> Fit:
    fits, features = [], []
    for j, (x, name) in enumerate(zip(merged.columns, names, strict=True)):
        with naming(name or j):
            fits.append(fit_samples(summarize_columns(x, merged.counts, None), for_feature(settings[j])))
        features.append(_feature(fits[-1], name, x))
    masses = [fit.distribution.network.masses.probabilities for fit in fits]
    weights, own = merged.evidence([fit.size for fit in fits])
    index, parts, states = find_states(features, masses, merged.columns, weights, rng)
    rows = Rows(merged.columns[:, index], states, weights[index] * parts, own[index])
    numbers = number_marks(features)
    counts = [np.bincount(states[j] % len(numbers[j]), rows.weights, len(numbers[j])) for j in numbers]
    frequencies = np.concatenate([[], *counts]) / weights.sum() + 1e-12 * _possible(features)

    rows = rows.thinned(_MAX_ROWS, rng)
    some = rows.thinned(max(PILOT_ROWS, len(rows.weights) // _PILOT_SHARE, 50 * len(features)), rng)
    smooth = [j for j, feature in enumerate(features) if feature.network is not None]
    steps = np.array([fit.resolution for fit in fits])
    n_parameters = [fit.n_parameters for fit in fits]
    if smooth:
        chosen = _first_layer(
            features, fits, settings, some, some.weights.sum() / weights.sum(), frequencies, rng
        )
        n_parameters = [
            n if a is b else 2 * len(a.values) for n, a, b in zip(n_parameters, features, chosen, strict=True)
        ]
        features = chosen
    read = np.reshape([rows.read(j, features[j], steps[j]) for j in smooth], (-1, 3, len(rows.weights)))
    cloud = pilot = rows.cloud(features, read, frequencies)
    if len(some.weights) < len(rows.weights):
        pilot = some.cloud(
            features,
            np.reshape([some.read(j, features[j], steps[j]) for j in smooth], (-1, 3, len(some.weights))),
            frequencies,
        )
    members = Search(cloud, pilot, choose_ridge(pilot), settings[0].request, rng).run()

    neurons = export([member.mixture for member in members], features, frequencies)
    per_neuron = (len(smooth) + 1) * (len(smooth) + 2) // 2 + len(frequencies) - len(numbers)
    return Fit(
        JointDistribution(features, neurons),
        joint_guard(fits, settings),
        weights.sum(),
        steps,
        sum(n_parameters) + len(members[0].claims) * per_neuron,
        (np.array(members[0].curve) - read[:, 2].sum(axis=0) @ rows.weights) / rows.weights.sum(),
        all(solved.converged for solved in [*fits, *members]),
    )


def _possible(features: Sequence[Feature]) -> Array:
    """Which marks can occur: all but the continuous part of a feature that has none."""
    flags = [
        [*[1] * len(features[j].values), features[j].network is not None] for j in number_marks(features)
    ]
    return np.concatenate([[], *flags])


def _feature(fit: Fit, name: str | None, x: Array) -> Feature:
    network = fit.distribution.network
    inner = network.inner if isinstance(network, WithMasses) else network
    return Feature(name, inner, network.masses.values, fit.guard["width"], (float(x.min()), float(x.max())))


def _first_layer(
    features: list[Feature],
    fits: Sequence[Fit],
    settings: Sequence[Settings],
    rows: Rows,
    share: float,
    frequencies: Array,
    rng: Random,
) -> list[Feature]:
    """The features, some with a plain layer in place of their own CDF. `rows` are that `share` of all."""
    options, reads, gains = {}, [], []
    for j, feature in enumerate(features):
        if feature.network is not None:
            smooth = rows.states[j] == SMOOTH
            plain = (
                plain_layers(rows.columns[j, smooth], rows.weights[smooth], feature.network.support)
                if is_free(settings[j])
                else []
            )
            options[j] = [feature, *(feature._replace(network=layer) for layer in plain)]
            reads.append(np.array([rows.read(j, option, fits[j].resolution) for option in options[j]]))
            gains.append(reads[-1][:, 2] @ rows.weights)
            gains[-1][0] -= (
                _PARAMETER_PRICE * share * max(fits[j].n_parameters - 2 * len(feature.values) - 2, 0.5)
            )
    size = settings[0].request.size or _TRIAL_SIZE
    size = int(np.clip(rows.weights.sum() / (4 * len(reads) + 10), 1, min(size, _TRIAL_SIZE)))

    def trial(choice: Sequence[int], start: Array | None = None) -> tuple[float, Array]:
        cloud = rows.cloud(
            features, np.array([read[i] for read, i in zip(reads, choice, strict=True)]), frequencies
        )
        solved = solve_mixture(
            cloud,
            seed_claims(cloud, size, rng) if start is None else start,
            0.01 * len(reads),
            _TRIAL_STEPS,
            0,
        )
        return sum(gain[i] for gain, i in zip(gains, choice, strict=True)) - solved.curve[-1], solved.claims

    if all(len(read) == 1 for read in reads):
        return features
    results = {}
    for kind in (0, 1):
        choice = [min(kind, len(read) - 1) for read in reads]
        _, claims = trial(choice)
        choice = choose_layers(reads, gains, rows.states[list(options)] == SMOOTH, claims * rows.weights)
        results[tuple(choice)] = claims
    choice = max(results, key=lambda c: trial(c, results[c])[0]) if len(results) > 1 else choice
    picked = {j: options[j][i] for j, i in zip(options, choice, strict=True)}
    return [picked.get(j, feature) for j, feature in enumerate(features)]
