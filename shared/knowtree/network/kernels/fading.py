"""Keeps a competency's weighted sums current as answers come, in O(K) each.

`reweighing` defines the weights. A *round* is a set of tries that do not fade each other: a run of
one exam attempt, or else the answers of one instant. While each round ends before the next begins,
all earlier tries fade by a common factor, so three sums a side are enough:

    OPEN    the latest round
    SHOWN   the closed rounds, as they weigh now
    AGED    the closed rounds, as they will weigh once a try opposes the side

Where rounds overlap, or a try in a closed round is replaced, the row is marked stale instead.
"""

import math
from typing import Any

from knowtree.network.kernels.context import note_form
from knowtree.network.kernels.items import add_try, is_template
from knowtree.network.kernels.layout import (
    AGED,
    LIKELIHOOD,
    OPEN,
    RIGHT_SIDE,
    SHOWN,
    WRONG_SIDE,
    Network,
    State,
)
from knowtree.network.kernels.places import entry_of
from knowtree.network.kernels.repeats import exam_attempt, is_retry, link, replaced_by, unlink
from knowtree.network.kernels.reweighing import add_closed
from knowtree.network.kernels.rounds import round_of
from knowtree.network.kernels.sittings import advance
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, routine
from knowtree.numerics.levels import Levels, over_levels
from knowtree.numerics.vectors import add_scaled


@routine
def admit(network: Network, state: State, answer: Any) -> int:
    """Take an answer that is no earlier than any other. Return its entry, or -1 if it does not
    count. The row's sums are then current, unless it is stale. A shared item's say nothing yet."""
    e = receive(network, state, answer)
    for part in range(state.entries[e].parts if e >= 0 else 0):
        add_to_row(network, state, e + part, answer, 1.0, 1.0)
    return e


@inner
def receive(network: Network, state: State, answer: Any) -> int:
    """Move the student's clock to an answer, and return its entry; or -1 if it does not count."""
    if math.isnan(answer.score):
        return -1
    e = entry_of(network, state, answer.item)
    if is_retry(network, state, e, answer):
        return -1
    note_form(network, state, answer)
    advance(network, state, answer.time)
    return e


@inner
def add_to_row(
    network: Network, state: State, e: int, answer: Any, credit: float, blame: float
) -> None:
    """Make a received answer a try at entry e.

    `credit` and `blame` are how far it opposes the row's wrong and its right answers, from 0 to 1.
    """
    r = state.entries[e].row
    round_number = _enter_round(network, state, r, answer)
    replaced = replaced_by(network, state, e, answer)
    if replaced >= 0:
        state.rows[r].is_stale |= state.tries[replaced].is_closed
        _count_in_round(network, state, replaced, -1)
        unlink(state, replaced)
    elif not is_template(network, answer.item):
        _demote(network, state, e)
    t = link(network, state, e, answer, replaced)
    state.tries[t].round = round_number
    state.tries[t].opposes[WRONG_SIDE] *= credit
    state.tries[t].opposes[RIGHT_SIDE] *= blame
    _count_in_round(network, state, t, 1)


@inner
def _enter_round(network: Network, state: State, r: int, answer: Any) -> int:
    """Return the answer's round. Leave that open, or else mark the row stale."""
    row, sitting = state.rows[r], state.student[0].sitting
    is_later, is_same_sitting = answer.time > row.last_time, row.sitting == sitting
    if is_later:
        row.time_before, row.last_time, row.sitting = row.last_time, answer.time, sitting
    number, was_begun = round_of(network, state, r, exam_attempt(answer), answer.time)
    # Where no answer fades another, a whole sitting can be one round.
    nothing_fades = network.ageing == network.fade[0] == network.fade[1] == 0
    is_same_round = number == row.open_round and (was_begun or not is_later)
    if row.is_open and is_same_sitting and (is_same_round or nothing_fades):
        return number
    overlaps = was_begun or not is_later
    row.is_stale |= overlaps and not nothing_fades
    if not row.is_stale:
        _close_round(network, state, r)
        row.is_open, row.open_round = True, number
    return number


