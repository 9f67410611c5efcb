"""Moments and expectations are right, infinite, or an error."""

import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from sklearn_pdfgen import Distribution, ExtrapolationWarning
from sklearn_pdfgen._activations import ACTIVATIONS
from sklearn_pdfgen._distribution import Layer, Neuron, Stack, Truncated, WithMasses


def one(name, loc=0.0, scale=1.0, shapes=(), low=0.0, high=1.0):
    family = ACTIVATIONS[name]
    walls = (low if family.walls else -np.inf, high if family.walls == 2 else np.inf)
    return Layer([1], [Neuron(family, loc, scale, shapes, *walls)])


def normals(weights, locs, scale=1.0):
    return Layer(weights, [Neuron(ACTIVATIONS["normal"], loc, scale) for loc in locs])


def lomax(c):
    return Distribution(one("pareto", -np.log(c), shapes=(c,)))


NORMAL = Distribution(one("normal"))


@pytest.mark.parametrize("start", [0.3, 4.0, 10.0, 30.0])
def test_far_layers_and_indicators(start):
    excess = stats.norm.pdf(start) - start * stats.norm.sf(start)
    assert_allclose(NORMAL.expect(lambda x: max(x - start, 0)), excess, rtol=1e-8)
    assert_allclose(NORMAL.expect(lambda x: x - start, lb=start), excess, rtol=1e-8)
    assert_allclose(NORMAL.expect(lambda x: x < -start), stats.norm.sf(start), rtol=1e-9)
    window = stats.norm.sf(start) - stats.norm.sf(1.02 * start)
    assert_allclose(NORMAL.expect(lambda x: start < x < 1.02 * start), window, rtol=1e-9)


def test_conditional_expectations():
    assert_allclose(NORMAL.expect(lb=-1, ub=2, conditional=True), stats.truncnorm(-1, 2).mean(), rtol=1e-11)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(50 / np.sqrt(2))
    assert_allclose(NORMAL.expect(lb=50, conditional=True), hazard, rtol=1e-11)
    assert_allclose(NORMAL.expect(lambda x: 1, lb=0, ub=1e-14), 1e-14 * stats.norm.pdf(0), rtol=1e-11)
    assert lomax(2).expect(ub=-1) == 0
    with pytest.raises(ValueError, match="no mass between"):
        lomax(2).expect(ub=-1, conditional=True)
    with pytest.raises(ValueError, match="lb <= ub"):
        NORMAL.expect(lb=1, ub=0)


@pytest.mark.parametrize("gap", [1e-4, 0.01, 0.5])
def test_pareto_moments_either_side_of_the_critical_index(gap):
    assert_allclose(lomax(1 + gap).mean(), 1 / gap, rtol=1e-7)
    assert_allclose(lomax(1 + gap).expect(lambda x: x), 1 / gap, rtol=1e-7)
    assert_allclose(lomax(2 + gap).var(), stats.lomax(2 + gap).var(), rtol=1e-7)
    assert lomax(1 - gap).mean() == lomax(2 - gap).var() == lomax(2 - gap).expect(lambda x: x * x) == np.inf


def test_moments_at_the_critical_index_are_infinite():
    assert lomax(1).mean() == lomax(2).std() == lomax(3).moment(3) == lomax(0.05).mean() == np.inf
    assert lomax(1).expect(lambda x: -x) == -np.inf
    assert Distribution(one("student", shapes=(2.0,))).var() == np.inf


def test_a_cauchy_has_no_mean():
    cauchy = Distribution(one("student", shapes=(1.0,)))
    with pytest.raises(ValueError, match="does not exist"):
        cauchy.mean()
    assert cauchy.expect(abs) == cauchy.expect(lb=0) == np.inf
    assert_allclose(cauchy.entropy(), np.log(4 * np.pi))


@pytest.mark.parametrize(("s", "order"), [(0.5, 3), (2, 4), (2, 10), (3, 9), (12, 1)])
def test_high_moments_of_a_lognormal(s, order):
    assert_allclose(
        Distribution(one("lognormal", 0, s)).moment(order), np.exp((order * s) ** 2 / 2), rtol=1e-9
    )


def test_a_moment_beyond_the_floats_is_an_error():
    with pytest.raises(ValueError, match="cannot be computed accurately"):
        Distribution(one("lognormal", 0, 30)).mean()


