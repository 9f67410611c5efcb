"""The bracketed root finder."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_pdfgen._numerics.roots import find_root

EVERYWHERE = np.full(5, -np.inf), np.full(5, np.inf)


def test_finds_roots_of_any_size_in_infinite_brackets():
    roots = np.array([-1e300, -3.0, 1e-300, 1.7e9, 1e200])

    def residual(x, rows):
        return np.arcsinh(x) - np.arcsinh(roots[rows]), 1 / np.hypot(1, x)

    assert_allclose(find_root(residual, *EVERYWHERE), roots, rtol=1e-12)


def test_a_step_without_a_slope_gives_the_first_float_on_it():
    steps = np.array([-5.0, 1e-200, 0.1, 3.0, 1e100])
    found = find_root(lambda x, rows: (np.where(x >= steps[rows], 1.0, -1.0), np.zeros(len(x))), *EVERYWHERE)
    assert_array_equal(found, steps)


def test_survives_where_newton_alone_diverges():
    start = np.array([-50.0, -2.0, 3.0, 9.0, 1e6])
    found = find_root(
        lambda x, rows: (np.arctan(x - 1), 1 / (1 + (x - 1) ** 2)), *EVERYWHERE, start, tol=1e-15
    )
    assert_allclose(found, 1, rtol=1e-14)
