"""What a network may claim about the range beyond the data.

The likelihood says almost nothing there, so two claims need evidence of their own:

- a variance far above that within the data's range, and above all an infinite one;
- a wave of events after the end of follow-up, from a neuron that lies nearly all beyond it.

Each costs a few nats of prior probability. A true power tail earns them back within a few hundred rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from .._activations import ACTIVATIONS
from .._losses import Task
from .._losses.catalogue import WEIGHT, kinds_of
from .._observations.rows import running
from .._typing import Array
from .candidates import Candidate
from .placing import Placer
from .request import Request
from .training import Trained, finish

_NEAR = np.array([0.15, 0.35, 0.7, 1.5])  # Spreads past the data, where the next outlier will fall
_FAR = 3.0 ** np.arange(20)  # Ranges past the data, far enough to show a divergence
_DIVERGING = (
    0.8  # The last of those cells adds this much of what the one before adds, at a tail index of 2.2.
)
_USUAL_EXCESS = 1.5  # The variance over that within the data's range; a lognormal has this for 200 rows.
_PER_EXCESS = 3.0  # Nats for each further factor of e, up to the price of an infinite variance,
_INFINITE = 0.5  # which is this,
_ONE_ROW = 6.0  # and this over the number of rows, less one, that lie
_FAR_OUT = 4.0  # so many spreads from the centre. A single stray row says little of a tail.
_WAVE = 4.0  # Nats
_HIDDEN = 0.75  # A neuron with this share of its mass beyond the follow-up is hardly seen.
_CONTENDERS = 12


class Tails:
    """Networks of one layer on cells that part the line, and reach far beyond the data."""

    def __init__(self, task: Task, candidates: Sequence[Candidate]) -> None:
        evidence = task.evidence
        centre, spread = evidence.frame
        extremes = (np.array(evidence.extremes) - centre) / spread
        wider = evidence.extended(np.append(_NEAR, max(np.ptp(extremes), 3) * _FAR))
        rows = np.vstack([c.rows for c in candidates])
        sizes = np.array([len(c.rows) for c in candidates])
        starts = running(sizes)[:-1].astype(int)
        weights = np.concatenate([special.softmax(c.rows[:, WEIGHT]) for c in candidates])
        neurons = Placer(replace(task, evidence=wider), np.empty(0)).cells(rows)
        self.cells = np.add.reduceat(weights[:, None] * neurons, starts)

        # A cell's squared distance from the centre is taken as the product of those of its ends.
        z = (wider.knots[1:-1] - centre) / spread
        inside = z.clip(*extremes)
        terms = self.cells[:, 1:-1] * np.abs(z[1:] * z[:-1])
        self.excess = terms.sum(axis=1) / (self.cells[:, 1:-1] @ np.abs(inside[1:] * inside[:-1]))
        # Censored rows show that there is more beyond the range.
        censored = max(evidence.levels[1], 1 - evidence.levels[-2]) * evidence.size > 1
        self.excess[censored | np.isnan(self.excess)] = 1
        if len(z) > 2:
            diverging = terms[:, [0, -1]] > _DIVERGING * terms[:, [1, -2]]
            self.excess[diverging @ np.isinf(evidence.bounds)] = np.inf
        x, levels = evidence.knots[1:-1], evidence.levels[1:-1]
        below = levels[x < centre - _FAR_OUT * spread].max(initial=0)
        above = 1 - levels[x > centre + _FAR_OUT * spread].min(initial=1)
        self._far_rows = max(evidence.size * (below + above) - 0.5, 0.3)  # Beside the outermost one

        late = neurons[:, wider.knots[:-1] >= evidence.knots[-2]].sum(axis=1)
        # An exponential has a constant hazard, so it makes no wave.
        steady = np.array([a is ACTIVATIONS["exponential"] for a in task.catalogues[0].activations])
        hidden = (late > _HIDDEN) & ~steady[kinds_of(rows)]
        self.has_wave = np.logical_or.reduceat(hidden, starts) & (sizes > 1)

    @property
    def prices(self) -> Array:
        """Minus the log of the prior probability of each network's claims."""
        most = _INFINITE + _ONE_ROW / self._far_rows
        return np.clip(_PER_EXCESS * np.log(self.excess / _USUAL_EXCESS), 0, most) + _WAVE * self.has_wave

    def may_blend(self, weights: Array) -> Array:
        """For each row of weights, whether that mixture of the networks claims no more than the first."""
        excess = np.where(weights > 0, weights * self.excess, 0).sum(axis=1) / weights.sum(axis=1)
        return (excess <= max(_USUAL_EXCESS, 1.2 * self.excess[0])) & (
            weights[:, 1:] @ self.has_wave[1:] == 0
        )


def restrain(trained: Trained, request: Request) -> Trained:
    """The result of a search, ranked anew with the prices of its claims."""
    task = trained.task
    if not Tails(task, [trained.candidate]).prices[0]:
        return trained
    ranked = [trained.candidate, *trained.rivals[:_CONTENDERS]]
    prices = Tails(task, ranked).prices
    best, *rivals = sorted(
        (replace(c, score=c.score + price) for c, price in zip(ranked, prices, strict=True)),
        key=lambda c: c.score,
    )
    final = finish(task, best, request)
    return final._replace(candidate=replace(final.candidate, score=best.score), rivals=rivals)
