"""Which of a student's tries at an item counts. Tries are offered in time order."""

from typing import Any

from knowtree.compiled import inner, routine
from knowtree.network.kernels.layout import NEVER, State
from knowtree.network.kernels.places import slot_of, store

PRACTICE_GAP = 12 * 3600 * 1_000_000


@inner
def admit(state: State, e: int, answer: Any) -> bool:
    """Make `answer` the counted one of entry e, unless it is a retry within a practice attempt."""
    entry = state.entries[e]
    if answer.practice and _is_retry(state, e, answer):
        return False
    row = state.rows[entry.row]
    if row.last != e:
        if entry.answered:
            state.entries[entry.next].previous = entry.previous
            if entry.previous >= 0:
                state.entries[entry.previous].next = entry.next
        if row.last >= 0:
            state.entries[row.last].next = e
        entry.previous, row.last = row.last, e
    entry.time, entry.score, entry.pattern = answer.time, answer.score, answer.pattern
    entry.attempt = 0 if answer.practice else answer.attempt
    entry.answered = True
    return True


@routine
def _is_retry(state: State, e: int, answer: Any) -> bool:
    entry = state.entries[e]
    if answer.attempt == 0:
        retry = bool(answer.time - entry.practised < PRACTICE_GAP)
        entry.practised = answer.time
        return retry
    key = (answer.attempt << 32) + answer.item
    slot, generation = slot_of(state, key), state.rows[entry.row].generation
    retry = bool(state.table[slot, 1] == generation)
    store(state, slot, key, generation)
    return retry


@routine
def forget(state: State, r: int) -> None:
    """Drop every try at a competency's items, so that they can be offered again."""
    row = state.rows[r]
    while row.last >= 0:
        entry = state.entries[row.last]
        entry.answered, entry.practised = False, NEVER
        row.last = entry.previous
    row.generation += 1
