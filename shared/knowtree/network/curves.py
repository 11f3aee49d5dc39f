"""From parameters to probability tables. z is the grid of K levels.

P(level j | parent's level i)  ~  exp(-(z[j] - correlation z[i] - shift)^2 / 2 (1 - correlation^2))
P(can | level k)               =  sigmoid(slope z[k] + intercept)
P(mastered | level k)          =  sigmoid((expected score[k] - pass mark) / softness)
"""

import numpy as np

from knowtree.compiled import Array

_OUTER = 0.1
_SOFTNESS = 0.03
_SURE = 1e-6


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


def transitions(correlation: Array, shift: Array, levels: int) -> Array:
    variance = 1 - correlation[:, None, None] ** 2
    exponent = -(deviations(correlation, shift, levels) ** 2) / (2 * variance)
    density = np.exp(np.maximum(exponent - exponent.max(axis=2, keepdims=True), -450))
    result: Array = density / density.sum(axis=2, keepdims=True)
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
