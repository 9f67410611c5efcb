"""The settings and the result of fitting one feature, and the fit to samples."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._distribution import Distribution, Network, WithMasses
from .._losses import Likelihood, SquaredError
from .._observations.evidence import UNBOUNDED, Bounds, Evidence
from .._observations.intervals import Intervals
from .._observations.samples import read_sample
from .._observations.tables import Table, Targets, cdf_targets
from .._typing import Array
from .blend import blend
from .export import export
from .request import Request
from .training import Trained, retrain, train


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


def squared(targets: Targets, loss: type[SquaredError] = SquaredError) -> tuple[Evidence, SquaredError]:
    return targets.evidence, loss(targets.evidence.values, targets.weights, targets.floor, targets.rows)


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
    request = settings.request
    sample = read_sample(
        summary, settings.bounds, settings.resolution, settings.point_masses, request.textbook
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
    if settings.loss == "squared_error" and len(evidence.knots) > 3:
        # An empirical CDF's errors are far from independent, so the likelihood chooses the neurons.
        trained = train(evidence, Likelihood(evidence.values, evidence.tiled), replace(request, solver="lm"))
        # Each knot counts for the share of the rows around it, as each row would.
        table = Table(
            evidence.knots[1:-1],
            evidence.levels[1:-1],
            evidence.levels[2:] - evidence.levels[:-2] + 1e-9,
            False,
        )
        targets, loss = squared(cdf_targets(table, settings.bounds))
        trained = retrain(trained, replace(targets, size=evidence.size), loss, request)
    else:
        trained = train(evidence, Likelihood(evidence.values, evidence.tiled), request)
    network = export(
        trained.task, blend(trained.task, [trained.candidate, *trained.rivals]), request, soften=True
    )
    fit = report(trained, network, sample.size, sample.width)
    if len(sample.mass_values):
        network = WithMasses(network, *masses)
    return replace(
        fit,
        distribution=Distribution(network, observed=sample.observed),
        resolution=sample.resolution,
        n_parameters=fit.n_parameters + 2 * len(sample.mass_values),
    )
