"""The handler for xAPI statements and Caliper events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, Literal

from pydantic import ValidationError

from knowtree import limits
from knowtree.contracts.events import EPOCH, MICROSECOND, Answer
from knowtree.contracts.replies import StatementReceipt
from knowtree.course.tree import Node
from knowtree.errors import (
    DamagedError,
    ForbiddenError,
    KnowtreeError,
    NotFoundError,
    UnavailableError,
    explained,
    listed,
    quoted,
)
from knowtree.formats.standards import caliper, xapi
from knowtree.formats.standards.reported import Other, Reported, Void, bears_out, outcome_of
from knowtree.runtime.access import caller
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Index
from knowtree.telemetry import metrics, tracing
from knowtree_ingest.claims import Claim, Claims
from knowtree_ingest.evidence import Ingest

Standard = Literal["xapi", "caliper"]
Mode = Literal["exam", "practice"]


@dataclass
class Incoming:
    """One statement or event, and how far it has come."""

    standard: Standard
    document: object
    came: int | None = None
    """When it joined a queue, in milliseconds."""
    trace: bytes = b""
    mode: Mode | None = None
    """If not given, it is practice only where the statement shows that."""
    id: str = ""
    said: Reported | Void | None = None
    item: Node | None = None
    claim: Claim | None = None
    answer: Answer | None = None
    receipt: StatementReceipt | None = None
    is_forbidden: bool = False

    def end(self, status: Literal["conflict", "rejected", "passed_over"], reason: str) -> None:
        self.receipt = {"id": self.id, "status": status, "reason": reason}
        self.said = self.claim = self.answer = None


class Standards:
    def __init__(
        self, ingest: Ingest, catalog: Catalog, index: Index, worker: Worker, reader: Worker
    ) -> None:
        """The catalog is used on `worker`, and the index on `reader`."""
        self._ingest, self._catalog, self._claims = ingest, catalog, Claims(index)
        self._worker, self._reader = worker, reader

    async def submit(self, batch: Sequence[Incoming], course: str = "") -> list[StatementReceipt]:
        """A receipt for each, once the good ones are durable. `course` overrides their context."""
        caller().require("submit")
        limits.check_events(len(batch))
        await self._worker.run(self._read_all, batch, course)
        await self._reader.run(self._settle, batch)
        if batch and all(each.is_forbidden for each in batch):
            raise ForbiddenError(
                "this needs the scope submit for the statement's course and student"
            )
        for each in batch:
            if each.answer is None:
                each.receipt = each.receipt or {"id": each.id, "status": "accepted"}
                metrics.EVENTS.labels(each.standard, each.receipt["status"]).inc()
        ready = [each for each in batch if each.answer]
        times = [each.came for each in ready if each.came is not None]
        traces = [each.trace or tracing.current() for each in ready]
        receipts = await self._ingest.submit(Answer, [e.answer for e in ready], times, traces)
        for each, receipt in zip(ready, receipts, strict=True):
            each.receipt = {"id": each.id, **receipt}
        return [each.receipt for each in batch if each.receipt]

    def _read_all(self, batch: Sequence[Incoming], course: str) -> None:
        self._catalog.refresh()
        now, course_of = datetime.now(UTC), cache(partial(self._course, course))
        for place, each in enumerate(batch):
            came = now if each.came is None else EPOCH + 1000 * each.came * MICROSECOND
            try:
                self._read(each, course_of, came + place * MICROSECOND)
            except DamagedError as error:
                each.said = each.claim = each.answer = None
                each.receipt = {
                    "id": each.id,
                    "status": "rejected",
                    "reason": str(error),
                    "retry": True,
                }
            except UnavailableError:
                raise
            except KnowtreeError as error:
                each.end("rejected", str(error))
                each.is_forbidden = isinstance(error, ForbiddenError)
            except ValidationError as error:
                each.end("rejected", explained(error))
            except OverflowError, UnicodeError:
                each.end("rejected", "it has a time out of range, or text that is not Unicode")

    def _read(self, each: Incoming, course_of: Callable[..., str], came: datetime) -> None:
        is_statement = each.standard == "xapi"
        keyed = self._ingest.erasures.digest
        said = (
            xapi.read(each.document, keyed, came) if is_statement else caliper.read(each.document)
        )
        each.id = said.id
        if isinstance(said, Other):
            return each.end("passed_over", said.reason)
        if isinstance(said, Reported) and each.mode:
            said = said._replace(is_practice=each.mode == "practice")
        each.said = said
        if isinstance(said, Void):
            each.claim = Claim(said.target.encode())
            return None
        course = self._catalog.model(course_of(tuple(said.contexts))).course
        item = next((id_ for id_ in said.items if id_ in course.items), said.items[0])
        if said.may_be_whole_test and item not in course.items:
            return each.end("passed_over", f"it grades {quoted(item)}, which is not an item")
        each.item = course.nodes[course.find_item(item)]
        time = ((said.time or came) - EPOCH) // MICROSECOND
        claim = Claim(
            said.digest, course.id, said.student, time, not said.time, bears_out(said, each.item)
        )
        answer = _answer(said, each.item, claim)
        if answer is None:
            return each.end("passed_over", "it has no score, and its item has no key to mark it by")
        # Submitting checks it too, but by then its id would be claimed for good.
        self._ingest.authorise(answer)
        self._ingest.check(answer, each.came)
        each.answer, each.claim = answer, claim if is_statement else None
        return None

    def _course(self, given: str, contexts: tuple[str, ...]) -> str:
        """The first that is published, or else the only one that the caller may submit to."""
        named = given or next((id_ for id_ in contexts if id_ in self._catalog), "")
        if not named:
            published = (pointer.course for pointer in self._catalog.pointers())
            reachable = [id_ for id_ in published if caller().reaches(id_, "submit")]
            if len(reachable) != 1:
                raise NotFoundError(
                    f"no course has an id from the context ({listed(filter(None, contexts), 4)}); "
                    "publish one under it, or send with a token for one course"
                )
            [named] = reachable
        caller().require_course(named, "submit")
        return named

    def _settle(self, batch: Sequence[Incoming]) -> None:
        claims = [(each, each.claim) for each in batch if each.claim]
        standings = self._claims.make([(each.id, claim) for each, claim in claims])
        for (each, claim), (first, voided) in zip(claims, standings, strict=True):
            if not first.matches(claim) or first.course != claim.course:
                each.end("conflict", "another statement came first with this id, and stands")
            elif voided and first.course:
                each.answer = _voided(each.id, first)
            elif first != claim and isinstance(each.said, Reported) and each.item:
                each.answer = _answer(each.said, each.item, first)
        voids = [(each, each.said.target) for each in batch if isinstance(each.said, Void)]
        courses = caller().whole_courses("submit")
        found = self._claims.void([id_ for _, id_ in voids], courses)
        for (each, id_), target in zip(voids, found, strict=True):
            if target is None and courses == frozenset():
                each.end("rejected", "a credential for some groups voids only what has come")
            if not (target and target.course) or target.student in self._ingest.erasures:
                continue
            if caller().reaches(target.course, "submit"):
                each.answer = _voided(id_, target)
            else:
                each.end("rejected", "this needs the scope submit in the voided statement's course")
                each.is_forbidden = True


def _answer(said: Reported, item: Node, claim: Claim) -> Answer | None:
    outcome = outcome_of(said, item, claim.with_response)
    if outcome is None:
        return None
    seconds = said.duration.total_seconds() if said.duration is not None else -1
    return Answer(
        **_about(said.id, claim),
        **outcome,
        item=item.id,
        revision=said.revision,
        attempt=said.attempt,
        mode="practice" if said.is_practice else "exam",
        duration=seconds if seconds >= 0 else None,
        undated=claim.undated,
    )


def _voided(id_: str, claim: Claim) -> Answer:
    return Answer(**_about(id_, claim), item="(voided)", revision=1, voided=True)


def _about(id_: str, claim: Claim) -> dict[str, Any]:
    time = EPOCH + claim.time * MICROSECOND
    return {"id": id_, "course": claim.course, "student": claim.student, "answered_at": time}
