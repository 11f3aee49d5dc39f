"""Reads many students' beliefs in a few kernel calls."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from knowtree.engine.cache import Cache
from knowtree.engine.student import Student
from knowtree.network import inference
from knowtree.network.inference import Reached
from knowtree.network.kernels import following
from knowtree.network.kernels.changes import Lists
from knowtree.network.kernels.layout import (
    ANSWER,
    HINT,
    KEPT_ARRAYS,
    LATEST,
    Histories,
    new_state,
)
from knowtree.network.loading import NO_OUTPUT
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array

Packed = bytes | bytearray


def reach(
    model: Model, students: Sequence[Student], cache: Cache | None
) -> Iterator[tuple[list[Student], Reached]]:
    """Yield the students in groups, each with the nodes that its evidence reaches.

    The students must be under this model. Those with a state have only their new answers added to
    it. The others are loaded afresh, and are given a state if the `cache` finds that worth it.
    """
    for student in students:
        if student.is_stale or student.ledger is not None:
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
    network, scratch = model.network, new_state(model.network, 1, 1)
    new_answers, states = [], []
    for student in students:
        kept = student.kept or student.current_state(model)
        rows = kept.take_new_answers(student)
        if rows is None:
            student.current_state(model).move_to(LATEST)
        new_answers.append(rows or b"")
        states.append(kept)
    first, answers = joined(new_answers, ANSWER)
    addresses = _addresses([kept.addresses for kept in states])
    following.follow_each(network, scratch, addresses, answers, first, False, NO_OUTPUT, NO_OUTPUT)
    for student, kept, rows_added in zip(students, states, new_answers, strict=True):
        # An answer that seals a state leaves it unlike one that was loaded afresh.
        if rows_added and kept.is_sealed:
            kept.load(student)
    room = sum([len(kept.state.rows) + len(kept.state.entries) for kept in states])
    addresses = _addresses([kept.addresses for kept in states])
    return inference.reached_in(network, scratch, addresses, room)


def _addresses(parts: list[bytes]) -> Array:
    return np.frombuffer(bytearray().join(parts), np.int64).reshape(-1, KEPT_ARRAYS, 2)


def histories_of(answers: Sequence[Packed], hints: Sequence[Packed]) -> Histories:
    """From each student's packed records of ANSWER and of HINT."""
    first_answer, all_answers = joined(answers, ANSWER)
    first_hint, all_hints = joined(hints, HINT)
    return Histories(all_answers, first_answer, all_hints, first_hint)


def joined(parts: Sequence[Packed], dtype: np.dtype[np.generic]) -> Lists:
    """One array of all these packed records, with where each part begins."""
    first = np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)
    return Lists(first // dtype.itemsize, np.frombuffer(bytearray().join(parts), dtype))
