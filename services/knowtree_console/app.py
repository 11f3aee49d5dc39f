"""The console's application: who may come in, and what is shown when a call is refused."""

import hmac
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.datastructures import FormData, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowtree import limits
from knowtree.client import Client
from knowtree.errors import KnowtreeError, explained
from knowtree.transport.http import status_of
from knowtree_console.pages import classes, course, forecast, items, judge, models, start, student
from knowtree_console.rendering import STATIC, templates
from knowtree_console.signing import SESSION_SECONDS, Signer
from knowtree_console.visit import NoCourseError, Visit

PAGES = (start, course, classes, student, judge, items, models, forecast)
_SIGN_IN_BYTES = 4096
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "style-src-attr 'unsafe-inline'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def console(server: Client, token: str) -> ASGIApp:
    """It answers `/` and all under `/console/`. Its cookie opens nothing else."""
    signer = Signer(token)
    failures = (KnowtreeError, ValidationError, HTTPException, ClientDisconnect, NoCourseError)
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys(failures, _problem))

    async def admitted(request: Request) -> AsyncIterator[None]:
        if not (form_token := signer.form_token(request.cookies.get(signer.cookie, ""))):
            raise HTTPException(401, "please sign in again")
        form = FormData() if request.method == "GET" else await _form(request, limits.MODEL_BYTES)
        request.state.visit = visit = Visit(request, server, signer, form_token, form)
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
        response: Response = request.state.visit.redirect("sign-in")
        response.delete_cookie(signer.cookie)
        return response

    app.include_router(guarded)
    app.include_router(_door(signer))
    app.mount("/console/static", StaticFiles(directory=STATIC))
    return _with_headers(app)


def _door(signer: Signer) -> APIRouter:
    router = APIRouter()

    def answer(request: Request, is_admitted: bool, refusal: str) -> Response:
        if not is_admitted:
            page = templates.get_template("sign_in.html").render(refusal=refusal)
            return HTMLResponse(page, 401 if refusal else 200)
        response = RedirectResponse("./", 303)
        is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            signer.cookie, signer.new_session(), SESSION_SECONDS, secure=is_secure, httponly=True
        )
        return response

    @router.get("/")
    def home() -> Response:
        return RedirectResponse("console/")

    @router.get("/console/sign-in")
    def by_link(request: Request, code: str = "") -> Response:
        refusal = "That link has expired. Ask for a new one, or use the token."
        return answer(request, signer.admits(code=code), refusal if code else "")

    @router.post("/console/sign-in")
    async def by_token(request: Request) -> Response:
        token = str((await _form(request, _SIGN_IN_BYTES)).get("token", ""))
        return answer(request, signer.admits(token=token), "That is not this server's token.")

    return router


async def _form(request: Request, limit: int) -> FormData:
    """Another port of this host is the same site to a cookie, so the origin is checked too."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        is_own = headers["sec-fetch-site"] == "same-origin"
    else:
        hosts = (headers.get("host"), headers.get("x-forwarded-host"))
        is_own = "origin" not in headers or urlsplit(headers["origin"]).netloc in hosts
    if not is_own:
        raise HTTPException(403, "a form from another site is refused")
    if "content-length" not in headers or "transfer-encoding" in headers:
        raise HTTPException(411, "a form must state its length")
    limits.check_request(int(headers["content-length"]), limit)
    return await request.form(max_files=1, max_fields=5000)


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, NoCourseError):
        return RedirectResponse("start", 303)
    status, message = status_of(error), str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, ValidationError):
        message = explained(error)
    if "x-fragment" in request.headers:
        return HTMLResponse(templates.get_template("refusal.html").render(message=message), status)
    if status == 401:
        return RedirectResponse("sign-in", 303)
    return HTMLResponse(
        templates.get_template("problem.html").render(message=message, status=status), status
    )


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, sending)

    return wrapped
