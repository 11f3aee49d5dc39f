"""After a model changes, publishes the verdicts that it changed, a few students at a time."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from knowtree.backends import entries
from knowtree.backends.erasures import Erasures
from knowtree.backends.interfaces import Change
from knowtree.backends.kafka.cluster import Outgoing
from knowtree.backends.kafka.progress import Progress
from knowtree.backends.redis.partitions import Member, Partitions
from knowtree.errors import DamagedError
from knowtree_belief.stream.active import Active
from knowtree_belief.stream.applying import Applier
from knowtree_belief.stream.judging import Judge
from knowtree_belief.stream.lease import Lease

_MOST_COMPARED = 3


class Sweeper:
    """On the applier's thread.

    While a sweep is owed, the stream's own events are complete. So a student was last published
    under one of the models since the last whole sweep, and is passed over if all those agree.
    """

    def __init__(self, applier: Applier, erasures: Erasures, redis: Partitions) -> None:
        self._applier, self._erasures, self._redis = applier, erasures, redis
        self._catalog = applier.catalog
        self._past = lru_cache(_MOST_COMPARED)(self._judge_at)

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

    def _changed(self, progress: Progress) -> list[tuple[bytes, str, list[Change]]]:
        """The courses to sweep, each with the earlier models under which it may be published.

        An earlier release's priors cannot be compared with, so a course on them lists none.
        """
        changed: list[tuple[bytes, str, list[Change]]] = []
        for course, *_ in self._catalog.pointers():
            models = self._catalog.models_of(course)
            first = max(sum(change.position <= progress.swept for change in models) - 1, 0)
            was_on_priors = any(not change.pointer.parameter_version for change in models[first:])
            if progress.owes_priors and was_on_priors:
                changed.append((entries.course_ref(course), course, []))
            elif older := models[first:-1]:
                changed.append((entries.course_ref(course), course, older))
        return sorted(changed)

    def _events(
        self, lease: Lease, course: str, older: list[Change], members: list[Member]
    ) -> Iterator[Outgoing]:
        judge, histories = self._applier.judge_of(course), {}
        for (ref, student), stored in zip(members, self._stored(lease, members), strict=True):
            if student not in self._erasures:
                histories[Active(course, student, b"", ref)] = entries.unpack_entries(*stored)
        if not histories:
            return
        students = list(histories)
        pasts = []
        with suppress(DamagedError):
            pasts = list(map(self._past, older)) if len(older) <= _MOST_COMPARED else []
        were = []
        for each in [*pasts, judge]:
            for active, own in histories.items():
                active.fill(own, each.marks)
            if each is not judge:
                were.append(judge.renumbered(each.judge(students)[0], each))
        events = list(judge.report(students, [True] * len(students), [[]] * len(students)))
        same = {s for n, s in enumerate(students) if were and all(w[n] == s.verdicts for w in were)}
        yield from ((active.ref, event, []) for active, event in events if active not in same)

    def _stored(self, lease: Lease, members: list[Member]) -> list[tuple[int, bytes]]:
        refs = [member.ref for member in members]
        state, found = self._redis.read({lease.partition: refs})[lease.partition]
        lease.check(state)
        return found

    def _judge_at(self, change: Change) -> Judge:
        course, course_version, _, parameter_version, *_ = change.pointer
        return Judge(self._catalog.model_at(course, course_version, parameter_version), change)
