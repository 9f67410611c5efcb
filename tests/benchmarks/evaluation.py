"""The speed of a fitted distribution: one quantile at a time, and large batches on each kind of network.

Run ``python tests/benchmarks/evaluation.py``. Times are the best of three. "First" starts from a freshly
loaded distribution, and so includes building its tables; "later" does not.
"""

import pickle
import time

import numpy as np
from scipy import stats

from sklearn_pdfgen import MixtureCDFRegressor

ROWS, BATCH, CALLS = 20_000, 10**6, 2000
rng = np.random.default_rng(0)
DATA = {
    "one neuron": rng.gamma(2, 1, ROWS),
    "mixture": np.r_[rng.gamma(2, 1, ROWS), rng.normal(9, 1, ROWS)],
    "point mass": rng.gamma(2, 1, ROWS) * (rng.random(ROWS) < 0.7),
    "counts": rng.negative_binomial(2, 0.1, ROWS),
    "wide counts": rng.lognormal(6, 1, ROWS).round(),
    "second layer": 10 * rng.integers(0, 40, ROWS) + rng.normal(0, 0.5, ROWS),
}
LEVELS = rng.random(BATCH)


def first_and_later(distribution, job):
    times = []
    for _ in range(3):
        fresh = pickle.loads(pickle.dumps(distribution))
        start = time.perf_counter()
        job(fresh)
        middle = time.perf_counter()
        job(fresh)
        times.append([middle - start, time.perf_counter() - middle])
    return np.min(times, axis=0)


def one_at_a_time(distribution):
    for level in LEVELS[:CALLS].tolist():
        distribution.ppf(level)


if __name__ == "__main__":
    peer = first_and_later(stats.gamma(2), one_at_a_time)[1]
    print(
        f"scipy.stats.gamma(2).ppf of one value takes {peer / CALLS * 1e6:.0f} us. Cells are first / later.\n"
    )
    print(f"| Network | {CALLS} single ppf, scipy / ours | ppf, ms | cdf, ms | logpdf, ms | rvs, ms |")
    print("|---" * 6 + "|")
    for name, values in DATA.items():
        fitted = MixtureCDFRegressor().fit(values[:, None]).distribution_
        x = rng.choice(values, BATCH)
        batches = [
            lambda d: d.ppf(LEVELS),
            lambda d, x=x: d.cdf(x),
            lambda d, x=x: d.logpdf(x),
            lambda d: d.rvs(BATCH, rng),
        ]
        cells = [peer / first_and_later(fitted, one_at_a_time)]
        cells += [1e3 * first_and_later(fitted, job) for job in batches]
        print(f"| {name} | " + " | ".join(f"{first:.3g} / {later:.3g}" for first, later in cells) + " |")
