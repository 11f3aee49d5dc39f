"""How far the services have come, as Kafka and Redis tell it."""

import asyncio
from typing import NamedTuple

from knowtree.errors import UnavailableError
from knowtree.storage.kafka import progress, topics
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.redis.partitions import Partitions
from knowtree.telemetry import metrics

_WATCH_SECONDS = 10
_STATES = ("catching up", "applying", "sweeping", "erasing", "waiting", "current")


class PartitionReport(NamedTuple):
    partition: int
    state: str
    end: int
    applied: int
    published: int
    duplicates: int
    conflicts: int


class Survey(NamedTuple):
    unread: int
    """Records of `answers` and `grades` past ingest's committed offsets."""
    partitions: list[PartitionReport]

    @property
    def unpublished(self) -> int:
        """How many records of the log belief has yet to finish."""
        return sum(max(row.end - row.published, 0) for row in self.partitions)


async def survey(cluster: Cluster, catalog: CatalogTopic, redis: Partitions) -> Survey:
    """Upstream is read first, so one that finds nothing left to do has missed nothing."""
    unread = 0
    for name in topics.INTAKE:
        ends = await cluster.ends(name, range(catalog.found[name].partitions))
        read = await cluster.committed("ingest", name, ends)
        unread += sum(end - max(read[p][0], 0) for p, end in ends.items())
    await catalog.refresh()
    changed = max((change.position for change in catalog.changes(0)), default=0)
    every = range(catalog.layout.partitions)
    ends = await cluster.ends("evidence", every)
    known = await progress.read(cluster, every)
    rows = []
    for p, state in (await asyncio.to_thread(redis.states, every)).items():
        doing = {
            "catching up": not state.serves(known[p].published),
            "applying": known[p].published < ends[p],
            "sweeping": known[p].owes_sweep(changed),
            "erasing": state.erased < catalog.erasures.position,
            "waiting": bool(known[p].waiting),
        }
        word = next((word for word, is_so in doing.items() if is_so), "current")
        counts = (state.applied, known[p].published, state.duplicates, state.conflicts)
        rows.append(PartitionReport(p, word, ends[p], *counts))
    return Survey(unread, rows)


async def keep_gauges(cluster: Cluster, catalog: CatalogTopic, redis: Partitions) -> None:
    """Of every partition, so that a lag still shows when the service that has it is down."""
    while True:
        try:
            found = await survey(cluster, catalog, redis)
        except UnavailableError:
            metrics.UP.labels(cluster.settings.prefix).set(0)
        else:
            metrics.UP.labels(cluster.settings.prefix).set(1)
            metrics.LAG.labels("ingest").set(found.unread)
            metrics.LAG.labels("belief").set(found.unpublished)
            for state in _STATES:
                count = sum(row.state == state for row in found.partitions)
                metrics.PARTITIONS.labels(state).set(count)
        await asyncio.sleep(_WATCH_SECONDS)
