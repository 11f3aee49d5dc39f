"""A topic of one partition, which every process folds alike."""

import asyncio

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from knowtree.storage.kafka.cluster import Cluster, answered, stop


class Followed:
    """A position is an offset plus one."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster, self._name = cluster, name
        self.position = 0
        self._moved = asyncio.Condition()

    async def read(self) -> None:
        """Take all that it holds now."""
        ends = await self._cluster.ends(self._name, [0])
        async for records in self._cluster.scan(self._name, ends):
            self._take_all(records)
        self.position = max(self.position, ends[0])

    async def follow(self) -> None:
        """Take records as they come, until cancelled."""
        consumer = self._cluster.consumer()
        try:
            await self._cluster.start(consumer)
            consumer.assign([partition := TopicPartition(self._cluster.topic(self._name), 0)])
            consumer.seek(partition, self.position)
            while True:
                try:
                    self._take_all((await consumer.getmany(timeout_ms=1000)).get(partition, []))
                    # A transaction's marker takes up an offset, and is never returned.
                    self.position = max(self.position, await consumer.position(partition))
                except KafkaError:
                    await asyncio.sleep(1)
                async with self._moved:
                    self._moved.notify_all()
        finally:
            await stop(consumer.stop())

    async def refresh(self) -> None:
        await self._reach((await self._cluster.ends(self._name, [0]))[0])

    async def _append(self, value: bytes, key: bytes | None = None) -> int:
        return (await self._cluster.send(self._name, {0: [(key, value, [])]}))[0][0] + 1

    async def _reach(self, position: int) -> None:
        if self.position < position:
            async with answered(), self._moved:
                await self._moved.wait_for(lambda: self.position >= position)

    def _take_all(self, records: list[ConsumerRecord]) -> None:
        for record in records:
            if record.offset >= self.position:
                self._take(record)
                self.position = record.offset + 1

    def _take(self, record: ConsumerRecord) -> None:
        raise NotImplementedError
