"""Merging equal rows."""

import numpy as np

from .._typing import Array


def run_starts(ordered: Array) -> Array:
    """Where each run of equal values, or of equal rows of a 2-D array, begins."""
    differs = ordered[1:] != ordered[:-1]
    if differs.ndim > 1:
        differs = differs.any(axis=1)
    return np.flatnonzero(np.append(len(ordered) > 0, differs))


def merge_equal_rows(X: Array, *amounts: Array) -> tuple[Array, ...]:
    """The distinct rows of X in lexical order, and the sum of each amount over their copies.

    Copies are added in the order of the first amount, so the sums round alike for any order of the input.
    """
    order = np.argsort(X[:, 0])
    first = X[order, 0]
    if (first[1:] == first[:-1]).any():
        order = np.lexsort((amounts[0], *X.T[::-1]))
    X = X[order]
    starts = run_starts(X)
    return X[starts], *(np.add.reduceat(amount[order], starts) for amount in amounts)
