"""The moments of a network, with a warning where they rest on what the data could not show."""

import warnings
from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._typing import Array
from .._warnings import ExtrapolationWarning
from .discrete import Discrete
from .expectation import LogFunction, NoExpectationError, expectation
from .network import Network
from .truncated import Truncated, log_mass_within

_MUCH = 0.25  # The share of an expectation from beyond the observed range that earns a warning.


class Moments:
    """The expectations for one call by a user. Use it in a ``with`` block, which warns once at its end.

    Central moments are taken about the median first, which is finite and near the mass in any units.
    """

    def __init__(self, network: Network, observed: tuple[float, float], observed_text: str) -> None:
        self._network = network
        self._observed = observed
        self._observed_text = observed_text
        self._unobserved = 0.0

    def __enter__(self) -> "Moments":
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        if error is None and self._unobserved > _MUCH:
            warnings.warn(
                f"{self._unobserved:.0%} of this result comes from outside {self._observed_text}, where "
                "censored or truncated data say nothing of the shape. Prefer quantiles inside that range, or "
                "expect() with lb and ub.",
                ExtrapolationWarning,
                stacklevel=3,
            )

    @np.errstate(all="ignore")
    def _log_mean(self, g: LogFunction, network: Network | None = None) -> tuple[float, float]:
        """The sign of E[g], and the log of its size."""
        sign, log_size, unobserved = expectation(network or self._network, g, self._observed)
        self._unobserved = max(self._unobserved, unobserved)
        return sign, log_size

    @cached_property
    @np.errstate(all="ignore")
    def _median(self) -> float:
        return float(self._network.quantile(np.array([0.5]))[0])

    @cached_property
    def _shift(self) -> tuple[float, float]:
        """The mean less the median, as a sign and a log."""
        return self._log_mean(_power(1, self._median))

    @cached_property
    @np.errstate(all="ignore")
    def _log_variance(self) -> float:
        # The mean is within one standard deviation of the median, so at most one bit cancels.
        _, log_square = self._log_mean(_power(2, self._median))
        if np.isinf(log_square):
            return log_square
        _, log_shift = self._shift
        return log_square + np.log1p(-np.exp(2 * log_shift - log_square))

    def mean(self) -> float:
        return self._median + _exp(*self._shift)

    def var(self) -> float:
        return _exp(1, self._log_variance)

    def std(self) -> float:
        return _exp(1, self._log_variance / 2)

    def raw(self, order: int) -> float:
        return _exp(*self._log_mean(_power(order, 0.0))) if order else 1.0

    def standardised(self, order: int) -> float:
        """E[((x - mean) / std)^order], which needs a finite variance above zero."""
        if np.isinf(self._log_variance):
            raise NoExpectationError("With a variance of zero or infinity, this moment does not exist.")
        sign, log_size = self._log_mean(_power(order, self.mean()))
        return _exp(sign, log_size - order * self._log_variance / 2)

    def statistic(self, letter: str) -> float:
        """The moment that scipy's ``stats`` gives for a letter of "mvsk"; NaN where there is none."""
        try:
            if letter in "mv":
                return self.mean() if letter == "m" else self.var()
            return self.standardised(3) if letter == "s" else self.standardised(4) - 3
        except NoExpectationError:
            return np.nan

    def entropy(self) -> float:
        return _exp(*self._log_mean(lambda x: _signed_log(-self._log_likelihood(x))))

    def _log_likelihood(self, x: Array) -> Array:
        network = self._network
        if not network.discrete:
            return network.logpdf(x)
        result = network.log_pmf(x)
        # The far tails of a grid are integrated as they were before rounding.
        if isinstance(network, Discrete) and (unrounded := ~(result > -np.inf)).any():
            result[unrounded] = network.inner.logpdf(x[unrounded]) + network.log_width
        return result

    def within(
        self, func: Callable[[float], float] | None, low: float, high: float, conditional: bool
    ) -> float:
        """The expectation of `func`, by default x, over [low, high]."""
        g = _power(1, 0.0) if func is None else _pointwise(func, [*self._network.walls(), low, high])
        if (low, high) == (-np.inf, np.inf):
            return _exp(*self._log_mean(g))
        with np.errstate(all="ignore"):
            log_mass = log_mass_within(self._network, low, high)
        if log_mass == -np.inf and not conditional:
            return 0.0
        sign, log_size = self._log_mean(g, Truncated(self._network, low, high))
        return _exp(sign, log_size if conditional else log_size + log_mass)


def _signed_log(values: Array) -> tuple[Array, Array]:
    return np.sign(values), np.log(np.abs(values))


def _exp(sign: float, log_size: float) -> float:
    with np.errstate(over="ignore", under="ignore"):
        return float(sign * np.exp(log_size))


def _power(order: int, centre: float) -> LogFunction:
    return lambda x: (np.sign(x - centre) ** order, order * np.log(np.abs(x - centre)))


def _pointwise(func: Callable[[float], float], walls: list[float]) -> LogFunction:
    """Calls with one float at a time, as scipy does, so that `func` may use ``if`` and `math`."""

    def call(x: float) -> float:
        try:
            return func(x)
        except OverflowError:
            return np.inf
        except (ValueError, ZeroDivisionError):
            if x in walls:  # Far quantiles round to a wall, where math.log, say, is not defined.
                return np.nan
            raise

    return lambda x: _signed_log(np.fromiter(map(call, x), float, len(x)))
