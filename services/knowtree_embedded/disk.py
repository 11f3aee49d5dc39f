"""Finds out when a disk that was full has room again."""

import asyncio
import logging

from knowtree.runtime.worker import Worker, until
from knowtree.storage.sqlite.log import SqliteBackend

_log = logging.getLogger(__name__)


class DiskWatch:
    """A server that is not ready may get no more writes, so it tries one of its own."""

    def __init__(self, log: SqliteBackend, worker: Worker) -> None:
        self._log, self._worker = log, worker

    async def run(self, stopping: asyncio.Event) -> None:
        await until(stopping, self._watch())

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self._log.fault:
                await self._worker.run(self._log.try_disk)
                if not self._log.fault:
                    _log.warning("the disk takes writes again")
