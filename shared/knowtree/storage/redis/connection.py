"""The connection to one Redis, or to a cluster. Methods block, and raise UnavailableError."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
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
        self._is_cluster, self._url = settings.redis_cluster, settings.redis.get_secret_value()
        self._options: dict[str, Any] = {
            "socket_timeout": 5,
            "retry": Retry(NoBackoff(), 1 if self._is_cluster else 0),
            "redis_connect_func": self._connected,
        }
        if settings.redis_ca:
            self._options["ssl_ca_certs"] = settings.redis_ca
        self._made: Any = None
        self._making = threading.Lock()
        try:
            parse_url(self._url)  # type: ignore[no-untyped-call]
        except ValueError:
            raise KnowtreeError("KNOWTREE_REDIS must be a redis:// or rediss:// address") from None

    @property
    def _redis(self) -> Any:
        """The client. It is made at its first use, since a cluster's connects as it is made."""
        with self._making:
            if self._made is None and self._is_cluster:
                # The nodes' own addresses may all change, so the given name is kept.
                self._made = redis.RedisCluster.from_url(
                    self._url, dynamic_startup_nodes=False, **self._options
                )
            elif self._made is None:
                self._made = redis.Redis.from_url(self._url, **self._options)
            return self._made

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
        if self._made is not None:
            self._made.close()

    def leave_if_demoted(self) -> None:
        """Close the sockets to a primary that has become a replica, so the address is looked up.

        Redis keeps them open, and so does redis-py. A cluster redirects its clients itself.
        """
        with self._guarded():
            if not self._is_cluster and self._redis.info("replication").get("role") == "slave":
                self._close_idle_sockets()

    def check(self) -> None:
        """Keys have no expiry, so only an `allkeys` policy could evict one."""
        with self._guarded():
            nodes = self._redis.get_primaries() if self._is_cluster else []
            clients = [node.redis_connection for node in nodes] or [self._redis]
            for info in [client.info() for client in clients]:
                policy = info.get("maxmemory_policy", "")
                if policy.startswith("allkeys"):
                    raise KnowtreeError(
                        f"Redis has maxmemory-policy {policy}, which would drop students' "
                        "evidence; set it to noeviction"
                    )
                if info.get("cluster_enabled") and not self._is_cluster:
                    raise KnowtreeError("Redis is a cluster; set KNOWTREE_REDIS_CLUSTER=true")

    def run(self, commands: Iterable[Sequence[object]]) -> list[Any]:
        """In one round trip to each node."""
        with self._guarded(), self._redis.pipeline(transaction=False) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = pipeline.execute()
            return replies

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, RedisClusterException) as error:
            if isinstance(error, redis.ReadOnlyError):
                self._close_idle_sockets()
            # A pipeline's error starts by quoting its command, which holds evidence.
            cause = str(error).rpartition("caused error: ")[2]
            raise UnavailableError(f"Redis failed: {cause}") from None

    def _close_idle_sockets(self) -> None:
        if not self._is_cluster:
            self._redis.connection_pool.disconnect(inuse_connections=False)
