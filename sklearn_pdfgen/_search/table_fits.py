"""One feature's distribution from a table of its CDF, or of its density."""

from dataclasses import replace

import numpy as np

from .._distribution import Calibrated, Network, Truncated, WithMasses
from .._losses import Likelihood, ShapeError
from .._observations.cells import count_cells
from .._observations.evidence import Bounds
from .._observations.tables import Table, cdf_targets, pdf_targets
from .._typing import Array
from .export import export
from .fits import Fit, Settings, report
from .training import Trained, squared, train

_TABLE_BREADTH = 3  # Tables have narrow optima, and few rows to pay for.
_TABLE_SIZE = 1e5  # The sample that a table stands for, where its increments are fitted by likelihood.
_CALIBRATED_ROWS = 2000
_LITTLE_OUTSIDE, _MOST_OUTSIDE = 0.02, 0.5  # Of the mass, beyond the rows of a density table.
_LITTLE_NEGATIVE, _POSITIVE_BONUS = 1e-3, 6.0  # A share of the mass; nats.


@np.errstate(all="ignore")
def fit_cdf_table(x: Array, y: Array, weights: Array, settings: Settings) -> Fit:
    request, (low, high) = settings.request, settings.bounds
    table, on_bound = Table.of(x, y, weights, settings.bounds).above(settings.bounds)
    empirical, free = table.is_empirical, request.size is None and request.solver == "lm"
    automatic = settings.loss == "auto" and request.solver == "lm" and np.ptp(table.weights) == 0

    if free and request.activations is None:
        # Neurons that merely interpolate have wild tails, and the correction passes through the rows anyway.
        request = replace(request, most_parameters=max(len(table.x) - 1, min(len(table.x), 3)))

    def within(bounds: Bounds) -> tuple[Trained, Network]:
        if settings.loss == "likelihood" or (automatic and empirical):
            counts = table.as_counts(len(table.x) if empirical else _TABLE_SIZE)
            evidence = count_cells(counts, bounds, False)
            trained = train(evidence, Likelihood(evidence.values, evidence.tiled), request)
        else:
            increments = automatic and free and table.exact and not table.slack
            trained = train(
                *squared(cdf_targets(table, bounds, increments)), request, _TABLE_BREADTH, table.exact
            )
        return trained, export(trained.task, trained.candidate, request, soften=False)

    trained, network = within((low, high))
    if (
        free
        and request.activations is None
        and table.x[0] > 0
        and network.tail(np.zeros(1))[0] > _LITTLE_NEGATIVE
    ):
        # A table of positive values is mostly of a positive quantity, though no row can say so.
        positive = within((0.0, high))
        if positive[0].candidate.score < trained.candidate.score + _POSITIVE_BONUS:
            (trained, network), low = positive, 0.0
    if free and table.exact and not empirical:
        network = _pass_through(network, table)
    if network.support[0] < low or network.support[1] > high:
        network = Truncated(network, low, high)
    if on_bound:
        network = WithMasses(
            network, np.array([low]), np.array([on_bound]), trained.task.evidence.frame[1] / 40
        )
    fit = report(trained, network, len(table.x))
    return replace(fit, guard=fit.guard | {"bounds": settings.bounds})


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
        trained = train(*squared(pdf_targets(table, bounds), ShapeError), request, _TABLE_BREADTH, exact=True)
        return trained, export(trained.task, trained.candidate, request, soften=False)

    trained, network = within(settings.bounds)
    outside = 1 - np.diff(network.tail(np.array(span)))[0]
    if outside > _LITTLE_OUTSIDE:
        # So much mass beyond the table has to be called for, by a shape that simply carries on.
        confined = within(span)
        complete = abs(np.trapezoid(table.y, table.x) - 1) < _LITTLE_OUTSIDE / 2
        if complete or outside > _MOST_OUTSIDE or confined[0].n_parameters < trained.n_parameters:
            trained, network = confined
    fit = report(trained, network, len(table.x))
    density = np.nan_to_num(np.exp(network.logpdf(table.x)), posinf=0.0)
    density, peak = density / density.max(), density.max()
    scale = float(table.weights @ (density * table.y) / (table.weights @ density**2) / peak)
    return replace(fit, guard=fit.guard | {"bounds": settings.bounds}, table_scale=scale)
