"""Levenberg-Marquardt: damped Gauss-Newton steps, or Fisher scoring for a likelihood.

With gradient g and curvature H, a step s solves (H + damping * diag(H)) s = -g, which does not depend on
the units of the parameters. The damping falls after a step that lowers the objective, and rises after
one that does not.

H omits the second derivatives of the model, which matter where neurons overlap, and there the plain
method creeps. So H is corrected along the last step s by the change y that it caused in the gradient:
the BFGS update H + y y' / s'y - H s s'H / s'H s, made afresh in each iteration.
"""

import numpy as np

from .._typing import Array
from .problem import Local, Problem, Solution

_MIN_DAMPING, _MAX_DAMPING = 1e-13, 1e9  # Past these, a step is lost in rounding.


def _secant(curvature: Array, step: Array, change: Array) -> Array:
    expected = (curvature @ step[:, :, None])[:, :, 0]
    modelled, seen = np.vecdot(step, expected), np.vecdot(step, change)
    # Powell's blend keeps the result positive definite where the objective curves too little.
    share = np.where(seen < 0.2 * modelled, 0.8 * modelled / (modelled - seen), 1.0)[:, None]
    change = expected + share * (change - expected)
    gained = change / np.sqrt(np.vecdot(step, change) + 1e-300)[:, None]
    lost = expected / np.sqrt(modelled + 1e-300)[:, None]
    return curvature + gained[:, :, None] * gained[:, None, :] - lost[:, :, None] * lost[:, None, :]


def levenberg_marquardt(
    problem: Problem, theta: Array, max_iter: int, tol: float, damping: float = 1e-2, secant: bool = True
) -> Solution:
    """Minimise each problem until a step promises less than `tol`. Call with NumPy's warnings off.

    Turn `secant` off for residuals that go to zero, where the plain method is already quadratic.
    """
    value, gradient, curvature = problem.evaluate(theta)
    value = np.where(np.isfinite(value), value, np.inf)
    count, size = theta.shape
    dampings, curve, metric = np.full(count, damping), [], curvature
    converged = np.zeros(count, dtype=bool)
    for _ in range(max_iter):
        system = metric.copy()
        diagonal = system.reshape(count, -1)[:, :: size + 1]
        diagonal += dampings[:, None] * np.abs(diagonal) + 1e-100
        step = np.linalg.solve(system, -gradient[:, :, None])[:, :, 0]
        promise = -0.5 * np.vecdot(step, gradient)
        converged = (promise * (1 + dampings) < tol) | ((dampings >= _MAX_DAMPING) & (tol > 0))
        if curve and converged.all():
            break
        step = problem.limit(theta, step)
        trial = problem.evaluate(theta + step)
        better = (trial.value < value) & np.isfinite(trial.curvature.sum(axis=(1, 2)))
        rows, blocks = better[:, None], better[:, None, None]
        curvature = np.where(blocks, trial.curvature, curvature)
        if secant:
            metric = np.where(blocks, _secant(curvature, step, trial.gradient - gradient), curvature)
        else:
            metric = curvature
        theta, gradient = np.where(rows, theta + step, theta), np.where(rows, trial.gradient, gradient)
        value = np.where(better, trial.value, value)
        dampings = np.where(
            better, np.maximum(dampings / 5, _MIN_DAMPING), np.minimum(dampings * 10, _MAX_DAMPING)
        )
        curve.append(value)
    return Solution(theta, Local(value, gradient, curvature), converged, np.reshape(curve, (-1, count)))
