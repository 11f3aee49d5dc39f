"""The store as handlers see it. It serves a partition only when Redis lacks nothing once shown."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import batched

from knowtree import limits
from knowtree.errors import CatchingUpError, UnavailableError
from knowtree.evidence.entries import (
    Entry,
    Logged,
    course_ref,
    name_of,
    unpack_entries,
    unpack_outcome,
)
from knowtree.storage.interfaces import Known, Page, Tail
from knowtree.storage.kafka import framing, progress
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.redis.partitions import Member, Partitions, State

_WATCH_SECONDS = 1
_STUDENTS_A_READ = 100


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
                await asyncio.to_thread(self._redis.connection.leave_if_demoted)
            with suppress(UnavailableError):
                for partition, each in (await progress.read(self._cluster, self._all)).items():
                    self._raise_floor(partition, each.published)
                full = await asyncio.to_thread(self._redis.full, self._all)
                self._full = {member.student for member in full}
                if self._checked != self._redis.connection.changes:
                    await self._read_floors()
            await asyncio.sleep(_WATCH_SECONDS)

    def tails(self, scope: str, known: Sequence[Known]) -> list[Tail]:
        """In one round trip, unless Redis has been refilled since an entry was known."""
        # Each list is read from the last known entry, to see that it is still in that place.
        found = self._read(scope, [(each.student, max(each.entries - 1, 0)) for each in known])
        tails = []
        for each, (state, entries) in zip(known, found, strict=True):
            is_in_place = bool(each.entries and entries) and entries[0].position == each.position
            if is_in_place:
                del entries[0]
            elif each.entries > 1:
                [(state, entries)] = self._read(scope, [(each.student, 0)])
            tails.append(Tail(entries, not is_in_place, state.applied, state.catalog))
        return tails

    def reached(self, scope: str, student: str) -> int:
        partition = framing.partition_of(scope, student, len(self._all))
        state = self._redis.states([partition])[partition]
        self._check(partition, state)
        return state.applied

    def pages(self, scope: str) -> Iterator[Page]:
        with self._whole():
            for partition in self._all:
                for members in self._redis.pages(partition, course_ref(scope)):
                    yield from self._pages_of(partition, members)

    def groups(self, course: str, start: str, limit: int) -> list[tuple[str, int]]:
        with self._whole():
            sizes = self._redis.groups(self._all, course_ref(course), start, limit)
        return sorted(sizes.items())[:limit]

    def members(self, course: str, group: str | None, limit: int) -> list[str]:
        with self._whole():
            found = self._redis.members(self._all, course_ref(course), group, limit)
        return [student for student in found if student not in self._erasures][:limit]

    def last_graded(self) -> tuple[int, ...]:
        return self._erasures.position, *(state.graded for state in self._states())

    def has_erased(self, marker: bytes) -> bool:
        position = self._erasures.markers.get(marker)
        try:
            states = self._redis.states(self._all).values()
        except UnavailableError:
            return False
        return position is not None and all(state.erased >= position for state in states)

    def limiter(self) -> Callable[[Logged], bool] | None:
        """For one batch: whether an event is one too many, by what belief has applied so far."""
        ids_of = cache(self._ids)

        def is_too_many(event: Logged) -> bool:
            if event.student not in self._full:
                return False
            kind, id_ = name_of(event.entry, unpack_outcome(event.entry.outcome))
            ids = ids_of(event.scope, event.student)[kind]
            if len(ids) < limits.STUDENT_ANSWERS:
                ids.add(id_)
            return id_ not in ids

        return is_too_many if self._full else None

    def _pages_of(self, partition: int, members: list[Member]) -> Iterator[Page]:
        for some in batched(members, _STUDENTS_A_READ, strict=False):
            state, stored = self._redis.read({partition: [each.ref for each in some]})[partition]
            self._check(partition, state)
            yield [
                (member.student, unpack_entries(*packed))
                for member, packed in zip(some, stored, strict=True)
                if member.student not in self._erasures
            ]

    def _read(self, scope: str, starts: list[tuple[str, int]]) -> list[tuple[State, list[Entry]]]:
        """Each student's entries from an index on, with their partition's state at that instant."""
        refs: dict[int, list[bytes]] = defaultdict(list)
        skipped: dict[int, list[int]] = defaultdict(list)
        places = []
        for student, start in starts:
            marker = self._erasures.marker(student)
            partition = framing.partition_of(scope, student, len(self._all))
            places.append((partition, len(refs[partition]), marker))
            refs[partition].append(framing.ref_of(scope, marker))
            skipped[partition].append(start)
        read = self._redis.read(refs, skipped)
        for partition, (state, _) in read.items():
            self._check(partition, state)
        found = []
        for partition, index, marker in places:
            state, stored = read[partition]
            is_erased = marker in self._erasures.markers
            found.append((state, [] if is_erased else unpack_entries(*stored[index])))
        return found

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

    def _ids(self, scope: str, student: str) -> dict[str, set[str]]:
        ids = defaultdict(set)
        [(_, entries)] = self._read(scope, [(student, 0)])
        for entry in entries:
            kind, id_ = name_of(entry, unpack_outcome(entry.outcome))
            ids[kind].add(id_)
        return ids

    def _check(self, partition: int, state: State) -> None:
        if self._checked != self._redis.connection.changes:
            self._cluster.wait(self._read_floors())
        if not state.serves(self._floors[partition]):
            raise CatchingUpError("catching up with the log; ask again shortly")
        if state.erased > self._erasures.position:
            raise CatchingUpError("catching up with the catalog; ask again shortly")
        self._raise_floor(partition, state.applied)

    async def _read_floors(self) -> None:
        """Ask Kafka how far a Redis must have come, since this may not be the one last seen."""
        changes = self._redis.connection.changes
        known = await progress.read(self._cluster, self._all)
        for partition, end in (await self._cluster.ends("evidence", self._all)).items():
            self._raise_floor(partition, known[partition].floor(end))
        self._checked = changes

    def _raise_floor(self, partition: int, position: int) -> None:
        self._floors[partition] = max(self._floors[partition], position)
