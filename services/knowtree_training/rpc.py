"""Training's gRPC servicers."""

import grpc
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message
from pydantic import BaseModel

from knowtree.contracts.jobs import JobRequest
from knowtree.transport.rpc import Context, fields_of
from knowtree.v1 import training_pb2 as pb
from knowtree.v1 import training_pb2_grpc
from knowtree_training.jobs import Queue
from knowtree_training.versions import Versions


def add_servicers(server: grpc.aio.Server, queue: Queue, versions: Versions) -> list[str]:
    training_pb2_grpc.add_TrainingServicer_to_server(_Training(queue), server)
    training_pb2_grpc.add_RegistryServicer_to_server(_Registry(versions), server)
    return ["knowtree.v1.Training", "knowtree.v1.Registry"]


def _filled[Reply: Message](message: Reply, reply: BaseModel) -> Reply:
    fields = reply.model_dump(mode="json", exclude_none=True)
    return ParseDict(fields, message, ignore_unknown_fields=True)


class _Training(training_pb2_grpc.TrainingServicer):
    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    async def StartJob(self, request: pb.JobRequest, context: Context) -> pb.Job:
        asked = JobRequest(**fields_of(request))
        return _filled(pb.Job(), await self._queue.start(asked))

    async def GetJob(self, request: pb.JobId, context: Context) -> pb.Job:
        return _filled(pb.Job(), await self._queue.get(request.id))

    async def CancelJob(self, request: pb.JobId, context: Context) -> pb.Job:
        return _filled(pb.Job(), await self._queue.cancel(request.id))

    async def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.Jobs:
        return _filled(pb.Jobs(), await self._queue.latest(request.limit or 100))


class _Registry(training_pb2_grpc.RegistryServicer):
    def __init__(self, versions: Versions) -> None:
        self._versions = versions

    async def ListVersions(
        self, request: pb.ListVersionsRequest, context: Context
    ) -> pb.ModelVersions:
        found = self._versions.listed(request.kind, request.name)
        return _filled(pb.ModelVersions(), await found)

    async def AddVersion(self, request: pb.AddVersionRequest, context: Context) -> pb.ModelVersion:
        activate = request.activate or not request.HasField("activate")
        added = self._versions.add(request.kind, request.name, request.file, activate)
        return _filled(pb.ModelVersion(), await added)

    async def GetVersionFile(self, request: pb.VersionRequest, context: Context) -> pb.VersionFile:
        file = await self._versions.file(request.kind, request.name, request.version)
        return pb.VersionFile(file=file)

    async def Activate(self, request: pb.VersionRequest, context: Context) -> pb.ModelVersion:
        change = self._versions.activate(request.kind, request.name, request.version)
        return _filled(pb.ModelVersion(), await change)

    async def RollBack(self, request: pb.RollBackRequest, context: Context) -> pb.ModelVersion:
        change = self._versions.roll_back(request.kind, request.name, request.replaces)
        return _filled(pb.ModelVersion(), await change)
