"""The weight of each of a competency's tries, from all of them. `fading` keeps the same up to date.

A weight is an exponent on a try's likelihood. A try has a wrong side and a right side, weighed
apart. Try j is *after* try i if it is strictly later, unless both are in one of the `rounds`.
With o[j] how much j opposes the side, i's weight on that side is

    repeats[rank] exp(-the decay since i) exp(-sum over j after i of (fade o[j] + ageing n[j]))

n[j] is all that j opposes on both sides, usually 1, if some try after j opposes this side.
Otherwise it is o[j]. So each later answer ages an earlier one, but a run of right answers does not
age right answers until a wrong one ends it, and the reverse. A right answer thus never lowers
mastery, and a steady student's answers keep their true proportions.
"""

import math
from typing import Any

from knowtree.network.kernels.items import add_try, answer_ratio, mixed, updated
from knowtree.network.kernels.layout import AGED, BELOW, SHOWN, VECTORS, Network, State
from knowtree.network.kernels.places import clear_round
from knowtree.numerics.compiled import inner, routine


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
    t = summed = row.last
    while t >= 0:
        while tries[summed].time > tries[t].time:
            _add_to_later(network, state, summed)
            summed = tries[summed].previous
        _weigh(network, state, t)
        t = tries[t].previous
    clear_round(state, 0)
    t = row.last
    while t >= 0:
        clear_round(state, tries[t].round)
        t = tries[t].previous


@inner
def _weigh(network: Network, state: State, t: int) -> None:
    """The tries after t are all the later ones, less those of its round if it has one."""
    tried = state.tries[t]
    later, in_round, has_round = state.rounds[0], state.rounds[tried.round], tried.round > 0
    tried.is_closed = True
    for side in range(2):
        tried.lost[side] = later.lost_now[side] - has_round * in_round.lost_now[side]
        tried.stamp[side] = has_round * in_round.lost_aged[side] - later.lost_aged[side]
        tried.is_opposed[side] = later.opposers[side] > has_round * in_round.opposers[side]
    if not state.entries[tried.entry].muted:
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
        _add_to_sums(state.rounds[0], side, now, aged, opposes > 0)
        if tried.round:
            _add_to_sums(state.rounds[tried.round], side, now, aged, opposes > 0)


@inner
def _add_to_sums(sums: Any, side: int, now: float, aged: float, opposes: bool) -> None:
    sums.lost_now[side] += now
    sums.lost_aged[side] += aged
    sums.opposers[side] += opposes


@routine
def weigh_hints(network: Network, state: State, r: int) -> None:
    """Recompute what the hints on a competency's items say of its level."""
    for k in range(network.mastery.shape[1]):
        state.vectors[r, BELOW, k] = 0.0
    e = state.rows[r].hinted
    while e >= 0:
        entry = state.entries[e]
        if entry.parts == 1:
            answer, hint = answer_ratio(network, state, e), math.exp(entry.log_ratio)
            for k in range(network.mastery.shape[1]):
                can = updated(network.mastery[entry.item, k], answer)
                state.vectors[r, BELOW, k] += math.log(mixed(can, hint))
        elif entry.hint_message >= 0:
            for k in range(network.mastery.shape[1]):
                state.vectors[r, BELOW, k] += state.messages[entry.hint_message, 0, k]
        e = entry.next_hinted
