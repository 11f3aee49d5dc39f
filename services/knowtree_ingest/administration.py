"""The handler that deletes courses, clears artifacts and withdraws credentials."""

import asyncio

from knowtree.contracts.replies import Cleared, Deletion, Withdrawal
from knowtree.contracts.requests import Withdrawing
from knowtree.errors import ConflictError, KnowtreeError, quoted
from knowtree.runtime.access import caller
from knowtree.runtime.credentials import id_of, subject_id
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Log, Store
from knowtree.storage.notebook import withdrawal_note
from knowtree.storage.registry import Registry
from knowtree.storage.upkeep import old_enough


class Administration:
    def __init__(
        self, registry: Registry, log: Log, store: Store, worker: Worker, reader: Worker
    ) -> None:
        """The registry is used on `worker`, and the store on `reader`."""
        self._registry, self._log, self._store = registry, log, store
        self._worker, self._reader = worker, reader

    async def delete_course(self, course: str) -> Deletion:
        """It must have been archived, so that no single call ends a course that is in use."""
        caller().require_course(course, "admin")
        catalog, marker = self._registry.catalog, self._log.erasures.course_marker(course)

        def delete() -> None:
            catalog.refresh()
            if not catalog.is_deleted(course):
                catalog.pointer(course)
                if catalog.states.of(course) != "archived":
                    raise ConflictError(f"archive course {quoted(course)} before deleting it")
            self._log.erase(marker)
            catalog.follow()

        await self._worker.run(delete)
        return {"done": await self._reader.run(self._store.has_erased, marker)}

    async def clear_artifacts(self, confirm: bool) -> Cleared:
        """Without `confirm`, they are only listed."""
        caller().require_course(None, "admin")
        artifacts = self._registry.artifacts
        stored = await asyncio.to_thread(artifacts.names)
        await self._worker.run(self._registry.refresh)
        named = await self._worker.run(self._registry.named_artifacts)
        unused = await asyncio.to_thread(old_enough, artifacts, set(stored) - named)
        for name in unused if confirm else ():
            await asyncio.to_thread(artifacts.remove, name)
        return {"artifacts": unused}

    async def withdraw(self, asked: Withdrawing) -> Withdrawal:
        caller().require_course(None, "admin")
        if bool(asked.credential) == bool(asked.subject):
            raise KnowtreeError("give either a credential or a subject")
        id_ = id_of(asked.credential) if asked.credential else subject_id(asked.subject)
        await self._worker.run(self._log.note, *withdrawal_note(id_))
        return {"id": id_}
