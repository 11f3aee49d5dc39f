"""The `jobs` topic: one partition, with platforms' requests and each job's later states."""

from codecs import BOM_UTF8
from datetime import timedelta
from typing import Any

from aiokafka import ConsumerRecord
from pydantic import ValidationError
from pydantic_core import from_json

from knowtree.contracts.events import EPOCH
from knowtree.contracts.jobs import VERSION, Job, JobRequest
from knowtree.errors import explained, newer_format
from knowtree.storage.job_table import JobTable
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.kafka.followed import Followed


class JobsTopic(Followed):
    """`jobs`, `put` and `catch_up` are for any thread but the event loop's."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, "jobs")
        self.jobs = JobTable()

    def catch_up(self) -> None:
        self._cluster.wait(self.refresh())

    def put(self, job: Job) -> bool:
        async def write() -> None:
            await self._reach(await self._append(job.model_dump_json().encode(), job.id.encode()))

        self._cluster.wait(write())
        return self.jobs[job.id].model_dump() == job.model_dump()

    def _take(self, record: ConsumerRecord) -> None:
        """The start of a job may have expired, so any state of an unknown job is taken."""
        job = _job_of(record)
        known = self.jobs.get(job.id)
        if known is None or job.step == known.step + 1:
            self.jobs.keep(job)


def _job_of(record: ConsumerRecord) -> Job:
    """A request that cannot be read is a failed job, so that its sender can see why."""
    id_, time = f"offset-{record.offset}", EPOCH + timedelta(milliseconds=record.timestamp)
    version: Any = VERSION
    try:
        fields = from_json((record.value or b"").removeprefix(BOM_UTF8))
        if not (isinstance(fields, dict) and "step" in fields):
            request = JobRequest.model_validate(fields)
            return Job(id=request.id or id_, request=request, requested_at=time)
        version = fields.get("format")
        if type(version) is not int or version <= VERSION:
            return Job.model_validate(fields)
    except ValueError as error:
        why = explained(error) if isinstance(error, ValidationError) else str(error)
        outcome = f"the request cannot be read: {why}"
        return Job(id=id_, request=None, requested_at=time, state="failed", outcome=outcome)
    raise newer_format("the jobs topic", version, VERSION)
