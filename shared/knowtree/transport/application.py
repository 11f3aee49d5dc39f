"""The HTTP application around the services' routes."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from time import perf_counter
from typing import Any

import prometheus_client
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowtree.access import acting_as, caller
from knowtree.contracts.replies import Problem
from knowtree.errors import KnowtreeError, UnavailableError, quoted
from knowtree.telemetry import metrics, tracing
from knowtree.transport.credentials import Credentials
from knowtree.transport.http import UNTRACED, reply, status_of

_HEALTH = "/healthz"
_OPEN = (_HEALTH, "/v1/xapi/about")
_XAPI = re.compile(r"/v1/xapi/+(?:(exam|practice)/+)?(\w+)/?")


def application(
    routers: Iterable[APIRouter],
    credentials: Credentials,
    schemas: dict[str, Any],
    stalled: Callable[[], list[str]],
    console: ASGIApp | None = None,
    origins: Sequence[str] = (),
) -> ASGIApp:
    """The `console` has a sign-in of its own. Pages from the `origins` may call all but that."""
    app = FastAPI(
        title="knowtree",
        version=version("knowtree"),
        telemetry=UNTRACED,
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
        if loops := stalled():
            raise UnavailableError(f"the loop that reads {loops[0]} has stalled")
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def get_metrics() -> Response:
        caller().require("admin")
        content = prometheus_client.generate_latest()
        return Response(content, media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)

    document = app.openapi()
    document.setdefault("components", {}).setdefault("schemas", {}).update(schemas)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    calls = {(m.upper(), path) for path, methods in document["paths"].items() for m in methods}

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            who = await credentials.caller(_authorization(scope))
        except KnowtreeError as error:
            refusal = reply({"error": str(error)}, status_of(error))
            refusal.headers["www-authenticate"] = "Bearer"
            await refusal(scope, receive, send)
        else:
            with acting_as(who):
                await app(scope, receive, send)

    async def called(scope: Scope, receive: Receive, send: Send) -> None:
        scope = _at_usual_address(scope)
        call = scope["method"], scope["path"]
        if scope["path"] in _OPEN:
            await app(scope, receive, send)
        else:
            name = " ".join(call) if call in calls else "other"
            await _observed(name, guarded, scope, receive, send)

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
    if not (found := _XAPI.fullmatch(scope["path"])):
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


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 404:
        return reply(
            {"error": f"no service at this address answers {quoted(request.url.path)}"}, 404
        )
    if isinstance(error, HTTPException):
        return reply({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        findings = (
            f"{finding['loc'][-1]}: {finding['msg'].removeprefix('Value error, ')}"
            for finding in error.errors()
        )
        return reply({"error": "; ".join(findings)}, 422)
    return reply({"error": str(error)}, status_of(error))
