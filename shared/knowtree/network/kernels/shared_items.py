"""Whether a student can do a shared item, and what a hint on one says of its competencies."""

import math
from typing import Any

from knowtree.network.kernels.collaborative import takes_estimate, tilt
from knowtree.network.kernels.items import answer_ratio, updated
from knowtree.network.kernels.joint import (
    CAVITY,
    FACTOR,
    FITTED,
    copy_row,
    divide_out,
    fit_messages,
    weigh,
)
from knowtree.network.kernels.layout import ENTRIES, RIGHT_SIDE, WHOLE, WRONG_SIDE, Network, State
from knowtree.network.kernels.passes import refresh
from knowtree.network.kernels.places import lookup
from knowtree.network.kernels.reweighing import weigh_hints
from knowtree.network.kernels.tags import competency_of, span_of, steps_in, tag_step, tags_in
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, int64, kernel, routine
from knowtree.numerics.vectors import add_scaled, fill


@routine
def copy_steps(network: Network, state: State, span: Any) -> None:
    """Copy the item's steps from the student's rows to `state.joint`."""
    steps = network.steps[steps_in(span)]
    for s in range(len(steps)):
        copy_row(state.joint, s, state.vectors, lookup(state, steps[s].node))


@routine
def refresh_steps(network: Network, state: State, span: Any) -> None:
    """Pass on a change in the competencies of an item that the student has met."""
    steps = network.steps[steps_in(span)]
    for s in range(len(steps) - 1, -1, -1):
        refresh(network, state, lookup(state, steps[s].node))


@routine
def can_do(network: Network, state: State, item: int, as_answered: bool) -> float:
    """P(can do the item): its latest question if `as_answered`, or else a new try at it.

    Where the network has factors, the student's traits must be current. No row is made.
    """
    span, e = span_of(network, item), lookup(state, item)
    answer = answer_ratio(network, state, e) if as_answered and e >= 0 else 1.0
    hint = math.exp(state.entries[e].log_ratio) if e >= 0 else 1.0
    _set_cavity(network, state, span, e, answer != 1)
    for tag in range(span.tags if len(network.factors) else 0):
        competency = competency_of(network, span, tag)
        if takes_estimate(network, state, competency):
            tilt(network, state, competency, state.joint[CAVITY, tag_step(span, tag), FACTOR])
    chance, _ = weigh(
        network.upward,
        network.steps[steps_in(span)],
        network.tag_can[tags_in(span)],
        state.joint,
    )
    return updated(chance, answer * hint)


@routine
def _set_cavity(network: Network, state: State, span: Any, e: int, without_try: bool) -> None:
    """Leave out the item's hint and perhaps its latest try. `e` is its entry, or -1."""
    copy_steps(network, state, span)
    for tag in range(span.tags):
        logs = state.joint[CAVITY, tag_step(span, tag), FACTOR]
        fill(logs, 0.0)
        if e >= 0:
            _add_log_message(state, e + tag, without_try, logs)
        divide_out(state.joint, tag_step(span, tag), logs)


@inner
def _add_log_message(state: State, e: int, with_try: bool, logs: Array) -> None:
    entry = state.entries[e]
    if entry.hint_message >= 0:
        add_scaled(logs, state.messages[entry.hint_message, 0], 1.0)
    if with_try:
        tried = state.tries[entry.last]
        wrong, right = (1 - tried.score, tried.score) if tried.pattern == WHOLE else (1.0, 1.0)
        add_scaled(logs, state.messages[entry.last, WRONG_SIDE], wrong)
        add_scaled(logs, state.messages[entry.last, RIGHT_SIDE], right)


@kernel
def fit_hints(network: Network, state: State) -> None:
    """Fit the messages of the hints on shared items, once every answer is in.

    They take the last places of `state.messages`. The state is sealed if there are any.
    """
    place = len(state.messages)
    for e in range(state.used[ENTRIES]):
        entry = state.entries[e]
        if entry.hinted and entry.parts > 1 and entry.part == 0:
            place -= entry.parts
            _fit_hint(network, state, e, place)
            state.student[0].is_sealed = True


@inner
def _fit_hint(network: Network, state: State, e: int, place: int) -> None:
    """A hint's message is that of the hint and the latest answer, less that of the answer."""
    span, joint = span_of(network, state.entries[e].item), state.joint
    steps, can = network.steps[steps_in(span)], network.tag_can[tags_in(span)]
    answer = answer_ratio(network, state, e)
    both = answer * math.exp(state.entries[e].log_ratio)
    _set_cavity(network, state, span, e, answer != 1)
    fit_messages(network.transition, network.upward, steps, can, joint, 1.0, answer, int64(0))
    fit_messages(network.transition, network.upward, steps, can, joint, 1.0, both, int64(1))
    for tag in range(span.tags):
        fitted = joint[FITTED, tag_step(span, tag)]
        for k in range(fitted.shape[1]):
            state.messages[place + tag, 0, k] = fitted[1, k] - fitted[0, k]
        state.entries[e + tag].hint_message = place + tag
        weigh_hints(network, state, int64(state.entries[e + tag].row))
    refresh_steps(network, state, span)
