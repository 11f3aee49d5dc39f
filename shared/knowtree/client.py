"""The command line's side of the HTTP API."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from knowtree.errors import KnowtreeError, NotFoundError, UnavailableError, listed, quoted
from knowtree_cli.folder import DataFolder

_PAUSES = (0.2, 0.5, 1.5)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Connection:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def call(self, method: str, path: str, body: bytes | None = None, **query: Any) -> Any:
        return json.loads(self.fetch(method, path, body, **query))

    def fetch(self, method: str, path: str, body: bytes | None = None, **query: Any) -> bytes:
        """Every call is safe to repeat, so an outage is tried again."""
        given = {name: value for name, value in query.items() if value is not None}
        for pause in (0, *_PAUSES):
            time.sleep(pause)
            try:
                response = self._client.request(method, f"/v1/{path}", content=body, params=given)
            except httpx.TransportError as error:
                problem = str(error)
                continue
            if response.is_success:
                return response.content
            problem = _problem(response)
            if response.status_code < 500:
                raise (NotFoundError if response.status_code == 404 else KnowtreeError)(problem)
        raise UnavailableError(
            f"no answer from {self._client.base_url} ({problem}); it is safe to try again"
        )

    def courses(self) -> dict[str, dict[str, Any]]:
        return {entry["course"]: entry for entry in self.call("GET", "courses")["courses"]}

    def only_course(self) -> str:
        courses = list(self.courses())
        if not courses:
            raise KnowtreeError(
                "the server has no course; publish one with `knowtree publish FILE`"
            )
        if len(courses) > 1:
            raise KnowtreeError(
                f"the server has the courses {listed(courses)}; choose with --course"
            )
        return courses[0]


@contextmanager
def connect(data: Path, url: str | None, token: str | None) -> Iterator[Connection]:
    """The data folder's token goes only to this machine, and never through a proxy."""
    folder = DataFolder(data)
    try:
        address = httpx.URL(url or json.loads(folder.address.read_text())["http"])
    except OSError as error:
        raise KnowtreeError(
            f"no server is running in {data}: start `knowtree serve`, or give --data or --url"
        ) from error
    except httpx.InvalidURL as error:
        raise KnowtreeError(f"{quoted(url)} is not a URL: {error}") from error
    if address.scheme not in ("http", "https"):
        raise KnowtreeError(f"the URL {quoted(url)} must start with http:// or https://")
    is_local = url is None or address.host in _LOOPBACK
    token = token or (folder.read_token() if is_local else None)
    if not token or not (token.isascii() and token.strip().isprintable()):
        raise KnowtreeError("give the server's token, as one line of ASCII, in KNOWTREE_TOKEN")
    headers = {b"authorization": f"Bearer {token.strip()}".encode()}
    timeout = httpx.Timeout(300, connect=10)
    with httpx.Client(
        base_url=address, headers=headers, timeout=timeout, trust_env=not is_local
    ) as client:
        yield Connection(client)


def _problem(response: httpx.Response) -> str:
    if response.status_code == 401:
        return "the server refused the token"
    try:
        return str(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP status {response.status_code}"
