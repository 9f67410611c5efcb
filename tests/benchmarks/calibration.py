"""Do `goodness_of_fit` and `confidence_band` keep their word when the model is true?

The test should reject 3% to 7% of data sets at the 5% level, and 90% bands should cover the truth at 85% to
95% of points. Prints Markdown tables with Monte Carlo standard errors, and exits 1 if a rate misses its range
by over two of those. There are three tables: `bulk`, `tails` (a quantile beyond the data) and `drift` (later
rows from the same source).

The test uses 19 resamples, the fewest with which its level is exact. It then rejects only if the data are
further from their fit than every resample is, so it can stop at the first one that says otherwise.
"""

import argparse
import re
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy import optimize, stats

from sklearn_pdfgen import Intervals, MixtureCDFRegressor, confidence_band, goodness_of_fit

LEVELS = np.linspace(0.05, 0.95, 10)
STAGES = (1, 2, 4, 12)  # 19 resamples in all.


class Mixture:
    """Equal parts of scipy distributions, and perhaps a point mass at zero."""

    def __init__(self, *parts, zeros=0.0):
        self.parts, self.zeros = parts, zeros

    def rvs(self, size, random_state):
        draws = [part.rvs(size, random_state=random_state) for part in self.parts]
        values = np.choose(random_state.integers(len(draws), size=size), draws)
        return values * (random_state.random(size) >= self.zeros)

    def pdf(self, x):
        return (1 - self.zeros) * np.mean([part.pdf(x) for part in self.parts], axis=0)

    def cdf(self, x):
        return self.zeros * (x >= 0) + (1 - self.zeros) * np.mean(
            [part.cdf(x) for part in self.parts], axis=0
        )

    def ppf(self, levels):
        return np.array([optimize.brentq(lambda x, p=p: self.cdf(x) - p, -1e3, 1e3) for p in levels])


def exact(truth, size, rng):
    return {"X": truth.rvs(size, random_state=rng)[:, None]}


def rounded(step):
    return lambda truth, size, rng: {"X": np.round(exact(truth, size, rng)["X"] / step) * step}


def censored(truth, size, rng):
    x, end = truth.rvs(size, random_state=rng), rng.uniform(0, 2 * truth.ppf(0.9), size)
    return {"X": np.minimum(x, end)[:, None], "censored": x > end}


def late_entry(truth, size, rng):
    """Subjects enter at any age if they live to it, and leave a limited time later."""
    x, entry = truth.rvs(4 * size, random_state=rng), rng.uniform(0, truth.ppf(0.8), 4 * size)
    x, entry = x[x > entry][:size], entry[x > entry][:size]
    end = entry + rng.uniform(0.5, 1, len(x)) * truth.median()
    return {"X": np.minimum(x, end)[:, None], "censored": x > end, "truncation": (entry, None)}


def deductible(truth, size, rng):
    return {"X": truth.ppf(rng.uniform(0.3, 1, (size, 1))), "truncation": (truth.ppf(0.3), None)}


def weighted(truth, size, rng):
    """Importance weights, which depend on the value."""
    proposal = stats.norm(truth.mean() + truth.std() / 2, 1.5 * truth.std())
    x = proposal.rvs(size, random_state=rng)
    return {"X": x[:, None], "sample_weight": truth.pdf(x) / proposal.pdf(x)}


def binned(truth, size, rng):
    edges = np.r_[0, np.linspace(*truth.ppf([0.1, 0.95]), 7), np.inf]
    return {"X": Intervals.from_histogram(*np.histogram(truth.rvs(size, random_state=rng), edges))}


@dataclass(frozen=True)
class Case:
    truth: object
    family: str | None = None  # None for default settings
    record: Callable = exact
    rows: int = 200

    def draw(self, rng):
        """An unfitted model, and the data."""
        model = MixtureCDFRegressor(self.family, 1) if self.family else MixtureCDFRegressor()
        return model, self.record(self.truth, self.rows, rng)


NORMAL, GAMMA, WEIBULL = stats.norm(10, 2), stats.gamma(3), stats.weibull_min(1.5)
FLOODS = stats.genextreme(-0.2, 100, 30)
CASES = {
    "fixed normal": Case(NORMAL, "normal"),
    "fixed gamma": Case(GAMMA, "gamma"),
    "fixed normal, coarsely rounded": Case(NORMAL, "normal", rounded(1.0)),
    "fixed normal, finely rounded": Case(NORMAL, "normal", rounded(0.01)),
    "fixed normal, weighted": Case(NORMAL, "normal", weighted),
    "fixed weibull, censored": Case(WEIBULL, "weibull", censored),
    "fixed gamma, histogram": Case(GAMMA, "gamma", binned),
    "fixed gamma, 30% zeros": Case(Mixture(GAMMA, zeros=0.3), "gamma"),
    "fixed weibull, late entry": Case(WEIBULL, "weibull", late_entry),
    "fixed gamma, deductible": Case(GAMMA, "gamma", deductible),
    "fixed poisson": Case(stats.poisson(3.5), "poisson"),
    "default, normal": Case(NORMAL),
    "default, gamma": Case(GAMMA),
    "default, student": Case(stats.t(4)),
    "default, two normals": Case(Mixture(stats.norm(), stats.norm(3, 0.6))),
    "default, rounded lognormal": Case(stats.lognorm(0.5, scale=10), record=rounded(1.0)),
    "default, censored weibull": Case(WEIBULL, record=censored),
    "default, counts": Case(stats.nbinom(3, 0.3)),
    "default, second layer": Case(Mixture(*(stats.norm(k, 0.2) for k in range(31))), rows=1000),
}
# Each with the level of the quantile, and the least coverage in percent.
TAILS = {
    "fixed genextreme, 100-year level from 50 maxima": (Case(FLOODS, "genextreme", rows=50), 0.99, 85),
    "fixed genextreme, the same for Gumbel maxima": (
        Case(stats.gumbel_r(100, 30), "genextreme", rows=50),
        0.99,
        85,
    ),
    "default, 100-year level from 50 maxima": (Case(FLOODS, rows=50), 0.99, 80),
    "default, 99.9% of 200 student values": (Case(stats.t(4)), 0.999, 80),
    "default, 99.9% of 200 normal values": (Case(NORMAL), 0.999, 80),
}
DRIFT = {
    "fixed normal, 1,000 rows and 1,000 more": Case(NORMAL, "normal", rows=1000),
    "fixed weibull, censored, 200 rows and 200 more": Case(WEIBULL, "weibull", censored),
    "default, normal, 1,000 rows and 1,000 more": Case(NORMAL, rows=1000),
}


