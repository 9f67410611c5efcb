"""The scikit-learn contract: checks, grids, routing, saving, and bad input."""

import io
import pickle
import pickletools
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sklearn_pdfgen import IgnoredTargetWarning, Intervals, MixtureCDFRegressor

X = np.random.default_rng(0).gamma(1.5, 2, (300, 1))
GRID = np.linspace(-3, 3, 30)[:, None]


def test_check_estimator():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", IgnoredTargetWarning)
        results = check_estimator(MixtureCDFRegressor(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 55


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("scaler", ["passthrough", StandardScaler()])
def test_wins_a_grid_against_kernel_density(scaler):
    ours = {
        "density": [MixtureCDFRegressor()],
        "density__activations": ["auto", "gamma", ("normal", "lognormal")],
    }
    grid = [
        ours | {"density__max_iter": [2, 200]},
        {"density": [KernelDensity()], "density__bandwidth": np.geomspace(0.05, 2, 8)},
    ]
    search = GridSearchCV(Pipeline([("scale", scaler), ("density", KernelDensity())]), grid, cv=3).fit(X)
    assert np.isfinite(search.cv_results_["mean_test_score"][:6]).all()
    assert isinstance(search.best_params_["density"], MixtureCDFRegressor)


def test_routes_censoring_and_weights_to_two_workers():
    censored, weights = X[:, 0] > 5, np.arange(300) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        wanted = {"censored": True, "sample_weight": True}
        model = MixtureCDFRegressor(n_components=1).set_fit_request(**wanted).set_score_request(**wanted)
        search = GridSearchCV(model, {"activations": ["normal", "gamma"]}, cv=2, n_jobs=2)
        search.fit(np.minimum(X, 5), censored=censored, sample_weight=weights)
    assert search.best_params_ == {"activations": "gamma"}
    assert search.best_estimator_.distribution_.sf(8) == approx(stats.gamma(1.5, scale=2).sf(8), abs=0.03)


def test_truncation_is_routed_and_scored_given_the_window():
    r = np.random.default_rng(0)
    t, entry = 10 * r.weibull(2, 3000), r.uniform(0, 8, 3000)
    t, entry = t[t > entry], entry[t > entry]
    x, censored, windows = np.minimum(t, 15)[:, None], t > 15, np.c_[entry, np.full(len(t), np.inf)]
    with sklearn.config_context(enable_metadata_routing=True):
        wanted = {"censored": True, "truncation": True}
        model = MixtureCDFRegressor(n_components=1).set_fit_request(**wanted).set_score_request(**wanted)
        search = GridSearchCV(model, {"activations": ["exponential", "weibull"]}, cv=2, error_score="raise")
        model = search.fit(x, censored=censored, truncation=windows).best_estimator_
    found = stats.weibull_min(**model.distribution_.components[0].params)
    assert (found.kwds["c"], found.kwds["scale"]) == approx((2, 10), rel=0.05)
    expected = np.sum(np.where(censored, found.logsf(15), found.logpdf(t)) - found.logsf(entry))
    assert model.score(x, censored=censored, truncation=(entry, None)) == approx(expected)
    assert model.score(Intervals(x, np.where(censored, np.inf, t)), truncation=windows) == approx(expected)
    with pytest.raises(ValueError, match="needs truncation="):
        model.score(x, censored=censored)
    with pytest.raises(ValueError, match="row 1 lies outside its window"):
        model.aic([[7], [5]], censored=[0, 0], truncation=(6, None))


def test_a_censored_count_lies_beyond_its_cell():
    model = MixtureCDFRegressor("poisson", 1).fit(np.random.default_rng(0).poisson(3, (300, 1)))
    found = stats.poisson(model.distribution_.mean())
    expected = found.logpmf(2) + found.logsf(4) + found.logcdf(1)
    assert model.score([[2], [4], [2]], censored=[0, 1, -1]) == approx(expected)


def test_criteria_use_the_size_of_a_histogram():
    counts, edges = np.histogram(X, 8)
    whole, shares = (
        Intervals.from_histogram(counts, edges),
        Intervals.from_histogram(counts / 300, edges, size=300),
    )
    model = MixtureCDFRegressor("gamma", 1).fit(shares)
    assert model.bic(shares) == approx(2 * np.log(300) - 2 * model.score(whole))


def test_scores_and_criteria():
    model = MixtureCDFRegressor("normal", 1).fit(X)
    total = stats.norm(X.mean(), X.std()).logpdf(X).sum()
    assert model.score(X) == approx(total)
    assert model.score(X, sample_weight=np.full(300, 2)) == approx(2 * total)
    assert model.aic(X) == approx(4 - 2 * total)
    assert model.bic(X, sample_weight=np.full(300, 0.1)) == approx(2 * np.log(300) - 2 * total)


@pytest.mark.parametrize(
    "hold",
    [
        np.ndarray.tolist,
        lambda a: a.astype(np.uint8),
        lambda a: a.astype(object),
        np.ma.masked_invalid,
        lambda a: pd.DataFrame(a).astype("Int64"),
        lambda a: pd.DataFrame(a).astype("Float64"),
    ],
)
def test_data_as_users_hold_it(hold):
    counts = np.round(10 * X)
    expected = MixtureCDFRegressor().fit(counts).score_samples(counts)
    assert_array_equal(MixtureCDFRegressor().fit(hold(counts)).score_samples(hold(counts)), expected)


def test_feature_names():
    model = MixtureCDFRegressor().fit(pd.DataFrame({"wait": X[:, 0]}))
    assert model.feature_names_in_.tolist() == ["wait"]
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(pd.DataFrame({"other": [1.0]}))


def test_seeds():
    model = MixtureCDFRegressor(random_state=0).fit(np.r_[X, X + 50])
    assert_array_equal(model.sample(1000, random_state=1), model.sample(1000, random_state=1))
    assert not np.array_equal(model.sample(1000), model.sample(1000))
    for seed in (1, np.random.RandomState(1), np.random.default_rng(1)):
        assert np.mean(model.sample(1000, seed)[:500] > 40) == approx(0.5, abs=0.1)


def test_a_result_does_not_depend_on_its_batch():
    model, many = MixtureCDFRegressor().fit(X), np.linspace(-1, 60, 50_000)[:, None]
    before = pickle.dumps(model)
    for method in (model.predict, model.score_samples):
        assert_allclose(method(many)[::500], method(many[::500]), rtol=0, atol=1e-9)
    assert pickle.dumps(model) == before


def test_iterations():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        model = MixtureCDFRegressor(max_iter=30, tol=0).fit(X)
    assert (len(caught), model.n_iter_, len(model.loss_curve_), model.converged_) == (1, 30, 30, False)
    assert MixtureCDFRegressor().fit(X).converged_


def test_verbose(capsys):
    MixtureCDFRegressor().fit(X)
    assert not capsys.readouterr().out
    MixtureCDFRegressor(verbose=1).fit(X)
    assert "log evidence" in capsys.readouterr().out


@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_joblib_round_trip(tmp_path, mmap_mode):
    model = MixtureCDFRegressor().partial_fit(X)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode=mmap_mode)
    assert_array_equal(loaded.score_samples(X), model.score_samples(X))
    assert_array_equal(loaded.partial_fit(X + 1).predict(X), model.partial_fit(X + 1).predict(X))


def test_a_saved_model_is_small_and_public():
    model, file = MixtureCDFRegressor().fit(np.random.default_rng(0).normal(size=(100_000, 1))), io.BytesIO()
    joblib.dump(model, file)
    assert file.tell() < 5000
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(model)) if isinstance(word, str)]
    assert {word for word in words if word.startswith("sklearn_pdfgen")} == {"sklearn_pdfgen"}


