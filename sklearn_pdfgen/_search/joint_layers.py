"""Choosing each feature's first layer.

A feature's best CDF alone is not always the best under a mixture. It bends straight lines, such as a sum
of columns that is constant, and it stretches clusters that the joint neurons would have found as they
are. So it competes with two plain layers, which leave the values, or their logs, as they are.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from .._activations import ACTIVATIONS
from .._distribution import Layer, Network, Neuron, Truncated
from .._typing import Array
from .fits import Fit, Settings

_SWEEPS = 2
_PRIOR_ROWS = 2.0  # With one more per feature, the pooled scatter's weight in each neuron's.


def for_feature(settings: Settings) -> Settings:
    """The settings of a feature's own CDF: the number of neurons, and the reports, are the second layer's."""
    return replace(settings, request=replace(settings.request, size=None, verbose=0))


@contextmanager
def naming(feature: str | int) -> Iterator[None]:
    """Say which feature an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Feature {feature!r}: {error}") from error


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


def plain_layers(x: Array, weights: Array, support: tuple[float, float]) -> list[Network]:
    """A normal and, for positive values, a lognormal, with the moments of x and cut to the support."""
    layers: list[Network] = []
    for name, axis in [("normal", x), ("lognormal", np.log(x))]:
        reach = np.ptp(axis) if len(x) else 0.0
        if not 0 < reach < np.inf or (name == "lognormal" and support[0] < 0):
            continue
        unit = (axis - axis[0]) / reach
        mean = np.average(unit, weights=weights)
        deviation = np.sqrt(np.average((unit - mean) ** 2, weights=weights))
        wall = 0.0 if name == "lognormal" else -np.inf
        neuron = Neuron(ACTIVATIONS[name], float(axis[0] + mean * reach), float(deviation * reach), (), wall)
        layer = Layer([1.0], [neuron])
        layers.append(layer if support == layer.support else Truncated(layer, *support))
    return layers


def choose_layers(
    options: Sequence[Array], gains: Sequence[Array], smooth: Array, counts: Array
) -> list[int]:
    """For each feature, the option under which fixed clusters of rows are likeliest.

    `options[j]` stacks the scores and blur of each option, and `gains[j]` is what it adds to the
    log-likelihood otherwise. `smooth` marks the scores that are seen, and `counts` is each cluster's
    weight on each row. A straight line pays only if all its features keep it, so the descent starts from
    each kind of layer in turn.
    """
    widths = np.array([len(option) for option in options])
    first, (scores, blur) = np.cumsum(widths) - widths, np.concatenate(options).swapaxes(0, 1)[:2]
    smooth, scatters, seen = smooth.repeat(widths, axis=0), [], []
    for count in counts:
        seen.append(smooth @ count + 1e-100)
        centred = (scores - (scores @ count / seen[-1])[:, None]) * smooth
        scatters.append((centred * count) @ centred.T + np.diag(blur @ count))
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
