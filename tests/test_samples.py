"""Samples as users bring them, against their known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KernelDensity

from sklearn_pdfgen import Activation, MixtureCDFRegressor
from sklearn_pdfgen._activations import ACTIVATIONS


@pytest.fixture(params=[0, 1, 2])
def r(request):
    return np.random.default_rng(request.param)


def model(x, weights=None, **settings):
    return MixtureCDFRegressor(**settings).fit(np.reshape(x, (-1, 1)), sample_weight=weights)


def fit(x, weights=None, **settings):
    return model(x, weights, **settings).distribution_


def count_modes(d, low, high):
    rising = np.diff(d.pdf(np.linspace(low, high, 400))) > 0
    return np.count_nonzero(rising[:-1] & ~rising[1:])


def hellinger(d, truth):
    x = truth.rvs(100_000, random_state=99)
    return np.mean((np.sqrt(d.pdf(x) / truth.pdf(x)) - 1) ** 2) / 2


def test_wall_at_zero(r):
    d = fit(r.exponential(1, 2000))
    assert d.pdf(0.01) == approx(0.99, rel=0.1)
    assert d.cdf(0) < 1e-12
    assert d.rvs(20000, random_state=0).min() >= 0


def test_quantiles_of_a_mixture(r):
    d = fit(np.r_[r.normal(0, 1, 1500), r.normal(6, 0.5, 500)])
    assert_allclose(d.ppf([0.375, 0.875]), [0, 6], atol=0.08)
    u = np.linspace(0.001, 0.999, 99)
    assert_allclose(d.cdf(d.ppf(u)), u, atol=1e-10)


def test_unlike_families_are_readable(r):
    d = fit(np.r_[r.exponential(1, 1200), r.normal(8, 0.5, 800)])
    assert [c.weight for c in d.components] == approx([0.6, 0.4], abs=0.01)
    assert d.components[1].name == "normal"
    assert d.pdf(8) == approx(0.319, rel=0.08)


def test_constant():
    m = model(np.full(50, 3.7))
    assert (m.distribution_.ppf([0.01, 0.5, 0.99]) == 3.7).all()
    assert (m.sample(10) == 3.7).all()
    assert m.predict([[3.6], [3.8]]).tolist() == [0, 1]


def test_mostly_one_value(r):
    d = fit(np.r_[np.full(80, 5.0), r.normal(7, 1, 20)])
    assert d.point_masses == {5.0: approx(0.8)}


def test_zeros_among_amounts(r):
    d = fit(r.gamma(2, 3, 3000) * (r.random(3000) > 0.4))
    assert_allclose(d.cdf([0, 6]), [0.4, 0.756], atol=0.025)
    assert np.mean(d.rvs(20000, random_state=0) == 0) == approx(0.4, abs=0.03)


@pytest.mark.parametrize("digits", [1, 12])
def test_saturated_sensor(r, digits):
    d = fit(np.minimum(r.normal(0, 1, 4000), 1).round(digits))
    assert list(d.point_masses) == [1.0]
    assert d.sf(0.9) == approx(stats.norm.sf(0.9), abs=0.02)
    assert d.sf(1.06) < 0.003


def test_a_point_mass_is_no_anomaly_in_any_units(r):
    x = r.standard_t(4, 3000) * 0.01 * (r.random(3000) > 0.1)
    scores = [model(x * unit).score_samples(x[:, None] * unit) + np.log(unit) for unit in (1, 100)]
    assert_allclose(*scores, atol=1e-5)
    assert scores[0][x == 0].min() > np.median(scores[0])


@pytest.mark.parametrize("strays", [0, 30])
def test_rounded(r, strays):
    m = model(np.r_[np.round(r.normal(20, 2, 20000)), r.normal(20, 2, strays)], discrete=False)
    assert m.resolution_ == 1
    assert not m.distribution_.point_masses
    assert_allclose(m.distribution_.pdf([20, 20.5]), [0.1995, 0.1933], rtol=0.02)


@pytest.mark.parametrize("step", [0.01, 0.254, 1 / 60, 25])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_finds_the_step(r, step, dtype):
    assert model((step * np.round(r.normal(500, 40, 600))).astype(dtype)).resolution_ == approx(
        step, rel=1e-4
    )


def test_a_given_step_undoes_coarse_rounding(r):
    assert fit(np.round(r.normal(0.3, 0.6, 5000)), resolution=1).std() == approx(0.6, rel=0.04)


def test_counts_with_zeros_score_well(r):
    x = r.poisson(2, 3000)
    m = model(x)
    assert not m.distribution_.point_masses
    assert_allclose(
        np.diff(m.predict(np.arange(-0.5, 5)[:, None])), stats.poisson(2).pmf(range(5)), atol=0.02
    )
    assert m.score_samples([[0]])[0] > -4


def test_heaps_predict_new_data(r):
    def draw():
        x = r.gamma(4, 7, 1500)
        return np.where(r.random(1500) < 0.7, 5 * np.round(x / 5), np.round(x))

    d, fresh = fit(draw()), draw()
    assert d.cdf(25.5) - d.cdf(24.5) == approx(np.mean(fresh == 25), abs=0.035)
    assert d.cdf(23.5) - d.cdf(22.5) < 0.02


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e200])
def test_units(r, unit):
    assert fit(r.normal(0, 1, 1000) * unit).pdf(0) * unit == approx(0.399, rel=0.08)


def test_huge_offset(r):
    d = fit(1.7e9 + r.normal(0, 5, 1000))
    assert d.std() == approx(5, rel=0.08)
    assert d.cdf(1.7e9 + 5) == approx(0.841, abs=0.03)


def test_long_tail(r):
    d = fit(r.lognormal(0, 2, 5000))
    assert d.pdf(1) == approx(0.1995, rel=0.05)
    assert d.ppf(0.99) == approx(105, rel=0.15)


@pytest.mark.parametrize("sentinels", [[-9999], [1e30], [-999] * 3, [-9999] * 40, [99999, -99999]])
def test_sentinels_leave_the_bulk_alone(r, sentinels):
    d = fit(np.r_[r.normal(20, 2, 1000), sentinels])
    x = np.linspace(15, 25, 11)
    assert_allclose(d.pdf(x) * (1 + len(sentinels) / 1000), stats.norm(20, 2).pdf(x), atol=0.02)


def test_two_rows():
    d = fit([1.0, 3.0])
    assert 1 < d.median() < 3
    assert 0.5 < d.ppf(0.84) - d.ppf(0.16) < 6


@pytest.mark.parametrize("name", [name for name, family in ACTIVATIONS.items() if not family.discrete])
def test_a_stray_row_spoils_no_score(name):
    X = np.r_[np.random.default_rng(0).normal(0, 1, 300), 40][:, None]
    assert np.isfinite(cross_val_score(MixtureCDFRegressor(name), X, cv=3, error_score="raise")).all()


@pytest.mark.parametrize("normalise", [False, True])
def test_relative_weights(normalise):
    x = np.linspace(-6, 8, 1401)
    weights = np.exp(-((x - 1) ** 2) / 2)
    m = model(x, weights / weights.sum() if normalise else weights)
    assert m.n_effective_ == approx(weights.sum() ** 2 / (weights @ weights))
    assert (m.distribution_.mean(), m.distribution_.std()) == approx((1, 1), abs=0.01)


@pytest.mark.parametrize("kind", ["survey", "lognormal", "resample", "copies", "rounded survey"])
def test_ties_that_are_no_evidence(r, kind):
    x = r.normal(0, 1, 500).round(1 if kind == "rounded survey" else 15)
    weights = {
        "lognormal": np.ceil(r.lognormal(4, 0.8, 500)),
        "resample": r.multinomial(500, np.full(500, 1 / 500)),
        "copies": np.full(500, 20),
    }.get(kind, r.integers(50, 500, 500))
    m = model(x, weights)
    assert not m.distribution_.point_masses
    assert m.n_effective_ < 1000
    assert count_modes(m.distribution_, -3, 3) == 1


def test_whole_weights_equal_repeated_rows(r):
    x, weights, at = r.gamma(2, size=200), r.integers(0, 4, 200), np.linspace(0, 6, 30)
    assert_allclose(fit(x, weights).cdf(at), fit(r.permutation(np.repeat(x, weights))).cdf(at), atol=1e-12)


def test_flat_density_beats_a_tuned_kde():
    wins = 0
    for seed in range(8):
        X = np.random.default_rng(seed).uniform(2, 5, (300, 1))
        kde = GridSearchCV(KernelDensity(), {"bandwidth": np.geomspace(0.03, 0.5, 6)}).fit(X)
        wins += cross_val_score(MixtureCDFRegressor(), X).mean() > kde.best_score_
    assert wins >= 7


@pytest.mark.parametrize("sign", [1, -1])
def test_a_learned_wall_is_sharp_but_soft(r, sign):
    x = 7 + sign * r.exponential(1, 1000)
    d = fit(x)
    assert d.pdf(7 + sign * 0.02) == approx(0.98, rel=0.12)
    assert 0.1 < 1000 * (d.cdf(x.min()) if sign > 0 else d.sf(x.max())) < 3
    assert np.isfinite(d.logpdf(7 - sign * 0.01))


@pytest.mark.parametrize("activations", ["auto", "normal", "gamma", "beta"])
def test_bounds_are_exact(r, activations):
    truth = stats.truncnorm(-1, 2, 3, 1)
    m = model(np.r_[truth.rvs(2000, random_state=r), 2, 5], bounds=(2, 5), activations=activations)
    assert m.predict([[2], [5]]).tolist() == [0, 1]
    draws = m.sample(20000, random_state=0)
    assert 2 <= draws.min() < draws.max() <= 5
    assert np.isfinite(m.score_samples([[2], [5]])).all()
    assert (m.score_samples([[1.99], [5.01]]) == -np.inf).all()
    assert hellinger(m.distribution_, truth) < 3e-3


def test_a_row_outside_the_bounds():
    with pytest.raises(ValueError, match=r"-0\.5 lies outside bounds"):
        fit([-0.5, 1, 2], bounds=(0, None))


@pytest.mark.parametrize(
    ("name", "family", "truth"),
    [
        ("weibull", stats.weibull_min, stats.weibull_min(1.7, scale=30)),
        ("gamma", stats.gamma, stats.gamma(0.4, scale=3)),
        ("lognormal", stats.lognorm, stats.expon()),
        ("normal", stats.norm, stats.t(2)),
    ],
)
def test_one_named_neuron_is_the_textbook_fit(r, name, family, truth):
    x = truth.rvs(300, random_state=r)
    (component,) = fit(x, activations=name, n_components=1).components
    expected = family.fit(x) if name == "normal" else family.fit(x, floc=0)
    assert_allclose(list(component.params.values()), expected, rtol=3e-3, atol=1e-3)


def test_a_named_family_learns_its_origin_after_centring(r):
    truth = stats.gamma(2, loc=-2)
    assert hellinger(fit(truth.rvs(2000, random_state=r), activations="gamma"), truth) < 1.5e-3


@pytest.mark.parametrize("size", [1, 3, 7, 20])
def test_the_number_of_neurons_is_kept(r, size):
    x = r.gamma(3, size=500)
    assert len(fit(x, n_components=size).components) == size
    names = [c.name for c in fit(x, activations=("normal", "gamma"), n_components=size).components]
    assert (names.count("normal"), names.count("gamma")) == ((size + 1) // 2, size // 2)


class Secant(Activation):
    name = "secant"

    def cdf(self, z):
        return 2 / np.pi * np.arctan(np.exp(z))

    def logpdf(self, z):
        return np.log(2 / np.pi) - np.logaddexp(z, -z)


def test_a_users_activation(r):
    (component,) = fit(stats.hypsecant(3, 2).rvs(5000, random_state=r), activations=Secant()).components
    assert component.params == approx({"loc": 3, "scale": 2}, abs=0.12)


@pytest.mark.parametrize("solver", ["lm", "gd"])
@pytest.mark.parametrize("loss", ["likelihood", "squared_error"])
def test_each_loss_and_solver(r, loss, solver):
    m = model(r.gamma(3, 2, 2000), loss=loss, solver=solver)
    assert (
        stats.kstest(stats.gamma(3, scale=2).ppf(np.linspace(0.001, 0.999, 999)), m.distribution_.cdf)[0]
        < 0.025
    )
    assert len(m.loss_curve_) == m.n_iter_
    assert (np.diff(m.loss_curve_) <= 0).all()


@pytest.mark.parametrize("truth", [stats.skewnorm(4), stats.invgauss(0.7), stats.exponnorm(2)])
def test_the_error_keeps_falling(truth):
    small, large = (
        np.mean([hellinger(fit(truth.rvs(n, random_state=seed)), truth) for seed in range(4)])
        for n in (2000, 200_000)
    )
    assert small / large > 20


@pytest.mark.parametrize("sd", [0.4, 0.5])
def test_a_narrow_rounded_peak_is_no_point_mass(r, sd):
    d = fit(np.round(r.normal(20, sd, 2000)), discrete=False)
    assert not d.point_masses
    assert d.std() == approx(sd, rel=0.12)


def test_rounding_keeps_a_wall_at_zero(r):
    d = fit(np.round(r.exponential(1, 2000)), discrete=False)
    assert (d.cdf(0), d.pdf(0.1)) == approx((0, 0.905), abs=0.06)


@pytest.mark.parametrize("digits", [1, 2, 3])
def test_survey_weights_on_rounded_values(r, digits):
    m = model(r.normal(40, 10, 2000).round(digits), r.integers(50, 5000, 2000))
    assert not m.distribution_.point_masses
    assert 700 < m.n_effective_ < 3000
    assert count_modes(m.distribution_, 15, 65) == 1


@pytest.mark.parametrize("strata", [[1, 10], [50, 500]])
def test_strata_make_no_point_masses(r, strata):
    assert not fit(r.normal(size=500), r.choice(strata, 500, p=[0.8, 0.2])).point_masses


def test_weighted_zeros_are_a_point_mass(r):
    assert list(fit(r.gamma(2, size=500) * (r.random(500) > 0.2), r.integers(50, 500, 500)).point_masses) == [
        0
    ]


def test_a_textbook_fit_keeps_wild_rows(r):
    x = np.r_[r.normal(size=3000), 1000]
    d = fit(x, activations="normal", n_components=1)
    assert (d.mean(), d.std()) == approx((x.mean(), x.std()), rel=2e-3)
    x = r.lognormal(0, 2, 100_000)
    assert fit(x, activations="exponential", n_components=1).mean() == approx(x.mean(), rel=5e-3)
