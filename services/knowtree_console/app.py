"""The console's application: who may come in, and what is shown when a call is refused."""

import hmac
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from fastapi.telemetry import TelemetryConfig
from pydantic import ValidationError
from starlette.datastructures import FormData, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowtree import limits
from knowtree.client import Client
from knowtree.errors import ConsentError, KnowtreeError, UnavailableError, explained, status_of
from knowtree.runtime.credentials import Credentials, id_of
from knowtree.runtime.security import Security
from knowtree.telemetry import tracing
from knowtree_console.forms import own_form
from knowtree_console.oidc import Platform
from knowtree_console.pages import (
    bias,
    classes,
    course,
    forecast,
    items,
    judge,
    models,
    papers,
    question,
    start,
    student,
    training,
)
from knowtree_console.rendering import STATIC, templates
from knowtree_console.sign_in import remember_page, sign_in_routes
from knowtree_console.signing import Signer
from knowtree_console.visit import NoCourseError, PageContext

PAGES = (
    start,
    course,
    classes,
    student,
    judge,
    items,
    question,
    bias,
    papers,
    models,
    training,
    forecast,
)
_VISIT_SECONDS = 3600
_LEFT_SECONDS = 30 * 86_400
_UNTRACED: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False}
"""FastAPI's own spans hold the query string, and so students' ids."""
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "style-src-attr 'unsafe-inline'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def console(server: Client, credentials: Credentials, security: Security) -> ASGIApp:
    """It answers `/` and all under `/console/`. Its cookie opens nothing else.

    Pages call the services with the visitor's own grants, so it is the services that refuse.
    """
    signer, provider = Signer(credentials.token), credentials.provider
    platform = (
        Platform(security, provider, credentials) if provider and security.oidc_client else None
    )
    failures = (KnowtreeError, ValidationError, HTTPException, ClientDisconnect, NoCourseError)
    app = FastAPI(
        openapi_url=None,
        telemetry=_UNTRACED,
        exception_handlers=dict.fromkeys(failures, partial(_problem, signer)),
    )

    async def admitted(request: Request) -> AsyncIterator[None]:
        session = signer.session(request.cookies.get(signer.cookie, ""))
        if not session:
            raise HTTPException(401, "your sign-in has expired")
        caller, form_token, origins = session
        trace = {name: value.decode() for name, value in tracing.headers(tracing.current())}
        as_visitor = server.acting_as(credentials.sign(caller, _VISIT_SECONDS, origins), trace)
        limit = limits.MODEL_BYTES if caller.has("submit", "author") else limits.EVENT_BYTES
        form = FormData() if request.method == "GET" else await own_form(request, limit)
        request.state.visit = visit = PageContext(
            request, as_visitor, server, caller, signer, form_token, form
        )
        try:
            shown = str(form.get("form_token", "")).encode(errors="replace")
            if request.method != "GET" and not hmac.compare_digest(shown, form_token.encode()):
                raise HTTPException(403, "this form has expired; reload the page and try again")
            yield
        finally:
            await visit.form.close()

    guarded = APIRouter(prefix="/console", dependencies=[Depends(admitted)])
    for page in PAGES:
        guarded.include_router(page.router)

    @guarded.post("/sign-out")
    def sign_out(request: Request) -> Response:
        # This ends a copied cookie too. An outage must not keep the visitor's own browser in.
        with suppress(UnavailableError):
            server.withdraw(id_of(request.cookies[signer.cookie]))
        response: Response = request.state.visit.redirect("sign-in", course="", group="")
        response.delete_cookie(signer.cookie)
        if platform:  # or the next person at a shared computer would be let in with one click
            response.set_cookie(f"{signer.cookie}-left", "1", _LEFT_SECONDS, httponly=True)
        return response

    app.include_router(guarded)
    app.include_router(sign_in_routes(server, signer, credentials, platform))
    app.mount("/console/static", StaticFiles(directory=STATIC))
    return _with_headers(app)


async def _problem(signer: Signer, request: Request, error: Exception) -> Response:
    """A page that says why a request failed, or only the message if a script will show it."""
    if isinstance(error, NoCourseError):
        return RedirectResponse("start", 303)
    status, message = status_of(error), str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, ValidationError):
        message = explained(error)
    is_scripted = "x-fragment" in request.headers
    response: Response
    if status == 401 and not is_scripted:
        response = RedirectResponse("sign-in", 303)
    else:
        template = templates.get_template("refusal.html" if is_scripted else "problem.html")
        shown = template.render(
            message=message, status=status, asks=isinstance(error, ConsentError)
        )
        response = HTMLResponse(shown, status)
    if status == 401:
        remember_page(signer, request, response)
    return response


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, sending)

    return wrapped
