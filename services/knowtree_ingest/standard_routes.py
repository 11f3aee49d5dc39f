"""The routes that xAPI and Caliper senders post to."""

import email
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from knowtree import limits
from knowtree.access import caller
from knowtree.contracts.replies import StatementReceipt, StatementReceipts
from knowtree.errors import KnowtreeError
from knowtree.standards.caliper import unwrapped
from knowtree.transport.http import body, json_body, listed_documents, parsed_json, reply, takes
from knowtree_ingest.standards import Incoming, Mode, Standards

_TAKES = takes("application/json", {"type": ["object", "array"]})
_VERSION = {"x-experience-api-version": "1.0.3"}
Statement = Annotated[UUID, Query(alias="statementId")]


def standard_routes(standards: Standards) -> APIRouter:
    """Senders read only the status, so it is 400 or 409 if any is refused. The rest count."""
    router = APIRouter(tags=["standards"], responses={400: {"model": StatementReceipts}})

    @router.get("/xapi/about", openapi_extra={"security": []})
    async def about(response: Response) -> dict[str, list[str]]:
        """The versions of xAPI that are taken. It needs no credential."""
        response.headers.update(_VERSION)
        return {"version": ["1.0.3"]}

    @router.post("/xapi/statements", response_model=list[UUID], openapi_extra=_TAKES)
    async def post_statements(
        request: Request, course: str = "", mode: Mode | None = None, receipts: bool = False
    ) -> Response:
        """The statements' ids, or with `receipts` what became of each."""
        sent = await _statements(request)
        documents = sent if isinstance(sent, list) else [sent]
        found = await standards.submit([Incoming("xapi", d, mode=mode) for d in documents], course)
        ids = [receipt["id"] for receipt in found]
        return _answered(found, reply({"results": found} if receipts else ids), _VERSION)

    @router.put("/xapi/statements", status_code=204, openapi_extra=_TAKES)
    async def put_statement(
        request: Request, id_: Statement, course: str = "", mode: Mode | None = None
    ) -> Response:
        document = await _statements(request)
        if not isinstance(document, dict) or str(document.get("id", id_)).lower() != str(id_):
            raise KnowtreeError("the body must be one statement, with no id or with statementId")
        incoming = Incoming("xapi", document | {"id": str(id_)}, mode=mode)
        found = await standards.submit([incoming], course)
        return _answered(found, Response(status_code=204), _VERSION)

    @router.post("/caliper", response_model=StatementReceipts, openapi_extra=_TAKES)
    async def post_events(request: Request, course: str = "", mode: Mode | None = None) -> Response:
        """An envelope, an event, or an array of either."""
        caller().require("submit")
        events = unwrapped(await listed_documents(request))
        found = await standards.submit([Incoming("caliper", e, mode=mode) for e in events], course)
        return _answered(found, reply({"results": found}), {})

    return router


async def _statements(request: Request) -> object:
    """In `multipart/mixed` they are the first part, and attachments follow (Part Three, 1.5.2)."""
    caller().require("submit")
    media_type = request.headers.get("content-type", "")
    if not media_type.lower().startswith("multipart/mixed"):
        return await json_body(request)
    head = f"content-type: {media_type}\r\n\r\n".encode("latin-1")
    message = email.message_from_bytes(head + await body(request, limits.REQUEST_BYTES))
    first = next((part for part in message.walk() if not part.is_multipart()), message)
    if first is message or not isinstance(content := first.get_payload(decode=True), bytes):
        raise KnowtreeError("the body has no part between the boundaries that its type names")
    return parsed_json(content)


def _answered(found: list[StatementReceipt], usual: Response, headers: dict[str, str]) -> Response:
    for status, code in (("conflict", 409), ("rejected", 400)):
        if reasons := [
            own["reason"] for own in found if own["status"] == status and "reason" in own
        ]:
            usual = reply({"error": reasons[0], "results": found}, code)
    usual.headers.update(headers)
    return usual
