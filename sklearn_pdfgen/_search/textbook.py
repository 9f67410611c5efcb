"""The maximum likelihood of one given neuron where some rows lie too far out for the usual solver.

That solver works with probabilities, and floors them, so it would in effect drop such rows. A textbook fit
must not: this one works with their logarithms.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize

from .._distribution import Layer
from .._losses import Objective, Task
from .._losses.catalogue import KIND, LOC, SLOTS
from .._typing import Array
from .race import Candidate

_SUSPECT = 1e-30  # The probability of an occupied cell


def with_outliers(task: Task, candidate: Candidate) -> Candidate:
    evidence, catalogue, row = task.evidence, task.catalogues[0], candidate.rows[0].copy()
    objective, occupied = Objective(task, [candidate.layers], [False]), evidence.values > 0
    if not (objective.probabilities(objective.start)[0][0, occupied] < _SUSPECT).any():
        return candidate
    kind = int(row[KIND])
    free = LOC + np.flatnonzero(catalogue.free[kind, LOC:SLOTS])
    lower, upper = (evidence.knots[ends[occupied]] for ends in (evidence.lower, evidence.upper))
    shares = evidence.values[occupied] / evidence.values.sum()

    def loss(theta: Array) -> float:
        row[free] = theta.clip(catalogue.low[kind, free], catalogue.high[kind, free])
        layer = Layer([1.0], [catalogue.neuron(row)])
        value = layer.log_mass(*evidence.bounds)[0] - shares @ layer.log_mass(lower, upper)
        return float(np.arcsinh(value)) if np.isfinite(value) else np.inf  # The start can be 1e100 too high.

    if len(free):
        simplex = row[free] + np.vstack([np.zeros(len(free)), np.eye(len(free))])
        options = {"initial_simplex": simplex, "xatol": 1e-7, "fatol": 1e-13, "maxiter": 1000}
        loss(optimize.minimize(loss, row[free], method="Nelder-Mead", options=options).x)
    return replace(candidate, layers=(row[None],))