@pytest.mark.parametrize("version", [1, 2])
def test_an_unfitted_model_keeps_its_settings(version):
    with sklearn.config_context(enable_metadata_routing=True):
        model = MixtureCDFRegressor(tol=0.5).set_fit_request(censored="lost", sample_weight=False)
    state = model.__getstate__() if version == 2 else vars(model) | {"format_version": 1}
    del state.get("parameters", state)["max_iter"]  # As if that parameter were newer than the file.
    loaded = MixtureCDFRegressor.__new__(MixtureCDFRegressor)
    loaded.__setstate__(state)
    assert loaded.get_params() == model.get_params()
    assert loaded.get_metadata_routing().fit.requests == model.get_metadata_routing().fit.requests
    assert b"sklearn.utils" not in pickle.dumps(loaded)


def test_a_newer_format_is_refused():
    state = MixtureCDFRegressor().fit(X).__getstate__() | {"format_version": 99}
    with pytest.raises(ValueError, match="Upgrade sklearn-pdfgen"):
        MixtureCDFRegressor().__setstate__(state)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[np.nan], [np.nan]]}, "All its values are NaN"),
        ({"X": [[1], [np.inf]]}, "infinity"),
        ({"X": pd.DataFrame({"a": [1, None], "b": [np.nan, -np.inf]})}, "'b'.*infinity"),
        ({"X": [[1], [np.nan]], "sample_weight": [0, 1]}, "each row is missing"),
        ({"X": [[1], [np.nan], [3]], "y": [0.1, 0.5, 0.9]}, "cannot hold NaN"),
        ({"X": np.empty((0, 1))}, "0 sample"),
        ({"X": pd.DataFrame({"a": []})}, "0 sample"),
        ({"X": [1, 2, 3]}, "Reshape your data"),
        ({"X": X.astype(str)}, "like an ID or free text"),
        ({"X": [["a"], ["b"]], "censored": [0, 1]}, "not to levels"),
        ({"X": [[1e300], [1]]}, "Rescale"),
        ({"X": X, "sample_weight": [1, 2]}, "2 values for 300 rows"),
        ({"X": X, "sample_weight": -np.ones(300)}, "negative"),
        ({"X": X, "sample_weight": np.zeros(300)}, "zero"),
        ({"X": X, "y": [0.1, 0.2]}, "2 values for 300 rows"),
        ({"X": GRID, "y": 100 * stats.norm.cdf(GRID)}, "divide percent by 100"),
        ({"X": GRID, "y": stats.norm.sf(GRID)}, "survival curve: pass 1 - y"),
        ({"X": GRID, "y": stats.norm.pdf(GRID)}, "target='pdf'"),
        ({"X": GRID, "y": stats.norm(2).pdf(GRID)}, "target='pdf'"),
        ({"X": GRID, "y": GRID > 0}, "labels.*n_samples=30, n_features=1"),
        ({"X": np.c_[X, X[::-1]], "y": stats.norm.cdf(X - X[::-1] / 3 - 2)}, "does not keep rising"),
        ({"X": np.c_[X, X**2], "y": 1000 * X}, "n_samples=300, n_features=2"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_bad_data_changes_nothing(arguments, message):
    model = MixtureCDFRegressor().fit(pd.DataFrame({"wait": X[:, 0]}))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(**arguments)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("activations", "gauss"),
        ("activations", ()),
        ("n_components", 0),
        ("n_components", 2.5),
        ("n_components", 10**6),
        ("n_layers", 100),
        ("target", "sf"),
        ("loss", "mse"),
        ("solver", "adam"),
        ("learning_rate", 0),
        ("bounds", (1, 1)),
        ("bounds", (np.nan, 1)),
        ("bounds", [(0, None), (0, None)]),
        ("resolution", -1),
        ("bounds", {"other": (0, 1)}),
        ("discrete", "yes"),
        ("discrete", [True, False]),
        ("categorical_features", "auto"),
        ("categorical_features", [3]),
        ("point_masses", "yes"),
        ("max_iter", 0),
        ("tol", np.nan),
        ("random_state", "seed"),
        ("verbose", -1),
    ],
)
def test_bad_parameters_are_named(name, value):
    model = clone(MixtureCDFRegressor(**{name: value}))
    with pytest.raises(ValueError, match=name.removesuffix("s")):
        model.fit(X)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("y", [np.arange(300) % 3, np.array(["a", "b"] * 150), X[:, 0] - 3])
def test_labels_are_ignored_with_several_features(y):
    both = np.c_[X, X[::-1]]
    with pytest.warns(IgnoredTargetWarning):
        model = MixtureCDFRegressor().fit(both, y)
    assert model.score(both, y) == approx(MixtureCDFRegressor(target="samples").fit(both, y).score(both))
