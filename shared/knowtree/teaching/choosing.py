"""Chooses the next item of an adaptive test."""

import hashlib
from collections.abc import Collection

import numpy as np

from knowtree.compiled import Array
from knowtree.contracts.tutoring import Choice, Plan, Stop
from knowtree.errors import KnowtreeError, quoted
from knowtree.model import MASTERED, NOT_MASTERED, Model
from knowtree.network import inference
from knowtree.network.kernels import selection
from knowtree.network.kernels.layout import State


def choose(
    model: Model,
    state: State,
    student: str,
    plan: Plan,
    seen: Collection[int],
    asked: Collection[int],
) -> Choice:
    """`seen` are all the items that the student has answered, and `asked` those of this test."""
    course, shape = model.course, model.shape
    tops = [course.find(name) for name in plan.nodes] or [0]
    if items := [n for n in tops if n >= shape.branches]:
        raise KnowtreeError(f"{quoted(course.nodes[items[0]].id)} is an item; ask about its topic")
    beliefs, levels = inference.read(model.network, state)
    inside, is_top = shape.homes(tops) >= 0, np.isin(np.arange(shape.branches), tops)
    wanted = (inside if plan.beneath else is_top) & (shape.items > 0)
    verdicts = model.verdicts(beliefs)[: shape.branches]
    undecided = np.flatnonzero(wanted & (verdicts != MASTERED) & (verdicts != NOT_MASTERED))
    own = shape.parent[np.fromiter(asked, int, len(asked))]
    answered = int(inside[own].sum())

    def stop(why: Stop) -> Choice:
        return Choice(
            item=None, stop=why, information=0.0, answered=answered, undecided=len(undecided)
        )

    allowed = inside[shape.competency] & _open(model, student, plan, seen)
    part = shape.homes(np.flatnonzero(is_top | is_top[shape.parent[: shape.branches]]))
    is_short = np.bincount(part[own][inside[own]], minlength=shape.branches)[part] < plan.cover
    if not (pool := allowed & is_short[shape.competency]).any():
        if not len(undecided):
            return stop("decided")
        pool = allowed & (shape.homes(undecided) >= 0)[shape.competency]
    if plan.budget is not None and answered >= plan.budget:
        return stop("budget")
    if not len(indices := np.flatnonzero(pool)):
        return stop("exhausted")
    gains = information(model, state, levels, wanted, indices)
    best = int(gains.argmax())
    return Choice(
        item=course.nodes[shape.branches + indices[best]].id,
        stop=None,
        information=float(gains[best]),
        answered=answered,
        undecided=len(undecided),
    )


def information(model: Model, state: State, levels: Array, wanted: Array, indices: Array) -> Array:
    """By the tree alone, since what similar students suggest is no part of its messages."""
    network, size = model.network, levels.shape[1]
    if len(network.factors):
        levels = inference.read(network._replace(factors=np.zeros((0, 0))), state)[1]
    forms, gains = np.zeros((2, len(levels), size, size)), np.empty(len(indices))
    selection.pass_forms(network, state, levels, wanted, forms, np.empty((3, size, size)))
    selection.rate_items(network, levels, forms[0], indices, np.empty(size), gains)
    return gains


def _open(model: Model, student: str, plan: Plan, seen: Collection[int]) -> Array:
    """Over the items. Under an exposure cap, each student has a share of each competency's items,
    which starts at a place that their id gives. So replicas need share no count."""
    course, shape = model.course, model.shape
    allowed = np.full(len(course.nodes), plan.among is None)
    allowed[[course.find_item(item) for item in plan.among or ()]] = True
    allowed[[*seen, *map(course.find_item, plan.exclude)]] = False
    allowed = allowed[shape.branches :]
    if plan.exposure < 1:
        drawn = hashlib.shake_128(student.encode()).digest(4 * shape.branches)
        start = np.frombuffer(drawn, "<u4") / 2**32
        allowed &= (shape.place + start[shape.competency]) % 1 < plan.exposure
    return allowed
