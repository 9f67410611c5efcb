"""Generated data, ordinary and hostile: the outcome is a valid distribution or a clear error.

CI runs a share of the seeds. For the long run, set the environment variable HOSTILE_SEEDS=10000.
"""

import os
import pickle
import warnings
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from sklearn_pdfgen import (
    CDFTransformer,
    ExtrapolationWarning,
    IntegralRegressor,
    Intervals,
    MixtureCDFRegressor,
    summarize,
)
from sklearn_pdfgen._activations import ACTIVATIONS

SEEDS = range(int(os.environ.get("HOSTILE_SEEDS", 42)))
CONTINUOUS = [name for name, activation in ACTIVATIONS.items() if not activation.discrete]


def ordinary(r, n):
    shapes = [
        lambda: r.normal(size=n),
        lambda: r.gamma(r.uniform(0.3, 5), size=n),
        lambda: -r.lognormal(0, r.uniform(0.2, 2), n),
        lambda: r.standard_t(r.uniform(0.7, 6), n),
        lambda: r.beta(*r.uniform(0.4, 4, 2), n),
        lambda: r.normal(size=n) * r.uniform(0.2, 1) + 4 * r.integers(0, r.integers(2, 5), n),
    ]
    return shapes[r.integers(len(shapes))]()


def hostile(r, n):
    x = ordinary(r, n)
    twists = [
        lambda: x * 10.0 ** r.uniform(-280, 280) / np.abs(x).max(),
        lambda: x + 10.0 ** r.uniform(0, 16),
        lambda: np.round(x / np.ptp(np.append(x, 0)) * r.integers(1, 60)),
        lambda: np.where(r.random(n) < r.random(), r.choice([0, x[0], x.max()]), x),
        lambda: np.where(r.random(n) < 0.05, r.choice([-9999, 1e30, 1e-300]), x),
        lambda: r.choice(x[:3], n) * (1 + r.integers(0, 3, n) * np.finfo(float).eps),
        lambda: np.sign(x) * 10.0 ** r.uniform(-40, 40, n),
        lambda: x,
    ]
    for _ in range(r.integers(1, 3)):
        with np.errstate(all="ignore"):
            x = np.nan_to_num(twists[r.integers(len(twists))]()).clip(-1e280, 1e280)
    return x


def wild_weights(r, n):
    options = [
        None,
        None,
        r.integers(1, 1000, n),
        10.0 ** r.uniform(-30, 30, n),
        np.append(1, r.random(n - 1) < 0.5),
    ]
    return options[r.integers(len(options))]


def settings(r, x):
    options = [
        {"activations": str(r.choice(CONTINUOUS))},
        {"activations": str(r.choice(CONTINUOUS)), "n_components": 1},
        {"activations": ("exponential", "normal", "lognormal", "gamma"), "n_components": 4, "max_iter": 40},
        {"n_components": 2},
        {"bounds": (x.min(), None)},
        {"bounds": (x.min(), np.nextafter(x.max(), np.inf))},
        {"point_masses": False, "resolution": 0},
        {"loss": "squared_error"},
        {"solver": "gd", "max_iter": 20},
        {"n_layers": 2, "max_iter": 5},
    ]
    return options[r.integers(len(options))] if r.random() < 0.5 else {}


def assert_valid(model, x):
    d = pickle.loads(pickle.dumps(model)).distribution_
    u = np.array([1e-6, 0.01, 0.2, 0.5, 0.8, 0.99, 1 - 1e-6])
    quantiles = d.ppf(u)
    assert (quantiles[1:] >= quantiles[:-1]).all()
    # Each quantile is right to the digits that the logarithm of its distance from a wall has.
    origin = min(abs(component.params.get("loc", 0)) for component in d.components) if d.components else 0
    slack = 2e-13 * np.maximum(np.abs(np.nan_to_num(quantiles)), origin) + 1e-300
    with np.errstate(over="ignore"):
        below, above = np.nan_to_num(quantiles) - slack, quantiles + slack
    assert (d.cdf(below)[quantiles > -np.inf] <= u[quantiles > -np.inf] + 1e-7).all()
    assert (d.cdf(above) >= u - 1e-7).all()
    cdf = d.cdf(np.sort(np.r_[-np.inf, x, quantiles, np.inf]))
    assert (cdf[0], cdf[-1]) == (0, 1)
    assert np.diff(cdf).min() >= -1e-12
    assert np.isfinite(model.score_samples(x[:, None])).all()
    draws = model.sample(50, random_state=0)
    assert d.support()[0] <= draws.min() <= draws.max() <= d.support()[1]
    assert sum(c.weight for c in d.components) + sum(d.point_masses.values()) == pytest.approx(1)


