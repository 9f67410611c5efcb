"""The distribution of one feature, as users hold it."""

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array, Seed
from .._validation.seeds import resolve_seed
from .._warnings import ExtrapolationWarning
from .batches import Evaluator
from .expectation import LogFunction, expectation
from .network import Component, Network, State
from .saving import Immutable, dump_network, load_network
from .truncated import Truncated, log_mass_within

_MUCH = 0.25  # The share of an expectation from beyond the observed range that earns a warning.
_SHOWN = 20  # The most components, or point masses, in a repr.


class Distribution(Immutable):
    """A fitted distribution of one feature, with the methods of a frozen scipy distribution.

    Get one from an estimator's ``distribution_``, or from `from_pdf`. It is immutable and can be pickled.
    Methods take scalars and arrays of any shape; NaN, or a probability outside [0, 1], gives NaN.
    A moment or an expectation is right, infinite, or a ``ValueError``.

    Parameters
    ----------
    network : Network
        The fitted network; for internal use.
    observed : (float, float), default=(-inf, inf)
        The range beyond which censored data said nothing. A moment or an expectation that rests much
        on mass beyond it gives an `ExtrapolationWarning`.
    """

    network: Network
    observed: tuple[float, float]
    _evaluator: Evaluator

    def __init__(self, network: Network, *, observed: tuple[float, float] = (-np.inf, np.inf)) -> None:
        low, high = observed
        vars(self).update(network=network, observed=(float(low), float(high)), _evaluator=Evaluator(network))

    @property
    def components(self) -> list[Component]:
        """The first layer's neurons, heaviest first, each with a ``weight``, a ``name`` and ``params``.

        The weights and the point masses sum to one. ``params`` has scipy's keywords.
        """
        with np.errstate(all="ignore"):
            return sorted(self.network.components(), key=lambda component: -component.weight)

    @property
    def point_masses(self) -> dict[float, float]:
        """The values that have a probability of their own, mapped to that probability."""
        values, probabilities, _ = self.network.masses
        return dict(zip(values.tolist(), probabilities.tolist(), strict=True))

    def support(self) -> tuple[float, float]:
        """The ends of the range that holds all mass."""
        low, high = self.network.support
        return float(low), float(high)

    def pdf(self, x: ArrayLike) -> Any:
        """The density; at a point mass, its probability divided by a width that scales with the data."""
        return self._evaluator("pdf", _reals(x, "x"))

    def logpdf(self, x: ArrayLike) -> Any:
        """The log of `pdf`."""
        return self._evaluator("logpdf", _reals(x, "x"))

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value at or below x."""
        return self._evaluator("cdf", _reals(x, "x"))

    def logcdf(self, x: ArrayLike) -> Any:
        """The log of `cdf`, also where that underflows."""
        return self._evaluator("logcdf", _reals(x, "x"))

    def sf(self, x: ArrayLike) -> Any:
        """The probability of a value above x, precise far into the upper tail."""
        return self._evaluator("sf", _reals(x, "x"))

    def logsf(self, x: ArrayLike) -> Any:
        """The log of `sf`, also where that underflows."""
        return self._evaluator("logsf", _reals(x, "x"))

    def ppf(self, q: ArrayLike) -> Any:
        """The quantile: the least x at which `cdf` reaches q."""
        return self._evaluator("ppf", _reals(q, "q"))

    def isf(self, q: ArrayLike) -> Any:
        """The least x at which `sf` is down to q."""
        return self._evaluator("isf", _reals(q, "q"))

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Any:
        """Independent random values.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the result. The default gives one scalar.
        random_state : int, RandomState or Generator, optional
            The source of randomness. The default is NumPy's global one.

        Returns
        -------
        float or ndarray
            The values.
        """
        rng = resolve_seed(random_state)
        if size is None:
            return self._evaluator.draw_one(rng)
        shape = tuple(size) if isinstance(size, tuple | list) else (size,)
        if not all(isinstance(length, Integral) and length >= 0 for length in shape):
            raise ValueError(f"size must be None, a non-negative int or a tuple of those; got {size!r}.")
        return self._evaluator.draw(int(np.prod(shape)), rng).reshape(shape)[()]

    def median(self) -> float:
        """The quantile at one half."""
        return self.ppf(0.5)

    def interval(self, confidence: ArrayLike) -> tuple[Any, Any]:
        """The ends of the range that holds the share `confidence` of the mass, with equal tails."""
        level = _reals(confidence, "confidence").astype(float)
        if ((level < 0) | (level > 1)).any():
            raise ValueError(f"confidence must be between 0 and 1, such as 0.95; got {confidence!r}.")
        return self.ppf((1 - level) / 2), self.isf((1 - level) / 2)

    def mean(self) -> float:
        """The mean."""
        centre = self.median()
        return centre + _exp(*self._expect(_power(1, centre)))

    def var(self) -> float:
        """The variance."""
        return _exp(1, self._log_variance())

    def std(self) -> float:
        """The standard deviation."""
        return _exp(1, self._log_variance() / 2)

    def moment(self, order: int) -> float:
        """The mean of ``x ** order``, for a whole `order` of zero or more."""
        if not (isinstance(order, Real) and order >= 0 and float(order).is_integer()):
            raise ValueError(f"order must be a whole number of zero or more; got {order!r}.")
        return _exp(*self._expect(_power(int(order), 0.0))) if order else 1.0

    def entropy(self) -> float:
        """The mean of ``-logpdf(x)``, in nats."""
        return _exp(*self._expect(lambda x: _signed_log(-self.network.logpdf(x))))

    def expect(
        self,
        func: Callable[[float], float] | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
    ) -> float:
        """The mean of a function of x.

        Parameters
        ----------
        func : callable, optional
            Takes one float and returns one. The default is x itself. It is sampled at finitely many
            points, so give a narrow window (in the bulk, one of under 0.1% of the mass) as `lb` and `ub`,
            not as an indicator.
        lb, ub : float, optional
            Only values in [lb, ub] count. The default is the whole support.
        conditional : bool, default=False
            Whether to divide by the probability of [lb, ub].

        Returns
        -------
        float
            The expectation, which may be infinite.

        Raises
        ------
        ValueError
            If the expectation does not exist, or cannot be computed accurately.
        """
        if func is not None and not callable(func):
            raise TypeError(f"func must be a function of one float, or None; got {func!r}.")
        g = _power(1, 0.0) if func is None else _pointwise(func, [*self.network.walls(), lb, ub])
        if lb is None and ub is None:
            return _exp(*self._expect(g))
        low, high = -np.inf if lb is None else float(lb), np.inf if ub is None else float(ub)
        if not low <= high:
            raise ValueError(f"lb and ub must be numbers with lb <= ub; got lb={lb!r} and ub={ub!r}.")
        with np.errstate(all="ignore"):
            log_mass = log_mass_within(self.network, low, high)
        if log_mass == -np.inf and not conditional:
            return 0.0
        sign, log_size = self._expect(g, Truncated(self.network, low, high))
        return _exp(sign, log_size if conditional else log_size + log_mass)

    def _expect(
        self, g: LogFunction, network: Network | None = None, stacklevel: int = 3
    ) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            sign, log_size, unobserved = expectation(network or self.network, g, self.observed)
        if unobserved > _MUCH:
            warnings.warn(
                f"{unobserved:.0%} of this result comes from outside [{self.observed[0]:.6g}, "
                f"{self.observed[1]:.6g}], where the censored data say nothing of the shape. Prefer "
                "quantiles inside that range, or expect() with lb and ub.",
                ExtrapolationWarning,
                stacklevel=stacklevel,
            )
        return sign, log_size

    def _log_variance(self) -> float:
        # The mean is within one standard deviation of the median, so at most one bit cancels.
        centre = self.median()
        _, log_square = self._expect(_power(2, centre), stacklevel=4)
        if np.isinf(log_square):
            return log_square
        with np.errstate(all="ignore"):
            _, log_shift, _ = expectation(self.network, _power(1, centre), self.observed)
            return log_square + np.log1p(-np.exp(2 * log_shift - log_square))

    def __repr__(self) -> str:
        neurons = [f"{c.weight:<9.4g} {c.name}({_show(c.params)})" for c in self.components]
        masses = sorted(self.point_masses.items(), key=lambda item: -item[1])
        points = [f"{probability:<9.4g} point mass at {value:.15g}" for value, probability in masses]
        lines = [*_shorten(neurons), *_shorten(points), *self.network.notes()]
        return "Distribution(" + "".join(f"\n    {line}" for line in lines) + "\n)"

    def _state(self) -> State:
        return {"network": dump_network(self.network), "observed": self.observed}

    def _restore(self, state: State) -> None:
        Distribution.__init__(self, load_network(state["network"]), observed=state["observed"])


def _reals(values: ArrayLike, name: str) -> Array:
    """Real numbers as an array, with NaN for masked entries. It becomes floats a block at a time."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiubO":
        raise TypeError(f"{name} must hold real numbers; got dtype {array.dtype}. Convert it to floats.")
    return np.ma.filled(values.astype(float), np.nan) if isinstance(values, np.ma.MaskedArray) else array


def _signed_log(values: Array) -> tuple[Array, Array]:
    return np.sign(values), np.log(np.abs(values))


def _exp(sign: float, log_size: float) -> float:
    with np.errstate(over="ignore", under="ignore"):
        return float(sign * np.exp(log_size))


def _power(order: int, centre: float) -> LogFunction:
    return lambda x: (np.sign(x - centre) ** order, order * np.log(np.abs(x - centre)))


def _pointwise(func: Callable[[float], float], walls: list[float | None]) -> LogFunction:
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


def _show(params: dict[str, float]) -> str:
    """Four digits each, and for a location as many more as its scale needs."""
    ratio = abs(params.get("loc", 0.0)) / (params.get("scale") or np.inf)
    extra = int(np.log10(np.clip(ratio, 1, 1e12)))
    return ", ".join(f"{key}={value:.{4 + extra * (key == 'loc')}g}" for key, value in params.items())


def _shorten(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _SHOWN else [*lines[:_SHOWN], f"... and {len(lines) - _SHOWN} more"]
