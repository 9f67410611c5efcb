"""`integrate` against closed forms."""

import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

from sklearn_pdfgen import ExtrapolationWarning, integrate
from sklearn_pdfgen._numerics.piecewise import Locator

INF, PI = np.inf, np.pi


def step(at):
    return lambda x: 1.0 if x > at else 0.0, lambda x: np.maximum(x - at, 0)


def pole(power, at, side):
    """(1 + d) / d^power, with d the distance from `at`."""
    return (
        lambda x: (1 + abs(x - at)) / abs(x - at) ** power,
        lambda x: side * sum(abs(x - at) ** (k - power) / (k - power) for k in (1, 2)),
    )


# name: f, an antiderivative, a, b, tol
CASES = {
    "normal": (stats.norm.pdf, special.ndtr, -10, 10, 1e-12),
    "bessel": (special.j1, lambda x: -special.j0(x), 0, 100, 1e-10),
    "fresnel": (lambda x: np.sin(PI * x * x / 2), lambda x: special.fresnel(x)[0], 0, 20, 1e-10),
    "elliptic": (
        lambda x: (1 - 0.99 * np.sin(x) ** 2) ** -0.5,
        lambda x: special.ellipkinc(x, 0.99),
        0,
        9,
        1e-10,
    ),
    "sine integral": (lambda x: math.sin(x) / x, lambda x: special.sici(x)[0], -50, 50, 1e-10),
    "kink": (lambda x: abs(x - 0.3), lambda x: (x - 0.3) * abs(x - 0.3) / 2, -1, 1, 1e-8),
    "step": (*step(1 / 3), 0, 1, 1e-8),
    "step at a midpoint": (*step(0.5), 0, 1, 1e-8),
    "step beside a": (*step(1e-7), 0, 1, 1e-10),
    "step beside b": (*step(1 - 1e-8), 0, 1, 1e-10),
    "staircase": (np.floor, lambda x: np.floor(x) * (x - (np.floor(x) + 1) / 2), 0, 50, 1e-8),
    "constant, reversed": (lambda x: 3, lambda x: 3 * x, 2, -1, 1e-12),
    "log": (math.log, lambda x: special.xlogy(x, x) - x, 0, 1, 1e-10),
    "pole at zero": (*pole(0.9, 0, 1), 0, 1, 1e-10),
    "pole at b": (*pole(0.99, 3, -1), 2, 3, 1e-10),
    "two poles": (lambda x: (1 - x * x) ** -0.5, np.arcsin, -1, 1, 1e-10),
    "far from zero": (lambda x: np.cos(x - 1e9), lambda x: np.sin(x - 1e9), 1e9, 1e9 + 10, 1e-10),
    "all mass beside a": (lambda x: np.exp(-x), lambda x: -np.exp(-x), 0, 1e12, 1e-10),
    "from infinity": (lambda x: np.exp(-x), lambda x: -np.exp(-x), INF, 0, 1e-10),
    "nothing on one side": (stats.norm(500).pdf, stats.norm(500).cdf, -INF, INF, 1e-10),
    "box on the whole line": (stats.uniform(4, 2).pdf, stats.uniform(4, 2).cdf, INF, -INF, 1e-10),
    "slow tail": (lambda x: x**-1.01, lambda x: -100 * x**-0.01, 1, INF, 1e-10),
    "signed tails": (lambda x: x / (1 + x * x) ** 2, lambda x: -0.5 / (1 + x * x), -INF, INF, 1e-10),
}


def true_error(model, antiderivative, a, b):
    low, high = np.clip(sorted((a, b)), -1e6 if np.isinf(b - a) else -INF, 1e6 if np.isinf(b - a) else INF)
    near = (high - low) * np.geomspace(1e-15, 0.5, 500)
    x = np.r_[np.linspace(low, high, 3001), low + near, high - near]
    at_a = antiderivative(np.float64(a))
    errors = model.predict(x[:, None]) - (antiderivative(x) - at_a)
    return max(np.abs(errors).max(), abs(model.integral_ - (antiderivative(np.float64(b)) - at_a)))


