"""The handler for answers, labels and indirect evidence."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from pydantic import ValidationError

from knowtree import limits
from knowtree.backends.interfaces import Log, Record
from knowtree.backends.records import to_record
from knowtree.catalog import Catalog
from knowtree.contracts.events import MICROSECOND, Event, Indirect
from knowtree.contracts.replies import Receipt
from knowtree.errors import KnowtreeError, LimitError, UnavailableError, explained
from knowtree.evidence.rules import checked
from knowtree.transport.worker import Worker


class _Request(NamedTuple):
    kind: type[Event]
    documents: Sequence[object]
    receipts: Future[list[Receipt]]


class Ingest:
    def __init__(self, catalog: Catalog, log: Log, worker: Worker) -> None:
        self._catalog, self._log, self._worker = catalog, log, worker
        self._waiting: deque[_Request] = deque()

    async def submit(self, kind: type[Event], documents: Sequence[object]) -> list[Receipt]:
        """A receipt for each document (fields, or JSON bytes), once the good ones are durable."""
        check_count(len(documents))
        self._waiting.append(request := _Request(kind, documents, Future()))
        while not request.receipts.done():
            await self._worker.run(self._commit)
        return request.receipts.result()

    def _commit(self) -> None:
        """Requests that came while the disk was busy share one sync."""
        requests: list[_Request] = []
        size = 0
        while self._waiting and size < limits.REQUEST_EVENTS:
            requests.append(self._waiting.popleft())
            size += len(requests[-1].documents)
        if not requests:
            return
        latest = int(time.time() * 1e6) + limits.CLOCK_SKEW // MICROSECOND
        ready = []
        for request in requests:
            try:
                ready.append(
                    (request, [self._check(request.kind, d, latest) for d in request.documents])
                )
            except Exception as error:
                request.receipts.set_exception(error)
        try:
            logged = iter(
                self._log.append([r for _, rs in ready for r in rs if isinstance(r, Record)])
            )
        except Exception as error:
            for request, _ in ready:
                request.receipts.set_exception(error)
            return
        for request, results in ready:
            request.receipts.set_result(
                [next(logged) if isinstance(r, Record) else r for r in results]
            )

    def _check(self, kind: type[Event], document: object, latest: int) -> Record | Receipt:
        """An outage is raised, never turned into a rejection."""
        try:
            if isinstance(document, bytes):
                limits.check_event(document)
                event = kind.model_validate_json(document)
            else:
                event = kind.__pydantic_validator__.validate_python(document)
            if not isinstance(event, Indirect) and event.time > latest:
                raise KnowtreeError(f"{event.time_field} is in the future")
            return to_record(checked(event, self._catalog.model(event.course).course))
        except UnavailableError:
            raise
        except KnowtreeError as error:
            return {"status": "rejected", "reason": str(error)}
        except ValidationError as error:
            return {"status": "rejected", "reason": explained(error)}


def check_count(events: int) -> None:
    if events > limits.REQUEST_EVENTS:
        raise LimitError(f"a request has at most {limits.REQUEST_EVENTS:,} events, not {events:,}")
