"""Adam (Kingma and Ba, 2015) on shuffled mini-batches, for networks too large for a curvature matrix.

A step is -rate * m / sqrt(v), with m and v moving means of the gradient and its square, corrected for their
start at zero. The rate rises over the first steps and then falls to zero along a cosine: at a constant
rate, the noise of the mini-batches would set a floor under the error.
"""

from collections.abc import Callable, Iterator

import numpy as np

from .._typing import Array, Random

_MEMORY, _SQUARE_MEMORY, _FLOOR = 0.9, 0.999, 1e-8  # The authors' values.
_WARM_UP = 0.02  # The share of the steps over which the rate rises.


def adam(
    evaluate: Callable[[Array, Array], tuple[float, Array]],
    theta: Array,
    n_rows: int,
    batch_size: int,
    epochs: int,
    learning_rate: float,
    rng: Random,
) -> Iterator[float]:
    """Improve `theta` in place, and yield the mean loss of each epoch.

    `evaluate(theta, rows)` gives the loss on those rows and its gradient.
    """
    mean, square = np.zeros_like(theta), np.zeros_like(theta)
    batches = -(-n_rows // batch_size)
    step = 0
    for _ in range(epochs):
        total = 0.0
        for rows in np.array_split(rng.permutation(n_rows), batches):
            loss, gradient = evaluate(theta, rows)
            progress = (step + 0.5) / (epochs * batches)
            step += 1
            rate = learning_rate * min(progress / _WARM_UP, 1) * (1 + np.cos(np.pi * progress)) / 2
            rate *= np.sqrt(1 - _SQUARE_MEMORY**step) / (1 - _MEMORY**step)
            mean += (1 - _MEMORY) * (gradient - mean)
            square += (1 - _SQUARE_MEMORY) * (gradient * gradient - square)
            theta -= rate * mean / (np.sqrt(square) + _FLOOR)
            total += loss * len(rows)
        yield total / n_rows
