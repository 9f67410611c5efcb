"""The distribution of several features: each one's own CDF, and then a mixture on their normal scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._distribution import Distribution, WithMasses
from .._observations.intervals import MAX_MAGNITUDE, Intervals
from .._observations.rounding import fills_grid
from .._observations.summaries import summarize_columns
from .._search.fits import Fit, Settings, fit_samples
from .._typing import Array, Random
from .._validation.parameters import naming
from .._validation.seeds import resolve_seed
from .distribution import JointDistribution
from .export import export
from .features import Feature
from .first_layers import Trials, for_feature, is_free, joint_guard, plain_layers
from .rows import DistinctRows, TrainingRows, find_smooth
from .sizes import PILOT_ROWS, SizeSearch, choose_ridge
from .tables import fit_joint_table

MAX_FEATURES = 256

_MAX_ROWS = 100_000  # The second layer has too few parameters to learn from more; the first sees them all.
_PILOT_SHARE = 5  # The pilot is one in this many rows, once that is more than `PILOT_ROWS`.
_PILOT_WIDTH = 50  # Or this many rows for each feature.
_EDGE_ROWS, _EDGE = 30, 0.015  # So many outermost rows within this share of the range are at a wall.
_FLAG_ROWS = 6  # Fewer rows may have only two values by chance.
_MAX_LEVELS = 12  # With more values, their order tells the joint neurons more than their being discrete.
_GRID_LEVELS = 3  # On a full grid, more values than this are taken as rounded.
_LEVEL_ROWS = 3  # The least mean number of distinct rows that share a level.
_LONE_LEVELS = 0.005  # The share of rows alone on their level; about as many new rows would be on none.
_CHANCE_TIES = 1e-3  # The share of values that may come twice by chance, as in single precision.


@np.errstate(all="ignore")
def fit_joint(
    X: Array, y: Array | None, weights: Array, settings: Sequence[Settings], names: Array | None, rng: Random
) -> Fit:
    """Fit samples, or the table `y` of the joint CDF. NumPy's global `rng` is replaced by a fixed one."""
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(
            f"X has {X.shape[1]} features, and at most {MAX_FEATURES} are supported. Reduce them first, "
            "as with PCA."
        )
    rng = np.random.default_rng(0) if rng is resolve_seed(None) else rng
    labels = [None] * X.shape[1] if names is None else [*map(str, names)]
    if y is not None:
        return fit_joint_table(X, y, weights, settings, labels, rng)
    return _fit_samples(DistinctRows.of(X, weights), settings, labels, rng)


