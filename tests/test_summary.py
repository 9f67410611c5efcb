"""The report of a fit. Standard errors are checked against formulas, and against scipy's likelihoods."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from sklearn_pdfgen import MixtureCDFRegressor


def test_a_normal_has_the_textbook_errors():
    x = np.random.default_rng(0).normal(1e6, 3, 400)
    (errors,) = MixtureCDFRegressor("normal", 1).fit(x[:, None]).summary().standard_errors
    assert errors == pytest.approx({"loc": x.std() / 400**0.5, "scale": x.std() / 800**0.5}, rel=2e-3)


def test_a_poisson_mean_has_the_textbook_error():
    x = np.random.default_rng(0).poisson(4, 300)
    (errors,) = MixtureCDFRegressor("poisson", 1).fit(x[:, None]).summary().standard_errors
    assert errors == pytest.approx({"mu": (x.mean() / 300) ** 0.5}, rel=2e-3)


def _errors_by_differences(minus_log_likelihood, theta):
    steps = 1e-4 * np.abs(theta)
    hessian = optimize.approx_fprime(
        theta, lambda t: optimize.approx_fprime(t, minus_log_likelihood, steps), steps
    )
    return np.sqrt(np.diag(np.linalg.inv(hessian)))


@pytest.mark.parametrize("truncated", [False, True])
@pytest.mark.parametrize(
    ("name", "family"),
    [("weibull", stats.weibull_min), ("lognormal", stats.lognorm), ("genextreme", stats.genextreme)],
)
def test_errors_are_those_of_the_observed_information(name, family, truncated):
    # The data follow none of the families, so other estimates of the information would differ.
    rng = np.random.default_rng(0)
    t = rng.gamma(2, 5, 500)
    entry = rng.uniform(0, 6, 500) * truncated
    end = entry + rng.uniform(5, 30, 500)
    t, entry, end = (column[t > entry] for column in (t, entry, end))
    x, censored = np.minimum(t, end), t > end
    windows = np.c_[entry, np.full(len(t), np.inf)] if truncated else None
    summary = MixtureCDFRegressor(name, 1).fit(x[:, None], censored=censored, truncation=windows).summary()
    params, (errors,) = summary.components[0].params, summary.standard_errors

    def minus_log_likelihood(theta):
        law = family(**dict(zip(errors, theta, strict=True)))
        return (
            truncated * law.logsf(entry).sum() - law.logpdf(x[~censored]).sum() - law.logsf(x[censored]).sum()
        )

    assert list(errors) == [key for key in params if params[key]]
    expected = _errors_by_differences(minus_log_likelihood, np.array([params[key] for key in errors]))
    assert list(errors.values()) == pytest.approx(expected, rel=0.02)


def test_each_component_of_a_mixture_has_its_own_errors():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(-50, 3, 400), rng.exponential(1, 1600)]
    summary = MixtureCDFRegressor(("normal", "exponential"), 2).fit(x[:, None]).summary()
    assert [component.name for component in summary.components] == ["exponential", "normal"]
    assert summary.standard_errors[0] == pytest.approx({"scale": 1 / 40}, rel=0.1)
    assert summary.standard_errors[1] == pytest.approx({"loc": 3 / 20, "scale": 3 / 800**0.5}, rel=0.1)


@pytest.mark.parametrize("n_components", ["auto", 1])
def test_the_true_family_gains_the_evidence_with_more_rows(n_components):
    x = np.random.default_rng(0).gamma(3, 2, (5000, 1))
    few, many = (MixtureCDFRegressor(n_components=n_components).fit(x[:n]).summary() for n in (40, 5000))
    shares = [candidate.share for candidate in few.candidates]
    assert shares == sorted(shares, reverse=True)
    assert shares[0] < 0.7 < sum(shares) <= 1 + 1e-12
    assert many.candidates[0].families == ("gamma",)
    assert many.candidates[0].share > 0.8
    assert all(few.standard_errors)


def test_it_shows_what_was_read_and_survives_saving():
    rng = np.random.default_rng(0)
    x = np.r_[np.zeros(200), rng.lognormal(3, 0.5, 600).round(1)]
    model = MixtureCDFRegressor().fit(x[:, None])
    loaded = pickle.loads(pickle.dumps(model))
    text = " ".join(str(model.summary()).split())
    for words in ("kind rounded", "step 0.1", "point masses 1", "effective size 800", "lognormal s=", "+/-"):
        assert words in text
    for copy in (loaded.summary(), pickle.loads(pickle.dumps(model.summary()))):
        assert str(copy) == str(model.summary())
        assert copy.standard_errors == model.summary().standard_errors
        assert copy.candidates == model.summary().candidates


@pytest.mark.parametrize("n_features", [1, 2])
def test_users_text_stays_text(n_features):
    name, level = "<script>a\nb", "<img src=x>"
    frame = pd.DataFrame({name: [level, "plain"] * 30, "x": np.random.default_rng(0).normal(size=60)})
    summary = MixtureCDFRegressor().fit(frame.iloc[:, :n_features]).summary()
    page = summary._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script" not in page and "<img" not in page
    assert r"<script>a\nb" in str(summary)
    assert "2 levels" in str(summary)
    assert summary.standard_errors == [{}] * len(summary.components)


def test_a_table_shows_its_largest_error():
    x = np.linspace(-2, 2, 9)
    model = MixtureCDFRegressor("logistic", 1).fit(x[:, None], stats.norm.cdf(x))
    error = np.abs(model.predict(x[:, None]) - stats.norm.cdf(x)).max()
    assert f"largest error at a row {error:.2g}" in " ".join(str(model.summary()).split())
    assert model.summary().standard_errors == [{}]
