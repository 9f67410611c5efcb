"""The public distribution: scipy's conventions, large batches, saving, and guarded scores."""

import io
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_pdfgen import Distribution
from sklearn_pdfgen._activations import ACTIVATIONS
from sklearn_pdfgen._distribution import (
    FORMAT_VERSION,
    Calibrated,
    Layer,
    Neuron,
    Stack,
    Truncated,
    WithMasses,
    guarded_logpdf,
)

METHODS = ["pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"]


def gamma(a):
    return Neuron(ACTIVATIONS["gamma"], np.log(a), 1.0, (a,), 0.0)


def normal(loc, scale):
    return Neuron(ACTIVATIONS["normal"], loc, scale)


def mixture(*neurons, weights=None):
    return Distribution(Layer(weights or [1 / len(neurons)] * len(neurons), neurons))


def everything():
    inner = Stack(mixture(gamma(2), normal(8, 0.5)).network, Layer([1], [normal(0, 1.2)]))
    table = Calibrated(inner, np.array([1.0, 3, 8]), np.array([0.1, 0.4, 0.8]))
    return Distribution(WithMasses(Truncated(table, 0, 20), [0], [0.25], 0.01), observed=(0, 9))


@pytest.mark.parametrize("method", METHODS)
def test_edges_and_shapes_are_scipys(method):
    ours, theirs = getattr(mixture(gamma(2)), method), getattr(stats.gamma(2), method)
    tiny = 1e-3 if method == "logsf" else 1e-100  # SciPy 1.13 takes the log of a rounded sf.
    edges = [[-np.inf, -1, 0, tiny], [0.5, 1, 2, np.nan]]
    for x in (edges, 0.3, 1, np.float32(0.25), [], np.empty((0, 3)), np.arange(3), np.tile(edges, 3000).T):
        assert_allclose(ours(x), theirs(np.asarray(x, float)), rtol=1e-9, strict=True)
    assert isinstance(ours(0.3), float)
    assert np.isnan(ours(np.ma.array([0.5, 0.5], mask=[1, 0]))).tolist() == [True, False]


@pytest.mark.parametrize("bad", ["1.5", [1j], np.datetime64("2020-01-01")])
def test_other_than_real_numbers_are_refused(bad):
    with pytest.raises(TypeError, match="real numbers"):
        mixture(gamma(2)).cdf(bad)


