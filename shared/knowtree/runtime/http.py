"""Turns an HTTP request into a call of a handler, as the table of calls describes it."""

from collections.abc import Awaitable, Callable
from typing import Any, get_args
from urllib.parse import parse_qsl

from pydantic import BaseModel
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from knowtree import limits
from knowtree.contracts.calls import Call
from knowtree.errors import KnowtreeError, quoted
from knowtree.runtime.access import caller
from knowtree.runtime.documents import one_or_many, parsed_json, validated, validated_items

Handler = Callable[..., Awaitable[Any]]


def reply(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def body(request: Request, limit: int = limits.REQUEST_BYTES) -> bytes:
    """Refuses as soon as the declared or the received size is past the limit."""
    limits.check_request(int(request.headers.get("content-length", 0)), limit)
    size, chunks = 0, []
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        limits.check_request(size, limit)
    return b"".join(chunks)


async def listed_documents(request: Request) -> list[object]:
    """The body is a JSON array of them, or one alone."""
    found = parsed_json(await body(request))
    return found if isinstance(found, list) else [found]


async def respond(call: Call, handler: Handler, request: Request) -> Response:
    """A body is read as JSON whatever its content type says, since curl's default is a form's."""
    if call.scopes:
        caller().require(*call.scopes)
    if call.body == "each":
        return await _respond_to_each(handler, one_or_many(await body(request)))
    asked = await _request_of(call, request)
    if call.body in ("raw", "lines"):
        response: Response = await handler(asked, request)
        return response
    content = await handler(asked)
    if isinstance(content, bytes):
        return Response(content, media_type=call.media_type)
    return reply(content)


async def _respond_to_each(handler: Handler, documents: object) -> Response:
    """An array gets 200 even if some fail. One alone gets the status of its result."""
    if isinstance(documents, list):
        return reply({"results": await handler(documents)})
    [result] = await handler([documents])
    return reply(result, 422 if result.get("status") == "rejected" else result.get("code", 200))


async def _request_of(call: Call, request: Request) -> BaseModel:
    if call.body == "json":
        return validated(call.request, parsed_json(await body(request)))
    fields: dict[str, object] = dict(_parameters(request.scope["query_string"]))
    if call.body == "file":
        validated(call.request, fields)  # before a large file is waited for
        fields["file"] = await body(request, call.file_bytes)
    elif call.body == "items":
        [kind] = get_args(call.request.model_fields["items"].annotation)
        fields["items"] = validated_items(kind, await listed_documents(request))
    return validated(call.request, fields)


def _parameters(query: bytes) -> dict[str, str]:
    """No parameter takes several values, so one that is given two is refused."""
    found: dict[str, str] = {}
    for name, value in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
        if found.setdefault(name, value) != value:
            raise KnowtreeError(f"the query has {quoted(name)} more than once; give it one value")
    return found
