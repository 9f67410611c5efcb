"""Depth: a further layer, applied to the normal quantile of a network's output."""

import numpy as np
from scipy import special

from .._activations import ACTIVATIONS
from .._typing import Array
from .network import LOG_HALF, Component, Masses, Network, reweigh
from .text import count_names

_NORMAL = ACTIVATIONS["normal"]
_FAR_Z = 1e5  # Past this, two logs of size z^2 / 2 cancel to fewer digits than a difference of z keeps.
_RELATIVE_STEP = 1e-8  # The root of the float precision, as suits a one-sided difference.


def probit(network: Network, x: Array) -> Array:
    """The normal quantile of the CDF at x, precise in both tails."""
    log_tail = network.tail(x, log=True)
    upper = log_tail > LOG_HALF
    log_tail[upper] = network.tail(x[upper], upper=True, log=True)
    z = special.ndtri_exp(log_tail)
    return np.where(upper, -z, z)


def from_probit(network: Network, z: Array) -> Array:
    """The inverse of `probit`."""
    x = np.empty(len(z))
    upper = z > 0
    log_tail = special.log_ndtr(-np.abs(z))
    x[~upper] = network.log_quantile(log_tail[~upper])
    x[upper] = network.log_quantile(log_tail[upper], upper=True)
    return x


class Stack(Network):
    """``outer(ndtri(inner(x)))``. The point masses of `inner` become the jumps of that CDF."""

    kind = "stack"

    def __init__(self, inner: Network, outer: Network) -> None:
        self.inner, self.outer = inner, outer
        values, _, width = inner.masses
        if len(values):
            with np.errstate(all="ignore"):
                before, after = probit(inner, np.nextafter(values, -np.inf)), probit(inner, values)
                self.masses = Masses(values, np.exp(outer.log_mass(before, after)), width)

    @property
    def support(self) -> tuple[float, float]:
        return self.inner.support

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        return self.outer.tail(probit(self.inner, x), upper, log)

    def logpdf(self, x: Array) -> Array:
        result = self._chain_rule(x)
        for wall, inward in zip(self.support, (1, -1), strict=True):
            if np.isfinite(wall) and (on_wall := x == wall).any():
                # The rule gives inf - inf here, so the trend beside the wall decides.
                step = inward * max(abs(np.spacing(wall)), 1e-307)
                nearer, near = self._chain_rule(wall + step * np.array([1.0, 16.0]))
                level = nearer == near or abs(nearer - near) < 1e-6
                result[on_wall] = nearer if level else np.copysign(np.inf, nearer - near)
        rows, index = self.masses.find(x)
        result[rows] = np.log(self.masses.probabilities[index]) - np.log(self.masses.width)
        return result

    def _chain_rule(self, x: Array) -> Array:
        z = probit(self.inner, x)
        log_slope = self.inner.logpdf(x) - _NORMAL.logpdf(z)
        if (far := np.isfinite(z) & (np.abs(z) > _FAR_Z)).any():
            beside = x[far] + np.abs(x[far]) * _RELATIVE_STEP
            log_slope[far] = np.log((probit(self.inner, beside) - z[far]) / (beside - x[far]))
        result = log_slope + self.outer.logpdf(z)
        return np.where(np.isnan(result) | (far & (result == np.inf)), -np.inf, result)

    def quantile(self, p: Array, upper: bool = False) -> Array:
        return self.snap(from_probit(self.inner, self.outer.quantile(p, upper)), p, upper)

    def walls(self) -> list[float]:
        return self.inner.walls()

    def landmarks(self) -> Array:
        return np.append(self.inner.landmarks(), from_probit(self.inner, self.outer.landmarks()))

    def components(self) -> list[Component]:
        return reweigh(self.inner.components(), max(1 - self.masses.probabilities.sum(), 0.0))

    def notes(self) -> list[str]:
        names = count_names(c.name for c in self.outer.components())
        return [*self.inner.notes(), f"reshaped by a further layer ({names})"]
