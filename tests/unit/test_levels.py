"""Loops over levels give numpy's results, whether they take all nine at once or one at a time."""

import math

import numba
import numpy as np
import pytest

from knowtree.numerics.levels import over_levels
from knowtree.numerics.vectors import dot, extremes, multiply


@over_levels
def exponentials(levels, out, values):
    for row in range(len(values)):
        for k in levels:
            out[row, k] = math.exp(values[row, k])


@over_levels
def arithmetic(levels, out, a, b):
    for k in levels:
        out[k] = max(a[k], 0.25) / (1 + b[k]) - min(a[k], b[k]) * 3


@numba.njit(_nrt=False)
def exponentiate(out, values):
    exponentials(out, values)


@numba.njit(_nrt=False)
def work_out(out, a, b, matrix):
    arithmetic(out[0], a, b)
    multiply(out[1], a, matrix)
    return dot(a, b), extremes(a)


@pytest.mark.parametrize("levels", [2, 9, 31])
def test_arithmetic_and_reductions(levels):
    random = np.random.default_rng(levels)
    for _ in range(50):
        (a, b), matrix = random.random((2, levels)), random.random((levels, levels))
        out = np.full((3, levels), -1.0)
        product, ends = work_out(out, a, b, matrix)
        assert out[0] == pytest.approx(np.maximum(a, 0.25) / (1 + b) - np.minimum(a, b) * 3)
        assert out[1] == pytest.approx(a @ matrix, rel=1e-14) and set(out[2]) == {-1}
        assert (product, ends) == (pytest.approx(a @ b, rel=1e-14), (a.min(), a.max()))


def test_the_vector_exponential_is_within_two_units_of_the_last_place():
    random = np.random.default_rng(0)
    values = random.uniform(-1, 1, (20_000, 9)) * random.choice([1e-9, 1, 30, 700], (20_000, 1))
    values[0, :4] = 0, -701, -1e6, -np.inf
    exponentiate(out := np.empty_like(values), values)
    assert list(out[0, :4]) == [1, 0, 0, 0]
    assert (np.abs(out - np.exp(values)) <= 2 * np.spacing(np.exp(values)))[1:].all()
