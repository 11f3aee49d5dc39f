"""One step of the stream: evidence records into Redis, and the events that follow from them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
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


@dataclass
class _Part:
    """What one step has for one course."""

    tracker: VerdictTracker | None
    """None where nothing is published: for grades, and in partitions that are refilling."""
    students: list[Student] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    """Each beside its student. A partition's are in the log's order."""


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
        outcome, students, start = Outcome(), set[Student](), thread_time()
        writes = {
            lease.partition: Write(lease.owner, lease.applied, max(lease.applied, end))
            for lease, _, end in batches
        }
        usual: dict[str, _Part] = {}
        refilling: dict[str, _Part] = {}
        for lease, records, _ in batches:
            self._gather(records, lease, refilling if lease.refilling else usual, outcome)
        for part in (*usual.values(), *refilling.values()):
            self._prepare(part)
            doubts = {lease.partition: _doubt(lease, part.tracker) for lease, _, _ in batches}
            touched, complete = _add(part, writes, doubts)
            events = part.tracker.report(touched, complete, self._cache) if part.tracker else ()
            for student, event in events:
                outcome.mastery[student.partition].append((student.key, event, NO_HEADERS))
            students.update(part.students)
        self._redis.apply(writes, self.catalog.position)
        self._cache.keep(students)
        outcome.seconds = thread_time() - start
        return outcome

    def _gather(
        self,
        records: Sequence[ConsumerRecord],
        lease: Lease,
        parts: dict[str, _Part],
        outcome: Outcome,
    ) -> None:
        """Add one partition's records to their courses' parts, or else to the outcome."""
        erasures, student_of = self._erasures, self._cache.student
        for record in records:
            value = record.value
            if value is None:
                continue
            logged = framing.read(record.key, value, erasures)
            if logged is None:
                outcome.foreign.append(record)
                continue
            scope, entry = logged.scope, logged.entry
            student = student_of(scope, logged.student)
            if not student.key:
                marker = erasures.marker(student.id)
                student.key, student.partition = framing.ref_of(scope, marker), lease.partition
                if marker in erasures.markers:
                    outcome.erased.append((record, student.key))
                    self._cache.discard(student)
                    continue
            if record.headers and (trace := tracing.of_record(record.headers)):
                outcome.traces[student.key] = trace
            part = parts.get(scope)
            if part is None:
                is_silent = lease.refilling or scope == TRANSCRIPT
                tracker = None if is_silent else self.tracker_of(scope)
                part = parts[scope] = _Part(tracker)
            entry.position = record.offset + 1
            part.students.append(student)
            part.entries.append(entry)

    def _prepare(self, part: _Part) -> None:
        """Make each student as they were before this step, with the verdicts that they had."""
        model = part.tracker.model if part.tracker else None
        unready = {s: None for s in part.students if not s.is_in_step or s.model is not model}
        self._fetch([student for student in unready if not student.is_in_step], model)
        for student in unready:
            self._cache.put_under(student, model)
        # What was last published is a function of the entries, so it need not be stored.
        unknown = {s: None for s in part.students if s.verdicts is None and s.count}
        if part.tracker is not None and unknown:
            part.tracker.recall(list(unknown), self._cache)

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


def _add(
    part: _Part, writes: dict[int, Write], doubts: dict[int, float]
) -> tuple[dict[Student, list[int]], set[Student]]:
    """Put the entries that add something in their students, and in their partitions' writes.

    Return the nodes that each student's touch, and the students whose event must be complete.
    """
    touched: dict[Student, list[int]] = defaultdict(list)
    complete = set()
    for student, entry in zip(part.students, part.entries, strict=True):
        write = writes[student.partition]
        if entry.position <= doubts[student.partition]:
            complete.add(student)
            touched.setdefault(student, [])
        if entry.position <= write.start:  # Redis has it, and it is read only to be published
            continue
        mark, packed = student.marks[entry.outcome], pack(entry)
        if not student.append(entry, mark, packed) and not _add_unusual(student, entry, write):
            continue
        touched[student].append(mark.node)
        write.entries.append(packed)
        write.refs.append(student.key)
        if student.count == 1:
            write.joined.append(Member(student.key, student.id))
        if student.count >= limits.STUDENT_ANSWERS:
            write.full.add(Member(student.key, student.id))
    return touched, complete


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
