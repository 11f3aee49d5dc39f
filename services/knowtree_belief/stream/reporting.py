"""Makes the `mastery` events that the stream owes, as they fall due."""

from collections import defaultdict
from collections.abc import Collection, Container
from dataclasses import dataclass, field
from time import monotonic

from knowtree.engine.student import Student
from knowtree.errors import DamagedError
from knowtree.evidence.entries import unpack_entries
from knowtree.network.model import Model
from knowtree.storage.kafka.cluster import NO_HEADERS, Outgoing
from knowtree.storage.redis.partitions import Partitions
from knowtree_belief.loading import Loader
from knowtree_belief.stream.outbox import Outbox
from knowtree_belief.stream.tracking import VerdictTracker

STUDENTS_AT_ONCE = 1500
"""Fewer would cost more round trips, and more would miss the processor's cache."""
_CRAMPED_SECONDS = 30
"""For so long after those who wait have filled the cache, nobody waits: it would gain little."""


@dataclass
class Events:
    by_partition: dict[int, list[Outgoing]] = field(default_factory=lambda: defaultdict(list))
    traces: dict[bytes, bytes] = field(default_factory=dict)
    """By a student's ref, the trace of their last record that had one."""

    def __len__(self) -> int:
        return sum(map(len, self.by_partition.values()))


class Reporter:
    """It is for the loader's thread."""

    def __init__(self, loader: Loader, redis: Partitions) -> None:
        self.catalog, self._cache, self._redis = loader.catalog, loader.cache, redis
        self.outbox = Outbox()
        self.traces: dict[bytes, bytes] = {}
        """As in `Events`, for students in the outbox."""
        self.waiting: set[str] = set()
        """The courses whose events have been left out, until the caller has noted that."""
        self._trackers: dict[str, VerdictTracker] = {}
        self._tracked_at = 0
        self._cramped_until = 0.0

    def tracker_of(self, course: str) -> VerdictTracker | None:
        """For the course's live model. None while that is damaged, and the course is `waiting`."""
        if self._tracked_at != self.catalog.generation:
            self._tracked_at = self.catalog.generation
            self._drop_old_trackers()
        if course not in self._trackers:
            try:
                pointer, model = self.catalog.served(course)
            except DamagedError:
                self.waiting.add(course)
                return None
            change = self.catalog.models_of(course)[-1]._replace(pointer=pointer)
            shift = self.catalog.numbering.shown(1) - 1
            self._trackers[course] = VerdictTracker(model, change, shift)
        return self._trackers[course]

    def prepare(self, students: Collection[Student], tracker: VerdictTracker | None) -> None:
        """Make each student as they were before this step, with the verdicts that they had."""
        self._bring_under(students, tracker.model if tracker else None)
        if tracker is None:
            return
        unknown = []
        for student in students:
            if student.verdicts is None and student.touched is None:
                if student.count:
                    unknown.append(student)
                else:
                    student.verdicts = b""
        if unknown:
            # What was last published is a function of the entries, so it need not be stored.
            tracker.recall(unknown, self._cache)

    def report_some(self, behind: Container[int], events: Events) -> bool:
        """Add the events of a few students who are due. False if no more are.

        Students of the partitions that are `behind` wait, unless the cache needs their room.
        """
        if self._cache.is_overfull:
            self._cramped_until = monotonic() + _CRAMPED_SECONDS
        due = self.outbox.take(
            STUDENTS_AT_ONCE, () if monotonic() < self._cramped_until else behind
        )
        by_course = defaultdict(list)
        for student in due:
            if self.traces and student.key in self.traces:
                events.traces[student.key] = self.traces.pop(student.key)
            if student.touched is not None:  # or else they have been erased
                by_course[student.course].append(student)
        for course, students in by_course.items():
            tracker = self.tracker_of(course)
            if tracker is None:
                for student in students:
                    student.touched = student.verdicts = None
                continue
            self._bring_under(students, tracker.model)
            for student, event in tracker.report(students, self._cache):
                events.by_partition[student.partition].append((student.key, event, NO_HEADERS))
            self._cache.keep([student for student in students if student.kept is not None])
        return len(due) == STUDENTS_AT_ONCE and bool(self.outbox)

    def forget(self) -> None:
        """Empty the cache and the outbox. The next claim reads again what was not published."""
        self._cache.clear()
        self.outbox.clear()
        self.traces.clear()

    def _drop_old_trackers(self) -> None:
        """Those who wait get complete events, since a sweep may publish them meanwhile."""
        changed = {
            course
            for course, tracker in self._trackers.items()
            if course not in self.catalog
            or tracker.change.position != self.catalog.models_of(course)[-1].position
        }
        for course in changed:
            del self._trackers[course]
        for student in self.outbox if changed else ():
            if student.course in changed:
                student.verdicts = None

    def _bring_under(self, students: Collection[Student], model: Model | None) -> None:
        """Make the students hold all that Redis has, under this model."""
        unready = [s for s in students if not s.is_in_step or s.model is not model]
        self._fetch([student for student in unready if not student.is_in_step], model)
        for student in unready:
            self._cache.put_under(student, model)

    def _fetch(self, students: list[Student], model: Model | None) -> None:
        """Fill these students from Redis. From then on they are kept in step with it."""
        by_partition: dict[int, list[Student]] = defaultdict(list)
        for student in students:
            by_partition[student.partition].append(student)
        refs = {p: [student.key for student in some] for p, some in by_partition.items()}
        for partition, (_, stored) in self._redis.read(refs).items() if refs else ():
            for student, (count, packed) in zip(by_partition[partition], stored, strict=True):
                self._cache.fill(
                    student, unpack_entries(count, packed) if count else [], model, packed
                )
                student.is_in_step = True
