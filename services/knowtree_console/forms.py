"""Reads a form, if it is from the console's own pages."""

from urllib.parse import urlsplit

from fastapi import Request
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from knowtree import limits


async def own_form(request: Request, limit: int) -> FormData:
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
