"""The routes that xAPI and Caliper senders post to."""

import email

from starlette.requests import Request
from starlette.responses import Response

from knowtree.contracts.replies import StatementReceipt
from knowtree.contracts.requests import Nothing, Reporting, StatementPut, StatementsPost
from knowtree.errors import KnowtreeError
from knowtree.formats.standards.caliper import unwrapped
from knowtree.runtime.access import caller
from knowtree.runtime.documents import parsed_json
from knowtree.runtime.http import body, listed_documents, reply
from knowtree_ingest.standards import Incoming, Standards

_VERSION = {"x-experience-api-version": "1.0.3"}


class StandardRoutes:
    """Senders read only the status, so it is 400 or 409 if any is refused. The rest count."""

    def __init__(self, standards: Standards) -> None:
        self._standards = standards

    async def about(self, asked: Nothing, request: Request) -> Response:
        return _answered([], reply({"version": ["1.0.3"]}), _VERSION)

    async def post_statements(self, asked: StatementsPost, request: Request) -> Response:
        sent = await _statements(request)
        documents = sent if isinstance(sent, list) else [sent]
        batch = [Incoming("xapi", document, mode=asked.mode) for document in documents]
        found = await self._standards.submit(batch, asked.course)
        ids = [receipt["id"] for receipt in found]
        return _answered(found, reply({"results": found} if asked.receipts else ids), _VERSION)

    async def put_statement(self, asked: StatementPut, request: Request) -> Response:
        document, id_ = await _statements(request), str(asked.statement)
        if not isinstance(document, dict) or str(document.get("id", id_)).lower() != id_:
            raise KnowtreeError("the body must be one statement, with no id or with statementId")
        incoming = Incoming("xapi", document | {"id": id_}, mode=asked.mode)
        found = await self._standards.submit([incoming], asked.course)
        return _answered(found, Response(status_code=204), _VERSION)

    async def post_caliper(self, asked: Reporting, request: Request) -> Response:
        caller().require("submit")
        events = unwrapped(await listed_documents(request))
        batch = [Incoming("caliper", event, mode=asked.mode) for event in events]
        found = await self._standards.submit(batch, asked.course)
        return _answered(found, reply({"results": found}), {})


async def _statements(request: Request) -> object:
    """In `multipart/mixed` they are the first part, and attachments follow (Part Three, 1.5.2)."""
    caller().require("submit")
    media_type = request.headers.get("content-type", "")
    if not media_type.lower().startswith("multipart/mixed"):
        return parsed_json(await body(request))
    head = f"content-type: {media_type}\r\n\r\n".encode("latin-1")
    message = email.message_from_bytes(head + await body(request))
    first = next((part for part in message.walk() if not part.is_multipart()), message)
    if first is message or not isinstance(content := first.get_payload(decode=True), bytes):
        raise KnowtreeError("the body has no part between the boundaries that its type names")
    return parsed_json(content)


def _answered(found: list[StatementReceipt], usual: Response, headers: dict[str, str]) -> Response:
    for status, code in (("conflict", 409), ("rejected", 400)):
        reasons = [
            each["reason"] for each in found if each["status"] == status and "reason" in each
        ]
        if reasons:
            usual = reply({"error": reasons[0], "results": found}, code)
    waiting = [each.get("reason") for each in found if each.get("retry")]
    if waiting:
        usual = reply({"error": waiting[0], "results": found}, 503)
    usual.headers.update(headers)
    return usual
