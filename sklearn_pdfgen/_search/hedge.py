"""Hedging between networks that the data cannot tell apart.

The posterior mean of all networks predicts better than the most probable one, but nobody could read it.
So the leading networks are fitted to that mean in place of the data, and the closest stands for it. A
near tie between a normal and a Student, say, gives a Student with many degrees of freedom.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from .._losses import Likelihood, Objective, Task
from .._solvers import levenberg_marquardt
from .race import Candidate

_MOST_RIVALS, _MOST_BEHIND = 8, 8.0  # The second is in nats.
_TEMPERATURE = 2.0  # The truth is seldom among the candidates, so their evidence is overconfident.
_STRENGTH = 0.1  # The prior has had its say; a little still steadies idle parameters.
_STEPS = 4
# Nats that a rival must gain for each further neuron, and for each nat by which it is behind.
_PER_NEURON, _PER_NAT_BEHIND = 0.05, 0.01


def hedge(task: Task, ranked: Sequence[Candidate]) -> Candidate:
    """The network to report, for samples; `ranked` has the most probable first."""
    best, evidence = ranked[0], task.evidence
    rivals = [c for c in ranked[:_MOST_RIVALS] if c.score < best.score + _MOST_BEHIND]
    # A winner that matches the counts to within a nat has left no noise to be unsure about.
    if len(rivals) < 2 or not evidence.tiled or best.loss < 1:
        return best
    networks, loose = [c.layers for c in rivals], [False] * len(rivals)
    objective = Objective(task, networks, loose)
    cells = objective.probabilities(objective.start)[0]
    posterior = special.softmax([-c.score / _TEMPERATURE for c in rivals])
    loss = Likelihood(evidence.values.sum() * (posterior @ cells).clip(0), True)
    # With many rows the same nats are a smaller change of shape, and the plainer story is worth more.
    worth = min(0.05 + 1e-4 * evidence.size, 0.5)
    if not loss.value(cells)[0] > worth:
        return best
    objective.task = replace(task, loss=loss, strength=_STRENGTH)
    solution = levenberg_marquardt(objective, objective.start, _STEPS, 0.01, damping=0.01)
    cost = solution.local.value - objective.penalty(solution.theta)
    cost += [_PER_NAT_BEHIND * (c.score - best.score) + _PER_NEURON * len(c.rows) for c in rivals]
    cost[0] -= worth
    return best._replace(layers=objective.unpack(solution.theta)[np.argmin(np.nan_to_num(cost, nan=np.inf))])
