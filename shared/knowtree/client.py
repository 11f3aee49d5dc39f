"""A client for the HTTP API, of the embedded server or of the distributed services."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Self, cast

import httpx
from pydantic_core import to_json

from knowtree import limits
from knowtree.contracts.events import Event, canonical
from knowtree.contracts.grades import DEFAULT, Forecasts, Risks
from knowtree.contracts.items import (
    Attributes,
    Difficulty,
    ItemEstimates,
    Question,
    Refusal,
    Suggestion,
)
from knowtree.contracts.jobs import Job, JobRequest, Jobs
from knowtree.contracts.replies import Export, Prediction, Profile, Publication, Receipt
from knowtree.contracts.versions import ModelVersion, ModelVersions
from knowtree.errors import (
    ConflictError,
    KnowtreeError,
    LimitError,
    NotFoundError,
    UnavailableError,
    quoted,
)

_PAUSES = (0.2, 0.5, 1.5)
_PATHS = {"answer": "answers", "label": "labels", "indirect": "indirect", "grade": "grades"}
_REFUSALS = {404: NotFoundError, 409: ConflictError, 413: LimitError}
_BATCH_EVENTS = 5000


class Client:
    """A request is safe to repeat, so an outage is tried again before UnavailableError is raised.

    `belief_url` is for queries, where belief has an address of its own. Unless `proxies` is false,
    those that the environment names are used.
    """

    def __init__(
        self, url: str, token: str, *, belief_url: str | None = None, proxies: bool = True
    ) -> None:
        if not (token.isascii() and token.strip().isprintable() and token.strip()):
            raise KnowtreeError("the server's token must be one line of ASCII")
        self._ingest = _session(url, token, proxies)
        self._belief = _session(belief_url, token, proxies) if belief_url else self._ingest

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._ingest.close()
        self._belief.close()

    def submit(self, events: Iterable[Event]) -> list[Receipt]:
        """A receipt for each event, in order. Any number of events, of any kinds."""
        receipts: list[Receipt] = []
        for kind, own in groupby(events, lambda event: event.kind):
            for batch in batched(map(canonical, own)):
                receipts += self.submit_json(kind, batch)
        return receipts

    def submit_json(self, kind: str, documents: Sequence[bytes]) -> list[Receipt]:
        """One request of events of one kind, each already JSON."""
        body = b"[%b]" % b",".join(documents)
        return cast(list[Receipt], self._call("POST", _PATHS[kind], body)["results"])

    def profile(
        self,
        course: str,
        student: str,
        *,
        after: int = 0,
        node: str | None = None,
        items: bool = True,
    ) -> Profile:
        """`after` is the position in a receipt of this student's, which the reply must include."""
        query = {"course": course, "student": student, "after": after, "node": node, "items": items}
        return cast(Profile, json.loads(_fetch(self._belief, "GET", "profile", None, query)))

    def predict(self, course: str, student: str, item: str, *, after: int = 0) -> Prediction:
        query = {"course": course, "student": student, "after": after, "item": item}
        return cast(Prediction, json.loads(_fetch(self._belief, "GET", "prediction", None, query)))

    def courses(self) -> dict[str, Publication]:
        return {entry["course"]: entry for entry in self._call("GET", "courses")["courses"]}

    def publish_course(
        self, course: str, file: bytes, *, replaces: int = 0, format: str = "yaml"
    ) -> Publication:
        reply = self._call("PUT", "course", file, course=course, replaces=replaces, format=format)
        return cast(Publication, reply)

    def publish_model(self, course: str, file: bytes, *, replaces: int = 0) -> Publication:
        return cast(Publication, self._call("PUT", "model", file, course=course, replaces=replaces))

    def model_file(self, course: str) -> bytes:
        return _fetch(self._ingest, "GET", "model", None, {"course": course})

    def difficulty(self, questions: Sequence[Question]) -> list[Difficulty | Refusal]:
        """A result for each question, in order. Any number of them."""
        size, found = limits.REQUEST_BYTES // limits.ITEM_TEXT // 4, []
        for at in range(0, len(questions), size):
            found += self._call("POST", "difficulty", to_json(questions[at : at + size]))["results"]
        return found

    def points(self, items: Sequence[Attributes], total: float | None = None) -> list[Suggestion]:
        reply = self._call("POST", "points", to_json(items), total=total)
        return cast(list[Suggestion], reply["results"])

    def items(self, course: str) -> ItemEstimates:
        return cast(ItemEstimates, self._call("GET", "items", course=course))

    def forecast(
        self,
        student: str | None = None,
        *,
        grades: Mapping[str, str | float] | None = None,
        courses: Sequence[str] = (),
        after: int = 0,
        name: str = DEFAULT,
    ) -> Forecasts:
        """From the student's logged grades, and from `grades`, which replace those."""
        query = {"student": student, "grades": dict(grades or {}), "courses": list(courses)}
        body = to_json(query | {"after": after, "name": name})
        return cast(Forecasts, self._call("POST", "forecast", body))

    def at_risk(
        self,
        course: str,
        *,
        below: float = 0.5,
        limit: int = 100,
        students: Sequence[str] | None = None,
        name: str = DEFAULT,
    ) -> Risks:
        """Of these students, or of all."""
        query = {"course": course, "below": below, "limit": limit, "name": name}
        named = None if students is None else list(students)
        return cast(Risks, self._call("POST", "at-risk", to_json(query | {"students": named})))

    def start_job(self, request: JobRequest) -> Job:
        named = request.model_copy(update={"id": request.id or secrets.token_hex(6)})
        return Job.model_validate(self._call("POST", "jobs", to_json(named)))

    def job(self, id_: str) -> Job:
        return Job.model_validate(self._call("GET", "job", id=id_))

    def jobs(self, limit: int = 100) -> list[Job]:
        return Jobs.model_validate(self._call("GET", "jobs", limit=limit)).jobs

    def cancel_job(self, id_: str) -> Job:
        return Job.model_validate(self._call("DELETE", "job", id=id_))

    def versions(self, kind: str = "", name: str = "") -> list[ModelVersion]:
        """A network's name is its course."""
        found = self._call("GET", "versions", kind=kind, name=name)
        return ModelVersions.model_validate(found).versions

    def add_version(
        self, kind: str, file: bytes, *, name: str = "", activate: bool = True
    ) -> ModelVersion:
        added = self._call("PUT", "version", file, kind=kind, name=name, activate=activate)
        return ModelVersion.model_validate(added)

    def version_file(self, kind: str, version: str, *, name: str = "") -> bytes:
        query = {"kind": kind, "name": name, "version": version}
        return _fetch(self._ingest, "GET", "version", None, query)

    def activate(self, kind: str, version: str, *, name: str = "") -> ModelVersion:
        live = self._call("POST", "activate", kind=kind, name=name, version=version)
        return ModelVersion.model_validate(live)

    def roll_back(self, kind: str, *, name: str = "") -> ModelVersion:
        """One version back, however often the request is sent. Calling it again goes further."""
        name = name or (DEFAULT if kind != "network" else "")
        now = next((own.version for own in self.versions(kind, name) if own.live), "")
        live = self._call("POST", "roll-back", kind=kind, name=name, replaces=now)
        return ModelVersion.model_validate(live)

    def export(self, student: str) -> Export:
        return cast(Export, self._call("GET", "student", student=student))

    def erase(self, student: str) -> bool:
        """The student counts for nothing from now on. True once the deleting is finished too."""
        return bool(self._call("DELETE", "student", student=student)["done"])

    def _call(self, method: str, path: str, body: bytes | None = None, **query: Any) -> Any:
        return json.loads(_fetch(self._ingest, method, path, body, query))


