"""The handler for answers, labels, indirect evidence, grades and enrolments."""

import random
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import islice, repeat
from typing import NamedTuple

from pydantic import ValidationError

from knowtree import limits
from knowtree.contracts.events import EPOCH, MICROSECOND, Answer, Enrolment, Event, Grade, Label
from knowtree.contracts.replies import Receipt
from knowtree.errors import (
    DamagedError,
    ForbiddenError,
    KnowtreeError,
    UnavailableError,
    explained,
    quoted,
)
from knowtree.evidence.entries import Logged, entry_of
from knowtree.evidence.rules import checked
from knowtree.runtime.access import Caller, caller
from knowtree.runtime.batching import Batcher
from knowtree.runtime.documents import fields_in
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Log, Store, groups_of
from knowtree.telemetry import metrics, tracing
from knowtree_ingest import permissions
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
    reasons: dict[int, KnowtreeError]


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
        self._known = KnownOutcomes(catalog.generation)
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
        An event whose course waits for a repair is rejected with `retry`, unless all of a
        caller's are, which is an outage.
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

    def authorise(self, event: Event) -> None:
        """Raises ForbiddenError unless the caller may send it. For the worker."""
        permissions.authorise(caller(), event, partial(groups_of, self._store))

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
        state = catalog.states.of(course.id)
        if not (
            permissions.is_taken(event, state)
            or permissions.is_taken(event, catalog.states.of(course.id, came))
        ):
            raise KnowtreeError(f"course {quoted(course.id)} is {state}")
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
        if self._known.generation != self._catalog.generation:
            self._known = KnownOutcomes(self._catalog.generation)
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
        receipts = self._log.append(events, traces)
        if self._catalog.numbering.has_restores:
            for receipt in receipts:
                if "position" in receipt:
                    receipt["position"] = self._catalog.numbering.shown(receipt["position"])
        logged = iter(receipts)
        return [
            result if isinstance(result, Exception) else _receipts(result, logged)
            for result in results
        ]

    def _check_all(self, request: _Request) -> _Checked:
        """An outage is raised, unless it is only one course's."""
        kind, documents, times, _, who = request
        known, changed_at = self._known, self._catalog.last_time
        latest = (_latest_time() - EPOCH) // MICROSECOND
        # Answers and the like need only their course to be among these.
        courses = (
            who.whole_courses("submit") if kind not in (Label, Enrolment) else frozenset[str]()
        )
        result, groups = _Checked([], {}), cache(partial(groups_of, self._store))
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
                    permissions.authorise(who, event, groups)
                result.events.append(self.check(event, came))
            except KnowtreeError as error:
                if isinstance(error, UnavailableError) and not isinstance(error, DamagedError):
                    raise
                result.reasons[place] = error
            else:
                if may_be_known and self._catalog.states.of(event.course) == "open":
                    known.learn(document, result.events[-1].entry)
        if not events:
            _raise_if_all(ForbiddenError, result.reasons)
            if not times:
                _raise_if_all(DamagedError, result.reasons)
        if kind is Answer and result.events:
            chosen = random.choice(result.events)
            self.sample(chosen.scope, chosen.student, chosen.entry.id)
        return result


def _raise_if_all(kind: type[KnowtreeError], reasons: dict[int, KnowtreeError]) -> None:
    if all(isinstance(error, kind) for error in reasons.values()):
        raise reasons[0]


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
    for place, error in result.reasons.items():
        receipt: Receipt = {"status": "rejected", "reason": str(error)}
        if isinstance(error, DamagedError):
            receipt["retry"] = True
        receipts.insert(place, receipt)
    return receipts
