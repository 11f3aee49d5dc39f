"""The handler that keeps an answer and returns the next item."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from knowtree import limits
from knowtree.contracts.events import Answer
from knowtree.contracts.replies import Receipt
from knowtree.contracts.tutoring import Step
from knowtree.errors import ForbiddenError, KnowtreeError, UnavailableError
from knowtree.runtime.access import caller
from knowtree.runtime.documents import failure_of, validated
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Store, groups_of
from knowtree_ingest.evidence import Ingest

Chooser = Callable[[list[dict[str, Any]]], Awaitable[Sequence[dict[str, Any]]]]
"""Asks belief, as one who may read everyone, for a NextItemResult of each NextItemQuery."""


class Steps:
    def __init__(self, ingest: Ingest, store: Store, reader: Worker, choose: Chooser) -> None:
        self._ingest, self._store, self._reader, self._choose = ingest, store, reader, choose

    async def take(self, documents: Sequence[object]) -> list[dict[str, Any]]:
        """A StepResult for each Step. Raises if the caller may take none of them.

        An answer is logged just as a submission is. The item is chosen once belief has every
        event up to that answer, so it never overlooks one that was sent some other way.
        """
        caller().require("submit")
        caller().require("read")
        limits.check_items(len(documents))
        results: dict[int, dict[str, Any]] = {}
        steps: dict[int, Step] = {}
        forbidden = []
        for place, document in enumerate(documents):
            try:
                steps[place] = await self._admitted(validated(Step, document))
            except UnavailableError:
                raise
            except KnowtreeError as error:
                receipt: Receipt = {"status": "rejected", "reason": str(error)}
                results[place] = {"receipt": receipt, **failure_of(error)}
                forbidden += [error] if isinstance(error, ForbiddenError) else []
        if forbidden and len(forbidden) == len(documents):
            raise forbidden[0]
        receipts = await self._ingest.submit(Answer, [step.answer for step in steps.values()])
        queries: dict[int, dict[str, Any]] = {}
        for (place, step), receipt in zip(steps.items(), receipts, strict=True):
            results[place] = {"receipt": receipt}
            if receipt["status"] == "rejected":
                results[place] |= failure_of(KnowtreeError(receipt["reason"]))
            else:
                queries[place] = _query_after(step, receipt["position"])
        chosen = await self._choose(list(queries.values())) if queries else []
        for place, result in zip(queries, chosen, strict=True):
            results[place] |= result
        return [results[place] for place in range(len(documents))]

    async def _admitted(self, step: Step) -> Step:
        """Raises unless the caller may both send the answer and read its student."""
        who, course, student = caller(), step.answer.course, step.answer.student
        who.require_course(course, "submit")
        if who.groups(course, "read") is not None:
            groups = partial(groups_of, self._store, course, student)
            await self._reader.run_when_ready(who.require_student, course, student, "read", groups)
        return step


def _query_after(step: Step, position: int) -> dict[str, Any]:
    plan = step.plan.model_dump(exclude_unset=True, exclude_none=True)
    return plan | {"course": step.answer.course, "student": step.answer.student, "after": position}
