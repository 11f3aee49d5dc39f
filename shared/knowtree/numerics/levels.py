"""Loops over a branch's levels, which take one turn where there are the usual nine.

    @over_levels
    def scale(levels, vectors, r, by):
        for k in levels:
            vectors[r, k] *= by

    scale(vectors, r, 0.5)

The body is compiled twice. In one, `k` is each level in turn. In the other it is all nine at once,
and what it indexes is a vector; see `lanes`. So inside the loop:

- `k` may only be the last index of a C-ordered array of floats, and no other index may be negative;
- there are `+ - * /`, `min` and `max` of two values, and `math.exp`, but no `if` on a value;
- a result for all the levels needs `summed`, `highest` or `lowest`.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, cast

from numba import types
from numba.extending import overload

from knowtree.numerics import lanes
from knowtree.numerics.compiled import inner, rare

Levels = Iterable[int]


def over_levels[**Arguments, Result](
    body: Callable[Concatenate[Levels, Arguments], Result],
) -> Callable[Arguments, Result]:
    """As `inner`, but it supplies `levels`: those of the last axis of the next argument."""
    usual: Any = inner(body)
    general: Any = rare(body)

    def either(*arguments: Any) -> Any:
        count = arguments[0].shape[-1]
        if count == lanes.LANES:
            return usual(lanes.all_at_once(), *arguments)
        return general(range(count), *arguments)

    # Machine code that was cached by different processes is told apart by these names.
    either.__module__, either.__qualname__ = body.__module__, f"{body.__qualname__}.either"
    return cast(Callable[Arguments, Result], inner(either))


def one_by_one(levels: Levels) -> Iterable[int]:
    """The same levels as numbers, for a loop that cannot take them all at once."""
    return levels


@overload(one_by_one, **lanes.INLINED)
def _one_by_one(levels: Any) -> Any:
    if isinstance(levels, types.BaseTuple):
        return lambda levels: range(lanes.LANES)
    return lambda levels: levels


def summed(value: float) -> float:
    """The sum over the levels of this turn of the loop."""
    return value


def highest(value: float) -> float:
    """The highest among the levels of this turn of the loop."""
    return value


def lowest(value: float) -> float:
    """The lowest among the levels of this turn of the loop."""
    return value


lanes.define_reduction(summed, operator.add)
lanes.define_reduction(highest, max)
lanes.define_reduction(lowest, min)
