"""Opens Kafka, Redis and the artifact store, for a distributed service or an operator's command."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, closing
from time import monotonic
from typing import Any, NamedTuple

from aiokafka.errors import KafkaError

from knowtree.backends.artifacts import Artifacts
from knowtree.backends.kafka.catalog import CatalogTopic
from knowtree.backends.kafka.cluster import Cluster
from knowtree.backends.kafka.log import KafkaLog
from knowtree.backends.redis.partitions import Partitions
from knowtree.backends.redis.store import RedisStore
from knowtree.catalog import Catalog
from knowtree.registry import Registry
from knowtree.settings import Settings
from knowtree.transport.worker import first_refusal

_QUIET_SECONDS = 10


class Backends(NamedTuple):
    cluster: Cluster
    topic: CatalogTopic
    log: KafkaLog
    redis: Partitions
    store: RedisStore
    tasks: asyncio.TaskGroup
    """A task that fails ends the process."""
    watchers: list[asyncio.Task[None]]

    def catalog(self) -> Catalog:
        """Each thread needs its own."""
        return self.registry().catalog

    def registry(self) -> Registry:
        """With a catalog of its own."""
        return Registry(self.log, Artifacts(self.cluster.settings.artifact_store()))

    def watch(self, following: Coroutine[Any, Any, None]) -> None:
        """Run this until the backends are closed."""
        self.watchers.append(self.tasks.create_task(following))


@asynccontextmanager
async def opened(settings: Settings, *, with_redis: bool = True) -> AsyncIterator[Backends]:
    async with Cluster(settings) as cluster:
        topic = CatalogTopic(cluster)
        await topic.open()
        redis = Partitions(settings, topic.layout.id)
        with closing(redis.connection):
            store = RedisStore(redis, cluster, topic)
            log = KafkaLog(cluster, topic, store.limiter)
            async with first_refusal() as tasks:
                backends = Backends(cluster, topic, log, redis, store, tasks, [])
                backends.watch(topic.follow())
                if with_redis:
                    backends.watch(store.watch())
                yield backends
                for watcher in backends.watchers:
                    watcher.cancel()


class _Unrepeated(logging.Filter):
    """An outage brings the same line many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        now = monotonic()
        self._said = {line: at for line, at in self._said.items() if now - at < _QUIET_SECONDS}
        # asyncio reports the failure of a Kafka request that was given up on during an outage.
        abandoned = record.exc_info and isinstance(record.exc_info[1], KafkaError)
        if abandoned or record.name.startswith("aiokafka"):
            record.exc_info = None
        line = record.msg if record.name.startswith("aiokafka") else record.getMessage()
        return self._said.setdefault(line, now) is now


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_Unrepeated())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[handler]
    )
    logging.getLogger("aiokafka").setLevel(logging.ERROR)
    for service in ("knowtree_belief", "knowtree_ingest"):
        logging.getLogger(service).setLevel(logging.INFO)
