"""What an adaptive test is about, and which items it may offer."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from knowtree.contracts.tutoring import Plan
from knowtree.network.kernels import pooling
from knowtree.network.kernels.layout import State
from knowtree.network.model import Model
from knowtree.network.shape import Shape
from knowtree.numerics.arrays import Array

_WEAKEST_OPENER = 0.5
"""A first item tells at least this share of what the best one would."""


class Test(NamedTuple):
    """A test so far: one named attempt, or else the student's whole history. Items are nodes."""

    student: str
    state: State
    """From this test's evidence alone."""
    answers: Array
    """Those of its answers that count."""
    at: int
    asked: Collection[int]
    """The item of each question in it, so a template may be there many times."""
    spent: Collection[int]
    """The items at which another answer in it would add nothing."""
    seen: Collection[int]
    """The fixed items that the student has answered, in any attempt."""


@dataclass(frozen=True, eq=False)
class Scope:
    """What a plan is about. It is the same at every step of every student's test."""

    inside: Array
    """[B]: whether a branch is one of the plan's nodes, or beneath one."""
    wanted: Array
    """[B]: whether a branch is to be decided."""
    items: Array
    """Whether each item tests a competency at or beneath one of the plan's nodes."""
    part: Array
    """[B]: the node, or the child of one, that a branch is covered with; or -1."""
    tests: pooling.Tests


def scope_of(model: Model, plan: Plan) -> Scope:
    tops = tuple(model.course.find_branch(name) for name in plan.nodes)
    return _scope_of(model.shape, tops or (0,), plan.beneath)


@lru_cache(64)
def _scope_of(shape: Shape, tops: tuple[int, ...], beneath: bool) -> Scope:
    inside = shape.homes(list(tops)) >= 0
    is_top = np.isin(np.arange(shape.branches), tops)
    wanted = (inside if beneath else is_top) & shape.has_items
    part = shape.homes(np.flatnonzero(is_top | is_top[shape.parent[: shape.branches]]))
    first = np.searchsorted(shape.item, np.arange(len(shape.first_competency) + 1))
    return Scope(
        inside, wanted, shape.testing(inside), part, pooling.Tests(first, shape.competency)
    )


def standing_of(model: Model, scope: Scope, plan: Plan, test: Test) -> Array:
    """Whether each item is BARRED, FRESH or SEEN, whatever its status and the exposure cap say."""
    course, shape = model.course, model.shape
    by_node = np.full(len(course.nodes), pooling.FRESH, np.uint8)
    by_node.put(list(test.seen), pooling.SEEN)
    by_node.put([*test.spent, *map(course.find_item, plan.exclude)], pooling.BARRED)
    standing = by_node[shape.branches :]
    standing[~scope.items] = pooling.BARRED
    if plan.among is not None:
        is_among = np.zeros(len(standing), np.bool_)
        is_among[[course.find_item(item) - shape.branches for item in plan.among]] = True
        standing[~is_among] = pooling.BARRED
    return standing


def under_cap(standing: Array, shape: Shape, student: str, exposure: float) -> Array:
    """With the items that the exposure cap closes to this student BARRED too.

    Each student has a share of each competency's items, which starts at a place that their id
    gives. So replicas need share no count.
    """
    if exposure == 1:
        return standing
    drawn = hashlib.shake_128(student.encode()).digest(4 * shape.branches)
    start = np.frombuffer(drawn, "<u4") / 2**32
    is_open = (shape.place + start[shape.first_competency]) % 1 < exposure
    return np.where(is_open, standing, np.uint8(pooling.BARRED))


def field_test_for(model: Model, standing: Array, plan: Plan, test: Test) -> str | None:
    """The field test that takes this turn, if one does. `standing` is from `standing_of`.

    The turns and the items are drawn by the student's id, and never by what the student knows.
    """
    course = model.course
    if not (course.uncounted and test.asked):
        return None
    turn = f"field test {len(test.asked)} {plan.attempt} {test.student}"
    when, which = np.frombuffer(hashlib.shake_128(turn.encode()).digest(8), "<u4").tolist()
    if when / 2**32 >= course.scoring.field_test_rate:
        return None
    excluded = plan.blueprint.exclude if plan.blueprint else ()
    pool = sorted(
        item
        for item, status in course.statuses.items()
        if status == "field_test"
        and item not in excluded
        and standing[course.items[item] - model.shape.branches] == pooling.FRESH
    )
    return pool[which % len(pool)] if pool else None


def pick(gains: Array, plan: Plan, test: Test) -> int:
    """The place of the largest gain. A first item is drawn among the best, by the student's id."""
    if test.asked or not test.student:
        return int(gains.argmax())
    best = np.flatnonzero(gains >= _WEAKEST_OPENER * max(gains.max(), 0))
    best = best[np.argsort(-gains[best], kind="stable")[: plan.openers]]
    drawn = hashlib.shake_128(f"first {test.student}".encode()).digest(4)
    return int(best[int.from_bytes(drawn) % len(best)]) if len(best) else int(gains.argmax())
