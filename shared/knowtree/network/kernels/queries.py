"""Reads probabilities from a state whose upward messages are current."""

import math

from knowtree.compiled import Array, inner, kernel, routine
from knowtree.network.kernels.collaborative import fold_in, is_open, tilt
from knowtree.network.kernels.context import set_terms, wholly_right
from knowtree.network.kernels.items import answer_ratio, updated
from knowtree.network.kernels.layout import APPLIED, ENTRIES, POSTERIOR, ROWS, Network, State
from knowtree.network.kernels.messages import send_down
from knowtree.network.kernels.places import lookup, row_of
from knowtree.network.kernels.support import ANSWERS, support_of_entry, support_of_row, tally


@inner
def _descend(network: Network, state: State, branch: int) -> int:
    """Set the posteriors from the root to a branch. Their rows are `state.path[:depth]`, upward."""
    r, depth = lookup(state, branch), 0
    if r < 0:
        r = row_of(network, state, branch)
    while r >= 0:
        state.path[depth] = r
        depth += 1
        r = state.rows[r].parent
    for step in range(depth - 1, -1, -1):
        row = state.rows[state.path[step]]
        send_down(network.transition, row.node, state.vectors, state.path[step], row.parent)
    if len(network.factors) and is_open(network, state, state.path[0]):
        send_all_down(network, state)
        fold_in(network, state)
    return depth


@inner
def send_all_down(network: Network, state: State) -> None:
    for r in range(state.used[ROWS]):
        send_down(network.transition, state.rows[r].node, state.vectors, r, state.rows[r].parent)


@inner
def _mastery(network: Network, node: int, posterior: Array, ratio: float) -> float:
    total = 0.0
    for k in range(len(posterior)):
        mastery = network.mastery[node, k]
        total += posterior[k] * (mastery if ratio == 1 else updated(mastery, ratio))
    return total


@inner
def _ratio(log_ratio: float) -> float:
    return 1.0 if log_ratio == 0 else math.exp(log_ratio)


@inner
def _of_row(network: Network, state: State, r: int) -> float:
    row = state.rows[r]
    return _mastery(network, row.node, state.vectors[r, POSTERIOR], _ratio(row.log_ratio))


@inner
def _of_entry(network: Network, state: State, e: int) -> float:
    entry = state.entries[e]
    ratio = answer_ratio(network, state, e) * _ratio(entry.log_ratio)
    return _mastery(network, entry.item, state.vectors[entry.row, POSTERIOR], ratio)


@kernel
def chance(network: Network, state: State, item: int) -> float:
    """P(a new try at the item is wholly right)."""
    _descend(network, state, network.parent[item])
    e = lookup(state, item)
    ratio = _ratio(state.entries[e].log_ratio) if e >= 0 else 1.0
    can = _mastery(network, item, state.vectors[state.path[0], POSTERIOR], ratio)
    right, shift = wholly_right(network, item, can), 0.0
    set_terms(network, state, state.path[0], e)
    for term in range(len(state.terms)):
        shift += network.context[term] * state.terms[term]
    return updated(right, _ratio(shift))


@kernel
def read_node(network: Network, state: State, node: int) -> float:
    is_item = node >= len(network.transition)
    _descend(network, state, network.parent[node] if is_item else node)
    if not is_item:
        return _of_row(network, state, state.path[0])
    e = lookup(state, node)
    if e >= 0:
        return _of_entry(network, state, e)
    return _mastery(network, node, state.vectors[state.path[0], POSTERIOR], 1.0)


@kernel
def read_path(network: Network, state: State, branch: int, mastery: Array) -> int:
    """Write the mastery of a branch and of each topic above it, and return how many they are."""
    depth = _descend(network, state, branch)
    for step in range(depth):
        mastery[step] = _of_row(network, state, state.path[step])
    return depth


@kernel
def read_profile(
    network: Network, state: State, levels: Array, mastery: Array, answers: Array, support: Array
) -> None:
    """Write each branch's posterior to `levels` [B, K], and the other outputs [N] for each node."""
    _read_levels(network, state, levels)
    tally(network, state)
    branches = len(network.transition)
    for node in range(len(network.parent)):
        branch = node if node < branches else network.parent[node]
        mastery[node] = _mastery(network, node, levels[branch], 1.0)
        answers[node] = support[node] = 0
    for r in range(state.used[ROWS]):
        node = state.rows[r].node
        mastery[node] = _of_row(network, state, r)
        answers[node], support[node] = state.tallies[r, ANSWERS], support_of_row(network, state, r)
    for e in range(state.used[ENTRIES]):
        node = state.entries[e].item
        mastery[node] = _of_entry(network, state, e)
        answers[node], support[node] = state.entries[e].tries, support_of_entry(network, state, e)


@routine
def read_reached(
    network: Network, state: State, node: Array, mastery: Array, support: Array
) -> int:
    """Write only the nodes with evidence at or beneath them, parents first, and count them."""
    rows: int = state.used[ROWS]
    tally(network, state)
    send_all_down(network, state)
    if len(network.factors):
        fold_in(network, state)
    for r in range(rows):
        node[r], mastery[r] = state.rows[r].node, _of_row(network, state, r)
        support[r] = support_of_row(network, state, r)
    for e in range(state.used[ENTRIES]):
        node[rows + e], mastery[rows + e] = state.entries[e].item, _of_entry(network, state, e)
        support[rows + e] = support_of_entry(network, state, e)
    return rows + int(state.used[ENTRIES])


@routine
def _read_levels(network: Network, state: State, levels: Array) -> None:
    for node in range(len(network.transition)):
        r = lookup(state, node)
        if r >= 0:
            send_down(network.transition, node, state.vectors, r, state.rows[r].parent)
        for j in range(levels.shape[1]):
            if r >= 0:
                levels[node, j] = state.vectors[r, POSTERIOR, j]
                continue
            levels[node, j] = 0.0
            for i in range(levels.shape[1]):
                levels[node, j] += levels[network.parent[node], i] * network.transition[node, i, j]
    if len(network.factors):
        fold_in(network, state)
    for node in range(len(network.factors)):
        r = lookup(state, node)
        if network.factors[node, 0] == APPLIED and (r < 0 or is_open(network, state, r)):
            tilt(network, state, node, levels[node])