def batched(documents: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Batches that are within a request's limits."""
    batch: list[bytes] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(document)
        if len(batch) == _BATCH_EVENTS or size > limits.REQUEST_BYTES // 2:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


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


def _session(url: str, token: str, proxies: bool) -> httpx.Client:
    """A token for this machine never goes through a proxy."""
    return httpx.Client(
        base_url=_address(url),
        headers={b"authorization": f"Bearer {token.strip()}".encode()},
        timeout=httpx.Timeout(300, connect=10),
        trust_env=proxies and not is_loopback(url),
    )


def _fetch(
    session: httpx.Client, method: str, path: str, body: bytes | None, query: dict[str, Any]
) -> bytes:
    given = {name: value for name, value in query.items() if value is not None}
    for pause in (*_PAUSES, None):
        try:
            response = session.request(method, f"/v1/{path}", content=body, params=given)
        except httpx.TransportError as error:
            problem = str(error)
        else:
            if response.is_success:
                return response.content
            problem = _problem(response)
            if response.status_code < 500:
                raise _REFUSALS.get(response.status_code, KnowtreeError)(problem)
        if pause:
            time.sleep(pause)
    raise UnavailableError(
        f"no answer from {session.base_url} ({problem}); it is safe to try again"
    )


def _problem(response: httpx.Response) -> str:
    if response.status_code == 401:
        return "the server refused the token"
    try:
        return str(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP status {response.status_code}"
