"""A `Distribution` behind scipy's new interface, which then supplies all the arithmetic."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from .._typing import Array, Random
from .network import LEVELS

if TYPE_CHECKING:
    from scipy.stats._distribution_infrastructure import UnivariateDistribution

    from .distribution import Distribution


class Fitted:
    """A continuous distribution, as `scipy.stats.make_distribution` takes one. Its name is shown."""

    __make_distribution_version__ = "1.16.0"
    parameters = ()

    def __init__(self, fitted: "Distribution") -> None:
        self._fitted = fitted
        self.support = {"endpoints": fitted.support(), "inclusive": (True, True)}
        self.pdf, self.logpdf = fitted.pdf, fitted.logpdf
        self.cdf, self.logcdf = fitted.cdf, fitted.logcdf
        self.ccdf, self.logccdf = fitted.sf, fitted.logsf
        self.icdf, self.iccdf = fitted.ppf, fitted.isf
        self.entropy = fitted.entropy

    def sample(self, shape: tuple[int, ...] = (), *, rng: Random | None = None) -> Array:
        return np.asarray(self._fitted.rvs(shape, rng))

    def moment(self, order: int, kind: str) -> float | None:
        """scipy derives the other kinds from these. Its own quadrature can miss a narrow neuron."""
        if kind == "raw":
            return self._fitted.moment(int(order))
        if kind == "central" and order == 2:
            return self._fitted.var()
        if kind == "standardized" and order in (3, 4):
            with self._fitted._moments() as moments:
                return moments.statistic("s") if order == 3 else moments.statistic("k") + 3
        return None


def _on_whole_numbers(fitted: "Distribution") -> stats.rv_discrete:
    """`make_distribution` takes a discrete law only as a subclass of the old interface."""

    class WholeNumbers(stats.rv_discrete):
        def _shape_info(self) -> list[object]:
            return []

        def _pmf(self, k: Array) -> Array:
            return fitted.pmf(k)

        def _logpmf(self, k: Array) -> Array:
            return fitted.logpmf(k)

        def _cdf(self, k: Array) -> Array:
            return fitted.cdf(k)

        def _sf(self, k: Array) -> Array:
            return fitted.sf(k)

        def _ppf(self, q: Array) -> Array:
            return fitted.ppf(q)

        def _isf(self, q: Array) -> Array:
            return fitted.isf(q)

        def _munp(self, order: int) -> float:
            return fitted.moment(order)

        def _entropy(self) -> float:
            return fitted.entropy()

    low, high = fitted.support()
    return WholeNumbers(a=low, b=high, name="fitted")


def _holds_whole_numbers(fitted: "Distribution") -> bool:
    """Quantiles far into both tails show any grid that there is."""
    values = np.concatenate([list(fitted.point_masses), fitted.ppf(LEVELS), fitted.isf(LEVELS)])
    return bool((values == np.rint(values)).all())


def to_scipy(fitted: "Distribution") -> "UnivariateDistribution":
    """For a distribution of plain numbers."""
    whole = fitted.discrete and _holds_whole_numbers(fitted)
    if not whole and (fitted.discrete or fitted.point_masses):
        raise ValueError(
            "scipy's distributions are continuous, or discrete on whole numbers, and this one has mass on "
            "other single values. Fit it with discrete=False and point_masses=False."
        )
    return stats.make_distribution(_on_whole_numbers(fitted) if whole else Fitted(fitted))()
