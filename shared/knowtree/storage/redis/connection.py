"""The connection to one Redis, or to a cluster. Methods block, and raise UnavailableError."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry
from redis.utils import str_if_bytes

from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.storage.settings import Settings


class Connection:
    def __init__(self, settings: Settings) -> None:
        self.changes = 0
        """How many times a new socket has led to another Redis, which may have lost writes."""
        self._servers: dict[str, tuple[object, ...]] = {}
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
        """A restart changes a server's run id, and a failover its replication id (Redis, INFO)."""
        connection.on_connect()
        identity = []
        for section, field in (("server", "run_id"), ("replication", "master_replid")):
            connection.send_command("INFO", section)
            found = re.search(rf"^{field}:(\w+)", str_if_bytes(connection.read_response()), re.M)
            identity.append(found[1] if found else object())
        address = repr(connection.repr_pieces()[:2])
        if self._servers.get(address) != tuple(identity):
            self._servers[address] = tuple(identity)
            self.changes += 1

    def close(self) -> None:
        self._redis.close()

    def check(self) -> None:
        """Keys have no expiry, so only an `allkeys` policy could evict one."""
        with _guarded():
            clustered = isinstance(self._redis, redis.RedisCluster)
            nodes = self._redis.get_primaries() if clustered else []
            clients = [node.redis_connection for node in nodes] or [self._redis]
            for info in [client.info() for client in clients]:
                policy = info.get("maxmemory_policy", "")
                if policy.startswith("allkeys"):
                    raise KnowtreeError(
                        f"Redis has maxmemory-policy {policy}, which would drop students' "
                        "evidence; set it to noeviction"
                    )
                if info.get("cluster_enabled") and not clustered:
                    raise KnowtreeError("Redis is a cluster; set KNOWTREE_REDIS_CLUSTER=true")

    def run(self, commands: Iterable[Sequence[object]]) -> list[Any]:
        """In one round trip to each node."""
        with _guarded(), self._redis.pipeline(transaction=False) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = pipeline.execute()
            return replies


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, RedisClusterException) as error:
        # A pipeline's error starts by quoting its command, which holds evidence.
        cause = str(error).rpartition("caused error: ")[2]
        raise UnavailableError(f"Redis failed: {cause}") from None
