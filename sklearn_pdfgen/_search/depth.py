"""Adding layers. Each new one starts near the identity, and then all layers are solved together."""

import numpy as np
from scipy import special

from .._losses.catalogue import Catalogue, kinds_of
from .._typing import Array
from .moves import Moves
from .placing import MATCHED
from .race import RANKING_TOL, Candidate, solve

_AUTO_WIDTH = 3  # Neurons in a further layer where the user gave no number.
_MAX_WIDTH = 16
# How far a new layer's neurons start from a standard normal: from the identity to sharp steps.
_SEPARATIONS = (0.05, 0.5, 0.8, 0.95)
_ITERATIONS = 60


def _new_layer(catalogue: Catalogue, size: int, separation: float, shift: float) -> Array:
    """Neurons whose mixture has about the mean and variance of a standard normal."""
    centres = special.ndtri((np.arange(size) + 0.5) / size)
    separation *= size > 1
    centres = centres * separation / (centres.std() or 1.0) + shift
    quantiles = centres[:, None] + np.sqrt(1 - separation**2) * special.ndtri(MATCHED)
    kinds = np.arange(size) % len(catalogue.kinds)
    order = np.argsort(kinds, kind="stable")
    return catalogue.place(kinds[order], quantiles[order], np.zeros((size, 2)), np.ones((size, 2)))


def deepen(moves: Moves, best: Candidate) -> Candidate:
    task, request = moves.task, moves.request
    size = min(request.size or _AUTO_WIDTH, _MAX_WIDTH)
    # The best single layer has spent its neurons on features that a further layer could make from fewer.
    broad = (moves.placer.sliced(kinds_of(best.rows), overlap) for overlap in (0.0, 0.5, 0.9))
    parents = [best, *(Candidate((rows,)) for rows in broad if len(rows) == len(best.rows))]
    for catalogue in task.catalogues[1:]:
        layers = [_new_layer(catalogue, size, s, shift) for s in _SEPARATIONS for shift in (0.0, -0.3, 0.3)[: 1 + 2 * (s > 0.6)]]
        starts = [Candidate((*parent.layers, rows)) for parent in parents for rows in layers]
        early = solve(task, starts, _ITERATIONS // 3, RANKING_TOL, request.max_iter)
        parents = solve(task, early[:6], _ITERATIONS, RANKING_TOL, request.max_iter)[:2]
    return parents[0]
