"""The handler for answers, labels, indirect evidence, grades and enrolments."""

import random
from codecs import BOM_UTF8
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, repeat
from typing import NamedTuple

from pydantic import ValidationError

from knowtree import limits
from knowtree.access import Caller, caller
from knowtree.backends.interfaces import Log, Store, groups_of
from knowtree.catalog import Catalog
from knowtree.contracts.events import EPOCH, MICROSECOND, Answer, Enrolment, Event, Grade, Label
from knowtree.contracts.replies import Receipt
from knowtree.errors import ForbiddenError, KnowtreeError, LimitError, UnavailableError, explained
from knowtree.evidence.rules import Version, checked
from knowtree.telemetry import metrics, tracing
from knowtree.transport.worker import Worker

_USUAL_SKEW = timedelta(minutes=1)


class _Request(NamedTuple):
    kind: type[Event]
    documents: Sequence[object]
    times: Sequence[int]
    traces: Iterable[bytes]
    caller: Caller
    receipts: Future[list[Receipt]]


class Ingest:
    def __init__(self, catalog: Catalog, log: Log, store: Store, worker: Worker) -> None:
        self._catalog, self._log, self._store, self._worker = catalog, log, store, worker
        self._waiting: deque[_Request] = deque()
        self._load = 0
        self.erasures = log.erasures
        self.sample: Callable[[str, str, str], None] = lambda *_: None
        """Is given the course, student and id of one event of each write."""

    async def submit(
        self,
        kind: type[Event],
        documents: Sequence[object],
        times: Sequence[int] = (),
        traces: Sequence[bytes] = (),
    ) -> list[Receipt]:
        """A receipt for each document (fields, or JSON bytes), once the good ones are durable.

        Documents that have waited in a queue come with the `times` at which they joined it, and
        their own `traces`. If the caller may send none of them, ForbiddenError is raised.
        """
        caller().require("teach" if kind is Label else "submit")
        check_count(len(documents))
        if not documents:
            return []
        if self._load + len(documents) > limits.WAITING_EVENTS:
            raise UnavailableError("too many events are waiting for the log; send again shortly")
        request = _Request(
            kind, documents, times, traces or repeat(tracing.current()), caller(), Future()
        )
        self._waiting.append(request)
        self._load += len(documents)
        try:
            while not request.receipts.done():
                await self._worker.run(self._commit)
        finally:
            self._load -= len(documents)
            request.receipts.cancel()
        receipts = request.receipts.result()
        for status, count in Counter([receipt["status"] for receipt in receipts]).items():
            metrics.EVENTS.labels(kind.kind, status).inc(count)
        return receipts

    def check(
        self, event: Event, came: int | None = None, latest: datetime | None = None
    ) -> Version:
        """The event as it is to be logged, or the reason why not. For the worker."""
        if event.student in self.erasures:
            raise KnowtreeError("the student has been erased")
        latest = latest or datetime.now(UTC) + limits.CLOCK_SKEW
        if event.time_field and getattr(event, event.time_field) > latest:
            raise KnowtreeError(f"{event.time_field} is in the future")
        if type(event) is Grade:
            return Version(event)
        if type(event) is Enrolment or type(event) is Label:
            event = _not_ahead(event, came)
        catalog = self._catalog
        course = catalog.model(event.course).course
        is_late = came is not None and came < catalog.last_time
        return checked(
            event, course, catalog.course_when(course.id, came or 0) if is_late else None
        )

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
        logged = iter(
            self._log.append(chain.from_iterable(map(self._taken, requests, results, strict=True)))
        )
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
        kind, documents, times, traces, who, _ = request
        validator, latest = kind.__pydantic_validator__, datetime.now(UTC) + limits.CLOCK_SKEW
        # Answers and the like need only their course to be among these.
        plain = who.courses("submit") if kind not in (Label, Enrolment) else frozenset[str]()
        chosen, forbidden = random.randrange(len(documents)), []
        for document, came, trace in zip(documents, times or repeat(None), traces, strict=False):
            try:
                if isinstance(document, bytes):
                    limits.check_event(document)
                    event = validator.validate_json(document.removeprefix(BOM_UTF8))
                else:
                    event = validator.validate_python(document)
                if plain is not None and event.course not in plain:
                    self._authorise(who, event)
                version = self.check(event, came, latest)
            except UnavailableError:
                raise
            except KnowtreeError as error:
                results.append({"status": "rejected", "reason": str(error)})
                forbidden += [error] if isinstance(error, ForbiddenError) else []
            except ValidationError as error:
                results.append({"status": "rejected", "reason": explained(error)})
            else:
                if len(results) == chosen and kind is Answer:
                    self.sample(event.course, event.student, event.id)
                results.append(None)
                yield Version(version.event, version.key, trace) if trace else version
        if len(forbidden) == len(documents):
            raise forbidden[0]

    def _authorise(self, who: Caller, event: Event) -> None:
        course, student = event.course, event.student
        if type(event) is Label:
            groups = partial(groups_of, self._store, course, student)
            return who.require_student(course, student, "teach", groups)
        if type(event) is Enrolment and who.groups(course, "read"):
            # Or a teacher could move anyone into their own group, and then read them.
            raise ForbiddenError("a credential that reads only some groups cannot change them")
        return who.require_course(course, "submit")


def _not_ahead(event: Enrolment | Label, came: int | None) -> Event:
    """The latest of these counts, so one that is dated ahead would beat all until its time."""
    now = datetime.now(UTC) if came is None else EPOCH + 1000 * came * MICROSECOND
    if getattr(event, event.time_field) <= now + _USUAL_SKEW:
        return event
    return event.model_copy(update={event.time_field: now, "undated": True})


def check_count(events: int) -> None:
    if events > limits.REQUEST_EVENTS:
        raise LimitError(f"a request has at most {limits.REQUEST_EVENTS:,} events, not {events:,}")
