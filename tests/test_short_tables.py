"""Tables of a few quantiles, tables with jumps, and what `target="auto"` takes for a table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from scipy.interpolate import PchipInterpolator
from scipy.signal import find_peaks

from sklearn_pdfgen import IgnoredTargetWarning, MixtureCDFRegressor

DECILES = np.arange(1, 10) / 10


@pytest.fixture(params=range(3))
def r(request):
    return np.random.default_rng(request.param)


def fit(x, y, **settings):
    return MixtureCDFRegressor(**settings).fit(np.reshape(x, (len(y), -1)), y).distribution_


def count_peaks(heights, prominence=0.0):
    return len(find_peaks(np.r_[-1e9, np.log(heights), -1e9], prominence=prominence)[0])


def count_modes(d, prominence=0.0):
    return count_peaks(d.pdf(d.ppf(np.linspace(0.001, 0.999, 1500))), prominence)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 10, 1000], [0.05, 0.5, 0.95]),
        ([2, 5, 8, 12, 30], [0.05, 0.25, 0.5, 0.75, 0.95]),
        ([-40, 3, 5], [0.1, 0.5, 0.9]),
        ([0, 10, 15, 40], [0, 0.4, 0.7, 1]),
    ],
)
def test_an_experts_quantiles_give_one_smooth_mode(x, y):
    d = fit(x, y)
    assert_allclose(d.cdf(x), y, atol=1e-9)
    assert count_modes(d) == 1
    inner = np.array(x[1:-1])
    assert_allclose(d.pdf(inner * (1 - 1e-6)), d.pdf(inner * (1 + 1e-6)), rtol=1e-3)
    assert np.isfinite(d.std())


@pytest.mark.parametrize("seed", range(6))
def test_no_modes_that_the_rows_do_not_force(seed):
    r = np.random.default_rng(seed)
    y = np.sort(r.choice(np.arange(1, 20) / 20, r.integers(3, 11), replace=False))
    x = r.normal(0, 20) + np.cumsum(r.lognormal(0, 0.8, len(y)))
    d = fit(x, y)
    assert_allclose(d.ppf(y), x, rtol=1e-8)
    # Where two cells are equally dense the density is level, and the second layer ripples by under 0.1%.
    assert count_modes(d, prominence=1e-3) == count_peaks(np.diff(y) / np.diff(x))


def test_deciles_with_the_maximum_are_no_sample(r):
    values = np.r_[r.lognormal(1, 0.3, 60_000), r.lognormal(4, 0.3, 40_000)]
    y = np.arange(1, 11) / 10
    x = np.quantile(values, y)
    assert_allclose(fit(x, y).ppf(y), x, rtol=1e-8)


def test_a_table_with_heaps_is_interpolated_as_well_as_by_a_cubic():
    r = np.random.default_rng(0)
    incomes = np.sort(r.gamma(1.5, 40, 20_000) + r.choice(r.normal(0, 8, 30), 20_000))
    x = np.linspace(10, 200, 29)
    y = np.searchsorted(incomes, x) / len(incomes)
    ours, cubic = fit(x[::2], y[::2]).cdf, PchipInterpolator(x[::2], y[::2])
    assert np.abs(ours(x) - y).mean() < 1.1 * np.abs(cubic(x) - y).mean()


def test_a_thin_far_tail_does_not_disturb_the_bulk():
    x = np.geomspace(0.05, 30, 26)
    bulk = stats.weibull_min(2)
    y = 0.98 * bulk.cdf(x) + 0.02 * np.sort(np.random.default_rng(0).random(26)) * (x > 3)
    between = np.linspace(0.3, 1.8, 50)
    assert_allclose(fit(x, y).pdf(between), 0.98 * bulk.pdf(between), rtol=0.1)


@pytest.mark.parametrize(
    ("x", "y", "masses"),
    [
        ([1, 1, 1, 2, 5, 40], [0.1, 0.25, 0.5, 0.75, 0.9, 0.99], {1: 0.5}),
        ([0, 0, 0, 0, 1.5, 3.1, 4.7, 6.6, 9.4], DECILES, {0: 0.4}),
        ([-3, -1, 0, 0, 0, 2, 5, 9, 9], DECILES, {0: 0.2, 9: 0.2}),
        ([1, 1, 2, 2, 4, 4], [0, 0.3, 0.3, 0.8, 0.8, 1], {1: 0.3, 2: 0.5, 4: 0.2}),
    ],
)
def test_a_repeated_x_is_a_jump(x, y, masses):
    x, y = np.array(x), np.array(y)
    order = np.random.default_rng(0).permutation(len(x))
    d = fit(x[order], y[order])
    assert d.point_masses == approx(masses)
    assert np.isfinite(d.std())
    last = np.append(np.diff(x) > 0, False)
    assert_allclose(d.cdf(x[last]), y[last], atol=1e-9)
    reached = np.append(True, np.diff(y) > 0) & (y > 0)
    assert_allclose(d.ppf(y[reached] - 1e-12), x[reached], atol=1e-8)
    assert (d.cdf(x[0] - 1e-9) == 0) == (x[0] in masses)


def test_repeats_are_averaged_in_a_noisy_table_or_for_a_given_network(r):
    x = np.repeat(np.linspace(-2, 2, 20), 3)
    assert not fit(x, stats.norm.cdf(x) + r.normal(0, 0.02, 60)).point_masses
    assert not fit([1, 1, 2, 5], [0.1, 0.3, 0.5, 0.9], activations="lognormal", n_components=1).point_masses


def test_the_empirical_cdf_of_counts(r):
    x = np.sort(r.poisson(3, 1000))
    d = fit(x, np.arange(1, 1001) / 1000)
    assert_allclose(d.cdf(np.arange(8)), stats.poisson(3).cdf(np.arange(8)), atol=0.04)


@pytest.mark.parametrize("features", [1, 3])
def test_a_pipelines_target_is_no_cdf(r, features):
    X = r.normal(50, 10, (500, features))
    y = np.clip(0.3 + (X.mean(axis=1) - 50) / 60 + r.normal(0, 0.1, 500), 0, 1)
    with pytest.raises(ValueError, match=r"target=.*ConditionalCDFRegressor"):
        fit(X, y)


def test_noise_is_accepted_if_small_or_declared(r):
    x = r.normal(size=100)
    for noise, target in ((0.02, "auto"), (0.1, "cdf")):
        y = np.clip(stats.norm.cdf(x) + r.normal(0, noise, 100), 0, 1)
        assert fit(x, y, target=target).median() == approx(0, abs=noise)


def test_an_ignored_y_points_to_the_regressor():
    X = np.random.default_rng(0).normal(size=(40, 2))
    with pytest.warns(IgnoredTargetWarning, match="ConditionalCDFRegressor"):
        fit(X, X.sum(axis=1))


@pytest.mark.parametrize(
    ("x", "y", "weights"),
    [
        ([12, 12, 15, 15, 80, 300], [0.5, 0.75, 0.9, 0.95, 0.99, 0.999], None),
        ([0, 3, 68, 288], [0, 0.75, 0.95, 0.995], [2, 2, 1, 1]),
    ],
)
def test_ties_and_weights_leave_a_long_tail_smooth(x, y, weights):
    fitted = MixtureCDFRegressor().fit(np.c_[x], y, sample_weight=weights).distribution_
    assert (np.diff(fitted.pdf(np.linspace(20, 400, 500))) < 0).all()


@pytest.mark.parametrize("settings", [{"activations": "poisson"}, {"discrete": True}])
def test_a_table_of_counts_is_refused_with_the_cure(settings):
    k = np.arange(12)
    with pytest.raises(ValueError, match="sample_weight"):
        MixtureCDFRegressor(**settings).fit(np.c_[k], stats.poisson(3).cdf(k))
