"""The parametric bootstrap: data sets are drawn from the fit, and each is fitted as the user's was."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed

from .._distribution import Distribution
from .._estimators.settings import read_settings
from .._observations.column import Hints, read_column
from .._observations.evidence import UNBOUNDED
from .._observations.intervals import Intervals
from .._search import Settings, fit_samples
from .._typing import Array, Seed
from .._validation.parameters import check_verbose
from .._validation.seeds import resolve_seed
from .inputs import Samples, check_model, read_samples
from .resampling import Grid, Sampler, draw_located, make_sampler

MAX_RESAMPLES = 1_000_000

_SAME_FIT = 0.25  # In units of 1 / sqrt(n); the CDFs fitted to two samples differ by about 0.7.
_UNCONVERGED = 0.05  # A smaller share of refits that stopped early hardly moves a result.

Measure = Callable[[Distribution, Intervals], Array | float]


@dataclass(frozen=True)
class Bootstrap:
    """Data, their distribution, and the `settings` that fit it; None where it is taken as given."""

    data: Intervals
    distribution: Distribution
    settings: Settings | None
    size: float  # The number of independent values that the data are worth
    grid: Grid

    @classmethod
    def refitting(
        cls, model: object, X: Samples, sample_weight: ArrayLike | None, censored: ArrayLike | None
    ) -> Self:
        model = check_model(model)
        if getattr(model, "target_", model.target) in ("cdf", "pdf"):
            raise ValueError(
                "This model is for a table, which has no sampling error to imitate. If the table counts "
                "observations, fit Intervals.from_histogram(counts, edges), and pass that."
            )
        data = read_samples(model, X, sample_weight, censored)
        settings = read_settings(model, 1)[0]
        settings = replace(settings, request=replace(settings.request, verbose=0))
        fit = fit_samples(data, settings)
        distribution = getattr(model, "distribution_", fit.distribution)
        at = fit.distribution.ppf(np.linspace(0.01, 0.99, 50))
        if np.abs(distribution.cdf(at) - fit.distribution.cdf(at)).max() > _SAME_FIT / np.sqrt(fit.size):
            raise ValueError(
                "Fitting X with this model's settings gives another distribution than the model holds. Pass "
                "the data that it was fitted to, or clone(model) to have X fitted afresh. To test the model "
                "as it is against new data, use goodness_of_fit(..., refit=False)."
            )
        return cls(data, distribution, settings, fit.size, Grid.of(data._rows, float(fit.resolution)))

    @classmethod
    def fixed(
        cls, model: object, X: Samples, sample_weight: ArrayLike | None, censored: ArrayLike | None
    ) -> Self:
        resolution = (
            None if isinstance(model, Distribution) else read_settings(check_model(model), 1)[0].resolution
        )
        data = read_samples(model, X, sample_weight, censored)
        distribution = getattr(model, "distribution_", model)
        if not isinstance(distribution, Distribution):
            raise ValueError("refit=False tests a fitted model, and this one is not. Fit it to other data.")
        with np.errstate(all="ignore"):
            column = read_column(data, Hints(resolution=resolution)).column
        return cls(data, distribution, None, column.size, Grid.of(data._rows, column.step))

    def run(self, measure: Measure, n_resamples: int, n_jobs: int | None, seed: Seed, verbose: int) -> Array:
        """`measure` of each resample and its fit. Each has a seed of its own, so workers change nothing."""
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
        verbose = check_verbose(verbose)
        bounds = self.settings.bounds if self.settings else UNBOUNDED
        source = make_sampler(self.distribution, self.data, self.size, self.grid, bounds)
        entropy = int.from_bytes(resolve_seed(seed).bytes(16))
        tasks = (delayed(self._resample)(source, measure, [entropy, k]) for k in range(n_resamples))
        values, converged = zip(*Parallel(n_jobs=n_jobs, verbose=verbose)(tasks), strict=True)
        if (missed := n_resamples - sum(converged)) > _UNCONVERGED * n_resamples:
            message = f"{missed} of {n_resamples} refits did not converge. Raise the model's max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return np.array(values)

    @np.errstate(all="ignore")
    def _resample(self, source: Sampler, measure: Measure, seed: list[int]) -> tuple[Array | float, bool]:
        data = draw_located(source, np.random.default_rng(seed))
        if self.settings is None:
            return measure(self.distribution, data), True
        fit = fit_samples(data, self.settings)
        return measure(fit.distribution, data), fit.converged
