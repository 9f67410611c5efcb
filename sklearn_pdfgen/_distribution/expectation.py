"""Expectations that are right, infinite, or an error.

With Q the quantile function of one tail and t = -log p, each half of a distribution contributes

    integral of h(t) dt from log 2 to infinity,    h(t) = g(Q(exp(-t))) exp(-t).

In t, neither units nor offsets matter, no peak of the density can hide, and a power tail makes h an
exponential. Adaptive quadrature runs as far as floats reach. The rate at which h decays there decides
between a geometric remainder, infinity and an error. g comes as a sign and a log, to spare it overflow.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from .._typing import Array
from .knots import knot_levels
from .network import LOG_HALF, LOG_TINY, Network
from .truncated import Truncated

LogFunction: TypeAlias = Callable[[Array], tuple[Array, Array]]  # x -> sign of g, log |g|

# Clenshaw-Curtis nodes include a panel's ends, so that a step in g cannot slip between two panels.
_NODES = chebyshev.chebpts2(17)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_TO_SERIES, lbnd=-1))
# The first panels are this many of equal mass, and as many again in equal ratios of t. Their nodes are
# then at most 0.001 apart in probability, and under 1% apart in the x of a normal tail.
_PANELS = 50
_PARTS = np.linspace(0, 1, 5)  # A rough panel is cut in four, to close in on a step in few rounds.
_MAX_ROUNDS, _MAX_PANELS = 30, 20_000
_NARROWEST = 1e-14  # Relative to t. Narrower panels would take the rounding of a pole for its shape.
_GOAL, _TOLERATED = 1e-12, 1e-6  # Errors, relative to the expectation of |g|.
_NO_DECAY = 1e-11  # A rate below this is rounding, as on a tail at the critical index.
_NEGLIGIBLE = 30.0  # Past this t lies a mass of 1e-13, on which g need not be defined.
_LARGEST = 1e305  # Past this x, a network's own arithmetic may overflow.


class Sum(NamedTuple):
    """A part of an expectation, in units of exp(log_unit)."""

    log_unit: float
    value: float
    size: float  # The same for |g|.
    error: float
    unobserved: float  # The part of `size` that rests on the shape beyond the observed range.


class NoExpectationError(ValueError):
    """The expectation does not exist."""


def _not_finite(x: float) -> ValueError:
    return ValueError(
        f"The expectation cannot be computed: the function is not finite at x = {x:.6g}. "
        "Limit the range with expect(func, lb, ub)."
    )


def _unobserved(
    x: Array,
    sign: Array,
    log_g: Array,
    g: LogFunction,
    observed: tuple[float, float],
    support: tuple[float, float],
) -> Array:
    """Where x is beyond the observed range, and g differs from its value on the end of that range.

    The data give the mass beyond that end, so a constant g, as in a restricted mean, needs no more of them.
    """
    result = np.zeros(x.shape, dtype=bool)
    for end, beyond in zip(observed, (x < observed[0], x > observed[1]), strict=True):
        if beyond.any():
            end_sign, end_log = g(np.clip([end], *support))
            result |= beyond & ~((sign == end_sign) & np.isclose(log_g, end_log, rtol=0, atol=1e-9))
    return result


class _Half:
    """One tail of a network, from its median on, or from a later `start` in t."""

    def __init__(
        self,
        network: Network,
        upper: bool,
        g: LogFunction,
        observed: tuple[float, float],
        start: float = -LOG_HALF,
    ) -> None:
        self.network = network
        self.upper = upper
        self.g = g
        self.observed = observed
        self.start = start
        # A far tail is a small part of the whole, and need not be known to as many digits.
        self.goal = min(_GOAL * np.exp(start + LOG_HALF), _TOLERATED / 10)

    def sample(self, t: Array) -> tuple[Array, Array, Array, Array]:
        """x, the sign of h, log |h|, and the relative change of h from one float x to the next."""
        x = self.network.quantile(np.exp(-t.ravel()), self.upper)
        usable = np.abs(x) < _LARGEST
        sign = np.zeros(len(x))
        log_g = np.full(len(x), np.nan)
        noise = np.zeros(len(x))
        sign[usable], log_g[usable] = self.g(x[usable])
        beside = np.clip(np.nextafter(x[usable], np.inf), *self.network.support)
        noise[usable] = np.abs(self.g(beside)[1] - log_g[usable])
        noise[self.network.masses.find(x)[0]] = 0
        noise = np.where(noise < np.inf, noise, 0.0)
        return x.reshape(t.shape), sign.reshape(t.shape), log_g.reshape(t.shape) - t, noise.reshape(t.shape)

    def sums(self) -> list[Sum]:
        end = self.reach()
        return [self.integral(end), self.remainder(end)]

    def reach(self) -> float:
        """The last t at which h can be trusted."""
        t = np.geomspace(self.start, -LOG_TINY, 8 * _PANELS)
        x, _, log_h, noise = self.sample(t)
        valid = log_h < np.inf
        last = np.flatnonzero(valid).max(initial=0)
        if valid[-1]:
            return t[-1]
        # The range of floats may end h: x or g overflows, or x rounds to a wall on which g has a pole.
        lost = x[last + 1]
        by_floats = not abs(lost) < _LARGEST or lost in self.network.support or log_h[last] + t[last] > 100
        if last < 8 or not (by_floats or t[last] > _NEGLIGIBLE):
            raise _not_finite(lost)
        # The last floats before a wall are too coarse to show the rate of h.
        clean = np.flatnonzero(valid & (noise < 1e-8))
        return t[clean[-1] if len(clean) and clean[-1] >= 8 else last]

    def remainder(self, end: float) -> Sum:
        """The integral from `end` on."""
        t = end - (end - self.start) * np.array([0.2, 0.1, 0.0])
        x, sign, log_h, _ = self.sample(t)
        unobserved = float(_unobserved(x, sign, log_h + t, self.g, self.observed, self.network.support)[-1])
        if log_h[-1] == -np.inf:
            return Sum(-np.inf, 0.0, 0.0, 0.0, 0.0)
        earlier, rate = -np.diff(log_h) / np.diff(t)
        # The limit of the rate, if it moves as 1/t; that is, if h is an exponential times a power.
        limit = rate + (rate - earlier) * t[1:].mean() / (t[1] - t[0])
        steady = bool((sign == sign[-1]).all() and np.isfinite(limit))
        if steady and rate < _NO_DECAY and limit < 30 * _NO_DECAY:
            return Sum(np.inf, sign[-1], 1.0, 0.0, unobserved)
        if steady and rate > _NO_DECAY:
            drift = abs(rate - earlier) / rate * (1 + 1 / (rate * (t[1] - t[0])))
            return Sum(log_h[-1], sign[-1] / rate, 1 / rate, drift / rate, unobserved / rate)
        # h is irregular, or still rising: an error, unless it is far too small to matter.
        return Sum(np.max(log_h), 0.0, 0.0, 1e6, 0.0)

    def integral(self, end: float) -> Sum:
        """The integral up to `end`."""
        bulk = -np.log(np.arange(1, _PANELS) / (2 * _PANELS))
        cuts = np.append(bulk, -np.log(knot_levels(self.network, self.upper)))
        edges = np.union1d(
            np.geomspace(self.start, end, _PANELS + 1), cuts[(cuts > self.start) & (cuts < end)]
        )
        left, right = edges[:-1], edges[1:]
        log_unit = -np.inf
        done = np.zeros(4)  # The other fields of a `Sum`, over the panels that are finished
        for rounds_left in range(_MAX_ROUNDS, -1, -1):
            half = (right - left) / 2
            t = left[:, None] + half[:, None] * (1 + _NODES)
            x, sign, log_h, noise = self.sample(t)
            unobserved = _unobserved(x, sign, log_h + t, self.g, self.observed, self.network.support)
            bad = ~(log_h < np.inf)
            if (bad[:, 1:] & bad[:, :-1] & (half > 1e-9)[:, None]).any():
                raise _not_finite(x[bad][0])
            log_h[bad] = -np.inf  # A lone pole or 0/0; refinement shows whether it matters.
            top = max(log_unit, log_h.max(), -1e300)
            done *= np.exp(log_unit - top)
            log_unit = top
            size = np.exp(log_h - log_unit) * half[:, None]
            h = np.where(bad, 0.0, sign) * size
            error = np.abs(h @ _TO_SERIES[-3:].T).sum(axis=1)
            sums = np.array([h @ _WEIGHTS, size @ _WEIGHTS, error, (size * unobserved) @ _WEIGHTS])
            # No panel gets better than the spacing of the floats x lets it.
            floor = 2 * np.median(size * noise, axis=1)
            rough = error > np.maximum(self.goal * (done[1] + sums[1].sum()), floor)
            sums[2, ~rough] = 0.0
            rough &= half > _NARROWEST * left
            if not rounds_left or rough.sum() * len(_PARTS) > _MAX_PANELS:
                rough[:] = False
            # Errors on separate panels are independent, as with the many kinks of a long table.
            done[[0, 1, 3]] += sums[[0, 1, 3]][:, ~rough].sum(axis=1)
            done[2] = np.hypot(done[2], np.linalg.norm(sums[2, ~rough]))
            if not rough.any():
                break
            cuts = left[rough, None] + 2 * half[rough, None] * _PARTS
            left, right = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        return Sum(log_unit, *done)


def _point_sums(network: Network, g: LogFunction, observed: tuple[float, float]) -> list[Sum]:
    """One sum for the finite terms of point masses, and one for each sign of infinite terms."""
    values, probabilities, _ = network.masses
    held = probabilities > 0
    values = values[held]
    sign, log_g = g(values)
    if np.isnan(log_g).any():
        raise _not_finite(values[np.isnan(log_g)][0])
    log_terms = log_g + np.log(probabilities[held])
    infinite = log_terms == np.inf
    log_unit = log_terms[~infinite].max(initial=-1e300)
    sizes = np.where(infinite, 0.0, np.exp(log_terms - log_unit))
    unobserved = _unobserved(values, sign, log_g, g, observed, network.support)
    finite = Sum(log_unit, float(sizes @ sign), sizes.sum(), 0.0, float(sizes @ unobserved))
    return [finite, *(Sum(np.inf, side, 1.0, 0.0, 0.0) for side in np.unique(sign[infinite]))]


def _sums(network: Network, g: LogFunction, observed: tuple[float, float], beyond_cells: bool) -> list[Sum]:
    if network.masses.probabilities.sum() > 1 - 1e-15:
        return _point_sums(network, g, observed)
    if beyond_cells and isinstance(network, Truncated):
        # What lies beyond the summed cells of a discrete network is a tail of a plainer one. Its quantiles
        # are many times quicker from there.
        upper = network.high == np.inf
        start = -network.inner.log_mass(network.low, network.high)[0]
        if (upper or network.low == -np.inf) and -LOG_HALF < start < -LOG_TINY / 2:
            sums = _Half(network.inner, upper, g, observed, start).sums()
            return [part._replace(log_unit=part.log_unit + start) for part in sums]
    return [part for upper in (False, True) for part in _Half(network, upper, g, observed).sums()]


def expectation(
    network: Network, g: LogFunction, observed: tuple[float, float]
) -> tuple[float, float, float]:
    """The sign of E[g], the log of its size, and the share of E[|g|] from beyond the observed range."""
    sums = np.array(
        [
            (w + s[0], *s[1:])
            for w, part in network.split()
            for s in _sums(part, g, observed, network.discrete)
        ]
    )
    infinite = sums[sums[:, 0] == np.inf]
    if len(infinite):
        if np.ptp(infinite[:, 1]):
            raise NoExpectationError(
                "The expectation does not exist: it diverges to both -inf and inf, as a Cauchy mean does."
            )
        return infinite[0, 1], np.inf, infinite[:, 4].max()
    log_size = special.logsumexp(sums[:, 0] + np.log(sums[:, 2]))
    log_error = special.logsumexp(sums[:, 0] + np.log(sums[:, 3]))
    if not log_error <= log_size + np.log(_TOLERATED):
        raise ValueError(
            "The expectation cannot be computed accurately: it rests on a tail beyond the range of floats, "
            "or the function has a pole or oscillates too fast. Limit the range with expect(func, lb, ub)."
        )
    if log_size == -np.inf:
        return 0.0, -np.inf, 0.0
    sums = sums[sums[:, 2] > 0]
    value, _, _, unobserved = np.exp(sums[:, 0] - log_size) @ sums[:, 1:]
    return np.sign(value), log_size + np.log(abs(value)), unobserved
