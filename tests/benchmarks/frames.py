"""The transformers and single rows against their peers. Run it on a quiet machine: python frames.py

Each time is the least of a few runs, and each ratio is the peer's time over ours.
"""

import timeit
import warnings

import numpy as np
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.neighbors import KernelDensity
from sklearn.preprocessing import QuantileTransformer

from sklearn_pdfgen import CDFImputer, CDFTransformer, MixtureCDFRegressor

LAWS = [stats.norm(), stats.lognorm(1), stats.gamma(2), stats.t(4), stats.beta(2, 5)]


def seconds(job, repeat=2, number=1):
    return min(timeit.repeat(job, repeat=repeat, number=number)) / number


def show(job, ours, peer, note=""):
    print(f"{job:48} {ours * 1e3:9.2f} ms {peer * 1e3:9.2f} ms {peer / ours:6.2f}  {note}")


def transformer(rng):
    laws = LAWS * 10
    X, new = (np.column_stack([law.rvs(10_000, random_state=rng) for law in laws]) for _ in range(2))
    truth = stats.norm.ppf(np.column_stack([law.cdf(x) for law, x in zip(laws, new.T, strict=True)]))
    peer = seconds(lambda: QuantileTransformer().fit_transform(X))
    errors = [
        np.sqrt(np.mean((kind(output_distribution="normal").fit(X).transform(new) - truth) ** 2))
        for kind in (CDFTransformer, QuantileTransformer)
    ]
    note = "error of new normal scores {:.3f} against {:.3f}".format(*errors)
    show("CDFTransformer, 10,000 x 50", seconds(lambda: CDFTransformer().fit_transform(X)), peer, note)
    show("The same with n_jobs=2", seconds(lambda: CDFTransformer(n_jobs=2).fit_transform(X)), peer)


def imputer(rng):
    a, b = rng.normal(size=(2, 3000))
    X = np.c_[a, b, a * b, np.exp(a / 2), np.abs(b), a + b] + rng.normal(0, 0.3, (3000, 6))
    hidden = rng.random(X.shape) < 0.15
    gappy = np.where(hidden, np.nan, X)
    forest = IterativeImputer(ExtraTreesRegressor(50, random_state=0), max_iter=4, random_state=0)
    times, errors = [], []
    for model in (CDFImputer(random_state=0), forest):
        start = timeit.default_timer()
        filled = model.fit_transform(gappy)
        times.append(timeit.default_timer() - start)
        errors.append(np.sqrt(np.mean(((filled - X) / X.std(axis=0))[hidden] ** 2)))
    show("CDFImputer, 3,000 x 6", *times, "error {:.3f} against {:.3f}".format(*errors))


def one_row(rng):
    X = rng.gamma(2, size=(1000, 1))
    pairs = {
        "score_samples": (MixtureCDFRegressor(), KernelDensity()),
        "transform": (CDFTransformer(), QuantileTransformer()),
    }
    for name, models in pairs.items():
        methods = [getattr(model.fit(X), name) for model in models]
        show(
            f"{name} of one row",
            *(seconds(lambda method=method: method(X[:1]), 3, 200) for method in methods),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"{'':48} {'ours':>12} {'peer':>12} {'ratio':>6}")
    for benchmark in (transformer, imputer, one_row):
        benchmark(np.random.default_rng(0))
