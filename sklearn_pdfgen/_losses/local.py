"""What an objective tells a solver. B is the number of problems in a batch, P of parameters in each."""

from typing import NamedTuple

from .._typing import Array


class Local(NamedTuple):
    """An objective near a point."""

    value: Array  # (B,)
    gradient: Array  # (B, P)
    curvature: Array  # (B, P, P): a positive semi-definite stand-in for the Hessian
