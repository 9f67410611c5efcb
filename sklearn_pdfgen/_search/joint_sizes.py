"""The search for the second layer: how many neurons, and whether to average several solves.

Sizes climb a ladder on a pilot sample of the rows while their leave-one-out loss falls. Where the data
are a few clear clusters, restarts agree and one mixture is kept. Otherwise each restart errs in its own
way, and their average is better than any of them.
"""

from dataclasses import dataclass

import numpy as np

from .._distribution.joint_features import SMOOTH
from .._distribution.joint_neurons import log_sum
from .._solvers.mixture import Cloud, Mixture, Solved, solve_mixture
from .._typing import Array, Random
from .request import Request

_SIZES = (2, 3, 4, 6, 9, 13, 19, 28, 40)
_MISSES = 2  # Sizes in a row that may fail to improve.
_MAX_NEURONS, _MAX_MEMBERS = 120, 6  # In an average. Scoring costs in proportion, and the gain levels off.
_RESTARTS = 4  # For a size that the user gave.
_RIDGES = 10.0 ** np.array([-6, -3, -1, 0, 1])  # In rows per feature: from copied columns to a few rows.
_PRICE = 1.0  # Nats per neuron and feature. Other rows' claims still reflect the one that is left out.
_FIRST_PRICE = 2.0  # Likewise, for leaving a single neuron at all.
_STEPS, _PILOT_TOL = 20, 1e-3  # For each solve of the search; nats per row.
_TOL_ROWS = 10  # The user's tolerance counts once for this many rows, as these steps gain little at a time.
_LLOYD_STEPS = 2
_EFFORT = 2500  # Passes of one neuron over a pilot of at least `PILOT_ROWS`, after which no solve is begun.
PILOT_ROWS = 2000


def seed_claims(cloud: Cloud, size: int, rng: Random) -> Array:
    """Claims from a few steps of k-means, whose seeds are drawn far from each other."""
    points = np.vstack(
        [cloud.scores.clip(-4, 4), 2.0 * (cloud.states != SMOOTH)[(cloud.states != SMOOTH).any(axis=1)]]
    )
    if len(cloud.marks):
        # Random coordinates set the marks apart, however many there are.
        points = np.vstack([points, rng.standard_normal(len(cloud.frequencies))[cloud.marks]])
    norms, nearest, seeds = (points**2).sum(axis=0), np.full(len(cloud.weights), 1e6), []
    for _ in range(size):
        chances = np.cumsum(cloud.weights * (nearest + 1e-9))
        tried = chances.searchsorted(rng.random(3) * chances[-1])
        distances = np.clip(norms + norms[tried, None] - 2 * points[:, tried].T @ points, 0, nearest)
        best = np.argmin((distances @ cloud.weights).astype(np.float32))
        nearest = distances[best]
        seeds.append(tried[best])
    centres = points[:, seeds].T
    for _ in range(_LLOYD_STEPS + 1):
        closeness = centres @ points - (centres**2).sum(axis=1, keepdims=True) / 2
        claims = (closeness.argmax(axis=0) == np.arange(size)[:, None]) + 1e-6
        centres = (claims * cloud.weights) @ points.T / (claims @ cloud.weights)[:, None]
    return claims / claims.sum(axis=0)


def choose_ridge(cloud: Cloud) -> float:
    """The ridge under which one neuron best predicts the rows that are left out."""
    claims, ridges = np.ones((1, len(cloud.weights))), _RIDGES * max(len(cloud.scores), 1)
    steps = 3 if cloud.gaps else 1
    return min(ridges.tolist(), key=lambda ridge: solve_mixture(cloud, claims, ridge, steps, 0).curve[-1])