def test_summaries_and_scipys_tools():
    ours, theirs = mixture(gamma(2)), stats.gamma(2)
    assert_allclose(ours.interval([0, 0.9, 1]), theirs.interval([0, 0.9, 1]))
    assert_allclose([ours.median(), ours.moment(0), ours.moment(3)], [theirs.median(), 1, 24])
    x = theirs.rvs(200, random_state=0)
    assert_allclose(stats.kstest(x, ours.cdf).pvalue, stats.kstest(x, theirs.cdf).pvalue)
    assert_allclose(stats.probplot(x, dist=ours)[1], stats.probplot(x, dist=theirs)[1])


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("interval", (95,), "between 0 and 1"),
        ("moment", (1.5,), "whole number"),
        ("rvs", (-1,), "size must"),
        ("rvs", (2.5,), "size must"),
        ("rvs", (3, "seed"), "random_state must"),
    ],
)
def test_bad_arguments_are_named(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(mixture(gamma(2)), method)(*arguments)


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_seeds_and_sizes(seed):
    pair = mixture(normal(0, 1), normal(50, 1))
    first = pair.rvs(1000, seed(1))
    assert pair.rvs((200, 100), seed(1)).shape == (200, 100)
    assert_array_equal(pair.rvs(1000, seed(1)), first)
    assert not np.array_equal(pair.rvs(1000), pair.rvs(1000))
    assert 400 < np.diff(first > 25).sum() < 600
    assert isinstance(pair.rvs(random_state=seed(1)), float)
    assert pair.rvs(0).shape == (0,)


def test_it_is_immutable():
    distribution = everything()
    before = repr(distribution)
    with pytest.raises(AttributeError, match="immutable"):
        distribution.network = None
    distribution.components[0].params.clear()
    distribution.point_masses.clear()
    assert repr(distribution) == before


def test_the_repr_shows_every_part():
    text = repr(everything())
    for part in (
        "gamma(a=2, loc=0, scale=1)",
        "point mass at 0",
        "layer",
        "calibrated",
        "bounded to [0, 20]",
    ):
        assert part in text
    assert "loc=1700000003," in repr(mixture(normal(1.7e9 + 3, 5)))


HARD = {
    "pole": mixture(gamma(0.1)),
    "two poles": mixture(Neuron(ACTIVATIONS["beta"], 0.0, 1.0, (0.5, 0.5), 2.0, 5.0)),
    "heavy": mixture(Neuron(ACTIVATIONS["student"], 3.0, 2.0, (0.7,))),
    "far apart": mixture(normal(0, 1), normal(1000, 1)),
    "offset": mixture(normal(1.7e9, 5), normal(1.7e9 + 20, 3)),
    "tiny": mixture(normal(0, 1e-300), normal(3e-300, 1e-300)),
    "huge": mixture(normal(0, 1e300), normal(3e300, 1e300)),
    "spike": mixture(normal(0, 1), normal(0.7, 1e-6), weights=[1 - 1e-7, 1e-7]),
}


@pytest.mark.parametrize("name", HARD)
def test_large_batches_are_accurate_and_monotone(name):
    distribution, u = HARD[name], np.linspace(1e-6, 1 - 1e-6, 200_000)
    x = distribution.ppf(u)
    assert np.diff(x).min() >= 0
    assert_allclose(
        x[::100], distribution.ppf(u[::100]), rtol=1e-9, atol=1e-10 * np.ptp(x[[50_000, 150_000]])
    )
    assert (distribution.cdf(np.nextafter(x, -np.inf) - 4 * np.abs(np.spacing(x))) < u + 1e-10).all()
    assert (distribution.cdf(np.nextafter(x, np.inf) + 4 * np.abs(np.spacing(x))) > u - 1e-10).all()
    x = np.sort(np.r_[x, np.linspace(x[0], x[-1], 50_000), 0.7 + np.linspace(-1e-5, 1e-5, 2000)])
    assert np.diff(distribution.cdf(x)).min() >= 0
    assert_allclose(distribution.logpdf(x)[::50], distribution.logpdf(x[::50]), rtol=1e-15, atol=1e-9)
    assert_allclose(distribution.cdf(x)[::50], distribution.cdf(x[::50]), rtol=1e-9)


def test_a_large_batch_needs_the_formula_for_few_rows():
    class Counting(Layer):
        rows = 0

        def tail(self, x, upper=False, log=False):
            self.rows += len(x)
            return super().tail(x, upper, log)

    layer = Counting([0.6, 0.4], [gamma(0.7), normal(8, 0.5)])
    distribution = Distribution(layer)
    distribution.cdf(distribution.rvs(10**6, 0))
    assert 0 < layer.rows < 40_000


def test_memory_is_the_output_and_a_bounded_block():
    distribution, x = HARD["far apart"], np.zeros(4 * 10**6, dtype=np.float32) + 0.3
    tracemalloc.start()
    distribution.pdf(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(x) + 8e6


def test_threads_share_a_distribution():
    shared, x = mixture(gamma(2), normal(8, 0.5)), np.linspace(0, 10, 50_000)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(shared.cdf, [x] * 8))
    assert_array_equal(results, [mixture(gamma(2), normal(8, 0.5)).cdf(x)] * 8)


def test_a_pickle_holds_plain_data_and_no_table():
    named = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    distribution = everything()
    saved = pickle.dumps(distribution)
    distribution.logpdf(np.linspace(0, 10, 50_000))
    assert pickle.dumps(distribution) == saved
    assert Listing(io.BytesIO(saved)).load().observed == (0, 9)
    assert {name for name in named if not name.startswith("numpy")} == {"sklearn_pdfgen.Distribution._blank"}


def test_it_loads_memory_mapped(tmp_path):
    joblib.dump(everything(), tmp_path / "saved")
    assert_array_equal(
        joblib.load(tmp_path / "saved", mmap_mode="r").ppf([0.1, 0.6]), everything().ppf([0.1, 0.6])
    )


def test_a_newer_format_is_refused():
    state = everything().__getstate__() | {"format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match=r"newer.*Upgrade"):
        Distribution.__new__(Distribution).__setstate__(state)


def _guarded(distribution, x, bounds=(-np.inf, np.inf)):
    return guarded_logpdf(distribution, np.array(x, float), centre=1.0, spread=2.0, bounds=bounds, width=0.01)


def test_the_guard_leaves_the_bulk_and_falls_with_distance():
    distribution = mixture(gamma(2))
    assert_array_equal(_guarded(distribution, [1e-6, 1, 20]), distribution.logpdf([1e-6, 1, 20]))
    for side in (-1, 1):
        scores = _guarded(distribution, side * np.geomspace(1, 1.7e308, 200))
        assert np.isfinite(scores).all()
        assert np.diff(scores).max() < 0
    assert np.isinf(_guarded(distribution, [-1, 0, 9, 10], (0, 9))).tolist() == [True, False, False, True]


def test_the_guard_weighs_next_to_nothing():
    x = 1 + np.geomspace(1e-9, 1e12, 20_000)
    weight = 2 * np.trapezoid(np.exp(_guarded(mixture(normal(-1e6, 1)), x)), x)
    assert 0.5e-12 < weight <= 1e-12


@pytest.mark.parametrize("a", [0.1, 2.0, 4.0])
def test_a_wall_or_pole_scores_as_the_mean_density_beside_it(a):
    assert_allclose(_guarded(mixture(gamma(a)), [0]), np.log(stats.gamma(a).cdf(0.01) / 0.01))
    assert _guarded(mixture(gamma(a)), [-1e-3]) < -27
