"""Do `goodness_of_fit` and `confidence_band` keep their word when the model is true?

Targets: the test rejects 3% to 7% of data sets at the 5% level, and 90% bands cover the truth at 85% to 95%
of points. Prints a Markdown table with Monte Carlo standard errors, and exits 1 if a rate misses its target.

Both use 19 resamples, the fewest with which these levels are exact. The test then rejects only if the data
are further from their fit than every resample is, so it can stop at the first one that says otherwise.
"""

import argparse
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy import optimize, stats

from sklearn_pdfgen import Intervals, MixtureCDFRegressor, confidence_band, goodness_of_fit

METHODS = ("cdf", "pdf", "ppf")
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

    def draw(self, size, rng):
        """An unfitted model, and the data."""
        model = MixtureCDFRegressor(self.family, 1) if self.family else MixtureCDFRegressor()
        return model, self.record(self.truth, size, rng)


NORMAL, GAMMA, WEIBULL = stats.norm(10, 2), stats.gamma(3), stats.weibull_min(1.5)
CASES = {
    "fixed normal": Case(NORMAL, "normal"),
    "fixed gamma": Case(GAMMA, "gamma"),
    "fixed normal, coarsely rounded": Case(NORMAL, "normal", rounded(1.0)),
    "fixed normal, finely rounded": Case(NORMAL, "normal", rounded(0.01)),
    "fixed normal, weighted": Case(NORMAL, "normal", weighted),
    "fixed weibull, censored": Case(WEIBULL, "weibull", censored),
    "fixed gamma, histogram": Case(GAMMA, "gamma", binned),
    "fixed gamma, 30% zeros": Case(Mixture(GAMMA, zeros=0.3), "gamma"),
    "default, normal": Case(NORMAL),
    "default, gamma": Case(GAMMA),
    "default, student": Case(stats.t(4)),
    "default, two normals": Case(Mixture(stats.norm(), stats.norm(3, 0.6))),
    "default, rounded lognormal": Case(stats.lognorm(0.5, scale=10), record=rounded(1.0)),
    "default, censored weibull": Case(WEIBULL, record=censored),
}


def rejects(case, size, seed):
    rng = np.random.default_rng(seed)
    model, data = case.draw(size, rng)
    return all(
        goodness_of_fit(model, **data, n_resamples=n, random_state=rng).pvalue < 1.5 / (n + 1) for n in STAGES
    )


def covered(case, size, seed):
    """For each method, the share of points at which the band holds the truth."""
    rng = np.random.default_rng(seed)
    model, data = case.draw(size, rng)
    zeros = getattr(case.truth, "zeros", 0.0)
    levels = zeros + (1 - zeros) * LEVELS
    x, shares = case.truth.ppf(levels), []
    for method in METHODS:
        at = levels if method == "ppf" else x
        band = confidence_band(model, at=at, method=method, **data, n_resamples=19, random_state=rng)
        truth = getattr(case.truth, method)(at)
        shares.append(np.mean((band.low <= truth) & (truth <= band.high)))
    return shares


def summarize(outcomes, low, high):
    """A table cell, and whether the rate misses its target. Data sets are independent, and points are not."""
    if not len(outcomes):
        return "", False
    rate, error = 100 * np.mean(outcomes), 100 * stats.sem(np.asarray(outcomes, float))
    missed = not low <= rate <= high
    return f"{rate:.1f} ± {error:.1f}" + " (missed)" * missed, missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200, help="rows in a data set")
    parser.add_argument("--tests", type=int, default=2000, help="data sets for each rejection rate")
    parser.add_argument("--bands", type=int, default=400, help="data sets for each coverage")
    parser.add_argument("--cases", default="", help="run only the cases whose name holds this text")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cases = {name: case for name, case in CASES.items() if options.cases in name}
    if not cases:
        parser.error(f"no case matches; they are: {'; '.join(CASES)}")

    def repeat(task, name, count):
        seeds = ([options.seed, zlib.crc32(name.encode()), k] for k in range(count))
        return Parallel(options.jobs)(delayed(task)(cases[name], options.rows, seed) for seed in seeds)

    print(f"{options.rows} rows; {options.tests} data sets for a test, and {options.bands} for a band.\n")
    print("| Case | Rejected, % (3 to 7) |", *(f"{method} covered, % (85 to 95) |" for method in METHODS))
    print("|---" * 5 + "|")
    failed = False
    for name in cases:
        coverage = np.reshape(repeat(covered, name, options.bands), (-1, len(METHODS)))
        cells = [summarize(repeat(rejects, name, options.tests), 3, 7)]
        cells += [summarize(column, 85, 95) for column in coverage.T]
        print(f"| {name} |", *(f"{text} |" for text, _ in cells), flush=True)
        failed |= any(missed for _, missed in cells)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