def is_rejected(model, data, rng, **options):
    tests = (goodness_of_fit(model, **data, n_resamples=n, random_state=rng, **options) for n in STAGES)
    return all(test.pvalue < 1.5 / (n + 1) for test, n in zip(tests, STAGES, strict=True))


def rejects(case, rng):
    return is_rejected(*case.draw(rng), rng)


def rejects_later_rows(case, rng):
    model, data = case.draw(rng)
    return is_rejected(model.fit(**data), case.draw(rng)[1], rng, refit=False)


def covered(case, rng, n_resamples):
    """For the CDF, the density and the quantiles, the share of points at which the band holds the truth."""
    model, data = case.draw(rng)
    zeros = getattr(case.truth, "zeros", 0.0)
    levels = zeros + (1 - zeros) * LEVELS
    x = case.truth.ppf(levels)

    def share(method, at, truth):
        band = confidence_band(model, at=at, method=method, **data, n_resamples=n_resamples, random_state=rng)
        return np.mean((band.low <= truth) & (truth <= band.high), axis=-1)

    def curves(d):
        return np.array([d.cdf(x), d.ppf(levels)])

    density = "pmf" if hasattr(case.truth, "pmf") else "pdf"
    of_cdf, of_ppf = share(curves, None, curves(case.truth))
    return of_cdf, share(density, x, getattr(case.truth, density)(x)), of_ppf


def covered_quantile(case, rng, level, n_resamples):
    model, data = case.draw(rng)
    band = confidence_band(model, at=level, method="ppf", **data, n_resamples=n_resamples, random_state=rng)
    return band.low <= case.truth.ppf(level) <= band.high


def summarize(outcomes, low, high):
    """A table cell, and whether the rate misses its target. Data sets are independent, and points are not."""
    if not len(outcomes):
        return "", False
    rate = 100 * np.mean(outcomes)
    # Where all data sets agree, the error is still about one of them.
    error = 100 * (stats.sem(np.asarray(outcomes, float)) or 1 / len(outcomes))
    missed = not low - 2 * error <= rate <= high + 2 * error
    return f"{rate:.1f} ± {error:.1f}" + " (missed)" * missed, missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["bulk", "tails", "drift"])
    parser.add_argument("--tests", type=int, default=1000, help="data sets for each rejection rate")
    parser.add_argument("--bands", type=int, default=200, help="data sets for each coverage")
    parser.add_argument("--resamples", type=int, default=99, help="for each band")
    parser.add_argument("--cases", default="", help="run only the cases whose name matches this pattern")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    misses = []

    def chosen(table, cases, *columns):
        names = [name for name in cases if table in options.tables and re.search(options.cases, name)]
        if names:
            print("\n| Case |", *(f"{column} |" for column in columns))
            print("|---" * (len(columns) + 1) + "|")
        return [(name, cases[name]) for name in names]

    def repeat(task, name, case, count, *arguments):
        generators = (
            np.random.default_rng([options.seed, zlib.crc32(name.encode()), k]) for k in range(count)
        )
        return Parallel(options.jobs)(delayed(task)(case, rng, *arguments) for rng in generators)

    def report(name, *cells):
        print(f"| {name} |", *(f"{text} |" for text, _ in cells), flush=True)
        misses.extend(missed for _, missed in cells)

    print(
        f"{options.tests} data sets for a test; {options.bands} for a band of {options.resamples} resamples."
    )
    for name, case in chosen(
        "bulk", CASES, "Rejected, %", "cdf covered, %", "pdf covered, %", "ppf covered, %"
    ):
        coverage = np.reshape(repeat(covered, name, case, options.bands, options.resamples), (-1, 3))
        rejected = summarize(repeat(rejects, name, case, options.tests), 3, 7)
        # The quantile of a count is often on a limit, which holds it.
        highs = 95, 95, 100 if hasattr(case.truth, "pmf") else 95
        report(
            name,
            rejected,
            *(summarize(column, 85, high) for column, high in zip(coverage.T, highs, strict=True)),
        )
    for name, (case, level, least) in chosen("tails", TAILS, "Covered, %"):
        outcomes = repeat(covered_quantile, name, case, options.bands, level, options.resamples)
        report(name, summarize(outcomes, least, 100))
    for name, case in chosen("drift", DRIFT, "Rejected, %"):
        report(name, summarize(repeat(rejects_later_rows, name, case, options.tests), 3, 7))
    return int(any(misses))


if __name__ == "__main__":
    sys.exit(main())
