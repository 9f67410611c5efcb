"""`Intervals`: the form that all one-feature data takes."""

from typing import Any, Literal

import numpy as np

from .._distribution import Saved, State
from .._typing import Array
from .._validation.arrays import read_vector, read_weights
from .compression import compress
from .rows import Rows, merge

MAX_MAGNITUDE = 1e290  # Leaves room for differences and for the tails of a fit.

_NOMINAL_SIZE = 1e4  # The sample size of a histogram that gives shares, not counts.
_WEIGHT_RANGE = (1e-150, 1e150)  # Squares of weights have to be floats too.


class Intervals(Saved):
    """Counts of values known to lie in intervals ``(lower, upper]``.

    ``fit`` and ``score`` of `MixtureCDFRegressor` take one in place of X. Any two merge with ``+``, and
    many with ``sum``; past 8,192 distinct rows, the result is coarsened so that it stays bounded.

    Parameters
    ----------
    lower, upper : array-like of shape (n,)
        The ends, which may be infinite. Equal ends give an exact value.
    counts : array-like of shape (n,), optional
        How many values each interval holds; one by default. If any is not a whole number, they are
        relative weights.
    """

    _rows: Rows
    _whole: bool

    def __init__(self, lower: Any, upper: Any, counts: Any = None) -> None:
        lower = read_vector(lower, "lower", finite=False)
        upper = read_vector(upper, "upper", len(lower), finite=False)
        if not len(lower):
            raise ValueError("Intervals needs at least one row; lower and upper are empty.")
        wrong = np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))
        if len(wrong):
            raise ValueError(
                f"Row {wrong[0]} is the empty interval ({lower[wrong[0]]:g}, {upper[wrong[0]]:g}]. Each "
                "lower must be at most its upper, and an exact value must be finite."
            )
        self._set(*_weighted(lower, upper, read_weights(counts, len(lower), "counts")))

    def _set(self, rows: Rows, whole: bool) -> "Intervals":
        ends = np.abs(np.concatenate(rows.ends))
        if ((ends > MAX_MAGNITUDE) & (ends < np.inf)).any():
            raise ValueError(f"Values beyond {MAX_MAGNITUDE:g} in size are not supported. Rescale the data.")
        self._rows, self._whole = Rows(*(np.array(column) for column in rows)), whole
        for column in self._rows:
            column.flags.writeable = False
        return self

    @classmethod
    def _of(cls, rows: Rows, whole: bool) -> "Intervals":
        return cls.__new__(cls)._set(rows, whole)

    @classmethod
    def from_histogram(
        cls, counts: Any, edges: Any, *, cumulative: bool = False, closed: Literal["left", "right"] = "left"
    ) -> "Intervals":
        """The intervals of a histogram, in the order that `numpy.histogram` returns its results.

        Parameters
        ----------
        counts : array-like of shape (n,)
            The count in each bin. Shares, not whole numbers, are taken to come from 10,000 values.
            Heights whose area is one, as from ``density=True``, are turned into shares.
        edges : array-like of shape (n + 1,)
            Increasing. The outer ones may be infinite.
        cumulative : bool
            Whether each count includes all bins before it.
        closed : {"left", "right"}
            The edge that belongs to a bin. As in NumPy, the outermost bin has both of its edges.
        """
        edges = read_vector(edges, "edges", finite=False)
        counts = read_weights(counts, np.size(counts), "counts")
        if len(edges) != len(counts) + 1:
            raise ValueError(f"{len(counts)} counts need {len(counts) + 1} edges; got {len(edges)}.")
        if not (edges[1:] > edges[:-1]).all():
            raise ValueError("edges must be strictly increasing.")
        if closed not in ("left", "right"):
            raise ValueError(f"closed must be 'left' or 'right'; got {closed!r}.")
        if cumulative:
            counts = np.diff(counts, prepend=0.0)
            if (counts < 0).any():
                raise ValueError("Cumulative counts must never fall. For plain counts, drop cumulative=True.")
        elif (counts != np.rint(counts)).any() and np.isfinite(edges).all():
            areas = counts * np.diff(edges)
            counts = areas if abs(areas.sum() - 1) < 1e-6 < abs(counts.sum() - 1) else counts
        if closed == "left":
            # The float just below an edge; not at zero, which stays a possible wall.
            inner = edges[1:-1]
            edges = np.r_[edges[0], np.where(inner == 0, 0.0, np.nextafter(inner, -np.inf)), edges[-1]]
        rows, whole = _weighted(edges[:-1], edges[1:], counts)
        return cls._of(
            rows._replace(squares=rows.counts * (1 if whole else counts.sum() / _NOMINAL_SIZE)), whole
        )

    @property
    def lower(self) -> Array:
        """The lower ends, in order. Equal rows are merged, and empty ones dropped."""
        return self._rows.lower

    @property
    def upper(self) -> Array:
        """The upper ends."""
        return self._rows.upper

    @property
    def counts(self) -> Array:
        """The count, or the total weight, of each interval."""
        return self._rows.counts

    def __len__(self) -> int:
        return len(self.counts)

    def __add__(self, other: Any) -> "Intervals":
        if isinstance(other, int) and other == 0:  # Where `sum` starts.
            return self
        return combine([self, other]) if isinstance(other, Intervals) else NotImplemented

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"<Intervals: {len(self)} rows, total count {self.counts.sum():g}>"

    def _state(self) -> State:
        return {**self._rows._asdict(), "whole": self._whole}

    def _restore(self, state: State) -> None:
        self._set(Rows(*(state[name] for name in Rows._fields)), state["whole"])


def _weighted(lower: Array, upper: Array, weights: Array) -> tuple[Rows, bool]:
    heaviest = weights.max()
    if heaviest and not _WEIGHT_RANGE[0] / 1e-50 < heaviest < _WEIGHT_RANGE[1]:
        raise ValueError(f"The largest weight is {heaviest:g}, outside 1e-100 to 1e150. Rescale the weights.")
    weights = np.where(weights < _WEIGHT_RANGE[0], 0.0, weights)
    whole = bool((weights == np.rint(weights)).all())
    # A whole count stands for that many rows of weight one.
    return merge(Rows(lower, upper, weights, weights if whole else weights**2)), whole


def combine(parts: list[Intervals]) -> Intervals:
    """The bounded sum of summaries."""
    whole = all(part._whole for part in parts)
    return Intervals._of(compress(merge(*(part._rows for part in parts)), whole), whole)
