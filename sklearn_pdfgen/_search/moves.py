"""Networks one step away from a given one: a neuron added, split, swapped, merged or dropped.

Far more are conceivable than can be solved, so they are ranked first. For a change d in the cell
probabilities, the loss is known exactly with all else held fixed, and its quadratic model says how much
the existing parameters would win back by adapting.
"""

import numpy as np

from .._losses import Objective, Task
from .._tune import T
from .._losses.catalogue import KIND, LOC, SCALE, WEIGHT, WIDTH, kinds_of
from .._losses.forward import Neurons
from .._observations.evidence import quantiles_of
from .._typing import Array
from .race import Candidate
from .request import Request

MATCHED = np.array([0.16, 0.5, 0.84])
_HALVES = np.array([[0.06, 0.27, 0.58], [0.42, 0.73, 0.94], [0.32, 0.5, 0.68], [0.07, 0.5, 0.93]])
_LEVELS = np.concatenate([MATCHED, _HALVES.ravel(), [0.03, 0.97]])
_PARAMETER_COST = 1.5  # Nats; a rough Occam factor for ranking, before the true one is known.


class Moves:
    def __init__(self, task: Task, request: Request) -> None:
        self.task, self.evidence, self.catalogue = task, task.evidence, task.catalogues[0]
        self.request, catalogue = request, self.catalogue
        self.group, self.quota = request.quota(catalogue)
        self.x = self.evidence.knots[1:-1]
        rarities = [T["rare"] * kind.activation.rarity + kind.rarity for kind in catalogue.kinds]
        self.cost = np.array(rarities) + _PARAMETER_COST * catalogue.free.sum(axis=1)
        # New neurons are of the plainest kind that can go anywhere; swaps then bring in the others.
        plain = np.flatnonzero((catalogue.walls == 0))
        self.seeds = np.arange(len(self.cost)) if request.activations else plain[[np.argmin(self.cost[plain])]]
        self._windows: tuple[Array, Array, Array] | None = None

    def place(self, kinds: Array, quantiles: Array, edges: Array | None = None) -> Array:
        """Rows of each kind for each triple of quantiles, as (kind, triple, WIDTH)."""
        x = self.x
        edges = np.tile(self.evidence.extremes, (len(quantiles), 1)) if edges is None else edges
        edges = np.column_stack([np.minimum(edges[:, 0], quantiles[:, 0]), np.maximum(edges[:, 1], quantiles[:, 2])])
        # A wall starts as far outside its edge as the next knot is inside.
        inner = np.column_stack([np.searchsorted(x, edges[:, 0], "right"), np.searchsorted(x, edges[:, 1]) - 1])
        margins = np.abs(x.take(inner, mode="clip") - edges)
        width = quantiles[:, 2:] - quantiles[:, :1]
        margins = np.where(margins > 0, np.minimum(margins, width / 2), width / 10)
        tiled = (np.tile(array, (len(kinds), 1)) for array in (quantiles, edges, margins))
        return self.catalogue.place(np.repeat(kinds, len(quantiles)), *tiled).reshape(len(kinds), -1, WIDTH)

    def _evaluate(self, rows: Array) -> Array:
        """The two-sided CDF of each row's neuron."""
        order = np.argsort(rows[:, KIND], kind="stable")
        values = np.empty((len(rows), len(self.evidence.knots)))
        values[order] = Neurons(self.catalogue, rows[order], self.evidence).evaluate(rows[order], derive=False)[0]
        return values

    def windows(self) -> tuple[Array, Array, Array]:
        """Neurons over runs of knots of all lengths: their rows, cell probabilities and ranges."""
        if self._windows is None:
            x, spans = self.x, []
            for length in 2 ** np.arange(int(np.log2(max(len(x) - 1, 1))) + 1):
                first = np.arange(0, len(x) - length, max(length // 2, 1))
                spans.append(np.column_stack([x[first], x[first + length]]))
            # The outermost values can stand alone, as sentinels do.
            reach = np.minimum(np.abs(x[[0, -1]] - x.take([1, -2], mode="wrap")) / 4, self.catalogue.spread)
            spans.append(x[[0, -1], None] + reach[:, None] * [-1, 1])
            ranges = np.concatenate(spans)
            rows = self.place(self.seeds, ranges @ np.array([[0.9, 0.5, 0.1], [0.1, 0.5, 0.9]])).reshape(-1, WIDTH)
            usable = ~np.isnan(rows[:, LOC])
            rows, ranges = rows[usable], np.tile(ranges, (len(self.seeds), 1))[usable]
            self._windows = rows, self.evidence.probabilities(self._evaluate(rows)) if len(rows) else rows, ranges
        return self._windows

    def singles(self) -> list[Candidate]:
        """One neuron of each kind."""
        quantiles = self.evidence.quantiles(MATCHED)
        if not quantiles[0] < quantiles[1] < quantiles[2]:
            quantiles = quantiles[1] + self.catalogue.spread * (MATCHED - 0.5)
        rows = self.place(np.arange(len(self.cost)), quantiles[None])
        return [Candidate((row,)) for row in rows if not np.isnan(row[0, LOC])]

    def allowed(self, rows: Array) -> bool:
        return bool((np.bincount(self.group[kinds_of(rows)], minlength=len(self.quota)) <= self.quota).all())

    def around(self, parent: Candidate, breadth: int = 1) -> list[Candidate]:
        """The most promising neighbours; `breadth` multiplies their number."""
        view = _View(self, parent)
        options = [*view.additions(T["adds"] * breadth), *view.splits(T["splits"] * breadth), *view.swaps(T["swaps"] * breadth), *view.drops()]
        found = [Candidate((rows,)) for rows in options if self.allowed(rows) and not np.isnan(rows[:, LOC]).any()]
        if len(parent.rows) > 1:
            found.append(Candidate(parent.layers, not parent.tight))
        return found


class _View:
    """One network, seen as the starting point of moves."""

    def __init__(self, moves: Moves, parent: Candidate) -> None:
        self.moves, self.loss, evidence = moves, moves.task.loss, moves.evidence
        self.rows = parent.rows.copy()
        self.weights = np.exp(self.rows[:, WEIGHT]) / np.exp(self.rows[:, WEIGHT]).sum()
        self.rows[:, WEIGHT] = np.log(self.weights)
        values = moves._evaluate(self.rows)
        self.cdfs = self.weights[:, None] * (values + evidence.upper_side)
        self.parts = self.weights[:, None] * evidence.probabilities(values)
        self.p = self.parts.sum(axis=0)
        objective = Objective(moves.task, [parent.layers], [False])
        _, jacobian = objective.probabilities(objective.start)
        value, residuals, whitened = self.loss.whiten(self.p[None], jacobian)
        self.value, self.residuals, self.whitened = value[0], residuals.ravel(), whitened[0]
        curvature = self.whitened @ self.whitened.T + objective.priors[0].expand(objective.start)[2][0]
        curvature[np.diag_indices_from(curvature)] *= 1 + 1e-10
        self.inverse = np.linalg.inv(curvature)
        self.quantiles = np.array([quantiles_of(moves.x, cdf[1:-1], _LEVELS) for cdf in self.cdfs])

    def _quadratic(self, changes: Array) -> tuple[Array, Array, Array]:
        """The loss's slope and curvature along each change, and the curvature that adapting removes."""
        whitened = self.loss.whiten(self.p[None], changes[None])[2][0]
        overlap = whitened @ self.whitened.T
        return whitened @ self.residuals, np.vecdot(whitened, whitened), np.vecdot(overlap @ self.inverse, overlap)

    def additions(self, count: int) -> list[Array]:
        rows, cells, ranges = self.moves.windows()
        if not len(rows):
            return []
        changes = cells - self.p
        slope, bend, absorbed = self._quadratic(changes)
        least = min(0.5 / self.moves.evidence.size, 0.05)
        share = np.clip(-slope / bend, least, 0.5)
        held = self.value - self.loss.value(self.p + share[:, None] * changes)
        adapted = np.clip(-slope / np.maximum(bend - absorbed, 0.02 * bend), least, 0.5)
        gain = np.fmax(held, -adapted * (slope + adapted * (bend - absorbed) / 2))
        room = self.moves.quota - np.bincount(self.moves.group[kinds_of(self.rows)], minlength=len(self.moves.quota))
        gain = np.where((room[self.moves.group[kinds_of(rows)]] > 0) & np.isfinite(gain), gain, 0.0)
        picked: list[Array] = []
        gains = []
        while gain.max() > 0 and len(picked) < 8:
            best = np.argmax(gain)
            picked.append(rows[best].copy())
            picked[-1][WEIGHT] = np.log(np.sqrt(share[best] * adapted[best]) * 1.5)
            gains.append(gain[best])
            gain[(ranges[:, 0] < ranges[best, 1]) & (ranges[:, 1] > ranges[best, 0])] = 0
            gain[best] = 0
        found = [np.vstack([self.rows, row]) for row in picked[:count]]
        # Many modes appear together, and one at a time each may look like noise.
        strong = sum(g > max(2.0, gains[0] / 5) for g in gains)
        if strong > 1:
            found.append(np.vstack([self.rows, *picked[:strong]]))
        return found

    def splits(self, count: int) -> list[Array]:
        """A neuron as two, side by side or one within the other."""
        moves, size = self.moves, len(self.rows)
        halves = self.quantiles[:, 3:15].reshape(-1, 3)
        kinds = np.union1d(moves.seeds, kinds_of(self.rows)[moves.catalogue.walls[kinds_of(self.rows)] > 0])
        rows = moves.place(kinds, halves).reshape(len(kinds), 2 * size, 2, WIDTH)
        owner = np.tile(np.repeat(np.arange(size), 2), len(kinds))
        rows = rows.reshape(-1, 2, WIDTH)
        own = (rows[:, 0, KIND] == self.rows[owner, KIND]) | np.isin(rows[:, 0, KIND], moves.seeds)
        usable = own & ~np.isnan(rows[:, :, LOC]).any(axis=1)
        rows, owner = rows[usable], owner[usable]
        if not len(rows):
            return []
        rows[:, :, WEIGHT] = np.log(self.weights[owner, None] / 2)
        cells = moves.evidence.probabilities(moves._evaluate(rows.reshape(-1, WIDTH))).reshape(len(rows), 2, -1)
        # Both halves are free, so each is a direction of its own.
        changes = cells * self.weights[owner, None, None] - self.parts[owner, None]
        slope, bend, absorbed = self._quadratic(np.concatenate([changes[:, 0], changes[:, 1], changes.sum(axis=1)]))
        gain = np.nan_to_num(slope**2 / np.maximum(bend - absorbed, 0.01 * bend)).reshape(3, -1).max(axis=0)
        options = (np.vstack([np.delete(self.rows, owner[i], axis=0), rows[i]]) for i in np.argsort(-gain))
        return [option for option, _ in zip(filter(moves.allowed, options), range(count), strict=False)]

    def swaps(self, count: int) -> list[Array]:
        """A neuron, or two neighbours, as one neuron of another kind."""
        moves, size = self.moves, len(self.rows)
        if size == 1:
            return []
        order = np.argsort(self.quantiles[:, 1])
        members = np.vstack([np.eye(size), np.eye(size)[order[:-1]] + np.eye(size)[order[1:]]])
        cdfs, weights = members @ self.cdfs, members @ self.weights
        quantiles = np.array([quantiles_of(moves.x, cdf[1:-1], _LEVELS) for cdf in cdfs])
        # A wall goes at the outermost knot of the cells that are mostly the group's own.
        mass = np.diff(cdfs, axis=1)
        owned = mass > 0.5 * mass[:size].sum(axis=0)
        places = np.column_stack([owned.argmax(axis=1), owned.shape[1] - 2 - owned[:, ::-1].argmax(axis=1)])
        edges = np.where(owned.any(axis=1)[:, None], moves.x.take(places, mode="clip"), quantiles[:, -2:])
        outer = np.array([1, -1])
        outermost = (quantiles[:, -2:] * outer == (quantiles[:size, -2:] * outer).min(axis=0)) | (edges * outer < np.array(moves.evidence.extremes) * outer)
        edges = np.where(outermost, moves.evidence.extremes, edges)
        rows = moves.place(np.arange(len(moves.cost)), quantiles[:, :3], edges).reshape(-1, WIDTH)
        group, kinds = np.tile(np.arange(len(members)), len(moves.cost)), kinds_of(rows)
        same = (group < size) & (kinds == kinds_of(self.rows).take(group, mode="clip"))
        usable = ~np.isnan(rows[:, LOC]) & ~same
        rows, group, kinds = rows[usable], group[usable], kinds[usable]
        if not len(rows):
            return []
        rows[:, WEIGHT] = np.log(weights[group])
        changes = weights[group, None] * moves.evidence.probabilities(moves._evaluate(rows)) - (members @ self.parts)[group]
        slope, bend, absorbed = self._quadratic(changes)
        held = self.loss.value(self.p + changes) - self.value
        recovered = np.minimum(absorbed / 2, np.maximum(held - slope, 0) * absorbed / bend)
        change = held - recovered + moves.cost[kinds] - (members @ moves.cost[kinds_of(self.rows)])[group]
        ranked = np.argsort(np.nan_to_num(change, nan=np.inf))
        options = (np.vstack([self.rows[members[group[i]] == 0], rows[i]]) for i in ranked)
        return [option for option, _ in zip(filter(moves.allowed, options), range(count), strict=False)]

    def drops(self) -> list[Array]:
        if len(self.rows) < 3:
            return []
        without = self.loss.value((self.p - self.parts) / (1 - self.weights[:, None]))
        return [np.delete(self.rows, np.argmin(without), axis=0)]
