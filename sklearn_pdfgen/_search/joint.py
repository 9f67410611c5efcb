"""The distribution of several features, from samples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from .._distribution import WithMasses, resolve_seed
from .._distribution.joint import JointDistribution
from .._distribution.joint_features import Feature
from .._distribution.joint_neurons import Neurons
from .._observations.intervals import summarize_columns
from .._solvers.mixture import solve
from .._typing import Array, Random
from .fits import Fit, Settings, fit_samples
from .joint_rows import Merged, find_states, gather, read_column


@np.errstate(all="ignore")
def fit_joint(X: Array, y: Array | None, weights: Array, settings: Sequence[Settings], names: Array | None, rng: Random) -> Fit:
    if y is not None:
        raise NotImplementedError("Tables of joint CDF values are not supported yet.")
    rng = np.random.default_rng(0) if rng is resolve_seed(None) else rng
    request, merged = settings[0].request, Merged.of(X, weights)
    fits, features, masses = [], [], []
    for j, (x, own) in enumerate(zip(merged.columns, settings, strict=True)):
        fit = fit_samples(summarize_columns(x, merged.counts, None), replace(own, request=replace(request, size=None, verbose=0)))
        network = fit.distribution.network
        inner = network.inner if isinstance(network, WithMasses) else network
        features.append(Feature(None if names is None else str(names[j]), inner, network.masses.values, fit.guard["width"], (float(x.min()), float(x.max()))))
        fits.append(fit)
        masses.append(network.masses.probabilities)
    weights, own = merged.evidence([fit.size for fit in fits])
    rows, parts, states = find_states(features, masses, merged.columns, weights, rng)
    smooth = [j for j, f in enumerate(features) if f.network is not None]
    read = np.reshape([read_column(features[j], merged.columns[j, rows], fits[j].resolution) for j in smooth], (-1, 3, len(rows)))
    cloud = gather(features, read, states, weights[rows] * parts, own[rows])
    K, D = request.size or 1, len(features)
    solved = solve(cloud, rng.dirichlet(np.ones(K), len(rows)).T, len(smooth), request.max_iter, max(request.tol, 1e-3 * weights.sum()))
    mixture = solved.mixture
    means, covariances = np.zeros((K, D)), np.tile(np.eye(D), (K, 1, 1))
    means[:, smooth], covariances[:, *np.ix_(smooth, smooth)] = mixture.means, mixture.covariances
    shares = tuple(np.tile(np.append(p, max(1 - p.sum(), 0) * (f.network is not None)), (K, 1)) for f, p in zip(features, masses, strict=True))
    neurons = Neurons(mixture.counts[:, None] / mixture.counts.sum(), np.ones((K, 1)), means, covariances, shares)
    guard = {key + "s": np.array([fit.guard[key] for fit in fits]) for key in ("centre", "spread")}
    guard["bounds"] = np.array([s.bounds for s in settings])
    count = sum(fit.n_parameters for fit in fits) + K * (D + 1) * (D + 2) // 2 - 1
    return Fit(JointDistribution(features, neurons), guard, weights.sum(), np.array([fit.resolution for fit in fits]), count, np.array(solved.curve) / weights.sum(), solved.converged)
