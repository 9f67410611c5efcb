"""A discrete distribution: a network read at the edges of cells, P(k) = F(k + 1/2) - F(k - 1/2)."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from .._typing import Array, Random
from .batches import Evaluator
from .grid import Grid
from .masses import WithMasses
from .network import Component, Network, State
from .truncated import Truncated

_SUMMED_CELLS = 2**13  # An expectation sums this many cells. Beyond them, one step no longer shows.
_NEGLIGIBLE = 1e-40  # A tail that falls to this within those cells is no power, and adds nothing.
_SHARED_ROWS = 256  # From this many rows on, it pays to work out each common cell once.
# A level is lowered by the error of a lookup table, so that ppf(cdf(k)) is k in a batch of any size.
_RELATIVE_SLACK, _ABSOLUTE_SLACK = 1e-9, 1e-10


def _per_cell(function: Callable[[Array], Array], k: Array) -> Array:
    """`function` of the cells k. Most rows of a large batch share a few cells, which are worked out once."""
    if len(k) < _SHARED_ROWS:
        return function(k)
    some = np.sort(k[:: len(k) // _SHARED_ROWS])
    first, last = some[0], some[-1]
    if not last - first < len(k) / 2:
        first, last = some[len(some) // 8], some[-len(some) // 8]
    if not last - first < len(k) / 2:
        return function(k)
    place = k - first
    result = function(first + np.arange(last - first + 1)).take(place.astype(np.intp), mode="clip")
    others = np.flatnonzero(~((place >= 0) & (k <= last)))
    if len(others):
        result[others] = function(k[others])
    return result


class Discrete(Network):
    """The values of `inner`, rounded to a `grid`.

    The density on a value is its probability over the step. Between two values it is the straight line
    through those, so it is continuous and integrates to one.
    """

    kind = "discrete"
    discrete = True
    draws_directly = True

    def __init__(self, inner: Network, grid: Grid) -> None:
        self.inner = inner
        self.grid = grid
        self.masses = inner.masses
        self._evaluate_inner = Evaluator(inner)

    @cached_property
    def _outer_cells(self) -> Array:
        """The k of the first and of the last cell with mass. A wall on an edge opens no further cell."""
        low, high = self.grid.position(np.array(self.inner.support))
        return np.maximum([np.floor(low + 0.5 + 1e-6), np.ceil(high - 0.5 - 1e-6)], self.grid.first)

    def _values(self, k: Array) -> Array:
        return self.grid.recorded(k, self.masses.values)

    @property
    def support(self) -> tuple[float, float]:
        low, high = self._values(self._outer_cells).tolist()
        return low, high

    @property
    def log_width(self) -> float:
        return float(np.log(self.grid.step))

    def tail(self, x: Array, upper: bool = False, log: bool = False) -> Array:
        method = "log" * log + ("sf" if upper else "cdf")
        return _per_cell(lambda k: self._evaluate_inner(method, self.grid.edge(k)), self.grid.floor(x))

    def _log_cells(self, k: Array) -> Array:
        return _per_cell(lambda k: self.inner.log_mass(self.grid.edge(k - 1), self.grid.edge(k)), k)

    def log_pmf(self, x: Array) -> Array:
        return np.where(self.grid.holds(x), self._log_cells(self.grid.nearest(x)), -np.inf)

    def logpdf(self, x: Array) -> Array:
        position = self.grid.position(x)
        k = np.rint(position)
        result = self._log_cells(k)
        offset = position - k
        between = np.flatnonzero(np.abs(offset) > self.grid.tolerance)
        if len(between):
            share = np.abs(offset[between])
            other = self._log_cells(k[between] + np.sign(offset[between]))
            result[between] = np.logaddexp(np.log1p(-share) + result[between], np.log(share) + other)
        return result - self.log_width

    def log_mass(self, low: Array | float, high: Array | float) -> Array:
        return self.inner.log_mass(*(self.grid.edge(self.grid.floor(np.asarray(x))) for x in (low, high)))

    def before(self, x: float) -> float:
        return float(x - self.grid.step / 2 if self.grid.holds(np.array(x)) else x)

    def quantile(self, p: Array, upper: bool = False) -> Array:
        slack = np.minimum(_RELATIVE_SLACK * np.minimum(p, 1 - p), _ABSOLUTE_SLACK) + 2 * np.spacing(p)
        x = (
            self._evaluate_inner("isf", np.minimum(p + slack, 1))
            if upper
            else self._evaluate_inner("ppf", np.maximum(p - slack, 0))
        )
        return self._values(np.ceil(self.grid.position(x) - 0.5).clip(*self._outer_cells))

    def draw(self, size: int, rng: Random) -> Array:
        k = np.rint(self.grid.position(self._evaluate_inner.draw(size, rng)))
        return self._values(k.clip(*self._outer_cells))

    def split(self) -> list[tuple[float, Network]]:
        """The cells of the bulk as point masses, and the unrounded tails beyond them."""
        return self._parts

    @cached_property
    def _parts(self) -> list[tuple[float, Network]]:
        low, middle = self.grid.nearest(self.quantile(np.array([_NEGLIGIBLE, 0.5])))
        (high,) = self.grid.nearest(self.quantile(np.array([_NEGLIGIBLE]), upper=True))
        start = max(low, middle - _SUMMED_CELLS // 2)
        k = start + np.arange(min(high - start + 1, _SUMMED_CELLS))
        cells = np.exp(self._log_cells(k))
        held = cells > 0
        bulk = WithMasses(None, self._values(k[held]), cells[held] / cells.sum(), self.grid.step)
        parts: list[tuple[float, Network]] = [(np.log(cells.sum()), bulk)]
        before, after = self.grid.edge(np.array([k[0] - 1, k[-1]]))
        for ends, is_left_out in (((-np.inf, before), low < k[0]), ((after, np.inf), high > k[-1])):
            log_mass = self.inner.log_mass(*ends)[0]
            if is_left_out and log_mass > -np.inf:
                parts += [(log_mass + w, part) for w, part in Truncated(self.inner, *ends).split()]
        return [(w, part) for w, part in parts if w > np.log(_NEGLIGIBLE)]

    def landmarks(self) -> Array:
        return self.grid.round(self.inner.landmarks())

    def components(self) -> list[Component]:
        return self.inner.components()

    def notes(self) -> list[str]:
        return [*self.inner.notes(), f"discrete, in steps of {self.grid.step:.10g}"]

    def state(self) -> State:
        return {"inner": self.inner, **self.grid._asdict()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["inner"], Grid(*(float(state[name]) for name in Grid._fields)))
