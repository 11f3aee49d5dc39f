"""The store as handlers see it. It serves a partition only when Redis lacks nothing once shown."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain

import polars as pl

from knowtree import limits
from knowtree.backends import entries, grade_rows
from knowtree.backends.entries import Entry
from knowtree.backends.interfaces import History
from knowtree.backends.kafka import progress
from knowtree.backends.kafka.catalog import CatalogTopic
from knowtree.backends.kafka.cluster import Cluster
from knowtree.backends.redis.partitions import Partitions, State, Stored
from knowtree.contracts.events import TRANSCRIPT, Event
from knowtree.errors import CatchingUpError, UnavailableError
from knowtree.evidence.rules import Version

_WATCH_SECONDS = 1


class RedisStore:
    """For any thread but the event loop's."""

    def __init__(self, redis: Partitions, cluster: Cluster, catalog: CatalogTopic) -> None:
        self._redis, self._cluster, self._erasures = redis, cluster, catalog.erasures
        self._all = range(catalog.layout.partitions)
        self._floors = [0 for _ in self._all]
        self._checked = -1
        self._full: set[str] = set()

    async def watch(self) -> None:
        """Behind a proxy, Redis can fail over with no reconnection to give it away."""
        while True:
            with suppress(UnavailableError):
                for partition, each in (await progress.read(self._cluster, self._all)).items():
                    self._raise_floor(partition, each.published)
                self._full = {
                    m.student for m in await asyncio.to_thread(self._redis.full, self._all)
                }
            await asyncio.sleep(_WATCH_SECONDS)

    def history(self, course: str, student: str, since: int, until: int | None) -> History:
        state, stored = self._entries(course, student)
        position = state.applied if until is None else min(until, state.applied)
        chosen = (entry for entry in stored if since < entry.position <= position)
        versions = [entries.to_version(course, student, entry) for entry in chosen]
        return History(versions, position, state.catalog)

    def answers_to(self, course: str, items: Sequence[str]) -> Iterator[list[Version]]:
        wanted = {("answer", item) for item in items}
        # Most entries are passed over on their bytes alone.
        traces = [entries.pack(item) for item in items]
        for student, stored in chain.from_iterable(self._pages(course, None)):
            if any(trace in stored[1] for trace in traces):
                own = entries.unpack_entries(*stored)
                if ids := {entry.id for entry in own if entries.kind_and_node(entry) in wanted}:
                    yield [entries.to_version(course, student, e) for e in own if e.id in ids]

    def groups(self, course: str, start: str, limit: int) -> list[tuple[str, int]]:
        with self._whole():
            sizes = self._redis.groups(self._all, entries.course_ref(course), start, limit)
        return sorted(sizes.items())[:limit]

    def members(self, course: str, group: str | None, limit: int) -> list[str]:
        with self._whole():
            found = self._redis.members(self._all, entries.course_ref(course), group, limit)
        return [student for student in found if student not in self._erasures][:limit]

    def latest(self, course: str, students: Sequence[str]) -> list[int]:
        found = self._of_each(self._redis.latest, course, students)
        return [entries.unpack_entries(1, last)[0].position if last else 0 for last in found]

    def entries(self, course: str, students: Sequence[str]) -> list[list[Entry]]:
        found = self._of_each(self._redis.read, course, students)
        return [entries.unpack_entries(*stored) if stored else [] for stored in found]

    def grades(self, students: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        for page in self._pages(TRANSCRIPT, students):
            yield grade_rows.of_entries((s, entries.unpack_entries(*stored)) for s, stored in page)

    def last_graded(self) -> tuple[int, ...]:
        return self._erasures.position, *(state.graded for state in self._states())

    def has_erased(self, student: str) -> bool:
        position = self._erasures.markers.get(self._erasures.marker(student))
        try:
            states = self._redis.states(self._all).values()
        except UnavailableError:
            return False
        return position is not None and all(state.erased >= position for state in states)

    def limiter(self) -> Callable[[Event], bool] | None:
        """For one batch: whether an event is one too many, by what belief has applied so far."""
        ids_of = cache(self._ids)

        def is_too_many(event: Event) -> bool:
            if event.student not in self._full:
                return False
            ids = ids_of(event.scope, event.student)[event.kind]
            if len(ids) < limits.STUDENT_ANSWERS:
                ids.add(event.id)
            return event.id not in ids

        return is_too_many if self._full else None

    def _pages(
        self, scope: str, students: Sequence[str] | None
    ) -> Iterator[list[tuple[str, Stored]]]:
        if students is not None:
            found = self._of_each(self._redis.read, scope, students)
            yield [(s, stored) for s, stored in zip(students, found, strict=True) if stored]
            return
        with self._whole():
            for partition in self._all:
                for members in self._redis.pages(partition, entries.course_ref(scope)):
                    state, own = self._redis.read({partition: [m.ref for m in members]})[partition]
                    self._check(partition, state)
                    pairs = zip((member.student for member in members), own, strict=True)
                    yield [pair for pair in pairs if pair[0] not in self._erasures]

    def _of_each[Found](
        self,
        read: Callable[[Mapping[int, Sequence[bytes]]], dict[int, tuple[State, list[Found]]]],
        scope: str,
        students: Sequence[str],
    ) -> list[Found | None]:
        """None for an erased student."""
        refs: dict[int, dict[str, bytes]] = defaultdict(dict)
        for student in students:
            if (marker := self._erasures.marker(student)) not in self._erasures.markers:
                partition = entries.partition_of(scope, student, len(self._all))
                refs[partition][student] = entries.ref_of(scope, marker)
        found: dict[str, Found] = {}
        for partition, (state, own) in read(
            {p: [*own.values()] for p, own in refs.items()}
        ).items():
            self._check(partition, state)
            found.update(zip(refs[partition], own, strict=True))
        return list(map(found.get, students))

    @contextmanager
    def _whole(self) -> Iterator[None]:
        """An emptied Redis has empty lists of students too, so it is checked before and after."""
        self._states()
        yield
        self._states()

    def _states(self) -> list[State]:
        states = self._redis.states(self._all)
        for partition, state in states.items():
            self._check(partition, state)
        return list(states.values())

    def _ids(self, course: str, student: str) -> dict[str, set[str]]:
        ids = defaultdict(set)
        for entry in self._entries(course, student)[1]:
            ids[entries.kind_and_node(entry)[0]].add(entry.id)
        return ids

    def _entries(self, course: str, student: str) -> tuple[State, list[Entry]]:
        partition = entries.partition_of(course, student, len(self._all))
        ref = entries.ref_of(course, self._erasures.marker(student))
        state, [stored] = self._redis.read({partition: [ref]})[partition]
        self._check(partition, state)
        return state, [] if student in self._erasures else entries.unpack_entries(*stored)

    def _check(self, partition: int, state: State) -> None:
        if self._checked != (connections := self._redis.connection.made):
            self._cluster.wait(self._read_floors())
            self._checked = connections
        if not state.serves(self._floors[partition]):
            raise CatchingUpError("catching up with the log; ask again shortly")
        if state.erased > self._erasures.position:
            raise CatchingUpError("catching up with the catalog; ask again shortly")
        self._raise_floor(partition, state.applied)

    async def _read_floors(self) -> None:
        known = await progress.read(self._cluster, self._all)
        for partition, end in (await self._cluster.ends("evidence", self._all)).items():
            self._raise_floor(partition, known[partition].floor(end))

    def _raise_floor(self, partition: int, position: int) -> None:
        self._floors[partition] = max(self._floors[partition], position)
