"""Takes an answer in a course with shared items.

An answer to a shared item is a try in each of its competencies, with a message from `joint` for its
likelihood. Each competency then fades that try like any other.

Who is to blame for a wrong answer depends on what else is known. So once a competency's level has
moved, the messages of its recent shared tries are fitted again. That work is bounded for each
answer, and is decided by the answers before it, so the same history gives the same state.
"""

from typing import Any

from knowtree.network.kernels.fading import add_to_row, add_weighted, receive
from knowtree.network.kernels.items import pattern_likelihood
from knowtree.network.kernels.joint import FITTED, chance_of_part, divide_out, fit_messages
from knowtree.network.kernels.layout import POSTERIOR, RIGHT_SIDE, WHOLE, WRONG_SIDE, Network, State
from knowtree.network.kernels.passes import propagate, refresh_all, send_down_to
from knowtree.network.kernels.repeats import replaced_by
from knowtree.network.kernels.reweighing import reweigh, weigh_hints
from knowtree.network.kernels.shared_items import copy_steps, refresh_steps
from knowtree.network.kernels.tags import span_of, steps_in, tag_step, tags_in
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, int64, routine
from knowtree.numerics.vectors import add_scaled, copy, fill

_RECENT_TRIES = 48
_MOST_REFITS = 4  # for each competency of an answer
_DRIFT = 0.045  # of the whole range of levels: a quarter of a standard deviation
_FREE_REWEIGHING, _REWEIGHING_A_TRY = 2_000_000, 50
_LEVEL = POSTERIOR - 1  # the vector of FITTED that holds the posterior, mixed over the sides


@inner
def observe(network: Network, state: State, answer: Any, may_defer: bool) -> None:
    """Add an answer that is no earlier than any other, and leave every upward message current.

    The state is sealed if the answer ties with the one before it and should have come first. It is
    also sealed if rounds keep overlapping, which would cost the square of the history's length:
    rows are then left stale for a while, but only if it `may_defer`.
    """
    student, rank = state.student[0], span_of(network, answer.item).rank
    is_out_of_order = answer.time == student.last_time and rank < student.last_rank
    e = receive(network, state, answer)
    if e < 0:
        return
    student.last_rank = rank
    student.is_sealed |= is_out_of_order
    if student.decayed_now != student.decayed:
        refresh_all(network, state, student.decayed)
    if state.entries[e].parts > 1:
        _add_shared(network, state, e, answer, may_defer)
        return
    r = int64(state.entries[e].row)
    _add_try(network, state, e, answer, 1.0, 1.0, may_defer)
    if state.entries[e].hinted:
        weigh_hints(network, state, r)
    propagate(network, state, r)
    if state.rows[r].has_shared:
        send_down_to(network, state, r)
        _reconsider(network, state, r, _mean_level(state.vectors[r, POSTERIOR]))


@routine
def _add_try(
    network: Network,
    state: State,
    e: int,
    answer: Any,
    credit: float,
    blame: float,
    may_defer: bool,
) -> None:
    add_to_row(network, state, e, answer, credit, blame)
    r, student = int64(state.entries[e].row), state.student[0]
    if not state.rows[r].is_stale:
        return
    if may_defer and student.reweighed > _FREE_REWEIGHING + _REWEIGHING_A_TRY * student.tries:
        student.is_sealed = True
        return
    student.reweighed += state.rows[r].tries
    reweigh(network, state, r)


@inner
def _add_shared(network: Network, state: State, e: int, answer: Any, may_defer: bool) -> None:
    """A wrong answer fades the right ones only in the competencies that are likeliest to blame.

    A right one fades the wrong ones in each, as far as that one matters to the item.
    """
    span = span_of(network, answer.item)
    can, tags = network.tag_can[tags_in(span)], network.tags[tags_in(span)]
    replaced = replaced_by(network, state, e, answer)
    doubt = _fit(network, state, int64(answer.item), answer.score, answer.pattern, replaced)
    most_risk = most_importance = 1e-300
    for tag in range(span.tags):
        most_risk = max(most_risk, 1 - chance_of_part(can, tag, state.joint, tag_step(span, tag)))
        most_importance = max(most_importance, tags[tag].importance)
    for tag in range(span.tags):
        risk = 1 - chance_of_part(can, tag, state.joint, tag_step(span, tag))
        blame = max(2 * risk / most_risk - 1, 0.0)
        credit = tags[tag].importance / most_importance
        _add_try(network, state, e + tag, answer, credit, blame, may_defer)
    first = int64(state.entries[e].last)
    _keep_messages(network, state, first, doubt)
    for tag in range(span.tags):
        level = float(state.tries[first + tag].level)
        _reconsider(network, state, int64(state.entries[e + tag].row), level)


