"""Chooses the next item of an adaptive test."""

import hashlib
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from knowtree.contracts.tutoring import Choice, Plan, Stop
from knowtree.errors import KnowtreeError, quoted
from knowtree.network import inference
from knowtree.network.kernels import pooling, selection
from knowtree.network.kernels.layout import State
from knowtree.network.model import MASTERED, NOT_MASTERED, VERDICTS, Model
from knowtree.network.shape import Shape
from knowtree.numerics.arrays import Array

_UNDECIDED = np.array([verdict not in (MASTERED, NOT_MASTERED) for verdict in range(len(VERDICTS))])


class Test(NamedTuple):
    """A test so far: one named attempt, or else the student's whole history. Items are nodes."""

    state: State
    """From this test's evidence alone."""
    asked: Collection[int]
    """The item of each question in it, so a template may be there many times."""
    spent: Collection[int]
    """The items at which another answer in it would add nothing."""
    seen: Collection[int]
    """The fixed items that the student has answered, in any attempt."""


def choose(model: Model, state: State, test: Test, student: str, plan: Plan) -> Choice:
    """A node is decided once the test alone and all the evidence, in `state`, agree on it."""
    shape, scope = model.shape, _scope_of(model.shape, _tops(model, plan), plan.beneath)
    verdicts, levels = _verdicts(model, test.state)
    is_undecided = _UNDECIDED[verdicts]
    if state is not test.state:
        is_undecided |= verdicts != _verdicts(model, state)[0]
    is_undecided &= scope.wanted
    undecided = int(np.count_nonzero(is_undecided))
    asked = np.fromiter(test.asked, int, len(test.asked)) - shape.branches
    asked = asked[scope.items[asked]]

    def stop(why: Stop) -> Choice:
        return Choice(
            item=None, stop=why, information=0.0, answered=len(asked), undecided=undecided
        )

    standing, cover = _standing(model, scope, student, plan, test), min(plan.cover, len(asked) + 1)
    pool, marks = np.empty(len(standing), int), np.zeros(shape.branches, int)
    size, is_to_cover = pooling.gather_pool(
        scope.tests, shape.parent, scope.part, asked, cover, is_undecided, standing, marks, pool
    )
    if not (undecided or is_to_cover):
        return stop("decided")
    if plan.budget is not None and len(asked) >= plan.budget:
        return stop("budget")
    if not size:
        return stop("exhausted")
    gains = information(model, test.state, levels, scope.wanted, pool[:size])
    best = int(gains.argmax())
    return Choice(
        item=model.course.nodes[shape.branches + int(pool[best])].id,
        stop=None,
        information=float(gains[best]),
        answered=len(asked),
        undecided=undecided,
    )


class _Scope(NamedTuple):
    """What a plan is about. It is the same at every step of every student's test."""

    wanted: Array
    """[B]: whether a branch is to be decided."""
    items: Array
    """Whether each item tests a competency at or beneath one of the plan's nodes."""
    part: Array
    """[B]: the node, or the child of one, that a branch is covered with; or -1."""
    tests: pooling.Tests


def _tops(model: Model, plan: Plan) -> tuple[int, ...]:
    tops = tuple(model.course.find(name) for name in plan.nodes)
    for n in tops:
        if n >= model.shape.branches:
            item = quoted(model.course.nodes[n].id)
            raise KnowtreeError(f"{item} is an item; ask about its topic")
    return tops or (0,)


@lru_cache(64)
def _scope_of(shape: Shape, tops: tuple[int, ...], beneath: bool) -> _Scope:
    inside = shape.homes(list(tops)) >= 0
    is_top = np.isin(np.arange(shape.branches), tops)
    wanted = (inside if beneath else is_top) & shape.has_items
    part = shape.homes(np.flatnonzero(is_top | is_top[shape.parent[: shape.branches]]))
    first = np.searchsorted(shape.item, np.arange(len(shape.first_competency) + 1))
    return _Scope(wanted, shape.testing(inside), part, pooling.Tests(first, shape.competency))


def _verdicts(model: Model, state: State) -> tuple[Array, Array]:
    """Each branch's verdict, and the posterior of its level."""
    beliefs, levels = inference.read(model.network, state)
    branches = slice(len(levels))
    return model.verdicts(beliefs.mastery[branches], beliefs.support[branches]), levels


def information(model: Model, state: State, levels: Array, wanted: Array, indices: Array) -> Array:
    """By the tree alone, since what similar students suggest is no part of its messages."""
    network, size = model.network, levels.shape[1]
    if len(network.factors):
        levels = inference.read(network._replace(factors=np.zeros((0, 0))), state)[1]
    copies = 3 if len(network.spans) else 2
    forms, gains = np.zeros((copies, len(levels), size, size)), np.empty(len(indices))
    work = np.empty((3, size, size))
    selection.rate_items(network, state, levels, wanted, forms, work, indices, gains)
    return gains


def _standing(model: Model, scope: _Scope, student: str, plan: Plan, test: Test) -> Array:
    """Whether each item is BARRED, FRESH or SEEN.

    Under an exposure cap, each student has a share of each competency's items, which starts at a
    place that their id gives. So replicas need share no count.
    """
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
    if plan.exposure < 1:
        drawn = hashlib.shake_128(student.encode()).digest(4 * shape.branches)
        start = np.frombuffer(drawn, "<u4") / 2**32
        standing[(shape.place + start[shape.first_competency]) % 1 >= plan.exposure] = (
            pooling.BARRED
        )
    return standing
