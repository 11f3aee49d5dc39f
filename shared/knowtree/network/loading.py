"""Puts a student's evidence into a state, in a course with or without shared items.

A shared item's messages depend on what came before its answer. So such a course takes hints first,
then the answers one at a time, with those of one instant in the order of their items' ranks.
"""

from collections.abc import Iterator

import numpy as np

from knowtree.network.kernels import following, places, shared_items, updates
from knowtree.network.kernels.layout import (
    LATEST,
    MASK,
    Histories,
    Network,
    State,
    new_state,
)
from knowtree.network.kernels.review import Stops
from knowtree.numerics.arrays import Array

NO_OUTPUT = np.empty((0, 0))


def owners(first: Array) -> Array:
    """The student of each record, from where each student's begin."""
    return np.repeat(np.arange(len(first) - 1), np.diff(first))


def tie_order(network: Network, answers: Array, first: Array) -> Array | None:
    """The places of the answers, with those of one student and instant by their items' ranks.

    None where that changes nothing, as in any course with no shared item.
    """
    if not len(network.spans):
        return None
    is_later = np.diff(answers["time"], prepend=0) != 0
    instant = np.cumsum(is_later) + owners(first)
    rank = network.spans["rank"][answers["item"] - len(network.transition)]
    keys = instant * len(network.spans) + rank
    return np.argsort(keys, kind="stable") if (np.diff(keys) < 0).any() else None


def in_order(network: Network, histories: Histories) -> Histories:
    """The same evidence, with its answers in `tie_order`."""
    order = tie_order(network, histories.answers, histories.first_answer)
    return histories if order is None else histories._replace(answers=histories.answers[order])


def load(network: Network, state: State, answers: Array, hints: Array, at: int, more: int) -> None:
    """Fill the state from a history as it stood `at` a time. The answers are in time order.

    Room is left for so many `more` answers, hints or nodes to read.
    """
    if not len(network.spans):
        updates.load(network, state, answers, hints, at, more)
        return
    order = tie_order(network, answers, np.array([0, len(answers)]))
    _replay(network, state, answers if order is None else answers[order], hints, at, more)


def extend(network: Network, state: State, answers: Array, hints: Array) -> bool:
    """Add answers that are no earlier than any other, and replace some hints.

    False if that would not give what `load` gives, which is then needed.
    """
    if not len(network.spans):
        updates.extend(network, state, answers, hints)
        return True
    if len(hints) or is_sealed(state):
        return False
    _add(network, state, answers)
    return not is_sealed(state)


def grown(network: Network, state: State, rows: int, facts: int) -> State:
    """A state that is not sealed, with more room, given as `new_state` takes it.

    The two may share arrays, so the old one must not be used again.
    """
    larger = new_state(network, rows, facts)
    for name in ("student", "rows", "vectors", "entries", "tries", "rounds", "messages"):
        old = getattr(state, name)
        if len(old) == len(getattr(larger, name)):  # as for the rows, once each branch has one
            larger = larger._replace(**{name: old})
        else:
            getattr(larger, name)[: len(old)] = old
    larger.used[:MASK] = state.used[:MASK]
    places.copy_table(state, larger)
    return larger


def in_turn(
    network: Network, state: State, histories: Histories, students: range, more: int = 0
) -> Iterator[tuple[int, int]]:
    """Yield each (start, end) of students to give to a kernel that calls `load_student`.

    The histories must be `in_order`.
    """
    if not len(network.spans):
        yield students.start, students.stop
        return
    for s in students:
        answers = histories.answers[histories.first_answer[s] : histories.first_answer[s + 1]]
        hints = histories.hints[histories.first_hint[s] : histories.first_hint[s + 1]]
        _replay(network, state, answers, hints, histories.at, more)
        yield s, s + 1


def stop_by_stop(
    network: Network, state: State, histories: Histories, stops: Stops, more: int
) -> Iterator[tuple[int, int]]:
    """As `in_turn`, for `view_each`: it yields each (start, end) of stops."""
    if not len(network.spans):
        yield 0, len(stops.student)
        return
    answers, first_answer, hints, first_hint, at = histories
    last_student, last_end = -1, 0
    for stop, (s, end) in enumerate(zip(stops.student.tolist(), stops.end.tolist(), strict=True)):
        if s != last_student or not extend(network, state, answers[last_end:end], hints[:0]):
            told, later = hints[first_hint[s] : first_hint[s + 1]], first_answer[s + 1] - end
            _replay(network, state, answers[first_answer[s] : end], told, at, more + int(later))
        last_student, last_end = s, end
        yield stop, stop + 1


def _replay(
    network: Network, state: State, answers: Array, hints: Array, at: int, more: int
) -> None:
    updates.load(network, state, answers[:0], hints, LATEST, len(answers) + more)
    _add(network, state, answers if at == LATEST else answers[answers["time"] <= at])
    if at != LATEST or is_sealed(state):
        updates.settle(network, state, at)
    if len(hints):
        shared_items.fit_hints(network, state)


def _add(network: Network, state: State, answers: Array) -> None:
    first = np.array([0, len(answers)])
    following.follow_each(network, state, answers, first, False, NO_OUTPUT, NO_OUTPUT)


def is_sealed(state: State) -> bool:
    """Whether the state can take no more evidence without a fresh `load`."""
    return bool(state.student["is_sealed"][0])
