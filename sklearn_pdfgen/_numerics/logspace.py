"""Arithmetic on logarithms."""

import numpy as np

from .._typing import Array


def log_sum(terms: Array) -> Array:
    """`scipy.special.logsumexp` over the first axis, at a fraction of its cost."""
    top = np.maximum(terms.max(axis=0), -1e300)
    # Exponentials that underflow are many times slower than the others.
    return np.log(np.exp(np.maximum(terms - top, -100.0)).sum(axis=0)) + terms.max(axis=0)
