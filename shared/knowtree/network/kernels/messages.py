"""Pearl's two passes, one edge at a time. T is the node's transition, i its parent's level.

    up:    likelihood[j] = exp(log_likelihood[j] - max)     message[i] = sum_j T[i,j] likelihood[j]
    down:  posterior[j] = likelihood[j] * sum_i T[i,j] parent_posterior[i] / message[i]

Sums over answers and children stay in logs, so no history underflows. T is positive, so a message
is never zero and a child's old message can be divided out of its parent.
"""

import math

from knowtree.compiled import Array, inner
from knowtree.network.kernels.layout import BELOW, LIKELIHOOD, MESSAGE, POSTERIOR


@inner
def exponentiate(vectors: Array, r: int) -> float:
    """Take LIKELIHOOD out of logs in place, and return the log of the scale that was removed."""
    top: float = vectors[r, LIKELIHOOD, 0]
    for k in range(1, vectors.shape[2]):
        top = max(top, vectors[r, LIKELIHOOD, k])
    for k in range(vectors.shape[2]):
        vectors[r, LIKELIHOOD, k] = math.exp(vectors[r, LIKELIHOOD, k] - top)
    return top


@inner
def send_up(transition: Array, node: int, vectors: Array, r: int, parent: int) -> None:
    """Replace row r's message, in its own row and in its parent's sum."""
    for i in range(vectors.shape[2]):
        message = 0.0
        for j in range(vectors.shape[2]):
            message += transition[node, i, j] * vectors[r, LIKELIHOOD, j]
        if parent >= 0:
            vectors[parent, BELOW, i] += math.log(message / vectors[r, MESSAGE, i])
        vectors[r, MESSAGE, i] = message


@inner
def outside(vectors: Array, r: int, parent: int, i: int) -> float:
    """The weight of the parent's level i, with row r's own evidence divided out."""
    above = vectors[parent, POSTERIOR, i] if parent >= 0 else 1 / vectors.shape[2]
    weight: float = above / vectors[r, MESSAGE, i]
    return weight


@inner
def send_down(transition: Array, node: int, vectors: Array, r: int, parent: int) -> None:
    """Set row r's posterior from its parent's."""
    for j in range(vectors.shape[2]):
        vectors[r, POSTERIOR, j] = 0.0
    for i in range(vectors.shape[2]):
        weight = outside(vectors, r, parent, i)
        for j in range(vectors.shape[2]):
            vectors[r, POSTERIOR, j] += weight * transition[node, i, j]
    for j in range(vectors.shape[2]):
        vectors[r, POSTERIOR, j] *= vectors[r, LIKELIHOOD, j]
