"""`CDFTransformer`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.preprocessing import QuantileTransformer
from sklearn.utils.estimator_checks import check_estimator

from sklearn_pdfgen import CDFTransformer, ExtrapolationWarning, MixtureCDFRegressor

TRUTHS = [stats.expon(), stats.lognorm(1.5), stats.norm(1.7e9, 5)]
OUTPUTS = ["uniform", "normal"]


@pytest.fixture(scope="module")
def X():
    return np.column_stack([truth.rvs(3000, random_state=seed) for seed, truth in enumerate(TRUTHS)])


def test_scikit_learn_checks():
    results = check_estimator(CDFTransformer(MixtureCDFRegressor("normal", 1)), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 45


@pytest.mark.parametrize("output", OUTPUTS)
def test_follows_the_true_cdf_and_inverts(X, output):
    transformer = pickle.loads(pickle.dumps(CDFTransformer(output_distribution=output).fit(X)))
    result = transformer.transform(X)
    levels = stats.norm.cdf(result) if output == "normal" else result
    assert_allclose(levels.T, [truth.cdf(x) for truth, x in zip(TRUTHS, X.T, strict=True)], atol=0.025)
    assert_allclose(transformer.inverse_transform(result), X, rtol=1e-7)


def test_values_beyond_the_data_keep_their_order(X):
    transformer = CDFTransformer(output_distribution="normal").fit(X)
    beyond = X.max(axis=0) + np.outer([1, 3, 9], X.std(axis=0))
    scores = transformer.transform(beyond)
    assert (np.diff(scores, axis=0) > 0).all()
    with pytest.warns(ExtrapolationWarning, match="clip=True"):
        assert_allclose(transformer.inverse_transform(scores), beyond, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::sklearn_pdfgen.ExtrapolationWarning")
@pytest.mark.parametrize("output", OUTPUTS)
def test_extremes_stay_finite(X, output):
    transformer = CDFTransformer(output_distribution=output).fit(X)
    result = transformer.transform([[-1e300] * 3, [0] * 3, [1e300] * 3])
    assert np.isfinite(result).all() and (np.diff(result, axis=0) >= 0).all()
    assert np.isfinite(transformer.inverse_transform(result)).all()


@pytest.mark.parametrize(("output", "middle"), [("uniform", [0.2, 0.5]), ("normal", [-0.84, 0])])
def test_point_masses_go_to_the_middle_of_their_share(X, output, middle):
    X = np.column_stack([X[:, 0] * (np.arange(3000) >= 1200), np.full(3000, 3.7)])
    transformer = CDFTransformer(output_distribution=output).fit(X)
    assert_allclose(transformer.transform(X[:1])[0], middle, atol=0.005)
    assert_array_equal(transformer.inverse_transform(transformer.transform(X[:1])), X[:1])


@pytest.mark.parametrize("output", OUTPUTS)
def test_missing_values_and_data_frames(X, output):
    frame = pd.DataFrame(X[:300, :2], columns=["a", "b"], index=range(5, 305)).astype("Float64")
    frame.iloc[::3, 0] = pd.NA
    transformer = CDFTransformer(output_distribution=output).set_output(transform="pandas")
    result = transformer.fit_transform(frame)
    assert result.isna().equals(frame.isna())
    assert_allclose(transformer.inverse_transform(result), frame.astype(float), rtol=1e-7)
    alone = CDFTransformer(output_distribution=output).fit_transform(frame[["a"]].dropna())
    assert_allclose(result[["a"]].dropna(), alone)


def test_estimator_may_have_bounds_for_each_column(X):
    estimator = MixtureCDFRegressor("normal", 1, bounds=[(0, 50), (-1, None)])
    transformer = CDFTransformer(estimator).fit(X[:200, :2])
    assert [d.support() for d in transformer.distributions_] == [(0, 50), (-1, np.inf)]
    assert not hasattr(estimator, "distribution_")


def test_errors_name_the_cause_and_leave_the_fit(X):
    transformer = CDFTransformer().fit(X[:100])
    with pytest.raises(ValueError, match="Feature 1: All its values are NaN"):
        transformer.fit([[1, np.nan], [2, np.nan]])
    assert transformer.n_features_in_ == len(transformer.distributions_) == 3
    with pytest.raises(ValueError, match="must hold probabilities"):
        transformer.inverse_transform([[0.5, 0.5, 1.5]])
    with pytest.raises(ValueError, match="expecting 3"):
        transformer.inverse_transform([[0.5]])
    with pytest.raises(ValueError, match="output_distribution"):
        CDFTransformer(output_distribution="gaussian").fit(X)
    with pytest.raises(TypeError, match="must be a MixtureCDFRegressor"):
        CDFTransformer("normal").fit(X)


def test_inverse_refuses_columns_in_another_order(X):
    frame = pd.DataFrame(X[:100, :2], columns=["a", "b"])
    transformer = CDFTransformer().set_output(transform="pandas").fit(frame)
    levels = transformer.transform(frame)
    assert_allclose(transformer.inverse_transform(levels.to_numpy()), frame)
    with pytest.raises(ValueError, match="same order"):
        transformer.inverse_transform(levels[["b", "a"]])


def test_values_on_a_grid_go_to_the_middle_of_their_cell_and_come_back():
    r = np.random.default_rng(0)
    X = np.c_[r.poisson(2, 3000), r.normal(0, 1, 3000).round(1)]
    transformer = CDFTransformer().fit(X)
    counts, rounded = X.T
    middles = (
        stats.poisson(2).cdf(counts) - stats.poisson(2).pmf(counts) / 2,
        (stats.norm.cdf(rounded - 0.05) + stats.norm.cdf(rounded + 0.05)) / 2,
    )
    assert_allclose(transformer.transform(X).T, middles, atol=0.025)
    for output in OUTPUTS:
        transformer.set_params(output_distribution=output)
        assert_array_equal(transformer.inverse_transform(transformer.transform(X)), X)
        between = transformer.inverse_transform(transformer.transform(X + 0.023))
        assert_allclose(between, np.c_[counts, rounded + 0.023])


@pytest.mark.parametrize("output", OUTPUTS)
def test_clip_serves_a_transformed_target(output):
    r = np.random.default_rng(0)
    X = r.standard_t(3, (600, 2))
    y = np.exp(np.tanh(X.sum(axis=1) / 4) * 3 + r.normal(0, 0.2, 600))
    ours, theirs = (
        TransformedTargetRegressor(Ridge(), transformer=transformer).fit(X[:400], y[:400]).predict(X[400:])
        for transformer in (
            CDFTransformer(output_distribution=output, clip=True),
            QuantileTransformer(output_distribution=output, n_quantiles=400),
        )
    )
    assert y.min() <= ours.min() < ours.max() == y[:400].max()
    assert r2_score(y[400:], ours) > r2_score(y[400:], theirs) - 0.03


def test_workers_and_settings_by_name_change_nothing_else(X):
    frame = pd.DataFrame(X[:200, :2], columns=["a", "b"])
    by_name = CDFTransformer(MixtureCDFRegressor("normal", 1, bounds={"b": (0, None)}), n_jobs=2)
    with parallel_config(backend="threading"):
        result = pickle.loads(pickle.dumps(by_name.set_output(transform="pandas").fit(frame))).transform(
            frame
        )
    by_place = CDFTransformer(MixtureCDFRegressor("normal", 1, bounds=[None, (0, None)]))
    assert list(result) == ["a", "b"]
    assert_array_equal(result, by_place.fit_transform(frame))


@pytest.mark.parametrize("column", [["x", "y"], pd.date_range("2020", periods=2)])
def test_a_column_of_text_or_dates_is_named(column):
    with pytest.raises(ValueError, match=r"'b'.* holds (text|dates)"):
        CDFTransformer().fit(pd.DataFrame({"a": [1, 2], "b": column}))
