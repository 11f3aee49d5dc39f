"""The handler that exports and erases students."""

import json

from knowtree import limits
from knowtree.contracts.events import TRANSCRIPT, canonical
from knowtree.contracts.replies import Erasure, Export, ExportedEvent
from knowtree.errors import ConsentError, UnavailableError, quoted
from knowtree.evidence.entries import event_of
from knowtree.runtime.access import caller
from knowtree.runtime.waiting import until_stored
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Log, Store, entries_of


class Privacy:
    def __init__(
        self, catalog: Catalog, log: Log, store: Store, worker: Worker, reader: Worker
    ) -> None:
        """The catalog is used on `worker`, and the store on `reader`."""
        self._catalog, self._log, self._store = catalog, log, store
        self._worker, self._reader = worker, reader

    async def export(self, student: str) -> Export:
        """Waits for the store to reach the log's end, so that nothing acknowledged is left out."""
        caller().require_course(None, "admin")
        limits.check_id(student, "student")
        await self._worker.run(self._catalog.refresh)
        pointers = await self._worker.run(self._catalog.pointers)
        events: list[ExportedEvent] = []
        scopes = [*(pointer.course for pointer in pointers), TRANSCRIPT]
        for course in [] if student in self._log.erasures else scopes:
            end = await self._log.end(course, student)
            await until_stored(self._store, self._reader, course, student, end)
            events += await self._reader.run_when_ready(self._events, course, student)
        return {"student": student, "events": events}

    async def erase(self, student: str, unknown: bool = True) -> Erasure:
        """Without `unknown`, an id that nothing is kept on is refused: it may be misspelt."""
        caller().require_course(None, "admin")
        limits.check_id(student, "student")
        reply: Erasure = {"done": False}
        await self._log.refreshed()
        if student not in self._log.erasures:
            try:
                reply["events"] = len((await self.export(student))["events"])
            except UnavailableError:
                if not unknown:  # or else the store's absence must not hold an erasure up
                    raise
        if reply.get("events") == 0 and not unknown:
            raise ConsentError(f"nothing is kept on {quoted(student)}; check the id")
        marker = self._log.erasures.marker(student)
        await self._worker.run(self._log.erase, marker)
        reply["done"] = await self._reader.run(self._store.has_erased, marker)
        return reply

    def _events(self, course: str, student: str) -> list[ExportedEvent]:
        [entries] = entries_of(self._store, course, [student])
        versions = (event_of(course, student, entry) for entry in entries)
        events = {canonical(event): event for event in versions}
        return [
            {"kind": event.kind, "event": json.loads(text)}
            for text, event in sorted(events.items(), key=lambda pair: (pair[1].time, pair[0]))
        ]
