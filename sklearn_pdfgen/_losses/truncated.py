"""The likelihood of rows that could be seen only inside windows.

With n_i rows in cell i and m_j rows that had window j, the loss is

    -sum(n_i log p_i) + sum(m_j log P_j).

A row's score is s_i - t_j, the gradient of log p_i less that of log P_j, and the curvature is the sum of the
outer products of those scores. That needs the number of rows N_ij that had both. The model implies the table
that has these margins and is otherwise independent, which iterative proportional fitting finds (Deming and
Stephan, 1940). With t'_i the mean score of the windows of cell i, the sum then splits into two squares,

    sum(n_i (s_i - t'_i)(s_i - t'_i)') + T' (diag(m) - N' diag(1 / n) N) T.
"""

import numpy as np
from scipy import linalg

from .._observations.evidence import Evidence
from .._typing import Array
from .losses import FLOOR

# A window with less probability has lost its digits. Its floor is far above a cell's, so that no network can
# gain by leaving both empty.
_WINDOW_FLOOR = 1e-9
_SCALINGS = 200


class TruncatedLikelihood:
    def __init__(self, evidence: Evidence) -> None:
        assert evidence.windows is not None
        self.windows = evidence.windows
        self.size = len(evidence.values) - len(self.windows)  # The number of cells with rows
        self.counts = evidence.values[: self.size]
        table = self._pair(evidence)
        self._window_shares = table / self.counts[:, None]
        # Where the table misses the margin of the windows, the rest of their gradient goes with this square.
        missed = self.windows - table.sum(axis=0)
        square = (
            np.diag(table.sum(axis=0) + np.abs(missed) + 1e-9 * self.windows) - table.T @ self._window_shares
        )
        self._root = np.linalg.cholesky(square)
        self._residuals = np.append(
            -np.sqrt(self.counts), linalg.solve_triangular(self._root, missed, lower=True)
        )

    def _pair(self, evidence: Evidence) -> Array:
        lower, low = np.split(evidence.lower, [self.size])
        upper, high = np.split(evidence.upper, [self.size])
        # A cell that straddles a limit is paired with that window only where it must be.
        inside = (low <= lower[:, None]) & (upper[:, None] <= high)
        possible = inside + 1e-6 * ((low < upper[:, None]) & (lower[:, None] < high)) + 1e-12
        by_cell = np.ones(self.size)
        for _ in range(_SCALINGS if len(self.windows) > 1 else 1):
            by_window = self.windows / (by_cell @ possible)
            by_cell = self.counts / (possible @ by_window)
        return by_cell[:, None] * possible * by_window

    def _floored(self, p: Array) -> tuple[Array, Array]:
        return np.maximum(p[..., : self.size], FLOOR), np.maximum(p[..., self.size :], _WINDOW_FLOOR)

    def value(self, p: Array) -> Array:
        cells, windows = self._floored(p)
        return np.log(windows) @ self.windows - np.log(cells) @ self.counts

    def whiten(self, p: Array, jacobian: Array) -> tuple[Array, Array, Array]:
        cells, windows = self._floored(p)
        of_cells = jacobian[..., : self.size] / cells[:, None]
        of_windows = jacobian[..., self.size :] * ((windows > _WINDOW_FLOOR) / windows)[:, None]
        within = (of_cells - of_windows @ self._window_shares.T) * np.sqrt(self.counts)
        residuals = np.tile(self._residuals, (len(p), 1))
        return self.value(p), residuals, np.concatenate([within, of_windows @ self._root], axis=-1)

    def mean(self, value: Array) -> tuple[Array, Array]:
        total = self.counts.sum()
        return value / total, np.full_like(value, 1 / total)

    def is_exact(self, value: float) -> bool:
        return False
