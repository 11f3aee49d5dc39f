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
from knowtree.numerics.levels import Levels, one_by_one, over_levels, summed
from knowtree.numerics.vectors import dot, fill, mixture, multiply

_STEP, _HALF, _REST = range(3)
"""The matrices of `work`. A step is kept with the level that it leads to first."""


@over_levels
def _carry(levels: Levels, work: Array, form: Array, out: Array) -> None:
    """Add step' form step to `out`."""
    step, half = work[_STEP], work[_HALF]
    for i in one_by_one(levels):
        for j in levels:
            half[i, j] = mixture(levels, form[i], step, j)
    for i in one_by_one(levels):
        for j in levels:
            total = out[i, j]
            for k in one_by_one(levels):
                total += step[k, i] * half[k, j]
            out[i, j] = total


@routine
def _pass_forms(
    network: Network, state: State, levels: Array, wanted: Array, forms: Array, work: Array
) -> None:
    """Write G to `forms[0]`, and what each branch sends up to `forms[1]`.

    `forms` [2 or 3, B, K, K] starts at zero. A third gets the part of G from beneath each branch.
    `work` is [3, K, K].
    """
    held, sent = forms[0], forms[1]
    gap = work[_REST, 0]
    for n in range(len(levels) - 1, -1, -1):
        r = lookup(state, n)
        ratio = math.exp(state.rows[r].log_ratio) if r >= 0 else 1.0
        is_leaf = _is_zero(held[n])
        if wanted[n]:
            _set_gap(gap, network.mastery[n], ratio, levels[n])
            _add_square(gap, held[n])
        if n == 0 or (is_leaf and not wanted[n]):
            continue
        _set_step_up(work[_STEP], network.upward[n], state.vectors, r)
        if is_leaf:  # its form is the square of one vector, which is far cheaper to carry
            multiply(work[_HALF, 0], gap, work[_STEP])
            _add_square(work[_HALF, 0], sent[n])
        else:
            _carry(work, held[n], sent[n])
        _set_sum(held[network.parent[n]], held[network.parent[n]], sent[n], 1.0)
    for n in range(len(levels) if len(forms) > 2 else 0):
        _set_sum(forms[2, n], forms[2, n], held[n], 1.0)
    for n in range(1, len(levels)):
        r, parent = lookup(state, n), network.parent[n]
        _set_step_down(work, network.transition[n], levels[parent], state.vectors, r)
        _set_sum(work[_REST], held[parent], sent[n], -1.0)
        _carry(work, work[_REST], held[n])


@inner
def _is_zero(form: Array) -> bool:
    """A sum of squares is zero if its diagonal is."""
    total = 0.0
    for k in range(len(form)):
        total += abs(form[k, k])
    return total == 0


@over_levels
def _set_gap(levels: Levels, gap: Array, curve: Array, ratio: float, posterior: Array) -> None:
    """Write g for a branch with this curve of mastery, whose hints have this ratio."""
    for k in levels:
        gap[k] = updated(curve[k], ratio)
    mean = dot(posterior, gap)
    for k in levels:
        gap[k] -= mean


@over_levels
def _set_step_up(levels: Levels, step: Array, upward: Array, vectors: Array, r: int) -> None:
    """Write P(a branch's level | its parent's, the evidence). `r` is its row, or -1."""
    for i in levels:
        scale = 1 / vectors[r, MESSAGE, i] if r >= 0 else 1.0
        for j in one_by_one(levels):
            likelihood = vectors[r, LIKELIHOOD, j] if r >= 0 else 1.0
            step[j, i] = upward[j, i] * likelihood * scale


@over_levels
def _set_step_down(
    levels: Levels, work: Array, transition: Array, above: Array, vectors: Array, r: int
) -> None:
    """Write P(the parent's level | a branch's, the evidence). `above` is the parent's posterior."""
    outside = work[_HALF, 0]
    for i in levels:
        outside[i] = above[i] / (vectors[r, MESSAGE, i] if r >= 0 else 1.0)
    for j in levels:
        scale = 1 / mixture(levels, outside, transition, j)
        for i in one_by_one(levels):
            work[_STEP, i, j] = outside[i] * transition[i, j] * scale


@over_levels
def _set_sum(levels: Levels, out: Array, form: Array, other: Array, sign: float) -> None:
    for i in one_by_one(levels):
        for j in levels:
            out[i, j] = form[i, j] + sign * other[i, j]


@over_levels
def _add_square(levels: Levels, vector: Array, form: Array) -> None:
    for i in one_by_one(levels):
        for j in levels:
            form[i, j] += vector[i] * vector[j]


@kernel
def rate_items(
    network: Network,
    state: State,
    levels: Array,
    wanted: Array,
    forms: Array,
    work: Array,
    indices: Array,
    out: Array,
) -> None:
    """Write what the items with these `indices` would tell of the `wanted` branches.

    `levels` is each branch's posterior. `forms` and `work` are as `_pass_forms` takes them.
    """
    _pass_forms(network, state, levels, wanted, forms, work)
    v = state.traits[0][: levels.shape[1]]
    for place in range(len(indices)):
        index = indices[place]
        item = index + len(levels)
        if is_shared(network, item):
            can, total = _rate_shared(network, state, item, forms, v)
        else:
            c = network.parent[item]
            can = dot(levels[c], network.mastery[item])
            _set_spread(v, levels[c], network.mastery[item], can)
            total = _quadratic(v, forms[0, c])
        rise = network.whole[index, 1] - network.whole[index, 0]
        right = network.whole[index, 0] + can * rise
        out[place] = total * rise * rise / (right * (1 - right))


@over_levels
def _set_spread(levels: Levels, v: Array, posterior: Array, curve: Array, can: float) -> None:
    for k in levels:
        v[k] = posterior[k] * (curve[k] - can)


@routine
def _rate_shared(
    network: Network, state: State, item: int, forms: Array, v: Array
) -> tuple[float, float]:
    """P(can), and the sum over the nodes t of Cov(can, t)^2."""
    span, joint, total = span_of(network, item), state.joint, 0.0
    steps = network.steps[steps_in(span)]
    copy_steps(network, state, span)
    for s in range(len(steps)):
        fill(joint[CAVITY, s, FACTOR], 1.0)
    can, _ = weigh(network.upward, steps, network.tag_can[tags_in(span)], joint)
    pass_down(network.transition, steps, joint, int64(CAVITY))
    pass_down(network.transition, steps, joint, int64(ABLE))
    for s in range(len(steps)):
        for k in range(len(v)):
            v[k] = can * (joint[ABLE, s, POSTERIOR, k] - joint[CAVITY, s, POSTERIOR, k])
        total += _quadratic(v, forms[2, steps[s].node])
        for child in range(s + 1, len(steps)):
            if steps[child].above == s:
                total -= _quadratic(v, forms[1, steps[child].node])
    return can, max(total, 0.0)


@over_levels
def _quadratic(levels: Levels, v: Array, form: Array) -> float:
    """v' form v."""
    total = 0.0
    for k in levels:
        total += summed(mixture(levels, v, form, k) * v[k])
    return total
