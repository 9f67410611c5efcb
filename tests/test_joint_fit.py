"""Fits of several features, against known truths."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from sklearn_pdfgen import MixtureCDFRegressor
from sklearn_pdfgen._joint.em import solve_mixture
from sklearn_pdfgen._joint.rows import ScoredRows
from sklearn_pdfgen._joint.tables import _Misfit


def normal(count=2, rho=0.8):
    return stats.multivariate_normal(np.zeros(count), rho + (1 - rho) * np.eye(count))


def correlated(size, count=2, rho=0.8, seed=0):
    return normal(count, rho).rvs(size, random_state=seed)


def fit(X, y=None, weights=None, **parameters):
    return MixtureCDFRegressor(**parameters).fit(X, y, sample_weight=weights)


def grid(*axes):
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))


@pytest.mark.parametrize("step", [0, 1])
def test_one_feature_given_another_before_any_rounding(step):
    X = correlated(5000)
    model = fit(pd.DataFrame(X.round() if step else X, columns=["a", "b"]), discrete=False)
    with warnings.catch_warnings(action="error"):
        conditional = model.distribution_.conditional({"a": 1})
    cell = stats.truncnorm(1 - step / 2 - 1e-3, 1 + step / 2 + 1e-3)
    assert_allclose(conditional.mean(), 0.8 * cell.mean(), atol=0.04)
    assert_allclose(conditional.std(), np.sqrt(0.36 + 0.64 * cell.var()), atol=0.04)
    assert_allclose(model.distribution_.cov(), normal().cov, atol=0.06)
    assert_allclose(model.distribution_.cdf(X[:10]), normal().cdf(X[:10]), atol=0.02)
    assert_array_equal(model.resolution_, [step, step])
    assert len(model.distribution_.components) == 1


def test_skew_walls_and_bounds_carry_over():
    margins = [stats.expon(), stats.lognorm(1.5), stats.beta(0.7, 2)]
    Z = correlated(7000, 3, 0.6)
    X = np.column_stack([margin.ppf(u) for margin, u in zip(margins, stats.norm.cdf(Z.T), strict=True)])
    truth = normal(3, 0.6).logpdf(Z) - stats.norm.logpdf(Z).sum(axis=1)
    truth += sum(margin.logpdf(x) for margin, x in zip(margins, X.T, strict=True))
    model = fit(X[:5000], bounds=[None, None, (0, 1)])
    assert abs((truth - model.score_samples(X))[5000:].mean()) < 0.02
    draws = model.sample(5000, random_state=0)
    assert draws[:, 2].min() >= 0 and draws[:, 2].max() <= 1 and (draws < 0).mean() < 1e-3
    assert_array_equal(np.isfinite(model.score_samples([[0, 0, 0], [-9, 1e200, 1], [1, 1, 1.1]])), [1, 1, 0])


def test_heavy_tails_keep_their_finite_covariance():
    truth = stats.multivariate_t(np.zeros(3), normal(3).cov, df=5)
    X = truth.rvs(6000, random_state=0)
    model = fit(X[:3000])
    assert abs((truth.logpdf(X) - model.score_samples(X))[3000:].mean()) < 0.04
    assert_allclose(model.distribution_.cov(), np.cov(X[:3000].T), rtol=0.15)


def test_a_point_mass_depends_on_the_other_features():
    Z = correlated(4000)
    joint = fit(np.column_stack([Z[:, 0].clip(0), Z[:, 1]])).distribution_
    chances = [joint.conditional({1: value}).point_masses[0.0] for value in (-1, 0, 1)]
    assert_allclose(chances, stats.norm.cdf(np.array([1, 0, -1]) * 0.8 / 0.6), atol=0.06)
    assert_allclose(joint.conditional({0: 0}).mean(), -0.8 * np.sqrt(2 / np.pi), atol=0.06)


def test_only_the_excess_on_a_grid_is_a_point_mass():
    Z = correlated(5000)
    Z[:, 0] = (3 * Z[:, 0]).round() * (np.random.default_rng(0).random(5000) > 0.3)
    assert_allclose(fit(Z).distribution_.marginal(0).point_masses[0.0], 0.3, atol=0.03)


def test_columns_of_two_values_get_the_probabilities_of_their_rows():
    X = correlated(3000, 3, 0.6) > 0.3
    rows, counts = np.unique(X, axis=0, return_counts=True)
    assert_allclose(np.exp(fit(X).score_samples(rows)), counts / 3000, atol=0.015)


def test_a_constant_sum_of_skewed_columns_is_kept():
    rng = np.random.default_rng(0)
    X = rng.dirichlet([2, 5, 9], 600) + rng.normal(0, 1e-4, (600, 3))
    draws = fit(X).sample(2000, random_state=0)
    # The few draws that a wall turns back are the exception.
    assert (np.abs(draws.sum(axis=1) - 1) < 6e-4).mean() > 0.97
    assert draws.min() >= 0


def test_constant_and_copied_columns():
    x = np.random.default_rng(0).gamma(2, 1, 300)
    model = fit(np.column_stack([x, np.full(300, 3.7), x]))
    draws = model.sample(500, random_state=0)
    assert_array_equal(draws[:, 1], 3.7)
    assert_allclose(draws[:, 0], draws[:, 2], atol=0.01)
    assert_allclose(model.predict([[2, 3.7, 9], [2, 3.6, 9]]), [(x <= 2).mean(), 0], atol=0.05)
    usual, apart, changed = model.score_samples([[2, 3.7, 2], [2, 3.7, 2.5], [2, 3.6, 2]])
    assert usual - 20 > max(apart, changed) and min(apart, changed) > -np.inf


def test_more_features_than_rows():
    X = np.random.default_rng(0).normal(size=(212, 25))
    loss = stats.norm.logpdf(X[12:]).sum(axis=1) - fit(X[:12]).score_samples(X[12:])
    assert 0 < np.median(loss) < 0.4 * 25


@pytest.mark.parametrize("X", [[[1, 2]], [[1, 2], [3, 5]], [[4, 4]] * 9])
def test_hardly_any_rows(X):
    model = fit(X)
    assert np.isfinite(model.score_samples(model.sample(5, random_state=0))).all()
    assert_allclose(model.predict([[-1e9, 1e9], [1e9, 1e9]]), [0, 1], atol=1e-6)


def test_clear_clusters_are_one_neuron_each():
    X, _, centres = make_blobs(6000, 5, centers=4, random_state=1, return_centers=True)
    found = np.array([c.median for c in fit(X).distribution_.components])
    assert_allclose(found[found[:, 0].argsort()], centres[centres[:, 0].argsort()], atol=0.12)


def test_digits_beat_a_gaussian_mixture():
    X = np.random.default_rng(0).permutation(PCA(15, random_state=0).fit_transform(load_digits().data))
    peer = GaussianMixture(10, random_state=0).fit(X[:1200])
    assert fit(X[:1200]).score_samples(X[1200:]).mean() > peer.score(X[1200:]) + 0.3


@pytest.mark.parametrize("digits", [0, 12])
def test_whole_weights_are_repeated_rows_in_any_order(digits):
    rng = np.random.default_rng(0)
    X = (make_moons(300, noise=0.1, random_state=0)[0] * 5).round(digits)
    counts = rng.integers(0, 4, 300)
    repeated = fit(rng.permutation(X.repeat(counts, axis=0)))
    assert_allclose(fit(X, weights=counts).score_samples(X), repeated.score_samples(X), rtol=1e-9)


def test_copies_and_survey_weights_add_no_evidence():
    X, rng = correlated(400), np.random.default_rng(0)
    assert_array_equal(fit(np.tile(X, (5, 1))).score_samples(X), fit(X).score_samples(X))
    weights = rng.integers(50, 500, 400)
    for model in (fit(X, weights=weights), fit(X, weights=weights / 7.3)):
        assert_allclose(model.n_effective_, weights.sum() ** 2 / (weights @ weights))
        assert len(model.distribution_.components) == 1


def test_relative_weights_shape_the_fit():
    X = grid(*[np.linspace(-4.5, 4.5, 70)] * 2) + np.random.default_rng(0).uniform(-0.06, 0.06, (4900, 2))
    assert_allclose(fit(X, weights=normal().pdf(X)).distribution_.cov(), normal().cov, atol=0.05)


def test_units_do_not_matter():
    X, factors = make_moons(300, noise=0.1, random_state=0)[0], np.array([1e-9, 1e6])
    scaled = fit(X * factors).score_samples(X * factors) + np.log(factors).sum()
    assert_allclose(scaled, fit(X).score_samples(X), atol=1e-4)


def test_a_saved_model_does_not_grow_with_the_rows():
    assert len(pickle.dumps(fit(correlated(20_000)))) < 5000


def test_parameters_take_effect(capsys):
    X = np.exp(correlated(300) / 3)
    model = fit(X, activations="weibull", n_components=3, n_layers=2, verbose=1)
    assert len(model.distribution_.components) == 3
    assert {c.name for c in model.distribution_.marginal(0).components} == {"weibull"}
    assert repr(model.distribution_.marginal(0)).count("further layer") == 2
    assert "3 joint neurons" in capsys.readouterr().out
    with pytest.warns(ConvergenceWarning):
        model = fit(X, n_components=2, tol=0, max_iter=25)
    assert model.n_iter_ == 25 and (np.diff(model.loss_curve_) <= 0).all()
    assert_allclose(model.loss_curve_[-1], -model.score_samples(X).mean(), atol=0.1)


@pytest.mark.parametrize(
    ("X", "y", "parameters", "message"),
    [
        (np.eye(257), None, {}, "at most 256"),
        (correlated(50), None, {"bounds": [None, (0, None)]}, "Feature 1: .* outside bounds"),
        (np.arange(3.0)[:, None].repeat(17, axis=1), [0.1, 0.5, 0.9], {}, "16 features"),
        ([[0, 1], [1, 1], [2, 1]], [0.1, 0.5, 0.9], {}, "Feature 1: It is constant"),
        ([[0, 1], [1, 2], [2, 3]], [0.1, 0.5, 0.9], {"loss": "likelihood"}, "squared error"),
    ],
)
def test_refusals(X, y, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y, **parameters)


@pytest.mark.parametrize(
    ("axis", "cdf", "noise", "tolerance"),
    [
        ((-3, 3), normal(rho=-0.7).cdf, 0, 1e-4),
        ((-3, 3), normal().cdf, 0.01, 0.01),
        ((-3, 3), lambda X: 0.4 * normal().cdf((X + 1.5) / 0.6) + 0.6 * normal(rho=-0.4).cdf(X - 1), 0, 2e-3),
        ((0, 6), lambda X: stats.expon.cdf(X[:, 0]) * stats.gamma.cdf(X[:, 1], 2), 0, 0.01),
        ((0.05, 1), lambda X: ((X**-2).sum(axis=1) - 1) ** -0.5, 0, 0.01),
    ],
)
def test_tables_of_a_joint_cdf(axis, cdf, noise, tolerance):
    rng, X = np.random.default_rng(0), grid(*[np.linspace(*axis, 13)] * 2)
    model, between = fit(X, cdf(X) + rng.normal(0, noise, len(X))), rng.uniform(*axis, (50, 2))
    assert model.target_ == "cdf"
    assert_allclose(model.predict(between), cdf(between), atol=tolerance)


def test_table_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    misfit, theta = (
        _Misfit(rng.normal(size=(3, 20)), rng.random(20), np.full(20, 0.05)),
        rng.normal(0, 0.5, 20),
    )
    numeric = optimize.approx_fprime(theta, lambda t: misfit.evaluate(t[None]).value[0])
    assert_allclose(misfit.evaluate(theta[None]).gradient[0], numeric, atol=1e-5)


def test_left_out_density_is_that_of_a_solve_without_the_row():
    Z = correlated(40, 3).T

    def solve(Z):
        ones = np.ones(Z.shape[1])
        rows = ScoredRows(Z, Z, np.empty((0, len(ones)), int), (), np.ones(1), ones, ones)
        return solve_mixture(rows, ones[None], 1e-9, 1, 0)

    held_out = solve(Z).held_out
    for row in range(5):
        rest = solve(np.delete(Z, row, axis=1)).parameters
        truth = stats.multivariate_t(rest.means[0], rest.covariances[0], rest.degrees)
        assert_allclose(held_out[row], truth.logpdf(Z[:, row]), atol=1e-6)


@pytest.mark.parametrize("levels", [[1, 7.3, 100], [0, 1, 2], [0.5, 1, 2, 5, 10, 20]])
@pytest.mark.parametrize("size", [100, 400])
def test_a_few_shared_values_are_point_masses(levels, size):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(levels), size=size)
    joint = fit(np.column_stack([np.take(levels, codes), rng.normal(3 * codes)])).distribution_
    masses = joint.marginal(0).point_masses
    assert list(masses) == levels
    assert_allclose(list(masses.values()), np.bincount(codes) / size, atol=0.03)
    means = [joint.conditional({0: level}).mean() for level in levels]
    assert_allclose(means, 3 * np.arange(len(levels)), atol=15 / np.sqrt(size))


@pytest.mark.parametrize(("counts", "size"), [(stats.geom(0.3), 300), (stats.randint(0, 15), 3000)])
def test_neurons_do_not_collapse_on_the_logs_of_counts(counts, size):
    Z = correlated(size, 3, 0.7, seed=1)
    k = counts.ppf(stats.norm.cdf(Z[:, 0]))
    joint = fit(np.column_stack([np.log1p(k), Z[:, 1:]])).distribution_
    for value in (2, 4):
        assert_allclose(
            joint.conditional({0: np.log1p(value)}).mean(), Z[k == value, 1:].mean(axis=0), atol=0.3
        )
        between = joint.conditional({0: np.log1p(value + 0.3)}).mean()
        assert_allclose(between, Z[(k == value) | (k == value + 1), 1:].mean(axis=0), atol=0.3)


def test_a_rounded_feature_with_all_its_weight_in_one_cell():
    X = np.column_stack([np.arange(10.0), correlated(10)])
    model = fit(X, weights=np.where(X[:, 0] == 4, 1, 1e-20) / 3, resolution=[1, 0, 0])
    assert_allclose(model.distribution_.marginal(0).cdf([3, 5]), [0, 1], atol=0.05)
    assert np.isfinite(model.predict(X)).all()
