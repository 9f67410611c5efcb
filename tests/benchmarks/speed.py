"""Time and memory beside the fastest peers, in one run: python tests/benchmarks/speed.py

Each time is the best of three, and each figure the geometric mean over the densities. Evaluation is timed
on a freshly loaded model, so that building its tables counts.
"""

import pickle
import tempfile
import time
import tracemalloc
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from densities import SUITE, UNSEEN
from KDEpy import FFTKDE
from pyvinecopulib.core import Kde1d
from scipy import stats
from scipy.stats.sampling import NumericalInversePolynomial
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity

from sklearn_pdfgen import MixtureCDFRegressor, from_pdf

DENSITIES = [SUITE[name] for name in ("gaussian", "skewed", "bimodal", "claw", "lognormal", "latency")] + [
    UNSEEN[name] for name in ("moyal", "birnbaum_saunders")
]
FORMULAS = [
    (lambda x: np.exp(-(x**2) / 2), -10, 10),
    (lambda x: x**2 * np.exp(-x), 0, 60),
    (lambda x: np.exp(-(x**2) / 2) + np.exp(-((x - 6) ** 2)), -10, 15),
]


def seconds(job, setup=tuple, calls=1, repeats=3):
    times = []
    for _ in range(repeats):
        arguments, start = setup(), time.perf_counter()
        for _ in range(calls):
            job(*arguments)
        times.append((time.perf_counter() - start) / calls)
    return min(times)


def fit(X):
    return MixtureCDFRegressor().fit(X)


def kde1d(x):
    model = Kde1d()
    model.fit(x)
    return model


def fftkde(x):
    return FFTKDE(bw="ISJ").fit(x).evaluate()


def reloaded(model):
    saved = pickle.dumps(model)
    return lambda: (pickle.loads(saved),)


def fits(truth):
    """(job, peer, target), our time, and the peer's."""
    small, large, huge = (truth.sample(n, 11)[:, None] for n in (10**3, 10**6, 10**7))
    ours = seconds(lambda: fit(small))
    grid = GridSearchCV(KernelDensity(), {"bandwidth": small.std() * np.geomspace(0.01, 1, 20)})
    yield ("Fit 1e3 rows", "KernelDensity grid of 20", 10), ours, seconds(lambda: grid.fit(small), repeats=1)
    by_bic = seconds(lambda: [GaussianMixture(k).fit(small).bic(small) for k in range(1, 11)])
    yield ("Fit 1e3 rows", "GaussianMixture by BIC", 2), ours, by_bic
    yield ("Fit 1e3 rows", "Kde1d", None), ours, seconds(lambda: kde1d(small[:, 0]))
    yield ("Fit 1e3 rows", "FFTKDE", None), ours, seconds(lambda: fftkde(small))
    ours = seconds(lambda: fit(large))
    yield ("Fit 1e6 rows", "Kde1d", 2), ours, seconds(lambda: kde1d(large[:, 0]))
    yield ("Fit 1e6 rows", "KernelDensity().fit", 1), ours, seconds(lambda: KernelDensity().fit(large))
    yield ("Fit 1e6 rows", "FFTKDE", None), ours, seconds(lambda: fftkde(large))
    yield ("Fit 1e7 rows", "FFTKDE", 2), seconds(lambda: fit(huge)), seconds(lambda: fftkde(huge))


def uses(truth):
    train, X, rng = (
        truth.sample(10**4, 12)[:, None],
        truth.sample(10**6, 13)[:, None],
        np.random.default_rng(0),
    )
    model, peer, mixture = fit(train), kde1d(train[:, 0]), GaussianMixture(3).fit(train)
    x, u, fresh, gamma = X[:, 0].copy(), rng.random(10**6), reloaded(model), stats.gamma(2.5)
    for name, target, ours, rival, theirs in (
        ("score_samples", 2, lambda m: m.score_samples(X), "Kde1d logpdf", lambda: peer.logpdf(x)),
        ("predict", 2, lambda m: m.predict(X), "Kde1d cdf", lambda: peer.cdf(x)),
        ("ppf", 2, lambda m: m.distribution_.ppf(u), "Kde1d icdf", lambda: peer.icdf(u)),
        ("sample", 1, lambda m: m.sample(10**6), "GaussianMixture(3)", lambda: mixture.sample(10**6)),
    ):
        yield (f"{name}, 1e6 points", rival, target), seconds(ours, fresh), seconds(theirs)
    one = [seconds(lambda m=m: m.score_samples(X[:1]), calls=300) for m in (model, mixture)]
    yield ("score_samples, one row", "GaussianMixture(3)", 1), *one
    one = [seconds(lambda d=d: d.rvs(random_state=rng), calls=2000) for d in (model.distribution_, gamma)]
    yield ("rvs, one value", "scipy.stats.gamma", 2), *one


def formulas(f, a, b):
    u, d = np.random.default_rng(0).random(10**6), from_pdf(f, a, b)
    peer = NumericalInversePolynomial(type("Density", (), {"pdf": staticmethod(f)}), domain=(a, b), center=1)
    theirs = seconds(lambda: peer.ppf(u))
    yield (
        ("ppf after from_pdf, 1e6 points", "NumericalInversePolynomial", 1),
        seconds(lambda: d.ppf(u)),
        theirs,
    )
    first = seconds(lambda d: d.ppf(u), reloaded(d))
    yield ("The same, first call", "NumericalInversePolynomial", None), first, theirs


def peak_megabytes(job):
    tracemalloc.start()
    result = job()
    peak = tracemalloc.get_traced_memory()[1] - getattr(result, "nbytes", 0)
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


def memory():
    print("\n| Rows in a memmap | Extra memory: fit | score_samples | predict |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        X = np.memmap(Path(folder) / "x", float, "w+", shape=(10**8, 1))
        for seed in range(100):
            X[seed * 10**6 : (seed + 1) * 10**6, 0] = SUITE["latency"].sample(10**6, seed)
        model = fit(X[: 10**5])
        for rows in (X[: 10**7], X):
            peaks = [
                peak_megabytes(lambda job=job, rows=rows: job(rows))
                for job in (fit, model.score_samples, model.predict)
            ]
            print(f"| {len(rows):.0e} | {' | '.join(peaks)} |")


def main():
    warnings.simplefilter("ignore")
    times = defaultdict(list)
    runs = [*map(fits, DENSITIES), *map(uses, DENSITIES), *(formulas(*formula) for formula in FORMULAS)]
    for key, *pair in (result for run in runs for result in run):
        times[key].append(pair)
    print(
        "| Job | Peer | Ours, ms | Peer, ms | Peer / ours | Range | Target |\n|---|---|---|---|---|---|---|"
    )
    for (job, peer, target), pairs in times.items():
        (ours, theirs), ratios = 1e3 * stats.gmean(pairs), [b / a for a, b in pairs]
        verdict = "" if target is None else f"{target}, {'met' if theirs / ours >= target else 'missed'}"
        spread = f"{min(ratios):.2g} to {max(ratios):.2g}"
        print(f"| {job} | {peer} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.3g} | {spread} | {verdict} |")
    memory()


if __name__ == "__main__":
    main()
