"""Chooses the next item of an adaptive test, or says why it is over.

A test with a blueprint or a standard error aims at a precise score, and any other at verdicts.
"""

from functools import partial

import numpy as np

from knowtree.contracts.papers import Blueprint
from knowtree.contracts.tutoring import Choice, Plan, Stop
from knowtree.errors import KnowtreeError
from knowtree.network import inference
from knowtree.network.kernels import pooling, selection
from knowtree.network.kernels.layout import State
from knowtree.network.model import MASTERED, NOT_MASTERED, VERDICTS, Model
from knowtree.numerics.arrays import Array
from knowtree.teaching.eligibility import (
    Test,
    field_test_for,
    pick,
    scope_of,
    standing_of,
    under_cap,
)
from knowtree.teaching.precision import Precision

_UNDECIDED = np.array([verdict not in (MASTERED, NOT_MASTERED) for verdict in range(len(VERDICTS))])


def choose(model: Model, state: State, test: Test, plan: Plan) -> Choice:
    """A node is decided once the test alone and all the evidence, in `state`, agree on it."""
    step = _Step(model, state, test, plan)
    if plan.blueprint is not None:
        return step.under(plan.blueprint)
    return step.for_verdicts() if plan.standard_error is None else step.for_a_score()


class _Step:
    """One step of one student's test."""

    def __init__(self, model: Model, state: State, test: Test, plan: Plan) -> None:
        self._model, self._test, self._plan = model, test, plan
        self._scope = scope = scope_of(model, plan)
        verdicts, self._levels = _verdicts(model, test.state)
        is_undecided = _UNDECIDED[verdicts]
        if state is not test.state:
            is_undecided |= verdicts != _verdicts(model, state)[0]
        self._is_undecided = is_undecided & scope.wanted
        asked = np.fromiter(test.asked, int, len(test.asked)) - model.shape.branches
        self._asked = asked[scope.items[asked] & model.is_counted[asked]]
        self._uncapped = standing_of(model, scope, plan, test)
        self._field_test = field_test_for(model, self._uncapped, plan, test)
        if model.course.statuses:
            self._uncapped[~model.is_live] = pooling.BARRED
        self._standing = under_cap(self._uncapped, model.shape, test.student, plan.exposure)
        self._error: float | None = None

    def for_verdicts(self) -> Choice:
        pool, is_to_cover = self._pool(self._is_undecided)
        is_short = len(self._asked) < self._plan.least
        if is_short and not len(pool):
            pool, _ = self._pool(self._scope.wanted)
        if not (self._is_undecided.any() or is_to_cover or (is_short and len(pool))):
            return self._stop("decided", "Every topic and competency in the test has a verdict.")
        if self._is_spent(self._plan.budget):
            return self._out_of_budget()
        if not len(pool):
            return self._stop("exhausted", "No item is left for the topics that have no verdict.")
        gains = information(self._model, self._test.state, self._levels, self._scope.wanted, pool)
        return self._offer(pool, gains, pick(gains, self._plan, self._test))

    def for_a_score(self) -> Choice:
        precision = self._precision()
        pool, is_to_cover = self._pool(self._scope.wanted)
        if self._is_precise() and not is_to_cover:
            return self._precise()
        if self._is_spent(self._plan.budget):
            return self._out_of_budget()
        if not len(pool):
            return self._stop("exhausted", "No item is left that the test may offer.")
        gains = precision.gains(pool)
        return self._offer(pool, gains, pick(gains, self._plan, self._test))

    def under(self, blueprint: Blueprint) -> Choice:
        """The blueprint comes before new items, and those before the exposure cap."""
        from knowtree.exams.pacing import pacer_of  # only a blueprint needs scipy's solver

        pacer, precision, asked = pacer_of(self._model, blueprint), self._precision(), self._asked
        length = min(blueprint.length, self._plan.budget or blueprint.length)
        if self._is_precise() and pacer.is_met(asked):
            return self._precise()
        if self._is_spent(length) and pacer.is_met(asked):
            return self._out_of_budget()
        self._standing[asked] = self._uncapped[asked] = pooling.BARRED
        tried = -1
        for is_allowed in (self._standing == pooling.FRESH, self._standing, self._uncapped):
            pool = np.flatnonzero(is_allowed)
            if len(pool) > tried and not self._is_spent(length):
                gains, tried = precision.gains(pool), len(pool)
                draw = partial(pick, plan=self._plan, test=self._test)
                best = pacer.next_item(asked, length, pool, gains, draw)
                if best is not None:
                    return self._offer(pool, gains, best)
        why = pacer.why_not(asked, max(length, len(asked)), pool)
        if not len(asked):
            raise KnowtreeError(f"the blueprint cannot be met: {why}")
        return self._stop("infeasible", f"The blueprint can no longer be met: {why}.")

    def _pool(self, is_open: Array) -> tuple[Array, bool]:
        """The items beneath these branches, or first those that cover a part, and which it is."""
        scope, shape, asked = self._scope, self._model.shape, self._asked
        cover, marks = min(self._plan.cover, len(asked) + 1), np.zeros(shape.branches, int)
        pool = np.empty(len(self._standing), int)
        size, is_to_cover = pooling.gather_pool(
            scope.tests,
            shape.parent,
            scope.part,
            asked,
            cover,
            is_open,
            self._standing,
            marks,
            pool,
        )
        return pool[:size], is_to_cover

    def _precision(self) -> Precision:
        precision = Precision(self._model, self._scope, self._test)
        self._error = precision.standard_error
        return precision

    def _is_precise(self) -> bool:
        wanted, is_long_enough = self._plan.standard_error, self._is_spent(max(self._plan.least, 1))
        return is_long_enough and wanted is not None and (self._error or 0) <= wanted

    def _is_spent(self, items: int | None) -> bool:
        return items is not None and len(self._asked) >= items

    def _precise(self) -> Choice:
        error, wanted = self._error, self._plan.standard_error
        reason = f"The score's standard error is {error:.3g}, and {wanted:g} is enough."
        return self._stop("precise", reason)

    def _out_of_budget(self) -> Choice:
        return self._stop("budget", f"The test has reached its length of {len(self._asked)}.")

    def _stop(self, stop: Stop, reason: str) -> Choice:
        return self._choice(None, 0.0) | {"stop": stop, "reason": reason}

    def _offer(self, pool: Array, gains: Array, place: int) -> Choice:
        if self._field_test is not None:
            return self._choice(self._field_test, 0.0)
        item = self._model.course.nodes[self._model.shape.branches + int(pool[place])]
        return self._choice(item.id, float(gains[place]))

    def _choice(self, item: str | None, gain: float) -> Choice:
        return Choice(
            item=item,
            stop=None,
            reason=None,
            information=gain,
            answered=len(self._asked),
            undecided=int(np.count_nonzero(self._is_undecided)),
            standard_error=self._error,
        )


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
