"""Reads the `evidence` topic with no consumer group, so that the stream never notices."""

import asyncio
from collections.abc import Callable

from knowtree.evidence.entries import Entry
from knowtree.storage.erasures import Erasures
from knowtree.storage.kafka import framing
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.settings import Settings


class KafkaReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def erasures(self) -> Erasures:
        async def read() -> Erasures:
            async with Cluster(self._settings) as cluster:
                catalog = CatalogTopic(cluster)
                await catalog.load()
                return catalog.erasures

        return asyncio.run(read())

    def scan(
        self, scope: str, take: Callable[[str, Entry], None], progress: Callable[[float], None]
    ) -> list[int]:
        async def read() -> list[int]:
            async with Cluster(self._settings) as cluster:
                catalog = CatalogTopic(cluster)
                await catalog.load()
                ends = await cluster.ends("evidence", range(catalog.layout.partitions))
                reached, start = dict.fromkeys(ends, 0), framing.start_of(scope)
                async for records in cluster.scan("evidence", ends):
                    for record in records:
                        reached[record.partition], value = record.offset, record.value or b""
                        if value.startswith(start, framing.HEAD) and (
                            logged := framing.read(record.key, value, catalog.erasures)
                        ):
                            logged.entry.position = record.offset + 1
                            take(logged.student, logged.entry)
                    progress(sum(reached.values()) / sum(ends.values()))
                return [end for _, end in sorted(ends.items())]

        return asyncio.run(read())
