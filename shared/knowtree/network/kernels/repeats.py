"""Turns answers into tries: which of them count, and which replace another.

Answers are offered in time order. Each attempt at an item gives one try: the last answer of an
exam attempt, or the first of a practice attempt. Every answer to a template is an attempt of its
own, but for a retry in a named practice attempt.
"""

from typing import Any

from knowtree.network.kernels.items import is_template
from knowtree.network.kernels.layout import RIGHT_SIDE, TRIES, WRONG_SIDE, Network, State
from knowtree.network.kernels.places import slot_in_attempt, store
from knowtree.network.kernels.sittings import SITTING_GAP
from knowtree.numerics.compiled import inner
from knowtree.numerics.vectors import fill


@inner
def is_retry(network: Network, state: State, e: int, answer: Any) -> bool:
    """Whether the answer repeats its item within a practice attempt. Ask once for each answer."""
    if not answer.practice:
        return False
    if answer.attempt:
        slot, key = slot_in_attempt(state, answer.attempt, answer.item)
        was_met = bool(state.table[slot, 0] == key)
        store(state, slot, key, 0)
        return was_met
    entry = state.entries[e]
    is_soon = bool(answer.time - entry.practised < SITTING_GAP)
    entry.practised = answer.time
    return is_soon and not is_template(network, answer.item)


@inner
def exam_attempt(answer: Any) -> int:
    """The number of the exam attempt that the answer names, or 0."""
    return 0 if answer.practice else int(answer.attempt)


@inner
def replaced_by(network: Network, state: State, e: int, answer: Any) -> int:
    """The try whose place the answer takes, or -1."""
    t: int = state.entries[e].last
    if t < 0 or is_template(network, answer.item):
        return -1
    only_the_latest_counts = len(network.repeats) == 2
    attempt, latest = exam_attempt(answer), state.tries[t]
    is_same_attempt = attempt == latest.attempt and (attempt > 0 or answer.time == latest.time)
    return t if only_the_latest_counts or is_same_attempt else -1


@inner
def unlink(state: State, t: int) -> None:
    """Take an item's latest try out of the lists and the sums of scores."""
    tried = state.tries[t]
    entry = state.entries[tried.entry]
    row = state.rows[entry.row]
    entry.last = tried.earlier
    if tried.previous >= 0:
        state.tries[tried.previous].next = tried.next
    if tried.next >= 0:
        state.tries[tried.next].previous = tried.previous
    else:
        row.last = tried.previous
    _count(state, t, -1)


@inner
def link(network: Network, state: State, e: int, answer: Any, place: int) -> int:
    """Make the answer its item's latest try. It is kept at `place`, or at a new one for -1."""
    t = place
    if t < 0:
        t = state.used[TRIES]
        state.used[TRIES] += 1
    tried, entry, student = state.tries[t], state.entries[e], state.student[0]
    row = state.rows[entry.row]
    tried.time, tried.score, tried.pattern = answer.time, answer.score, answer.pattern
    tried.entry, tried.attempt, tried.rank, tried.is_closed = e, exam_attempt(answer), 0, False
    tried.decayed, tried.instant = student.decayed, student.instant
    tried.earlier, tried.previous, tried.next = entry.last, row.last, -1
    # A repeat is news only as far as it differs, so drilling one item fades no other's answers.
    tried.opposes[WRONG_SIDE], tried.opposes[RIGHT_SIDE] = answer.score, 1 - answer.score
    if entry.last >= 0 and not is_template(network, answer.item):
        tried.opposes[WRONG_SIDE] *= 1 - state.tries[entry.last].score
        tried.opposes[RIGHT_SIDE] *= state.tries[entry.last].score
    if entry.parts > 1:
        row.has_shared = True
        fill(state.messages[t, WRONG_SIDE], 0.0)
        fill(state.messages[t, RIGHT_SIDE], 0.0)
    if row.last >= 0:
        state.tries[row.last].next = t
    entry.last = row.last = t
    _count(state, t, 1)
    return t


@inner
def _count(state: State, t: int, sign: int) -> None:
    tried, student = state.tries[t], state.student[0]
    entry = state.entries[tried.entry]
    row = state.rows[entry.row]
    entry.tries += sign
    row.tries += sign
    entry.score += sign * tried.score
    row.score += sign * tried.score
    if entry.part == 0:
        student.tries += sign
        student.score += sign * tried.score
