"""One step of the stream: evidence records into Redis, and the events that follow from them."""

from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import NamedTuple

from aiokafka import ConsumerRecord

from knowtree import limits
from knowtree.backends import entries
from knowtree.backends.entries import Entry
from knowtree.backends.erasures import Erasures
from knowtree.backends.kafka.cluster import Outgoing
from knowtree.backends.redis.partitions import Member, Partitions, Write
from knowtree.catalog import Catalog
from knowtree_belief.stream.active import Active
from knowtree_belief.stream.judging import Judge
from knowtree_belief.stream.lease import Lease

_CHUNK = 300
"""So many records' objects stay in the processor's cache from one pass over them to the next."""
_NO_HEADERS: list[tuple[str, bytes]] = []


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
                if judge.change == self.catalog.models_of(id_)[-1]
            }
        if course not in self._judges:
            change = self.catalog.models_of(course)[-1]
            self._judges[course] = Judge(self.catalog.model(course), change)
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
        if newest > entries.head(self.catalog.position):
            self.catalog.refresh()
        # The sort is stable, so a student's records come together and stay in the log's order.
        records.sort(key=lambda record: entries.whose(record.value))
        for at in range(0, len(records), _CHUNK):
            self._apply(self._gather(records[at : at + _CHUNK], outcome), leases, writes, outcome)
        self._redis.apply(writes, self.catalog.position)
        while self._held > self._capacity:
            self._held -= self._cache.popitem(last=False)[1].size
        return outcome

    def _gather(self, records: list[ConsumerRecord], outcome: Outcome) -> dict[Active, list[Entry]]:
        """Each student's entries, in the log's order. Any who is not cached is read from Redis."""
        erasures, cache = self._erasures, self._cache
        new, missing = defaultdict(list), defaultdict(list)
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
                    missing[record.partition].append(student)
            else:
                cache.move_to_end(whose)
            if student.marker in erasures.markers:
                outcome.erased.append((record, student.ref))
                continue
            logged.entry.position = record.offset + 1
            new[student].append(logged.entry)
        refs = {partition: [student.ref for student in own] for partition, own in missing.items()}
        for partition, (_, found) in (self._redis.read(refs) if refs else {}).items():
            for student, stored in zip(missing[partition], found, strict=True):
                student.fill(stored)
        return new

    def _apply(
        self,
        new: dict[Active, list[Entry]],
        leases: dict[int, Lease],
        writes: dict[int, Write],
        outcome: Outcome,
    ) -> None:
        by_course = defaultdict(list)
        for student, own in new.items():
            if leases[student.partition].refilling:
                student.marks = None
                _add(student, own, writes[student.partition])
            else:
                by_course[student.course].append(student)
        for course, students in by_course.items():
            judge = self.judge_of(course)
            judge.recall(students)
            marks, changed = judge.marks, judge.change.position
            told, completes, touched = [], [], []
            for student in students:
                lease, own = leases[student.partition], new[student]
                complete = own[0].position <= lease.doubt or changed > lease.progress.swept
                if (added := _add(student, own, writes[student.partition])) or complete:
                    told.append(student)
                    completes.append(complete)
                    touched.append([marks[entry.outcome].node for entry in added])
            for student, event in judge.report(told, completes, touched):
                outcome.mastery[student.partition].append((student.ref, event, _NO_HEADERS))
        self._held += sum(map(Active.resize, new))
        outcome.entries += sum([student.count for student in new])


def _add(student: Active, own: list[Entry], write: Write) -> list[Entry]:
    """Those that Redis has already are being read again only to be published."""
    if own[0].position <= write.start:
        own = [entry for entry in own if entry.position > write.start]
        if not own:
            return own
    if not student.count:
        write.joined.append(Member(student.ref, student.student))
    added = student.add(own, write)
    if student.count >= limits.STUDENT_ANSWERS:
        write.full.append(Member(student.ref, student.student))
    return added
