"""The weight of each of a competency's tries, from all of them. `fading` keeps the same up to date.

A weight is an exponent on a try's likelihood. A try has a wrong side and a right side, weighed
apart. Try j is *after* try i if it is strictly later, unless both are of one exam attempt and one
sitting. With o[j] how much j opposes the side, i's weight on that side is

    repeats[rank] exp(-the decay since i) exp(-sum over j after i of (fade o[j] + ageing n[j]))

n[j] is all that j opposes on both sides, usually 1, if some try after j opposes this side.
Otherwise it is o[j]. So each later answer ages an earlier one, but a run of right answers does not
age right answers until a wrong one ends it, and the reverse. A right answer thus never lowers
mastery, and a steady student's answers keep their true proportions.
"""

import math

from knowtree.compiled import inner, routine
from knowtree.network.kernels.items import add_try, answer_ratio, mixed, updated
from knowtree.network.kernels.layout import AGED, BELOW, SHOWN, VECTORS, Network, State

# `state.later[a]` has these sums over the later tries of exam attempt a, and `[0]` over all.
_LOST_NOW, _LOST_AGED, _OPPOSERS = range(3)


@routine
def reweigh(network: Network, state: State, r: int) -> None:
    """Recompute a competency's sums from its tries, and leave all its rounds closed."""
    row, tries = state.rows[r], state.tries
    for vector in range(SHOWN, VECTORS):
        for k in range(network.mastery.shape[1]):
            state.vectors[r, vector, k] = 0.0
    for side in range(2):
        row.aged[side] = row.opposed[side] = 0.0
        row.shown[side] = -math.inf
        row.opposers[side] = 0
    row.is_open = row.is_stale = False
    if row.last < 0:
        return
    row.decayed = tries[row.last].decayed
    t = summed = sitting_end = row.last
    while t >= 0:
        while tries[summed].time > tries[t].time:
            _add_to_later(network, state, summed)
            summed = tries[summed].previous
        if tries[t].sitting != tries[sitting_end].sitting:
            _clear_attempts(state, sitting_end)
            sitting_end = t
        _weigh(network, state, t)
        t = tries[t].previous
    _clear_attempts(state, sitting_end)
    _clear(state, 0)


@inner
def _after(state: State, attempt: int, what: int, side: int) -> float:
    """A sum over the tries that are after one of this attempt."""
    same_attempt = state.later[attempt, what, side] if attempt else 0.0
    return float(state.later[0, what, side] - same_attempt)


@inner
def _weigh(network: Network, state: State, t: int) -> None:
    tried = state.tries[t]
    entry = state.entries[tried.entry]
    tried.is_closed = True
    for side in range(2):
        tried.lost[side] = _after(state, tried.attempt, _LOST_NOW, side)
        tried.stamp[side] = -_after(state, tried.attempt, _LOST_AGED, side)
        tried.is_opposed[side] = _after(state, tried.attempt, _OPPOSERS, side) > 0
    if not entry.muted:
        add_closed(network, state, t, network.repeats[tried.rank])


@inner
def add_closed(network: Network, state: State, t: int, weight: float) -> None:
    """Add a closed try to SHOWN and AGED, with this weight times what fading has left of it."""
    tried = state.tries[t]
    row = state.rows[state.entries[tried.entry].row]
    weight *= math.exp(tried.decayed - row.decayed)
    wrong = math.exp(-max(tried.lost[0], row.shown[0] - tried.stamp[0]))
    right = math.exp(-max(tried.lost[1], row.shown[1] - tried.stamp[1]))
    add_try(network, state, t, SHOWN, weight * wrong, weight * right)
    wrong = math.exp(tried.stamp[0] - row.aged[0])
    right = math.exp(tried.stamp[1] - row.aged[1])
    add_try(network, state, t, AGED, weight * wrong, weight * right)


@inner
def _add_to_later(network: Network, state: State, t: int) -> None:
    tried = state.tries[t]
    if state.entries[tried.entry].muted:
        return
    news = tried.opposes[0] + tried.opposes[1]
    for side in range(2):
        opposes = tried.opposes[side]
        aged = network.fade[side] * opposes + network.ageing * news
        now = aged if tried.is_opposed[side] else (network.fade[side] + network.ageing) * opposes
        _add_to_sums(state, 0, side, now, aged, opposes > 0)
        if tried.attempt:
            _add_to_sums(state, tried.attempt, side, now, aged, opposes > 0)


@inner
def _add_to_sums(
    state: State, attempt: int, side: int, now: float, aged: float, opposes: bool
) -> None:
    state.later[attempt, _LOST_NOW, side] += now
    state.later[attempt, _LOST_AGED, side] += aged
    state.later[attempt, _OPPOSERS, side] += opposes


@inner
def _clear_attempts(state: State, t: int) -> None:
    """Zero the sums of the attempts in the sitting that ends with try t."""
    sitting = state.tries[t].sitting
    while t >= 0 and state.tries[t].sitting == sitting:
        if state.tries[t].attempt:
            _clear(state, state.tries[t].attempt)
        t = state.tries[t].previous


@inner
def _clear(state: State, attempt: int) -> None:
    for what in range(3):
        state.later[attempt, what, 0] = state.later[attempt, what, 1] = 0.0


@routine
def weigh_hints(network: Network, state: State, r: int) -> None:
    """Recompute what the hints on a competency's items say of its level."""
    for k in range(network.mastery.shape[1]):
        state.vectors[r, BELOW, k] = 0.0
    e = state.rows[r].hinted
    while e >= 0:
        entry = state.entries[e]
        answer, hint = answer_ratio(network, state, e), math.exp(entry.log_ratio)
        for k in range(network.mastery.shape[1]):
            can = updated(network.mastery[entry.item, k], answer)
            state.vectors[r, BELOW, k] += math.log(mixed(can, hint))
        e = entry.next_hinted
