"""Chooses the next item of an adaptive test."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from knowtree.compiled import Array
from knowtree.contracts.tutoring import Choice, Plan, Stop
from knowtree.errors import KnowtreeError, quoted
from knowtree.model import MASTERED, NOT_MASTERED, Model
from knowtree.network import inference
from knowtree.network.kernels import selection
from knowtree.network.kernels.layout import State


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
    course, shape = model.course, model.shape
    tops = [course.find(name) for name in plan.nodes] or [0]
    if items := [n for n in tops if n >= shape.branches]:
        raise KnowtreeError(f"{quoted(course.nodes[items[0]].id)} is an item; ask about its topic")
    inside, is_top = shape.homes(tops) >= 0, np.isin(np.arange(shape.branches), tops)
    wanted = (inside if plan.beneath else is_top) & shape.has_items
    verdicts, levels = _verdicts(model, test.state)
    is_decided = (verdicts == MASTERED) | (verdicts == NOT_MASTERED)
    if state is not test.state:
        is_decided &= verdicts == _verdicts(model, state)[0]
    undecided = np.flatnonzero(wanted & ~is_decided)
    asked = np.fromiter(test.asked, int, len(test.asked)) - shape.branches
    is_inside = shape.testing(inside)
    asked_in = asked[is_inside[asked]]

    def stop(why: Stop) -> Choice:
        return Choice(
            item=None, stop=why, information=0.0, answered=len(asked_in), undecided=len(undecided)
        )

    allowed = is_inside & _open(model, student, plan, test.spent)
    part = shape.homes(np.flatnonzero(is_top | is_top[shape.parent[: shape.branches]]))
    is_short = inside & (_asked_by_part(model, asked_in, part)[part] < plan.cover)
    pool = allowed & shape.testing(is_short)
    if not pool.any():
        if not len(undecided):
            return stop("decided")
        pool = allowed & shape.testing(shape.homes(undecided) >= 0)
    if plan.budget is not None and len(asked_in) >= plan.budget:
        return stop("budget")
    if not pool.any():
        return stop("exhausted")
    unseen = pool.copy()
    unseen[np.fromiter(test.seen, int, len(test.seen)) - shape.branches] = False
    indices = np.flatnonzero(unseen if unseen.any() else pool)
    gains = information(model, test.state, levels, wanted, indices)
    best = int(gains.argmax())
    return Choice(
        item=course.nodes[shape.branches + indices[best]].id,
        stop=None,
        information=float(gains[best]),
        answered=len(asked_in),
        undecided=len(undecided),
    )


def _asked_by_part(model: Model, asked: Array, part: Array) -> Array:
    """[B]: how many of these questions test each part. `part` is each branch's, or -1."""
    branches = model.shape.branches
    if len(model.network.spans):
        items = (model.course.nodes[branches + index] for index in asked.tolist())
        parts = np.array([p for item in items for p in {part[n] for n in item.competencies}], int)
    else:
        parts = part[model.shape.first_competency[asked]]
    return np.bincount(parts[parts >= 0], minlength=branches)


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
    selection.pass_forms(network, state, levels, wanted, forms, np.empty((3, size, size)))
    selection.rate_items(network, state, levels, forms, indices, gains)
    return gains


def _open(model: Model, student: str, plan: Plan, spent: Collection[int]) -> Array:
    """Over the items. Under an exposure cap, each student has a share of each competency's items,
    which starts at a place that their id gives. So replicas need share no count."""
    course, shape = model.course, model.shape
    allowed = np.full(len(course.nodes), plan.among is None)
    allowed[[course.find_item(item) for item in plan.among or ()]] = True
    allowed[[*spent, *map(course.find_item, plan.exclude)]] = False
    allowed = allowed[shape.branches :]
    if plan.exposure < 1:
        drawn = hashlib.shake_128(student.encode()).digest(4 * shape.branches)
        start = np.frombuffer(drawn, "<u4") / 2**32
        allowed &= (shape.place + start[shape.first_competency]) % 1 < plan.exposure
    return allowed
