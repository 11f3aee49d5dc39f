"""The HTTP application around a server's calls."""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from time import perf_counter

import prometheus_client
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowtree.contracts.calls import Call
from knowtree.errors import KnowtreeError, UnavailableError, quoted, status_of
from knowtree.runtime import openapi
from knowtree.runtime.access import acting_as, caller
from knowtree.runtime.credentials import Credentials
from knowtree.runtime.http import Handler, reply, respond
from knowtree.telemetry import metrics, tracing

_Endpoint = Callable[[Request], Awaitable[Response]]
_HEALTH = "/healthz"
GRPC_PORT_HEADER = "x-grpc-port"
_OPEN = (_HEALTH, "/v1/xapi/about")
_XAPI = re.compile(r"/v1/xapi/+(?:(exam|practice)/+)?(\w+)/?")


def application(
    handlers: Mapping[Call, Handler],
    credentials: Credentials,
    troubles: Callable[[], list[str]],
    about: Mapping[str, object],
    grpc_port: str,
    console: ASGIApp | None = None,
    origins: Sequence[str] = (),
) -> ASGIApp:
    """The `console` has a sign-in of its own. Pages from the `origins` may call all but that.

    `troubles` gives a sentence for each reason why the server is not healthy.
    `about` tells this server from others, and is added to its OpenAPI document's `info`.
    """

    async def health(_: Request) -> Response:
        found = troubles()
        if found:
            raise UnavailableError(found[0])
        response = reply({"status": "ok"})
        response.headers[GRPC_PORT_HEADER] = grpc_port
        return response

    async def describe(_: Request) -> Response:
        document = openapi.document()
        return reply(document | {"info": document["info"] | about})

    endpoints: dict[tuple[str, str], _Endpoint] = {
        ("GET", _HEALTH): health,
        ("GET", "/metrics"): _metrics,
        ("GET", "/openapi.json"): describe,
    }
    for call, handler in handlers.items():
        method, path = call.route.split()
        endpoints[method, f"/v1{path}"] = partial(respond, call, handler)

    async def response_to(request: Request) -> Response:
        method, path = request.scope["method"], request.scope["path"]
        if (method, path) in endpoints:
            return await endpoints[method, path](request)
        if any(path == known for _, known in endpoints):
            return reply({"error": "Method Not Allowed"}, 405)
        return reply({"error": f"no service at this address answers {quoted(path)}"}, 404)

    async def answered(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] in _OPEN:
                response = await response_to(Request(scope, receive))
            else:
                admission = await credentials.admit_header(_authorization(scope))

                async def receive_while_admitted() -> Message:
                    message = await receive()
                    credentials.check(admission)
                    return message

                with acting_as(admission.caller):
                    response = await response_to(Request(scope, receive_while_admitted))
        except (KnowtreeError, ClientDisconnect) as error:
            response = reply({"error": str(error)}, status_of(error))
            if response.status_code == 401:
                response.headers["www-authenticate"] = "Bearer"
        await response(scope, receive, send)

    async def called(scope: Scope, receive: Receive, send: Send) -> None:
        scope = _at_usual_address(scope)
        route = scope["method"], scope["path"]
        if scope["path"] in _OPEN:
            await answered(scope, receive, send)
        else:
            name = " ".join(route) if route in endpoints else "other"
            await _observed(name, answered, scope, receive, send)

    api = _across(origins, called) if origins else called

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if console and scope["path"].split("/")[1:2] in ([""], ["console"]):
            await _observed("console", console, scope, receive, send)
        else:
            await api(scope, receive, send)

    return routed


def _across(origins: Sequence[str], app: ASGIApp) -> ASGIApp:
    """No cookie opens the API, so a page can do only what a token that it holds allows."""
    return CORSMiddleware(
        app,
        allow_origins=origins,
        allow_methods=["*"],
        allow_headers=["*"],
        allow_credentials="*" not in origins,
        expose_headers=["x-experience-api-version"],
    )


def _at_usual_address(scope: Scope) -> Scope:
    """xAPI's senders add `/statements` to an endpoint, so that may end in a slash, and cannot
    have a query. `/v1/xapi/practice` stands for `?mode=practice`."""
    found = _XAPI.fullmatch(scope["path"])
    if not found:
        return scope
    mode = f"&mode={found[1]}".encode() if found[1] else b""
    return {**scope, "path": f"/v1/xapi/{found[2]}", "query_string": scope["query_string"] + mode}


def _authorization(scope: Scope) -> str:
    """xAPI's senders know only Basic, so there the password is the token."""
    shown: str = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1")
    if shown[:6].lower() == "basic " and scope["path"].startswith("/v1/xapi/"):
        with suppress(ValueError):
            return "Bearer " + b64decode(shown[6:]).decode().partition(":")[2]
    return shown


async def _observed(name: str, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    start, status = perf_counter(), 500

    async def sending(message: Message) -> None:
        nonlocal status
        status = message.get("status", status)
        await send(message)

    parent = dict(scope["headers"]).get(tracing.HEADER.encode(), b"").decode("latin-1")
    with tracing.serving(name, parent) as span:
        try:
            await app(scope, receive, sending)
        finally:
            span.set_attribute("http.response.status_code", status)
            metrics.count_call(name, status, perf_counter() - start)


async def _metrics(_: Request) -> Response:
    caller().require("admin")
    content = prometheus_client.generate_latest()
    return Response(content, media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)
