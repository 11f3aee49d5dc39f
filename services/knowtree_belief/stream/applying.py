"""One step of the stream: evidence records into Redis, and the events that follow from them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched
from math import inf
from operator import attrgetter
from time import thread_time
from typing import NamedTuple

import msgspec
from aiokafka import ConsumerRecord

from knowtree import limits
from knowtree.contracts.events import TRANSCRIPT
from knowtree.engine.student import Student
from knowtree.evidence.entries import Entry, course_ref, pack
from knowtree.evidence.rules import is_enrolment
from knowtree.storage.kafka import framing
from knowtree.storage.redis.partitions import Member, Partitions, Write, seat
from knowtree.telemetry import tracing
from knowtree_belief.loading import Loader
from knowtree_belief.stream.lease import Lease
from knowtree_belief.stream.reporting import STUDENTS_AT_ONCE, Events, Reporter
from knowtree_belief.stream.tracking import VerdictTracker

STEP_SECONDS = 0.5
"""Under a backlog a step takes about so long, since queries wait for it."""
MOST_EVENTS = 10_000
"""A step's events are all in memory until it ends."""


class Batch(NamedTuple):
    lease: Lease
    records: Sequence[ConsumerRecord]
    end: int
    """The position after them, which gaps in the log can put past the last record."""
    is_behind: bool = False
    """Whether more records are likely to follow at once."""


@dataclass
class Outcome:
    events: Events = field(default_factory=Events)
    published: dict[int, int] = field(default_factory=dict)
    """How far each partition is published, once the events are."""
    has_more_due: bool = False
    """Whether events that are due were left for the next step."""
    erased: list[tuple[ConsumerRecord, bytes]] = field(default_factory=list)
    """Records of erased students, each with its student's ref."""
    foreign: list[ConsumerRecord] = field(default_factory=list)
    load: float = 0
    """What the records took of a step's time or of its events, whichever is the greater share."""


class _Arrival(msgspec.Struct, gc=False):
    """What one step has for one student."""

    batch: Batch
    entries: list[Entry]
    """In the log's order."""
    trace: bytes = b""
    """That of the last record which had one."""


_Arrivals = dict[str, _Arrival]
"""By student."""


