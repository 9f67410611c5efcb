"""`summarize`: many samples of one feature, read into `Intervals` of bounded size."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import cast

import joblib
import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from .._typing import Array
from .._validation.arrays import as_vector, censored_ends, read_vector, read_weights, refuse_non_numbers
from .compression import compress, compress_values
from .intervals import Intervals, _weighted, combine
from .partitions import check_lengths, is_dask, partitions
from .rows import Rows

BLOCK = 2**20  # Rows read at a time. Up to here, the result does not depend on their order at all.
_THREADS = 2  # Sorting frees the interpreter. Each thread holds a block, so more would cost memory.
_MERGED_AT_ONCE = 16  # Cheaper, and loses less, than merging one by one.


_thread_pools = cache(ThreadpoolController)  # Finding the loaded libraries takes milliseconds.


def _count_threads() -> int:
    """As many threads as threadpoolctl's limits and joblib's nesting allow, up to `_THREADS`."""
    with joblib.parallel_config(require="sharedmem"):
        allowed = joblib.effective_n_jobs(_THREADS)
    return int(min([allowed, *(pool["num_threads"] for pool in _thread_pools().info())]))


def _summarize_block(x: Array, weights: Array | None = None, censored: Array | None = None) -> Intervals:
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


def _summarize_blocks(x: Array, weights: Array | None = None, censored: Array | None = None) -> Intervals:
    """Read a few blocks at a time, so that extra memory does not grow with the rows."""
    check_lengths(x, weights)

    def block(start: int) -> Intervals:
        rows = slice(start, start + BLOCK)
        return _summarize_block(x[rows], *(c if c is None else c[rows] for c in (weights, censored)))

    if len(x) <= BLOCK:
        return block(0)
    starts = range(0, len(x), BLOCK)
    parts: list[Intervals] = []
    with ThreadPoolExecutor(_count_threads()) as pool:
        for first in range(0, len(starts), _MERGED_AT_ONCE):
            parts = [combine([*parts, *pool.map(block, starts[first : first + _MERGED_AT_ONCE])])]
    return parts[0]


def summarize(x: ArrayLike, sample_weight: ArrayLike | None = None) -> Intervals:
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
        At most about 8,000 rows. Summaries merge with ``+`` or ``sum``.

    See Also
    --------
    MixtureCDFRegressor.partial_fit : Add a batch to a summary, and refit.

    Examples
    --------
    >>> from sklearn_pdfgen import summarize
    >>> summarize([1.5, 2.0, 2.0]) + summarize([2.0, 7.0])
    <Intervals: 3 rows, total count 5>
    """
    refuse_non_numbers(x, "x")
    if is_dask(x):
        return _refuse_empty(_summarize_dask(x, sample_weight))
    if np.ndim(x) == 0:
        raise ValueError(f"x must be an array of values; got {x!r}.")
    return summarize_columns(cast(Array, x), sample_weight, None)


def summarize_columns(x: Array, weights: ArrayLike | None, censored: Array | None) -> Intervals:
    """`summarize` for columns that are in memory or mapped."""
    if weights is not None and not isinstance(weights, np.memmap):
        weights = read_weights(weights, len(x))
    return _refuse_empty(_summarize_blocks(x, weights, censored))


def _refuse_empty(summary: Intervals) -> Intervals:
    if not len(summary):
        raise ValueError("There is nothing to summarize: there are no rows, or all of sample_weight is zero.")
    return summary


def _summarize_dask(x: ArrayLike, weights: ArrayLike | None) -> Intervals:
    import dask

    parts = [dask.delayed(_summarize_blocks)(*columns) for columns in partitions(x, weights)]
    while len(parts) > 1:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [dask.delayed(combine)(parts[start : start + _MERGED_AT_ONCE]) for start in starts]
    return parts[0].compute()
