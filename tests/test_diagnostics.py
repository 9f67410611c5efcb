"""The test of fit and the bands. Their rates are measured in benchmarks/calibration.py."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pdfgen import Intervals, MixtureCDFRegressor, confidence_band, goodness_of_fit, summarize
from sklearn_pdfgen._diagnostics.bootstrap import Bootstrap
from sklearn_pdfgen._diagnostics.empirical import Empirical

QUICK = {"n_resamples": 19, "random_state": 0}
X = np.random.default_rng(0).normal(10, 2, (200, 1))


def textbook(family="normal", **settings):
    return MixtureCDFRegressor(family, 1, **settings)


def resamples(model, data, sample_weight=None, censored=None, count=5):
    """The rows of a few resamples together, as (lower, upper, counts), with the counts per resample."""
    found = []
    bootstrap = Bootstrap.refitting(model, data, sample_weight, censored)
    bootstrap.run(lambda fit, rows: found.append(rows), count, None, 0, 0)
    lower, upper, counts = (
        np.concatenate([getattr(r, k) for r in found]) for k in ("lower", "upper", "counts")
    )
    return lower, upper, counts / count


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("side", ["right", "left"])
def test_empirical_cdf_is_kaplan_meier(seed, side):
    rng = np.random.default_rng(seed)
    x, hidden = rng.integers(1, 30, 80).astype(float), rng.random(80) < 0.4
    expected = stats.ecdf(stats.CensoredData.right_censored(x, hidden)).sf.evaluate(np.arange(x.max()) + 0.5)
    at, ends = np.arange(x.max()) + 0.5, np.where(hidden, np.inf, x)
    if side == "right":
        found = 1 - np.interp(at, *Empirical.of(Intervals(x, ends)._rows).corners())
    else:
        found = np.interp(-at, *Empirical.of(Intervals(-ends, -x)._rows).corners())
    assert_allclose(found, expected, atol=1e-12)


def test_empirical_cdf_is_turnbull():
    # The likelihood p^2 (p + q) q is greatest at p = 2/3.
    empirical = Empirical.of(Intervals([0, 0, 0.5, 2], [1, 1, 3, 4])._rows)
    assert_allclose(np.interp([0.5, 1, 2, 3], *empirical.corners()), [0, 2 / 3, 2 / 3, 1], atol=1e-9)


@pytest.mark.parametrize("statistic", ["ad", "cvm", "ks"])
def test_statistics_are_the_textbook_ones(statistic):
    model = textbook().fit(X)
    known = model.distribution_.components[0].params
    expected = stats.goodness_of_fit(
        stats.norm, X[:, 0], known_params=known, statistic=statistic, n_mc_samples=1
    )
    assert goodness_of_fit(model, X, statistic=statistic, **QUICK).statistic == pytest.approx(
        expected.statistic
    )


def test_null_distribution_allows_for_the_fit():
    # The median of A^2 is 0.34 for a fitted normal, and 0.77 for a given one.
    model = textbook().fit(X)
    for refit, median in ((True, 0.34), (False, 0.77)):
        null = goodness_of_fit(model, X, refit=refit, n_resamples=199, random_state=0).null_distribution
        assert np.median(null) == pytest.approx(median, rel=0.15)


def recorded(kind, x):
    rng = np.random.default_rng(1)
    end = rng.uniform(0, 3 * np.median(x), len(x)) + np.median(x) / 2
    return {
        "exact": lambda: {"X": x},
        "rounded": lambda: {"X": np.round(x)},
        "zeros": lambda: {"X": x * (rng.random(len(x)) > 0.3)},
        "weighted": lambda: {"X": x, "sample_weight": rng.uniform(0.5, 2, len(x))},
        "survey": lambda: {"X": x, "sample_weight": rng.integers(50, 500, len(x))},
        "right": lambda: {"X": np.minimum(x, end), "censored": x > end},
        "both": lambda: {"X": x.clip(7, 13), "censored": 1 * (x > 13) - (x < 7)},
        "histogram": lambda: {
            "X": Intervals.from_histogram(*np.histogram(x, [-np.inf, 7, 9, 10, 11, 13, np.inf]))
        },
    }[kind]()


@pytest.mark.parametrize(
    "kind", ["exact", "rounded", "zeros", "weighted", "survey", "right", "both", "histogram"]
)
def test_wrong_family_is_rejected_and_right_one_is_not(kind):
    rng = np.random.default_rng(2)
    right = [
        goodness_of_fit(textbook(), **recorded(kind, x), **QUICK).pvalue for x in rng.normal(10, 2, (3, 500))
    ]
    wrong = goodness_of_fit(textbook(), **recorded(kind, 7.5 + rng.gamma(1.5, 2, 500)), **QUICK)
    assert max(right) > 0.2
    assert wrong.pvalue == 0.05
    assert wrong.statistic > 2 * wrong.null_distribution.max()


def test_search_is_repeated_on_each_resample():
    bootstrap = Bootstrap.refitting(
        MixtureCDFRegressor(), np.random.default_rng(0).gamma(5, size=60), None, None
    )
    assert len(set(bootstrap.run(lambda fit, rows: fit.components[0].name, 15, None, 0, 0))) > 1


def test_resamples_are_rounded_as_the_data_and_keep_point_masses():
    x = np.r_[np.round(X[:, 0] * 2) / 2 + 0.25, np.zeros(100)]
    lower, upper, counts = resamples(textbook(resolution=0.5), x)
    assert_array_equal(lower, upper)
    assert_allclose(lower[lower != 0] % 0.5, 0.25)
    assert counts.sum() == pytest.approx(300)
    assert counts[lower == 0].sum() == pytest.approx(100, rel=0.15)


def test_resamples_are_censored_as_the_data():
    x = X[:, 0]
    lower, upper, counts = resamples(textbook(), x.clip(8, 11), censored=1 * (x > 11) - (x < 8))
    assert set(lower[upper == np.inf]) == {11}
    assert set(upper[lower == -np.inf]) == {8}
    assert counts[upper == np.inf].sum() == pytest.approx(np.sum(x > 11), rel=0.2)


def test_resampled_weights_depend_on_the_value_as_in_the_data():
    x = np.random.default_rng(0).normal(0, 2, 1000)
    lower, _, weights = resamples(textbook(), x, sample_weight=stats.norm.pdf(x) / stats.norm.pdf(x, 0, 2))
    assert np.sqrt(np.average(lower**2, weights=weights)) == pytest.approx(1, rel=0.05)
    assert weights[np.abs(lower) > 2.5].mean() < weights[np.abs(lower) < 1].mean() / 5


def test_copied_rows_add_no_evidence_but_chance_ties_do():
    assert resamples(textbook(), np.repeat(X, 4))[2].sum() == pytest.approx(200)
    assert resamples(textbook(), X.round(2))[2].sum() == pytest.approx(200)


def test_a_huge_histogram_and_a_summary_are_tested():
    edges = np.r_[-np.inf, np.linspace(-3, 3, 13), np.inf]
    counts = np.round(1e9 * np.diff(stats.t(500).cdf(edges)))
    assert goodness_of_fit(textbook(), Intervals.from_histogram(counts, edges), **QUICK).pvalue == 0.05
    x = np.random.default_rng(0).standard_t(30, 20_000)
    whole, brief = (goodness_of_fit(textbook(), data, n_resamples=1).statistic for data in (x, summarize(x)))
    assert brief == pytest.approx(whole, rel=0.02)


def test_held_out_data():
    model = textbook().fit(X)
    assert goodness_of_fit(model, X + 1, refit=False, **QUICK).pvalue == 0.05
    assert goodness_of_fit(model.distribution_, X + 1, refit=False, **QUICK).pvalue == 0.05
    with pytest.raises(ValueError, match="refit=False"):
        goodness_of_fit(model, X + 1, **QUICK)


def test_band_matches_normal_theory():
    band = confidence_band(textbook(), X, [0.5, 0.9], method="ppf", n_resamples=399, random_state=0)
    z = stats.norm.ppf([0.5, 0.9])
    assert_allclose(band.estimate, X.mean() + z * X.std(), rtol=1e-3)
    assert_allclose(band.high - band.low, 2 * 1.645 * X.std() * np.sqrt((1 + z**2 / 2) / len(X)), rtol=0.12)


def test_bands_of_the_methods_agree():
    cdf, sf = (confidence_band(textbook(), X, [8, 12], method=method, **QUICK) for method in ("cdf", "sf"))
    assert_allclose([cdf.low, cdf.high], [1 - sf.high, 1 - sf.low])
    ppf = confidence_band(textbook(), X, cdf.high[0], method="ppf", **QUICK)
    assert ppf.low == pytest.approx(8)
    pdf = confidence_band(textbook(), X, 10, method="pdf", **QUICK)
    assert pdf.low < stats.norm.pdf(10, X.mean(), X.std()) < pdf.high < 1.3 * pdf.low


def test_constant_data_and_a_pole():
    same = np.full((30, 1), 3.7)
    assert goodness_of_fit(MixtureCDFRegressor(), same, **QUICK).pvalue == 1
    band = confidence_band(MixtureCDFRegressor(), same, 0.5, method="ppf", **QUICK)
    assert band.low == band.high == 3.7
    x = np.random.default_rng(0).gamma(0.3, size=200)
    assert not np.isnan(confidence_band(textbook("gamma"), x, [0, 1], method="pdf", **QUICK).high).any()


def test_results_depend_on_the_seed_only():
    model = textbook().fit(X)
    before = pickle.dumps(model)
    first, other = (goodness_of_fit(model, X, n_resamples=19, random_state=seed) for seed in (0, 1))
    assert_array_equal(
        goodness_of_fit(model, X, n_jobs=2, **QUICK).null_distribution, first.null_distribution
    )
    assert not np.isin(other.null_distribution, first.null_distribution).any()
    with parallel_config(backend="threading"):
        band = confidence_band(model, X, [9, 11], n_jobs=3, **QUICK)
    assert_array_equal(pickle.loads(pickle.dumps(band)).low, confidence_band(model, X, [9, 11], **QUICK).low)
    assert pickle.dumps(model) == before


def test_forms_of_data_agree():
    x = np.round(X[:, 0])
    values, counts = np.unique(x, return_counts=True)
    model = textbook(tol=1e-9)
    expected = goodness_of_fit(model, x[:, None], **QUICK).null_distribution
    for data in (
        {"X": x[::-1].tolist()},
        {"X": pd.DataFrame({"a": x}).astype("Int64")},
        {"X": values, "sample_weight": counts},
        {"X": Intervals(values, values, counts)},
        {"X": x * 1e-9},
    ):
        assert_allclose(goodness_of_fit(model, **data, **QUICK).null_distribution, expected, rtol=1e-4)


def test_progress_and_one_convergence_warning(capsys):
    with pytest.warns(ConvergenceWarning, match="of 19 refits") as caught:
        goodness_of_fit(textbook("gamma", max_iter=1, tol=0), X, verbose=1, **QUICK)
    assert len(caught) == 1
    assert "Done" in "".join(capsys.readouterr())


REFUSALS = {
    "pipeline": (lambda: make_pipeline(StandardScaler(), textbook()).fit(X), {}, r"pipeline\[-1\]"),
    "grid": (lambda: GridSearchCV(textbook(), {"tol": [0.1]}, cv=2).fit(X), {}, "best_estimator_"),
    "table": (lambda: textbook().fit(X, stats.norm(10, 2).cdf(X[:, 0])), {}, "for a table"),
    "weights left out": (lambda: textbook().fit(X, sample_weight=X[:, 0]), {}, "pass sample_weight"),
    "censoring left out": (lambda: textbook().fit(X, censored=X[:, 0] > 13), {}, "pass censored"),
    "two features": (textbook, {"X": X.reshape(-1, 2)}, "one feature, and there are 2"),
    "nan": (textbook, {"X": np.r_[X[:, 0], np.nan]}, "NaN"),
    "empty": (textbook, {"X": []}, "empty"),
    "overlap": (textbook, {"X": Intervals(X[:, 0], X[:, 0] + 2)}, "overlap"),
    "intervals with weights": (textbook, {"X": summarize(X), "sample_weight": X[:, 0]}, "alone"),
    "relative and censored": (textbook, {"sample_weight": X[:, 0], "censored": X[:, 0] > 13}, "whole-number"),
    "too many": (textbook, {"X": [1, 2, 3, 4], "sample_weight": [1e8, 3e8, 3e8, 1e8]}, "from_histogram"),
    "resamples": (textbook, {"n_resamples": 0}, "n_resamples"),
    "jobs": (textbook, {"n_jobs": 0}, "n_jobs"),
    "seed": (textbook, {"random_state": "a"}, "random_state"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals(case):
    make, arguments, message = REFUSALS[case]
    model, error = make(), TypeError if case in ("pipeline", "grid") else ValueError
    with pytest.raises(error, match=message):
        goodness_of_fit(model, **{"X": X, **arguments})
    with pytest.raises(error, match=message):
        confidence_band(model, **{"X": X, **arguments}, at=10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "mean"}, "method"),
        ({"level": 90}, "such as 0.9"),
        ({"level": 0.99, "n_resamples": 100}, "from 199"),
        ({"method": "ppf"}, "probabilities"),
        ({"at": []}, "0 points"),
        ({"at": [np.nan]}, "NaN"),
    ],
)
def test_band_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        confidence_band(textbook(), X, **{"at": 10, **arguments})


@pytest.mark.parametrize("stray", [-90.0, 110.0])
def test_a_far_row_counts_in_full(stray):
    given, x = textbook().fit(X).distribution_, np.sort(np.append(X, stray))
    truth = stats.norm(given.mean(), given.std())
    expected = -len(x) - np.mean((2 * np.arange(len(x)) + 1) * (truth.logcdf(x) + truth.logsf(x)[::-1]))
    result = goodness_of_fit(given, x, refit=False, **QUICK)
    assert result.statistic == pytest.approx(expected) and result.pvalue == 0.05


def test_an_impossible_row_rejects_but_one_on_a_wall_does_not():
    x = stats.expon.ppf(np.linspace(0.002, 0.998, 200))
    given = textbook("exponential").fit(x[:, None]).distribution_
    outside, on_wall = (goodness_of_fit(given, np.append(x, row), refit=False, **QUICK) for row in (-1, 0))
    assert (outside.statistic, outside.pvalue) == (np.inf, 0.05) and on_wall.pvalue > 0.5
    with pytest.raises(TypeError, match="refit=False"):
        goodness_of_fit(given, x)
