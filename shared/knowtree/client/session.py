"""Sends each call to the service that answers it, and tries again in an outage."""

import copy
import ssl
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import Any, Self

import httpx
from pydantic_core import from_json

from knowtree.errors import (
    STATUSES,
    KnowtreeError,
    UnavailableError,
    listed,
    quoted,
)

_PAUSES = (0.2, 0.5, 1.5)
SERVICES = ("belief", "difficulty", "scoring", "forecast", "training")


class Session:
    """A request is safe to repeat, so an outage is tried again before UnavailableError is raised.

    `url` is the embedded server's, or ingest's. `belief_url` and `urls`, by service, are for those
    with addresses of their own. With `proxies`, those that the environment names are used.
    `ca` is a PEM file to trust for https, beside the system's, or else a whole SSL context.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        belief_url: str | None = None,
        urls: Mapping[str, str | None] | None = None,
        proxies: bool = True,
        ca: str | Path | ssl.SSLContext | None = None,
    ) -> None:
        self._headers = _authorization(token)
        given = {"ingest": url, "belief": belief_url} | {k: v for k, v in (urls or {}).items() if v}
        unknown = given.keys() - {"ingest", *SERVICES}
        if unknown:
            raise KnowtreeError(f"there is no service {listed(sorted(unknown))}")
        self._sessions = {
            name: _session(address, proxies, ca)
            for name, address in given.items()
            if address is not None
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def acting_as(self, token: str, headers: Mapping[str, str] = {}) -> Self:
        """A client with another credential, and more headers, on the same connections."""
        other = copy.copy(self)
        other._headers = {**headers, **_authorization(token)}
        return other

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    def _session_of(self, service: str) -> httpx.Client:
        return self._sessions.get(service, self._sessions["ingest"])

    def _call(
        self, service: str, method: str, path: str, body: bytes | None = None, /, **query: Any
    ) -> Any:
        return from_json(self._fetch(service, method, path, body, **query))

    def _each(self, service: str, path: str, documents: Iterable[bytes], most: int) -> list[Any]:
        """A result for each JSON document, sent at most so many at a time."""
        results = []
        for batch in batched(documents, most, strict=False):
            results += self._call(service, "POST", path, b"[%b]" % b",".join(batch))["results"]
        return results

    def _fetch(
        self, service: str, method: str, path: str, body: bytes | None = None, /, **query: Any
    ) -> bytes:
        session = self._session_of(service)
        given = {name: value for name, value in query.items() if value is not None}
        request = session.build_request(
            method, f"/v1/{path}", content=body, params=given, headers=self._headers
        )
        return with_retries(partial(send, session, request), session.base_url).content


@cache
def trusting(ca: str | Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        if ca:
            context.load_verify_locations(ca)
    except OSError as error:
        raise KnowtreeError(f"cannot read certificates from {ca}: {error.strerror}") from error
    return context


def is_loopback(url: str) -> bool:
    return _address(url).host in ("127.0.0.1", "::1", "localhost")


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise KnowtreeError(f"{quoted(url)} is not a URL: {error}") from error
    if address.scheme not in ("http", "https"):
        raise KnowtreeError(f"the URL {quoted(url)} must start with http:// or https://")
    return address


def _authorization(token: str) -> dict[str, str]:
    if not (token.isascii() and token.strip().isprintable() and token.strip()):
        raise KnowtreeError("the server's token must be one line of ASCII")
    return {"authorization": f"Bearer {token.strip()}"}


def _session(url: str, proxies: bool, ca: str | Path | ssl.SSLContext | None) -> httpx.Client:
    """A token for this machine never goes through a proxy."""
    return httpx.Client(
        base_url=_address(url),
        verify=trusting(ca) if isinstance(ca, str | Path) else ca or True,
        timeout=httpx.Timeout(300, connect=10),
        trust_env=proxies and not is_loopback(url),
    )


def with_retries[Reply](attempt: Callable[[], Reply], url: httpx.URL) -> Reply:
    """Call `attempt`, and a few times more while it raises UnavailableError."""
    for pause in _PAUSES:
        with suppress(UnavailableError):
            return attempt()
        time.sleep(pause)
    try:
        return attempt()
    except UnavailableError as error:
        raise UnavailableError(f"no answer from {url} ({error}); it is safe to try again") from None


def send(session: httpx.Client, request: httpx.Request) -> httpx.Response:
    """Raises the server's refusal, or UnavailableError for an outage or a fault."""
    try:
        response = session.send(request)
    except httpx.TransportError as error:
        raise UnavailableError(str(error)) from error
    if response.is_success:
        return response
    status = 503 if response.is_server_error else response.status_code
    raise STATUSES.get(status, KnowtreeError)(_problem(response))


def _problem(response: httpx.Response) -> str:
    try:
        said = str(response.json()["error"])
        return f"the server refused the token: {said}" if response.status_code == 401 else said
    except ValueError, KeyError, TypeError:
        return f"HTTP status {response.status_code}"