@contextmanager
def may_refuse(causes):
    """Let an error pass only if its words are a key of `causes`, and the input really has that fault."""
    try:
        yield
    except ValueError as error:
        if not any(holds and words in str(error) for words, holds in causes.items()):
            raise


def is_crowded(x):
    return np.ptp(x) < 1e3 * np.spacing(np.abs(x).max())


class Case(NamedTuple):
    r: np.random.Generator
    x: np.ndarray
    weights: np.ndarray | None
    model: MixtureCDFRegressor

    @property
    def X(self):
        return self.x[:, None]

    @property
    def weighted(self):
        return np.ones(len(self.x), dtype=bool) if self.weights is None else self.weights > 0

    @property
    def has_one_value(self):
        return np.ptp(self.x[self.weighted]) == 0


def samples(case):
    assert_valid(case.model.fit(case.X, sample_weight=case.weights), case.x)


def censored_rows(case, truncation=None):
    r, x, weights, model = case
    censored = r.choice([0, 0, 1, -1], len(x)) * (x > x.min()) * (x < x.max())
    with may_refuse({"All rows are censored": censored[case.weighted].all()}):
        model.fit(case.X, sample_weight=weights, censored=censored, truncation=truncation)
        assert np.isfinite(model.score(case.X, None, weights, censored, truncation))
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            assert_valid(model, x)


def truncated_rows(case):
    r, x, weights, model = case
    room = np.abs(x) * r.random((2, len(x))) + np.spacing(np.abs(x)) * 4
    windows = [
        (x.min(), None),
        (None, x.max()),
        np.column_stack([x - room[0], np.full(len(x), np.inf)]),
        np.column_stack([x - room[0], x + room[1]]),
    ]
    truncation = windows[r.integers(len(windows))]
    model.set_params(loss="auto")  # The squared error has no term for truncation.
    if r.random() < 0.3:
        return censored_rows(case, truncation)
    model.fit(case.X, sample_weight=weights, truncation=truncation)
    assert np.isfinite(model.score(case.X, sample_weight=weights, truncation=truncation))
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        assert_valid(model, x)


def counts(case):
    r, n = case.r, len(case.x)
    kinds = [
        lambda: r.poisson(10 ** r.uniform(-2, 9), n),
        lambda: r.zipf(r.uniform(1.1, 3), n).clip(max=10**15),
        lambda: r.negative_binomial(0.3, 0.01, n) * (r.random(n) < 0.6),
        lambda: r.choice(r.integers(-(10**6), 10**6, 4), n),
        lambda: np.where(r.random(n) < 0.1, -9999, r.integers(1, 6, n)),
    ]
    x = kinds[r.integers(len(kinds))]()
    options = [
        {},
        {"n_components": 2},
        {"activations": "poisson"},
        {"activations": "nbinom", "n_components": 1},
    ]
    model = MixtureCDFRegressor(discrete=True, **options[r.integers(len(options))])
    with may_refuse({"whole numbers from 0": model.activations != "auto" and x[case.weighted].min() < 0}):
        d = model.fit(x[:, None], sample_weight=case.weights).distribution_
        assert_valid(model, x.astype(float))
        draws = d.rvs(50, random_state=0)
        assert d.discrete
        assert (draws == np.rint(draws)).all()
        assert draws.min() >= 0 or x.min() < 0
        assert_allclose(d.pmf(x), d.cdf(x) - d.cdf(x - 0.75), atol=1e-9)


def cdf_table(case):
    r, x, weights, model = case
    y = np.sort(r.random(len(x)))[x.argsort().argsort()].round(r.integers(2, 17))
    flat = np.ptp(x) == 0 or np.ptp(y) == 0
    with may_refuse({"y should be cumulative": flat, "A table needs two": case.has_one_value}):
        assert_valid(model.fit(case.X, y, weights), x)


def pdf_table(case):
    r, x, weights, model = case
    y = r.random(len(x)) ** 4 * 10.0 ** r.uniform(-50, 50)
    crowded = is_crowded(x[case.weighted])
    with may_refuse({"A table needs two": case.has_one_value, "too close": crowded}):
        assert_valid(model.set_params(target="pdf", max_iter=20).fit(case.X, y, weights), x)


