"""The public distribution on counts, dates, levels and second layers; hazards, stats and extrapolation."""

import warnings
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_pdfgen import Distribution, ExtrapolationWarning, MixtureCDFRegressor
from sklearn_pdfgen._activations import ACTIVATIONS
from sklearn_pdfgen._distribution import Calibrated, Discrete, Grid, Layer, Neuron, WithMasses
from sklearn_pdfgen._distribution.batches import LARGE
from sklearn_pdfgen._validation.codecs import Codec

DAY = np.timedelta64(1, "D")


def one(name, loc=0.0, scale=1.0, shapes=(), low=-np.inf):
    return Layer([1.0], [Neuron(ACTIVATIONS[name], loc, scale, shapes, low)])


def poisson(mean):
    return Distribution(Discrete(one("poisson", shapes=(mean,), low=-0.5), Grid(1.0, 0.0, 0.0)))


def rough(rng):
    """A normal, bent at a hundred random knots."""
    x = np.sort(rng.normal(size=100))
    return Calibrated(one("normal"), x, np.cumsum(rng.dirichlet(np.ones(101)))[:-1], rough=True)


EXPONENTIAL = one("exponential", np.log(10), low=0.0)
NETWORKS = {
    "rough": rough,
    "rough with zeros": lambda rng: WithMasses(rough(rng), [0.0], [0.3], 0.01),
    "counts": lambda rng: poisson(rng.uniform(1, 50)).network,
    "tenths": lambda rng: Discrete(one("normal", rng.normal()), Grid(0.1)),
    "heaped counts": lambda rng: Discrete(WithMasses(one("normal", 9, 3), [10.0], [0.2], 1.0), Grid(1.0)),
    "a list": lambda rng: WithMasses(None, [1.5, 2.7, 9.9], [0.25, 0.5, 0.25], 0.1),
    "a gap": lambda rng: Layer([0.4, 0.6], [*one("normal").neurons, *one("normal", 1e3).neurons]),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_one_value_a_few_and_a_large_batch_agree(name):
    rng = np.random.default_rng(0)
    fitted = Distribution(NETWORKS[name](rng))
    q = np.r_[0, 1, -0.1, 1.1, np.nan, 0.25, 0.5, 0.75, 1e-7, rng.random(30), 1 - 1e-7, rng.random(LARGE)]
    x = np.r_[np.nan, np.inf, -np.inf, 1e30, 0, rng.normal(size=100), fitted.rvs(LARGE, rng)]
    for method in (fitted.ppf, fitted.isf):
        few = method(q[:2000])
        assert_allclose([method(level) for level in q[:30]], few[:30], rtol=1e-12)
        assert_allclose(method(q)[:2000], few, rtol=1e-9, atol=1e-8)
    for method in (fitted.cdf, fitted.logsf, fitted.logpdf):
        assert_allclose(method(x)[:2000], method(x[:2000]), rtol=1e-9, atol=1e-9)


def test_counts_have_scipys_pmf_moments_and_draws():
    ours, theirs = poisson(3.5), stats.poisson(3.5)
    k = np.array([-1, 0, 2, 2.5, 40])
    assert_allclose([ours.pmf(k), ours.logpmf(k)], [theirs.pmf(k), theirs.logpmf(k)], rtol=1e-9)
    assert_allclose([*ours.stats("mvsk"), ours.entropy()], [*theirs.stats("mvsk"), theirs.entropy()])
    assert [ours.ppf(level) for level in ours.cdf(np.arange(9))] == list(range(9))
    shares = np.bincount(ours.rvs(10**5, 0).astype(int))[:9] / 10**5
    assert_allclose(shares, theirs.pmf(np.arange(9)), atol=0.005)


def test_a_grid_with_too_many_cells_to_sum_has_an_entropy():
    wide = Distribution(Discrete(one("normal", 0, 1e5), Grid(2.0)))
    assert wide.entropy() == pytest.approx(stats.norm(0, 1e5 / 2).entropy(), rel=1e-6)


def test_a_density_has_no_pmf():
    with pytest.raises(ValueError, match="Use pdf and point_masses"):
        Distribution(EXPONENTIAL).pmf(1)


def test_hazards_match_their_formulas():
    t = np.array([0.5, 10, 900])
    weibull = Distribution(one("weibull", np.log(10), 1 / 2, low=0.0))
    assert_allclose(weibull.hazard(t), 2 / 10 * (t / 10))
    assert weibull.hazard(-1) == 0
    assert np.isnan(weibull.hazard(1e10))  # The logs of the density and of the tail are the same float.
    k = np.arange(6)
    assert_allclose(poisson(2).hazard(k), stats.poisson(2).pmf(k) / stats.poisson(2).sf(k - 1))
    with_zeros = Distribution(WithMasses(EXPONENTIAL, [0.0], [0.3], 1.0))
    assert_allclose(with_zeros.hazard([0, 5]), [0.3, 0.1])


def test_stats_are_scipys():
    ours, theirs = Distribution(one("lognormal", 1, 0.5, low=0.0)), stats.lognorm(0.5, scale=np.e)
    for moments in ("mv", "km", "s", "mvsk"):
        assert_allclose(ours.stats(moments), theirs.stats(moments), rtol=1e-9)
    assert_allclose(Distribution(one("student", shapes=(2.5,))).stats("vsk"), [5, np.nan, np.inf])
    assert_array_equal(Distribution(one("student", shapes=(1.0,))).stats("ms"), [np.nan, np.nan])
    with pytest.raises(ValueError, match="letters out of"):
        ours.stats("mean")


@pytest.mark.parametrize(
    ("observed", "call"),
    [
        ((-np.inf, 5), lambda fitted: fitted.median()),
        ((-np.inf, 8), lambda fitted: fitted.ppf([0.1, 0.9])),
        ((-np.inf, 8), lambda fitted: fitted.isf(0.1)),
        ((-np.inf, 8), lambda fitted: fitted.interval(0.5)),
        ((-np.inf, 8), lambda fitted: fitted.expect(lambda t: min(t, 30))),
        ((6, np.inf), lambda fitted: fitted.ppf(0.1)),
    ],
)
def test_what_lies_beyond_the_data_warns_once_at_the_caller(observed, call):
    with pytest.warns(ExtrapolationWarning, match="truncat") as caught:
        call(Distribution(EXPONENTIAL, observed=observed))
    assert [warning.filename for warning in caught] == [__file__]


def test_a_restricted_mean_inside_the_data_does_not_warn():
    t = np.random.default_rng(0).exponential(10, 2000)
    fitted = MixtureCDFRegressor().fit(np.minimum(t, 8)[:, None], censored=t > 8).distribution_
    with warnings.catch_warnings(action="error"):
        assert fitted.expect(lambda t: np.minimum(t, 7)) == pytest.approx(np.minimum(t, 7).mean(), rel=0.02)
        assert fitted.expect(lambda t: t > 7) == pytest.approx(np.exp(-0.7), abs=0.03)
        fitted.ppf([0, 0.3, 1])
        fitted.rvs(100)


def test_dates_go_in_and_come_out():
    start = np.datetime64("2021-03-01")
    fitted = Distribution(one("normal", float(start.astype(int)), 2.0), codec=Codec(kind="datetime"))
    assert fitted.mean() == fitted.median() == fitted.stats("m") == start
    assert fitted.std() / DAY == pytest.approx(2)
    assert_allclose(fitted.cdf(["2021-03-03", None]), [stats.norm.cdf(1), np.nan])
    assert fitted.pdf(start) == pytest.approx(stats.norm(0, 2).pdf(0))
    assert_allclose(fitted.sf(fitted.isf([0.1, 0.7])), [0.1, 0.7])
    assert fitted.expect(lambda day: 1, lb=start) == pytest.approx(0.5)
    assert fitted.rvs((2, 3), 0).dtype.kind == fitted.rvs().dtype.kind == "M"
    assert np.isnat(fitted.support()).all()
    with pytest.raises(ValueError, match="Expected dates"):
        fitted.cdf(3.0)
    zoned = fitted._with_codec(Codec(kind="datetime", time_zone="UTC"))
    assert zoned.median() == datetime(2021, 3, 1, tzinfo=UTC)


def test_durations_go_in_and_come_out():
    fitted = Distribution(WithMasses(EXPONENTIAL, [0.0], [0.2], 0.1), codec=Codec(kind="duration"))
    assert fitted.mean() / DAY == pytest.approx(8)
    assert fitted.hazard(np.timedelta64(36, "h")) == pytest.approx(0.1)
    assert [(key / DAY, share) for key, share in fitted.point_masses.items()] == [(0, 0.2)]


def test_levels_are_labels_and_booleans_are_numbers():
    two = Distribution(WithMasses(None, [0, 1], [0.25, 0.75], 1.0))
    levels = two._with_codec(Codec(kind="levels", levels=("no", "yes")))
    assert levels.point_masses == {"no": 0.25, "yes": 0.75}
    assert_allclose(levels.pmf(["yes", "maybe"]), [0.75, 0])
    assert set(levels.rvs(50, 0)) == {"no", "yes"}
    assert levels.expect(len) == pytest.approx(2.75)
    for method, arguments in (("cdf", ["no"]), ("ppf", [0.5]), ("mean", [])):
        with pytest.raises(ValueError, match="Use pmf"):
            getattr(levels, method)(*arguments)
    ordered = two._with_codec(levels.codec._replace(ordered=True))
    assert ordered.median() == "yes"
    assert_allclose(ordered.cdf(["no", "maybe"]), [0.25, np.nan])
    assert two._with_codec(Codec(kind="levels", levels=(False, True))).mean() == pytest.approx(0.75)


def test_the_manual_lists_exactly_the_members_of_a_frozen_distribution():
    frozen = {name for law in (stats.norm(), stats.poisson(1)) for name in dir(law) if name[0] != "_"}
    has, lacks = Distribution.__doc__.split("members it has")[1].split("\n\n")[0].split("It lacks")
    fitted = Distribution(EXPONENTIAL)
    assert set(has.split("``")[1::2]) == {name for name in frozen if hasattr(fitted, name)}
    assert set(lacks.split("``")[1::2]) == {name for name in frozen if not hasattr(fitted, name)}
