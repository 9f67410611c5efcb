"""`from_pdf` against scipy's distributions."""

import math
import pickle

import joblib
import numpy as np
import pytest
from scipy import special, stats

from sklearn_pdfgen import from_pdf

INF, PI = np.inf, np.pi
SMALL = np.r_[1e-7, 1e-4, np.linspace(0, 1, 201)[1:-1], 1 - 1e-4, 1 - 1e-7]
LARGE = np.r_[SMALL, np.random.default_rng(0).random(20_000)]


def bell(centre, width=1.0):
    return lambda x: np.exp(-(((x - centre) / width) ** 2) / 2)


def two_modes(distance):
    return (
        lambda x: bell(0)(x) + bell(distance)(x),
        lambda x: (special.ndtr(x) + special.ndtr(x - distance)) / 2,
    )


# name: f, the CDF, a, b, tol
CASES = {
    "cosine": (lambda x: 1 + np.cos(x), lambda x: (x + PI + np.sin(x)) / (2 * PI), -PI, PI, 1e-10),
    "modes far apart": (*two_modes(30), -10, 40, 1e-10),
    "modes very far apart": (*two_modes(20_000), -INF, INF, 1e-10),
    "scalar normal": (lambda x: math.exp(-x * x / 2), special.ndtr, -INF, INF, 1e-10),
    "distant": (bell(-30_000), stats.norm(-30_000).cdf, -INF, INF, 1e-10),
    "tiny": (bell(5e-7, 1e-9), stats.norm(5e-7, 1e-9).cdf, 0, INF, 1e-10),
    "huge": (bell(1e20, 1e18), stats.norm(1e20, 1e18).cdf, -INF, INF, 1e-10),
    "overflows": (lambda x: np.exp(x) / (1 + np.exp(x)) ** 2, special.expit, -INF, INF, 1e-10),
    "wall inside": (lambda x: 0 if x < 2 else math.exp(-x), stats.expon(2).cdf, -INF, INF, 1e-10),
    "box": (
        lambda x: abs(x - 0.9) < 1 / 60_000,
        stats.uniform(0.9 - 1 / 60_000, 1 / 30_000).cdf,
        0,
        1,
        1e-10,
    ),
    "cauchy": (lambda x: 1 / (1 + x * x), stats.cauchy.cdf, -INF, INF, 1e-9),
    "square-root edges": (lambda x: np.sqrt(1 - x * x), stats.semicircular.cdf, -1, 1, 1e-8),
    "poles": (lambda x: ((x - 2) * (3 - x)) ** -0.5, stats.arcsine(2).cdf, 2, 3, 1e-7),
    "pole and tail": (lambda x: x**-0.9 * np.exp(-x), stats.gamma(0.1).cdf, 0, INF, 1e-7),
}


@pytest.mark.parametrize("name", CASES)
def test_cdf_and_quantiles_in_small_and_large_batches(name):
    f, cdf, a, b, tol = CASES[name]
    distribution = from_pdf(f, a, b, tol=tol)
    for u in (SMALL, LARGE):
        x = distribution.ppf(u)
        assert np.abs(cdf(x) - u).max() <= tol
        assert np.abs(cdf(distribution.isf(u)) - (1 - u)).max() <= tol
        assert np.abs(distribution.cdf(x) - cdf(x)).max() <= tol
        assert np.abs(distribution.sf(x) - (1 - cdf(x))).max() <= tol


@pytest.mark.parametrize("name", CASES)
def test_is_a_true_distribution(name):
    f, _, a, b, _ = CASES[name]
    distribution = from_pdf(f, a, b, tol=1e-3)
    edges = distribution.network.edges.clip(-1e300, 1e300)
    x = np.sort(np.linspace(edges[:-1], edges[1:], 8), axis=None)
    assert (distribution.network.weights >= 0).all()
    assert (np.diff(distribution.cdf(x)) >= 0).all()
    assert (np.diff(distribution.sf(x)) <= 0).all()
    assert (distribution.pdf(x) >= 0).all()
    assert distribution.cdf([-INF, a, b, INF]).tolist() == [0, 0, 1, 1]
    assert distribution.pdf([-INF, INF]).tolist() == [0, 0]


def test_modes_far_apart():
    distribution = from_pdf(two_modes(30)[0], -10, 40)
    np.testing.assert_allclose(distribution.ppf([0.25, 0.75]), [0, 30], atol=1e-9)
    assert distribution.support() == (-10, 40)


@pytest.mark.parametrize("seed", range(12))
def test_narrow_peak_on_a_floor(seed):
    rng = np.random.default_rng(seed)
    peak, share = stats.norm(rng.uniform(0.01, 0.99), 1 / 30_000 / 4), rng.random()
    distribution = from_pdf(lambda x: share * peak.pdf(x) + 1 - share, 0, 1)
    x = distribution.ppf(SMALL)
    assert np.abs(share * peak.cdf(x) + (1 - share) * x - SMALL).max() <= 1e-10


