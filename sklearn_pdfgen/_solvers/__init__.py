"""Solvers. Each minimises a batch of independent problems at once, to spread NumPy's cost per call."""

from .descent import gradient_descent
from .marquardt import levenberg_marquardt
from .problem import Local, Problem, Solution

__all__ = ["Local", "Problem", "Solution", "gradient_descent", "levenberg_marquardt"]
