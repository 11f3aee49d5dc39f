"""Reads many students' beliefs in a few kernel calls."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from knowtree.engine.cache import Cache
from knowtree.engine.states import KeptState
from knowtree.engine.student import Student
from knowtree.network import inference
from knowtree.network.inference import Reached
from knowtree.network.kernels import advancing
from knowtree.network.kernels.changes import Lists
from knowtree.network.kernels.layout import (
    ANSWER,
    HINT,
    KEPT_ARRAYS,
    Histories,
    new_state,
)
from knowtree.network.model import Model

Packed = bytes | bytearray


def reach(
    model: Model, students: Sequence[Student], cache: Cache | None
) -> Iterator[tuple[list[Student], Reached]]:
    """Yield the students in groups, each with the nodes that its evidence reaches.

    The students must be under this model. Those with a state have only their new answers added to
    it. The others are loaded afresh, and are given a state if the `cache` finds that worth it.
    """
    for student in students:
        if student.is_unsettled:
            student.settle()
    if cache is not None:
        cache.give_states(students, model)
    without = [student for student in students if student.kept is None]
    with_state = [student for student in students if student.kept is not None]
    if without:
        histories = histories_of([s.answers for s in without], [s.hints for s in without])
        yield without, inference.reached(model.network, histories, model.depth)
    if with_state:
        yield with_state, _reach_in_states(model, with_state)


def _reach_in_states(model: Model, students: list[Student]) -> Reached:
    states = [student.kept or student.current_state(model) for student in students]
    rows, held_back = zip(*map(KeptState.take_news, states, students, strict=True), strict=True)
    addresses = np.frombuffer(bytearray().join([kept.addresses for kept in states]), np.int64)
    news = advancing.News(
        addresses.reshape(-1, KEPT_ARRAYS, 2), *joined(rows, ANSWER), np.array(held_back)
    )
    room = max([kept.room for kept in states]) if any(held_back) else 1
    scratch = new_state(model.network, room * model.depth, room)
    out = Reached.empty(len(states), sum([kept.most_nodes for kept in states]))
    place = advancing.advance_each(model.network, scratch, news, 0, *out)
    while place < len(states):
        # An answer that seals a state leaves it unlike one that was loaded afresh.
        states[place].load(students[place])
        news.addresses[place].flat = np.frombuffer(states[place].addresses, np.int64)
        news.first[place] = news.first[place + 1]
        place = advancing.advance_each(model.network, scratch, news, place, *out)
    return out.trimmed()


def histories_of(answers: Sequence[Packed], hints: Sequence[Packed]) -> Histories:
    """From each student's packed records of ANSWER and of HINT."""
    first_answer, all_answers = joined(answers, ANSWER)
    first_hint, all_hints = joined(hints, HINT)
    return Histories(all_answers, first_answer, all_hints, first_hint)


def joined(parts: Sequence[Packed], dtype: np.dtype[np.generic]) -> Lists:
    """One array of all these packed records, with where each part begins."""
    first = np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)
    return Lists(first // dtype.itemsize, np.frombuffer(bytearray().join(parts), dtype))
