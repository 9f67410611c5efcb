"""Tables as users hold them: levels, dates and missing cells, in pandas, polars and Arrow."""

import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats
from sklearn.base import clone

from sklearn_pdfgen import IgnoredTargetWarning, MixtureCDFRegressor

START = pd.Timestamp("2024-03-01", tz="Europe/Paris")
LIBRARIES = {"polars": pl.from_pandas, "pyarrow": pa.Table.from_pandas}


def test_one_column_of_levels():
    colours = pd.DataFrame({"colour": ["red"] * 60 + ["blue"] * 20 + [None] * 20})
    model = MixtureCDFRegressor().fit(colours)
    scores = model.score_samples(pd.DataFrame({"colour": ["red", "blue", None, "green"]}))
    assert_allclose(scores[:3], np.log([0.75, 0.25, np.nan]))
    assert -100 < scores[3] < -5
    shares = model.sample(4000, random_state=0)["colour"].fillna("gap").value_counts(normalize=True)
    assert shares.to_dict() == approx({"red": 0.6, "blue": 0.2, "gap": 0.2}, abs=0.03)
    with pytest.raises(ValueError, match="'colour' have no order"):
        model.predict(colours)


def test_a_table_of_frequencies_is_no_identifier():
    names, counts = np.array([[f"town {i}"] for i in range(50)]), np.arange(1, 51)
    model = MixtureCDFRegressor().fit(names, sample_weight=counts)
    assert_allclose(np.exp(model.score_samples(names)), counts / counts.sum())


def test_one_column_with_missing_cells():
    x = np.random.default_rng(0).gamma(3, 2, (300, 1)).round(1)
    gappy = np.r_[x, np.full((100, 1), np.nan)]
    model, complete = MixtureCDFRegressor("gamma", 1).fit(gappy), MixtureCDFRegressor("gamma", 1).fit(x)
    assert (model.score(gappy), model.bic(gappy)) == approx((complete.score(x), complete.bic(x)))
    assert np.isnan(model.score_samples(gappy)).sum() == np.isnan(model.predict(gappy)).sum() == 100
    assert np.isfinite(model.sample(100)).all()
    recorded = model.sample(4000, random_state=0, as_frame=True)
    assert np.isnan(recorded).mean() == approx(0.25, abs=0.03)
    assert_array_equal(recorded, recorded.round(1))


def test_a_stream_follows_its_gaps_and_decimals():
    x = np.random.default_rng(0).normal(size=(200, 1))
    model = MixtureCDFRegressor("normal", 1)
    for batch in (x[:3].round().astype(int), np.full((50, 1), np.nan), x.round(2)):
        model.partial_fit(batch)
    recorded = model.sample(4000, random_state=0, as_frame=True)
    assert np.isnan(recorded).mean() == approx(50 / 253, abs=0.03)
    assert len(np.unique(recorded)) > 200


def test_one_column_of_dates():
    hours = np.random.default_rng(0).weibull(2, 400) * 1000
    dates = pd.DataFrame({"when": START + pd.to_timedelta(hours, unit="h").round("s")})
    model = pickle.loads(pickle.dumps(MixtureCDFRegressor("weibull", 1, bounds=(START, None)).fit(dates)))
    shape, _, scale = stats.weibull_min.fit(hours, floc=0)
    truth = stats.weibull_min(shape, scale=scale)
    assert abs(model.distribution_.ppf(0.9) - (START + timedelta(hours=truth.ppf(0.9)))) < timedelta(hours=2)
    elsewhere = dates.assign(when=dates["when"].dt.tz_convert("Asia/Tokyo"))
    assert_allclose(model.score_samples(elsewhere), truth.logpdf(hours) + np.log(24), atol=0.02)
    drawn = model.sample(50, random_state=0)["when"]
    assert drawn.dtype == dates["when"].dtype and drawn.equals(drawn.dt.round("s")) and drawn.min() > START


def test_local_days_stay_whole_across_a_change_of_clocks():
    days = pd.date_range(START, periods=60)[np.random.default_rng(0).binomial(59, 0.5, 300)]
    drawn = MixtureCDFRegressor().fit(days.to_frame(name="day")).sample(200, random_state=0)["day"]
    assert drawn.equals(drawn.dt.normalize())
    assert abs(drawn.mean() - days.mean()) < timedelta(days=1)


