"""`Intervals`: the form that all one-feature data takes, and `summarize`, which puts samples in it."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy as np

from .._distribution import check_state, stamp_state
from .._typing import Array
from .compression import compress, compress_values
from .inputs import as_vector, censored_ends, read_vector, read_weights, refuse_non_numbers
from .rows import Rows, merge

BLOCK = 2**20  # Rows read at a time. Up to here, the result does not depend on their order at all.
MAX_MAGNITUDE = 1e290  # Leaves room for differences and for the tails of a fit.

_THREADS = 2  # Sorting frees the interpreter. Each thread holds a block, so more would cost memory.
_MERGED_AT_ONCE = 16  # Cheaper, and loses less, than merging one by one.
_NOMINAL_SIZE = 1e4  # The sample size of a histogram that gives shares, not counts.
_WEIGHT_RANGE = (1e-150, 1e150)  # Squares of weights have to be floats too.


class Intervals:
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
        ends = np.abs(np.concatenate(rows[:2]))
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

    def __getstate__(self) -> dict[str, Any]:
        return stamp_state({**self._rows._asdict(), "whole": self._whole})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = check_state(state)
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


def _summarize_block(x: Any, weights: Any = None, censored: Array | None = None) -> Intervals:
    x = as_vector(x, "X")
    if not len(x):
        return Intervals._of(Rows(x, x, x, x), True)
    if censored is None and (weights is None or np.all(weights == 1)):
        x = np.sort(x)
        read_vector(x[[0, -1]], "X")  # Sorting puts anything that is not finite at the ends.
        return Intervals._of(compress_values(x), True)
    x = read_vector(x, "X")
    lower, upper = (x, x) if censored is None else censored_ends(x, censored)
    rows, whole = _weighted(lower, upper, read_weights(weights, len(x), allow_empty=True))
    return Intervals._of(compress(rows, whole), whole)


def _summarize_blocks(x: Any, weights: Any = None, censored: Array | None = None) -> Intervals:
    """Read a few blocks at a time, so that extra memory does not grow with the rows."""

    def block(start: int) -> Intervals:
        return _summarize_block(
            *(c if c is None else c[start : start + BLOCK] for c in (x, weights, censored))
        )

    if len(x) <= BLOCK:
        return block(0)
    starts = range(0, len(x), BLOCK)
    parts: list[Intervals] = []
    with ThreadPoolExecutor(_THREADS) as pool:
        for first in range(0, len(starts), _MERGED_AT_ONCE):
            parts = [combine([*parts, *pool.map(block, starts[first : first + _MERGED_AT_ONCE])])]
    return parts[0]


def summarize(x: Any, sample_weight: Any = None) -> Intervals:
    """Reduce one feature to a small summary that can be merged, and fitted in place of the rows.

    The summary keeps the tails, the ties and the point masses. Extra memory does not grow with the rows.

    Parameters
    ----------
    x : array-like, memmap, or Dask array or Series, of shape (n,) or (n, 1)
        The values. Dask collections are reduced on the workers, and only summaries move.
    sample_weight : array-like of shape (n,), optional
        Whole numbers are counts; other weights are relative.

    Returns
    -------
    Intervals
    """
    refuse_non_numbers(x, "x")
    if hasattr(x, "__dask_graph__"):
        return _refuse_empty(_summarize_dask(x, sample_weight))
    if np.ndim(x) == 0:
        raise ValueError(f"x must be an array of values; got {x!r}.")
    return summarize_columns(x, sample_weight, None)


def summarize_columns(x: Any, weights: Any, censored: Array | None) -> Intervals:
    """`summarize` for columns that are in memory or mapped."""
    if weights is not None and not isinstance(weights, np.memmap):
        weights = read_weights(weights, len(x))
    if weights is not None and len(weights) != len(x):
        raise ValueError(f"sample_weight has {len(weights)} values for {len(x)} rows. Give one per row.")
    return _refuse_empty(_summarize_blocks(x, weights, censored))


def _refuse_empty(summary: Intervals) -> Intervals:
    if not len(summary):
        raise ValueError("There is nothing to summarize: there are no rows, or all of sample_weight is zero.")
    return summary


def _summarize_dask(x: Any, weights: Any) -> Intervals:
    import dask
    import dask.array as da

    if hasattr(x, "chunks"):
        if x.ndim > 1 and x.shape[1:] != (1,):
            raise ValueError(f"x must be 1-D or a single column; got shape {x.shape}.")
        x = x.reshape(-1) if x.ndim > 1 else x
    if weights is not None and (hasattr(x, "chunks") or not hasattr(weights, "partitions")):
        x = x if hasattr(x, "chunks") else x.to_dask_array(lengths=True).reshape(-1)
        weights = da.asarray(weights)
        if weights.shape != x.shape and not np.isnan(x.shape[0]):
            raise ValueError(f"sample_weight has shape {weights.shape} for {x.shape[0]} rows.")
        weights = weights.rechunk(x.chunks)
    columns = [column.to_delayed() for column in (x, weights) if column is not None]
    if len(columns[0]) != len(columns[-1]):
        raise ValueError("x and sample_weight have different partitions. Take both from one collection.")
    parts = [dask.delayed(_summarize_blocks)(*block) for block in zip(*columns, strict=True)]
    while len(parts) > 1:
        parts = [
            dask.delayed(combine)(parts[i : i + _MERGED_AT_ONCE])
            for i in range(0, len(parts), _MERGED_AT_ONCE)
        ]
    return parts[0].compute()
