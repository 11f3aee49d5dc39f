"""The handler for answers, labels, indirect evidence, grades and enrolments."""

import random
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice, repeat
from typing import NamedTuple

from pydantic import ValidationError

from knowtree import limits
from knowtree.contracts.events import EPOCH, MICROSECOND, Answer, Enrolment, Event, Grade, Label
from knowtree.contracts.replies import Receipt
from knowtree.errors import ForbiddenError, KnowtreeError, UnavailableError, explained
from knowtree.evidence.entries import Logged, entry_of
from knowtree.evidence.rules import checked
from knowtree.runtime.access import Caller, caller
from knowtree.runtime.batching import Batcher
from knowtree.runtime.documents import fields_in
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Log, Store, groups_of
from knowtree.telemetry import metrics, tracing
from knowtree_ingest.outcomes import KnownOutcomes

_USUAL_SKEW = timedelta(minutes=1)


class _Request(NamedTuple):
    kind: type[Event]
    documents: Sequence[object]
    times: Sequence[int]
    traces: Sequence[bytes]
    caller: Caller


class _Checked(NamedTuple):
    """A request's events that are to be logged, and by place the reasons why others are not."""

    events: list[Logged]
    reasons: dict[int, str]


class Ingest:
    def __init__(
        self, catalog: Catalog, log: Log, store: Store, worker: Worker, linger: float = 0
    ) -> None:
        """`linger` is for the `Batcher` of writes."""
        self._catalog, self._log, self._store, self._worker = catalog, log, store, worker
        self._batcher = Batcher(
            self._write,
            limits.REQUEST_EVENTS,
            size=lambda request: len(request.documents),
            linger=linger,
        )
        self._known = KnownOutcomes(catalog.position)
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
        limits.check_events(len(documents))
        if not documents:
            return []
        if self._load + len(documents) > limits.WAITING_EVENTS:
            raise UnavailableError("too many events are waiting for the log; send again shortly")
        trace = tracing.current()
        if trace and not traces:
            traces = [trace] * len(documents)
        self._load += len(documents)
        try:
            receipts = await self._batcher.submit(
                _Request(kind, documents, times, traces, caller())
            )
        finally:
            self._load -= len(documents)
        if isinstance(receipts, Exception):
            raise receipts
        for status, count in Counter([receipt["status"] for receipt in receipts]).items():
            metrics.EVENTS.labels(kind.kind, status).inc(count)
        return receipts

    def check(self, event: Event, came: int | None = None) -> Logged:
        """The event as it is to be logged, or the reason why not. For the worker."""
        if event.student in self.erasures:
            raise KnowtreeError("the student has been erased")
        if event.time_field and getattr(event, event.time_field) > _latest_time():
            raise KnowtreeError(f"{event.time_field} is in the future")
        if type(event) is Grade:
            return Logged(event.scope, event.student, entry_of(event))
        if type(event) is Enrolment or type(event) is Label:
            event = _not_ahead(event, came)
        catalog = self._catalog
        course = catalog.model(event.course).course
        is_late = came is not None and came < catalog.last_time
        then = catalog.course_when(course.id, came or 0) if is_late else None
        return Logged(event.scope, event.student, checked(event, course, then))

    async def _write(self, requests: list[_Request]) -> list[list[Receipt] | Exception]:
        """Requests that came while the log was busy share one write."""
        await self._log.refreshed()
        return await self._worker.run(self._check_and_append, requests)

    def _check_and_append(self, requests: list[_Request]) -> list[list[Receipt] | Exception]:
        """A request that fails takes no other with it."""
        self._catalog.follow()
        if self._known.position != self._catalog.position:
            self._known = KnownOutcomes(self._catalog.position)
        results: list[_Checked | Exception] = []
        events: list[Logged] = []
        traces: list[bytes] = []
        for request in requests:
            try:
                result = self._check_all(request)
            except Exception as error:
                results.append(error)
                continue
            results.append(result)
            events += result.events
            if request.traces:
                traces += [t for at, t in enumerate(request.traces) if at not in result.reasons]
            else:
                traces += [b""] * len(result.events)
        logged = iter(self._log.append(events, traces))
        return [
            result if isinstance(result, Exception) else _receipts(result, logged)
            for result in results
        ]

    def _check_all(self, request: _Request) -> _Checked:
        """An outage is raised, and is never the reason for a rejection."""
        kind, documents, times, _, who = request
        known, changed_at = self._known, self._catalog.last_time
        latest = (_latest_time() - EPOCH) // MICROSECOND
        # Answers and the like need only their course to be among these.
        courses = who.courses("submit") if kind not in (Label, Enrolment) else frozenset[str]()
        result, forbidden = _Checked([], {}), []
        erasures, events = self.erasures, result.events
        for place, (document, came) in enumerate(
            zip(documents, times or repeat(None), strict=False)
        ):
            # One that has waited through a change of the catalog may rest on an earlier key.
            may_be_known = kind is Answer and (came is None or came >= changed_at)
            logged = known.read(document, latest) if may_be_known else None
            may_pass = logged is not None and (courses is None or logged.scope in courses)
            if logged is not None and may_pass and logged.student not in erasures:
                events.append(logged)
                continue
            try:
                event = _event_in(document, kind)
                if courses is not None and event.course not in courses:
                    self._authorise(who, event)
                result.events.append(self.check(event, came))
            except UnavailableError:
                raise
            except KnowtreeError as error:
                result.reasons[place] = str(error)
                forbidden += [error] if isinstance(error, ForbiddenError) else []
            else:
                if may_be_known:
                    known.learn(document, result.events[-1].entry)
        if len(forbidden) == len(documents):
            raise forbidden[0]
        if kind is Answer and result.events:
            chosen = random.choice(result.events)
            self.sample(chosen.scope, chosen.student, chosen.entry.id)
        return result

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


def _latest_time() -> datetime:
    return datetime.now(UTC) + limits.CLOCK_SKEW


def _event_in(document: object, kind: type[Event]) -> Event:
    try:
        if isinstance(document, bytes):
            limits.check_event(document)
            return kind.model_validate_json(document.removeprefix(BOM_UTF8))
        return kind.model_validate(fields_in(document))
    except ValidationError as error:
        raise KnowtreeError(explained(error)) from error


def _receipts(result: _Checked, logged: Iterator[Receipt]) -> list[Receipt]:
    """A request's receipts in its order, taking one from `logged` for each of its events."""
    receipts = list(islice(logged, len(result.events)))
    for place, reason in result.reasons.items():
        receipts.insert(place, {"status": "rejected", "reason": reason})
    return receipts
