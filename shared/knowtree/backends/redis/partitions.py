"""Each evidence partition's keys in Redis. Methods block, and raise UnavailableError.

    PREFIX:{LOG.N}:state    a hash: see State
    PREFIX:{LOG.N}:REF      a list of one student's entries, in the log's order
    PREFIX:{LOG.N}:roster   a sorted set of each REF followed by its student's id
    PREFIX:{LOG.N}:full     a set of the same, for students with as many entries as the limit

PREFIX ends in the format version. A release with another one refills Redis from the log.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from knowtree.backends.redis import scripts
from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.settings import Settings

VERSION = 1
_REF = 48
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

    def serves(self, shown: int) -> bool:
        """Whether Redis holds all that any reply has shown, and at least this position."""
        return self.floor is not None and self.applied >= max(self.floor, shown)


class Member(NamedTuple):
    ref: bytes
    student: str


@dataclass
class Write:
    """What moves one partition from the position `start` to `end`."""

    owner: str
    start: int
    end: int
    refs: list[bytes] = field(default_factory=list)
    entries: list[bytes] = field(default_factory=list)
    joined: list[Member] = field(default_factory=list)
    full: list[Member] = field(default_factory=list)
    duplicates: int = 0
    conflicts: int = 0


class Partitions:
    def __init__(self, settings: Settings, log_id: str) -> None:
        self._prefix = f"{settings.prefix}:{VERSION}:{{{log_id}.%d}}:".encode()
        self.connections = 0
        """How many have been made. Each may be to a Redis that has lost writes."""
        options: dict[str, Any] = {"ssl_ca_certs": settings.redis_ca} if settings.redis_ca else {}
        client = redis.RedisCluster if settings.redis_cluster else redis.Redis
        try:
            with _guarded():
                self._redis: Any = client.from_url(
                    settings.redis.get_secret_value(),
                    socket_timeout=5,
                    retry=Retry(NoBackoff(), 1 if settings.redis_cluster else 0),
                    redis_connect_func=self._connected,
                    **options,
                )
        except ValueError:
            raise KnowtreeError("KNOWTREE_REDIS must be a redis:// or rediss:// address") from None

    def _connected(self, connection: Any) -> None:
        self.connections += 1
        connection.on_connect()

    def close(self) -> None:
        self._redis.close()

    def check(self) -> None:
        """Keys have no expiry, so only an `allkeys` policy could evict one."""
        with _guarded():
            clustered = isinstance(self._redis, redis.RedisCluster)
            nodes = self._redis.get_primaries() if clustered else []
            clients = [node.redis_connection for node in nodes] or [self._redis]
            for info in [client.info() for client in clients]:
                if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
                    raise KnowtreeError(
                        f"Redis has maxmemory-policy {policy}, which would drop students' "
                        "evidence; set it to noeviction"
                    )
                if info.get("cluster_enabled") and not clustered:
                    raise KnowtreeError("Redis is a cluster; set KNOWTREE_REDIS_CLUSTER=true")

    def read(self, refs: Mapping[int, Sequence[bytes]]) -> dict[int, tuple[State, list[Stored]]]:
        """A partition's state and its students are read at one instant."""
        calls = [(scripts.READ, self._keys(p, b"state", *own), ()) for p, own in refs.items()]
        return {
            partition: (_state(state), list(zip(rest[::2], rest[1::2], strict=True)))
            for partition, (state, *rest) in zip(refs, self._run(calls), strict=True)
        }

    def states(self, partitions: Sequence[int] | range) -> dict[int, State]:
        return {p: state for p, (state, _) in self.read(dict.fromkeys(partitions, ())).items()}

    def claim(self, partitions: Sequence[int], owner: str) -> dict[int, State]:
        with _guarded():
            for partition in partitions:
                self._redis.hset(*self._keys(partition, b"state"), "owner", owner)
        return self.states(partitions)

    def set(self, partition: int, owner: str, name: str, value: int) -> None:
        _kept(self._run([(scripts.SET, self._keys(partition, b"state"), (owner, name, value))]))

    def apply(self, writes: Mapping[int, Write], catalog: int) -> None:
        """Each partition's entries and position are written together, or not at all."""
        calls = []
        for partition, w in writes.items():
            numbers = map(str, (w.start, w.end, catalog, w.duplicates, w.conflicts))
            members = [list(map(_joined, each)) for each in (w.joined, w.full)]
            plan = msgspec.msgpack.encode([w.owner, *numbers, list(map(len, w.entries)), *members])
            keys = self._keys(partition, b"state", b"roster", b"full", *w.refs)
            calls.append((scripts.APPLY, keys, [plan, b"".join(w.entries)]))
        _kept(self._run(calls))

    def roster(self, partition: int, course: bytes = b"", after: bytes = b"") -> list[Member]:
        """The next few students by ref, of one course or of all. No UTF-8 has the byte 0xff."""
        low = b"(%b\xff" % after if after > course else b"[" + course
        with _guarded():
            key = self._keys(partition, b"roster")[0]
            members = self._redis.zrangebylex(key, low, b"(%b\xff" % course, 0, _PAGE)
        return list(map(_member, members))

    def pages(self, partition: int, course: bytes = b"") -> Iterator[list[Member]]:
        after = b""
        while members := self.roster(partition, course, after):
            yield members
            after = members[-1].ref

    def full(self, partitions: range) -> list[Member]:
        with _guarded(), self._redis.pipeline(transaction=False) as pipeline:
            for partition in partitions:
                pipeline.smembers(*self._keys(partition, b"full"))
            return [_member(member) for members in pipeline.execute() for member in members]

    def forget(self, partition: int, members: Sequence[Member]) -> None:
        keys = self._keys(partition, b"roster", b"full", *(member.ref for member in members))
        self._run([(scripts.FORGET, keys, list(map(_joined, members)))])

    def _keys(self, partition: int, *names: bytes) -> list[bytes]:
        return list(map((self._prefix % partition).__add__, names))

    def _run(self, calls: Sequence[tuple[str, list[bytes], Sequence[object]]]) -> list[Any]:
        with _guarded(), self._redis.pipeline(transaction=False) as pipeline:
            for script, keys, arguments in calls:
                pipeline.execute_command("EVAL", script, len(keys), *keys, *arguments)
            replies: list[Any] = pipeline.execute()
            return replies


def lost() -> UnavailableError:
    return UnavailableError("Redis has lost writes, or another worker has taken a partition")


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, RedisClusterException) as error:
        # A pipeline's error starts by quoting its command, which holds evidence.
        cause = str(error).rpartition("caused error: ")[2]
        raise UnavailableError(f"Redis failed: {cause}") from None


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