def test_durations_take_their_settings_as_durations():
    waits = pd.to_timedelta(np.random.default_rng(0).exponential(10, 300).round(), unit="min")
    model = MixtureCDFRegressor("exponential", 1, resolution=timedelta(minutes=1), bounds=(0, None))
    mean = model.fit(waits.to_frame(name="wait")).distribution_.mean()
    assert mean / waits.mean() == approx(1, abs=0.01)
    with pytest.raises(ValueError, match=r"resolution must be .* a timedelta"):
        model.set_params(resolution=1).fit(waits.to_frame(name="wait"))


@pytest.fixture(scope="module")
def orders():
    r = np.random.default_rng(0)
    team = r.random(300) < 0.3
    seats = r.poisson(np.where(team, 9, 1))
    return pd.DataFrame(
        {
            "plan": pd.Categorical(np.where(team, "team", "basic")),
            "seats": seats.astype("int16"),
            "spend": np.where(team & (r.random(300) < 0.5), np.nan, r.lognormal(3, 0.3, 300).round(2)),
            "paid": r.random(300) < 0.8,
            "joined": START + pd.to_timedelta(r.normal(0, 1e6, 300).round(), unit="s"),
        }
    )


@pytest.fixture(scope="module")
def model(orders):
    return pickle.loads(pickle.dumps(MixtureCDFRegressor(bounds={"spend": (0, 500)}).fit(orders)))


def test_draws_look_like_the_table(orders, model):
    drawn = model.sample(2000, random_state=0)
    assert drawn.dtypes.equals(orders.dtypes)
    assert drawn["spend"].equals(drawn["spend"].round(2)) and drawn["seats"].min() == 0
    by_plan = drawn.assign(gap=drawn["spend"].isna()).groupby("plan", observed=True)[["seats", "gap"]].mean()
    assert_allclose(by_plan, [[1, 0], [9, 0.5]], rtol=0.15, atol=0.1)
    assert np.isfinite(model.score_samples(drawn)).all()
    assert not pd.isna(model.sample(100, as_frame=False)).any()
    assert model.sample(0).dtypes.equals(orders.dtypes)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gives_the_same_fit_and_gets_its_own_table(orders, model, library):
    table = LIBRARIES[library](orders)
    other = clone(model).fit(table)
    assert_array_equal(other.score_samples(table), model.score_samples(orders))
    drawn = other.sample(50, random_state=0)
    assert type(drawn) is type(table) and drawn.schema == table.schema
    assert_array_equal(model.score_samples(drawn), model.score_samples(model.sample(50, random_state=0)))
    reordered = table.select(list(orders)[::-1])
    assert_array_equal(model.distribution_.logpdf(reordered), model.distribution_.logpdf(orders))
    with pytest.raises(ValueError, match="same order"):
        model.score_samples(reordered)


def test_empty_rows_are_left_out_of_a_score(orders, model):
    padded = orders.reindex(range(302))
    assert np.isnan(model.score_samples(padded)).nonzero()[0].tolist() == [300, 301]
    assert (model.score(padded), model.bic(padded)) == approx((model.score(orders), model.bic(orders)))


def test_the_cdf_needs_an_order_and_labels_are_ignored(orders, model):
    with pytest.raises(ValueError, match="'plan' have no order"):
        model.predict(orders)
    with pytest.warns(IgnoredTargetWarning):
        MixtureCDFRegressor("normal", 1).fit(orders[["plan", "spend"]], orders["paid"])


@pytest.mark.parametrize("chosen", [[0], [True, False], ["code"]])
def test_codes_that_look_like_numbers(chosen):
    r = np.random.default_rng(0)
    frame = pd.DataFrame({"code": r.choice([10, 11, 500], 100), "x": r.normal(size=100)})
    X = frame if chosen == ["code"] else frame.to_numpy()
    model = MixtureCDFRegressor("normal", 1, categorical_features=chosen).fit(X)
    assert set(np.asarray(model.sample(200, random_state=0))[:, 0]) == {10, 11, 500}
    with pytest.raises(ValueError, match="no order"):
        model.predict(X)
