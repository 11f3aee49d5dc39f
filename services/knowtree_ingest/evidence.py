"""The handler for answers, labels, indirect evidence, grades and enrolments."""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from itertools import chain, repeat
from typing import NamedTuple

from pydantic import ValidationError

from knowtree import limits
from knowtree.backends.interfaces import Log
from knowtree.catalog import Catalog
from knowtree.contracts.events import Event, Grade, Indirect
from knowtree.contracts.replies import Receipt
from knowtree.errors import KnowtreeError, LimitError, UnavailableError, explained
from knowtree.evidence.rules import Version, checked
from knowtree.transport.worker import Worker


class _Request(NamedTuple):
    kind: type[Event]
    documents: Sequence[object]
    times: Sequence[int] | None
    receipts: Future[list[Receipt]]


class Ingest:
    def __init__(self, catalog: Catalog, log: Log, worker: Worker) -> None:
        self._catalog, self._log, self._worker = catalog, log, worker
        self._waiting: deque[_Request] = deque()
        self._load = 0
        self.erasures = log.erasures

    async def submit(
        self, kind: type[Event], documents: Sequence[object], times: Sequence[int] | None = None
    ) -> list[Receipt]:
        """A receipt for each document (fields, or JSON bytes), once the good ones are durable.

        Documents that have waited in a queue come with the `times` at which they joined it.
        """
        check_count(len(documents))
        if self._load + len(documents) > limits.WAITING_EVENTS:
            raise UnavailableError("too many events are waiting for the log; send again shortly")
        self._waiting.append(request := _Request(kind, documents, times, Future()))
        self._load += len(documents)
        try:
            while not request.receipts.done():
                await self._worker.run(self._commit)
        finally:
            self._load -= len(documents)
            request.receipts.cancel()
        return request.receipts.result()

    def _commit(self) -> None:
        """Requests that came while the log was busy share one write."""
        requests: list[_Request] = []
        size = 0
        while self._waiting and size < limits.REQUEST_EVENTS:
            request = self._waiting.popleft()
            if request.receipts.set_running_or_notify_cancel():
                requests.append(request)
                size += len(request.documents)
        try:
            if requests:
                self._write(requests)
        except Exception as error:
            for request in requests:
                if not request.receipts.done():
                    request.receipts.set_exception(error)

    def _write(self, requests: list[_Request]) -> None:
        """Each event is logged as it is checked, so that few are in memory at once."""
        self._catalog.refresh()
        results: list[list[Receipt | None]] = [[] for _ in requests]
        logged = iter(self._log.append(chain.from_iterable(map(self._taken, requests, results))))
        for request, own in zip(requests, results, strict=True):
            receipts = [result or next(logged) for result in own]
            if not request.receipts.done():
                request.receipts.set_result(receipts)

    def _taken(self, request: _Request, results: list[Receipt | None]) -> Iterator[Version]:
        """A request that fails takes no other with it."""
        try:
            yield from self._check(request, results)
        except Exception as error:
            request.receipts.set_exception(error)

    def _check(self, request: _Request, results: list[Receipt | None]) -> Iterator[Version]:
        """Add a rejection, or None, for each document. An outage is raised, never a rejection."""
        kind, documents, times, _ = request
        catalog, erased, validator = self._catalog, self.erasures, kind.__pydantic_validator__
        latest = datetime.now(UTC) + limits.CLOCK_SKEW
        time_field = None if issubclass(kind, Indirect) else kind.time_field
        for document, came in zip(documents, times or repeat(catalog.last_time), strict=False):
            try:
                if isinstance(document, bytes):
                    limits.check_event(document)
                    event = validator.validate_json(document.removeprefix(BOM_UTF8))
                else:
                    event = validator.validate_python(document)
                if event.student in erased:
                    raise KnowtreeError("the student has been erased")
                if time_field and getattr(event, time_field) > latest:
                    raise KnowtreeError(f"{time_field} is in the future")
                version = Version(event) if kind is Grade else _checked(event, catalog, came)
            except UnavailableError:
                raise
            except KnowtreeError as error:
                results.append({"status": "rejected", "reason": str(error)})
            except ValidationError as error:
                results.append({"status": "rejected", "reason": explained(error)})
            else:
                results.append(None)
                yield version


def _checked(event: Event, catalog: Catalog, came: int) -> Version:
    course = catalog.model(event.course).course
    return checked(
        event, course, catalog.course_when(course.id, came) if came < catalog.last_time else None
    )


def check_count(events: int) -> None:
    if events > limits.REQUEST_EVENTS:
        raise LimitError(f"a request has at most {limits.REQUEST_EVENTS:,} events, not {events:,}")
