"""Reads probabilities from a state whose upward messages are current."""

import math

from knowtree.network.kernels.collaborative import fold_in, is_open, takes_estimate, tilt
from knowtree.network.kernels.context import add_competency_terms, set_terms, wholly_right
from knowtree.network.kernels.items import answer_ratio, updated
from knowtree.network.kernels.layout import ENTRIES, POSTERIOR, ROWS, Network, State
from knowtree.network.kernels.messages import send_down
from knowtree.network.kernels.passes import send_all_down, send_down_to
from knowtree.network.kernels.places import lookup, row_of
from knowtree.network.kernels.shared_items import can_do
from knowtree.network.kernels.support import ANSWERS, support_of_entry, support_of_row, tally
from knowtree.network.kernels.tags import competency_of, is_shared, span_of
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import boolean, inner, int64, kernel, routine
from knowtree.numerics.levels import Levels, over_levels, summed
from knowtree.numerics.vectors import copy, multiply


@inner
def _descend(network: Network, state: State, branch: int) -> int:
    """As `send_down_to`, for a branch that may have no row yet, and with similar students."""
    r = lookup(state, branch)
    if r < 0:
        r = row_of(network, state, branch)
    depth = send_down_to(network, state, r)
    if len(network.factors) and is_open(network, state, r):
        _find_traits(network, state)
    return depth


@routine
def _find_traits(network: Network, state: State) -> None:
    if len(network.factors):
        send_all_down(network, state)
        fold_in(network, state)


@inner
def _mastery(network: Network, node: int, posterior: Array, ratio: float) -> float:
    return _mean_updated(posterior, network.mastery[node], ratio)


@over_levels
def _mean_updated(levels: Levels, posterior: Array, curve: Array, ratio: float) -> float:
    total = 0.0
    for k in levels:
        total += summed(posterior[k] * (curve[k] if ratio == 1 else updated(curve[k], ratio)))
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
    """For an item with one competency, whose posterior is set."""
    entry = state.entries[e]
    ratio = answer_ratio(network, state, e) * _ratio(entry.log_ratio)
    return _mastery(network, entry.item, state.vectors[entry.row, POSTERIOR], ratio)


@kernel
def chance(network: Network, state: State, item: int) -> float:
    """P(a new try at the item is wholly right)."""
    e = lookup(state, item)
    set_terms(state, e)
    if is_shared(network, item):
        can = _can_do_shared(network, state, item)
    else:
        _descend(network, state, network.parent[item])
        ratio = _ratio(state.entries[e].log_ratio) if e >= 0 else 1.0
        can = _mastery(network, item, state.vectors[state.path[0], POSTERIOR], ratio)
        add_competency_terms(network, state, item, state.path[0], 1.0)
    right, shift = wholly_right(network, item, can), 0.0
    for term in range(len(state.terms)):
        shift += network.context[term] * state.terms[term]
    return updated(right, _ratio(shift))


@inner
def _can_do_shared(network: Network, state: State, item: int) -> float:
    """For a new try. Each competency adds to its context as far as it matters to the item."""
    span = span_of(network, item)
    for tag in range(span.tags):
        r = lookup(state, competency_of(network, span, tag))
        send_down_to(network, state, r)
        add_competency_terms(network, state, item, r, network.tags[span.first_tag + tag].importance)
    _find_traits(network, state)
    return can_do(network, state, item, boolean(False))


@kernel
def read_node(network: Network, state: State, node: int) -> float:
    is_item = node >= len(network.transition)
    if is_item and is_shared(network, node):
        _find_traits(network, state)
        return can_do(network, state, int64(node), boolean(True))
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
        if node >= branches and is_shared(network, node):
            mastery[node] = can_do(network, state, node, boolean(True))
        else:
            mastery[node] = _mastery(network, node, levels[branch], 1.0)
        answers[node] = support[node] = 0
    for r in range(state.used[ROWS]):
        node = state.rows[r].node
        mastery[node] = _of_row(network, state, r)
        answers[node], support[node] = state.tallies[r, ANSWERS], support_of_row(network, state, r)
    for e in range(state.used[ENTRIES]):
        node = state.entries[e].item
        if state.entries[e].parts == 1:
            mastery[node] = _of_entry(network, state, e)
        answers[node], support[node] = state.entries[e].tries, support_of_entry(network, state, e)


@inner
def read_reached(
    network: Network, state: State, node: Array, mastery: Array, support: Array
) -> int:
    """Write only the nodes with evidence at or beneath them, parents first, and count them."""
    count: int = state.used[ROWS]
    tally(network, state)
    send_all_down(network, state)
    if len(network.factors):
        fold_in(network, state)
    for r in range(count):
        node[r], mastery[r] = state.rows[r].node, _of_row(network, state, r)
        support[r] = support_of_row(network, state, r)
    for e in range(state.used[ENTRIES]):
        entry = state.entries[e]
        if entry.part > 0:
            continue
        if entry.parts > 1:
            mastery[count] = can_do(network, state, int64(entry.item), boolean(True))
        else:
            mastery[count] = _of_entry(network, state, e)
        node[count], support[count] = entry.item, support_of_entry(network, state, e)
        count += 1
    return count


@routine
def _read_levels(network: Network, state: State, levels: Array) -> None:
    for node in range(len(network.transition)):
        r = lookup(state, node)
        if r >= 0:
            send_down(network.transition, node, state.vectors, r, state.rows[r].parent)
            copy(levels[node], state.vectors[r, POSTERIOR])
        else:
            multiply(levels[node], levels[network.parent[node]], network.transition[node])
    if len(network.factors):
        fold_in(network, state)
    for node in range(len(network.factors)):
        if takes_estimate(network, state, node):
            tilt(network, state, node, levels[node])
