"""The search for the second layer: how many neurons, and whether to average several solves.

Sizes climb a ladder on a pilot sample of the rows while their leave-one-out loss falls. Where the data
are a few clear clusters, restarts agree and one mixture is kept. Otherwise each restart errs in its own
way, and their average is better than any of them.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import kmeans_plusplus

from .._numerics.logspace import log_sum
from .._search.request import Request
from .._typing import Array, Random
from .em import EMResult, Mixture, ScoredRows, solve_mixture

_SIZES = (2, 3, 4, 6, 9, 13, 19, 28, 40)
_MISSES = 2  # Sizes in a row that may fail to improve.
_MAX_NEURONS, _MAX_MEMBERS = 120, 6  # In an average. Scoring costs in proportion, and the gain levels off.
_RESTARTS = 4  # For a size that the user gave.
_RIDGES = 10.0 ** np.array([-6, -3, -1, 0, 1])  # In rows per feature: from copied columns to a few rows.
_SHAPE_PRICE, _PRIOR_ROWS = 0.4, 30  # See `SizeSearch.score`.
_NEARLY = 0.75  # The share of that price below which a gain is no more than flattery.
_LEAST_ROWS = 4  # For each neuron, and half a row more for each feature.
_MAX_PRUNED = 9  # Larger mixtures follow a shape, not clusters, and nothing is gained by one neuron less.
_STEPS, _PILOT_TOL = 20, 1e-3  # For each solve of the search; nats per row.
_TOL_ROWS = 5  # The user's tolerance counts once for this many rows, as these steps gain little at a time.
_LLOYD_STEPS = 2
_STRAY = 4.0  # Scores are cut here for seeding, or every stray row would get a neuron.
_EFFORT = 2500  # Passes of one neuron over a pilot of at least `PILOT_ROWS`, after which no solve is begun.
_CLIMB_SHARE = 0.6  # Of that effort; the rest is for restarts.
_FINISH_COST = (0.3, 3.0)  # In solves of the pilot: if that is all the rows, and if not.
PILOT_ROWS = 2000


def initial_resp(scored: ScoredRows, size: int, rng: Random) -> Array:
    """Claims from a few steps of k-means, whose seeds are drawn far from each other."""
    # Random coordinates set the marks apart, however many there are.
    marks = rng.standard_normal(len(scored.frequencies))[scored.marks]
    spreads = np.maximum(np.abs(scored.scores).mean(axis=1, keepdims=True), 1)
    points = np.vstack([(scored.scores / spreads).clip(-_STRAY, _STRAY), marks, 0 * scored.weights])
    seed = int(rng.random() * 2**31)
    distinct = min(size, len(scored.weights))
    centres, _ = kmeans_plusplus(points.T, distinct, sample_weight=scored.weights, random_state=seed)
    centres = centres[np.arange(size) % distinct]
    for _ in range(_LLOYD_STEPS + 1):
        closeness = centres @ points - (centres**2).sum(axis=1, keepdims=True) / 2
        resp = (closeness.argmax(axis=0) == np.arange(size)[:, None]) + 1e-6
        centres = (resp * scored.weights) @ points.T / (resp @ scored.weights)[:, None]
    return resp / resp.sum(axis=0)


def choose_ridge(scored: ScoredRows) -> float:
    """The ridge under which one neuron best predicts the rows that are left out."""
    resp, ridges = np.ones((1, len(scored.weights))), _RIDGES * max(len(scored.scores), 1)
    steps = 3 if scored.gaps else 1
    return min(ridges.tolist(), key=lambda ridge: solve_mixture(scored, resp, ridge, steps, 0).curve[-1])


@dataclass
class SizeSearch:
    scored: ScoredRows
    pilot: ScoredRows  # The same object, where all rows are few enough
    ridge: float
    request: Request
    rng: Random
    spent: float = 0.0  # In passes of one neuron over one row

    def run(self) -> list[EMResult]:
        """The mixtures to average, the best first."""
        if size := self.request.size:
            tried = [self.fresh(size)]
            while size > 1 and len(tried) < _RESTARTS and self.affords(size):
                tried.append(self.fresh(size))
            return [self.finish(min(tried, key=self.score))]
        ladder = self.climb()
        place = min(range(len(ladder)), key=lambda i: self.score(ladder[i]))
        best = self.prune(ladder[place])
        members = [self.finish(best)]
        # All rows may pay for neurons that the pilot could nearly pay for.
        for larger in ladder[place + 1 :] if self.pilot is not self.scored else []:
            if self.score(larger, _NEARLY) > self.score(best, _NEARLY) or not self.affords(len(larger.resp)):
                break
            if self.score(rival := self.finish(larger)) < self.score(members[0]):
                best, members = larger, [rival]
        return self.average(best, members)

    def climb(self) -> list[EMResult]:
        rows = _LEAST_ROWS + len(self.pilot.scores) / 2
        ladder, limit = [self.fresh(1)], min(len(self.pilot.weights), self.pilot.weights.sum() / rows)
        for size in _SIZES:
            misses = len(ladder) - 1 - np.argmin([self.score(solved) for solved in ladder])
            if misses >= _MISSES or size > limit or not self.affords(size, _CLIMB_SHARE):
                break
            ladder.append(self.fresh(size))
        return ladder

    def prune(self, best: EMResult) -> EMResult:
        """Without the neurons that the others can stand in for, as when two share one cluster."""
        while 2 < len(best.resp) <= _MAX_PRUNED and self.affords(len(best.resp), _CLIMB_SHARE):
            losses = -np.log1p(1e-9 - best.resp) @ self.pilot.weights
            rest = np.delete(best.resp, losses.argmin(), axis=0)
            rival = self.solve(self.pilot, rest / rest.sum(axis=0), _STEPS, _PILOT_TOL)
            if self.score(rival) > self.score(best):
                break
            best = rival
        return best

    def average(self, best: EMResult, members: list[EMResult]) -> list[EMResult]:
        """`members`, with restarts of the size of the pilot's `best` if their average predicts better."""
        size, tried, sampled = len(best.resp), [best], self.pilot is not self.scored
        while 1 < size <= _MAX_NEURONS / (len(tried) + 1) and len(tried) < _MAX_MEMBERS:
            if not self.affords(size * (1 + len(tried) * _FINISH_COST[sampled])):
                break
            tried.append(self.fresh(size))
            if len(tried) > 2 - sampled and not self.pays(tried, self.pilot):
                break
        if not self.pays(tried, self.pilot):
            better = min(tried, key=self.score)
            return [self.finish(better)] if self.score(better) < self.score(best) - self.features else members
        members = sorted([*members, *map(self.finish, tried[1:])], key=self.score)
        return members if self.pays(members, self.scored) else members[:1]

    def pays(self, members: list[EMResult], scored: ScoredRows) -> bool:
        """Whether the average predicts the rows clearly better than its best member."""
        average = log_sum(np.array([m.held_out for m in members])) - np.log(len(members))
        return average @ scored.weights + min(m.curve[-1] for m in members) > self.features

    @property
    def features(self) -> int:
        return len(self.scored.scores) + len(self.scored.marks)

    def score(self, solved: EMResult, strictness: float = 1.0) -> float:
        """The left-out loss, plus what it flatters: the other rows' claims still reflect the row left out.

        On normal data that came to about a nat per neuron and feature, and to over half a nat per
        parameter once a neuron has enough rows to outweigh its prior.
        """
        size, count = len(solved.resp), self.features
        rows = solved.mixture.counts.mean()
        price = 1 + count * (1 + _SHAPE_PRICE * count * rows / (rows + _PRIOR_ROWS * count))
        return solved.curve[-1] + strictness * price * (size + (size > 1))

    def affords(self, size: float, share: float = 1.0) -> bool:
        allowed = _EFFORT * max(len(self.pilot.weights), PILOT_ROWS)
        return self.spent + size * _STEPS * self.pilot.cost < share * allowed

    def fresh(self, size: int) -> EMResult:
        solved = self.solve(self.pilot, initial_resp(self.pilot, size, self.rng), _STEPS, _PILOT_TOL)
        if self.request.verbose:
            loss = solved.curve[-1] / self.pilot.weights.sum()
            print(f"{size} joint neurons: left-out loss {loss:.4f} per row")
        return solved

    def finish(self, solved: EMResult) -> EMResult:
        """Carry a solve on, with all rows and to the user's tolerance."""
        return self.solve(self.scored, solved.mixture, self.request.max_iter, self.request.tol / _TOL_ROWS)

    def solve(self, scored: ScoredRows, start: Array | Mixture, steps: int, tol: float) -> EMResult:
        solved = solve_mixture(
            scored, start, self.ridge, min(steps, self.request.max_iter), tol * scored.weights.sum()
        )
        self.spent += len(solved.resp) * (len(solved.curve) + 1) * scored.cost
        return solved
