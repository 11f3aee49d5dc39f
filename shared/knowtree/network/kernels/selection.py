"""What an item's answer X would tell about a set of nodes t, for every item at once.

An answer is expected to lower P(t mastered) P(t not mastered) by exactly Cov(X, t)^2 / Var(X).
With k the level of X's competency c, f[k] = P(X right | k) and all else given the evidence:

    g_t[k] = P(t mastered | k) - P(t mastered)        G[c] = sum_t g_t g_t'        [K, K]
    v[k]   = P(k) (f[k] - P(X right))                 information = v' G[c] v / Var(X)

G passes along the tree like a message: up through P(child's level | parent's), and down through
P(parent's level | child's). So all the items cost O(B K^3 + items K^2), whatever the nodes.

For a shared item, each t hangs from one of the item's steps, and is independent of X given that
step's level. So the same sum runs over the steps, each with the G of the nodes that hang from it.
"""

import math

from knowtree.network.kernels.items import updated
from knowtree.network.kernels.joint import ABLE, CAVITY, FACTOR, pass_down, weigh
from knowtree.network.kernels.layout import LIKELIHOOD, MESSAGE, POSTERIOR, Network, State
from knowtree.network.kernels.places import lookup
from knowtree.network.kernels.shared_items import copy_steps
from knowtree.network.kernels.tags import is_shared, span_of, steps_in, tags_in
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, int64, kernel, routine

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
    """Write G to `forms[0]`, and what each branch sends up to `forms[1]`.

    `forms` [2 or 3, B, K, K] starts at zero. A third gets the part of G from beneath each branch.
    `work` is [3, K, K].
    """
    size, own, sent = levels.shape[1], forms[0], forms[1]
    gap = work[_REST, 0]
    for n in range(len(levels) - 1, -1, -1):
        r = lookup(state, n)
        ratio = math.exp(state.rows[r].log_ratio) if r >= 0 else 1.0
        is_leaf = _is_zero(own[n])
        if wanted[n]:
            _set_gap(network, n, ratio, levels[n], gap)
            _add_square(gap, own[n])
        if n == 0 or (is_leaf and not wanted[n]):
            continue
        _set_step_up(network, state, n, r, work[_STEP])
        if is_leaf:  # its form is the square of one vector, which is far cheaper to carry
            _multiply(work[_STEP], gap, work[_HALF, 0])
            _add_square(work[_HALF, 0], sent[n])
        else:
            _carry(work, own[n], sent[n])
        for i in range(size):
            for j in range(size):
                own[network.parent[n], i, j] += sent[n, i, j]
    for n in range(len(levels) if len(forms) > 2 else 0):
        for i in range(size):
            for j in range(size):
                forms[2, n, i, j] = own[n, i, j]
    for n in range(1, len(levels)):
        r, parent = lookup(state, n), network.parent[n]
        outside = work[_HALF, 0]
        for i in range(size):
            outside[i] = levels[parent, i] / (state.vectors[r, MESSAGE, i] if r >= 0 else 1.0)
        for j in range(size):
            total = 0.0
            for i in range(size):
                work[_STEP, j, i] = outside[i] * network.transition[n, i, j]
                total += work[_STEP, j, i]
            scale = 1 / total
            for i in range(size):
                work[_STEP, j, i] *= scale
                work[_REST, j, i] = own[parent, j, i] - sent[n, j, i]
        _carry(work, work[_REST], own[n])


@inner
def _is_zero(form: Array) -> bool:
    """A sum of squares is zero if its diagonal is."""
    total = 0.0
    for k in range(len(form)):
        total += abs(form[k, k])
    return total == 0


@inner
def _set_gap(network: Network, n: int, ratio: float, level: Array, gap: Array) -> None:
    """Write g for branch n, whose hints have this ratio and whose posterior is `level`."""
    mean = 0.0
    for k in range(len(gap)):
        gap[k] = updated(network.mastery[n, k], ratio)
        mean += level[k] * gap[k]
    for k in range(len(gap)):
        gap[k] -= mean


@inner
def _set_step_up(network: Network, state: State, n: int, r: int, step: Array) -> None:
    """Write P(branch n's level | its parent's, the evidence). `r` is its row, or -1."""
    for i in range(len(step)):
        scale = 1 / state.vectors[r, MESSAGE, i] if r >= 0 else 1.0
        for j in range(len(step)):
            likelihood = state.vectors[r, LIKELIHOOD, j] if r >= 0 else 1.0
            step[i, j] = network.transition[n, i, j] * likelihood * scale


@inner
def _multiply(matrix: Array, vector: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        out[i] = total


@inner
def _add_square(vector: Array, form: Array) -> None:
    for i in range(len(vector)):
        for j in range(len(vector)):
            form[i, j] += vector[i] * vector[j]


@kernel
def rate_items(
    network: Network, state: State, levels: Array, forms: Array, indices: Array, out: Array
) -> None:
    """The information of the items with these `indices`, from the `forms` of `pass_forms`."""
    v = state.traits[0, : levels.shape[1]]
    for place in range(len(indices)):
        index = indices[place]
        item = index + len(levels)
        if is_shared(network, item):
            can, total = _rate_shared(network, state, item, forms, v)
        else:
            c, can = network.parent[item], 0.0
            for k in range(len(v)):
                can += levels[c, k] * network.mastery[item, k]
            for k in range(len(v)):
                v[k] = levels[c, k] * (network.mastery[item, k] - can)
            total = _quadratic(forms, 0, c, v)
        rise = network.whole[index, 1] - network.whole[index, 0]
        right = network.whole[index, 0] + can * rise
        out[place] = total * rise * rise / (right * (1 - right))


@routine
def _rate_shared(
    network: Network, state: State, item: int, forms: Array, v: Array
) -> tuple[float, float]:
    """P(can), and the sum over the nodes t of Cov(can, t)^2."""
    span, joint, total = span_of(network, item), state.joint, 0.0
    steps = network.steps[steps_in(span)]
    copy_steps(network, state, span)
    for s in range(len(steps)):
        for k in range(len(v)):
            joint[CAVITY, s, FACTOR, k] = 1.0
    can, _ = weigh(network.transition, steps, network.tag_can[tags_in(span)], joint)
    pass_down(network.transition, steps, joint, int64(CAVITY))
    pass_down(network.transition, steps, joint, int64(ABLE))
    for s in range(len(steps)):
        for k in range(len(v)):
            v[k] = can * (joint[ABLE, s, POSTERIOR, k] - joint[CAVITY, s, POSTERIOR, k])
        total += _quadratic(forms, 2, steps[s].node, v)
        for child in range(s + 1, len(steps)):
            if steps[child].above == s:
                total -= _quadratic(forms, 1, steps[child].node, v)
    return can, max(total, 0.0)


@inner
def _quadratic(forms: Array, which: int, branch: int, v: Array) -> float:
    """v' form v, for a symmetric form."""
    total = 0.0
    for i in range(len(v)):
        half = forms[which, branch, i, i] * v[i] / 2
        for j in range(i):
            half += forms[which, branch, i, j] * v[j]
        total += 2 * half * v[i]
    return total
