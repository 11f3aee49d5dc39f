"""The jobs that a process remembers: all that are not over, and the last ones to end."""

from knowtree.contracts.jobs import Job

_KEPT = 10_000


class JobTable(dict[str, Job]):
    def __init__(self) -> None:
        super().__init__()
        self._ended: dict[str, None] = {}

    def keep(self, job: Job) -> str | None:
        """Take a job's new state, and return the id of any job that this makes it forget."""
        self[job.id] = job
        self._ended.pop(job.id, None)
        if job.is_over:
            self._ended[job.id] = None
        if len(self._ended) <= _KEPT:
            return None
        oldest = next(iter(self._ended))
        del self._ended[oldest], self[oldest]
        return oldest
