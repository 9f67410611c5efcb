"""Gradient descent, theta <- theta - rate * gradient, as in Chen, Song, Hwang and Wu (2019).

A step that raises the objective is refused and the rate halved; it creeps back afterwards. So no learning
rate diverges, and one default serves smooth and sharp targets alike.
"""

import numpy as np

from .._typing import Array
from .problem import Local, Problem, Solution

_RECOVERY = 1.1
_PATIENCE = 20  # Single steps say little: progress is judged over this many.


def gradient_descent(
    problem: Problem, theta: Array, max_iter: int, tol: float, learning_rate: Array | float
) -> Solution:
    """Minimise each problem until the recent steps together gain less than `tol`.

    `learning_rate` broadcasts against theta. Call with NumPy's warnings off.
    """
    local = problem.evaluate(theta)
    share = np.ones((len(theta), 1))
    curve: list[Array] = []
    converged = np.zeros(len(theta), dtype=bool)
    while len(curve) < max_iter and not converged.all():
        step = problem.limit(theta, -share * learning_rate * local.gradient)
        trial = problem.evaluate(theta + step)
        better = trial.value <= local.value
        theta = np.where(better[:, None], theta + step, theta)
        local = Local(*(np.where(better, new.T, old.T).T for new, old in zip(trial, local, strict=True)))
        share = np.where(better[:, None], np.minimum(share * _RECOVERY, 1.0), share / 2)
        curve.append(local.value)
        if len(curve) > _PATIENCE:
            converged = curve[-_PATIENCE - 1] - curve[-1] < tol
    return Solution(theta, local, converged, np.array(curve))
