"""Starts for a network whose neurons are all given: each takes a slice of the data's quantiles."""

from itertools import islice, permutations

import numpy as np

from .._losses.catalogue import LOC, WEIGHT
from .._typing import Array
from .moves import MATCHED, Moves
from .race import Candidate

_MAX_ORDERS = 24  # All orders of four different neurons.


def sliced(moves: Moves, kinds: Array, overlap: float = 0.0) -> Array:
    """Rows of the given kinds, side by side. One that cannot reach its slice takes what it can reach."""
    size, evidence = len(kinds), moves.evidence
    slices = (1 - overlap) * (np.arange(size)[:, None] + 1.3 * (MATCHED - 0.5) + 0.5) / size + overlap * MATCHED
    spare = np.array([0.5 + MATCHED / 2, 0.9 + MATCHED / 10, MATCHED / 2, MATCHED / 10])
    present, which = np.unique(kinds, return_inverse=True)
    options = moves.place(present, evidence.quantiles(np.vstack([slices, spare])))
    rows = options[which, np.arange(size)]
    for column in range(size, options.shape[1]):
        lost = np.isnan(rows[:, LOC])
        rows[lost] = options[which[lost], column]
        rows[lost, WEIGHT] = -1.0
    return rows[~np.isnan(rows[:, LOC])]


def spread_out(moves: Moves, kinds: Array) -> list[Candidate]:
    """Starts with the neurons in several orders, and with all of them over most of the data."""
    orders = dict.fromkeys(islice(permutations(kinds.tolist()), _MAX_ORDERS if len(kinds) <= 6 else 1))
    starts = [sliced(moves, np.array(order)) for order in orders]
    starts += [sliced(moves, kinds, overlap) for overlap in (0.5, 0.9)]
    return [Candidate((rows,)) for rows in starts if len(rows)]
