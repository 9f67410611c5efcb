"""Placing a result of `confidence_band` on a plot."""

import numpy as np
from sklearn.utils import Bunch

from .._diagnostics.bands import QUANTILE_METHODS
from .._distribution import Distribution
from .._validation.codecs import Codec
from .scenes import Band

_TAILS = ("cdf", "sf", *QUANTILE_METHODS)
_SUITED = {"pdf": ("pdf", "pmf"), "cdf": _TAILS, "sf": _TAILS, "hazard": ("hazard",), "qq": QUANTILE_METHODS}


def check_band(band: Bunch, kind: str) -> None:
    if not all(hasattr(band, name) for name in ("at", "low", "high", "estimate", "method", "level")):
        raise TypeError(f"band must be a result of confidence_band; got {type(band).__name__}.")
    if band.method not in _SUITED.get(kind, ()):
        suited = " or ".join(f"a band of method={method!r}" for method in _SUITED.get(kind, ())) or "no band"
        raise ValueError(f"kind={kind!r} draws {suited}; got one of method={band.method!r}.")


def place_band(band: Bunch, kind: str, distribution: Distribution, codec: Codec) -> Band:
    """The limits in the coordinates of the plot."""
    of_points, of_limits = (Codec(), codec) if band.method in QUANTILE_METHODS else (codec, Codec())
    at = np.atleast_1d(of_points.encode(band.at))
    order = np.argsort(at)
    at = at[order]
    low, high, estimate = (
        np.atleast_1d(of_limits.encode(band[k]))[order] for k in ("low", "high", "estimate")
    )
    label = f"{100 * band.level:g}% band"
    if kind == "qq":
        return Band(estimate, low, high, label)
    if band.method in QUANTILE_METHODS:
        same_tail = (kind == "cdf") == (band.method == "ppf")
        return Band(at if same_tail else 1 - at, low, high, label, horizontal=True)
    if kind in ("cdf", "sf"):
        return Band(at, low, high, label) if band.method == kind else Band(at, 1 - high, 1 - low, label)
    if distribution.discrete:  # Its plot shows probabilities, and only on its values.
        shown = distribution.pmf(at) > 0
        width = np.exp(distribution.network.log_width) if band.method == "pdf" else 1.0
        return Band(at[shown], width * low[shown], width * high[shown], label)
    if band.method == "pmf":
        raise ValueError("This distribution is not discrete, so kind='pdf' draws a band of method='pdf'.")
    smooth = ~np.isin(at, distribution.network.masses.values)
    return Band(at[smooth], low[smooth], high[smooth], label)
