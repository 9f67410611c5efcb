"""Choosing each feature's first layer.

A feature's best CDF alone is not always the best under a mixture. It bends straight lines, such as a sum
of columns that is constant, and it stretches clusters that the joint neurons would have found as they
are. So it competes with two plain layers, which leave the values, or their logs, as they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from .._activations import ACTIVATIONS
from .._distribution import Layer, Network, Neuron, Truncated
from .._search.fits import Fit, Settings
from .._typing import Array, Random
from .em import EMResult, solve_mixture
from .features import SMOOTH, Feature
from .rows import TrainingRows, find_smooth
from .sizes import initial_resp

_TRIAL_SIZE, _TRIAL_STEPS = 6, 6  # Of the mixtures under which first layers are compared.
_TRIAL_RIDGE = 0.01  # In rows per feature.
_PARAMETER_PRICE = 2.0  # Nats. A feature's own CDF has seen the rows, and was the best of many.
_LEVELS = special.ndtr(np.linspace(-3, 3, 19))  # Cells in which a mixture's margin is held against the rows.
_GRID = np.linspace(-6, 6, 97)  # Scores at which that margin is tabled.
_MISFIT = 20.0  # Nats over those cells. Chance gives about 9, and more than this once in 300 times.
_STRAIGHT = 0.1  # The scale of a layer that stays straight almost up to a wall.
_STRAIGHT_PRICE = 8.0  # Nats, as that layer heaps against the wall what neurons would put beyond it.
_SWEEPS = 2
_PRIOR_ROWS = 2.0  # With one more per feature, the pooled scatter's weight in each neuron's.
_FEATURE_NEURONS = 4  # The second layer can add modes to a feature, so its own search stops early.


def for_feature(settings: Settings) -> Settings:
    """The settings of a feature's own CDF: the number of neurons, and the reports, are the second layer's."""
    return replace(settings, request=replace(settings.request, size=None, verbose=0, most=_FEATURE_NEURONS))


def joint_guard(fits: Sequence[Fit], settings: Sequence[Settings]) -> dict[str, Any]:
    """The keywords of `guarded_joint_logpdf`."""
    centres, spreads = (np.array([fit.guard[key] for fit in fits]) for key in ("centre", "spread"))
    return {"centres": centres, "spreads": spreads, "bounds": np.array([own.bounds for own in settings])}


def is_free(settings: Settings) -> bool:
    """Whether the user left a feature's CDF to the search, which may then put a plain layer in its place."""
    request = settings.request
    return (
        request.activations is None
        and request.depth == 1
        and request.solver == "lm"
        and settings.loss != "squared_error"
    )


def plain_layers(x: Array, weights: Array, support: tuple[float, float], scale: float = 1.0) -> list[Network]:
    """A normal and, for positive values, a lognormal, with the moments of x and cut to the support.

    The cut bends the layer near a wall. Under a smaller `scale` of its deviation, it does so only nearer.
    """
    layers: list[Network] = []
    for name, axis in [("normal", x), ("lognormal", np.log(x))]:
        reach = np.ptp(axis) if len(x) else 0.0
        if not 0 < reach < np.inf or (name == "lognormal" and support[0] < 0):
            continue
        unit = (axis - axis[0]) / reach
        mean = np.average(unit, weights=weights)
        deviation = scale * np.sqrt(np.average((unit - mean) ** 2, weights=weights))
        wall = 0.0 if name == "lognormal" else -np.inf
        neuron = Neuron(ACTIVATIONS[name], float(axis[0] + mean * reach), float(deviation * reach), (), wall)
        layer = Layer([1.0], [neuron])
        layers.append(layer if support == layer.support else Truncated(layer, *support))
    return layers


def _descend(options: Sequence[Array], gains: Sequence[Array], smooth: Array, counts: Array) -> list[int]:
    """For each feature, the option under which fixed clusters of rows are likeliest.

    `options[j]` stacks the scores and blur of each option, and `gains[j]` is what it adds to the
    log-likelihood otherwise. `smooth` marks the scores that are seen, and `counts` is each cluster's
    weight on each row. A straight line pays only if all its features keep it, so the descent starts from
    each kind of layer in turn.
    """
    widths = np.array([len(option) for option in options])
    first, (scores, cell_variances) = np.cumsum(widths) - widths, np.concatenate(options).swapaxes(0, 1)[:2]
    smooth, scatters, seen = smooth.repeat(widths, axis=0), [], []
    for count in counts:
        seen.append(smooth @ count + 1e-100)
        centred = (scores - (scores @ count / seen[-1])[:, None]) * smooth
        scatters.append((centred * count) @ centred.T + np.diag(cell_variances @ count))
    sizes, strength, pooled = counts.sum(axis=1), _PRIOR_ROWS + len(options), np.sum(scatters, axis=0)
    pooled += np.diag(pooled.diagonal() * 1e-8 + 1e-8 + 1.0 * (len(options) >= sizes.sum() / 2))
    covariances = (scatters + strength * pooled / sizes.sum()) / (sizes + strength)[:, None, None]
    # A hidden score has no spread to pay for, though the determinants below charge for one.
    unseen = (sizes[:, None] - seen) * np.log(np.diagonal(covariances, axis1=1, axis2=2)) / 2
    extra = np.concatenate(gains) + unseen.sum(axis=0)

    def value(choice: Array) -> float:
        at = first + choice
        return extra[at].sum() - sizes @ np.linalg.slogdet(covariances[:, at[:, None], at])[1] / 2

    def descend(choice: Array) -> Array:
        for j in np.tile(np.flatnonzero(widths > 1), _SWEEPS):
            choice = max(
                (np.where(np.arange(len(choice)) == j, i, choice) for i in range(widths[j])), key=value
            )
        return choice

    return max((descend(np.minimum(kind, widths - 1)) for kind in range(widths.max())), key=value).tolist()