@routine
def _reconsider(network: Network, state: State, r: int, level: float) -> None:
    """Refit the recent shared tries of row r that were fitted when it was far from this level."""
    t, refits = state.rows[r].last, 0
    for _ in range(_RECENT_TRIES):
        t = state.tries[t].previous
        if t < 0 or refits == _MOST_REFITS:
            return
        tried = state.tries[t]
        entry = state.entries[tried.entry]
        has_drifted = entry.parts > 1 and tried.doubt * abs(level - tried.level) > _DRIFT
        if has_drifted and network.repeats[tried.rank] > 0:
            first = int64(t - entry.part)
            doubt = _fit(network, state, int64(entry.item), tried.score, tried.pattern, first)
            _keep_messages(network, state, first, doubt)
            refits += 1


@routine
def _fit(network: Network, state: State, item: int, score: float, pattern: int, old: int) -> float:
    """Fit an answer's messages in `state.joint`, and return its doubt.

    `old` is the first of the tries whose messages these will replace, or -1.
    """
    span, joint, doubt = span_of(network, item), state.joint, 0.0
    steps, can = network.steps[steps_in(span)], network.tag_can[tags_in(span)]
    copy_steps(network, state, span)
    for s in range(len(steps) - len(can), len(steps)):
        for vector in (WRONG_SIDE, RIGHT_SIDE, _LEVEL):
            fill(joint[FITTED, s, vector], 0.0)
    for side in range(2):
        weight, low, high = _side(network, item, score, pattern, side)
        if weight == 0:
            continue
        for tag in range(len(can)):
            s = tag_step(span, tag)
            logs = state.messages[old + tag, side] if old >= 0 else joint[FITTED, s, side]
            divide_out(joint, s, logs)
        able = fit_messages(network.transition, network.upward, steps, can, joint, low, high, side)
        # A right answer credits every part, unless it may have been a guess.
        doubt += weight * (min(2 * (1 - able), 1.0) if side == RIGHT_SIDE else 1.0)
        for s in range(len(steps) - len(can), len(steps)):
            add_scaled(joint[FITTED, s, _LEVEL], joint[FITTED, s, POSTERIOR], weight)
    return doubt


@inner
def _side(
    network: Network, item: int, score: float, pattern: int, side: int
) -> tuple[float, float, float]:
    """The weight of an answer's wrong or right side, and its l0 and l1."""
    index = item - len(network.transition)
    if pattern != WHOLE:
        cannot, can = pattern_likelihood(network, index, pattern)
        return 1.0 if (can > cannot) == (side == RIGHT_SIDE) else 0.0, cannot, can
    cannot, can = network.whole[index, 0], network.whole[index, 1]
    return (score, cannot, can) if side == RIGHT_SIDE else (1 - score, 1 - cannot, 1 - can)


@routine
def _keep_messages(network: Network, state: State, first: int, doubt: float) -> None:
    """Give the fitted messages to the tries from `first`, and pass on the change."""
    span = span_of(network, state.entries[state.tries[first].entry].item)
    for tag in range(span.tags):
        tried, kept = state.tries[first + tag], state.messages[first + tag]
        fitted = state.joint[FITTED, tag_step(span, tag)]
        tried.level, tried.doubt = _mean_level(fitted[_LEVEL]), doubt
        # The sums hold the old message, so they lose the old less the new.
        for side in range(2):
            add_scaled(kept[side], fitted[side], -1.0)
        add_weighted(network, state, first + tag, -network.repeats[tried.rank])
        for side in range(2):
            copy(kept[side], fitted[side])
    refresh_steps(network, state, span)


@inner
def _mean_level(posterior: Array) -> float:
    """From 0 for the lowest level to 1 for the highest."""
    total = 0.0
    for k in range(len(posterior)):
        total += k * posterior[k]
    return total / (len(posterior) - 1)
