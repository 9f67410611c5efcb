"""Discrete fits against the observed frequencies, on scipy's families with many values.

The error is the squared Hellinger distance from the truth, at 200 rows, averaged over seeds.
"""

import numpy as np
from scipy import stats

from sklearn_pdfgen import MixtureCDFRegressor

ROWS, SEEDS = 200, range(10)
VALUES = np.arange(-300, 3000)  # All that lies above them is one more cell.
FAMILIES = [
    stats.poisson(5),
    stats.poisson(40),
    stats.binom(60, 0.3),
    stats.nbinom(3, 0.1),
    stats.nbinom(0.6, 0.05),
    stats.geom(0.1),
    stats.zipf(2),
    stats.zipf(1.5),
    stats.zipfian(1.1, 100),
    stats.logser(0.95),
    stats.yulesimon(2),
    stats.betabinom(40, 2, 5),
    stats.betabinom(30, 0.6, 0.6),
    stats.randint(0, 40),
    stats.skellam(12, 7),
    stats.dlaplace(0.3),
    stats.hypergeom(500, 200, 80),
    stats.planck(0.15),
    stats.boltzmann(0.1, 25),
]


def cells(distribution):
    return np.append(distribution.pmf(VALUES), distribution.sf(VALUES[-1]))


def error_ratio(truth):
    exact = cells(truth)
    ours = observed = 0.0
    for seed in SEEDS:
        x = truth.rvs(ROWS, random_state=seed)
        fitted = MixtureCDFRegressor().fit(x[:, None]).distribution_
        frequencies = np.bincount(np.minimum(x - VALUES[0], len(VALUES)), minlength=len(exact)) / ROWS
        ours += 1 - np.sqrt(exact * cells(fitted)).sum()
        observed += 1 - np.sqrt(exact * frequencies).sum()
    return ours / observed


if __name__ == "__main__":
    ratios = []
    for truth in FAMILIES:
        ratios.append(error_ratio(truth))
        print(f"{truth.dist.name}{truth.args}".ljust(30), f"{ratios[-1]:.2f}")
    print(f"Our error over that of the frequencies: mean {np.mean(ratios):.2f}, worst {max(ratios):.2f}")
