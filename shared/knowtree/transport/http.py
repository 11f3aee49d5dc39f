"""What the services' HTTP routes share."""

from codecs import BOM_UTF8
from typing import Any

from fastapi import Request, Response
from fastapi.telemetry import TelemetryConfig
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from knowtree import limits
from knowtree.errors import (
    ConflictError,
    ConsentError,
    ForbiddenError,
    KnowtreeError,
    LimitError,
    NotFoundError,
    UnauthenticatedError,
    UnavailableError,
    explained,
)

UNTRACED: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False}
"""FastAPI's own spans hold the query string, and so students' ids."""
_STATUSES: dict[type, int] = {
    UnauthenticatedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConsentError: 428,
    ConflictError: 409,
    LimitError: 413,
    UnavailableError: 503,
}


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)


def reply(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def body(request: Request, limit: int) -> bytes:
    """Refuses as soon as the declared or the received size is past the limit."""
    limits.check_request(int(request.headers.get("content-length", 0)), limit)
    size, chunks = 0, []
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        limits.check_request(size, limit)
    return b"".join(chunks)


def takes(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI for a route that reads its own body."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


TAKES_FILE = takes("application/octet-stream", {"type": "string", "format": "binary"})


def takes_items(kind: type[BaseModel]) -> dict[str, Any]:
    return takes("application/json", {"type": "array", "items": kind.model_json_schema()})


def takes_one(kind: type[BaseModel]) -> dict[str, Any]:
    return takes("application/json", kind.model_json_schema())


async def json_body(request: Request) -> Any:
    """Whatever its content type says, since curl's default is a form's."""
    return parsed_json(await body(request, limits.REQUEST_BYTES))


def parsed_json(content: bytes) -> Any:
    try:
        return from_json(content.removeprefix(BOM_UTF8))
    except ValueError as error:
        raise KnowtreeError(f"the body is not JSON: {error}") from error


async def one_item[Item: BaseModel](request: Request, kind: type[Item]) -> Item:
    try:
        return kind.model_validate(await json_body(request))
    except ValidationError as error:
        raise KnowtreeError(explained(error)) from error


async def listed_documents(request: Request) -> list[object]:
    """The body is a JSON array of them, or one alone."""
    found = await json_body(request)
    return found if isinstance(found, list) else [found]


async def listed_items[Item: BaseModel](request: Request, kind: type[Item]) -> list[Item]:
    limits.check_items(len(documents := await listed_documents(request)))
    items = []
    for number, document in enumerate(documents, 1):
        try:
            items.append(kind.model_validate(document))
        except ValidationError as error:
            raise KnowtreeError(f"item {number}: {explained(error)}") from error
    return items
