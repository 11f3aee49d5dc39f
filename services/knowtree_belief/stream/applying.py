"""One step of the stream: evidence records into Redis, and the events that follow from them."""

from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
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
        outcome, missing = Outcome(), defaultdict[int, list[Active]](list)
        gathered = [
            self._gather(batch, missing[batch.lease.partition], outcome) for batch in batches
        ]
        self._fill({partition: own for partition, own in missing.items() if own})
        courses = {student.course for new in gathered for student in new}
        judges = {course: self.judge_of(course) for course in courses}
        leases = [batch.lease for batch in batches]
        self._judge_as_published(judges, leases, gathered)
        reports: dict[str, list[tuple[Active, bool, list[int], int]]] = {c: [] for c in courses}
        writes = {}
        for (lease, _, end), new in zip(batches, gathered, strict=True):
            write = Write(lease.owner, lease.applied, max(lease.applied, end))
            writes[lease.partition] = write
            for student, own in new.items():
                judge = judges[student.course]
                complete = (
                    own[0].position <= lease.doubt or judge.change.position > lease.progress.swept
                )
                added = self._add(student, own, write)
                if (added or complete) and not lease.refilling:
                    touched = [judge.marks[entry.outcome].node for entry in added]
                    reports[student.course].append((student, complete, touched, lease.partition))
        self._redis.apply(writes, self.catalog.position)
        for course, rows in reports.items():
            if rows:
                students, completes, paths, partitions = zip(*rows, strict=True)
                for n, event in judges[course].report(students, completes, paths):
                    outcome.mastery[partitions[n]].append((students[n].ref, event, []))
        self._trim(gathered, outcome)
        return outcome

    def _gather(
        self, batch: Batch, missing: list[Active], outcome: Outcome
    ) -> dict[Active, list[Entry]]:
        """Each student's entries, in the log's order. Tombstones are passed over."""
        records = [record for record in batch.records if record.value is not None]
        erasures, cache, new = self._erasures, self._cache, defaultdict(list)
        needed = b""
        for record in records:
            if (logged := entries.read(record.key, record.value, erasures)) is None:
                outcome.foreign.append(record)
                continue
            needed = max(needed, record.value[: entries.HEAD])
            whose = (logged.course, logged.student)
            if (student := cache.get(whose)) is None:
                marker = erasures.marker(logged.student)
                student = Active(*whose, marker, entries.ref_of(logged.course, marker))
                if marker not in erasures.markers:
                    missing.append(cache.setdefault(whose, student))
            else:
                cache.move_to_end(whose)
            if student.marker in erasures.markers:
                outcome.erased.append((record, student.ref))
                continue
            logged.entry.position = record.offset + 1
            new[student].append(logged.entry)
        if int.from_bytes(needed[1:]) > self.catalog.position:
            self.catalog.refresh()
        return new

    def _fill(self, missing: dict[int, list[Active]]) -> None:
        refs = {partition: [s.ref for s in own] for partition, own in missing.items()}
        for partition, (_, found) in (self._redis.read(refs) if refs else {}).items():
            for student, stored in zip(missing[partition], found, strict=True):
                student.fill(stored)

    def _judge_as_published(
        self,
        judges: dict[str, Judge],
        leases: list[Lease],
        gathered: list[dict[Active, list[Entry]]],
    ) -> None:
        """What was last published is a function of the entries, so it need not be stored."""
        unknown = defaultdict(list)
        for lease, new in zip(leases, gathered, strict=True):
            for student in new:
                judge = judges[student.course]
                if lease.refilling:
                    student.marks = None
                elif student.marks is not judge.marks:
                    if student.count:
                        unknown[judge].append(student)
                    else:
                        student.mark(judge.marks)
        for judge, students in unknown.items():
            judge.judge(students)

    def _add(self, student: Active, own: list[Entry], write: Write) -> list[Entry]:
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

    def _trim(self, gathered: list[dict[Active, list[Entry]]], outcome: Outcome) -> None:
        for new in gathered:
            self._held += sum(map(Active.resize, new))
            outcome.entries += sum(student.count for student in new)
        while self._held > self._capacity:
            self._held -= self._cache.popitem(last=False)[1].size