def _fit_samples(
    merged: DistinctRows, settings: Sequence[Settings], names: Sequence[str | None], rng: Random
) -> Fit:
    request, free, counts = settings[0].request, is_free(settings[0]), merged.counts

    def own_fit(j: int, **changes: Any) -> Fit:
        with naming(names[j] or j):
            summary = summarize_columns(merged.columns[j], None if (counts == 1).all() else counts, None)
            own = replace(for_feature(settings[j]), **changes)
            return _as_levels(fit_samples(summary, own), merged.columns[j], summary, own)

    def first_layer() -> tuple[list[Feature], Array]:
        return [*map(_feature, fits, names, merged.columns)], np.array([fit.resolution for fit in fits])

    # With many rows a trial can tell which features need no CDF of their own, and that saves its search.
    plain = [
        _plain_fit(x, counts, own) if free else None for x, own in zip(merged.columns, settings, strict=True)
    ]
    fits = [fit or own_fit(j) for j, fit in enumerate(plain)]
    features, steps = first_layer()
    masses = [fit.distribution.network.masses.probabilities for fit in fits]
    rows = TrainingRows.of(merged, features, masses, [fit.size for fit in fits], rng)
    size, rows = rows.weights.sum(), rows.thinned(_MAX_ROWS, rng)
    some = rows.thinned(max(PILOT_ROWS, len(rows.weights) // _PILOT_SHARE, _PILOT_WIDTH * len(fits)), rng)
    trials = Trials(some, steps, request.size, rng)
    if any(plain):
        for j in trials.misfits(features):
            if plain[j]:
                # The rows were read as having no rounding and no point mass in this feature.
                fits[j], plain[j] = own_fit(j, resolution=0.0, point_masses=False), None
        features, _ = first_layer()
    # A plain layer's two parameters only repeat those of the neurons.
    extra = np.array(
        [max(fit.n_parameters - 2 * len(f.values) - 2, 0) for fit, f in zip(fits, features, strict=True)]
    )
    if free and not all(plain) and find_smooth(features):
        chosen = trials.choose(features, np.maximum(extra, 0.5) * some.weights.sum() / size)
        features, extra = chosen, extra * [a is b for a, b in zip(features, chosen, strict=True)]

    read = rows.read_all(features, steps)
    scored = rows.scored(features, read)
    pilot = scored if some is rows else some.scored(features, some.read_all(features, steps))
    members = SizeSearch(scored, pilot, choose_ridge(pilot), request, rng).run()
    per_neuron = (
        (len(read) + 1) * (len(read) + 2) // 2 + np.count_nonzero(rows.frequencies) - len(scored.marks)
    )
    curve = np.array(members[0].curve) - sum(part[2] @ rows.weights for part in read)
    return Fit(
        JointDistribution(features, export([m.mixture for m in members], features, rows.frequencies)),
        joint_guard(fits, settings),
        size,
        steps,
        int(extra.sum() + sum(map(len, masses)) + len(members[0].resp) * per_neuron - 1),
        curve / rows.weights.sum(),
        all(fit.converged for fit in fits) and all(member.converged for member in members),
    )


def _as_levels(fit: Fit, x: Array, summary: Intervals, settings: Settings) -> Fit:
    """Point masses in place of the fit, where the distinct rows x share a few values, such as codes or sizes.

    Alone, such a column may be a few rows that were copied; the other columns show that it is not. Taken as
    rounded, two or three values say nothing of the density within their cells, where rows would be scored.
    """
    if not 1 < len(summary) <= _MAX_LEVELS or settings.resolution or not settings.point_masses:
        return fit
    values, sharing = np.unique(x, return_counts=True)
    shared = len(x) >= _LEVEL_ROWS * len(values) and (sharing == 1).sum() <= _LONE_LEVELS * len(x)
    rounded = fit.resolution and fills_grid(values, sharing, float(fit.resolution))
    is_flag = len(values) == 2 and fit.size >= _FLAG_ROWS
    if not (is_flag or (shared and (len(values) <= _GRID_LEVELS or not rounded))):
        return fit
    width = float(np.diff(values).min())
    network = WithMasses(None, summary.lower, summary.counts / summary.counts.sum(), width)
    return Fit(
        Distribution(network), fit.guard | {"width": width}, fit.size if rounded else summary._rows.size
    )


def _plain_fit(x: Array, counts: Array, settings: Settings) -> Fit | None:
    """A normal first layer, for a long, evenly weighted column without walls or ties; otherwise None."""
    low, high = settings.bounds
    if len(x) < 2 * PILOT_ROWS or settings.resolution:
        return None
    ordered = np.sort(x)
    tied, least, most = ordered[1:] == ordered[:-1], ordered[0], ordered[-1]
    if tied.mean() > _CHANCE_TIES or (tied[1:] & tied[:-1]).any() or np.ptp(counts):
        return None
    if least <= low or most >= high or max(-least, most) > MAX_MAGNITUDE:
        return None
    if np.diff(ordered[[0, _EDGE_ROWS, -1 - _EDGE_ROWS, -1]])[::2].min() < _EDGE * (most - least):
        return None
    layer = plain_layers(x, counts, (max(low, 0.0) if least > 0 else low, high))[0]
    below, centre, above = layer.quantile(np.array([0.16, 0.5, 0.84]))
    guard = {"centre": centre, "spread": (above - below) / 2, "width": (above - below) / 200}
    return Fit(Distribution(layer), guard, np.inf, n_parameters=2)


def _feature(fit: Fit, name: str | None, x: Array) -> Feature:
    network = fit.distribution.network
    inner = network.inner if isinstance(network, WithMasses) else network
    width, seen = fit.guard["width"], (float(x.min()), float(x.max()))
    return Feature(name, inner, network.masses.values, width, seen)
