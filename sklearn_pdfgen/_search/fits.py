"""The settings and the result of fitting one feature, and the fit to samples."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._distribution import Distribution, Network, WithMasses
from .._observations.evidence import UNBOUNDED, Bounds
from .._observations.intervals import Intervals
from .._observations.samples import read_sample
from .._typing import Array
from .continuous import fit_continuous
from .request import Request
from .training import Trained
from .training import squared as squared


@dataclass(frozen=True)
class Settings:
    request: Request
    loss: str = "auto"
    bounds: Bounds = UNBOUNDED
    resolution: float | None = None  # None finds it from the data
    point_masses: bool = True


@dataclass(frozen=True)
class Fit:
    distribution: Any  # A `Distribution`, or for several features a `JointDistribution`
    guard: dict[str, Any]  # The keywords of its guarded log-density
    size: float
    resolution: float | Array = 0.0  # With several features, one step for each
    n_parameters: int = 0
    curve: Array = field(default_factory=lambda: np.zeros(1))
    converged: bool = True
    table_scale: float = 1.0  # The factor from the density to the values of a density table


def report(trained: Trained, network: Network, size: float, width: float = 0.0) -> Fit:
    task, candidate = trained.task, trained.candidate
    centre, spread = task.evidence.frame
    guard = {
        "centre": centre,
        "spread": spread,
        "bounds": task.evidence.bounds,
        "width": width or spread / 100,
    }
    return Fit(
        Distribution(network), guard, size, 0.0, trained.n_parameters, trained.curve, candidate.converged
    )


@np.errstate(all="ignore")
def fit_samples(summary: Intervals, settings: Settings) -> Fit:
    sample = read_sample(
        summary, settings.bounds, settings.resolution, settings.point_masses, settings.request.is_one_neuron
    )
    masses, evidence = (sample.mass_values, sample.mass_shares, sample.width), sample.evidence
    if evidence is None:
        guard = {
            "centre": float(sample.mass_values[0]),
            "spread": sample.width,
            "bounds": settings.bounds,
            "width": sample.width,
        }
        return Fit(
            Distribution(WithMasses(None, *masses)),
            guard,
            sample.size,
            sample.resolution,
            2 * len(masses[0]) - 1,
        )
    network, trained = fit_continuous(sample, settings.request, settings.loss)
    fit = report(trained, network, sample.size, sample.width)
    if len(sample.mass_values):
        network = WithMasses(network, *masses)
    return replace(
        fit,
        distribution=Distribution(network, observed=sample.observed),
        resolution=sample.resolution,
        n_parameters=fit.n_parameters + 2 * len(sample.mass_values),
    )