@dataclass(frozen=True)
class Trials:
    """Small mixtures on a pilot sample, by which first layers are judged."""

    rows: TrainingRows
    steps: Array  # The resolution of each feature
    size: int | None  # The number of neurons, where the user gave it
    rng: Random

    def solve(
        self, features: Sequence[Feature], read: Sequence[Array], start: Array | None = None
    ) -> EMResult:
        scored, count = self.rows.scored(features, read), len(read)
        if start is None:
            # A covariance needs a few rows for each feature, and many hidden scores make it dear.
            size = min(
                scored.weights.sum() / (4 * count + 10), _TRIAL_SIZE * len(scored.weights) / scored.cost
            )
            start = initial_resp(scored, int(np.clip(round(size), 1, self.size or _TRIAL_SIZE)), self.rng)
        return solve_mixture(scored, start, _TRIAL_RIDGE * count, _TRIAL_STEPS, 0)

    def misfits(self, features: Sequence[Feature]) -> list[int]:
        """The features whose margin a small mixture does not reproduce."""
        smooth, read = find_smooth(features), self.rows.read_all(features, self.steps)
        mixture, misfits = self.solve(features, read).mixture, []
        for i, j in enumerate(smooth):
            deviations = np.sqrt(mixture.covariances[:, i, i])
            levels = mixture.weights @ special.stdtr(
                mixture.degrees, (_GRID - mixture.means[:, i, None]) / deviations[:, None]
            )
            cells = np.searchsorted(
                np.interp(special.ndtri(_LEVELS), special.ndtri(levels.clip(1e-15, 1 - 1e-15)), _GRID),
                read[i][0],
            )
            found = np.bincount(cells, self.rows.weights, len(_LEVELS) + 1)
            if special.rel_entr(found, found.sum() * np.diff(_LEVELS, prepend=0, append=1)).sum() > _MISFIT:
                misfits.append(j)
        return misfits

    def choose(self, features: Sequence[Feature], prices: Array) -> list[Feature]:
        """The features, some with a plain layer in place of their own, which has `prices` parameters."""
        rows, smooth, options = self.rows, find_smooth(features), []
        for j in smooth:
            seen, network = rows.states[j] == SMOOTH, features[j].network
            assert network is not None
            column = rows.columns[j, seen], rows.weights[seen], network.support
            layers = plain_layers(*column)
            if np.isfinite(network.support).any():
                layers += plain_layers(*column, _STRAIGHT)[:1]
            options.append([features[j], *(features[j]._replace(network=layer) for layer in layers)])
        reads = [
            np.array([rows.read(j, f, self.steps[j]) for f in option])
            for j, option in zip(smooth, options, strict=True)
        ]
        gains = [read[:, 2] @ rows.weights for read in reads]
        for j, gain, option in zip(smooth, gains, options, strict=True):
            gain[0] -= _PARAMETER_PRICE * prices[j]
            gain[-1] -= _STRAIGHT_PRICE * (len(option) > 2)

        def trial(choice: Sequence[int], start: Array | None = None) -> tuple[float, Array]:
            solved = self.solve(features, [read[i] for read, i in zip(reads, choice, strict=True)], start)
            return sum(gain[i] for gain, i in zip(gains, choice, strict=True)) - solved.curve[-1], solved.resp

        found = {}
        for kind in (0, 1):  # Clusters favour the layers under which they were found, so both get a turn.
            choice = tuple(min(kind, len(read) - 1) for read in reads)
            _, resp = trial(choice)
            found[tuple(_descend(reads, gains, rows.states[smooth] == SMOOTH, resp * rows.weights))] = resp
        # The descent takes neurons as normal, but heavy-tailed ones may do with plain layers throughout.
        found.setdefault(choice, resp)
        choice = max(found, key=lambda c: trial(c, found[c])[0])
        picked = {j: option[i] for j, option, i in zip(smooth, options, choice, strict=True)}
        return [picked.get(j, feature) for j, feature in enumerate(features)]
