"""Asks for jobs at set intervals. Every worker gives a job the same id, so it is asked for once."""

import asyncio
import hashlib
import logging
import re
import time
from collections.abc import Mapping
from typing import cast, get_args

from knowtree.contracts.grades import DEFAULT
from knowtree.contracts.jobs import JobRequest, JobSettings, Kind
from knowtree.contracts.versions import Shelf
from knowtree.errors import KnowtreeError, quoted
from knowtree.runtime.worker import Worker, until
from knowtree.storage.interfaces import Board
from knowtree.storage.registry import Registry
from knowtree_training.jobs import Queue

_log = logging.getLogger(__name__)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_OF_FILES = ("table", "labels", "columns", "encoding", "date_order")
# The live model's own levels and thresholds stand, so that a median does not drift.
_NOT_REPEATED = (*_OF_FILES, "levels", "accept", "thresholds", "scales")


def intervals_of(text: str) -> dict[Kind, int]:
    found = {}
    for part in filter(None, map(str.strip, text.lower().split(","))):
        match = re.fullmatch(r"(\w+) *= *([1-9]\d{0,5}) *([smhd])", part)
        if match is None or match[1] not in get_args(Kind):
            raise KnowtreeError(
                f"a schedule is like calibration=6h,forecast=1d, not {quoted(part)}; the jobs are "
                + ", ".join(get_args(Kind))
            )
        found[cast(Kind, match[1])] = int(match[2]) * _SECONDS[match[3]]
    return found


class Schedule:
    def __init__(
        self,
        intervals: Mapping[Kind, int],
        queue: Queue,
        board: Board,
        registry: Registry,
        worker: Worker,
    ) -> None:
        self._intervals, self._queue, self._board = intervals, queue, board
        self._registry, self._worker = registry, worker
        self._asked: dict[tuple[Kind, Shelf], str] = {}

    async def run(self, stopping: asyncio.Event) -> None:
        async def loop() -> None:
            while self._intervals:
                try:
                    for request in await self._worker.run(self._due):
                        job = await self._queue.start(request, "schedule")
                        self._asked[request.kind, request.shelf] = job.id
                except KnowtreeError as error:
                    _log.warning("a scheduled job was not started: %s", error)
                await asyncio.sleep(min(*self._intervals.values(), 30) / 3)

        await until(stopping, loop())

    def _due(self) -> list[JobRequest]:
        """None while the last one for its model is not over, so that they cannot pile up."""
        self._registry.follow()
        jobs, due = dict(self._board.jobs), []
        waiting = {(r.kind, r.shelf) for j in jobs.values() if (r := j.request) and not j.is_over}
        for kind, seconds in self._intervals.items():
            start = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() // seconds * seconds))
            for shelf in self._shelves(kind):
                id_ = f"{kind}-{start}-{hashlib.sha256(shelf.name.encode()).hexdigest()[:12]}"
                if id_ in jobs or id_ == self._asked.get((kind, shelf)) or (kind, shelf) in waiting:
                    continue
                settings = self._settings(kind, shelf)
                if kind != "points" or settings.table:
                    whose = {"course" if shelf.kind == "network" else "name": shelf.name}
                    due.append(JobRequest(id=id_, kind=kind, settings=settings, **whose))
        return due

    def _shelves(self, kind: Kind) -> list[Shelf]:
        if kind == "calibration" or kind == "collaborative":
            shelves, catalog = self._registry.shelves("network"), self._registry.catalog
            return [shelf for shelf in shelves if not catalog.is_frozen(shelf.name)]
        return self._registry.shelves(kind) or [Shelf(kind, DEFAULT)]

    def _settings(self, kind: Kind, shelf: Shelf) -> JobSettings:
        """Those of the last such job to go live, but that students always come from the log."""
        versions = sorted(self._registry.versions(shelf), key=lambda version: version.numbers[-1:])
        records = [version.record for version in versions if version.numbers and version.record]
        given = next(
            (record.settings for record in reversed(records) if record.trained_by == kind), {}
        )
        dropped = () if kind in ("difficulty", "points") else _NOT_REPEATED
        return JobSettings(**{name: value for name, value in given.items() if name not in dropped})
