"""`IntegralRegressor` on tables, and its dense networks."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from sklearn_pdfgen import ExtrapolationWarning, IntegralRegressor, integrate
from sklearn_pdfgen._activations import resolve
from sklearn_pdfgen._integrals.dense import Dense
from sklearn_pdfgen._integrals.training import IntegralLoss, ScaledRows

ARTICLE = ((-10, 0), (10, 1))


def fit(x, y, **options):
    return IntegralRegressor(**{"random_state": 0, **options}).fit(x[:, None], y)


def error(model, antiderivative):
    x = np.linspace(*model.domain_[:, 0], 1001)
    return np.abs(model.predict(x[:, None]) - antiderivative(x) + antiderivative(x[0])).max()


def family(kind):
    """Rows (x, k) on [0, 3] by [1, 2], and cos(k x)."""
    if kind == "grid":
        X = np.stack(np.meshgrid(np.linspace(0, 3, 40), np.linspace(1, 2, 20)), axis=-1).reshape(-1, 2)
    else:
        X = np.r_[[[0, 1], [3, 2]], np.random.default_rng(0).uniform([0, 1], [3, 2], (400, 2))]
    return X, np.cos(X[:, 0] * X[:, 1])


@pytest.mark.filterwarnings("ignore::sklearn_pdfgen.ExtrapolationWarning")
def test_check_estimator():
    results = check_estimator(IntegralRegressor(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(("count", "bound"), [(21, 1e-4), (50, 1e-8), (200, 1e-13), (20_000, 1e-13)])
def test_exact_table(count, bound):
    x = np.linspace(-6, 6, count)
    assert error(fit(x, stats.norm.pdf(x)), special.ndtr) < bound


def test_uneven_unsorted_and_repeated_rows():
    x = np.random.default_rng(0).uniform(-6, 6, 300)
    model = fit(np.r_[x, x[:50]], np.cos(np.r_[x, x[:50]]))
    assert error(model, np.sin) < 1e-10
    np.testing.assert_array_equal(
        model.predict(x[:, None]), fit(x[::-1], np.cos(x[::-1])).predict(x[:, None])
    )


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_smoothed(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, 1000)
    model = fit(x, np.cos(x) + rng.normal(0, 0.1, len(x)))
    assert error(model, np.sin) < 0.06
    assert -model.score(x[:, None], np.cos(x)) < 0.1**2 / 10


def test_steps_and_single_lines_are_kept():
    x = np.arange(200.0)
    y = (x > 50) + 30.0 * (x == 120)
    model = fit(x, y)
    np.testing.assert_allclose(model.derivative(x[:, None]), y, atol=1e-12)
    assert model.predict([[199]])[0] == pytest.approx(148.5 + 30, abs=0.1)


@pytest.mark.parametrize(("offset", "unit", "height"), [(1.7e9, 1, 1), (0, 1e-60, 1e200), (0, 1e60, 1e-200)])
def test_any_units(offset, unit, height):
    x = offset + unit * np.linspace(0, 3, 60)
    model = fit(x, height * np.cos((x - offset) / unit))
    assert model.predict([[offset + 2 * unit]])[0] / (unit * height) == pytest.approx(np.sin(2), abs=1e-10)


def test_data_frames():
    frame = pd.DataFrame({"x": pd.array(range(10), dtype="Int64")})
    assert IntegralRegressor().fit(frame, 2 * frame["x"]).predict(frame) == pytest.approx(np.arange(10) ** 2)


def test_conditions_are_met_exactly():
    x = np.linspace(0, 3, 50)
    assert fit(x, np.cos(x), conditions=[(1, 5)]).predict([[2]])[0] == pytest.approx(
        5 + np.sin(2) - np.sin(1)
    )
    with pytest.warns(UserWarning, match="disagree"):
        model = fit(x, np.ones(50), conditions=[(3, 9), (0, 0), (1, 1)])
    np.testing.assert_allclose(model.predict([[0], [1], [2], [3]]), [0, 1, 5, 9], atol=1e-12)
    np.testing.assert_allclose(model.derivative([[0.5], [2], [3]]), [1, 4, 4])
    with pytest.warns(ExtrapolationWarning, match="condition"):
        fit(x, np.cos(x), conditions=[(-5, 0)])


@pytest.mark.parametrize(("kind", "bound"), [("grid", 1e-8), ("scattered", 1e-5)])
def test_family(kind, bound):
    model = IntegralRegressor(conditions=((1, 2),), random_state=0).fit(*family(kind))
    X = np.random.default_rng(1).uniform([0, 1], [3, 2], (300, 2))
    x, k = X.T
    np.testing.assert_allclose(model.predict(X), 2 + (np.sin(k * x) - np.sin(k)) / k, atol=bound, rtol=0)
    np.testing.assert_allclose(model.derivative(X), np.cos(k * x), atol=10 * bound, rtol=0)
    with pytest.warns(ExtrapolationWarning, match="Column 1"):
        model.predict([[1, 3]])


def test_inverse_of_a_family_with_two_parameters():
    axes = np.linspace(0, 1, 20), np.linspace(1, 2, 12), [1.0, 3.0]
    X = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    model = IntegralRegressor().fit(X, X[:, 2] * np.exp(-X[:, 0] * X[:, 1]))
    h, rows = np.array([0.1, 0.3, 0.4]), np.array([[1.5, 2], [1.2, 1], [1.5, 2]])
    np.testing.assert_allclose(model.inverse(h, rows), -np.log1p(-h * rows[:, 0] / rows[:, 1]) / rows[:, 0])
    assert model.inverse(0.1, rows[0]) == pytest.approx(model.inverse(h, rows)[0])
    for parameters in (None, [1.5], rows.T):
        with pytest.raises(ValueError, match="parameters must hold the 2"):
            model.inverse(h, parameters)


def test_inverse_needs_exactly_one_crossing():
    x = np.linspace(0, 4, 100)
    model = fit(x, np.cos(x))
    np.testing.assert_allclose(model.inverse([[-0.5], [np.sin(4)]]), [[np.pi + np.arcsin(0.5)], [4]])
    assert model.inverse([]).shape == (0,)
    for level, message in [
        (0.5, "more than once"),
        (0, "more than once"),
        (1 - 1e-9, "more than once"),
        (1.01, "never"),
        (-0.8, "never"),
        (np.nan, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.inverse(level)
    resting = integrate(lambda x: np.abs(x - 1.5) > 0.5, 0, 3, points=[1, 2])
    assert resting.inverse(1.5) == pytest.approx(2.5)
    with pytest.raises(ValueError, match="more than once"):
        resting.inverse(1)


def test_extrapolation_warns_and_holds_the_last_value():
    x = np.linspace(0, 1, 20)
    model = fit(x, 2 * x)
    with pytest.warns(ExtrapolationWarning, match=r"3, outside the range \[0, 1\]") as caught:
        assert model.predict([[3]])[0] == pytest.approx(5)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("activation", ["logistic", "normal", "gumbel"])
def test_gradients_match_finite_differences(activation):
    rng = np.random.default_rng(0)
    net = Dense((2, 4, 3), resolve(activation))
    data = ScaledRows(
        rng.normal(size=(9, 2)), rng.normal(size=9), rng.random(9), np.array([[-1, 0], [1, 2.0]])
    )
    loss = IntegralLoss(net, data)
    theta, rows = rng.normal(size=net.cuts[-1]), np.arange(9)
    steps = 1e-6 * np.eye(len(theta))
    expected = [(loss.batch(theta + s, rows)[0] - loss.batch(theta - s, rows)[0]) / 2e-6 for s in steps]
    np.testing.assert_allclose(loss.batch(theta, rows)[1], expected, atol=1e-6)
    np.testing.assert_allclose(loss.evaluate(theta[None]).gradient[0], expected, atol=1e-6)


@pytest.mark.parametrize("conditions", [None, ARTICLE])
def test_small_dense_network(conditions):
    x = np.linspace(-10, 10, 200)
    model = fit(x, stats.norm.pdf(x), hidden_layer_sizes=(32, 32), conditions=conditions)
    assert error(model, special.ndtr) < 1e-4
    assert model.inverse(0.975) == pytest.approx(special.ndtri(0.975), abs=1e-3)
    slope = (model.predict([[1 + 1e-3]]) - model.predict([[1 - 1e-3]])) / 2e-3
    assert model.derivative([[1]]) == pytest.approx(slope, abs=1e-6)


def test_mini_batch_training(capsys):
    x = np.linspace(-10, 10, 500)
    options = {"hidden_layer_sizes": (96, 96), "conditions": ARTICLE, "max_iter": 300, "verbose": 1}
    model = fit(x, stats.norm.pdf(x), **options)
    assert error(model, special.ndtr) < 1e-3
    assert model.n_iter_ == len(model.loss_curve_) == 300
    assert model.loss_curve_[-1] < 1e-4 * model.loss_curve_[0]
    assert "Epoch 300/300" in capsys.readouterr().out
    with pytest.warns(ConvergenceWarning):
        fit(x, np.sin(5 * x), solver="adam", max_iter=1)


@pytest.mark.parametrize("kind", ["column", "grid", "scattered"])
def test_saving(kind, tmp_path):
    X, y = family(kind)
    X = X[:, :1] if kind == "column" else X
    model = IntegralRegressor().fit(X, y)
    assert b"_integrals" not in pickle.dumps(model)
    joblib.dump(model, tmp_path / "saved")
    np.testing.assert_array_equal(joblib.load(tmp_path / "saved", mmap_mode="r").predict(X), model.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_layer_sizes": (0,)},
        {"hidden_layer_sizes": "big"},
        {"activation": "gamma"},
        {"solver": "gd"},
        {"solver": "lm", "hidden_layer_sizes": (512, 512)},
        {"conditions": (0, 1)},
        {"conditions": ((0, 0), (0, 1))},
        {"learning_rate": np.nan},
        {"max_iter": 0},
    ],
    ids=str,
)
def test_a_refused_fit_changes_nothing(options):
    model = integrate(np.cos, 0, 1).set_params(**options)
    with pytest.raises(ValueError, match=next(iter(options))):
        model.fit(*family("grid"))
    assert model.n_features_in_ == 1
    assert model.predict([[1]])[0] == pytest.approx(np.sin(1))


def test_refit_drops_the_error_of_integrate():
    assert not hasattr(integrate(np.cos, 0, 1).fit([[0], [1]], [1, 1]), "error_")


@pytest.mark.parametrize("kind", ["line", "grid", "scattered", "lm", "adam"])
def test_weights_mute_bad_rows_and_equal_repeats(kind):
    rng, (X, y) = np.random.default_rng(0), family(kind)
    if kind not in ("grid", "scattered"):
        X, y = X[:, :1], np.cos(X[:, 0])
    options = {"hidden_layer_sizes": (8,), "solver": kind} if kind in ("lm", "adam") else {}
    model = IntegralRegressor(random_state=0, learning_rate=0.02, **options)
    # On a grid, whole lines are bad.
    bad = np.isin(X[:, 0], np.unique(X[:, 0])[2:-2:5])
    model.fit(X, y + bad, sample_weight=np.where(bad, 1e-8, 1))
    assert np.abs(model.derivative(X) - y).mean() < 0.01
    assert model.score(X, y + bad, sample_weight=~bad) == pytest.approx(model.score(X[~bad], y[~bad]))
    counts, y = rng.integers(1, 4, len(y)), y + rng.normal(0, 0.05, len(y))
    weighted = model.fit(np.r_[X, X[:1] + 9], np.r_[y, 5], sample_weight=np.r_[counts, 0]).predict(X)
    rows = rng.permutation(np.arange(len(y)).repeat(counts))
    np.testing.assert_array_equal(model.fit(X[rows], y[rows]).predict(X), weighted)


def test_one_muted_row_of_a_grid():
    X, y = family("grid")
    bad = np.arange(len(y)) == 333
    model = IntegralRegressor(random_state=0).fit(X, y + bad, sample_weight=np.where(bad, 1e-9, 1))
    np.testing.assert_allclose(model.derivative(X), y, atol=1e-3)
