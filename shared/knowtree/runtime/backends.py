"""Opens Kafka, Redis and the artifact store, for a distributed service or an operator's command."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, closing
from time import monotonic
from typing import Any, NamedTuple

from knowtree.errors import UnavailableError
from knowtree.runtime.worker import first_refusal
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.kafka.log import KafkaLog
from knowtree.storage.redis.partitions import Partitions
from knowtree.storage.redis.store import RedisStore
from knowtree.storage.registry import Registry
from knowtree.storage.settings import Settings

_ELECTION_SECONDS = 30
"""Longer than Kafka takes, by default, to replace a leader that has gone silent."""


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
        topic = await _catalog_on(cluster)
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


async def _catalog_on(cluster: Cluster) -> CatalogTopic:
    """Read the catalog, and wait out the election of a leader if need be."""
    topic, deadline = CatalogTopic(cluster), monotonic() + _ELECTION_SECONDS
    while True:
        try:
            await topic.open()
        except UnavailableError:
            if monotonic() > deadline:
                raise
            await asyncio.sleep(0.5)
        else:
            return topic
