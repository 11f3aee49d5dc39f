"""The routes that xAPI and Caliper senders post to."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from knowtree.contracts.replies import StatementReceipt, StatementReceipts
from knowtree.errors import KnowtreeError
from knowtree.standards.caliper import unwrapped
from knowtree.transport.http import json_body, listed_documents, reply, takes
from knowtree_ingest.standards import Incoming, Standards

_TAKES = takes("application/json", {"type": ["object", "array"]})
_VERSION = {"x-experience-api-version": "1.0.3"}


def standard_routes(standards: Standards) -> APIRouter:
    """Senders read only the status, so it is 400 or 409 if any is refused. The rest count."""
    router = APIRouter(tags=["standards"], responses={400: {"model": StatementReceipts}})

    @router.post("/xapi/statements", response_model=list[UUID], openapi_extra=_TAKES)
    async def post_statements(
        request: Request, course: str = "", receipts: bool = False
    ) -> Response:
        """The statements' ids, or with `receipts` what became of each."""
        found = await standards.submit(
            [Incoming("xapi", d) for d in await listed_documents(request)], course
        )
        ids = [receipt["id"] for receipt in found]
        return _answered(found, reply({"results": found} if receipts else ids), _VERSION)

    @router.put("/xapi/statements", status_code=204, openapi_extra=_TAKES)
    async def put_statement(
        request: Request, id_: Annotated[UUID, Query(alias="statementId")], course: str = ""
    ) -> Response:
        document = await json_body(request)
        if not isinstance(document, dict) or str(document.get("id", id_)).lower() != str(id_):
            raise KnowtreeError("the body must be one statement, with no id or with statementId")
        found = await standards.submit([Incoming("xapi", document | {"id": str(id_)})], course)
        return _answered(found, Response(status_code=204), _VERSION)

    @router.post("/caliper", response_model=StatementReceipts, openapi_extra=_TAKES)
    async def post_events(request: Request, course: str = "") -> Response:
        """An envelope, an event, or an array of either."""
        batch = [Incoming("caliper", own) for own in unwrapped(await listed_documents(request))]
        found = await standards.submit(batch, course)
        return _answered(found, reply({"results": found}), {})

    return router


def _answered(found: list[StatementReceipt], usual: Response, headers: dict[str, str]) -> Response:
    for status, code in (("conflict", 409), ("rejected", 400)):
        if reasons := [
            own["reason"] for own in found if own["status"] == status and "reason" in own
        ]:
            usual = reply({"error": reasons[0], "results": found}, code)
    usual.headers.update(headers)
    return usual
