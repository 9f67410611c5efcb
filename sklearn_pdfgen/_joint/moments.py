"""Correlations between features, in the user's units.

A feature is a function of its score. For a pair of standard normals with correlation r, Mehler's formula
gives the covariance of two such functions as the sum over n >= 1 of a_n b_n r^n, where a and b are their
coefficients in the orthonormal Hermite polynomials. So only integrals in one dimension are needed.
"""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import PchipInterpolator

from .._typing import Array
from .features import Feature
from .mixture import ScoreMixture

_NODES = np.linspace(-12, 12, 1201)  # Even, since a gap between modes is nearly a step in the function.
_TERMS = 64
_GRID = 4001  # Quantiles are solved at this many scores, and interpolated between them.


def _hermite_functions() -> tuple[Array, Array]:
    """The root of each node's weight, and the polynomials times that root."""
    root = np.exp(-(_NODES**2) / 4)
    rows = [0 * root, root / np.linalg.norm(root)]
    for n in range(_TERMS):
        rows.append((_NODES * rows[-1] - np.sqrt(n) * rows[-2]) / np.sqrt(n + 1))
    return rows[1], np.array(rows[1:])


def correlations(
    features: Sequence[Feature], neurons: ScoreMixture, means: Array, deviations: Array
) -> Array:
    """The correlation matrix, given each feature's finite mean and standard deviation."""
    root, basis = _hermite_functions()
    neuron, scale = neurons.weights.nonzero()
    spreads = np.sqrt(np.diagonal(neurons.covariances, axis1=1, axis2=2))
    # For each normal and feature: the mean, the other coefficients, and the root of what they leave out.
    series = np.zeros((_TERMS + 2, len(neuron), len(features)))
    for j in np.flatnonzero(deviations).tolist():
        feature, shares = features[j], neurons.shares[j][neuron]
        if feature.network is not None:
            reach = spreads[neuron, j] * np.sqrt(neurons.scales[neuron, scale])
            scores = neurons.means[neuron, j] + reach * _NODES[:, None]
            grid = np.sinh(np.linspace(np.arcsinh(scores.min()), np.arcsinh(scores.max()), _GRID))
            values = np.arcsinh((feature.layer.value(grid) - means[j]) / deviations[j]).clip(-300, 300)
            weighted = root[:, None] * np.sinh(PchipInterpolator(grid, values)(scores)) * shares[:, -1]
            series[:-1, :, j] = basis @ weighted
            series[-1, :, j] = np.linalg.norm(weighted - basis.T @ series[:-1, :, j], axis=0)
        series[0, :, j] += shares[:, :-1] @ ((feature.values - means[j]) / deviations[j])
    result = np.zeros((len(features), len(features)))
    for k, weight, terms in zip(neuron, neurons.weights[neuron, scale], series.swapaxes(0, 1), strict=True):
        r = neurons.covariances[k] / np.outer(spreads[k], spreads[k])
        result += weight * np.polynomial.polynomial.polyval(
            r, terms[:, :, None] * terms[:, None], tensor=False
        )
    np.fill_diagonal(result, 1.0)
    return result.clip(-1, 1)
