"""The handler for roll-ups of a group of any size."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Protocol

from knowtree.contracts.classes import GroupQuery
from knowtree.contracts.events import When
from knowtree.contracts.results import (
    GroupBasis,
    GroupProgress,
    GroupProgressQuery,
    GroupSummary,
    MeasuredCohort,
    SummaryQuery,
)
from knowtree.engine.batch import histories_of
from knowtree.evidence.entries import Entry
from knowtree.evidence.history import History
from knowtree.evidence.marking import Marks
from knowtree.network.inference import moment
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import Model
from knowtree.reporting.cohorts import CohortCounts
from knowtree.reporting.rollups import Rollup, RollupOverTime
from knowtree.runtime.access import caller
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Pointer, Store, entries_of

_FIRST_PAGE, _LARGEST_PAGE = 25, 1000
"""In students."""
_ENTRIES_A_PAGE = 20_000
_AT_ONCE = 2


class _Sums(Protocol):
    def add(self, histories: Histories) -> None: ...


class Rollups:
    """Students are read a page at a time, past the cache, and all under one model version."""

    def __init__(
        self,
        served: Callable[[str], Awaitable[tuple[Pointer, Model]]],
        store: Store,
        reader: Worker,
    ) -> None:
        self._served, self._store, self._reader = served, store, reader
        self._turn = asyncio.Semaphore(_AT_ONCE)

    async def summary(self, query: SummaryQuery) -> GroupSummary:
        basis, model = await self._admit(query)
        rollup = Rollup(model, query.node)
        await self._add_students(query, model, rollup, query.at, query.attempt)
        return {**basis, **rollup.result()}

    async def progress(self, query: GroupProgressQuery) -> GroupProgress:
        basis, model = await self._admit(query)
        rollup = RollupOverTime(model, query.node, query.every)
        await self._add_students(query, model, rollup, query.at)
        periods = await asyncio.to_thread(rollup.result)
        return {**basis, **periods}

    async def cohort(self, query: GroupQuery) -> MeasuredCohort:
        basis, model = await self._admit(query)
        counts = CohortCounts(model)
        await self._add_students(query, model, counts)
        return {**basis, "topics": await asyncio.to_thread(counts.result)}

    async def _admit(self, query: GroupQuery) -> tuple[GroupBasis, Model]:
        caller().require_group(query.course, query.group, "read")
        pointer, model = await self._served(query.course)
        basis = GroupBasis(
            course=query.course,
            group=query.group,
            course_version=pointer.course_version,
            parameter_version=pointer.parameter_version,
        )
        return basis, model

    async def _add_students(
        self,
        query: GroupQuery,
        model: Model,
        sums: _Sums,
        at: When = None,
        attempt: str | None = None,
    ) -> None:
        marks, read = Marks(model.course), self._reader.run_when_ready

        def add(page: list[list[Entry]]) -> None:
            sums.add(_histories(marks, page, attempt)._replace(at=moment(at)))

        async with self._turn:
            students = await read(self._store.members, query.course, query.group, sys.maxsize)
            start, size = 0, _FIRST_PAGE
            while start < len(students):
                page = await read(
                    entries_of, self._store, query.course, students[start : start + size]
                )
                await asyncio.to_thread(add, page)
                start += size
                fitting = size * _ENTRIES_A_PAGE // max(sum(map(len, page)), 1)
                size = max(1, min(fitting, 2 * size, _LARGEST_PAGE))


def _histories(marks: Marks, page: list[list[Entry]], attempt: str | None) -> Histories:
    """Each student's evidence, or their answers in one attempt alone."""
    answers, hints = [], []
    for entries in page:
        history = History(marks)
        history.restart(entries, marks)
        history.settle()
        if attempt is None:
            answers.append(bytes(history.answers))
            hints.append(history.hints)
        else:
            rows = history.answer_array()
            answers.append(rows[rows["attempt"] == history.attempts.get(attempt, -1)].tobytes())
            hints.append(b"")
    return histories_of(answers, hints)
