"""`DistributionDisplay`: what its artists hold, against NumPy and scipy."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pdfgen import (
    ConditionalCDFRegressor,
    DistributionDisplay,
    Intervals,
    MixtureCDFRegressor,
    confidence_band,
)

KINDS = ("pdf", "cdf", "sf", "hazard", "qq")
RNG = np.random.default_rng(0)
X = np.r_[RNG.normal(0, 1, 300), RNG.normal(6, 0.5, 200)][:, None]
PAIRS = pd.DataFrame(RNG.multivariate_normal([0, 5], [[1, 0.8], [0.8, 1]], 1000), columns=["a", "b"])


def show(model, *data, **options):
    return DistributionDisplay.from_estimator(model, *data, **{"ax": Figure().subplots(), **options})


def fit(x, family=None, **data):
    return (MixtureCDFRegressor(family, 1) if family else MixtureCDFRegressor()).fit(x, **data)


def area(display):
    heights, edges, _ = display.data_.get_data()
    return heights @ np.diff(edges)


@pytest.fixture(scope="module")
def model():
    return MixtureCDFRegressor("normal", 2).fit(X)


@pytest.fixture(scope="module")
def joint():
    return MixtureCDFRegressor(random_state=0).fit(PAIRS)


@pytest.mark.parametrize("kind", ["pdf", "cdf", "sf", "hazard"])
@pytest.mark.parametrize("data", [(), (X,)])
def test_line_is_the_fit(model, kind, data):
    display = show(model, *data, kind=kind, color="red")
    x, y = display.line_.get_data()
    assert_allclose(y, getattr(model.distribution_, kind)(x))
    assert x[0] < -2 and x[-1] > 7
    assert display.line_.get_color() == "red"
    assert (display.data_ is None) == (not data)
    assert display.ax_.get_xscale() == "linear"
    assert display.ax_.get_yscale() == ("log" if kind == "sf" else "linear")


def test_histogram_and_components(model):
    weights = np.random.default_rng(0).random(len(X))
    display = show(model, X, sample_weight=weights)
    heights, edges, _ = display.data_.get_data()
    assert_allclose(heights, np.histogram(X[:, 0], edges, weights=weights, density=True)[0], atol=1e-12)
    assert_allclose(sum(line.get_ydata() for line in display.components_), display.line_.get_ydata())
    assert [line.get_label() for line in display.components_] == ["normal, 60%", "normal, 40%"]
    assert show(model, components=False).components_ == []
    assert_array_equal(show(model, X, bins=[-4, 3, 9]).data_.get_data().edges, [-4, 3, 9])


def test_qq_points(model):
    fitted, seen = show(model, X, kind="qq").data_.get_data()
    assert_allclose(seen, np.sort(X[:, 0]))
    assert_allclose(model.distribution_.cdf(fitted), (np.arange(len(X)) + 0.5) / len(X))


def test_bars_hold_whole_rounding_cells():
    x = np.round(np.random.default_rng(0).normal(20, 2, (5000, 1)))
    display = show(fit(x, "normal"), x)
    assert_allclose(display.data_.get_data().edges % 1, 0.5)
    assert area(display) == pytest.approx(1, abs=1e-3)


def test_point_mass_is_a_stem_and_no_bar():
    x = np.r_[np.zeros(400), np.random.default_rng(0).gamma(3, size=600)][:, None]
    display = show(fit(x, "gamma"), x)
    assert [segment[0, 0] for segment in display.point_masses_.get_segments()] == [0]
    assert [text.get_text() for text in display.ax_.texts] == ["40% at 0"]
    assert area(display) == pytest.approx(0.6, abs=2e-3)
    assert display.line_.get_ydata().max() < 0.2


def test_censored_data_are_drawn_as_kaplan_meier():
    life, end = np.random.default_rng(0).exponential(size=(2, 200))
    x, hidden = np.minimum(life, end), life > end
    model = fit(x[:, None], "weibull", censored=hidden)
    at = np.linspace(0.1, 1.5, 30)
    drawn = np.interp(at, *show(model, x, censored=hidden, kind="sf").data_.get_data())
    assert_allclose(drawn, stats.ecdf(stats.CensoredData.right_censored(x, hidden)).sf.evaluate(at))
    with pytest.raises(ValueError, match="pass censored"):
        show(model, x)


def test_tables_and_histograms():
    x = np.linspace(-3, 3, 25)[:, None]
    y = stats.norm.cdf(x[:, 0])
    table = fit(x, "normal", y=y)
    assert_allclose(show(table, x[::-1], y[::-1], kind="cdf").data_.get_data(), [x[:, 0], y])
    assert_allclose(*show(table, x, y, kind="qq").data_.get_data(), atol=1e-6)
    with pytest.raises(ValueError, match="pass its y"):
        show(table, x)
    y = stats.norm.pdf(x[:, 0])
    densities = MixtureCDFRegressor("normal", 1, target="pdf").fit(x, 50 * y)
    assert_allclose(show(densities, x, 50 * y).data_.get_ydata(), y, rtol=1e-4)
    bins = Intervals.from_histogram([10, 50, 30, 10], [0, 1, 3, 6, np.inf])
    heights, edges, _ = show(fit(bins, "gamma"), bins).data_.get_data()
    assert_allclose(edges, [0, 1, 3, 6], atol=1e-300)
    assert_allclose(heights, [0.1, 0.25, 0.1])


@pytest.mark.parametrize(
    ("truth", "family", "scale"),
    [
        (stats.lognorm(2), "lognormal", "log"),
        (stats.cauchy(), "student", "asinh"),
        (stats.cauchy(1e6), "student", "linear"),
    ],
)
def test_heavy_tails_leave_the_bulk_visible(truth, family, scale):
    x = truth.rvs((3000, 1), random_state=0)
    ax = show(fit(x, family), x).ax_
    low, first, third, high = ax.xaxis.get_transform().transform(
        np.sort([*ax.get_xlim(), *truth.ppf([0.25, 0.75])])
    )
    assert ax.get_xscale() == scale
    assert (third - first) / (high - low) > 0.03


def test_a_stray_row_is_left_off_and_said_to_be(model):
    display = show(model, np.r_[X[:, 0], 1e6])
    assert display.ax_.get_xlim()[1] < 20
    assert display.data_.get_label() == "data, 0.2% off the axis"


def test_large_data_are_thinned_but_keep_their_extremes(model):
    x = model.sample(100_000, random_state=0)
    for kind, column in (("sf", 0), ("qq", 1)):
        drawn = show(model, x, kind=kind).data_.get_data()[column]
        assert len(drawn) < 5000
        assert (drawn.min(), drawn.max()) == (x.min(), x.max())


AWKWARD = {
    "constant": np.full(20, 3.7),
    "two values": np.r_[np.zeros(30), np.ones(20)],
    "three rows": np.array([1.0, 2.5, 2.9]),
    "pole": np.random.default_rng(0).gamma(0.1, size=200),
    "tiny": X[:, 0] * 1e-200,
    "negative": -np.exp(X[:, 0]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_stay_in_view(case):
    x = AWKWARD[case][:, None]
    model, figure = fit(x), Figure()
    for kind, ax in zip(KINDS, figure.subplots(len(KINDS)), strict=True):
        display = show(model, x, kind=kind, ax=ax)
        assert ax.get_xlim()[0] < np.median(x) < ax.get_xlim()[1]
        assert np.isfinite(display.line_.get_xydata()).all()


@pytest.mark.parametrize(
    ("kind", "method"), [("pdf", "pdf"), ("cdf", "cdf"), ("sf", "cdf"), ("cdf", "ppf"), ("qq", "ppf")]
)
def test_band(kind, method):
    model = fit(X, "normal")
    band = confidence_band(model, X, [0.8, 0.2, 0.5], method=method, n_resamples=19, random_state=0)
    corners = show(model, X, kind=kind, band=band).band_.get_paths()[0].vertices
    limits = corners[:, 0 if (kind, method) == ("cdf", "ppf") else 1]
    assert_allclose(np.unique(1 - limits if kind == "sf" else limits), np.sort([*band.low, *band.high]))
    with pytest.raises(ValueError, match="draws a band of"):
        show(model, X, kind="qq" if method == "pdf" else "pdf", band=band)


def test_user_text_is_plain():
    name = r"cost in $ \frac and $_"
    frame = pd.DataFrame({name: X[:, 0]})
    display = show(fit(frame, "normal"), frame, name="_" + name)
    display.figure_.savefig(io.BytesIO())  # As mathtext, this would not parse.
    assert display.ax_.get_xlabel() == name
    assert "_" + name in [text.get_text() for text in display.legend_.get_texts()]


def test_overlay_and_redraw(model):
    first = show(model, X, kind="cdf", name="two")
    for name in ("normal", "logistic"):
        last = show(fit(X, name).distribution_, X, kind="cdf", name=name, ax=first.ax_)
    assert sorted(text.get_text() for text in last.legend_.get_texts()) == [
        "data",
        "logistic",
        "normal",
        "two",
    ]
    line, ax = first.line_, Figure().subplots()
    assert first.plot(ax).ax_ is ax
    assert_array_equal(first.line_.get_xydata(), line.get_xydata())


def test_contours_enclose_their_share(joint):
    display = show(joint, PAIRS)
    shares = np.array([0.99, 0.9, 0.75, 0.5, 0.25])
    # A normal's contour around a share p is at 1 - p times its peak.
    assert_allclose(display.contour_.levels, (1 - shares) / (2 * np.pi * 0.6), rtol=0.2)
    inside = [path.contains_points(PAIRS.to_numpy()).mean() for path in display.contour_.get_paths()]
    assert_allclose(inside, shares, atol=0.04)
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("a", "b")
    assert_array_equal(show(joint, PAIRS, features=["b", 0]).data_.get_offsets(), PAIRS[["b", "a"]])
    assert show(joint.distribution_, kind="contour").ax_.get_ylabel() == "b"


def test_contours_on_log_axes_centre_on_the_markers():
    skewed = np.exp(2 * PAIRS)
    display = show(MixtureCDFRegressor(random_state=0).fit(skewed), skewed)
    assert display.ax_.get_xscale() == display.ax_.get_yscale() == "log"
    assert_allclose(np.log(display.contour_.get_paths()[-1].vertices).mean(axis=0), [0, 10], atol=0.4)


def test_one_feature_of_several(joint):
    display = show(joint, PAIRS, features="b", kind="cdf")
    x, y = display.line_.get_data()
    assert_allclose(y, stats.norm.cdf(x, 5), atol=0.04)
    assert display.data_.get_xdata().max() == PAIRS["b"].max()
    for options, message in (({"kind": "cdf"}, "one feature"), ({"features": "c"}, "features must")):
        with pytest.raises(ValueError, match=message):
            show(joint, PAIRS, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "hist"}, "kind must be"),
        ({"kind": "contour"}, "two features"),
        ({"kind": "qq"}, "X is missing"),
        ({"xscale": "logit"}, "xscale"),
        ({"X": X, "bins": 0}, "bins"),
        ({"X": X, "bins": [2, 1]}, "increasing"),
        ({"X": np.c_[X, X]}, "there are 2"),
        ({"X": [1, np.inf]}, "infinity"),
        ({"kind": "calibration"}, "ConditionalCDFRegressor"),
    ],
)
def test_refusals_draw_nothing(model, options, message):
    ax = Figure().subplots()
    with pytest.raises(ValueError, match=message):
        show(model, ax=ax, **options)
    assert not ax.has_data()


def test_other_models_are_refused(model):
    with pytest.raises(NotFittedError):
        show(MixtureCDFRegressor())
    with pytest.raises(TypeError, match=r"pipeline\[-1\]"):
        show(make_pipeline(model))


def test_matplotlib_is_optional(model, monkeypatch):
    check = "import sys, sklearn_pdfgen; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        DistributionDisplay.from_estimator(model)


def test_a_joint_distribution_finds_its_columns_by_name(joint):
    display = show(joint.distribution_.marginal(["b", "a"]), PAIRS)
    assert display.ax_.get_xlabel() == "b"
    assert_array_equal(display.data_.get_offsets(), PAIRS[["b", "a"]])


def test_counts_are_drawn_as_probabilities():
    x = np.random.default_rng(0).poisson(2, (1000, 1))
    model = fit(x, "poisson")
    band = confidence_band(model, x, [1, 1.5, 2], method="pmf", n_resamples=19, random_state=0)
    display = show(model, x, band=band)
    values, probabilities = display.line_.get_data()
    assert_array_equal(values, np.arange(len(values)))
    assert_allclose(probabilities, stats.poisson.pmf(values, x.mean()), rtol=2e-3)
    assert_allclose(display.data_.get_data().values[:6], np.bincount(x[:, 0])[:6] / 1000)
    assert [segment[0, 0] for segment in display.band_.get_segments()] == [1, 2]
    assert show(model, x, kind="cdf").line_.get_drawstyle() == "steps-post"
    display = show(model, x, kind="hazard")
    assert display.data_.get_data().values[1] == pytest.approx(np.mean(x[x >= 1] == 1))


def test_a_price_list_has_a_bar_for_each_price():
    x = np.repeat([9.99, 19.99, 49.99, 99], [100, 200, 300, 400])[:, None]
    display = show(fit(x), x)
    assert_allclose(display.line_.get_data(), [np.unique(x), [0.1, 0.2, 0.3, 0.4]], atol=1e-3)
    assert_allclose(display.data_.get_data().values[::2], [0.1, 0.2, 0.3, 0.4])


def test_life_table_of_a_constant_hazard():
    life, end = np.random.default_rng(0).exponential([[2], [4]], (2, 5000))
    x, hidden = np.minimum(life, end)[:, None], life > end
    display = show(fit(x, "exponential", censored=hidden), x, censored=hidden, kind="hazard", bins=4)
    assert_allclose(display.data_.get_data().values, 0.5, rtol=0.2)


def tick_labels(display):
    display.figure_.draw_without_rendering()
    return [label.get_text() for label in display.ax_.get_xticklabels()]


def test_dates_and_durations_are_on_the_axes():
    spans = pd.DataFrame({"wait": pd.to_timedelta(X[:, 0] + 4, "h")})
    assert "8 h" in tick_labels(show(fit(spans, "normal"), spans))
    dates = spans + pd.Timestamp("2024-06-01 08:00", tz="Asia/Tokyo")
    display = show(fit(dates, "normal"), dates, kind="cdf")
    assert "12:00" in tick_labels(display)
    assert display.data_.get_xdata().max() == pytest.approx(
        display.ax_.convert_xunits(dates["wait"].max()), abs=1e-6
    )
    with pytest.raises(ValueError, match="not dates"):
        show(fit(dates, "normal"), xscale="log")


def test_levels_and_missing_cells():
    frame = pd.DataFrame({"pay": ["$_"] * 60 + ["card"] * 20 + [None] * 20})
    model = fit(frame)
    display = show(model, frame)
    assert tick_labels(display) == ["$_", "card"]
    assert_allclose(display.data_.get_data().values[::2], [0.75, 0.25])
    assert display.data_.get_label() == "data, 20% missing"
    with pytest.raises(ValueError, match="have none"):
        show(model, kind="cdf")


def test_contours_of_a_level_and_a_number():
    frame = pd.DataFrame({"group": np.where(X[:, 0] > 4, "high", "low"), "x": X[:, 0]})
    frame.loc[::10, "x"] = np.nan
    display = show(fit(frame), frame)
    assert tick_labels(display) == ["high", "low"]
    inside = display.contour_.get_paths()[1].contains_points(display.data_.get_offsets())
    assert inside.mean() == pytest.approx(0.9, abs=0.04)
    assert display.legend_.get_texts()[-1].get_text() == "data, 10% incomplete"


def test_calibration_curve(joint):
    predicted = joint.distribution_.conditional(PAIRS[["a"]])
    levels, shares = show(predicted, y=PAIRS["b"]).line_.get_data()
    assert_allclose(shares, levels, atol=0.04)
    # Targets that are one conditional standard deviation too high.
    shares = show(predicted, y=PAIRS["b"] + 0.6).line_.get_ydata()
    assert_allclose(shares, stats.norm.cdf(stats.norm.ppf(levels) - 1), atol=0.05)
    for options, message in (
        ({}, "true targets"),
        ({"y": [1.0]}, "1000 rows"),
        ({"kind": "pdf"}, "only kind"),
    ):
        with pytest.raises(ValueError, match=message):
            show(predicted, **options)


def test_truncated_data_are_drawn_as_part_of_the_population():
    x = 10 * np.random.default_rng(0).weibull(2, (3000, 1))
    x = x[x[:, 0] > 6]
    model = fit(x, "weibull", truncation=(6, None))
    at, drawn = show(model, x, truncation=(6, None), kind="cdf").data_.get_data()
    assert_allclose(drawn, stats.weibull_min.cdf(at, 2, scale=10), atol=0.05)
    with pytest.raises(ValueError, match="pass truncation"):
        show(model, x)


def test_a_band_of_return_levels_lies_on_the_survival_curve():
    model = fit(X, "normal")
    band = confidence_band(model, X, [0.1, 0.01], method="isf", n_resamples=19, random_state=0)
    for kind, levels in ("sf", [0.01, 0.1]), ("cdf", [0.9, 0.99]):
        [outline] = show(model, X, kind=kind, band=band).band_.get_paths()
        assert_allclose(np.unique(outline.vertices[:, 1]), levels)


def test_the_hazard_beyond_a_wall_does_not_flatten_the_rest():
    x = np.random.default_rng(0).uniform(size=(300, 1))
    # The true hazard, 1 / (1 - x), is 100 at the last percentile.
    assert 20 < show(fit(x), x, kind="hazard").ax_.get_ylim()[1] < 200


def test_a_bucket_of_one_value_is_a_stem_beside_the_other_bins():
    buckets = Intervals.from_histogram([200, 310, 190, 190, 110], [0, 0, 0.5, 1, 2, np.inf], closed="right")
    model = MixtureCDFRegressor("exponential").fit(buckets)
    assert_allclose(show(model, buckets).data_.get_data().values, [0.62, 0.38, 0.19])
    assert_allclose(show(model, buckets, kind="cdf").data_.get_ydata(), [0.2, 0.51, 0.7, 0.89])


def test_calibration_of_a_pipeline_is_that_of_its_last_step():
    rows, target = PAIRS[["a"]][:100], PAIRS["b"][:100]
    pipeline = make_pipeline(StandardScaler(), ConditionalCDFRegressor(LinearRegression())).fit(rows, target)
    last = show(pipeline[-1], pipeline[0].transform(rows), target)
    assert_array_equal(show(pipeline, rows, target).line_.get_data(), last.line_.get_data())


def test_a_short_log_axis_has_few_and_plain_labels():
    x = np.geomspace(12, 300, 50)[:, None]
    ax = show(fit(x, "lognormal"), x, kind="sf", xscale="log").ax_
    ax.figure.draw_without_rendering()
    labels = [label.get_text() for label in ax.get_xticklabels(which="both")]
    assert [text for text in labels if text and 12 < float(text) < 300] == ["20", "50", "100", "200"]


def test_the_bars_of_a_table_leave_out_its_jumps():
    x, y = np.c_[[1, 2, 2, 2, 4]], [0.1, 0.3, 0.4, 0.6, 0.9]
    assert_allclose(show(fit(x, y=y), x, y).data_.get_data().values, [0.2, 0.15])
