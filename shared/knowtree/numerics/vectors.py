"""Small operations on vectors over a branch's levels, for kernels to call."""

from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner
from knowtree.numerics.levels import Levels, highest, lowest, one_by_one, over_levels, summed


@over_levels
def fill(levels: Levels, target: Array, value: float) -> None:
    for k in levels:
        target[k] = value


@over_levels
def copy(levels: Levels, target: Array, source: Array) -> None:
    for k in levels:
        target[k] = source[k]


@over_levels
def add_scaled(levels: Levels, target: Array, source: Array, weight: float) -> None:
    for k in levels:
        target[k] += weight * source[k]


@over_levels
def dot(levels: Levels, first: Array, second: Array) -> float:
    total = 0.0
    for k in levels:
        total += summed(first[k] * second[k])
    return total


@over_levels
def extremes(levels: Levels, values: Array) -> tuple[float, float]:
    """The lowest and the highest."""
    low = high = values[0]
    for k in levels:
        low, high = min(low, lowest(values[k])), max(high, highest(values[k]))
    return low, high


@inner
def mixture(levels: Levels, weights: Array, rows: Array, k: int) -> float:
    """The sum over j of weights[j] * rows[j, k], inside a loop over `levels` whose turn is k."""
    total = 0.0
    for j in one_by_one(levels):
        total += weights[j] * rows[j, k]
    return total


@over_levels
def multiply(levels: Levels, target: Array, weights: Array, rows: Array) -> None:
    """Set the target to a vector times a matrix."""
    for k in levels:
        target[k] = mixture(levels, weights, rows, k)
