"""The HTTP application around the services' routes."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, TypeVar

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from knowtree import limits
from knowtree.contracts.replies import Problem
from knowtree.errors import (
    ConflictError,
    KnowtreeError,
    LimitError,
    NotFoundError,
    UnavailableError,
    explained,
    quoted,
)
from knowtree.transport.access import REFUSAL, is_allowed

Item = TypeVar("Item", bound=BaseModel)

_STATUSES: dict[type, int] = {
    NotFoundError: 404,
    ConflictError: 409,
    LimitError: 413,
    UnavailableError: 503,
}
_HEALTH = "/healthz"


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
    try:
        return from_json((await body(request, limits.REQUEST_BYTES)).removeprefix(BOM_UTF8))
    except ValueError as error:
        raise KnowtreeError(f"the body is not JSON: {error}") from error


async def one_item(request: Request, kind: type[Item]) -> Item:
    try:
        return kind.model_validate(await json_body(request))
    except ValidationError as error:
        raise KnowtreeError(explained(error)) from error


async def listed_items(request: Request, kind: type[Item]) -> list[Item]:
    """The body is a JSON array of them, or one alone."""
    found = await json_body(request)
    limits.check_items(len(documents := found if isinstance(found, list) else [found]))
    items = []
    for number, document in enumerate(documents, 1):
        try:
            items.append(kind.model_validate(document))
        except ValidationError as error:
            raise KnowtreeError(f"item {number}: {explained(error)}") from error
    return items


def application(
    routers: Iterable[APIRouter],
    token: str,
    schemas: dict[str, Any],
    console: ASGIApp | None = None,
) -> ASGIApp:
    """The `console` has a sign-in of its own."""
    app = FastAPI(
        title="knowtree",
        version=version("knowtree"),
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": Problem}, 503: {"model": Problem}},
        exception_handlers=dict.fromkeys(
            (KnowtreeError, RequestValidationError, HTTPException, ClientDisconnect), _problem
        ),
    )
    for router in routers:
        app.include_router(router, prefix="/v1")

    @app.get(_HEALTH, openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    document = app.openapi()
    document.setdefault("components", {}).setdefault("schemas", {}).update(schemas)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        shown = dict(scope["headers"]).get(b"authorization", b"")
        if console and scope["path"].split("/")[1:2] in ([""], ["console"]):
            await console(scope, receive, send)
        elif scope["path"] == _HEALTH or is_allowed(shown, token):
            await app(scope, receive, send)
        else:
            refusal = reply({"error": REFUSAL}, 401)
            refusal.headers["www-authenticate"] = "Bearer"
            await refusal(scope, receive, send)

    return guarded


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 404:
        return reply(
            {"error": f"no service at this address answers {quoted(request.url.path)}"}, 404
        )
    if isinstance(error, HTTPException):
        return reply({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        findings = (f"{finding['loc'][-1]}: {finding['msg']}" for finding in error.errors())
        return reply({"error": "; ".join(findings)}, 422)
    return reply({"error": str(error)}, status_of(error))
