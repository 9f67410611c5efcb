"""Accuracy on default settings beside the Python peers: python tests/benchmarks/accuracy.py

Densities with a known truth are scored by squared Hellinger distance. columns.py has the real data.
"""

import argparse
import warnings

import numpy as np
from densities import SUITE, UNSEEN, hellinger2
from joblib import Parallel, delayed
from KDEpy.bw_selection import improved_sheather_jones
from pyvinecopulib.core import Kde1d
from scipy import special, stats
from sklearn.mixture import GaussianMixture

from sklearn_pdfgen import MixtureCDFRegressor

NEIGHBOURS = 24  # Bins on each side of a point, which reach at least six bandwidths


class Normals:
    def __init__(self, weights, means, scales):
        self.weights, self.means, self.scales = weights, means, scales

    def pdf(self, x):
        return (stats.norm.pdf((x[:, None] - self.means) / self.scales) / self.scales) @ self.weights

    def cdf(self, x):
        return special.ndtr((x[:, None] - self.means) / self.scales) @ self.weights


class Kernels:
    """A Gaussian kernel estimate, binned at a quarter of its bandwidth so that it suits any sample."""

    def __init__(self, x, bandwidth):
        step = bandwidth / 4
        bins, index, counts = np.unique(np.rint(x / step), return_inverse=True, return_counts=True)
        self.bandwidth = bandwidth
        # Empty kernels at both ends give every point as many neighbours.
        self.centres = np.pad(np.bincount(index, x, len(bins)) / counts, NEIGHBOURS, mode="edge")
        self.weights = np.pad(counts / len(x), NEIGHBOURS)

    def _near(self, x):
        first = np.searchsorted(self.centres[NEIGHBOURS:-NEIGHBOURS], x)
        index = first[:, None] + np.arange(2 * NEIGHBOURS)
        return first, self.weights[index], (x[:, None] - self.centres[index]) / self.bandwidth

    def logpdf(self, x):
        _, weights, z = self._near(x)
        nearest = np.abs(z).min(axis=1) ** 2 / 2
        sums = np.vecdot(weights, np.exp(nearest[:, None] - z * z / 2))
        return np.log(sums / (self.bandwidth * np.sqrt(2 * np.pi))) - nearest

    def pdf(self, x):
        return np.exp(self.logpdf(x))

    def cdf(self, x):
        first, weights, z = self._near(x)
        return np.append(0, np.cumsum(self.weights))[first] + np.vecdot(weights, special.ndtr(z))


def kde_cv(x):
    """The bandwidth that a 5-fold KernelDensity grid over 20 values picks."""
    fold = np.arange(len(x)) % 5
    bandwidths = x.std() * np.geomspace(0.003, 1, 20)
    scores = [sum(Kernels(x[fold != k], h).logpdf(x[fold == k]).sum() for k in range(5)) for h in bandwidths]
    return Kernels(x, bandwidths[np.argmax(scores)])


def kde_isj(x):
    try:
        return Kernels(x, improved_sheather_jones(x[:, None]))
    except ValueError:  # Its root finding can fail; a user would fall back on the rule of thumb.
        return kde_scott(x)


def kde_scott(x):
    return Kernels(x, x.std(ddof=1) * len(x) ** -0.2)


def gmm_bic(x):
    z = stats.zscore(x)[:, None]
    best = min((GaussianMixture(k, random_state=0).fit(z) for k in range(1, 11)), key=lambda g: g.bic(z))
    return Normals(
        best.weights_, x.mean() + x.std() * best.means_[:, 0], x.std() * best.covariances_.ravel() ** 0.5
    )


def kde1d(x):
    """Told of a bound at zero, and of excess zeros, where the data suggest them."""
    bounded = 0 <= x.min() < x.std()
    inflated = {"var_type": "zi"} if np.mean(x == 0) > 0.05 and bounded else {}
    model = Kde1d(xmin=0.0, **inflated) if bounded else Kde1d()
    model.fit(x)
    return model


def ours(x):
    return MixtureCDFRegressor().fit(x[:, None]).distribution_


METHODS = [ours, kde_cv, kde_scott, kde_isj, gmm_bic, kde1d]
PEERS = [method.__name__ for method in METHODS[1:]]


def errors(truth, n, seeds, methods=METHODS):
    warnings.simplefilter("ignore")
    nodes, weights = truth.quadrature(600)
    exact, samples = truth.pdf(nodes), [truth.sample(n, seed) for seed in seeds]
    return [np.mean([hellinger2(exact, fit(x).pdf(nodes), weights) for x in samples]) for fit in methods]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    seeds, run, losses = range(100, 100 + parser.parse_args().seeds), Parallel(n_jobs=-1), []
    row("Peer's error / ours", *PEERS)
    row(*["---"] * len(METHODS))
    for label, suite in (("30 standard", SUITE), ("12 unseen", UNSEEN)):
        for n in (200, 2000):
            table = np.array(run(delayed(errors)(truth, n, seeds) for truth in suite.values()))
            ratios = table[:, 1:] / table[:, :1]
            row(f"{label}, n = {n}", *(f"{ratio:.1f}" for ratio in stats.gmean(ratios)))
            losses += [
                f"{name} at {n} ({PEERS[r.argmin()]}, {r.min():.2f})"
                for name, r in zip(suite, ratios, strict=True)
                if r.min() < 1
            ]
    print("\nA peer wins on:", "; ".join(losses))

    smooth = {**SUITE, **UNSEEN}
    names = [
        "gaussian",
        "skewed",
        "trimodal",
        "lognormal",
        "latency",
        "cosine",
        "moyal",
        "noncentral_t",
        "hyperbolic_secant",
        "inverse_gamma",
    ]
    small, large = (
        np.ravel(run(delayed(errors)(smooth[k], n, seeds, [ours]) for k in names)) for n in (2000, 200_000)
    )
    falls = ", ".join(f"{name} {fall:.0f}" for name, fall in zip(names, small / large, strict=True))
    print(f"\nError at n = 2,000 / at 200,000: {falls}")


if __name__ == "__main__":
    main()
