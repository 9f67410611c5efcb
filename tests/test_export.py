"""Leaving the package: strict JSON, and scipy's new interface."""

import copy
import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_pdfgen import Activation, Distribution, JointDistribution, MixtureCDFRegressor, from_pdf
from sklearn_pdfgen._activations import ACTIVATIONS
from sklearn_pdfgen._distribution import (
    Calibrated,
    Discrete,
    Grid,
    Layer,
    Neuron,
    Stack,
    Truncated,
    WithMasses,
)
from sklearn_pdfgen._validation.codecs import Codec

NORMAL = Layer([1.0], [Neuron(ACTIVATIONS["normal"], 1.0, 2.0)])
GAMMA = Neuron(ACTIVATIONS["gamma"], np.log(6), 1.0, (3.0,), 0.0)
MIXTURE = Layer([0.3, 0.7], [*NORMAL.neurons, GAMMA])
POISSON = Discrete(
    Layer([1.0], [Neuron(ACTIVATIONS["poisson"], 0.0, 1.0, (3.0,), -0.5)]), Grid(1.0, 0.0, 0.0)
)


def _joint():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    frame = pd.DataFrame({"x": x, "n": rng.poisson(np.exp(x)), "side": np.where(x > 0, "inf", "<b>")})
    return MixtureCDFRegressor("normal", 2).fit(frame.mask(rng.random(frame.shape) < 0.1)).distribution_


BUILDERS = {
    "layer": lambda: Distribution(MIXTURE, observed=(-np.inf, 900)),
    "extreme": lambda: Distribution(
        Layer([1], [Neuron(ACTIVATIONS["genextreme"], 0, 1, (0.5,)).with_support()])
    ),
    "wrapped": lambda: Distribution(
        WithMasses(Stack(Truncated(NORMAL, 0, np.inf), NORMAL), [0.0], [0.2], 0.1)
    ),
    "calibrated": lambda: Distribution(Calibrated(NORMAL, np.array([0.0, 1, 3]), np.array([0.2, 0.6, 0.9]))),
    "counts": lambda: Distribution(POISSON),
    "dates": lambda: Distribution(NORMAL, codec=Codec("when", "datetime", tick="s")),
    "levels": lambda: Distribution(
        WithMasses(None, [0, 1], [0.4, 0.6], 1), codec=Codec("a", "levels", ("inf", "b"))
    ),
    "panels": lambda: from_pdf(lambda x: 1 + x, 0, 1),
    "joint": _joint,
}


@cache
def example(kind):
    return BUILDERS[kind]()


def _refuse_constant(word):
    raise AssertionError(f"{word} is not strict JSON")


@pytest.mark.parametrize("kind", BUILDERS)
def test_a_round_trip_through_strict_json_changes_nothing(kind):
    original = example(kind)
    text = json.dumps(original.to_dict())
    loaded = Distribution.from_dict(json.loads(text, parse_constant=_refuse_constant))
    assert type(loaded) is type(original)
    assert loaded.to_dict() == original.to_dict() == pickle.loads(pickle.dumps(original)).to_dict()
    draws = original.rvs(20, random_state=0)
    assert_array_equal(loaded.rvs(20, random_state=0), draws)
    assert_array_equal(loaded.logpdf(draws), original.logpdf(draws))
    assert repr(loaded) == repr(original)


def _layer(activation="normal", parameters=(1, 2, -np.inf, np.inf), weight=1):
    state = {"weights": [weight], "activations": [activation], "parameters": [list(parameters)]}
    return {"kind": "layer", "state": state, "networks": {}}


def _written(network, **changes):
    return {"type": "Distribution", "format_version": 2, "network": network, "observed": [-99, 99]} | changes


def _nested(depth):
    network = _layer()
    for _ in range(depth):
        network = {"kind": "truncated", "state": {"low": 0, "high": 9}, "networks": {"inner": network}}
    return network


def _doubled(times):
    items = []
    for _ in range(times):
        items = [items, items]
    return items


