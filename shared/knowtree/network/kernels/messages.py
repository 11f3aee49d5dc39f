"""Pearl's two passes, one edge at a time. T is the node's transition, i its parent's level.

    up:    likelihood[j] ~ exp(logs[j]) product[j]          message[i] = sum_j T[i,j] likelihood[j]
    down:  posterior[j] = likelihood[j] * sum_i T[i,j] parent_posterior[i] / message[i]

Sums over answers stay in logs, and a product of children's messages moves into them before it can
leave a float's range, so no history underflows. T is positive, so a message is never zero and a
child's old message can be divided out of its parent.

Each pass is compiled apart for the usual number of levels, so that its loops unroll.
"""

import math

from knowtree.network.kernels.layout import BELOW, LIKELIHOOD, MESSAGE, OUTSIDE, POSTERIOR, PRODUCT
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, routine

_USUAL = 9
_RANGE = 1e50


@inner
def exponentiate(vectors: Array, r: int) -> tuple[float, float]:
    """Turn the logs in LIKELIHOOD into the likelihood, with a maximum of 1.

    What was divided out is exp(a) * b, and (a, b) is returned.
    """
    top: float = vectors[r, LIKELIHOOD, 0]
    for k in range(1, vectors.shape[2]):
        top = max(top, vectors[r, LIKELIHOOD, k])
    most = 0.0
    for k in range(vectors.shape[2]):
        below_top = vectors[r, LIKELIHOOD, k] - top
        value = vectors[r, PRODUCT, k] * (math.exp(below_top) if below_top else 1.0)
        vectors[r, LIKELIHOOD, k], most = value, max(most, value)
    scale = 1 / most
    for k in range(vectors.shape[2]):
        vectors[r, LIKELIHOOD, k] *= scale
    return top, most


@routine
def send_up(transition: Array, node: int, vectors: Array, r: int, parent: int) -> None:
    """Replace row r's message, in its own row and in its parent's product."""
    if vectors.shape[2] == _USUAL:
        _send_up(transition, node, vectors, r, parent, _USUAL)
    else:
        _send_up(transition, node, vectors, r, parent, vectors.shape[2])


@inner
def _send_up(
    transition: Array, node: int, vectors: Array, r: int, parent: int, levels: int
) -> None:
    for i in range(levels):
        message = 0.0
        for j in range(levels):
            message += transition[node, i, j] * vectors[r, LIKELIHOOD, j]
        if parent >= 0:
            product = vectors[parent, PRODUCT, i] * (message / vectors[r, MESSAGE, i])
            if not 1 / _RANGE < product < _RANGE:
                vectors[parent, BELOW, i] += math.log(product)
                product = 1.0
            vectors[parent, PRODUCT, i] = product
        vectors[r, MESSAGE, i] = message


@routine
def send_down(transition: Array, node: int, vectors: Array, r: int, parent: int) -> None:
    """Set row r's posterior from its parent's."""
    if vectors.shape[2] == _USUAL:
        _send_down(transition, node, vectors, r, parent, _USUAL)
    else:
        _send_down(transition, node, vectors, r, parent, vectors.shape[2])


@inner
def _send_down(
    transition: Array, node: int, vectors: Array, r: int, parent: int, levels: int
) -> None:
    for i in range(levels):
        above = vectors[parent, POSTERIOR, i] if parent >= 0 else 1 / levels
        vectors[r, OUTSIDE, i] = above / vectors[r, MESSAGE, i]
    for j in range(levels):
        prior = 0.0
        for i in range(levels):
            prior += vectors[r, OUTSIDE, i] * transition[node, i, j]
        vectors[r, POSTERIOR, j] = prior * vectors[r, LIKELIHOOD, j]
