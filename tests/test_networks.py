"""Depth, bounds, point masses and calibration: known answers, and laws that random networks obey."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, special, stats

from sklearn_pdfgen import Distribution
from sklearn_pdfgen._activations import ACTIVATIONS
from sklearn_pdfgen._distribution import Calibrated, Layer, Neuron, Stack, Truncated, WithMasses, probit


def normal(loc=0.0, scale=1.0):
    return Layer([1], [Neuron(ACTIVATIONS["normal"], loc, scale)])


def exponential():
    return Layer([1], [Neuron(ACTIVATIONS["exponential"], 0.0, 1.0, low=0.0)])


def random_layer(rng, names=tuple(ACTIVATIONS)):
    neurons = []
    for name in rng.choice(names, rng.integers(1, 5)):
        family, wall = ACTIVATIONS[name], rng.normal(0, 2)
        low = wall if family.walls == 2 or (family.walls and not family.reflected) else -np.inf
        high = (
            wall + rng.uniform(1, 5) if family.walls == 2 or (family.walls and family.reflected) else np.inf
        )
        loc, scale = rng.normal() * family.learns_loc, rng.uniform(0.3, 1.1) if family.learns_scale else 1.0
        neurons.append(Neuron(family, loc, scale, tuple(rng.uniform(0.9, 8, len(family.shapes))), low, high))
    return Layer(rng.dirichlet(np.full(len(neurons), 2.0)), neurons)


def stacked(rng, inner):
    return Stack(inner, random_layer(rng, ("normal",)))


def bounded(rng, inner):
    low, high = Distribution(inner).ppf([rng.uniform(0, 0.3), rng.uniform(0.6, 1)])
    return Truncated(inner, low, rng.choice([high, np.inf]))


def with_masses(rng, inner):
    return WithMasses(inner, rng.normal(0, 2, 2), rng.uniform(0.02, 0.25, 2), 0.01)


def calibrated(rng, inner):
    u = np.linspace(0.03, 0.97, 12)
    return Calibrated(inner, Distribution(inner).ppf(u), np.sort(u + rng.uniform(-0.02, 0.02, 12)))


WRAPPERS = [
    (),
    (stacked,),
    (bounded,),
    (with_masses,),
    (calibrated,),
    (with_masses, stacked),
    (with_masses, bounded),
    (stacked, stacked),
    (stacked, bounded, with_masses),
    (bounded, calibrated),
]


@pytest.fixture(scope="module", params=range(30))
def random(request):
    rng = np.random.default_rng(request.param)
    network = random_layer(rng)
    for wrap in WRAPPERS[request.param % len(WRAPPERS)]:
        network = wrap(rng, network)
    return Distribution(network)


def _spread_out(distribution):
    size = np.geomspace(1e-3, 1e300, 150)
    return np.unique(np.r_[-np.inf, -size, np.linspace(-8, 8, 500), distribution.support(), size, np.inf])


def test_the_cdf_rises_from_zero_to_one(random):
    x = _spread_out(random)
    cdf = random.cdf(x)
    assert (cdf[0], cdf[-1], random.sf(-np.inf), random.sf(np.inf)) == (0, 1, 1, 0)
    assert np.diff(cdf).min() > -1e-15
    assert_allclose(cdf + random.sf(x), 1, atol=1e-13)
    assert_allclose(np.exp([random.logcdf(x), random.logsf(x)]), [cdf, random.sf(x)], rtol=1e-9, atol=1e-290)
    assert not np.isnan(random.logpdf(x)).any()


def test_the_density_is_the_derivative(random):
    x = random.ppf(np.random.default_rng(0).random(100))
    x = x[~np.isin(x, list(random.point_masses))]
    step = 1e-6 * np.minimum(0.01 / random.pdf(x), 1 + np.abs(x))
    slope = (random.cdf(x + step) - random.cdf(x - step)) / ((x + step) - (x - step))
    assert_allclose(random.pdf(x), slope, rtol=1e-5)


def test_the_shares_sum_to_one(random):
    weights = [component.weight for component in random.components]
    assert weights == sorted(weights, reverse=True)
    assert_allclose(sum(weights) + sum(random.point_masses.values()), 1)
    for value, probability in random.point_masses.items():
        assert_allclose(random.cdf(value) - random.cdf(value - 1e-13), probability, atol=1e-10)
        assert_allclose(random.pdf(value), probability / 0.01)
        assert random.ppf(random.cdf(value) - probability / 2) == value
        if random.sf(value) > 0:
            assert random.ppf(random.cdf(value)) == random.isf(random.sf(value)) == value


def test_quantiles_invert_both_tails(random):
    u = np.r_[1e-100, 1e-20, 1e-6, np.linspace(0.01, 0.99, 40), 1 - 1e-6]
    for inverse, tail, sign in ((random.ppf, random.cdf, 1), (random.isf, random.sf, -1)):
        x = inverse(u)
        slack = sign * (1e-14 * np.abs(x) + 1e-300)  # Beside a wall, floats are too coarse for equality.
        assert (tail(x - slack) <= u * (1 + 1e-10)).all()
        assert (tail(x + slack) >= u * (1 - 1e-10)).all()


def test_draws_follow_the_cdf(random):
    x, rng = random.ppf(np.linspace(0.05, 0.95, 19)), np.random.default_rng(0)
    for draws in (
        random.rvs(30_000, rng),
        random.rvs(5000, rng),
        [random.rvs(None, rng) for _ in range(300)],
    ):
        share = np.searchsorted(np.sort(draws), x, side="right") / len(draws)
        assert np.abs(share - random.cdf(x)).max() < 2 / len(draws) ** 0.5
        assert random.support()[0] <= np.min(draws) <= np.max(draws) <= random.support()[1]


@pytest.mark.parametrize("method", ["logpdf", "cdf", "sf", "logcdf", "ppf", "isf"])
def test_a_large_batch_agrees_with_a_small_one(random, method):
    if method in ("ppf", "isf"):
        small = np.r_[np.random.default_rng(0).random(500), 0, 1, 1e-300, 1e-5, 1 - 1e-5, -0.1, 1.1, np.nan]
    else:
        small = np.r_[random.rvs(500, 0), _spread_out(random), np.nan]
    large = getattr(random, method)(np.r_[small, np.full(2**14, small[0])])[: len(small)]
    expected = getattr(random, method)(small)
    assert_allclose(
        large, expected, rtol=1e-9, atol={"logpdf": 1e-9, "ppf": 1e-10, "isf": 1e-10}.get(method, 0)
    )


def test_one_draw_is_the_first_of_many():
    stack = Distribution(Stack(exponential(), normal(0.3, 1.2)))
    rng = np.random.default_rng(0)
    assert_array_equal([stack.rvs(None, rng) for _ in range(2000)], stack.rvs(2000, 0))


def test_a_pickle_gives_the_same_distribution(random):
    loaded, x = pickle.loads(pickle.dumps(random)), np.linspace(-5, 5, 21)
    assert repr(loaded) == repr(random)
    assert_array_equal([loaded.cdf(x), loaded.logpdf(x)], [random.cdf(x), random.logpdf(x)])


@pytest.mark.parametrize("seed", range(len(WRAPPERS)))
def test_an_expectation_is_the_integral_over_quantiles(seed):
    rng = np.random.default_rng(seed)
    network = random_layer(rng, ("normal", "gamma", "logistic"))
    for wrap in WRAPPERS[seed]:
        network = wrap(rng, network)
    distribution = Distribution(network)
    x = distribution.ppf((np.arange(200_000) + 0.5) / 200_000)
    assert_allclose(distribution.expect(np.tanh), np.tanh(x).mean(), atol=2e-5)


def test_stacked_normals_are_a_normal_far_into_both_tails():
    ours, theirs = Distribution(Stack(normal(1, 2), normal(0.5, 3))), stats.norm(2, 6)
    x, u = np.array([-3000.0, -200, -1, 2, 9, 200, 3000]), np.array([1e-300, 1e-20, 0.3, 0.9])
    for method, at in (("logpdf", x), ("logcdf", x), ("logsf", x), ("ppf", u), ("isf", u)):
        assert_allclose(getattr(ours, method)(at), getattr(theirs, method)(at), rtol=1e-9)
    assert_allclose([ours.mean(), ours.std()], [2, 6])
    with np.errstate(all="ignore"):
        assert_allclose(probit(normal(1, 2), x), (x - 1) / 2, rtol=1e-11)


def test_a_heavy_outer_layer_keeps_its_tail():
    outer, x = Layer([1], [Neuron(ACTIVATIONS["student"], 0.0, 1.0, (3.0,))]), np.geomspace(1, 1e100, 30)
    assert_allclose(Distribution(Stack(normal(), outer)).logpdf(x), stats.t(3).logpdf(x), rtol=1e-6)


@pytest.mark.parametrize(("scale", "density"), [(1, 1), (0.5, 0), (2, np.inf)])
def test_a_stack_has_its_limit_on_a_wall(scale, density):
    assert_allclose(Distribution(Stack(exponential(), normal(0, scale))).pdf(0), density)


def test_a_stack_turns_point_masses_into_its_jumps():
    stack = Distribution(Stack(WithMasses(exponential(), [0], [0.4], 0.1), normal(1, 2)))
    assert_allclose(stack.point_masses[0], stats.norm(1, 2).cdf(special.ndtri(0.4)))


@pytest.mark.parametrize("bounds", [(-1, 2), (0, np.inf), (-np.inf, -3), (40, 41)])
def test_a_truncated_normal(bounds):
    ours, theirs = Distribution(Truncated(normal(), *bounds)), stats.truncnorm(*bounds)
    u = np.linspace(0, 1, 11)
    x = np.r_[theirs.ppf(u[1:-1]), -50, 50]
    for method, at in (("logpdf", x), ("cdf", x), ("sf", x), ("ppf", u), ("isf", u)):
        assert_allclose(getattr(ours, method)(at), getattr(theirs, method)(at), rtol=1e-10)


def test_a_bound_keeps_relative_precision_beside_it():
    half, x = Distribution(Truncated(normal(), 0, np.inf)), np.array([1e-200, 1e-12, 1e-6, 1e-3])
    assert_allclose(half.cdf(x), special.erf(x / 2**0.5), rtol=1e-11)
    assert_allclose(half.ppf(special.erf(x / 2**0.5)), x, rtol=1e-11)


def test_weights_under_bounds_are_shares_of_the_mass_inside():
    pair = Layer([0.6, 0.4], [*normal(0).neurons, *normal(20).neurons])
    components = Distribution(Truncated(pair, 0, np.inf)).components
    assert [c.params["loc"] for c in components] == [20, 0]
    assert_allclose([c.weight for c in components], [4 / 7, 3 / 7])


@pytest.mark.parametrize("size", [1000, 100_000])
def test_point_masses_come_back_exactly(size):
    amounts = Distribution(WithMasses(exponential(), [0.7, 0], [0.1, 0.4], 0.01))
    draws = amounts.rvs(size, 0)
    assert_allclose([np.mean(draws == 0), np.mean(draws == 0.7)], [0.4, 0.1], atol=2 / size**0.5)
    assert_array_equal(amounts.cdf(draws) == 0.4, draws == 0)
    constant = Distribution(WithMasses(None, [3.7], [1], 1.0))
    assert set(constant.rvs(size, 0)) == set(constant.ppf(np.linspace(0, 1, size))) == {3.7}
    assert_array_equal(constant.cdf(np.repeat([3.6, 3.7, 3.8], size)), np.repeat([0, 1, 1], size))


@pytest.mark.parametrize("truth", [stats.logistic(0, 0.6), stats.skewnorm(2, -0.7, 1.3), stats.t(8)])
def test_calibration_passes_through_rows_and_beats_pchip(truth):
    x, between = truth.ppf(np.linspace(0.02, 0.98, 25)), truth.ppf(np.linspace(0.02, 0.98, 999))
    ours = Distribution(Calibrated(normal(), x, truth.cdf(x)))
    assert_array_equal(ours.cdf(x), truth.cdf(x))
    assert_array_equal(ours.ppf(truth.cdf(x)), x)
    assert_allclose(ours.pdf(x - 1e-10), ours.pdf(x), rtol=1e-7)
    rival = interpolate.PchipInterpolator(x, truth.cdf(x))
    errors = [np.abs(cdf(between) - truth.cdf(between)).mean() for cdf in (ours.cdf, rival)]
    assert errors[0] < errors[1] / 2


def test_calibration_rescales_the_inner_tails():
    ours, far = Distribution(Calibrated(normal(), [-1, 0, 1], [0.1, 0.5, 0.7])), np.array([10.0, 30, 100])
    assert_allclose(ours.logcdf(-far), stats.norm.logsf(far) + np.log(0.1 / stats.norm.sf(1)), rtol=1e-13)
    assert_allclose(ours.logsf(far), stats.norm.logsf(far) + np.log(0.3 / stats.norm.sf(1)), rtol=1e-13)


def test_calibration_with_flat_stretches_and_ends():
    ours = Distribution(Calibrated(normal(), np.arange(-3.0, 5), [0, 0, 0.2, 0.5, 0.5, 0.8, 1, 1]))
    assert ours.support() == (-2, 3)
    assert_array_equal(ours.cdf([-2.5, 0.3, 3.5]), [0, 0.5, 1])
    assert_array_equal(ours.pdf([-2.5, 0.3, 3.5]), 0)
    assert ours.ppf(0.5) == ours.isf(0.5) == 0


@pytest.mark.parametrize(
    "inner",
    [exponential(), normal(0, 0.05), Layer([0.5, 0.5], [*normal(-3, 0.1).neurons, *normal(3, 0.1).neurons])],
)
def test_calibration_where_the_inner_cdf_ties(inner):
    x = np.linspace(-3, 3, 13)
    ours, u = Distribution(Calibrated(inner, x, special.ndtr(x))), np.linspace(1e-4, 1 - 1e-4, 300)
    assert_array_equal(ours.cdf(x), special.ndtr(x))
    assert_allclose(ours.cdf(ours.ppf(u)), u, atol=1e-9)
    assert np.isfinite(ours.logpdf(np.linspace(-4, 4, 100))).all()
