"""Finds or makes a student's row for a branch and entry for an item, in constant time."""

from knowtree.network.kernels.layout import (
    ENTRIES,
    LIKELIHOOD,
    MASK,
    MESSAGE,
    MOST_TAGS,
    NEVER,
    PRODUCT,
    ROUNDS,
    ROWS,
    TRIES,
    VECTORS,
    Network,
    State,
)
from knowtree.network.kernels.tags import competency_of, is_shared, span_of
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, kernel, routine
from knowtree.numerics.levels import Levels, over_levels


@inner
def slot_of(state: State, key: int) -> int:
    """The slot that holds `key`, or else the empty slot where it belongs, whose value is -1."""
    mask = state.used[MASK]
    slot: int = ((key * 0x2545F4914F6CDD1D) >> 32) & mask
    while state.table[slot, 0] != key and state.table[slot, 0] >= 0:
        slot = (slot + 1) & mask
    return slot


@inner
def store(state: State, slot: int, key: int, value: int) -> None:
    state.table[slot, 0] = key
    state.table[slot, 1] = value


@kernel
def copy_table(old: State, new: State) -> None:
    """Put every key of one state in the empty and larger table of another."""
    for slot in range(old.used[MASK] + 1):
        key = old.table[slot, 0]
        if key >= 0:
            store(new, slot_of(new, key), key, old.table[slot, 1])


@inner
def lookup(state: State, node: int) -> int:
    """The node's row or entry, or -1."""
    place: int = state.table[slot_of(state, node), 1]
    return place


@inner
def slot_in_attempt(state: State, attempt: int, node: int) -> tuple[int, int]:
    """The slot and the key for a node within a named attempt."""
    key = (attempt << 32) + node
    return slot_of(state, key), key


@inner
def new_round(state: State) -> int:
    number: int = state.used[ROUNDS]
    state.used[ROUNDS] += 1
    clear_round(state, number)
    return number


@inner
def clear_round(state: State, number: int) -> None:
    sums = state.rounds[number]
    for side in range(2):
        sums.lost_now[side] = sums.lost_aged[side] = 0.0
        sums.opposers[side] = 0


@routine
def reset(state: State, facts: int) -> None:
    """Empty the state for a student with so many answers and hints, in time of that order."""
    slots = 64
    facts *= state.used[MOST_TAGS]
    while slots < 2 * (min(len(state.rows), facts * len(state.path)) + 2 * facts):
        slots *= 2
    slots = min(slots, len(state.table))
    for slot in range(slots):
        state.table[slot, 0] = state.table[slot, 1] = -1
    state.used[ROWS] = state.used[ENTRIES] = state.used[TRIES] = state.used[ROUNDS] = 0
    new_round(state)
    state.used[MASK] = slots - 1
    student = state.student[0]
    student.last_time = NEVER
    student.decayed = student.decayed_now = student.score = student.surplus = 0.0
    student.form[0] = student.form[1] = 0.0
    student.at_once = student.tries = student.sitting = student.instant = 0
    student.last_rank = student.reweighed = 0
    student.is_sealed = False


@routine
def row_of(network: Network, state: State, node: int) -> int:
    """Rows are made parents first, so counting them down visits children before parents."""
    missing, parent = 0, -1
    while node >= 0:
        parent = lookup(state, node)
        if parent >= 0:
            break
        state.path[missing] = node
        missing += 1
        node = network.parent[node]
    for step in range(missing - 1, -1, -1):
        parent = _new_row(state, state.path[step], parent)
    return parent


@inner
def _new_row(state: State, node: int, parent: int) -> int:
    r: int = state.used[ROWS]
    state.used[ROWS] += 1
    store(state, slot_of(state, node), node, r)
    row = state.rows[r]
    row.node, row.parent, row.last, row.hinted = node, parent, -1, -1
    row.last_time = row.time_before = NEVER
    row.log_ratio = row.decayed = row.score = 0.0
    row.tries = row.sitting = row.open_round = 0
    row.labelled = row.is_open = row.is_stale = row.has_shared = False
    for side in range(2):
        row.aged[side] = row.shown[side] = row.opposed[side] = 0.0
        row.opposers[side] = 0
    _clear_vectors(state.vectors[r])
    return r


@over_levels
def _clear_vectors(levels: Levels, vectors: Array) -> None:
    for vector in range(VECTORS):
        for k in levels:
            vectors[vector, k] = 1.0 if vector in (PRODUCT, LIKELIHOOD, MESSAGE) else 0.0


@inner
def entry_of(network: Network, state: State, item: int) -> int:
    """The item's entry, or the first of a shared item's."""
    e = lookup(state, item)
    if e >= 0:
        return e
    e = int(state.used[ENTRIES])
    store(state, slot_of(state, item), item, e)
    parts = span_of(network, item).tags if is_shared(network, item) else 1
    state.used[ENTRIES] += parts
    for part in range(parts):
        competency = network.parent[item]
        if parts > 1:
            competency = competency_of(network, span_of(network, item), part)
        entry = state.entries[e + part]
        entry.item, entry.row, entry.practised = item, row_of(network, state, competency), NEVER
        entry.last, entry.tries, entry.hint_message = -1, 0, -1
        entry.parts, entry.part = parts, part
        entry.log_ratio = entry.score = 0.0
        entry.hinted = entry.labelled = entry.muted = False
    return e