@pytest.mark.parametrize("name", CASES)
def test_meets_tol_and_reports_an_honest_error(name):
    f, antiderivative, a, b, tol = CASES[name]
    model = integrate(f, a, b, tol=tol)
    error = true_error(model, antiderivative, a, b)
    assert error <= tol
    assert error <= 2 * model.error_ <= 10 * tol


@pytest.mark.parametrize("seed", range(25))
def test_finds_narrow_features_anywhere(seed):
    rng = np.random.default_rng(seed)
    a, width, tol = rng.normal(0, 10), rng.uniform(1, 30), 10 ** rng.uniform(-10, -4)
    peak, box, kink = a + width * rng.uniform(0.001, 0.999, 3)
    bump, narrow = stats.norm(peak, width / 30_000 / 6), width / 30_000

    def f(x):
        return bump.pdf(x) - ((box < x) & (x < box + narrow)) + np.abs(x - kink) / width**2

    def antiderivative(x):
        return bump.cdf(x) - np.clip(x - box, 0, narrow) + (x - kink) * np.abs(x - kink) / 2 / width**2

    model = integrate(f, a, a + width, tol=tol)
    assert true_error(model, antiderivative, a, a + width) <= min(tol, 2 * model.error_)


@pytest.mark.parametrize(("unit", "height"), [(1e-100, 1), (1e100, 1), (1, 1e-200), (1, 1e200)])
def test_any_scale(unit, height):
    model = integrate(lambda x: height * np.cos(x / unit), 0, 2 * unit)
    assert model.integral_ / (unit * height) == pytest.approx(np.sin(2), abs=1e-10)
    assert model.derivative([[unit]])[0] / height == pytest.approx(np.cos(1), abs=1e-9)


@pytest.mark.parametrize(
    ("f", "b", "expected"),
    [
        (lambda x: x**3 / (math.exp(x) - 1), INF, PI**4 / 15),
        (lambda x: 1 / (x**5 * (math.exp(1 / x) - 1)), INF, PI**4 / 15),
        (lambda x: x**50 * np.exp(-x) / math.factorial(50), INF, 1),
        (lambda x: (1 - np.cos(x)) / x**2, 1, special.sici(1)[0] - 1 + np.cos(1)),
    ],
)
def test_formulas_that_overflow_or_cancel_at_an_end(f, b, expected):
    assert integrate(f, 0, b).integral_ == pytest.approx(expected, abs=1e-10)


def test_points_mark_poles_and_finer_peaks():
    def f(x):
        return abs(x - 0.3) ** -0.5 + stats.norm.pdf(x, 0.7, 1e-11)

    expected = 2 * (0.3**0.5 + 0.7**0.5) + 1
    assert integrate(f, 0, 1, points=[0.7, 0.3]).integral_ == pytest.approx(expected, abs=1e-10)
    with pytest.raises(ValueError, match=r"x = 0\.3.*points"):
        integrate(f, 0, 1)


@pytest.mark.parametrize(
    ("f", "a", "b", "message"),
    [
        (lambda x: 1 / x, 0, 1, "diverges.*near x = .*e-"),
        (lambda x: 1 / x, -1, 1, "diverges"),
        (lambda x: x**-2, 0, 1, "diverge"),
        (lambda x: 1 / (1 - x), 0, 1, "x = 1.*diverges"),
        (np.tan, 0, 2, r"x = 1\.5707.*diverge"),
        (lambda x: 1 / x, 1, INF, "diverges towards inf"),
        (lambda x: 1 / (x * np.log(x)), 2, INF, "inf.*diverge"),
        (np.sin, -INF, 0, "diverges towards -inf"),
        (lambda x: np.sqrt(1 - x), 0, 2, r"NaN.*x = 1\.0"),
        (math.sqrt, -1, 1, "NaN.*x = -"),
        (lambda x: x**0.5 if x else 0, -1, 1, "not a real number"),
        (lambda x: np.sin(x).astype(np.float32), 0, 1, "tol=1e-10 cannot be met near x = .*noisy"),
        (np.sin, 0, np.nan, "b must be"),
        (np.sin, INF, INF, "no range"),
    ],
)
def test_errors_say_what_and_where(f, a, b, message):
    with pytest.raises(ValueError, match=message):
        integrate(f, a, b)


