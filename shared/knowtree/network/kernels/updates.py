"""Puts evidence into one student's state, and leaves every upward message current."""

import math
from typing import Any

from knowtree.compiled import Array, inner, int64, kernel, routine
from knowtree.network.kernels.fading import add_log_likelihood, admit
from knowtree.network.kernels.items import mixed
from knowtree.network.kernels.layout import BELOW, LATEST, LIKELIHOOD, ROWS, Network, State
from knowtree.network.kernels.messages import exponentiate, send_up
from knowtree.network.kernels.places import entry_of, reset, row_of
from knowtree.network.kernels.reweighing import reweigh, weigh_hints
from knowtree.network.kernels.sittings import decayed_at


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
def observe_all(network: Network, state: State, answers: Array) -> None:
    for a in range(len(answers)):
        observe(network, state, answers[a])


@kernel
def move_to(network: Network, state: State, time: int) -> None:
    """Make the messages hold at LATEST, or at a time no earlier than the latest answer."""
    decayed = _decayed(network, state, time)
    if decayed != state.student[0].decayed_now:
        refresh_all(network, state, decayed)


@kernel
def replace_hints(network: Network, state: State, hints: Array) -> None:
    for h in range(len(hints)):
        r = _set_hint(network, state, hints[h])
        if hints[h].node >= len(network.transition):
            weigh_hints(network, state, r)
        propagate(network, state, r)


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
    entry = state.entries[e]
    entry.log_ratio, entry.labelled, r = hint.log_ratio, hint.labelled, int(entry.row)
    if not entry.hinted:
        entry.hinted, entry.next_hinted = True, state.rows[r].hinted
        state.rows[r].hinted = e
    return r


@inner
def propagate(network: Network, state: State, r: int) -> None:
    """Pass on a change in row r, up to the root."""
    while r >= 0:
        _refresh(network, state, r)
        r = state.rows[r].parent


@kernel
def refresh_all(network: Network, state: State, decayed: float) -> None:
    """Pass every message again, for when the first sitting has lost this log weight."""
    state.student[0].decayed_now = decayed
    for r in range(state.used[ROWS] - 1, -1, -1):
        _refresh(network, state, r)


@inner
def _refresh(network: Network, state: State, r: int) -> None:
    row, vectors = state.rows[r], state.vectors
    for k in range(vectors.shape[2]):
        vectors[r, LIKELIHOOD, k] = vectors[r, BELOW, k]
    if row.last >= 0:
        add_log_likelihood(network, state, r)
    exponentiate(vectors, r)
    if row.log_ratio != 0:
        ratio = math.exp(row.log_ratio)
        for k in range(vectors.shape[2]):
            vectors[r, LIKELIHOOD, k] *= mixed(network.mastery[row.node, k], ratio)
    send_up(network.transition, row.node, vectors, r, row.parent)
