"""Ingest's HTTP routes."""

import codecs
from collections.abc import AsyncIterator, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic.json_schema import models_json_schema
from pydantic_core import to_json

from knowtree import limits
from knowtree.access import caller
from knowtree.contracts.events import KINDS, Answer, Enrolment, Event, Grade, Indirect, Label
from knowtree.contracts.queries import HeldQuery
from knowtree.contracts.replies import (
    Courses,
    Erasure,
    Export,
    Held,
    Preview,
    Publication,
    Receipt,
    Receipts,
    SetAsideAnswers,
)
from knowtree.transport.http import TAKES_FILE, body, json_body, one_item, reply, takes, takes_one
from knowtree_ingest.evidence import Ingest
from knowtree_ingest.held import Holdings
from knowtree_ingest.privacy import Privacy
from knowtree_ingest.publishing import FORMATS, Publishing

_SCHEMAS = "#/components/schemas/{model}"
_LINES = "application/x-ndjson"
_CHUNK = 1000
Format = Annotated[str, Query(alias="format", description=", ".join(FORMATS))]
Replaces = Annotated[int, Query(description="The current version; 0 where there is none.")]


def event_schemas() -> dict[str, Any]:
    models = [(kind, "validation") for kind in KINDS.values()]
    schemas: dict[str, Any] = models_json_schema(models, ref_template=_SCHEMAS)[1]["$defs"]  # type: ignore[arg-type]
    return schemas


def evidence_routes(ingest: Ingest) -> APIRouter:
    router = APIRouter(tags=["evidence"])
    for path, kind in (
        ("answers", Answer),
        ("labels", Label),
        ("indirect", Indirect),
        ("grades", Grade),
        ("enrolments", Enrolment),
    ):
        _add_submit(router, ingest, path, kind)

    @router.post(
        "/answers/stream",
        response_class=StreamingResponse,
        responses={
            200: {"content": {_LINES: {"schema": {"$ref": _SCHEMAS.format(model="Receipt")}}}}
        },
        openapi_extra=takes(_LINES, {"$ref": _SCHEMAS.format(model="Answer")}),
    )
    async def stream_answers(request: Request) -> Response:
        """Any number of answers, one a line. Each counts as it comes; receipts come last."""
        caller().require("submit")
        # Most HTTP clients read nothing until they have sent everything, so receipts are spooled.
        spool = SpooledTemporaryFile(2**20)  # noqa: SIM115
        async for lines in _lines(request):
            for at in range(0, len(lines), _CHUNK):
                receipts = await ingest.submit(Answer, lines[at : at + _CHUNK])
                spool.write(b"".join(to_json(receipt) + b"\n" for receipt in receipts))
        return StreamingResponse(_drained(spool), media_type=_LINES)

    return router


def _add_submit(router: APIRouter, ingest: Ingest, path: str, kind: type[Event]) -> None:
    one = {"$ref": _SCHEMAS.format(model=kind.__name__)}
    many = {"type": "array", "items": one, "maxItems": limits.REQUEST_EVENTS}

    @router.post(
        f"/{path}",
        name=f"submit_{path}",
        response_model=Receipt | Receipts,
        responses={422: {"model": Receipt}},
        openapi_extra=takes("application/json", {"oneOf": [one, many]}),
    )
    async def submit(request: Request) -> Response:
        """One event gets a receipt. An array gets a receipt for each, and 200 even if some fail."""
        document = await json_body(request)
        if isinstance(document, list):
            return reply({"results": await ingest.submit(kind, document)})
        [receipt] = await ingest.submit(kind, [document])
        return reply(receipt, 422 if receipt["status"] == "rejected" else 200)


async def _lines(request: Request) -> AsyncIterator[list[bytes]]:
    """The lines that have arrived. Of an oversize one, only enough is kept to reject it."""
    rest = b""
    async for chunk in request.stream():
        *lines, rest = (rest + chunk).removeprefix(codecs.BOM_UTF8).split(b"\n")
        rest = rest[: limits.EVENT_BYTES + 1]
        yield [line for line in lines if line.strip()]
    yield [rest] if rest.strip() else []


def _drained(spool: IO[bytes]) -> Iterator[bytes]:
    with spool:
        spool.seek(0)
        while block := spool.read(2**18):
            yield block


def held_routes(holdings: Holdings) -> APIRouter:
    router = APIRouter(tags=["evidence"])

    @router.post("/held", response_model=Held, openapi_extra=takes_one(HeldQuery))
    async def list_held(request: Request) -> Response:
        """The standing events of those of these students whom the sender may also read."""
        caller().require("submit", "teach")
        return reply(await holdings.held(await one_item(request, HeldQuery)))

    return router


def privacy_routes(privacy: Privacy) -> APIRouter:
    router = APIRouter(tags=["privacy"])

    @router.get("/student", response_model=Export)
    async def export_student(student: str) -> Response:
        """Every event that is kept on a student, in every course."""
        return reply(await privacy.export(student))

    @router.delete("/student")
    async def erase_student(student: str) -> Erasure:
        """Erase a student from every course, for good. Call again to see whether it is done."""
        return await privacy.erase(student)

    return router


def catalog_routes(publishing: Publishing) -> APIRouter:
    router = APIRouter(tags=["catalog"])

    @router.put("/course", openapi_extra=TAKES_FILE)
    async def publish_course(
        request: Request,
        course: str,
        replaces: Replaces = 0,
        format_: Format = "yaml",
        confirm: Annotated[bool, Query(description="Even if answers stop counting.")] = False,
    ) -> Publication:
        """Publish a course file. Its parameters stay as they are."""
        caller().require_course(course, "author")
        file = await body(request, limits.MODEL_BYTES)
        return await publishing.publish_course(course, file, format_, replaces, confirm)

    @router.post("/course/preview", openapi_extra=TAKES_FILE)
    async def preview_course(request: Request, course: str, format_: Format = "yaml") -> Preview:
        """What publishing this file would do. It changes nothing."""
        caller().require_course(course, "author")
        file = await body(request, limits.MODEL_BYTES)
        return await publishing.preview_course(course, file, format_)

    @router.put("/model", openapi_extra=TAKES_FILE)
    async def publish_model(
        request: Request, course: str = "", replaces: Replaces = 0
    ) -> Publication:
        """Publish a model file. For a course that exists, only its parameters are taken."""
        caller().require("author")
        return await publishing.publish_model(
            course, await body(request, limits.MODEL_BYTES), replaces
        )

    @router.get("/model")
    async def get_model(course: str, parameters: bool = True) -> Response:
        """The live course and its parameters, or else the priors, as a model file."""
        return Response(
            await publishing.model_file(course, parameters), media_type="application/json"
        )

    @router.post("/reset-mastery")
    async def reset_mastery(course: str, replaces: Replaces = 0) -> Publication:
        """A new parameter version, with mastery set from the pass mark and today's items."""
        return await publishing.reset_mastery(course, replaces)

    @router.put("/pin")
    async def pin(course: str, pinned: bool = True) -> Publication:
        """A pinned course refuses every change."""
        return await publishing.pin(course, pinned)

    @router.get("/courses")
    async def list_courses() -> Courses:
        return await publishing.courses()

    @router.get("/set-aside")
    async def list_set_aside(course: str, item: str) -> SetAsideAnswers:
        """The answers that came with no response before the item's key was corrected."""
        return await publishing.set_aside(course, item)

    return router
