"""The handler that takes, shows and cancels jobs."""

import secrets
from typing import Literal

from knowtree import limits
from knowtree.contracts.jobs import PUBLISHING, Job, JobRequest, Jobs
from knowtree.errors import ConflictError, NotFoundError, UnavailableError, quoted
from knowtree.runtime.access import caller
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Board


class Queue:
    def __init__(self, board: Board, catalog: Catalog, worker: Worker) -> None:
        self._board, self._catalog, self._worker = board, catalog, worker

    async def start(
        self, request: JobRequest, origin: Literal["request", "schedule", "command"] = "request"
    ) -> Job:
        job = Job(id=request.id or secrets.token_hex(6), request=request, origin=origin)
        if origin == "request":
            caller().require_course(_course_of(job), "author")
        return await self._worker.run(self._start, job, request)

    async def get(self, id_: str) -> Job:
        caller().require("author")
        job = await self._worker.run(self._get, id_)
        caller().require_course(_course_of(job), "author")
        return job

    async def latest(self, limit: int) -> Jobs:
        """Of those that the caller could have started."""
        caller().require("author")
        await self._worker.run(self._board.catch_up)
        visible = [
            j for j in list(self._board.jobs.values()) if caller().reaches(_course_of(j), "author")
        ]
        return Jobs(jobs=visible[::-1][: max(limit, 0)])

    async def cancel(self, id_: str) -> Job:
        """One that is over stays as it is, and one that has begun to publish finishes."""
        while not ((job := await self.get(id_)).is_over or job.progress == PUBLISHING):
            cancelled = job.then(state="cancelled", progress="", outcome="it was cancelled")
            await self._worker.run(self._board.put, cancelled)
        return job

    def _start(self, job: Job, request: JobRequest) -> Job:
        self._board.catch_up()
        if job.id not in self._board.jobs:
            if request.course is not None:
                self._catalog.refresh()
                self._catalog.pointer(request.course)
            if (
                sum(not job.is_over for job in list(self._board.jobs.values()))
                >= limits.WAITING_JOBS
            ):
                raise UnavailableError("too many jobs are waiting; ask again later")
            self._board.put(job)
        known = self._board.jobs[job.id]
        if known.request is None or known.request.model_dump() != request.model_dump():
            raise ConflictError(f"the job {quoted(job.id)} was asked for with other settings")
        return known

    def _get(self, id_: str) -> Job:
        self._board.catch_up()
        if id_ not in self._board.jobs:
            raise NotFoundError(f"unknown job {quoted(id_)}")
        return self._board.jobs[id_]


def _course_of(job: Job) -> str | None:
    """None where it bears on every course, as one does that reads the service's files."""
    request = job.request
    return request.course if request and not request.settings.table else None
