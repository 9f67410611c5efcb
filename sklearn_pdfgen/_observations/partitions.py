"""Pairing the partitions of a Dask collection with those of its weights."""

from collections.abc import Sized
from typing import Any, TypeAlias

import numpy as np

from .._validation.arrays import read_weights

DaskCollection: TypeAlias = Any  # An array, a Series or a delayed value. Dask is optional, and has no types.


def partitions(x: DaskCollection, weights: DaskCollection) -> list[tuple[DaskCollection, ...]]:
    """The values of each partition, with their weights if there are any."""
    import dask.array as da

    x = _dask_column(x, "x")
    if weights is None:
        return [(part,) for part in x.to_delayed()]
    weights = _dask_column(weights, "sample_weight") if is_dask(weights) else weights
    if _is_series(x) and _is_series(weights):
        return _pair_series(x, weights)
    x = x.to_dask_array() if _is_series(x) else x
    if is_dask(weights):
        weights = weights.to_dask_array() if _is_series(weights) else weights
    else:
        x = _with_known_lengths(x)
        weights = da.asarray(read_weights(weights, len(x)))
    if _shuffles(x) != _shuffles(weights):
        raise ValueError(
            "x and sample_weight have been shuffled apart, as by a merge, so their rows no longer match. "
            "Pass both as Series of one Dask DataFrame."
        )
    if not np.array_equal(x.chunks, weights.chunks, equal_nan=True):
        x, weights = _with_known_lengths(x), _with_known_lengths(weights)
        check_lengths(x, weights)
        weights = weights.rechunk(x.chunks)
    return list(zip(x.to_delayed(), weights.to_delayed(), strict=True))


def _pair_series(x: DaskCollection, weights: DaskCollection) -> list[tuple[DaskCollection, ...]]:
    """Through one frame. Computed apart, each would get its own shuffle, with the rows in another order."""
    if x.npartitions != weights.npartitions:
        raise ValueError("x and sample_weight have different partitions. Take both from one collection.")
    meta = {"x": x.dtype, "weight": weights.dtype}
    frame = x.map_partitions(_side_by_side, weights, meta=meta, align_dataframes=False)
    return [(part["x"], part["weight"]) for part in frame.to_delayed()]


def _side_by_side(x: DaskCollection, weights: DaskCollection) -> DaskCollection:
    check_lengths(x, weights)
    return x.to_frame("x").assign(weight=weights.array)


def _shuffles(array: DaskCollection) -> set[object]:
    """The shuffles that leave the order of rows to chance. Each has a barrier among its tasks."""
    return {key for key in array.__dask_graph__() if "barrier" in str(key)}


def is_dask(values: object) -> bool:
    return hasattr(values, "__dask_graph__")


def _is_series(values: object) -> bool:
    return hasattr(values, "map_partitions")


def _dask_column(values: DaskCollection, name: str) -> DaskCollection:
    """A 1-D array or a Series. Slicing, unlike reshaping, needs no lengths."""
    if values.ndim == 1:
        return values
    if values.shape[1:] != (1,):
        raise ValueError(f"{name} must be 1-D or a single column; its rows have shape {values.shape[1:]}.")
    return values.iloc[:, 0] if _is_series(values) else values[:, 0]


def _with_known_lengths(array: DaskCollection) -> DaskCollection:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def check_lengths(x: Sized, weights: Sized | None) -> None:
    if weights is not None and len(weights) != len(x):
        raise ValueError(f"sample_weight has {len(weights)} values for {len(x)} rows. Give one per row.")
