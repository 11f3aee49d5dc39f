"""Pearl's two passes, one edge at a time. T is the node's transition, i its parent's level.

    up:    likelihood[j] ~ exp(logs[j]) product[j]          message[i] = sum_j T[i,j] likelihood[j]
    down:  posterior[j] = likelihood[j] * sum_i T[i,j] parent_posterior[i] / message[i]

Sums over answers stay in logs, and a product of children's messages moves into them before it can
leave a float's range, so no history underflows. T is positive, so a message is never zero and a
child's old message can be divided out of its parent.
"""

import math

from knowtree.network.kernels.layout import BELOW, LIKELIHOOD, MESSAGE, OUTSIDE, POSTERIOR, PRODUCT
from knowtree.numerics.arrays import Array
from knowtree.numerics.levels import Levels, highest, lowest, over_levels
from knowtree.numerics.vectors import extremes, mixture

_RANGE = 1e50


@over_levels
def exponentiate(levels: Levels, vectors: Array, r: int) -> tuple[float, float]:
    """Turn the logs in LIKELIHOOD into the likelihood, with a maximum of 1.

    What was divided out is exp(a) * b, and (a, b) is returned.
    """
    bottom, top = extremes(vectors[r, LIKELIHOOD])
    most = 0.0
    for k in levels:
        value = vectors[r, PRODUCT, k]
        if bottom < top:  # a topic's logs are usually all zero
            value *= math.exp(vectors[r, LIKELIHOOD, k] - top)
        vectors[r, LIKELIHOOD, k], most = value, max(most, highest(value))
    scale = 1 / most
    for k in levels:
        vectors[r, LIKELIHOOD, k] *= scale
    return top, most


@over_levels
def send_up(levels: Levels, upward: Array, node: int, vectors: Array, r: int, parent: int) -> None:
    """Replace row r's message, in its own row and in its parent's product."""
    has_left_range = False
    for i in levels:
        message = mixture(levels, vectors[r, LIKELIHOOD], upward[node], i)
        if parent >= 0:
            product = vectors[parent, PRODUCT, i] * (message / vectors[r, MESSAGE, i])
            vectors[parent, PRODUCT, i] = product
            has_left_range |= (lowest(product) <= 1 / _RANGE) | (highest(product) >= _RANGE)
        vectors[r, MESSAGE, i] = message
    for i in range(vectors.shape[2] if has_left_range else 0):
        vectors[parent, BELOW, i] += math.log(vectors[parent, PRODUCT, i])
        vectors[parent, PRODUCT, i] = 1.0


@over_levels
def send_down(
    levels: Levels, transition: Array, node: int, vectors: Array, r: int, parent: int
) -> None:
    """Set row r's posterior from its parent's."""
    for i in levels:
        above = vectors[parent, POSTERIOR, i] if parent >= 0 else 1 / vectors.shape[2]
        vectors[r, OUTSIDE, i] = above / vectors[r, MESSAGE, i]
    for j in levels:
        prior = mixture(levels, vectors[r, OUTSIDE], transition[node], j)
        vectors[r, POSTERIOR, j] = prior * vectors[r, LIKELIHOOD, j]
