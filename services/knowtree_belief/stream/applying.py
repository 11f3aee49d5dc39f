"""One step of the stream: evidence records into Redis, and the events that follow from them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import batched
from math import inf
from operator import attrgetter
from time import thread_time
from typing import NamedTuple

from aiokafka import ConsumerRecord

from knowtree import limits
from knowtree.contracts.events import TRANSCRIPT
from knowtree.engine.student import Student
from knowtree.evidence.entries import Entry, course_ref, pack, unpack_entries
from knowtree.evidence.rules import is_enrolment
from knowtree.network.model import Model
from knowtree.storage.kafka import framing
from knowtree.storage.kafka.cluster import NO_HEADERS, Outgoing
from knowtree.storage.redis.partitions import Member, Partitions, Write, seat
from knowtree.telemetry import tracing
from knowtree_belief.loading import Loader
from knowtree_belief.stream.lease import Lease
from knowtree_belief.stream.tracking import VerdictTracker

_STUDENTS_AT_ONCE = 300
"""So many students' objects stay in the processor's cache from one pass over them to the next."""


class Batch(NamedTuple):
    lease: Lease
    records: Sequence[ConsumerRecord]
    end: int
    """The position after them, which gaps in the log can put past the last record."""


@dataclass
class Outcome:
    mastery: dict[int, list[Outgoing]] = field(default_factory=lambda: defaultdict(list))
    erased: list[tuple[ConsumerRecord, bytes]] = field(default_factory=list)
    """Records of erased students, each with its student's ref."""
    foreign: list[ConsumerRecord] = field(default_factory=list)
    traces: dict[bytes, bytes] = field(default_factory=dict)
    """By a student's ref, the trace of their last record that had one."""
    seconds: float = 0
    """The CPU time that the step took."""


@dataclass(slots=True)
class _Arrival:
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

    def __init__(self, loader: Loader, redis: Partitions) -> None:
        self._loader, self._redis = loader, redis
        self.catalog, self._cache, self._erasures = loader.catalog, loader.cache, loader.erasures
        self._trackers: dict[str, VerdictTracker] = {}
        self._tracked_at = 0

    def tracker_of(self, course: str) -> VerdictTracker:
        """For the course's live model."""
        if self._tracked_at != self.catalog.position:
            self._tracked_at = self.catalog.position
            self._trackers = {
                id_: tracker
                for id_, tracker in self._trackers.items()
                if tracker.change.position == self.catalog.models_of(id_)[-1].position
            }
        if course not in self._trackers:
            change = self.catalog.models_of(course)[-1]
            pointer, model = self.catalog.served(course)
            self._trackers[course] = VerdictTracker(model, change._replace(pointer=pointer))
        return self._trackers[course]

    def apply(self, batches: Sequence[Batch]) -> Outcome:
        """Nothing of the outcome may be published unless this returns.

        The log's catalog must have been read as far as the records' heads say.
        """
        self.catalog.follow()
        self._loader.forget_erased()
        try:
            return self._apply(batches)
        except BaseException:
            # The cache may now have entries that Redis lacks, and no query may show those.
            self._cache.clear()
            raise

    def _apply(self, batches: Sequence[Batch]) -> Outcome:
        outcome, start = Outcome(), thread_time()
        writes = {
            lease.partition: Write(lease.owner, lease.applied, max(lease.applied, end))
            for lease, _, end in batches
        }
        for is_refilling in (False, True):
            alike = [batch for batch in batches if batch.lease.refilling == is_refilling]
            for scope, arrivals in self._gather(alike, outcome).items():
                is_silent = is_refilling or scope == TRANSCRIPT
                for some in batched(arrivals.items(), _STUDENTS_AT_ONCE, strict=False):
                    students = self._students_of(scope, some, outcome)
                    tracker = None if is_silent or not students else self.tracker_of(scope)
                    self._take(students, tracker, writes, outcome)
        self._redis.apply(writes, self.catalog.position)
        outcome.seconds = thread_time() - start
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
        """Each one's student in the cache. An erased student's records go to the outcome."""
        students, student_of = {}, self._cache.student
        for id_, arrival in arrivals:
            student = student_of(scope, id_)
            if not student.key:
                marker = self._erasures.marker(id_)
                student.key = framing.ref_of(scope, marker)
                student.partition = arrival.batch.lease.partition
                if marker in self._erasures.markers:
                    outcome.erased += [(record, student.key) for record in _records_of(arrival)]
                    self._cache.discard(student)
                    continue
            if arrival.trace:
                outcome.traces[student.key] = arrival.trace
            students[student] = arrival
        return students

    def _take(
        self,
        students: dict[Student, _Arrival],
        tracker: VerdictTracker | None,
        writes: dict[int, Write],
        outcome: Outcome,
    ) -> None:
        """Add the students' entries. With no tracker, nothing is published of them."""
        self._prepare(students, tracker)
        touched: dict[Student, list[int]] = {}
        complete = set()
        doubts: dict[int, float] = {}
        for student, arrival in students.items():
            partition = student.partition
            if partition not in doubts:
                doubts[partition] = _doubt(arrival.batch.lease, tracker)
            nodes = _add(student, arrival.entries, writes[partition])
            is_in_doubt = arrival.entries[0].position <= doubts[partition]
            if is_in_doubt:
                complete.add(student)
            if nodes or is_in_doubt:
                touched[student] = nodes
        for student, event in tracker.report(touched, complete, self._cache) if tracker else ():
            outcome.mastery[student.partition].append((student.key, event, NO_HEADERS))
        self._cache.keep(students)

    def _prepare(self, students: Collection[Student], tracker: VerdictTracker | None) -> None:
        """Make each student as they were before this step, with the verdicts that they had."""
        model = tracker.model if tracker else None
        unready = [s for s in students if not s.is_in_step or s.model is not model]
        self._fetch([student for student in unready if not student.is_in_step], model)
        for student in unready:
            self._cache.put_under(student, model)
        # What was last published is a function of the entries, so it need not be stored.
        unknown = [s for s in students if s.verdicts is None and s.count]
        if tracker is not None and unknown:
            tracker.recall(unknown, self._cache)

    def _fetch(self, students: list[Student], model: Model | None) -> None:
        """Fill these students from Redis. From then on they are kept in step with it."""
        by_partition: dict[int, list[Student]] = defaultdict(list)
        for student in students:
            by_partition[student.partition].append(student)
        refs = {p: [student.key for student in some] for p, some in by_partition.items()}
        for partition, (_, stored) in self._redis.read(refs).items() if refs else ():
            for student, (count, packed) in zip(by_partition[partition], stored, strict=True):
                self._cache.fill(student, unpack_entries(count, packed) if count else [], model)
                student.is_in_step = True


def _doubt(lease: Lease, tracker: VerdictTracker | None) -> float:
    """The position up to which `mastery` may hold other verdicts than the entries give."""
    return inf if tracker and lease.progress.owes_sweep(tracker.change.position) else lease.doubt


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
