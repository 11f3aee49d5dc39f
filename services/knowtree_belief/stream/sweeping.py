"""After a model changes, publishes the verdicts that it changed, a few students at a time."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from knowtree.engine.student import Student
from knowtree.errors import ConflictError, DamagedError
from knowtree.evidence.entries import Entry, course_ref, unpack_entries
from knowtree.evidence.marking import Marks
from knowtree.network.model import Model
from knowtree.storage.erasures import Erasures
from knowtree.storage.interfaces import Change
from knowtree.storage.kafka.cluster import NO_HEADERS, Outgoing
from knowtree.storage.kafka.progress import Progress
from knowtree.storage.redis.partitions import Member, Partitions
from knowtree_belief.stream.lease import Lease
from knowtree_belief.stream.reporting import Reporter
from knowtree_belief.stream.tracking import VerdictTracker

_MOST_COMPARED = 3


class Sweeper:
    """On the loader's thread.

    While a sweep is owed, the stream's own events are complete. So a student was last published
    under one of the models since the last whole sweep, and is passed over if all those agree.
    """

    def __init__(self, reporter: Reporter, erasures: Erasures, redis: Partitions) -> None:
        self._reporter, self._erasures, self._redis = reporter, erasures, redis
        self._catalog = reporter.catalog
        self._past = lru_cache(_MOST_COMPARED)(self._tracker_at)

    def step(self, lease: Lease) -> tuple[list[Outgoing], Progress]:
        """The next events, and the progress once they are published."""
        progress = lease.progress
        goal, cursor = progress.toward or self._catalog.position, progress.cursor.encode()
        for ref, course, older in self._changed(progress):
            if ref >= cursor[: len(ref)] and (
                members := self._redis.roster(lease.partition, ref, cursor)
            ):
                events = list(self._events(lease, course, older, members))
                return events, replace(progress, toward=goal, cursor=members[-1].ref.decode())
        # An emptied Redis has an empty roster too.
        self._stored(lease, [])
        return [], replace(progress, swept=goal, toward=0, cursor="", owes_priors=False)

    def resend_repaired(self, waiting: set[str]) -> set[str]:
        """Ask for a whole sweep of each of these courses that can be read again.

        They are given by their refs, and those that must still wait are returned.
        """
        left = set()
        for course, *_ in self._catalog.pointers():
            ref = course_ref(course).decode()
            if ref in waiting:
                left.add(ref)
                if self._catalog.is_readable(course):
                    with suppress(ConflictError):
                        self._catalog.resend(course)
                        left.remove(ref)
        return left

    def _changed(self, progress: Progress) -> list[tuple[bytes, str, list[Change]]]:
        """The courses to sweep, each with the earlier models under which it may be published.

        A course lists none if every student is to be published: because that has been asked for,
        or because it was on an earlier release's priors, which cannot be compared with.
        """
        changed: list[tuple[bytes, str, list[Change]]] = []
        for course, *_ in self._catalog.pointers():
            models = self._catalog.models_of(course)
            first = max(sum(change.position <= progress.swept for change in models) - 1, 0)
            was_on_priors = any(not change.pointer.parameter_version for change in models[first:])
            is_asked_for = self._catalog.last_resending(course) > progress.swept
            if is_asked_for or (progress.owes_priors and was_on_priors):
                changed.append((course_ref(course), course, []))
            elif models[first:-1]:
                changed.append((course_ref(course), course, models[first:-1]))
        return sorted(changed)

    def _events(
        self, lease: Lease, course: str, older: list[Change], members: list[Member]
    ) -> Iterator[Outgoing]:
        """The students pass the cache by, so that a sweep pushes no active one out of it."""
        tracker = self._reporter.tracker_of(course)
        if tracker is None:
            return
        histories = {
            Student(Marks(None), course=course, id=id_, key=ref): unpack_entries(*stored)
            for (ref, id_), stored in zip(members, self._stored(lease, members), strict=True)
            if id_ not in self._erasures
        }
        if not histories:
            return
        students, pasts = list(histories), []
        with suppress(DamagedError):
            pasts = list(map(self._past, older)) if len(older) <= _MOST_COMPARED else []
        earlier_verdicts = []
        for past in pasts:
            _put_under(past.model, histories)
            past.recall(students)
            earlier_verdicts.append(tracker.renumbered(students, past))
        _put_under(tracker.model, histories)
        events = list(tracker.report(students))
        unchanged = {
            student
            for student, *were in zip(students, *earlier_verdicts, strict=True)
            if set(were) == {student.verdicts}
        }
        yield from ((s.key, event, NO_HEADERS) for s, event in events if s not in unchanged)

    def _stored(self, lease: Lease, members: list[Member]) -> list[tuple[int, bytes]]:
        refs = [member.ref for member in members]
        state, found = self._redis.read({lease.partition: refs})[lease.partition]
        lease.check(state)
        return found

    def _tracker_at(self, change: Change) -> VerdictTracker:
        course, course_version, _, parameter_version, *_ = change.pointer
        model = self._catalog.model_at(course, course_version, parameter_version)
        return VerdictTracker(model, change)


def _put_under(model: Model, histories: dict[Student, list[Entry]]) -> None:
    marks = Marks(model.course)
    for student, entries in histories.items():
        student.restart(entries, marks)
        student.verdicts = None
