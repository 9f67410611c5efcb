"""One feature's distribution from each kind of data: samples, a table of a CDF, a table of a density."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._distribution import Calibrated, Distribution, Network, WithMasses
from .._losses import Likelihood, ShapeError, SquaredError
from .._observations.cells import count_cells
from .._observations.evidence import UNBOUNDED, Bounds, Evidence
from .._observations.intervals import Intervals
from .._observations.samples import read_sample
from .._observations.tables import Table, Targets, cdf_targets, pdf_targets
from .._typing import Array
from .blend import blend
from .export import export
from .request import Request
from .training import Trained, retrain, train

_TABLE_BREADTH = 3  # Tables have narrow optima, and few rows to pay for.
_TABLE_SIZE = 1e5  # The sample that a table stands for, where its increments are fitted by likelihood.
_CALIBRATED_ROWS = 2000
_LITTLE_OUTSIDE, _MOST_OUTSIDE = 0.02, 0.5  # Of the mass, beyond the rows of a density table.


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


def _squared(targets: Targets, loss: type[SquaredError] = SquaredError) -> tuple[Evidence, SquaredError]:
    values = targets.evidence.values
    return targets.evidence, loss(values, targets.weights, targets.floor, len(values))


def _report(trained: Trained, network: Network, size: float, width: float = 0.0) -> Fit:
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
        targets, loss = _squared(cdf_targets(table, settings.bounds))
        trained = retrain(trained, replace(targets, size=evidence.size), loss, request)
    else:
        trained = train(evidence, Likelihood(evidence.values, evidence.tiled), request)
    network = export(
        trained.task, blend(trained.task, [trained.candidate, *trained.rivals]), request, soften=True
    )
    fit = _report(trained, network, sample.size, sample.width)
    if len(sample.mass_values):
        network = WithMasses(network, *masses)
    return replace(
        fit,
        distribution=Distribution(network, observed=sample.observed),
        resolution=sample.resolution,
        n_parameters=fit.n_parameters + 2 * len(sample.mass_values),
    )


@np.errstate(all="ignore")
def fit_cdf_table(x: Array, y: Array, weights: Array, settings: Settings) -> Fit:
    table, request, bounds = Table.of(x, y, weights, settings.bounds), settings.request, settings.bounds
    empirical, automatic = table.is_empirical, settings.loss == "auto" and request.solver == "lm"
    even = np.ptp(table.weights) == 0
    if settings.loss == "likelihood" or (automatic and empirical and even):
        evidence = count_cells(
            table.as_counts(len(table.x) if empirical else _TABLE_SIZE), bounds, textbook=False
        )
        trained = train(evidence, Likelihood(evidence.values, evidence.tiled), request)
    else:
        increments = automatic and table.exact and even and request.size is None and not table.slack
        trained = train(*_squared(cdf_targets(table, bounds, increments)), request, _TABLE_BREADTH)
    network = export(trained.task, trained.candidate, request, soften=False)
    if table.exact and not empirical and request.size is None and request.solver == "lm":
        network = _pass_through(network, table)
    return _report(trained, network, len(table.x))


def _pass_through(network: Network, table: Table) -> Network:
    """The network, corrected where it misses rows by more than their printed digits allow."""
    slack, table = table.slack, table.thinned(_CALIBRATED_ROWS)
    fitted, rising = network.tail(table.x), table.rising
    if np.abs(fitted - rising).max() <= 1.5 * slack + 1e-10:
        return network
    return Calibrated(network, table.x, np.clip(fitted, rising - slack, rising + slack))


@np.errstate(all="ignore")
def fit_pdf_table(x: Array, y: Array, weights: Array, settings: Settings) -> Fit:
    table, request = Table.of(x, y, weights, settings.bounds), settings.request
    span = float(table.x[0]), float(table.x[-1])

    def within(bounds: Bounds) -> tuple[Trained, Network]:
        trained = train(*_squared(pdf_targets(table, bounds), ShapeError), request, _TABLE_BREADTH)
        return trained, export(trained.task, trained.candidate, request, soften=False)

    trained, network = within(settings.bounds)
    outside = 1 - np.diff(network.tail(np.array(span)))[0]
    if outside > _LITTLE_OUTSIDE:
        # So much mass beyond the table has to be called for, by a shape that simply carries on.
        confined = within(span)
        complete = abs(np.trapezoid(table.y, table.x) - 1) < _LITTLE_OUTSIDE / 2
        if complete or outside > _MOST_OUTSIDE or confined[0].n_parameters < trained.n_parameters:
            trained, network = confined
    fit = _report(trained, network, len(table.x))
    density = np.nan_to_num(np.exp(network.logpdf(table.x)), posinf=0.0)
    density, peak = density / density.max(), density.max()
    scale = float(table.weights @ (density * table.y) / (table.weights @ density**2) / peak)
    return replace(fit, guard=fit.guard | {"bounds": settings.bounds}, table_scale=scale)
