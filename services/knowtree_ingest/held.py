"""The handler that shows a sender what is already kept, so that a file can be compared with it."""

from collections.abc import Sequence
from functools import partial

from knowtree.contracts.events import TRANSCRIPT, Event
from knowtree.contracts.queries import HeldQuery
from knowtree.contracts.replies import Held
from knowtree.course.tree import Course
from knowtree.errors import ForbiddenError, KnowtreeError
from knowtree.evidence.entries import Entry, event_of, unpack_outcome
from knowtree.evidence.rules import enrolled, standing
from knowtree.runtime.access import caller
from knowtree.runtime.waiting import until_stored
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Log, Store, entries_of

_STUDENTS_A_STEP = 50
_EVENTS_A_REPLY = 50_000


class Holdings:
    def __init__(
        self, catalog: Catalog, log: Log, store: Store, worker: Worker, reader: Worker
    ) -> None:
        """The catalog is used on `worker`, and the store on `reader`."""
        self._catalog, self._log, self._store = catalog, log, store
        self._worker, self._reader = worker, reader

    async def held(self, query: HeldQuery) -> Held:
        """Waits for the store to reach the log's end, so that nothing acknowledged is left out."""
        if (query.course is None) != (query.kind == "grade"):
            raise KnowtreeError("name a course, except for grades")
        if not caller().reaches(query.course, "read"):
            return {"students": len(query.students), "events": [], "unseen": query.students}
        course, scope = None, query.course or TRANSCRIPT
        if query.course:
            await self._worker.run(self._catalog.refresh)
            course = (await self._worker.run(self._catalog.model, query.course)).course
        for student in self._log.one_a_partition(scope, query.students):
            end = await self._log.end(scope, student)
            await until_stored(self._store, self._reader, scope, student, end)
        reply: Held = {"students": 0, "events": [], "unseen": []}
        while reply["students"] < len(query.students) and len(reply["events"]) < _EVENTS_A_REPLY:
            students = query.students[reply["students"] :][:_STUDENTS_A_STEP]
            await self._reader.run(self._add, reply, query, students, course)
        return reply

    def _add(
        self, reply: Held, query: HeldQuery, students: Sequence[str], course: Course | None
    ) -> None:
        scope = query.course or TRANSCRIPT
        is_pinned = self._catalog.is_pinned(scope)
        for student, stored in zip(students, entries_of(self._store, scope, students), strict=True):
            try:
                groups = partial(_groups, stored)
                caller().require_student(query.course, student, "read", groups, is_pinned)
            except ForbiddenError:
                reply["unseen"].append(student)
                continue
            events = _chosen(query, scope, student, stored, course)
            reply["events"] += [e.model_dump(mode="json", exclude_defaults=True) for e in events]
        reply["students"] += len(students)


def _groups(stored: list[Entry]) -> tuple[str, ...]:
    return enrolled(stored)[1]


def _chosen(
    query: HeldQuery, scope: str, student: str, stored: list[Entry], course: Course | None
) -> list[Event]:
    """The standing version of each event of which any version fits the query."""
    earliest, latest = query.between or (-(2**63), 2**63)
    ids = {
        entry.id
        for entry in stored
        if earliest <= entry.time <= latest
        and (not query.undated or unpack_outcome(entry.outcome).undated)
    }
    versions = (entry for entry in stored if entry.id in ids)
    of_kind = (entry for entry in versions if unpack_outcome(entry.outcome).kind == query.kind)
    return [event_of(scope, student, entry) for entry in standing(of_kind, course)]
