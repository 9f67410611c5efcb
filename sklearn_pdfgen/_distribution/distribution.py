"""The distribution of one feature, as users hold it."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array, Seed
from .._validation.codecs import UNSEEN, Codec
from .._validation.parameters import check_size
from .._validation.seeds import resolve_seed
from .._warnings import ExtrapolationWarning
from .batches import Evaluator
from .moments import Moments
from .network import Component, Network, State
from .portable import Portable
from .saving import dump_network, load_network
from .text import component_lines, mass_lines, note_lines, show_value
from .to_scipy import to_scipy

if TYPE_CHECKING:
    from scipy.stats._distribution_infrastructure import UnivariateDistribution

_NUMBERS = Codec()
_ALL = (-np.inf, np.inf)


class Distribution(Portable):
    """A fitted distribution of one feature, with the methods of a frozen scipy distribution.

    Get one from an estimator's ``distribution_``, from `from_pdf`, or from `from_dict`. It is immutable and
    can be pickled. Methods take scalars and arrays of any shape; NaN, or a probability outside [0, 1], gives
    NaN. A moment or an expectation is right, infinite, or a ``ValueError``.

    Parameters
    ----------
    network : Network
        The fitted network; for internal use.
    observed : (float, float), default=(-inf, inf)
        The range beyond which censored or truncated data said nothing. A quantile that lies beyond it, or
        a moment that rests much on mass there, gives an `ExtrapolationWarning`.
    codec : Codec, optional
        What the feature's values are, if not plain numbers; for internal use.

    See Also
    --------
    JointDistribution : The distribution of several features.
    MixtureCDFRegressor : Fits one to samples or to a table.

    Notes
    -----
    Of a frozen scipy distribution's members it has ``pdf``, ``logpdf``, ``pmf``, ``logpmf``, ``cdf``,
    ``logcdf``, ``sf``, ``logsf``, ``ppf``, ``isf``, ``rvs``, ``median``, ``interval``, ``support``, ``mean``,
    ``var``, ``std``, ``moment``, ``stats``, ``entropy`` and ``expect``. It lacks the attributes ``a``, ``b``,
    ``args``, ``kwds``, ``dist`` and ``random_state``.

    Where the feature holds dates or durations, methods take and give those. Densities and hazards are then
    per day, and `components`, `var`, `moment` and `expect` count days, since 1970-01-01 for dates. Levels
    are given by their labels, and have no moments. Booleans are the numbers 0 and 1.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pdfgen import MixtureCDFRegressor
    >>> X = np.random.default_rng(0).exponential(2, (5000, 1))
    >>> fitted = MixtureCDFRegressor().fit(X).distribution_
    >>> fitted.ppf([0.5, 0.9]).round(1)
    array([1.4, 4.6])
    >>> round(fitted.mean(), 1)
    2.0
    """

    network: Network
    observed: tuple[float, float]
    codec: Codec
    _methods_codec: Codec
    _evaluator: Evaluator

    def __init__(
        self, network: Network, *, observed: tuple[float, float] = _ALL, codec: Codec = _NUMBERS
    ) -> None:
        low, high = observed
        # Levels that are 0 and 1 equal their own codes, so booleans can have a mean.
        booleans = codec.levels == (False, True)
        vars(self).update(
            network=network,
            observed=(float(low), float(high)),
            codec=codec,
            _methods_codec=_NUMBERS if booleans else codec,
            _evaluator=Evaluator(network),
        )

    def _with_codec(self, codec: Codec) -> "Distribution":
        """The same network, for a column of another kind."""
        return self._copy(self.observed, codec)

    def _on_floats(self) -> "Distribution":
        """The same network, for the package's own use: on plain floats, and without warnings."""
        return self._copy(_ALL, _NUMBERS)

    def _copy(self, observed: tuple[float, float], codec: Codec) -> "Distribution":
        copy = Distribution(self.network, observed=observed, codec=codec)
        vars(copy).update(_evaluator=self._evaluator)  # Its tables are costly to build.
        return copy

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
        codec = self._methods_codec
        keys = values.tolist() if codec.kind == "number" else codec.decode(values)
        return dict(zip(keys, probabilities.tolist(), strict=True))

    @property
    def discrete(self) -> bool:
        """Whether separate values hold all the mass, as with counts. It then has a `pmf`."""
        return self.network.discrete

    def support(self) -> tuple[float, float]:
        """The ends of the range that holds all mass.

        Returns
        -------
        low, high : float
            The ends. For dates and durations an infinite one is NaT.
        """
        self._require_order("support")
        low, high = self.network.support
        return self._value(low), self._value(high)

    def pdf(self, x: ArrayLike) -> Array:
        """The density. At a single value with a probability of its own, it is that over a width.

        The width is the step of a grid, and otherwise scales with the data.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            The density at each x.

        See Also
        --------
        logpdf, pmf
        """
        return self._evaluator("pdf", self._encode(x))

    def logpdf(self, x: ArrayLike) -> Array:
        """The log of `pdf`.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            The log-density at each x, which is -inf outside the support.

        See Also
        --------
        MixtureCDFRegressor.score_samples : The same, but finite everywhere.
        """
        return self._evaluator("logpdf", self._encode(x))

    def pmf(self, x: ArrayLike) -> Array:
        """The probability of exactly x, for a discrete distribution.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            The probability of each x, which is zero between the possible values.

        Raises
        ------
        ValueError
            If the distribution is not `discrete`.

        See Also
        --------
        logpmf, point_masses
        """
        self._require_discrete("pmf")
        return self._evaluator("pmf", self._encode(x))

    def logpmf(self, x: ArrayLike) -> Array:
        """The log of `pmf`, also where that underflows.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            The log of the probability of each x.

        Raises
        ------
        ValueError
            If the distribution is not `discrete`.

        See Also
        --------
        pmf
        """
        self._require_discrete("logpmf")
        return self._evaluator("logpmf", self._encode(x))

    def cdf(self, x: ArrayLike) -> Array:
        """The probability of a value at or below x.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            That probability for each x.

        See Also
        --------
        sf, ppf
        """
        return self._tail("cdf", x)

    def logcdf(self, x: ArrayLike) -> Array:
        """The log of `cdf`, also where that underflows.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            The log of the probability at or below each x.

        See Also
        --------
        cdf
        """
        return self._tail("logcdf", x)

    def sf(self, x: ArrayLike) -> Array:
        """The probability of a value above x, precise far into the upper tail.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            That probability for each x.

        See Also
        --------
        cdf, isf
        """
        return self._tail("sf", x)

    def logsf(self, x: ArrayLike) -> Array:
        """The log of `sf`, also where that underflows. It is minus the cumulative hazard.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            The log of the probability above each x.

        See Also
        --------
        sf, hazard
        """
        return self._tail("logsf", x)

    def hazard(self, x: ArrayLike) -> Array:
        """The rate of events at x among those that last until x: ``pdf(x) / P(X >= x)``.

        For a discrete distribution it is the probability ``pmf(x) / P(X >= x)``.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            The hazard at each x; NaN above the support, where nothing lasts.

        See Also
        --------
        logsf : Minus the cumulative hazard.
        """
        log_at_risk = self._tail("logsf", x, caller="hazard")
        points = self._encode(x)
        with np.errstate(all="ignore"):
            if self.discrete or len(self.network.masses.values):
                log_at_risk = np.logaddexp(log_at_risk, self._evaluator("logpmf", points))
            return np.exp(self._evaluator("logpmf" if self.discrete else "logpdf", points) - log_at_risk)

    def ppf(self, q: ArrayLike) -> Array:
        """The quantile: the least x at which `cdf` reaches q.

        Parameters
        ----------
        q : array-like
            Probabilities.

        Returns
        -------
        float or ndarray
            The quantile for each q. At 0 and 1 it is an end of the support.

        Warns
        -----
        ExtrapolationWarning
            If a quantile lies where censoring or truncation hid the data.

        See Also
        --------
        cdf, isf
        """
        return self._quantiles("ppf", q)

    def isf(self, q: ArrayLike) -> Array:
        """The least x at which `sf` is down to q. The return level for n periods is ``isf(1 / n)``.

        Parameters
        ----------
        q : array-like
            Probabilities.

        Returns
        -------
        float or ndarray
            The quantile for each q, precise far into the upper tail.

        Warns
        -----
        ExtrapolationWarning
            If a quantile lies where censoring or truncation hid the data.

        See Also
        --------
        sf, ppf
        """
        return self._quantiles("isf", q)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Array:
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

        See Also
        --------
        MixtureCDFRegressor.sample : Draws as rows, or as a frame.
        """
        rng = resolve_seed(random_state)
        if size is None:
            return self._decode(self._evaluator.draw_one(rng))
        shape = check_size(size)
        return self._decode(self._evaluator.draw(int(np.prod(shape)), rng).reshape(shape)[()])

    def median(self) -> float:
        """The quantile at one half.

        Returns
        -------
        float
            The median.

        See Also
        --------
        ppf
        """
        return cast(float, self._quantiles("ppf", 0.5))

    def interval(self, confidence: ArrayLike) -> tuple[Array, Array]:
        """The range that holds a share of the mass, with equal tails.

        Parameters
        ----------
        confidence : array-like
            The share, from 0 to 1.

        Returns
        -------
        low, high : float or ndarray
            The ends of the range.

        See Also
        --------
        confidence_band : The doubt about the fit itself.
        """
        level = _reals(confidence, "confidence").astype(float)
        if ((level < 0) | (level > 1)).any():
            raise ValueError(f"confidence must be between 0 and 1, such as 0.95; got {confidence!r}.")
        tail = (1 - level) / 2
        return self._quantiles("ppf", tail), self._quantiles("isf", tail)

    def mean(self) -> float:
        """The mean.

        Returns
        -------
        float
            The mean, which may be infinite.

        See Also
        --------
        expect : Restricted and conditional means.
        """
        with self._moments("mean") as moments:
            return self._value(moments.mean())

    def var(self) -> float:
        """The variance.

        Returns
        -------
        float
            The variance, which may be infinite.

        See Also
        --------
        std, stats
        """
        with self._moments("var") as moments:
            return moments.var()

    def std(self) -> float:
        """The standard deviation.

        Returns
        -------
        float
            The root of `var`; a duration for dates and durations.

        See Also
        --------
        var, stats
        """
        with self._moments("std") as moments:
            deviation = moments.std()
        codec = self._methods_codec
        return deviation if codec.kind == "number" else cast(float, codec.decode_span(deviation))

    def moment(self, order: int) -> float:
        """The mean of ``x ** order``.

        Parameters
        ----------
        order : int
            A whole number of zero or more.

        Returns
        -------
        float
            The moment about zero, which may be infinite.

        See Also
        --------
        stats, expect
        """
        if not (isinstance(order, Real) and order >= 0 and float(order).is_integer()):
            raise ValueError(f"order must be a whole number of zero or more; got {order!r}.")
        with self._moments("moment") as moments:
            return moments.raw(int(order))

    def stats(self, moments: str = "mv") -> float | tuple[float, ...]:
        """The mean, the variance, the skewness and the excess kurtosis, or some of them.

        Parameters
        ----------
        moments : str, default="mv"
            Their letters, out of "mvsk".

        Returns
        -------
        float or tuple of float
            Those asked for, in the order of "mvsk" as in scipy, and a single one alone. One that does not
            exist is NaN.

        See Also
        --------
        mean, var, moment
        """
        if not (isinstance(moments, str) and moments and set(moments) <= set("mvsk")):
            raise ValueError(f'moments must be letters out of "mvsk"; got {moments!r}.')
        with self._moments("stats") as source:
            found = [source.statistic(letter) for letter in "mvsk" if letter in moments]
        if "m" in moments:
            found[0] = self._value(found[0])
        return found[0] if len(found) == 1 else tuple(found)

    def entropy(self) -> float:
        """The mean of ``-logpdf(x)``, or of ``-logpmf(x)`` for a discrete distribution.

        Returns
        -------
        float
            The entropy, in nats.

        See Also
        --------
        expect
        """
        with self._moments() as moments:
            return moments.entropy()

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
            Takes one float, or the label of a level, and returns a float. The default is x itself. It is
            sampled at finitely many points, so give a narrow window (in the bulk, one of under 0.1% of the
            mass) as `lb` and `ub`, not as an indicator.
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

        Warns
        -----
        ExtrapolationWarning
            If it rests much on the shape where censoring or truncation hid the data. A function that is
            constant there, as ``min(x, c)`` is beyond c, does not.

        See Also
        --------
        mean, moment
        """
        if func is not None and not callable(func):
            raise TypeError(f"func must be a function of one float, or None; got {func!r}.")
        if lb is not None or ub is not None:
            self._require_order("expect with lb or ub")
        low = -np.inf if lb is None else float(self._encode(lb))
        high = np.inf if ub is None else float(self._encode(ub))
        if not low <= high:
            raise ValueError(f"lb and ub must be numbers with lb <= ub; got lb={lb!r} and ub={ub!r}.")
        of_floats = func
        if func is not None and self._methods_codec.kind == "levels":
            of_floats = lambda code: func(self._value(code))  # noqa: E731
        with self._moments(None if func else "expect without func") as moments:
            return moments.within(of_floats, low, high, conditional)

    def to_scipy(self) -> "UnivariateDistribution":
        """The distribution behind scipy's new interface, that of ``scipy.stats.Normal``.

        That brings shifting, scaling, ``scipy.stats.truncate`` and ``scipy.stats.order_statistic``, as far
        as scipy has them for its kind. Dates and durations become days.

        Returns
        -------
        ContinuousDistribution or DiscreteDistribution
            An object that calls this one's methods.

        Raises
        ------
        ValueError
            If scipy has no such kind: for levels, for point masses beside a density, and for a discrete
            distribution whose values are not whole numbers.

        See Also
        --------
        to_dict : A form that can leave Python.

        Examples
        --------
        >>> from scipy import stats
        >>> from sklearn_pdfgen import from_pdf
        >>> uniform = from_pdf(lambda x: 1 + 0 * x, 0, 1).to_scipy()
        >>> round(float(stats.order_statistic(10 * uniform, r=4, n=4).mean()), 6)
        8.0
        """
        self._require_numbers("to_scipy")
        return to_scipy(self._on_floats())

    def _encode(self, x: ArrayLike) -> Array:
        codec = self._methods_codec
        return _reals(x, "x") if codec.kind == "number" else codec.encode(x)

    def _decode(self, x: Array | float) -> Array:
        codec = self._methods_codec
        return cast(Array, x) if codec.kind == "number" else codec.decode(x)

    def _value(self, x: float) -> float:
        return cast(float, self._decode(float(x)))

    def _tail(self, method: str, x: ArrayLike, caller: str | None = None) -> Array:
        self._require_order(caller or method)
        points = self._encode(x)
        if self._methods_codec.kind == "levels":  # A label that was never seen has no place in the order.
            points = np.where(points == UNSEEN, np.nan, points)
        return self._evaluator(method, points)

    def _quantiles(self, method: str, q: ArrayLike) -> Array:
        self._require_order(method)
        levels = _reals(q, "q")
        x = self._evaluator(method, levels)
        low, high = self.observed
        if self.observed != _ALL and np.any(((x < low) | (x > high)) & (levels > 0) & (levels < 1)):
            warnings.warn(
                f"A quantile lies outside {self._observed_text()}, where censoring or truncation hid the "
                "data. It only carries on the shape of the fit, so report it as an extrapolation.",
                ExtrapolationWarning,
                stacklevel=3,
            )
        return self._decode(x)

    def _observed_text(self) -> str:
        low, high = (show_value(end, self._methods_codec, digits=6) for end in self.observed)
        return f"[{low}, {high}]"

    def _moments(self, needs_numbers: str | None = None) -> Moments:
        if needs_numbers:
            self._require_numbers(needs_numbers)
        return Moments(self.network, self.observed, self._observed_text())

    def _require_order(self, method: str) -> None:
        if not self._methods_codec.has_order:
            raise ValueError(f"{method} needs an order, and these levels have none. Use pmf or point_masses.")

    def _require_numbers(self, method: str) -> None:
        if self._methods_codec.kind == "levels":
            raise ValueError(f"{method} needs numbers, and this feature has levels. Use pmf or point_masses.")

    def _require_discrete(self, method: str) -> None:
        if not self.discrete:
            raise ValueError(
                f"{method} needs a discrete distribution, and this one has a density. Use pdf and "
                "point_masses, or fit with discrete=True."
            )

    def __repr__(self) -> str:
        network, codec = self.network, self.codec
        lines = [*component_lines(self.components), *mass_lines(network, codec), *note_lines(network, codec)]
        return "Distribution(" + "".join(f"\n    {line}" for line in lines) + "\n)"

    def _state(self) -> State:
        return {"network": dump_network(self.network), "observed": self.observed, "codec": self.codec.dump()}

    def _restore(self, state: State) -> None:
        codec = Codec.load(state.get("codec", {}))  # Format 1 has none.
        Distribution.__init__(self, load_network(state["network"]), observed=state["observed"], codec=codec)

    def _check(self) -> None:
        low, high = self.observed
        if not low <= high:
            raise ValueError("its observed range must be two numbers in order")
        codes = np.arange(len(self.codec.levels))
        if len(codes) and not (self.discrete and np.isin(self.network.support, codes).all()):
            raise ValueError("its values are not the numbers of its levels")
        repr(self)


def _reals(values: ArrayLike, name: str) -> Array:
    """Real numbers as an array, with NaN for masked entries. It becomes floats a block at a time."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiubO":
        raise TypeError(f"{name} must hold real numbers; got dtype {array.dtype}. Convert it to floats.")
    return np.ma.filled(values.astype(float), np.nan) if isinstance(values, np.ma.MaskedArray) else array
