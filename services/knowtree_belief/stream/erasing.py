"""Carries out erasure markers in one partition: in Redis, on `mastery` and in the log."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from time import monotonic

from aiokafka import ConsumerRecord

from knowtree.storage.kafka import framing
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster, Outgoing
from knowtree.storage.kafka.retention import NUDGE_SECONDS
from knowtree.storage.redis.partitions import Partitions
from knowtree_belief.stream.lease import Lease


class Eraser:
    def __init__(self, cluster: Cluster, catalog: CatalogTopic, redis: Partitions) -> None:
        self._cluster, self._erasures, self._redis = cluster, catalog.erasures, redis
        segment_seconds = int(catalog.found["evidence"].config["segment.ms"]) / 1000
        self._nudge_seconds = min(segment_seconds, NUDGE_SECONDS)
        self._turn = asyncio.Lock()

    async def bury(self, found: Iterable[tuple[ConsumerRecord, bytes]]) -> None:
        """Tombstone records, each given with its student's ref. The log's are last, since they
        are what a later try would find."""
        refs: dict[int, set[bytes]] = defaultdict(set)
        keys: dict[int, set[bytes]] = defaultdict(set)
        for record, ref in found:
            refs[record.partition].add(ref)
            keys[record.partition].add(record.key)
        if keys:
            await self._cluster.send(
                "mastery", {p: _tombstones(erased) for p, erased in refs.items()}
            )
            await self._cluster.send(
                "evidence", {p: _tombstones(erased) for p, erased in keys.items()}
            )

    async def erase(self, lease: Lease, markers: int, until: int) -> None:
        """Clear all before the position `until`. The stream does the rest, and is waited for."""
        [end] = (await self._cluster.ends("evidence", [lease.partition])).values()
        async with self._turn:
            await asyncio.to_thread(self._clear_redis, lease.partition)
            async for records in self._cluster.scan("evidence", {lease.partition: until}):
                await self.bury(await asyncio.to_thread(self._of_erased, records))
        while lease.start < end:
            await asyncio.sleep(0.1)
        await asyncio.to_thread(self._redis.set, lease.partition, lease.owner, "erased", markers)
        lease.erased = markers

    async def nudge(self, lease: Lease) -> None:
        """Kafka compacts only closed segments, and closes one only when another record comes."""
        if self._erasures.markers and monotonic() > lease.nudge_at:
            await self._cluster.send("evidence", {lease.partition: _tombstones([b"nudge"])})
            lease.nudge_at = monotonic() + self._nudge_seconds

    def _clear_redis(self, partition: int) -> None:
        self._redis.unseat(partition, self._erasures)
        for members in self._redis.pages(partition):
            erased = [member for member in members if member.is_among(self._erasures)]
            if erased:
                self._redis.forget(partition, erased)

    def _of_erased(self, records: list[ConsumerRecord]) -> list[tuple[ConsumerRecord, bytes]]:
        erasures, found = self._erasures, []
        for record in records:
            logged = record.value and framing.read(record.key, record.value, erasures)
            if logged and erasures.covers(logged.scope, logged.student):
                marker = erasures.marker(logged.student)
                found.append((record, framing.ref_of(logged.scope, marker)))
        return found


def _tombstones(keys: Iterable[bytes]) -> list[Outgoing]:
    return [(key, None, []) for key in keys]