def test_exponential_moments():
    exponential = Distribution(one("exponential"))
    assert_allclose(exponential.expect(lambda x: math.exp(0.99 * x)), 100, rtol=1e-9)
    assert exponential.expect(math.exp) == Distribution(one("lognormal")).expect(math.exp) == np.inf
    assert Distribution(one("gamma", np.log(6), shapes=(3.0,))).expect(np.exp) == np.inf
    assert_allclose(NORMAL.expect(math.cos), np.exp(-0.5), rtol=1e-11)


@pytest.mark.parametrize(("loc", "scale"), [(1.7e9, 5), (3e-300, 1e-300), (-3e300, 1e300), (0, 1e-9)])
def test_any_units_and_offset(loc, scale):
    pair = Distribution(normals([0.5, 0.5], [loc - 2 * scale, loc + 2 * scale], scale))
    assert_allclose(pair.mean(), loc, rtol=1e-14, atol=1e-12 * scale)
    assert_allclose(pair.std(), 5**0.5 * scale, rtol=1e-7)
    assert_allclose(
        Distribution(one("normal", loc, scale)).entropy(), NORMAL.entropy() + np.log(scale), rtol=1e-7
    )


@pytest.mark.parametrize("a", [1e-3, 0.1, 1e5])
def test_gamma_moments_with_a_pole_or_a_far_wall(a):
    gamma = Distribution(one("gamma", np.log(a), shapes=(a,)))
    assert_allclose([gamma.mean(), gamma.var()], a, rtol=1e-9)


def test_functions_with_poles():
    gamma = Distribution(one("gamma", np.log(0.5), shapes=(0.5,)))
    assert_allclose(gamma.expect(np.log), special.digamma(0.5), rtol=1e-10)
    assert_allclose(gamma.expect(math.log), special.digamma(0.5), rtol=1e-10)
    assert_allclose(gamma.entropy(), stats.gamma(0.5).entropy(), rtol=1e-9)
    assert gamma.expect(lambda x: 1 / x) == np.inf
    uniform = Distribution(one("uniform", low=1, high=2))
    assert_allclose(uniform.expect(lambda x: (x - 1) ** -0.5), 2, rtol=1e-7)
    assert_allclose(NORMAL.expect(lambda x: np.log(abs(x))), -(np.euler_gamma + np.log(2)) / 2, rtol=1e-9)


@pytest.mark.parametrize(
    "func",
    [np.sqrt, lambda x: 1 / x, lambda x: (x - 1) ** -2, lambda x: np.nan, lambda x: np.inf if x > 2 else 0],
)
def test_an_undefined_expectation_is_an_error(func):
    with pytest.raises(ValueError, match="cannot be computed"):
        NORMAL.expect(func)


@pytest.mark.parametrize(("weight", "far"), [(0.5, 1e6), (1e-20, 1e30), (1e-200, 1e150)])
def test_far_components(weight, far):
    layer = normals([1 - weight, weight], [1, far])
    assert_allclose(Distribution(layer).mean(), 1 - weight + weight * far, rtol=1e-9)
    # An identity layer hides the neurons, so that the quadrature has to find the far one by itself.
    for network in (layer, Stack(layer, one("normal"))):
        assert_allclose(Distribution(network).var(), 1 + weight * (1 - weight) * (far - 1) ** 2, rtol=1e-9)


def test_point_masses_count_and_bounds_include_them():
    amounts = Distribution(WithMasses(one("exponential"), [0, 5], [0.3, 0.1], 0.01))
    assert_allclose([amounts.mean(), amounts.moment(2)], [1.1, 3.7])
    assert_allclose(amounts.expect(lambda x: 1, lb=5), 0.1 + 0.6 * np.exp(-5))
    assert_allclose(amounts.expect(lb=5, ub=5), 0.5)
    assert amounts.expect(np.log) == -np.inf
    constant = Distribution(WithMasses(None, [3.7], [1], 1.0))
    assert (constant.mean(), constant.var()) == (3.7, 0)


def test_bounds_make_a_heavy_tail_finite():
    bounded = Distribution(Truncated(one("student", shapes=(1.0,)), 0, 1e6))
    assert_allclose(bounded.mean(), np.log1p(1e12) / 2 / np.arctan(1e6), rtol=1e-9)


def test_a_moment_that_rests_on_unobserved_mass_warns():
    lifetimes = one("exponential", np.log(10))
    short, long = (Distribution(lifetimes, observed=(-np.inf, end)) for end in (8, 100))
    for method in (short.mean, short.var, short.std, short.expect):
        with pytest.warns(ExtrapolationWarning, match="censored") as caught:
            method()
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert_allclose([long.mean(), long.std(), short.median()], [10, 10, 10 * np.log(2)])
        assert_allclose(short.expect(ub=8), 10 - 18 * np.exp(-0.8))