def test_bad_arguments():
    for options, message in [
        ({"tol": 1e-18}, "cannot be met"),
        ({"tol": 0}, "tol"),
        ({"points": [2]}, "between"),
    ]:
        with pytest.raises(ValueError, match=message):
            integrate(np.sin, 0, 1, **options)
    with pytest.raises(TypeError, match="function"):
        integrate([1, 2], 0, 1)
    with pytest.raises(TypeError, match="one real number"):
        integrate(lambda x: (x, x), 0, 1)
    with pytest.raises(KeyError):
        integrate(lambda x: {}[x], 0, 1)


def test_equal_limits_and_zero():
    model = integrate(np.exp, 1, 1)
    assert model.integral_ == model.error_ == model.predict([[1]])[0] == 0
    assert model.derivative([[1]])[0] == pytest.approx(np.e)
    with pytest.warns(UserWarning, match="zero wherever"):
        assert integrate(np.zeros_like, 0, 1).integral_ == 0


def test_result_pickles_inverts_and_warns_outside():
    model = pickle.loads(pickle.dumps(integrate(lambda x: stats.norm.pdf(x), -10, 10, tol=1e-12)))
    levels = np.linspace(0.001, 0.999, 50)
    np.testing.assert_allclose(model.inverse(levels), special.ndtri(levels), atol=1e-10)
    assert model.inverse([0, 1]).tolist() == [-10, 10]
    with pytest.warns(ExtrapolationWarning):
        model.predict([[11]])
    assert integrate(lambda x: 1 / (1 + x * x), -INF, INF).inverse(0.75 * PI) == pytest.approx(1)


@pytest.mark.parametrize("count", [0, 1, 64, 1000])
def test_locator_agrees_with_searchsorted(count):
    rng = np.random.default_rng(count)
    edges = np.sort(rng.standard_cauchy(count))
    x = np.r_[rng.standard_cauchy(20_000), edges, np.nextafter(edges, -INF), -INF, INF]
    np.testing.assert_array_equal(Locator(edges, -1, 2)(x), edges.searchsorted(x, side="right"))


@pytest.mark.parametrize(
    ("f", "a", "b", "antiderivative"),
    [
        (lambda x: np.exp(-x), 0, np.inf, lambda x: -np.expm1(-x)),
        (lambda x: -1e6 / np.sqrt(x), 0, 4, lambda x: -2e6 * np.sqrt(x)),
    ],
)
def test_a_large_batch_of_levels_is_inverted_as_precisely(f, a, b, antiderivative):
    model = integrate(f, a, b)
    levels = model.integral_ * np.linspace(0, 1, 50_001)
    x = model.inverse(levels)
    np.testing.assert_allclose(antiderivative(x), levels, rtol=0, atol=2e-10 * abs(model.integral_))
    assert (np.diff(x) > 0).all()


def test_a_large_batch_is_refused_for_one_bad_level():
    model = integrate(lambda x: 0.98 + np.cos(x), 0, 6)  # It falls for a short while around pi.
    levels = np.linspace(0, 3, 50_000)
    assert np.abs(model.predict(model.inverse(levels)[:, None]) - levels).max() < 1e-10
    for level, words in [(0.98 * np.pi, "more than once"), (-1e-3, "never"), (5.7, "never")]:
        with pytest.raises(ValueError, match=words):
            model.inverse(np.append(levels, level))