def test_a_dict_can_be_written_by_hand():
    assert Distribution.from_dict(_written(_layer())).cdf(2.5) == pytest.approx(stats.norm(1, 2).cdf(2.5))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("{}", "takes a dict; got a str"),
        ({}, "no format version"),
        (_written(_layer(), format_version=3), "newer .* Upgrade"),
        (_written(_layer(), type="os.system"), '"type" must be one of'),
        (_written({"kind": "layer", "networks": {}}), "lacks the entry 'state'"),
        (_written(_layer() | {"kind": "spline"}), "unknown network, 'spline'"),
        (_written(_layer("os.system")), "Unknown activation"),
        (_written(_layer(Activation())), "no type of JSON"),
        (_written(_layer(weight=0.5)), "sum to one"),
        (_written(_layer(parameters=(1, -2, -np.inf, np.inf))), "positive scale"),
        (_written(_layer(parameters=(1, 2, 0, np.inf))), "not the support"),
        (_written(_layer("gamma", (1, 1, 0, np.inf))), "must have 5 parameters"),
        (_written(_nested(12)), "nested more deeply"),
        (_written(_nested(100)), "levels of nesting"),
        (_written(_doubled(50)), "over 200,000 lists"),
        (_written({"dtype": "float64", "shape": [0, 10**12], "values": []}), "arrays hold over"),
        (_written({"dtype": "object", "shape": [1], "values": [1]}), "dtype must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_dict_is_refused_with_its_reason(given, message):
    with pytest.raises(ValueError, match=message):
        Distribution.from_dict(given)


STRANGE = [
    None,
    True,
    "x",
    "",
    0,
    -1,
    2,
    10**30,
    10**400,
    0.5,
    -1e308,
    1e308,
    5e-324,
    [],
    {},
    [[1.0]],
    [1.0, 2.0],
]
STRANGE += [{"float": word} for word in ("nan", "inf", "-inf")]


def _places(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 6)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def damaged(saved, rng):
    saved = copy.deepcopy(saved)
    places = list(_places(saved))
    (holder, key), (other, other_key) = (places[i] for i in rng.integers(len(places), size=2))
    choice = rng.random()
    if choice < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(other[other_key] if choice < 0.3 else STRANGE[rng.integers(len(STRANGE))])
    return saved


def check_is_refused_or_valid(saved):
    try:
        loaded = Distribution.from_dict(saved)
    except ValueError as error:
        assert str(error).startswith(("This dict is not", "This saved model", "This model was saved"))
        return False
    repr(loaded)
    json.dumps(loaded.to_dict(), allow_nan=False)
    loaded.rvs(5, random_state=0)
    if not isinstance(loaded, JointDistribution):
        plain = loaded._on_floats()
        levels = np.array([0.05, 0.4, 0.95])
        x = plain.ppf(levels)
        assert (plain.cdf(x + 1e-15 * np.abs(x) + 1e-320) >= levels - 1e-3).all()
        assert not np.isnan(plain.logpdf(x)).any()
    return True


@pytest.mark.parametrize("kind", BUILDERS)
def test_a_damaged_dict_gives_a_valid_distribution_or_a_clear_error(kind):
    rng = np.random.default_rng(0)
    saved = example(kind).to_dict()
    accepted = [check_is_refused_or_valid(damaged(saved, rng)) for _ in range(40)]
    assert np.mean(accepted) < 0.6


def test_a_users_activation_is_no_json():
    with pytest.raises(TypeError, match="joblib"):
        Distribution(Layer([1], [Neuron(Activation(), 0.0, 1.0)])).to_dict()


def test_scipy_shifts_scales_truncates_and_orders():
    ours = Distribution(Layer([1], [GAMMA])).to_scipy()
    truth = stats.gamma(3, scale=2)
    moved = 2 * ours + 1
    assert_allclose([moved.cdf(9), moved.icdf(0.3), moved.mean()], [truth.cdf(4), 2 * truth.ppf(0.3) + 1, 13])
    assert_allclose([ours.variance(), ours.skewness(), ours.kurtosis() - 3], truth.stats("vsk"))
    assert stats.truncate(ours, lb=5).mean() == pytest.approx(truth.expect(lb=5, conditional=True))
    assert stats.order_statistic(ours, r=4, n=4).cdf(8) == pytest.approx(truth.cdf(8) ** 4)
    assert stats.kstest(ours.sample(500, rng=np.random.default_rng(0)), truth.cdf).pvalue > 1e-3


def test_counts_become_a_discrete_scipy_distribution():
    ours = Distribution(POISSON).to_scipy()
    truth = stats.poisson(3)
    found = [ours.pmf(2), ours.cdf(4), ours.icdf(0.9), ours.mean(), ours.variance()]
    assert_allclose(found, [truth.pmf(2), truth.cdf(4), truth.ppf(0.9), 3, 3])
    assert_allclose(ours.entropy(), truth.entropy())


@pytest.mark.parametrize(
    ("kind", "message"), [("wrapped", "point_masses=False"), ("levels", "needs numbers")]
)
def test_to_scipy_refuses_what_scipy_cannot_hold(kind, message):
    with pytest.raises(ValueError, match=message):
        example(kind).to_scipy()
