"""The handler for views of a group."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched

from knowtree import limits
from knowtree.contracts.classes import (
    Analysis,
    Bias,
    BiasQuery,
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
from knowtree.contracts.papers import (
    ClassForecast,
    ClassPaperPrediction,
    ClassPaperQuery,
    StudentForecast,
)
from knowtree.engine.classwork import StudentWork, classwork_of, work_of
from knowtree.errors import LimitError, quoted
from knowtree.evidence.marking import Marks
from knowtree.exams.predicting import PaperModel
from knowtree.network.inference import moment
from knowtree.network.model import Model
from knowtree.runtime.access import caller
from knowtree.runtime.waiting import each_student
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Log, Pointer, groups_of
from knowtree.teaching import grids, regrading
from knowtree.teaching.analysis import analyse
from knowtree.teaching.bias import check_apart, item_bias
from knowtree.teaching.classwork import Classwork
from knowtree_belief.loading import Loader

_STUDENTS_A_STEP, _AT_ONCE = 25, 2


class Classes:
    """A group is read a few students at a time, and worked on off the worker, so that a large one
    holds up no answer or profile."""

    def __init__(self, loader: Loader, log: Log, worker: Worker, reader: Worker) -> None:
        """The loader is used on `worker`. Reads of the store that pass it by are on `reader`."""
        self._loader, self._log, self._worker, self._reader = loader, log, worker, reader
        self._catalog, self._store = loader.catalog, loader.store
        self._turn = asyncio.Semaphore(_AT_ONCE)

    async def groups(self, query: GroupsQuery) -> Groups:
        """Those that the caller may read."""
        caller().require_course(query.course, "read")
        await self.served(query.course)
        found = await self._reader.run_when_ready(self._groups, query)
        return {
            "groups": [{"group": name, "students": size} for name, size in found[: query.limit]],
            "more": len(found) > query.limit,
        }

    async def view(self, query: ClassQuery) -> ClassView:
        student = query.student
        if student:
            groups = partial(groups_of, self._store, query.course, student)
            caller().require_course(query.course, "read")
            pointer, _ = await self.served(query.course)
            check = partial(caller().require_student, is_pinned=pointer.pinned)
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

    async def bias(self, query: BiasQuery) -> Bias:
        """Both groups are read under one model."""
        for group in (query.group, query.reference):
            caller().require_group(query.course, group, "teach")
        async with self._turn:
            pointer, model = await self.served(query.course)
            groups = (query.group, query.reference)
            members = [await self._members(query.course, group) for group in groups]
            check_apart(*members)
            read = [await self._read(model, *each) for each in zip(members, groups, strict=True)]
            found = await asyncio.to_thread(
                lambda: item_bias(model, *(classwork_of(works).histories for works in read))
            )
        return {**_scope(pointer, query.group, is_complete=True), **found}

    async def predict_paper(self, query: ClassPaperQuery) -> ClassPaperPrediction:
        caller().require_group(query.course, query.group, "read")

        def forecast_of(model: Model, work: Classwork) -> ClassForecast:
            predictor = PaperModel(model, query)
            forecasts = predictor.forecasts(work.histories._replace(at=moment(query.at))).rows()
            rows = [
                StudentForecast(student=person.student, name=person.name or person.student, **row)
                for person, row in zip(work.people, forecasts, strict=True)
            ]
            rows.sort(key=lambda row: row["student"])
            return ClassForecast(out_of=predictor.scheme.out_of, rows=rows)

        scope, forecast = await self._of(query, forecast_of)
        return {**scope, **forecast}

    async def regraded(self, query: RegradingQuery) -> Regrading:
        caller().require_group(query.course, None, "teach")
        now = (await self.served(query.course))[1].course
        then = (await self._worker.run(self._catalog.model_at, now.id, query.since, 0)).course
        for course in (now, then):
            course.find_item(query.item)
        changes_of = partial(regrading.regraded, Marks(then), Marks(now), query.item)
        changed = await each_student(self._store, self._reader, now.id, changes_of)
        return regrading.summary(changed, query.limit)

    async def _of[Result](
        self,
        query: GroupQuery,
        view: Callable[[Model, Classwork], Result],
        student: str | None = None,
    ) -> tuple[Scope, Result]:
        async with self._turn:
            pointer, model = await self.served(query.course)
            students = [student] if student else await self._members(query.course, query.group)
            read = await self._read(model, students, query.group)
            scope = _scope(pointer, query.group, is_complete=len(read) == len(students))
            return scope, await asyncio.to_thread(lambda: view(model, classwork_of(read)))

    async def _members(self, course: str, group: str | None) -> list[str]:
        """One more than may be shown, if there are so many."""
        most = limits.CLASS_STUDENTS + 1
        return await self._reader.run_when_ready(self._store.members, course, group, most)

    async def _read(
        self, model: Model, students: list[str], group: str | None
    ) -> list[StudentWork]:
        """A group is shown whole or refused. A whole course is cut off at the limits."""
        read: list[StudentWork] = []
        room = limits.CLASS_ANSWERS
        is_refused = bool(group) and len(students) > limits.CLASS_STUDENTS
        wanted = [] if is_refused else students[: limits.CLASS_STUDENTS]
        for step in batched(wanted, _STUDENTS_A_STEP, strict=False):
            for work in await self._worker.run_when_ready(self._work_of, model, step):
                room -= len(work.responses)
                if room >= 0:
                    read.append(work)
            if room < 0:
                break
        if group and len(read) < len(students):
            raise LimitError(
                f"group {quoted(group)} has over {limits.CLASS_STUDENTS:,} students or "
                f"{limits.CLASS_ANSWERS:,} answers; split it, or ask for its summary"
            )
        return read

    def _work_of(self, model: Model, students: Sequence[str]) -> list[StudentWork]:
        self._catalog.follow()
        with self._loader.current(model, students) as found:
            return [work_of(found[id_].student) for id_ in students]

    def _groups(self, query: GroupsQuery) -> list[tuple[str, int]]:
        allowed = caller().groups(query.course, "read")
        if allowed is None:
            return self._store.groups(query.course, query.start, query.limit + 1)
        names = sorted(name for name in allowed if name >= query.start)
        firsts = (self._store.groups(query.course, name, 1) for name in names)
        return sorted({first[0] for first in firsts if first and first[0][0] in allowed})

    async def served(self, course: str) -> tuple[Pointer, Model]:
        """With every change that has been acknowledged to anyone."""
        await self._log.refreshed()
        await self._worker.run(self._catalog.follow)
        return await self._worker.run(self._catalog.served, course)


def _scope(pointer: Pointer, group: str | None, *, is_complete: bool) -> Scope:
    return Scope(
        course=pointer.course,
        group=group,
        course_version=pointer.course_version,
        parameter_version=pointer.parameter_version,
        complete=is_complete,
    )
