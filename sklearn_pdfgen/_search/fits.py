"""The settings and the result of fitting one feature, and the fit to samples."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._distribution import Discrete, Distribution, Network, State, WithMasses
from .._observations.column import Column, Hints
from .._observations.evidence import UNBOUNDED, Bounds
from .._observations.intervals import Intervals
from .._observations.samples import read_sample
from .._observations.truncation import population_shares
from .._typing import Array
from .continuous import fit_continuous
from .request import Request
from .training import Trained

_FINEST_SCORED = (
    1e-5  # Of the spread. Over a narrower cell the mean density is the density, which is quicker.
)


@dataclass(frozen=True)
class Settings:
    request: Request
    loss: str = "auto"
    bounds: Bounds = UNBOUNDED
    resolution: float | None = None  # None finds it from the data
    point_masses: bool = True
    discrete: bool | None = None  # None finds it from the data
    true_zero: bool = True  # False for dates, whose zero is only a convention

    @property
    def hints(self) -> Hints:
        """What these settings say of the column."""
        named = self.request.activations or ()
        one_neuron = self.request.is_one_neuron
        hints = Hints(
            self.bounds,
            self.resolution,
            self.point_masses,
            self.discrete,
            bool(named),
            one_neuron,
            self.true_zero,
        )
        if any(activation.discrete for activation in named):
            return replace(
                hints, resolution=1.0, point_masses=self.point_masses and not one_neuron, discrete=True
            )
        if self.discrete is None and (named or self.resolution is not None):
            return replace(hints, discrete=False)
        return hints


@dataclass(frozen=True)
class Fit:
    distribution: Any  # A `Distribution`, or for several features a `JointDistribution`
    guard: State  # The keywords of its guarded log-density
    size: float
    resolution: float | Array = 0.0  # With several features, one step for each
    n_parameters: int = 0
    curve: Array = field(default_factory=lambda: np.zeros(1))
    converged: bool = True
    table_scale: float = 1.0  # The factor from the density to the values of a density table
    column: Column | None = None  # What the samples of one feature were read as
    trained: Trained | None = None  # For a report; it is never saved


def _guard(centre: float, spread: float, bounds: Bounds, width: float) -> State:
    return {"centre": centre, "spread": spread, "bounds": bounds, "width": width}


def report(trained: Trained, network: Network, size: float) -> Fit:
    evidence = trained.task.evidence
    centre, spread = evidence.frame
    return Fit(
        Distribution(network),
        _guard(centre, spread, evidence.bounds, spread / 100),
        size,
        n_parameters=trained.n_parameters,
        curve=trained.curve,
        converged=trained.candidate.converged,
        trained=trained,
    )


@np.errstate(all="ignore")
def fit_samples(summary: Intervals, settings: Settings) -> Fit:
    _check_counts(summary, settings)
    request = settings.request
    if summary._windows:
        if settings.loss == "squared_error":
            raise ValueError("Truncated rows are fitted by likelihood. Leave loss at 'auto'.")
        request = replace(request, refine=False)
    sample = read_sample(summary, settings.hints)
    column = sample.column
    rest = None
    if sample.evidence is None:
        centre = float(column.mass_values[column.mass_shares.argmax()])
        spread = max(float(np.ptp(column.mass_values)), column.width)
        fit = Fit(None, _guard(centre, spread, settings.bounds, column.width), column.size, n_parameters=-1)
    else:
        rest, trained = fit_continuous(sample, request, settings.loss)
        fit = report(trained, rest, column.size)
    if sample.windows and len(column.mass_values):
        column = column._replace(mass_shares=population_shares(column, sample.windows, rest))
    network = rest
    if network is None or len(column.mass_values):
        network = WithMasses(rest, column.mass_values, column.mass_shares, column.width)

    guard: State = fit.guard | {"bounds": settings.bounds, "width": column.width}
    if column.grid and column.kind == "discrete":
        network = Discrete(network, column.grid)
    elif column.grid and column.step > _FINEST_SCORED * guard["spread"]:
        guard["grid"] = tuple(column.grid)
    return replace(
        fit,
        distribution=Distribution(network, observed=sample.observed),
        guard=guard,
        resolution=column.step,
        n_parameters=fit.n_parameters + (1 if column.kind == "discrete" else 2) * len(column.mass_values),
        column=column,
    )


def _check_counts(summary: Intervals, settings: Settings) -> None:
    """A family of counts takes only counts."""
    for activation in settings.request.activations or ():
        values = summary.lower[summary.lower == summary.upper]
        wrong = values[(values < 0) | (values != np.rint(values))] if activation.discrete else []
        if len(wrong):
            raise ValueError(
                f"The activation {activation.name!r} describes whole numbers from 0 up; got {wrong[0]:g}."
            )
        if activation.discrete and settings.discrete is False:
            raise ValueError(f"The activation {activation.name!r} is discrete. Leave discrete at 'auto'.")
