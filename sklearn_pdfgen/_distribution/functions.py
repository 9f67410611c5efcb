"""The functions of a `Distribution` at given values and levels, in the kind of values that its column has."""

import warnings
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array, Seed
from .._validation.codecs import UNSEEN, Codec
from .._validation.parameters import check_size
from .._validation.seeds import resolve_seed
from .._warnings import ExtrapolationWarning
from .batches import Evaluator
from .network import Network
from .text import show_value

NUMBERS = Codec()
EVERYWHERE = (-np.inf, np.inf)

# A hazard is the difference of two logs of about this size, which then leaves it only four digits.
_MOST_CUMULATIVE_HAZARD = 1e11


class Functions:
    """Densities, tails, quantiles and draws. `Distribution` describes the arguments, and adds the rest."""

    network: Network
    observed: tuple[float, float]
    codec: Codec
    _methods_codec: Codec
    _evaluator: Evaluator

    def __init__(
        self, network: Network, *, observed: tuple[float, float] = EVERYWHERE, codec: Codec = NUMBERS
    ) -> None:
        low, high = observed
        # Levels that are 0 and 1 equal their own codes, so booleans can have a mean.
        booleans = codec.levels == (False, True)
        vars(self).update(
            network=network,
            observed=(float(low), float(high)),
            codec=codec,
            _methods_codec=NUMBERS if booleans else codec,
            _evaluator=Evaluator(network),
        )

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

        For a discrete distribution it is the probability ``pmf(x) / P(X >= x)``. On a point mass beside a
        density it is that probability over a width, as `pdf` is.

        Parameters
        ----------
        x : array-like
            Values of the feature.

        Returns
        -------
        float or ndarray
            The hazard at each x; NaN where nothing lasts: above the support, or where `logsf` is under -1e11.

        See Also
        --------
        logsf : Minus the cumulative hazard.
        """
        log_at_risk = self._tail("logsf", x, caller="hazard")
        points = self._encode(x)
        with np.errstate(all="ignore"):
            if self.discrete or len(self.network.masses.values):
                log_at_risk = np.logaddexp(log_at_risk, self._evaluator("logpmf", points))
            log_hazard = self._evaluator("logpmf" if self.discrete else "logpdf", points) - log_at_risk
            return np.exp(np.where(log_at_risk < -_MOST_CUMULATIVE_HAZARD, np.nan, log_hazard))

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
        if self.observed != EVERYWHERE and np.any(((x < low) | (x > high)) & (levels > 0) & (levels < 1)):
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

    def _require_order(self, method: str) -> None:
        if not self._methods_codec.has_order:
            raise ValueError(f"{method} needs an order, and these levels have none. Use pmf or point_masses.")

    def _require_discrete(self, method: str) -> None:
        if not self.discrete:
            raise ValueError(
                f"{method} needs a discrete distribution, and this one has a density. Use pdf and "
                "point_masses, or fit with discrete=True."
            )


def _reals(values: ArrayLike, name: str) -> Array:
    """Real numbers as an array, with NaN for masked entries. It becomes floats a block at a time."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiubO":
        raise TypeError(f"{name} must hold real numbers; got dtype {array.dtype}. Convert it to floats.")
    return np.ma.filled(values.astype(float), np.nan) if isinstance(values, np.ma.MaskedArray) else array
