"""Generated data, ordinary and hostile: the outcome is a valid distribution or a clear error.

CI runs a share of the seeds. For the long run, set the environment variable HOSTILE_SEEDS=10000.
"""

import os
import pickle
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from sklearn_pdfgen import CDFTransformer, IntegralRegressor, Intervals, MixtureCDFRegressor, summarize
from sklearn_pdfgen._activations import ACTIVATIONS

SEEDS = range(int(os.environ.get("HOSTILE_SEEDS", 150)))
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
    origin = min(abs(component.params["loc"]) for component in d.components) if d.components else 0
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


def use(r):
    n = int(r.choice([1, 2, 3, 5, 10, 40, 300]))
    x, weights, entry = hostile(r, n), wild_weights(r, n), r.integers(12)
    model, X = MixtureCDFRegressor(**settings(r, x)), x[:, None]
    weighted = np.ones(n, dtype=bool) if weights is None else weights > 0
    distinct = np.unique(x[weighted])
    if entry == 0:
        censored = r.choice([0, 0, 1, -1], n) * (x > x.min()) * (x < x.max())
        with may_refuse({"All rows are censored": censored[weighted].all()}):
            assert_valid(model.fit(X, sample_weight=weights, censored=censored), x)
        return
    elif entry == 1:
        y = np.sort(r.random(n))[x.argsort().argsort()].round(r.integers(2, 17))
        flat = np.ptp(x) == 0 or np.ptp(y) == 0
        with may_refuse({"y should be cumulative": flat, "A table needs two": len(distinct) < 2}):
            assert_valid(model.fit(X, y, weights), x)
        return
    elif entry == 2:
        y = r.random(n) ** 4 * 10.0 ** r.uniform(-50, 50)
        crowded = (np.diff(distinct) < 8 * np.spacing(np.abs(distinct[1:]))).any()
        with may_refuse({"A table needs two": len(distinct) < 2, "cannot describe the data": crowded}):
            assert_valid(model.set_params(target="pdf", max_iter=20).fit(X, y, weights), x)
        return
    elif entry == 3:
        model.fit(Intervals(x, x + np.abs(x) * r.random(n) * (x < x.max()), weights) + summarize(x))
    elif entry == 4:
        for batch in np.array_split(X, min(n, 3)):
            model.partial_fit(batch)
    elif entry == 5:
        X = np.column_stack([x, hostile(r, n), x if r.random() < 0.3 else ordinary(r, n)])
        model = MixtureCDFRegressor().fit(X, sample_weight=weights)
        assert np.isfinite(model.score_samples(X)).all()
        assert not np.isnan(model.sample(20, random_state=0)).any()
        assert (np.abs(model.predict(X[:2]) - 0.5) <= 0.5).all()
        return
    elif entry == 6:
        transformer = CDFTransformer(output_distribution="normal").fit(X, sample_weight=weights)
        z = transformer.transform(np.sort(X, axis=0))
        assert np.isfinite(z).all()
        assert not np.isnan(transformer.inverse_transform(z)).any()
        return
    elif entry == 7 and len(np.unique(x)) > 1 and np.abs(x).max() < 1e100:
        assert np.isfinite(IntegralRegressor().fit(X, ordinary(r, n)).predict(X)).all()
        return
    else:
        model.fit(X, sample_weight=weights)
    assert_valid(model, x)


@pytest.mark.parametrize("seed", SEEDS)
def test_hostile_data(seed):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ConvergenceWarning)
        use(np.random.default_rng(seed))


@pytest.mark.parametrize(("seed", "activations"), list(enumerate([*CONTINUOUS, *["auto"] * 20])))
def test_laws_of_a_fit(seed, activations):
    r = np.random.default_rng(seed)
    x = ordinary(r, int(r.choice([30, 400, 3000])))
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
