"""What an item's answer X would tell about a set of nodes t, for every item at once.

An answer is expected to lower P(t mastered) P(t not mastered) by exactly Cov(X, t)^2 / Var(X).
With k the level of X's competency c, f[k] = P(X right | k) and all else given the evidence:

    g_t[k] = P(t mastered | k) - P(t mastered)        G[c] = sum_t g_t g_t'        [K, K]
    v[k]   = P(k) (f[k] - P(X right))                 information = v' G[c] v / Var(X)

G passes along the tree like a message: up through P(child's level | parent's), and down through
P(parent's level | child's). So all the items cost O(B K^3 + items K^2), whatever the nodes.
"""

import math

from knowtree.compiled import Array, inner, kernel, routine
from knowtree.network.kernels.items import updated
from knowtree.network.kernels.layout import LIKELIHOOD, MESSAGE, Network, State
from knowtree.network.kernels.places import lookup

_USUAL = 9
_STEP, _HALF, _REST = range(3)


@routine
def _carry(work: Array, form: Array, out: Array) -> None:
    """Add step form step' to `out`."""
    if len(form) == _USUAL:
        _product(work, form, out, _USUAL)
    else:
        _product(work, form, out, len(form))


@inner
def _product(work: Array, form: Array, out: Array, levels: int) -> None:
    for i in range(levels):
        for j in range(levels):
            total = 0.0
            for k in range(levels):
                total += work[_STEP, i, k] * form[j, k]
            work[_HALF, i, j] = total
    for i in range(levels):
        for j in range(i + 1):
            total = 0.0
            for k in range(levels):
                total += work[_HALF, i, k] * work[_STEP, j, k]
            out[i, j] += total
            out[j, i] = out[i, j]


@kernel
def pass_forms(
    network: Network, state: State, levels: Array, wanted: Array, forms: Array, work: Array
) -> None:
    """Write G to `forms[0]`. `forms` [2, B, K, K] starts at zero, and `work` is [3, K, K]."""
    size, own, sent = levels.shape[1], forms[0], forms[1]
    for n in range(len(levels) - 1, -1, -1):
        r = lookup(state, n)
        if wanted[n]:
            ratio, mean = math.exp(state.rows[r].log_ratio) if r >= 0 else 1.0, 0.0
            for k in range(size):
                work[_REST, 0, k] = updated(network.mastery[n, k], ratio)
                mean += levels[n, k] * work[_REST, 0, k]
            for i in range(size):
                for j in range(size):
                    own[n, i, j] += (work[_REST, 0, i] - mean) * (work[_REST, 0, j] - mean)
        if n:
            for i in range(size):
                for j in range(size):
                    work[_STEP, i, j] = network.transition[n, i, j]
                    if r >= 0:
                        work[_STEP, i, j] *= (
                            state.vectors[r, LIKELIHOOD, j] / state.vectors[r, MESSAGE, i]
                        )
            _carry(work, own[n], sent[n])
            for i in range(size):
                for j in range(size):
                    own[network.parent[n], i, j] += sent[n, i, j]
    for n in range(1, len(levels)):
        r, parent = lookup(state, n), network.parent[n]
        for j in range(size):
            total = 0.0
            for i in range(size):
                outside = levels[parent, i] / (state.vectors[r, MESSAGE, i] if r >= 0 else 1.0)
                work[_STEP, j, i] = outside * network.transition[n, i, j]
                total += work[_STEP, j, i]
            for i in range(size):
                work[_STEP, j, i] /= total
                work[_REST, j, i] = own[parent, j, i] - sent[n, j, i]
        _carry(work, work[_REST], own[n])


@kernel
def rate_items(
    network: Network, levels: Array, forms: Array, indices: Array, v: Array, out: Array
) -> None:
    """The information of the items with these `indices`. `v` [K] is scratch."""
    for place in range(len(indices)):
        index = indices[place]
        item = index + len(levels)
        c, can = network.parent[item], 0.0
        for k in range(len(v)):
            can += levels[c, k] * network.mastery[item, k]
        for k in range(len(v)):
            v[k] = levels[c, k] * (network.mastery[item, k] - can)
        total = 0.0
        for i in range(len(v)):
            half = forms[c, i, i] * v[i] / 2
            for j in range(i):
                half += forms[c, i, j] * v[j]
            total += 2 * half * v[i]
        rise = network.whole[index, 1] - network.whole[index, 0]
        right = network.whole[index, 0] + can * rise
        out[place] = total * rise * rise / (right * (1 - right))
