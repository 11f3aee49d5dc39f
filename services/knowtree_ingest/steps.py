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
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Store, groups_of
from knowtree_ingest.evidence import Ingest

Chooser = Callable[[list[dict[str, Any]]], Awaitable[Sequence[dict[str, Any]]]]
"""Asks belief, as one who may read everyone, for a NextItemResult of each NextItemQuery."""


class Steps:
    def __init__(
        self, ingest: Ingest, catalog: Catalog, store: Store, reader: Worker, choose: Chooser
    ) -> None:
        self._ingest, self._catalog, self._store = ingest, catalog, store
        self._reader, self._choose = reader, choose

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
            try:
                await self._check_kept(step, receipt)
            except KnowtreeError as error:
                results[place] |= failure_of(error)
            else:
                queries[place] = _query_after(step, receipt["position"])
        chosen = await self._choose(list(queries.values())) if queries else []
        for place, result in zip(queries, chosen, strict=True):
            results[place] |= result
        return [results[place] for place in range(len(documents))]

    async def _admitted(self, step: Step) -> Step:
        """Raises unless the caller may read the answer's student, and submit to its course."""
        caller().require_course(step.answer.course, "submit")
        await self._check_reading(step.answer, is_pinned=False)
        return step

    async def _check_kept(self, step: Step, receipt: Receipt) -> None:
        """Raises unless an item may follow. Only after a write is the catalog sure of a pin."""
        if receipt["status"] == "rejected":
            raise (UnavailableError if receipt.get("retry") else KnowtreeError)(receipt["reason"])
        if self._catalog.is_pinned(step.answer.course):
            await self._check_reading(step.answer, is_pinned=True)

    async def _check_reading(self, answer: Answer, is_pinned: bool) -> None:
        who, course, student = caller(), answer.course, answer.student
        if who.groups(course, "read") is not None:
            groups = partial(groups_of, self._store, course, student)
            check = partial(who.require_student, course, student, "read", groups, is_pinned)
            await self._reader.run_when_ready(check)


def _query_after(step: Step, position: int) -> dict[str, Any]:
    plan = step.plan.model_dump(exclude_unset=True, exclude_none=True)
    return plan | {"course": step.answer.course, "student": step.answer.student, "after": position}
