"""EM with quasi-Newton acceleration.

The M-step is one scoring step on the expected log posterior. Alone it crawls along the ridge where
correlations trade against slopes, and stops wherever patience ends. Correcting it with the last few
steps (L-BFGS, with the M-step as its first guess at the curvature) reaches the top. A step is taken
only if it raises the log posterior.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from knowtree.calibration.prior import Prior
from knowtree.numerics.arrays import Array

_MEMORY = 8
_MOST_STEPS = 300
_LONGEST_MOVE = 2.0


class Point(NamedTuple):
    x: Array
    value: float
    gradient: Array
    gathered: Array


def climb(
    evaluate: Callable[[Array], Point], prior: Prior, start: Array, tolerance: float
) -> Iterator[Point]:
    """Yield ever higher points, until three steps together gain less than `tolerance`."""
    point = evaluate(start)
    yield point
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    recent = deque([point.value], maxlen=4)
    for _ in range(_MOST_STEPS):
        better = _search(evaluate, point, _direction(prior, point, memory))
        if better is None:
            return
        move, change = better.x - point.x, point.gradient - better.gradient
        curvature = _dot(move, change)
        if curvature > 0:
            memory.append((move, change, curvature))
        point = better
        yield point
        recent.append(point.value)
        if len(recent) == recent.maxlen and recent[-1] - recent[0] < tolerance:
            return


def _direction(prior: Prior, point: Point, memory: deque[tuple[Array, Array, float]]) -> Array:
    direction, shares = point.gradient.copy(), []
    for move, change, curvature in reversed(memory):
        shares.append(_dot(move, direction) / curvature)
        direction -= shares[-1] * change
    direction = prior.solve(point.gathered, direction)
    for move, change, curvature in memory:
        direction += (shares.pop() - _dot(change, direction) / curvature) * move
    return direction


def _search(evaluate: Callable[[Array], Point], point: Point, direction: Array) -> Point | None:
    length = _LONGEST_MOVE / max(np.abs(direction).max(), _LONGEST_MOVE)
    for _ in range(12):
        candidate = evaluate(point.x + length * direction)
        if candidate.value > point.value:
            return candidate
        length /= 3
    return None


def _dot(a: Array, b: Array) -> float:
    """Not BLAS, whose sums depend on how many threads it has."""
    return float(np.einsum("i,i", a, b))
