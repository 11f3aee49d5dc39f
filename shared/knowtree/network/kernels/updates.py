"""Puts evidence into one student's state, and leaves every upward message current.

In a course with shared items, answers go through `sharing` instead.
"""

from typing import Any

from knowtree.network.kernels.fading import admit
from knowtree.network.kernels.layout import LATEST, ROWS, Network, State
from knowtree.network.kernels.passes import propagate, refresh_all
from knowtree.network.kernels.places import entry_of, reset, row_of
from knowtree.network.kernels.reweighing import reweigh, weigh_hints
from knowtree.network.kernels.sittings import decayed_at
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, int64, kernel, routine


@inner
def observe(network: Network, state: State, answer: Any) -> None:
    """Add an answer that is no earlier than any other: O(depth).

    The first answer of a sitting fades all earlier ones, and so costs a pass over the rows.
    """
    e = admit(network, state, answer)
    if e < 0:
        return
    r, student = int64(state.entries[e].row), state.student[0]
    if state.rows[r].is_stale:
        reweigh(network, state, r)
    if state.entries[e].hinted:
        weigh_hints(network, state, r)
    if student.decayed_now == student.decayed:
        propagate(network, state, r)
    else:
        refresh_all(network, state, student.decayed)


@kernel
def extend(network: Network, state: State, answers: Array, hints: Array) -> None:
    """Add answers that are in time order, and replace some hints."""
    for a in range(len(answers)):
        observe(network, state, answers[a])
    for h in range(len(hints)):
        r = _set_hint(network, state, hints[h])
        if hints[h].node >= len(network.transition):
            weigh_hints(network, state, r)
        propagate(network, state, r)


@kernel
def move_to(network: Network, state: State, time: int) -> None:
    """Make the messages hold at LATEST, or at a time no earlier than the latest answer."""
    decayed = _decayed(network, state, time)
    if decayed != state.student[0].decayed_now:
        refresh_all(network, state, decayed)


@kernel
def load(network: Network, state: State, answers: Array, hints: Array, at: int, more: int) -> None:
    """Fill the state from a whole history as it stood `at` a time, passing each message once.

    Room is left for so many `more` answers, hints or nodes to read.
    """
    reset(state, len(answers) + len(hints) + more)
    row_of(network, state, 0)
    for a in range(len(answers)):
        if answers[a].time <= at:
            admit(network, state, answers[a])
    for h in range(len(hints)):
        _set_hint(network, state, hints[h])
    settle(network, state, at)


@kernel
def settle(network: Network, state: State, at: int) -> None:
    """Bring every row's sums up to date, and pass every message as it holds `at` a time."""
    for r in range(state.used[ROWS]):
        if state.rows[r].is_stale:
            reweigh(network, state, r)
        if state.rows[r].hinted >= 0:
            weigh_hints(network, state, r)
    refresh_all(network, state, _decayed(network, state, at))


@inner
def _decayed(network: Network, state: State, time: int) -> float:
    return decayed_at(network, state, state.student[0].last_time if time == LATEST else time)


@routine
def _set_hint(network: Network, state: State, hint: Any) -> int:
    """Return the row that holds the hint."""
    if hint.node < len(network.transition):
        r = row_of(network, state, hint.node)
        state.rows[r].log_ratio, state.rows[r].labelled = hint.log_ratio, hint.labelled
        return r
    e = entry_of(network, state, hint.node)
    for part in range(e, e + state.entries[e].parts):
        entry = state.entries[part]
        entry.log_ratio, entry.labelled = hint.log_ratio, hint.labelled
        if not entry.hinted:
            entry.hinted, entry.next_hinted = True, state.rows[entry.row].hinted
            state.rows[entry.row].hinted = part
    return int(state.entries[e].row)
