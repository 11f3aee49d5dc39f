"""One step of the stream: evidence records into Redis, and the events that follow from them."""

from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import inf
from sys import intern
from typing import NamedTuple

from aiokafka import ConsumerRecord

from knowtree import limits
from knowtree.backends import entries
from knowtree.backends.entries import Entry
from knowtree.backends.erasures import Erasures
from knowtree.backends.kafka.cluster import Outgoing
from knowtree.backends.redis.partitions import Member, Partitions, Write, seat
from knowtree.catalog import Catalog
from knowtree.contracts.events import TRANSCRIPT
from knowtree.telemetry import tracing
from knowtree_belief.stream.active import Active
from knowtree_belief.stream.judging import Judge
from knowtree_belief.stream.lease import Lease

_CHUNK = 300
"""So many students' objects stay in the processor's cache from one pass over them to the next."""
_NO_HEADERS: list[tuple[str, bytes]] = []
_Entries = dict[Active, list[Entry]]
"""Each student's, in the log's order."""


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
    entries: int = 0
    """How many the students had in all."""


class Applier:
    """For one thread. Its catalog moves only between steps. After a failure, call `forget`."""

    def __init__(
        self, catalog: Catalog, erasures: Erasures, redis: Partitions, cache_bytes: int
    ) -> None:
        self.catalog, self._erasures, self._redis = catalog, erasures, redis
        self._cache: OrderedDict[tuple[str, str], Active] = OrderedDict()
        self._capacity, self._held = cache_bytes, 0
        self._judges: dict[str, Judge] = {}
        self._judged_at = 0
        self._heard = b""
        """The catalog has been read as far as a record with this head needs."""

    def forget(self) -> None:
        self._cache, self._held = OrderedDict(), 0

    def forget_erased(self) -> None:
        for whose in [w for w, s in self._cache.items() if s.marker in self._erasures.markers]:
            self._held -= self._cache.pop(whose).size

    def judge_of(self, course: str) -> Judge:
        if self._judged_at != self.catalog.position:
            self._judged_at = self.catalog.position
            self._judges = {
                id_: judge
                for id_, judge in self._judges.items()
                if judge.change.position == self.catalog.models_of(id_)[-1].position
            }
        if course not in self._judges:
            change, (pointer, model) = (
                self.catalog.models_of(course)[-1],
                self.catalog.served(course),
            )
            self._judges[course] = Judge(model, change._replace(pointer=pointer))
        return self._judges[course]

    def apply(self, batches: Sequence[Batch]) -> Outcome:
        """Nothing of the outcome may be published unless this returns."""
        outcome = Outcome()
        writes = {
            lease.partition: Write(lease.owner, lease.applied, max(lease.applied, end))
            for lease, _, end in batches
        }
        leases = {batch.lease.partition: batch.lease for batch in batches}
        records = [r for batch in batches for r in batch.records if r.value is not None]
        newest = max((record.value[: entries.HEAD] for record in records), default=b"")
        if newest > self._heard:
            self.catalog.refresh()
            self._heard = newest
        for (course, refilling), new in self._gather(records, leases, outcome).items():
            judge = None if refilling or course == TRANSCRIPT else self.judge_of(course)
            pairs = iter(new.items())
            while chunk := dict(islice(pairs, _CHUNK)):
                added = self._add(chunk, judge, writes)
                if judge is not None:
                    _report(chunk, added, judge, leases, outcome)
                for student in chunk if course == TRANSCRIPT else ():
                    writes[student.partition].has_grades = True
                self._held += sum(map(Active.resize, chunk))
                outcome.entries += sum([student.count for student in chunk])
        self._redis.apply(writes, self.catalog.position)
        while self._held > self._capacity:
            self._held -= self._cache.popitem(last=False)[1].size
        return outcome

    def _gather(
        self, records: list[ConsumerRecord], leases: dict[int, Lease], outcome: Outcome
    ) -> dict[tuple[str, bool], _Entries]:
        """By course, and by whether the partition is refilling."""
        erasures, cache = self._erasures, self._cache
        new: dict[tuple[str, bool], _Entries] = defaultdict(dict)
        for record in records:
            if (logged := entries.read(record.key, record.value, erasures)) is None:
                outcome.foreign.append(record)
                continue
            whose = (logged.course, logged.student)
            if (student := cache.get(whose)) is None:
                marker = erasures.marker(logged.student)
                course = intern(logged.course)
                ref = entries.ref_of(course, marker)
                student = Active(course, logged.student, marker, ref, record.partition)
                if marker not in erasures.markers:
                    cache[course, logged.student] = student
            else:
                cache.move_to_end(whose)
            if student.marker in erasures.markers:
                outcome.erased.append((record, student.ref))
                continue
            if record.headers and (trace := tracing.of_record(record.headers)):
                outcome.traces[student.ref] = trace
            logged.entry.position = record.offset + 1
            group = new[student.course, leases[student.partition].refilling]
            group.setdefault(student, []).append(logged.entry)
        return new

    def _add(self, new: _Entries, judge: Judge | None, writes: dict[int, Write]) -> _Entries:
        """Put those that add something in `writes`, and return them."""
        marks, added = judge.marks if judge else None, dict(new)
        if unsure := [student for student, own in new.items() if not student.extend(own, marks)]:
            olds = self._stored(unsure)
            stale = [s for s in unsure if s.ids is None or s.marks is not marks]
            for student in stale:
                student.fill(olds[student], marks)
            # What was last published is a function of the entries, so it need not be stored.
            if judge and (known := [student for student in stale if student.count]):
                judge.judge(known)
            for student in unsure:
                write = writes[student.partition]
                # Those that Redis has already are being read again only to be published.
                own = [entry for entry in new[student] if entry.position > write.start]
                added[student] = student.add(olds[student], own, write)
        enrolling = {}
        for student, own in added.items():
            write = writes[student.partition]
            for entry in own:
                if entry.outcome[1] == entries.NO_NODE:
                    enrolling[student] = own
                write.entries.append(entries.pack(entry))
                write.refs.append(student.ref)
            if own and student.count == len(own):
                write.joined.append(Member(student.ref, student.student))
            if student.count >= limits.STUDENT_ANSWERS:
                write.full.append(Member(student.ref, student.student))
        for student, old in self._stored(list(enrolling)).items() if enrolling else ():
            write, course = writes[student.partition], entries.course_ref(student.course)
            for seats, own in ((write.left, old), (write.enrolled, old + enrolling[student])):
                seats += [
                    seat(course, group, student.student) for group in entries.enrolment_of(own)[1]
                ]
        return added

    def _stored(self, students: list[Active]) -> _Entries:
        by_partition = defaultdict(list)
        for student in students:
            by_partition[student.partition].append(student)
        read = self._redis.read({p: [s.ref for s in own] for p, own in by_partition.items()})
        return {
            student: entries.unpack_entries(*stored)
            for partition, own in by_partition.items()
            for student, stored in zip(own, read[partition][1], strict=True)
        }


def _report(
    new: _Entries, added: _Entries, judge: Judge, leases: dict[int, Lease], outcome: Outcome
) -> None:
    marks, changed = judge.marks, judge.change.position
    doubts = {
        p: inf if own.progress.owes_sweep(changed) else own.doubt for p, own in leases.items()
    }
    told, completes, touched = [], [], []
    for (student, own), kept in zip(new.items(), added.values(), strict=True):
        if (complete := own[0].position <= doubts[student.partition]) or kept:
            told.append(student)
            completes.append(complete)
            touched.append([marks[entry.outcome].node for entry in kept])
    for student, event in judge.report(told, completes, touched):
        outcome.mastery[student.partition].append((student.ref, event, _NO_HEADERS))
