"""Ingest's gRPC servicers."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import grpc
from google.protobuf.message import Message
from pydantic_core import to_json

from knowtree import limits
from knowtree.contracts.events import Answer, Enrolment, Event, Grade, Indirect, Label
from knowtree.transport.rpc import Context, fields_of, filled
from knowtree.v1 import (
    catalog_pb2,
    catalog_pb2_grpc,
    ingest_pb2,
    ingest_pb2_grpc,
    privacy_pb2,
    privacy_pb2_grpc,
)
from knowtree_ingest.evidence import Ingest, check_count
from knowtree_ingest.privacy import Privacy
from knowtree_ingest.publishing import Publishing


def add_servicers(
    server: grpc.aio.Server, ingest: Ingest, publishing: Publishing, privacy: Privacy
) -> list[str]:
    ingest_pb2_grpc.add_IngestServicer_to_server(_Ingest(ingest), server)
    catalog_pb2_grpc.add_CatalogServicer_to_server(_Catalog(publishing), server)
    privacy_pb2_grpc.add_PrivacyServicer_to_server(_Privacy(privacy), server)
    return ["knowtree.v1.Ingest", "knowtree.v1.Catalog", "knowtree.v1.Privacy"]


class _Ingest(ingest_pb2_grpc.IngestServicer):
    def __init__(self, ingest: Ingest) -> None:
        self._ingest = ingest

    async def SubmitAnswer(
        self, request: ingest_pb2.Answer, context: Context
    ) -> ingest_pb2.Receipt:
        return (await self._submit(Answer, request, [request])).results[0]

    async def SubmitAnswers(
        self, request: ingest_pb2.Answers, context: Context
    ) -> ingest_pb2.Receipts:
        return await self._submit(Answer, request, request.answers)

    async def StreamAnswers(
        self, request_iterator: AsyncIterator[ingest_pb2.Answers], context: Context
    ) -> AsyncIterator[ingest_pb2.Receipts]:
        async for request in request_iterator:
            yield await self.SubmitAnswers(request, context)

    async def SubmitLabels(
        self, request: ingest_pb2.Labels, context: Context
    ) -> ingest_pb2.Receipts:
        return await self._submit(Label, request, request.labels)

    async def SubmitIndirect(
        self, request: ingest_pb2.IndirectBatch, context: Context
    ) -> ingest_pb2.Receipts:
        return await self._submit(Indirect, request, request.indirect)

    async def SubmitGrades(
        self, request: ingest_pb2.Grades, context: Context
    ) -> ingest_pb2.Receipts:
        return await self._submit(Grade, request, request.grades)

    async def SubmitEnrolments(
        self, request: ingest_pb2.Enrolments, context: Context
    ) -> ingest_pb2.Receipts:
        return await self._submit(Enrolment, request, request.enrolments)

    async def _submit(
        self, kind: type[Event], request: Message, events: Sequence[Message]
    ) -> ingest_pb2.Receipts:
        check_count(len(events))
        limits.check_request(request.ByteSize())
        receipts: Any = await self._ingest.submit(kind, [fields_of(event) for event in events])
        return ingest_pb2.Receipts(results=receipts)


class _Privacy(privacy_pb2_grpc.PrivacyServicer):
    def __init__(self, privacy: Privacy) -> None:
        self._privacy = privacy

    async def ExportStudent(
        self, request: privacy_pb2.StudentRequest, context: Context
    ) -> privacy_pb2.Export:
        export = await self._privacy.export(request.student)
        return privacy_pb2.Export(file=to_json(export))

    async def EraseStudent(
        self, request: privacy_pb2.StudentRequest, context: Context
    ) -> privacy_pb2.Erasure:
        return filled(privacy_pb2.Erasure, await self._privacy.erase(request.student))


class _Catalog(catalog_pb2_grpc.CatalogServicer):
    def __init__(self, publishing: Publishing) -> None:
        self._publishing = publishing

    async def PublishCourse(
        self, request: catalog_pb2.PublishCourseRequest, context: Context
    ) -> catalog_pb2.Publication:
        change = self._publishing.publish_course(
            request.course,
            request.file,
            request.format or "yaml",
            request.replaces,
            request.confirm,
        )
        return filled(catalog_pb2.Publication, await change)

    async def PreviewCourse(
        self, request: catalog_pb2.PreviewCourseRequest, context: Context
    ) -> catalog_pb2.Preview:
        preview = self._publishing.preview_course(
            request.course, request.file, request.format or "yaml"
        )
        return filled(catalog_pb2.Preview, await preview)

    async def PublishModel(
        self, request: catalog_pb2.PublishModelRequest, context: Context
    ) -> catalog_pb2.Publication:
        change = self._publishing.publish_model(request.course, request.file, request.replaces)
        return filled(catalog_pb2.Publication, await change)

    async def ResetMastery(
        self, request: catalog_pb2.ResetMasteryRequest, context: Context
    ) -> catalog_pb2.Publication:
        change = self._publishing.reset_mastery(request.course, request.replaces)
        return filled(catalog_pb2.Publication, await change)

    async def Pin(
        self, request: catalog_pb2.PinRequest, context: Context
    ) -> catalog_pb2.Publication:
        change = self._publishing.pin(request.course, request.pinned)
        return filled(catalog_pb2.Publication, await change)

    async def ListCourses(
        self, request: catalog_pb2.ListCoursesRequest, context: Context
    ) -> catalog_pb2.Courses:
        return filled(catalog_pb2.Courses, await self._publishing.courses())

    async def GetModel(
        self, request: catalog_pb2.GetModelRequest, context: Context
    ) -> catalog_pb2.ModelFile:
        parameters = request.parameters or not request.HasField("parameters")
        file = await self._publishing.model_file(request.course, parameters)
        return catalog_pb2.ModelFile(file=file)

    async def ListSetAside(
        self, request: catalog_pb2.ListSetAsideRequest, context: Context
    ) -> catalog_pb2.SetAsideAnswers:
        answers = self._publishing.set_aside(request.course, request.item)
        return filled(catalog_pb2.SetAsideAnswers, await answers)