@pytest.mark.parametrize("seed", range(20))
def test_narrow_peak_anywhere_on_the_line(seed):
    rng = np.random.default_rng(seed)
    centre = rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 5)
    family = [stats.norm, stats.gumbel_r, stats.laplace, stats.cauchy][seed % 4]
    truth = family(centre, abs(centre) * 10 ** rng.uniform(-4, -3))
    x = truth.ppf(SMALL)
    assert np.abs(from_pdf(truth.pdf, -INF, INF).cdf(x) - SMALL).max() <= 1e-10


@pytest.mark.parametrize(
    "truth",
    [stats.norm(3, 2), stats.t(5), stats.t(30), stats.lognorm(2), stats.weibull_min(0.3), stats.pareto(4.5)],
    ids=lambda truth: truth.dist.name,
)
def test_tails_and_moments(truth):
    distribution = from_pdf(truth.pdf, *truth.support())
    x = truth.isf([1e-3, 1e-12, 1e-30])
    np.testing.assert_allclose(distribution.sf(x), truth.sf(x), rtol=1e-6)
    np.testing.assert_allclose(distribution.logpdf(x), truth.logpdf(x), atol=1e-6)
    assert distribution.mean() == pytest.approx(truth.mean(), rel=1e-8, abs=1e-9)
    assert distribution.moment(4) == pytest.approx(truth.moment(4), rel=1e-7)


@pytest.mark.parametrize(
    ("f", "a", "order"),
    [
        (stats.t(2).pdf, -INF, 2),
        (stats.t(4).pdf, -INF, 4),
        (stats.t(30).pdf, -INF, 30),
        (stats.levy.pdf, 0, 1),
        (lambda x: x**-2, 1, 1),
        (lambda x: 1e-260 / (1 + x * x), 0, 1),
        (lambda x: np.log(x) / x**2, 1, 1),
        (lambda x: 1 / (x**2 * np.log(x)), 2, 1),
        (lambda x: x**2 / (1 + x**4), 0, 1),
        (lambda x: np.exp(-x) + 1e-20 / (1 + x) ** 3, 0, 2),
    ],
)
def test_infinite_moments(f, a, order):
    assert from_pdf(f, a, INF).moment(order) == INF


@pytest.mark.parametrize("f", [stats.cauchy(1e4, 2).pdf, lambda x: np.sinc(x) ** 2])
def test_undefined_mean(f):
    distribution = from_pdf(f, -INF, INF, tol=1e-2)
    with pytest.raises(ValueError, match="expectation"):
        distribution.mean()


def test_points_find_what_the_survey_cannot():
    with pytest.raises(ValueError, match=r"zero mass.*points"):
        from_pdf(bell(1e9), -INF, INF)
    assert from_pdf(bell(1e9), -INF, INF, points=1e9).cdf(1e9 + 1) == pytest.approx(
        special.ndtr(1), abs=1e-10
    )


@pytest.mark.parametrize(
    ("f", "a", "b", "message"),
    [
        (np.sin, 0, 4, "negative at x = "),
        (lambda x: 1 - 2 * bell(0.6, 1e-5)(x), 0, 1, r"negative at x = 0\.(59|60)"),
        (lambda x: np.where(x > 3, np.nan, np.exp(-x)), 0, INF, r"NaN.*x = 3\.0"),
        (lambda x: 1, 0, INF, "diverges"),
        (lambda x: 1e-300 / (1 + x * x), -INF, INF, "underflow"),
        (np.exp, 1, 0, "less than b"),
    ],
)
def test_errors(f, a, b, message):
    with pytest.raises(ValueError, match=message):
        from_pdf(f, a, b)


def test_rounding_below_zero_is_not_a_negative_density():
    distribution = from_pdf(lambda x: np.maximum(1 - x, 0) - 1e-17, 0, 2)
    assert distribution.mean() == pytest.approx(1 / 3)


def test_draws_and_saving(tmp_path):
    distribution = from_pdf(lambda x: x**-0.5 * np.exp(-x), 0, INF)
    assert stats.kstest(distribution.rvs(5000, random_state=0), stats.gamma(0.5).cdf).pvalue > 0.01
    saved = pickle.dumps(distribution)
    assert len(saved) < 20_000
    assert b"_integrals" not in saved
    joblib.dump(distribution, tmp_path / "saved")
    np.testing.assert_array_equal(
        joblib.load(tmp_path / "saved", mmap_mode="r").ppf(SMALL), distribution.ppf(SMALL)
    )


@pytest.mark.parametrize("truth", [stats.weibull_min(0.3), stats.weibull_min(0.5), stats.lognorm(1)])
def test_the_faintest_tail_has_no_holes(truth):
    distribution = from_pdf(truth.pdf, 0, np.inf)
    assert np.isfinite(distribution.logpdf(truth.isf(np.geomspace(1e-30, 1e-250, 2000)))).all()
    assert distribution.entropy() == pytest.approx(truth.entropy(), abs=1e-8)
