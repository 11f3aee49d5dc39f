"""Weighs a competency's counted answers.

Answer j fades answer i if it is strictly later and they do not name the same exam attempt.
With s the scores of the answers that fade i, the exponents on i's likelihood are

    wrong part: exp(-fade[0] * sum(s))        right part: exp(-fade[1] * sum(1 - s))

`reweigh` computes this from all the answers. `extend` gets the same sums from the newest alone.
"""

import math

from knowtree.compiled import inner, routine
from knowtree.network.kernels.items import add_answer, answer_ratio, mixed, updated
from knowtree.network.kernels.layout import BELOW, CLOSED, NEVER, OPEN, VECTORS, Network, State


@inner
def extend(network: Network, state: State, e: int) -> bool:
    """Add a first answer to an item in O(K). False: sittings overlap, and nothing was done."""
    entry = state.entries[e]
    r = entry.row
    row = state.rows[r]
    levels = network.mastery.shape[1]
    if entry.time > row.last_time and (entry.attempt == 0 or entry.attempt > row.top_attempt):
        for side in range(2):
            for k in range(levels):
                state.vectors[r, CLOSED + side, k] += state.vectors[r, OPEN + side, k]
                state.vectors[r, OPEN + side, k] = 0.0
        row.closed_time, row.open_attempt = row.last_time, entry.attempt
        row.top_attempt = max(row.top_attempt, entry.attempt)
    elif entry.attempt != row.open_attempt or entry.time <= row.closed_time:
        return False
    row.last_time = entry.time
    for side in range(2):
        rate = network.fade[side] * (1 - entry.score if side else entry.score)
        if rate > 0:
            kept = math.exp(-rate)
            for k in range(levels):
                state.vectors[r, CLOSED + side, k] *= kept
    add_answer(network, state, entry, OPEN, 1.0, 1.0)
    return True


@routine
def reweigh(network: Network, state: State, r: int) -> None:
    """Recompute a competency's sums from its counted answers and its items' hints."""
    row = state.rows[r]
    for k in range(network.mastery.shape[1]):
        state.vectors[r, BELOW, k] = 0.0
        for vector in range(CLOSED, VECTORS):
            state.vectors[r, vector, k] = 0.0
    row.last_time = row.closed_time = NEVER
    row.open_attempt = row.top_attempt = 0
    if row.last >= 0:
        _add_answers(network, state, r)
    e = row.hinted
    while e >= 0:
        entry = state.entries[e]
        answer, hint = answer_ratio(network, entry), math.exp(entry.log_ratio)
        for k in range(network.mastery.shape[1]):
            can = updated(network.mastery[entry.item, k], answer)
            state.vectors[r, BELOW, k] += math.log(mixed(can, hint))
        e = entry.next_hinted


@inner
def _add_answers(network: Network, state: State, r: int) -> None:
    """Walk back in time. `later[a]` sums the later scores of attempt a; `later[0]`, of all."""
    row, entries, later = state.rows[r], state.entries, state.later
    e = summed = row.last
    row.last_time, row.open_attempt = entries[e].time, entries[e].attempt
    while e >= 0:
        entry = entries[e]
        while entries[summed].time > entry.time:
            score, attempt = entries[summed].score, entries[summed].attempt
            later[0, 0] += score
            later[0, 1] += 1 - score
            if attempt:
                later[attempt, 0] += score
                later[attempt, 1] += 1 - score
            summed = entries[summed].previous
        named = entry.attempt > 0
        wrong = math.exp(-network.fade[0] * (later[0, 0] - named * later[entry.attempt, 0]))
        right = math.exp(-network.fade[1] * (later[0, 1] - named * later[entry.attempt, 1]))
        is_open = entry.attempt == row.open_attempt and (named or entry.time == row.last_time)
        add_answer(network, state, entry, OPEN if is_open else CLOSED, wrong, right)
        if not is_open:
            row.closed_time = max(row.closed_time, entry.time)
        row.top_attempt = max(row.top_attempt, entry.attempt)
        e = entry.previous
    later[0, 0] = later[0, 1] = 0.0
    e = row.last if row.top_attempt else -1
    while e >= 0:
        later[entries[e].attempt, 0] = later[entries[e].attempt, 1] = 0.0
        e = entries[e].previous
