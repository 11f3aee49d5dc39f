"""Each evidence partition's keys in Redis. Methods block, and raise UnavailableError.

    PREFIX:{LOG.N}:state    a hash: see State
    PREFIX:{LOG.N}:REF      a list of one student's entries, in the log's order
    PREFIX:{LOG.N}:roster   a sorted set of each REF followed by its student's id
    PREFIX:{LOG.N}:full     a set of the same, for students with as many entries as the limit
    PREFIX:{LOG.N}:groups   a sorted set of the course's ref, a group in hex, a slash and a student
    PREFIX:{LOG.N}:address  where the worker that last claimed it takes gRPC calls
    PREFIX:{LOG.0}:index    a hash of the `statements` topic's pairs, and how far it is `applied`

PREFIX ends in the format version. A release with another one refills Redis from the log.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from knowtree.errors import UnavailableError
from knowtree.storage.erasures import Erasures
from knowtree.storage.redis import scripts
from knowtree.storage.redis.connection import Connection
from knowtree.storage.settings import Settings

VERSION = 1
_REF, _COURSE_REF = 48, 16
_PAGE = 500
Stored = tuple[int, bytes]
"""How many entries a student has, and all of them joined."""


class State(NamedTuple):
    owner: str = ""
    """Changes with each claim, which fences the worker before."""
    applied: int = 0
    floor: int | None = None
    """Nothing is served before `applied` is here. None: no worker has checked this Redis."""
    catalog: int = 0
    erased: int = 0
    """The markers up to this catalog position are carried out, here and in the log."""
    duplicates: int = 0
    conflicts: int = 0
    graded: int = 0
    """Where the last step with a grade in it ended."""

    def serves(self, shown: int) -> bool:
        """Whether Redis holds all that any reply has shown, and at least this position."""
        return self.floor is not None and self.applied >= max(self.floor, shown)


class Member(NamedTuple):
    ref: bytes
    student: str

    def is_among(self, erasures: Erasures) -> bool:
        return self.student in erasures or erasures.has_course(self.ref[:_COURSE_REF])


@dataclass
class Write:
    """What moves one partition from the position `start` to `end`."""

    owner: str
    start: int
    end: int
    refs: list[bytes] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    """How many of the `entries`, in turn, go to each of the `refs`."""
    entries: list[bytes] = field(default_factory=list)
    joined: list[Member] = field(default_factory=list)
    full: set[Member] = field(default_factory=set)
    duplicates: int = 0
    conflicts: int = 0
    has_grades: bool = False
    seats: dict[str, bool] = field(default_factory=dict)
    """Whether each `seat` that an enrolment names is now taken."""


class Partitions:
    def __init__(self, settings: Settings, log_id: str) -> None:
        self._prefix = f"{settings.prefix}:{VERSION}:{{{log_id}.%d}}:".encode()
        self.connection = Connection(settings)

    def read(
        self, refs: Mapping[int, Sequence[bytes]], skipped: Mapping[int, Sequence[int]] = {}
    ) -> dict[int, tuple[State, list[Stored]]]:
        """A partition's state and its students are read at one instant.

        `skipped` may say, for each ref, how many of the first entries to leave out.
        """
        calls = [
            (scripts.READ, self._keys(partition, b"state", *students), skipped.get(partition, ()))
            for partition, students in refs.items()
        ]
        return {
            partition: (_state(state), list(zip(rest[::2], rest[1::2], strict=True)))
            for partition, (state, *rest) in zip(refs, self._run(calls), strict=True)
        }

    def states(self, partitions: Sequence[int] | range) -> dict[int, State]:
        return {p: state for p, (state, _) in self.read(dict.fromkeys(partitions, ())).items()}

    def claim(self, partitions: Sequence[int], owner: str) -> dict[int, State]:
        self.connection.run(("HSET", *self._keys(p, b"state"), "owner", owner) for p in partitions)
        return self.states(partitions)

    def set(self, partition: int, owner: str, name: str, value: int) -> None:
        _kept(self._run([(scripts.SET, self._keys(partition, b"state"), (owner, name, value))]))

    def advertise(self, partition: int, owner: str, address: bytes) -> None:
        keys = self._keys(partition, b"state", b"address")
        _kept(self._run([(scripts.ADVERTISE, keys, (owner, address))]))

    def addresses(self, partitions: range) -> list[bytes | None]:
        return self.connection.run(("GET", *self._keys(p, b"address")) for p in partitions)

    def apply(self, writes: Mapping[int, Write], catalog: int) -> None:
        """Each partition's entries and position are written together, or not at all."""
        calls = []
        for partition, w in writes.items():
            numbers = map(str, (w.start, w.end, catalog, w.duplicates, w.conflicts))
            members = [list(map(_joined, each)) for each in (w.joined, w.full)]
            plan = msgspec.msgpack.encode(
                [
                    w.owner,
                    *numbers,
                    w.counts,
                    list(map(len, w.entries)),
                    *members,
                    w.has_grades,
                    [name for name, is_taken in w.seats.items() if not is_taken],
                    [name for name, is_taken in w.seats.items() if is_taken],
                ]
            )
            keys = self._keys(partition, b"state", b"roster", b"full", b"groups", *w.refs)
            calls.append((scripts.APPLY, keys, [plan, b"".join(w.entries)]))
        _kept(self._run(calls))

    def roster(self, partition: int, course: bytes = b"", after: bytes = b"") -> list[Member]:
        """The next few students by ref, of one course or of all. No UTF-8 has the byte 0xff."""
        low = b"(%b\xff" % after if after > course else b"[" + course
        span = (*self._keys(partition, b"roster"), low, b"(%b\xff" % course)
        [members] = self.connection.run([("ZRANGEBYLEX", *span, "LIMIT", 0, _PAGE)])
        return list(map(_member, members))

    def pages(self, partition: int, course: bytes = b"") -> Iterator[list[Member]]:
        after = b""
        while members := self.roster(partition, course, after):
            yield members
            after = members[-1].ref

    def groups(self, partitions: range, course: bytes, start: str, limit: int) -> Counter[str]:
        """The first `limit` of them have their whole sizes."""
        span = (b"[" + course + start.encode().hex().encode(), b"(%b\xff" % course, limit)
        sizes = Counter[str]()
        for found in self._run(
            [(scripts.GROUPS, self._keys(p, b"groups"), span) for p in partitions]
        ):
            sizes.update(
                {bytes.fromhex(name[len(course) :].decode()).decode(): n for name, n in found}
            )
        return sizes

    def members(self, partitions: range, course: bytes, group: str | None, limit: int) -> list[str]:
        """Up to `limit` of each partition's."""
        key, start = (b"groups", seat(course, group, "").encode()) if group else (b"roster", course)
        span = (b"[" + start, b"(%b\xff" % start, "LIMIT", 0, limit)
        found = self.connection.run(("ZRANGEBYLEX", *self._keys(p, key), *span) for p in partitions)
        return [
            member[len(start) if group else _REF :].decode()
            for of_partition in found
            for member in of_partition
        ]

    def unseat(self, partition: int, erasures: Erasures) -> None:
        """Take erased students out of every group, and empty a deleted course's."""
        [key], low = self._keys(partition, b"groups"), b"-"
        while seats := self.connection.run([("ZRANGEBYLEX", key, low, "+", "LIMIT", 0, _PAGE)])[0]:
            gone = [
                name
                for name in seats
                if name.partition(b"/")[2].decode() in erasures
                or erasures.has_course(name[:_COURSE_REF])
            ]
            if gone:
                self.connection.run([("ZREM", key, *gone)])
            low = b"(" + seats[-1]

    def full(self, partitions: range) -> list[Member]:
        found = self.connection.run(("SMEMBERS", *self._keys(p, b"full")) for p in partitions)
        return [_member(member) for members in found for member in members]

    def forget(self, partition: int, members: Sequence[Member]) -> None:
        keys = self._keys(partition, b"roster", b"full", *(member.ref for member in members))
        self._run([(scripts.FORGET, keys, list(map(_joined, members)))])

    def index(
        self, start: int, end: int, pairs: Sequence[tuple[bytes, bytes]], asked: Sequence[bytes]
    ) -> tuple[int, list[bytes | None]]:
        """The pairs are kept only if no offset before `start` is missing."""
        given = [start, end, len(pairs), *chain.from_iterable(pairs), *asked]
        [(reached, *values)] = self._run([(scripts.INDEX, self._keys(0, b"index"), given)])
        return reached, [value or None for value in values]

    def _keys(self, partition: int, *names: bytes) -> list[bytes]:
        return list(map((self._prefix % partition).__add__, names))

    def _run(self, calls: Sequence[tuple[str, list[bytes], Sequence[object]]]) -> list[Any]:
        return self.connection.run(
            ("EVAL", lua, len(keys), *keys, *rest) for lua, keys, rest in calls
        )


def seat(course: bytes, group: str, student: str) -> str:
    return f"{course.decode()}{group.encode().hex()}/{student}"


def lost() -> UnavailableError:
    return UnavailableError("Redis has lost writes, or another worker has taken a partition")


def _kept(replies: list[int]) -> None:
    if not all(replies):
        raise lost()


def _state(flat: list[bytes]) -> State:
    fields = dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
    return State(fields.pop("owner", b"").decode(), **{n: int(v) for n, v in fields.items()})


def _joined(member: Member) -> str:
    return member.ref.decode() + member.student


def _member(joined: bytes) -> Member:
    return Member(joined[:_REF], joined[_REF:].decode())
