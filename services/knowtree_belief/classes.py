"""The handler for views of a group."""

import asyncio
from collections.abc import Callable
from functools import partial

from knowtree import limits
from knowtree.access import caller
from knowtree.backends.entries import enrolment_of
from knowtree.backends.interfaces import Log, Pointer, Store, groups_of
from knowtree.backends.marking import Marks
from knowtree.catalog import Catalog
from knowtree.contracts.classes import (
    Analysis,
    ClassQuery,
    ClassView,
    Grid,
    GroupQuery,
    Groups,
    GroupsQuery,
    Judging,
    JudgingQuery,
    Regrading,
    RegradingQuery,
    Scope,
)
from knowtree.course.tree import Course
from knowtree.errors import LimitError, quoted
from knowtree.model import Model
from knowtree.network.inference import moment
from knowtree.teaching import grids
from knowtree.teaching.analysis import analyse
from knowtree.teaching.classwork import Classwork
from knowtree.teaching.regrading import regrading
from knowtree.transport.worker import Worker
from knowtree_belief.folios import Folio, Folios, joined

_STUDENTS_A_STEP, _AT_ONCE = 50, 2


class Classes:
    """A group is read a few students at a time, and worked on off the worker, so that a large one
    holds up no answer or profile."""

    def __init__(
        self,
        catalog: Catalog,
        log: Log,
        store: Store,
        worker: Worker,
        reader: Worker,
        cache_bytes: int,
    ) -> None:
        """The catalog is used on `worker`, and the store on `reader`."""
        self._catalog, self._store, self._worker, self._reader = catalog, store, worker, reader
        self._folios = Folios(store, log.erasures, cache_bytes)
        self._turn = asyncio.Semaphore(_AT_ONCE)

    async def groups(self, query: GroupsQuery) -> Groups:
        """Those that the caller may read."""
        caller().require_course(query.course, "read")
        await self._worker.run(self._served, query.course)
        found = await self._reader.run_when_ready(self._groups, query)
        return {
            "groups": [{"group": name, "students": size} for name, size in found[: query.limit]],
            "more": len(found) > query.limit,
        }

    async def view(self, query: ClassQuery) -> ClassView:
        if student := query.student:
            groups = partial(groups_of, self._store, query.course, student)
            check = caller().require_student
            await self._reader.run_when_ready(check, query.course, student, "read", groups)
        else:
            caller().require_group(query.course, query.group, "read")

        def grid_of(model: Model, work: Classwork) -> Grid:
            then = work._replace(histories=work.histories._replace(at=moment(query.at)))
            return next(grids.class_grids(model, then, [query]))

        scope, grid = await self._of(query, grid_of, query.student)
        return {**scope, **grid}

    async def judging(self, query: JudgingQuery) -> Judging:
        caller().require_group(query.course, query.group, "teach")
        scope, found = await self._of(
            query,
            lambda model, work: grids.questions(
                model, work, query.node, query.limit, query.columns
            ),
        )
        return {**scope, **found}

    async def analysis(self, query: GroupQuery) -> Analysis:
        caller().require_group(query.course, query.group, "teach")
        scope, findings = await self._of(query, analyse)
        return {**scope, **findings}

    async def regraded(self, query: RegradingQuery) -> Regrading:
        caller().require_group(query.course, None, "teach")
        now = (await self._worker.run(self._served, query.course))[1].course
        then = (await self._worker.run(self._catalog.model_at, now.id, query.since, 0)).course
        return await self._reader.run_when_ready(self._regraded, then, now, query)

    async def _of[Result](
        self,
        query: GroupQuery,
        view: Callable[[Model, Classwork], Result],
        student: str | None = None,
    ) -> tuple[Scope, Result]:
        async with self._turn:
            pointer, model = await self._worker.run(self._served, query.course)
            students = (
                [student]
                if student
                else await self._reader.run_when_ready(
                    self._store.members, query.course, query.group, limits.CLASS_STUDENTS + 1
                )
            )
            folios = await self._read(
                Marks(model.course), pointer.course_version, students, query.group
            )
            scope = Scope(
                course=query.course,
                group=query.group,
                course_version=pointer.course_version,
                parameter_version=pointer.parameter_version,
                complete=len(folios) == len(students),
            )
            return scope, await asyncio.to_thread(lambda: view(model, joined(folios)))

    async def _read(
        self, marks: Marks, version: int, students: list[str], group: str | None
    ) -> list[Folio]:
        """A group is shown whole or refused. A whole course is cut off at the limits."""
        folios: list[Folio] = []
        room, most = limits.CLASS_ANSWERS, min(len(students), limits.CLASS_STUDENTS)
        if group and most < len(students):
            most = 0
        for at in range(0, most, _STUDENTS_A_STEP):
            step = students[at : min(at + _STUDENTS_A_STEP, most)]
            for own in await self._reader.run_when_ready(self._folios.read, marks, version, step):
                if (room := room - len(own.responses)) >= 0:
                    folios.append(own)
            if room < 0:
                break
        if group and len(folios) < len(students):
            raise LimitError(
                f"group {quoted(group)} has over {limits.CLASS_STUDENTS:,} students or "
                f"{limits.CLASS_ANSWERS:,} answers; split it"
            )
        return folios

    def _groups(self, query: GroupsQuery) -> list[tuple[str, int]]:
        if (own := caller().groups(query.course, "read")) is None:
            return self._store.groups(query.course, query.start, query.limit + 1)
        names = sorted(name for name in own if name >= query.start)
        firsts = (self._store.groups(query.course, name, 1) for name in names)
        return sorted({first[0] for first in firsts if first and first[0][0] in own})

    def _served(self, course: str) -> tuple[Pointer, Model]:
        self._catalog.refresh()
        return self._catalog.served(course)

    def _regraded(self, then: Course, now: Course, query: RegradingQuery) -> Regrading:
        found = regrading(
            then, now, query.item, self._store.answers_to(now.id, [query.item]), query.limit
        )
        for answer in found["answers"]:
            [own] = self._store.entries(now.id, [answer["student"]])
            answer["name"] = enrolment_of(own)[0] or answer["student"]
        return found
