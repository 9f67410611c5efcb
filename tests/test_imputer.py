"""`CDFImputer`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn.utils.estimator_checks import check_estimator

from sklearn_pdfgen import CDFImputer, MixtureCDFRegressor


def quick(**parameters):
    return CDFImputer(MixtureCDFRegressor("normal", 1), **parameters)


def test_scikit_learn_checks():
    results = check_estimator(quick(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 45


def test_means_and_draws_follow_the_normal_formulas():
    r = np.random.default_rng(0)
    X = r.multivariate_normal([0, 10], [[1, 1.6], [1.6, 4]], 2000).round(2)
    X[r.random(X.shape) < 0.15] = np.nan
    imputer = pickle.loads(pickle.dumps(CDFImputer(random_state=0).fit(X)))
    filled = imputer.transform([[1, np.nan], [np.nan, 8], [np.nan, np.nan], [0.123, 9.876]])
    assert_allclose(filled[:3], [[1, 11.6], [-0.8, 8], [0, 10]], atol=0.15)
    assert_array_equal(filled[3], [0.123, 9.876])
    drawn = imputer.set_params(sample_posterior=True).transform(np.tile([1, np.nan], (2000, 1)))[:, 1]
    assert (drawn.mean(), drawn.std()) == approx((11.6, 1.2), abs=0.15)
    assert_array_equal(drawn, drawn.round(2))


def test_a_mixed_table_keeps_what_was_given():
    r = np.random.default_rng(0)
    large = r.random(200) < 0.4
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(np.where(large, "large", "small")),
            "items": r.poisson(np.where(large, 30, 3)),
            "sent": pd.Timestamp("2024-01-01", tz="UTC")
            + pd.to_timedelta(100 * large + r.normal(size=200), "D"),
        }
    )
    imputer = CDFImputer().fit(frame)
    new = pd.DataFrame(
        {"size": [None, "huge", "small"], "items": [29, 4, None], "sent": [None, frame["sent"][0], None]},
        index=[7, 5, 3],
    )
    filled = imputer.transform(new)
    assert filled["size"].to_dict() == {7: "large", 5: "huge", 3: "small"}
    assert filled["items"].tolist() == approx([29, 4, 3], abs=0.5)
    assert filled["sent"][5] == frame["sent"][0]
    assert abs(filled["sent"][7] - frame["sent"][large].mean()) < pd.Timedelta(days=1)
    pd.testing.assert_frame_equal(imputer.set_output(transform="pandas").transform(new), filled)
    assert imputer.set_output(transform="polars").transform(new).schema == pl.from_pandas(filled).schema


@pytest.mark.parametrize(("column", "expected"), [([1.5, 2.5, 5.0, None], 3.0), (["a", "b", "b", None], "b")])
def test_one_column(column, expected):
    filled = quick().set_output(transform="polars").fit_transform(pl.DataFrame({"x": column}))
    assert (
        quick()
        .set_output(transform="pandas")
        .fit_transform(pa.table({"x": column}))
        .equals(filled.to_pandas())
    )
    assert filled["x"].to_list() == approx([*column[:3], expected], abs=1e-3)
