"""Levenberg-Marquardt: damped Gauss-Newton steps, or Fisher scoring for a likelihood.

With gradient g and curvature H, a step s solves (H + damping * diag(H)) s = -g, which does not depend on
the units of the parameters (Marquardt, 1963). The damping falls after a step that lowers the objective,
and rises after one that does not. A solve ends once the predicted decrease, -g's / 2, is under `tol`.
"""

import numpy as np

from .._typing import Array
from .problem import Local, Problem, Solution

_MIN_DAMPING, _MAX_DAMPING = 1e-13, 1e9  # Past these, a step is lost in rounding.
# At a kink the model keeps predicting a decrease that no step achieves. So a solve also ends once the last
# _PATIENCE steps together have gained less than _STALL times the tolerance.
_PATIENCE = 25
_STALL = 10


def damped_solve(curvature: Array, damping: Array, right: Array) -> Array:
    """Solve (H + damping * diag(H)) s = right for a stack of H, scaled so that no pivot can underflow."""
    scale = (curvature.diagonal(axis1=1, axis2=2)[:, :, None] + 1e-100) ** -0.5
    system = curvature * scale * scale.mT
    system.reshape(len(system), -1)[:, :: system.shape[1] + 1] = 1 + damping[:, None]
    system[np.isnan(system)] = 0  # One failed problem must not stop the others.
    return scale * np.linalg.solve(system, scale * right)


def levenberg_marquardt(
    problem: Problem, theta: Array, max_iter: int, tol: float, damping: Array | float = 0.05
) -> Solution:
    """Minimise each problem from its row of theta. Call with NumPy's warnings off."""
    value, gradient, curvature = problem.evaluate(theta)
    value = np.where(np.isfinite(value), value, np.inf)
    count = len(theta)
    dampings = np.full(count, damping)
    curve: list[Array] = []
    converged = np.zeros(count, dtype=bool)
    while True:
        step = damped_solve(curvature, dampings, -gradient[:, :, None])[:, :, 0]
        # Damping hides what the flat directions have to give, so the prediction counts only once it is low.
        converged = np.vecdot(step, gradient) * (1 + 100 * dampings) > -2 * tol
        if len(curve) > _PATIENCE:
            converged |= ~(curve[-_PATIENCE] - value >= _STALL * tol)
        if len(curve) >= max_iter or (curve and converged.all()):
            break
        step = problem.limit(theta, step)
        trial = problem.evaluate(theta + step)
        better = (trial.value < value) & np.isfinite(trial.curvature.sum(axis=(1, 2)))
        if better.all():
            theta, (value, gradient, curvature) = theta + step, trial
        else:
            rows = better[:, None]
            theta = np.where(rows, theta + step, theta)
            gradient = np.where(rows, trial.gradient, gradient)
            value = np.where(better, trial.value, value)
            curvature = np.where(rows[:, None], trial.curvature, curvature)
        dampings = np.minimum(np.maximum(dampings * np.where(better, 0.2, 10.0), _MIN_DAMPING), _MAX_DAMPING)
        curve.append(value)
    local = Local(value, gradient, curvature)
    return Solution(theta, local, converged, np.reshape(curve, (-1, count)), dampings)