def histogram(case):
    r, x, _, model = case
    edges = np.sort(np.append(x, x.max() if r.random() < 0.5 else np.inf))
    amounts = (
        r.integers(1, 50, len(x)) * r.choice([1, 1 / 7, 1e-30, 1e30]) * r.choice([1, r.random()], len(x))
    )
    cumulative, closed = r.random() < 0.3, r.choice(["left", "right"])
    amounts = amounts.cumsum() if cumulative else amounts
    bins = Intervals.from_histogram(amounts, edges, cumulative=cumulative, density=False, closed=closed)
    all_open = len(x) == 1 and edges[-1] == np.inf
    out_of_reach = model.activations != "auto" and is_crowded(x)
    with may_refuse({"All rows are censored": all_open, "cannot describe the data": out_of_reach}):
        model.set_params(bounds=None).fit(bins)
        assert np.isfinite(model.bic(bins))
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            assert_valid(model, x)


def intervals(case):
    r, x, weights, model = case
    model.fit(Intervals(x, x + np.abs(x) * r.random(len(x)) * (x < x.max()), weights) + summarize(x))
    assert_valid(model, x)


def batches(case):
    for batch in np.array_split(case.X, min(len(case.x), 3)):
        case.model.partial_fit(batch)
    assert_valid(case.model, case.x)


def several_features(case):
    r, x, weights, _ = case
    X = np.column_stack([x, hostile(r, len(x)), x if r.random() < 0.3 else ordinary(r, len(x))])
    model = MixtureCDFRegressor().fit(X, sample_weight=weights)
    assert np.isfinite(model.score_samples(X)).all()
    assert not np.isnan(model.sample(20, random_state=0)).any()
    assert (np.abs(model.predict(X[:2]) - 0.5) <= 0.5).all()


def transformed(case):
    transformer = CDFTransformer(output_distribution="normal").fit(case.X, sample_weight=case.weights)
    z = transformer.transform(np.sort(case.X, axis=0))
    assert np.isfinite(z).all()
    assert not np.isnan(transformer.inverse_transform(z)).any()


def integral(case):
    if np.ptp(case.x) == 0 or np.abs(case.x).max() >= 1e100:
        return samples(case)
    assert np.isfinite(IntegralRegressor().fit(case.X, ordinary(case.r, len(case.x))).predict(case.X)).all()


ENTRIES = [
    *[samples] * 3,
    censored_rows,
    truncated_rows,
    counts,
    cdf_table,
    pdf_table,
    histogram,
    intervals,
    batches,
    several_features,
    transformed,
    integral,
]


def use(seed):
    r = np.random.default_rng(seed)
    n = int(r.choice([1, 2, 3, 5, 10, 40, 300]))
    x = hostile(r, n)
    ENTRIES[seed % len(ENTRIES)](Case(r, x, wild_weights(r, n), MixtureCDFRegressor(**settings(r, x))))


@pytest.mark.parametrize("seed", SEEDS)
def test_hostile_data(seed):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ConvergenceWarning)
        use(seed)


@pytest.mark.parametrize(("seed", "activations"), list(enumerate([*CONTINUOUS, *["auto"] * 4])))
def test_laws_of_a_fit(seed, activations):
    r = np.random.default_rng(seed)
    x = ordinary(r, int(r.choice([30, 400, 3000], p=[0.6, 0.3, 0.1])))
    x = np.round(x, 1) if seed % 4 == 3 else x

    def fit(values):
        return MixtureCDFRegressor(activations).fit(values[:, None]).distribution_

    d, unit, at = fit(x), 10 ** r.uniform(-9, 9), np.quantile(x, np.linspace(0.01, 0.99, 50)) + 1e-9
    assert_allclose(fit(r.permutation(x)).cdf(at), d.cdf(at), atol=1e-12)
    assert_allclose(fit(x * unit).cdf(at * unit), d.cdf(at), atol=1e-6 if activations == "auto" else 1e-4)
    if activations == "auto":
        assert_allclose(fit(x + 1000).cdf(at + 1000), d.cdf(at), atol=1.4 / np.sqrt(len(x)))
    if not d.point_masses:
        assert stats.kstest(d.rvs(2000, random_state=0), d.cdf).pvalue > 1e-4
        edges = d.ppf(np.linspace(0.2, 0.8, 4001))
        assert d.pdf(edges[1:] / 2 + edges[:-1] / 2) @ np.diff(edges) == pytest.approx(0.6, rel=2e-3)
