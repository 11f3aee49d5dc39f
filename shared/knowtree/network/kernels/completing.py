"""Looks for a quick way to finish a test within its blueprint, to spare a call of the solver."""

from typing import NamedTuple

from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, kernel

SLACK = 1e-7
"""By so much a sum of floats may pass a bound."""
_SECOND_THOUGHTS = 2


class Columns(NamedTuple):
    """What an item of each kind adds to each requirement, as a sparse matrix by columns."""

    first: Array  # [kinds + 1]
    row: Array
    amount: Array
    weight: Array  # [rows], one over the square of the largest amount


@kernel
def complete(columns: Columns, stock: Array, low: Array, high: Array, taken: Array) -> bool:
    """Fill `taken` with kinds of item, and say whether their sums end between the bounds [rows].

    Each is the kind that best keeps pace, and is then chosen again with all the others in place.
    False does not show that no way exists. `stock` [kinds] is how many items are left of each kind.
    It and the bounds are used up.
    """
    for place in range(len(taken)):
        taken[place] = _best(columns, stock, low, high, len(taken) - place)
        if taken[place] < 0:
            return False
        _take(columns, stock, low, high, taken[place], 1)
    for turn in range(_SECOND_THOUGHTS * len(taken)):
        if _is_met(low, high):
            break
        place = turn % len(taken)
        _take(columns, stock, low, high, taken[place], -1)
        taken[place] = _best(columns, stock, low, high, 1)
        _take(columns, stock, low, high, taken[place], 1)
    return _is_met(low, high)


@inner
def _take(columns: Columns, stock: Array, low: Array, high: Array, kind: int, count: int) -> None:
    stock[kind] -= count
    for at in range(columns.first[kind], columns.first[kind + 1]):
        low[columns.row[at]] -= count * columns.amount[at]
        high[columns.row[at]] -= count * columns.amount[at]


@inner
def _is_met(low: Array, high: Array) -> bool:
    is_met = True
    for row in range(len(low)):
        is_met &= low[row] <= SLACK and high[row] >= -SLACK
    return is_met


@inner
def _best(columns: Columns, stock: Array, low: Array, high: Array, left: int) -> int:
    """The kind nearest to an even part of what so many items have `left` to add; or -1."""
    best, least_cost, part = -1, 1e300, 1 / left
    for kind in range(len(stock)):
        cost = 0.0
        for at in range(columns.first[kind], columns.first[kind + 1]):
            row, amount = columns.row[at], columns.amount[at]
            least, most = low[row] * part, high[row] * part
            miss, miss_with_none = max(least - amount, amount - most, 0.0), max(least, -most, 0.0)
            cost += (miss * miss - miss_with_none * miss_with_none) * columns.weight[row]
        if stock[kind] > 0 and cost < least_cost:
            best, least_cost = kind, cost
    return best
