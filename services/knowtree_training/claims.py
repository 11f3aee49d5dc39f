"""Which worker holds which job. A holder keeps a job by moving it on a step every few seconds."""

import secrets
from time import monotonic
from typing import Any

from knowtree.contracts.jobs import Job
from knowtree.storage.interfaces import Board

MOST_ATTEMPTS = 3


class LostError(Exception):
    """The job was cancelled, or another worker has taken it."""


class Claims:
    """For one thread. Silence is timed on this process's clock, so no two clocks need agree."""

    def __init__(self, board: Board, lease_seconds: float) -> None:
        self._board, self.lease_seconds = board, lease_seconds
        self._heard: dict[str, tuple[int, float]] = {}

    def next(self) -> Job | None:
        """The oldest job that nobody holds, and whose model no other job is training."""
        waiting = [job for job in list(self._board.jobs.values()) if not job.is_over]
        self._heard = {job.id: self._heard[job.id] for job in waiting if job.id in self._heard}
        busy = {job.request.shelf for job in waiting if job.request and self._is_held(job)}
        for job in waiting:
            if job.origin == "command" or job.attempts >= MOST_ATTEMPTS or job.request is None:
                if self._is_silent(job):
                    outcome = "its process stopped before it was done"
                    self._board.put(job.then(state="failed", progress="", outcome=outcome))
            elif job.request.shelf not in busy and (taken := self.take(job)):
                return taken
        return None

    def take(self, job: Job) -> Job | None:
        taken = job.then(
            state="running",
            worker=secrets.token_hex(8),
            attempts=job.attempts + 1,
            progress="Starting",
            outcome="",
        )
        return taken if not self._is_held(job) and self._board.put(taken) else None

    def advance(self, held: Job, **changes: Any) -> Job:
        """From its latest state, since a write that was given up on may have landed."""
        while True:
            now = self._board.jobs[held.id]
            if (now.worker, now.state) != (held.worker, "running"):
                raise LostError
            job = now.then(**changes)
            if self._board.put(job):
                return job

    def _is_held(self, job: Job) -> bool:
        return job.state == "running" and not self._is_silent(job)

    def _is_silent(self, job: Job) -> bool:
        if self._heard.get(job.id, (-1, 0))[0] != job.step:
            self._heard[job.id] = job.step, monotonic()
        return monotonic() - self._heard[job.id][1] >= self.lease_seconds
