"""Takes, keeps and gives up the partitions that the consumer group assigns to this worker."""

import asyncio
import secrets
from collections.abc import Iterable
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, OffsetAndMetadata, TopicPartition

from knowtree.errors import UnavailableError
from knowtree.storage.kafka import progress
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster, answered
from knowtree.storage.redis.addresses import signed
from knowtree.storage.redis.partitions import Partitions, lost
from knowtree_belief.stream.lease import Lease

_AHEAD = 4000
"""How far the bound is kept ahead, so that most steps need no commit before they publish."""


class Leases:
    """A partition is read only while it is held."""

    def __init__(
        self,
        cluster: Cluster,
        consumer: AIOKafkaConsumer,
        redis: Partitions,
        topic: CatalogTopic,
        address: str,
    ) -> None:
        self._cluster, self._consumer, self._redis = cluster, consumer, redis
        self._partitions = topic.layout.partitions
        self._address = signed(address, topic.erasures)
        self.held: dict[int, Lease] = {}

    def place(self, partition: int) -> TopicPartition:
        return TopicPartition(self._cluster.topic("evidence"), partition)

    def wanted(self) -> list[int]:
        assigned = (place.partition for place in self._consumer.assignment())
        return [p for p in assigned if p < self._partitions and p not in self.held]

    async def claim(self, partitions: list[int]) -> None:
        """Redis fences the worker before. Then Kafka, by taking a commit, vouches for this one."""
        owner = secrets.token_hex(8)
        states = await asyncio.to_thread(self._redis.claim, partitions, owner)
        known = await progress.read(self._cluster, partitions)
        ends = await self._cluster.ends("evidence", partitions)
        told = await self._cluster.ends("mastery", partitions)
        for p in partitions:
            if states[p].owner != owner:
                raise lost()
            if max(states[p].applied, known[p].published) > ends[p]:
                raise UnavailableError(
                    f"partition {p} of the evidence topic ends before what was read from it, so "
                    "Kafka has lost records"
                )
            if known[p].bound is None and not (told[p] or states[p].applied):
                known[p].bound = 0
            self.held[p] = Lease.taken(p, states[p], known[p], ends[p])
        await self.commit()
        for p in partitions:
            await asyncio.to_thread(self._redis.set, p, owner, "floor", self.held[p].floor)
            await asyncio.to_thread(self._redis.advertise, p, owner, self._address)
            self.seek(self.held[p])
            self._consumer.resume(self.place(p))

    def seek(self, lease: Lease) -> None:
        self._consumer.seek(self.place(lease.partition), lease.start)

    async def reserve(self, ends: Iterable[tuple[Lease, int]]) -> None:
        """Return once Kafka knows that these positions may have been shown."""
        short = False
        for lease, end in ends:
            lease.progress.bound = max(lease.progress.bound or 0, end + _AHEAD)
            short |= end > lease.bound
        if short:
            await self.commit()

    async def commit(self) -> None:
        notes = [(lease, lease.progress.note()) for lease in self.held.values()]
        changed = [(lease, note) for lease, note in notes if note != lease.note]
        if changed:
            async with answered():
                await self._consumer.commit(
                    {
                        self.place(lease.partition): OffsetAndMetadata(
                            lease.progress.published, note
                        )
                        for lease, note in changed
                    }
                )
            for lease, note in changed:
                lease.note, lease.bound = note, lease.progress.bound or 0

    async def verify(self) -> None:
        """An idle partition has no write that would fail on a Redis that has gone back."""
        states = await asyncio.to_thread(self._redis.states, list(self.held))
        for p, lease in self.held.items():
            lease.check(states[p])
            if states[p].erased < lease.erased:
                raise lost()

    async def release(self) -> None:
        """Between steps nothing is half done, so the next worker need doubt nothing new."""
        for lease in self.held.values():
            lease.progress.bound = max(lease.doubt, lease.applied)
        with suppress(UnavailableError):
            async with answered(3):
                await self.commit()
        self.drop()

    def drop(self) -> None:
        for lease in self.held.values():
            if lease.erasing:
                lease.erasing.cancel()
        self.held = {}
        self._consumer.pause(*self._consumer.assignment())