@dataclass
class Search:
    cloud: Cloud
    pilot: Cloud  # The same object, where all rows are few enough
    ridge: float
    request: Request
    rng: Random
    spent: float = 0.0  # In passes of one neuron over one row

    def run(self) -> list[Solved]:
        """The mixtures to average, the best first."""
        if self.request.size:
            restarts = _RESTARTS if self.request.size > 1 else 1
            tried = [
                self.fresh(self.request.size)
                for i in range(restarts)
                if not i or self.affords(self.request.size)
            ]
            return [self.finish(min(tried, key=self.score))]
        ladder = self.climb()
        place = min(range(len(ladder)), key=lambda i: self.score(ladder[i]))
        best = self.finish(self.prune(ladder[place]))
        # All the rows may pay for neurons that the pilot could not.
        for larger in ladder[place + 1 :] if self.pilot is not self.cloud else []:
            if not self.affords(len(larger.claims)) or self.score(rival := self.finish(larger)) > self.score(
                best
            ):
                break
            best = rival
        return self.average(best)

    def climb(self) -> list[Solved]:
        ladder = [self.fresh(1)]
        for size in _SIZES:
            scores = [self.score(solved) for solved in ladder]
            rows = min(len(self.pilot.weights) + 1, self.pilot.weights.sum() / 4)
            if len(scores) - np.argmin(scores) > _MISSES or size >= rows or not self.affords(size, 0.6):
                break
            ladder.append(self.fresh(size))
        return ladder

    def prune(self, best: Solved) -> Solved:
        """Without the neurons that the others can stand in for, as when two share one cluster."""
        while len(best.claims) > 2 and self.affords(len(best.claims), 0.6):
            losses = -np.log1p(1e-9 - best.claims) @ self.pilot.weights
            rest = np.delete(best.claims, losses.argmin(), axis=0)
            rival = self.solve(self.pilot, rest / rest.sum(axis=0), _STEPS, _PILOT_TOL)
            if self.score(rival) > self.score(best) or len(best.claims) > _SIZES[4]:
                break
            best = rival
        return best

    def average(self, best: Solved) -> list[Solved]:
        size, members = len(best.claims), [best]
        while size > 1 and len(members) < min(_MAX_MEMBERS, _MAX_NEURONS // size) and self.affords(size):
            members.append(self.finish(self.fresh(size)))
            members.sort(key=self.score)
            mean = log_sum(np.array([m.held_out for m in members])) - np.log(len(members))
            if len(members) > 2 and mean @ self.cloud.weights + members[0].curve[-1] < self.price:
                return members[:1]
        mean = log_sum(np.array([m.held_out for m in members])) - np.log(len(members))
        return members if mean @ self.cloud.weights + members[0].curve[-1] > self.price else members[:1]

    @property
    def price(self) -> float:
        return _PRICE * (len(self.cloud.scores) + len(self.cloud.marks))

    def score(self, solved: Solved) -> float:
        size = len(solved.claims)
        return solved.curve[-1] + self.price * (size + _FIRST_PRICE * (size > 1))

    def affords(self, size: int, share: float = 1.0) -> bool:
        allowed = _EFFORT * max(len(self.pilot.weights), PILOT_ROWS)
        return self.spent + size * _STEPS * _cost(self.pilot) < share * allowed

    def fresh(self, size: int) -> Solved:
        solved = self.solve(self.pilot, seed_claims(self.pilot, size, self.rng), _STEPS, _PILOT_TOL)
        if self.request.verbose:
            print(
                f"{size} joint neurons: left-out loss {solved.curve[-1] / self.pilot.weights.sum():.4f} per row"
            )
        return solved

    def finish(self, solved: Solved) -> Solved:
        """Carry a solve on, with all rows and to the user's tolerance."""
        return self.solve(self.cloud, solved.mixture, self.request.max_iter, self.request.tol / _TOL_ROWS)

    def solve(self, cloud: Cloud, start: Array | Mixture, steps: int, tol: float) -> Solved:
        solved = solve_mixture(
            cloud, start, self.ridge, min(steps, self.request.max_iter), tol * cloud.weights.sum()
        )
        self.spent += len(solved.claims) * (len(solved.curve) + 1) * _cost(cloud)
        return solved


def _cost(cloud: Cloud) -> float:
    """Of one neuron's pass, in plain rows. Each pattern of hidden scores needs a matrix inverted."""
    hidden = sum(gap.patterns.size * gap.patterns.shape[1] for gap in cloud.gaps)
    return len(cloud.weights) + 4 * hidden / (len(cloud.scores) + 6)
