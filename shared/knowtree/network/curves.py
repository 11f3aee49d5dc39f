"""From parameters to probability tables. z is the grid of K levels.

P(level j | parent's level i)  ~  exp(-cost(z[j] - correlation z[i] - shift))
P(can | level k)               =  sigmoid(slope z[k] + intercept)
P(mastered | level k)          =  sigmoid((expected score[k] - pass mark) / softness)

cost(d) is d^2 / 2 (1 - correlation^2) until its slope reaches `tail`, and straight from there on.
No heavier tail would do: where the cost is not convex, a right answer can lower a topic's mastery.
"""

import numpy as np

from knowtree.numerics.arrays import Array

_OUTER = 0.1
_SOFTNESS = 0.03
_SURE = 1e-6
_LEAST_EXPONENT = -450  # so that no message is zero


def grid(levels: int) -> Array:
    reach = min(np.sqrt(levels - 1), 4)
    return np.linspace(-reach, reach, levels)


def outer(levels: int) -> Array:
    """The levels that stand for all that lies beyond them. A coarse grid has none to spare."""
    return np.isin(np.arange(levels), (0, levels - 1)) & (levels >= 7)


def sigmoid(x: Array) -> Array:
    result: Array = 1 / (1 + np.exp(-np.clip(x, -30, 30)))
    return result


def deviations(correlation: Array, shift: Array, levels: int) -> Array:
    """[B, K, K]: how far each level of a child is from its mean at each level of the parent."""
    z = grid(levels)
    result: Array = z - (correlation[:, None] * z + shift[:, None])[:, :, None]
    return result


def cost_slopes(correlation: Array, deviation: Array, tail: float | None) -> Array:
    """[B, K, K]: the slope of the cost at each deviation."""
    limit = np.inf if tail is None else tail
    result: Array = np.clip(deviation / (1 - correlation[:, None, None] ** 2), -limit, limit)
    return result


def transitions(
    correlation: Array, shift: Array, joined: Array, levels: int, tail: float | None
) -> Array:
    """[B, K, K]. A branch that is `joined` to its parent has its parent's level."""
    variance = 1 - correlation[:, None, None] ** 2
    deviation = deviations(correlation, shift, levels)
    slope = cost_slopes(correlation, deviation, tail)
    exponent = slope * (slope * variance / 2 - deviation)
    exponent[joined] = np.where(np.eye(levels), 0, -np.inf)
    density = np.exp(np.maximum(exponent - exponent.max(axis=2, keepdims=True), _LEAST_EXPONENT))
    result: Array = density / density.sum(axis=2, keepdims=True)
    return result


def usual_shares(levels: int) -> Array:
    """[K]: how a standard normal population is spread over the levels."""
    density = np.exp(-(grid(levels) ** 2) / 2)
    result: Array = density / density.sum()
    return result


def can_do(slope: Array, intercept: Array, levels: int) -> Array:
    """However hard or easy the pilot found a node, the outer levels can win or lose it."""
    can = sigmoid(slope[:, None] * grid(levels) + intercept[:, None])
    if outer(levels).any():
        can[:, 0] *= _OUTER
        can[:, -1] = 1 - _OUTER * (1 - can[:, -1])
    return can


def outer_derivatives(can: Array) -> Array:
    """[items, 2]: at the first and last level, d logit(can) / d intercept. Elsewhere it is 1."""
    rare = np.column_stack([can[:, 0], 1 - can[:, -1]])
    result: Array = (1 - rare / _OUTER) / (1 - rare)
    return result


def softness(spread: Array) -> Array:
    """The logistic scale that matches a score's standard deviation at one level."""
    result: Array = np.hypot(_SOFTNESS, spread * np.sqrt(3) / np.pi)[:, None]
    return result


def mastery(logit: Array) -> Array:
    """Never quite 0 or 1, so that no label is impossible."""
    return _SURE + (1 - 2 * _SURE) * sigmoid(logit)