class Applier:
    """It is for the loader's thread."""

    def __init__(self, loader: Loader, reporter: Reporter, redis: Partitions) -> None:
        self._loader, self._reporter, self._redis = loader, reporter, redis
        self._catalog, self._cache, self._erasures = loader.catalog, loader.cache, loader.erasures

    def apply(self, batches: Sequence[Batch]) -> Outcome:
        """Nothing of the outcome may be published unless this returns.

        The log's catalog must have been read as far as the records' heads say. Every partition
        with students in the outbox needs a batch, so that Redis vouches for its lease.
        """
        self._catalog.follow()
        self._loader.forget_erased()
        try:
            return self._apply(batches)
        except BaseException:
            # The cache may now have entries that Redis lacks, and no query may show those.
            self._reporter.forget()
            raise

    def _apply(self, batches: Sequence[Batch]) -> Outcome:
        outcome, start, reporter = Outcome(), thread_time(), self._reporter
        writes = {
            lease.partition: Write(lease.owner, lease.applied, max(lease.applied, end))
            for lease, _, end, _ in batches
        }
        behind = {batch.lease.partition for batch in batches if batch.is_behind}
        for is_refilling in (False, True):
            alike = [batch for batch in batches if batch.lease.refilling == is_refilling]
            for scope, arrivals in self._gather(alike, outcome).items():
                is_silent = is_refilling or scope == TRANSCRIPT
                for some in batched(arrivals.items(), STUDENTS_AT_ONCE, strict=False):
                    students = self._students_of(scope, some, outcome)
                    tracker = None if is_silent or not students else reporter.tracker_of(scope)
                    self._take(students, tracker, writes)
                    reporter.report_some(behind, outcome.events)
        outcome.load = _load(start, outcome.events)
        outcome.has_more_due = reporter.report_some(behind, outcome.events)
        while outcome.has_more_due and _load(start, outcome.events) < 1:
            outcome.has_more_due = reporter.report_some(behind, outcome.events)
        self._redis.apply(writes, self._catalog.position)
        for batch in batches:
            partition = batch.lease.partition
            outcome.published[partition] = reporter.outbox.settled(partition, batch.end)
        return outcome

    def _gather(self, batches: Sequence[Batch], outcome: Outcome) -> dict[str, _Arrivals]:
        """The records by course and student. One that ingest did not write goes to the outcome."""
        by_scope: dict[str, _Arrivals] = defaultdict(dict)
        read, erasures = framing.read, self._erasures
        for batch in batches:
            for record in batch.records:
                if record.value is None:
                    continue
                logged = read(record.key, record.value, erasures)
                if logged is None:
                    outcome.foreign.append(record)
                    continue
                arrivals, entry = by_scope[logged.scope], logged.entry
                entry.position = record.offset + 1
                arrival = arrivals.get(logged.student)
                if arrival is None:
                    arrival = arrivals[logged.student] = _Arrival(batch, [entry])
                else:
                    arrival.entries.append(entry)
                if record.headers:
                    arrival.trace = tracing.of_record(record.headers) or arrival.trace
        return by_scope

    def _students_of(
        self, scope: str, arrivals: Sequence[tuple[str, _Arrival]], outcome: Outcome
    ) -> dict[Student, _Arrival]:
        """Each one's student in the cache. Records that a marker covers go to the outcome."""
        students, student_of = {}, self._cache.student
        is_deleted = self._erasures.has_course(course_ref(scope))
        for id_, arrival in arrivals:
            student = student_of(scope, id_)
            if not student.key:
                marker = self._erasures.marker(id_)
                student.key = framing.ref_of(scope, marker)
                student.partition = arrival.batch.lease.partition
                if is_deleted or marker in self._erasures.markers:
                    outcome.erased += [(record, student.key) for record in _records_of(arrival)]
                    self._cache.discard(student)
                    continue
            if arrival.trace:
                outcome.events.traces[student.key] = arrival.trace
            students[student] = arrival
        return students

    def _take(
        self,
        students: dict[Student, _Arrival],
        tracker: VerdictTracker | None,
        writes: dict[int, Write],
    ) -> None:
        """Add the students' entries, and owe them events. With no tracker, none is owed."""
        self._reporter.prepare(students, tracker)
        doubts: dict[int, float] = {}
        for student, arrival in students.items():
            partition = student.partition
            nodes = _add(student, arrival.entries, writes[partition])
            if tracker is None:
                continue
            if partition not in doubts:
                doubts[partition] = _doubt(arrival.batch.lease, tracker)
            if arrival.entries[0].position <= doubts[partition]:
                student.verdicts = None
            elif not nodes:
                continue
            if student.touched is None:
                student.touched = nodes
                self._reporter.outbox.add(student, arrival.batch.records[0])
            else:
                student.touched += nodes
            if arrival.trace:
                self._reporter.traces[student.key] = arrival.trace
        self._cache.keep(students)


def _load(start: float, events: Events) -> float:
    return max((thread_time() - start) / STEP_SECONDS, len(events) / MOST_EVENTS)


def _doubt(lease: Lease, tracker: VerdictTracker) -> float:
    """The position up to which `mastery` may hold other verdicts than the entries give."""
    return inf if lease.progress.owes_sweep(tracker.change.position) else lease.doubt


def _records_of(arrival: _Arrival) -> list[ConsumerRecord]:
    records, offset_of = arrival.batch.records, attrgetter("offset")
    offsets = (entry.position - 1 for entry in arrival.entries)
    return [records[bisect_left(records, offset, key=offset_of)] for offset in offsets]


def _add(student: Student, entries: list[Entry], write: Write) -> list[int]:
    """Put the entries that add something in the student and the write, and return their nodes."""
    nodes, marks, was_new = [], student.marks, not student.count
    for entry in entries:
        if entry.position <= write.start:  # Redis has it, and it is read only to be published
            continue
        mark, packed = marks[entry.outcome], pack(entry)
        if student.append(entry, mark, packed) or _add_unusual(student, entry, write):
            nodes.append(mark.node)
            write.entries.append(packed)
    if not nodes:
        return nodes
    write.refs.append(student.key)
    write.counts.append(len(nodes))
    if was_new:
        write.joined.append(Member(student.key, student.id))
    if student.count >= limits.STUDENT_ANSWERS:
        write.full.add(Member(student.key, student.id))
    return nodes


def _add_unusual(student: Student, entry: Entry, write: Write) -> bool:
    """Add an entry that `append` did not take. False if it is a duplicate."""
    groups_before = student.enrolment()[1] if is_enrolment(entry) else None
    status = student.add(entry)
    write.duplicates += status == "duplicate"
    write.conflicts += status == "conflict"
    write.has_grades |= student.course == TRANSCRIPT
    if groups_before is not None:
        course, (_, groups) = course_ref(student.course), student.enrolment()
        for group in {*groups_before, *groups}:
            write.seats[seat(course, group, student.id)] = group in groups
    return status != "duplicate"
