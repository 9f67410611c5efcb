"""What is minimised: a loss on the cells of the evidence, plus a weak prior, for many networks at once."""

from .losses import Likelihood, Loss, ShapeError, SquaredError
from .objective import Objective, Task

__all__ = ["Likelihood", "Loss", "Objective", "ShapeError", "SquaredError", "Task"]
