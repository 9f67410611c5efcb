"""A second layer that learns what the neurons miss.

The rows are counted in many small cells, and a Polya tree weighs the evidence that the network is wrong at
any scale. If it is, the network is calibrated to the tree's posterior mean, through as few knots as will do.
"""

import numpy as np
from scipy import special

from .._distribution import Calibrated, Network
from .._observations.evidence import Evidence
from .._observations.rows import Rows, cut, narrow, running
from .._observations.samples import Sample
from .._typing import Array
from .polya import PolyaTree

_LEAST_EVIDENCE = 0.0  # Nats
_CELLS_PER_ROOT = 6  # Times the root of the number of rows: noise swamps any finer cells.
_MOST_CELLS = 4096
_LINEAR_SPREADS = 2.0  # Lengths count in full this far from the centre, and by their logarithm beyond.
_MARGIN = 0.05  # The share of the data's range by which the cells reach past it.
_LEAST_MASS = 1e-200
_LEAST_LEVEL = 1e-12  # A knot nearer to 0 or 1 would leave the tail beyond it too few digits.
_COMPLETIONS = 8  # Rounds of EM for censored rows
_FIRST_KNOTS = 8
_WORTH_A_KNOT = 0.1  # Nats, over all rows


def add_second_layer(network: Network, sample: Sample) -> tuple[Network, float]:
    """The network, calibrated if the rows show that it is wrong, and the parameters that this adds."""
    assert sample.evidence is not None
    is_narrow = narrow(sample.rows)
    located, censored = sample.rows.take(is_narrow), sample.rows.take(~is_narrow)
    if len(located.counts) < 2:
        return network, 0.0
    knots = _even_knots(network, located, sample.evidence)
    # Values on a grid that they hardly fill are exact rows, but say nothing finer than its step.
    half = sample.resolution / 2 * located.exact
    knots = _snap(knots, located._replace(lower=located.lower - half, upper=located.upper + half))
    low = max(network.support[0], np.nextafter(sample.observed[0], -np.inf))
    high = min(network.support[1], np.nextafter(sample.observed[1], np.inf))
    knots = knots[(low < knots) & (knots < high)]
    # Beyond its outermost knots, the layer needs a tail of the network to rescale.
    knots = knots[np.minimum(network.tail(knots), network.tail(knots, upper=True)) > _LEAST_LEVEL]
    if not len(knots):
        return network, 0.0
    log_masses = network.log_mass(np.append(-np.inf, knots), np.append(knots, np.inf))
    masses = np.fmax(np.exp(log_masses), _LEAST_MASS)
    pieces = cut(located, knots)
    counts = np.bincount(np.searchsorted(knots, pieces.upper), pieces.counts, len(masses))

    tree = PolyaTree(masses, counts + _expected_counts(censored, knots, masses))
    if not tree.log_evidence > _LEAST_EVIDENCE:
        return network, 0.0
    posterior, freedom = tree.posterior()
    for _ in range(_COMPLETIONS if len(censored.counts) else 0):
        tree = PolyaTree(masses, counts + _expected_counts(censored, knots, posterior))
        posterior, freedom = tree.posterior()
    return _calibrate(network, knots, np.cumsum(posterior)[:-1], sample.size), freedom


def _even_knots(network: Network, rows: Rows, evidence: Evidence) -> Array:
    """Knots that are even in the mean of probability and length, so that holes get cells too."""
    count = min(2 ** round(np.log2(_CELLS_PER_ROOT * np.sqrt(evidence.size)) + 0.5), _MOST_CELLS)
    centre, spread = evidence.frame
    unit = _LINEAR_SPREADS * spread
    first, last = np.arcsinh((np.array([rows.lower.min(), rows.upper.max()]) - centre) / unit)
    margin = _MARGIN * (last - first)
    x = centre + unit * np.sinh(np.linspace(first - margin, last + margin, count))
    x = np.unique(np.append(x, network.landmarks().clip(x[0], x[-1])).clip(*network.support))
    length = np.arcsinh((x - centre) / unit)
    position = network.tail(x) + length / np.ptp(length)
    return np.interp(np.linspace(position[0], position[-1], count + 1)[1:-1], position, x)


def _snap(knots: Array, rows: Rows) -> Array:
    """The knots, moved to the ends of rows that are too wide to be cut, such as the cells of a grid.

    Between such rows the knots carry on in steps of the same width, so empty cells are like the others.
    """
    row = np.maximum(np.searchsorted(rows.lower, knots) - 1, 0)
    start = rows.lower[row]
    width = rows.upper[row] - start
    width[width < np.gradient(knots) / 2] = 0
    steps = np.rint((knots - start) / width)
    knots = np.where(width > 0, np.where(steps == 1, rows.upper[row], start + steps * width), knots)
    # A step may have led into the next row.
    following = np.append(rows.lower, np.inf)[row + 1]
    knots = np.maximum.accumulate(np.minimum(knots, following))
    return knots[np.diff(knots, prepend=-np.inf) > np.minimum(width, np.append(0, width[:-1])) / 3]


def _expected_counts(rows: Rows, knots: Array, masses: Array) -> Array:
    """The counts of wide rows, shared among the cells that they cover in proportion to `masses`."""
    size = len(masses)
    first = np.searchsorted(knots, rows.lower, "right")
    stop = np.searchsorted(knots, rows.upper) + 1
    before = running(masses)
    rate = rows.counts / np.maximum(before[stop] - before[first], _LEAST_LEVEL)
    return masses * np.cumsum(np.bincount(first, rate, size + 1) - np.bincount(stop, rate, size + 1))[
        :-1
    ].clip(0)


def _calibrate(network: Network, knots: Array, levels: Array, size: float) -> Network:
    """The network through some of the knots. A span is halved while that would gain enough likelihood."""
    usable = (levels > _LEAST_LEVEL) & (levels < 1 - _LEAST_LEVEL)
    knots, levels = knots[usable], levels[usable]
    if not len(knots):
        return network
    wanted = np.diff(levels)
    kept = np.unique(np.linspace(0, len(knots) - 1, _FIRST_KNOTS).astype(int))
    while True:
        layer = Calibrated(network, knots[kept], levels[kept], rough=True)
        fitted = np.maximum(np.diff(layer.tail(knots)), _LEAST_LEVEL)
        divergence = running(size * special.kl_div(wanted, fitted))
        rough = (np.diff(divergence[kept]) > _WORTH_A_KNOT) & (np.diff(kept) > 1)
        if not rough.any():
            return layer
        kept = np.union1d(kept, (kept[:-1] + kept[1:])[rough] // 2)