@inner
def _close_round(network: Network, state: State, r: int) -> None:
    """Fade the closed sums by the open round, add it to them, and bring them to this sitting."""
    row, vectors, decayed = state.rows[r], state.vectors, state.student[0].decayed
    left = math.exp(row.decayed - decayed) if decayed > row.decayed else 1.0
    row.decayed = decayed
    if row.last < 0:
        return
    news = row.opposed[0] + row.opposed[1]
    for side in range(2):
        source, due = _closed_sum(network, state, r, side)
        lost = network.fade[side] * row.opposed[side] + network.ageing * news
        kept = math.exp(-lost)
        kept_now = kept if due == lost else _left_after(due)
        _fold_open(vectors[r], side, source, kept_now, kept, left)
        if row.opposers[side]:
            row.shown[side] = row.aged[side] + due
        row.aged[side] += lost
        row.opposed[side], row.opposers[side] = 0.0, 0
    t = row.last
    while t >= 0 and not state.tries[t].is_closed:
        tried = state.tries[t]
        tried.is_closed = True
        for side in range(2):
            tried.stamp[side], tried.lost[side] = row.aged[side], 0.0
        t = tried.previous


@over_levels
def _fold_open(
    levels: Levels, sums: Array, side: int, source: int, kept_now: float, kept: float, left: float
) -> None:
    """Move one side of a row's open round into its closed sums, which keep these shares."""
    for k in levels:
        latest = sums[OPEN + side, k]
        sums[SHOWN + side, k] = left * (kept_now * sums[source, k] + latest)
        sums[AGED + side, k] = left * (kept * sums[AGED + side, k] + latest)
        sums[OPEN + side, k] = 0.0


@inner
def _closed_sum(network: Network, state: State, r: int, side: int) -> tuple[int, float]:
    """The vector that holds a side's closed rounds, and the log weight that the open one takes."""
    row = state.rows[r]
    if row.opposers[side]:
        return AGED + side, (network.fade[side] + network.ageing) * row.opposed[side]
    return SHOWN + side, 0.0


@inner
def _left_after(lost: float) -> float:
    return math.exp(-lost) if lost else 1.0


@inner
def _count_in_round(network: Network, state: State, t: int, sign: int) -> None:
    """Add an item's latest try to the open round, or with a `sign` of -1 take it out."""
    tried = state.tries[t]
    row = state.rows[state.entries[tried.entry].row]
    if row.is_stale:
        return
    add_try(network, state, t, OPEN, sign * network.repeats[0], sign * network.repeats[0])
    for side in range(2):
        row.opposed[side] += sign * tried.opposes[side]
        row.opposers[side] += sign * (tried.opposes[side] > 0)


@inner
def _demote(network: Network, state: State, e: int) -> None:
    """Move each of a fixed item's tries one place down in `repeats`, to make way for a new one."""
    t = state.entries[e].last
    while t >= 0 and state.tries[t].rank < len(network.repeats) - 1:
        tried = state.tries[t]
        change = network.repeats[tried.rank + 1] - network.repeats[tried.rank]
        tried.rank += 1
        add_weighted(network, state, t, change)
        t = tried.earlier


@routine
def add_weighted(network: Network, state: State, t: int, weight: float) -> None:
    """Add a try to its row's sums, with this weight times what fading has left of it."""
    tried = state.tries[t]
    if state.rows[state.entries[tried.entry].row].is_stale:
        return
    if tried.is_closed:
        add_closed(network, state, t, weight)
    else:
        add_try(network, state, t, OPEN, weight, weight)


@inner
def add_log_likelihood(network: Network, state: State, r: int) -> None:
    """Add the weighted log likelihood of a competency's tries to its LIKELIHOOD vector."""
    vectors = state.vectors
    left = _left_after(state.student[0].decayed_now - state.rows[r].decayed)
    for side in range(2):
        source, due = _closed_sum(network, state, r, side)
        add_scaled(vectors[r, LIKELIHOOD], vectors[r, source], left * _left_after(due))
        add_scaled(vectors[r, LIKELIHOOD], vectors[r, OPEN + side], left)
