"""The ways in: a link, a token, or the platform's own sign-in."""

import asyncio
import re
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from knowtree.client import Client
from knowtree.errors import KnowtreeError, UnavailableError, status_of
from knowtree.runtime.access import ANY_SCOPE, OWNER
from knowtree.runtime.credentials import Admission, Credentials, id_of
from knowtree_console.forms import own_form
from knowtree_console.oidc import Errand, Platform
from knowtree_console.rendering import templates
from knowtree_console.signing import SESSION_SECONDS, Signer

_SIGN_IN_BYTES, _COOKIE_BYTES, _ERRAND_SECONDS = 65_536, 4000, 600
_RETURN_BYTES = 2000


def remember_page(signer: Signer, request: Request, response: Response) -> None:
    """Have the browser keep the page that its visitor was on, to return to after signing in."""
    is_page = request.method == "GET" and "x-fragment" not in request.headers
    is_page = is_page and "export" not in request.query_params
    with suppress(ValueError):
        address = urlsplit(str(request.url) if is_page else request.headers.get("referer", ""))
        page = re.search(r"/console/([a-z]+)$", address.path)
        kept = signer.sign(f"{page[1]}?{address.query}", "return") if page else ""
        if 0 < len(kept) <= _RETURN_BYTES:
            response.set_cookie(f"{signer.cookie}-return", kept, SESSION_SECONDS, httponly=True)


def sign_in_routes(
    server: Client, signer: Signer, credentials: Credentials, platform: Platform | None
) -> APIRouter:
    router, errand_cookie = APIRouter(), f"{signer.cookie}-errand"

    def page(refusal: str = "", status: int = 401) -> Response:
        shown = templates.get_template("sign_in.html").render(refusal=refusal, platform=platform)
        return HTMLResponse(shown, status if refusal else 200)

    def going(request: Request, address: str, name: str, value: str, seconds: int) -> Response:
        schemes = [request.url.scheme, request.headers.get("x-forwarded-proto")]
        is_secure = "https" in schemes or bool(platform and "https" in platform.return_address[:5])
        response = RedirectResponse(address, 303)
        response.set_cookie(name, value, seconds, secure=is_secure, httponly=True)
        return response

    def let_in(request: Request, admission: Admission) -> Response:
        """This blocks, since only the services know what has been withdrawn."""
        caller, expires, origins = admission
        if not caller.has(*ANY_SCOPE):
            return page("You have not been given access to any course.", 403)
        try:
            with suppress(UnavailableError):  # each page's calls are checked too
                server.acting_as(credentials.sign(caller, 60, origins)).courses()
        except KnowtreeError as error:
            return page(str(error), status_of(error))
        session = signer.new_session(caller, expires, origins)
        if len(session) > _COOKIE_BYTES:
            return page('Your grants list too many courses and groups; "*" stands for all.', 403)
        kept = request.cookies.get(f"{signer.cookie}-return", "")
        address = signer.read(kept, "return", SESSION_SECONDS) or "./"
        response = going(request, address, signer.cookie, session, SESSION_SECONDS)
        for name in request.cookies.keys() & {f"{signer.cookie}-return", f"{signer.cookie}-left"}:
            response.delete_cookie(name)
        return response

    @router.get("/")
    def home() -> Response:
        return RedirectResponse("console/")

    @router.get("/console/sign-in")
    def by_link(request: Request, code: str = "") -> Response:
        if signer.admits(code):
            return let_in(request, Admission(OWNER, float("inf"), {id_of(code): 0}))
        return page("That link has expired. Ask for a new one." if code else "")

    @router.post("/console/sign-in")
    async def by_token(request: Request) -> Response:
        token = str((await own_form(request, _SIGN_IN_BYTES)).get("token", ""))
        try:
            return await asyncio.to_thread(let_in, request, await credentials.admit(token))
        except KnowtreeError as error:
            return page(str(error), status_of(error))

    if platform is None:
        return router

    @router.get("/console/to-platform")
    def depart(request: Request) -> Response:
        address, errand = platform.depart(must_log_in=f"{signer.cookie}-left" in request.cookies)
        kept = signer.sign(errand, "errand")
        return going(request, address, errand_cookie, kept, _ERRAND_SECONDS)

    @router.get("/console/signed-in")
    def arrive(request: Request) -> Response:
        kept = signer.read(request.cookies.get(errand_cookie, ""), "errand", _ERRAND_SECONDS)
        try:
            response = let_in(
                request, platform.arrive(request.query_params, kept and Errand(*kept))
            )
        except KnowtreeError as error:
            response = page(str(error), status_of(error))
        response.delete_cookie(errand_cookie)
        return response

    return router
