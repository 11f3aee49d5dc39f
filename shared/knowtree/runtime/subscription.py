"""The loop of a service that reads topics in a consumer group, on FastStream."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any

from aiokafka import ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from faststream import AckPolicy
from faststream.kafka import KafkaBroker
from faststream.message import StreamMessage

from knowtree.errors import UnavailableError
from knowtree.storage.kafka.cluster import GROUP_TIMEOUTS, Cluster, answered, security_of, stop
from knowtree.telemetry import pulse

_RECORDS_A_BATCH = 5000
_TICK_SECONDS = 0.25
_POLL_MILLISECONDS = 10
"""After an empty poll FastStream sleeps as long again, so this bounds the delay that it adds."""

Take = Callable[[str, Sequence[ConsumerRecord]], Awaitable[None]]
"""Is given a topic and some of its records. It is called again if it raises UnavailableError."""


class Subscription(ConsumerRebalanceListener):  # type: ignore[misc]
    """A record's offset is committed only once `take` has returned for it.

    Any other failure ends `run`, and so the process. FastStream would go on to the next batch.
    """

    def __init__(self, cluster: Cluster, service: str, names: Sequence[str], take: Take) -> None:
        self._cluster, self._service, self._names, self._take = cluster, service, names, take
        self._log = logging.getLogger(f"knowtree_{service}")
        self._done: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._idle_positions: dict[TopicPartition, int] = {}
        """Where the consumer was at the last tick, if no batch has come since."""
        self._taking = asyncio.Lock()
        self._is_stopping = False
        self._errors = _FirstError()
        self._broker = KafkaBroker(
            cluster.settings.brokers,
            security=security_of(cluster.settings),
            client_id="knowtree",
            consumer_only=True,
            allow_auto_create_topics=False,
            apply_types=False,
            logger=self._errors,
            graceful_timeout=1,
            **GROUP_TIMEOUTS,
        )
        self._subscriber = self._broker.subscriber(
            *map(cluster.topic, names),
            batch=True,
            max_records=_RECORDS_A_BATCH,
            batch_timeout_ms=_POLL_MILLISECONDS,
            ack_policy=AckPolicy.MANUAL,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            listener=self,
            parser=_unparsed,
            decoder=_records,
            no_reply=True,
            **cluster.group_options(service),
        )
        self._subscriber(self._handle)

    async def run(self, stopping: asyncio.Event) -> None:
        """Once `stopping` is set, finish the batch in progress, commit, and leave the group."""
        pulse.beat(self._names[0])
        try:
            async with answered(60):
                await self._broker.start()
            while not stopping.is_set():
                await asyncio.sleep(_TICK_SECONDS)
                if self._errors.first:
                    raise self._errors.first
                if not self._taking.locked():
                    pulse.beat(self._names[0])
                    await self._pass_markers()
                await self._commit()
            self._is_stopping = True
            with suppress(TimeoutError):
                async with asyncio.timeout(10):
                    await self.finish_batch()
            await self._commit()
        finally:
            self._is_stopping = True
            await stop(self._broker.stop())

    async def finish_batch(self) -> None:
        """Return once any batch that is in progress now has been taken."""
        async with self._taking:
            pass

    async def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        await self._commit()
        self._done, self._committed, self._idle_positions = {}, {}, {}

    async def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        for name in self._names:
            partitions = sorted(p for topic, p in assigned if topic == self._cluster.topic(name))
            self._log.info("reading %s partitions %s", name, partitions)
            with suppress(UnavailableError):
                await self._report_expired(name, partitions)

    async def _report_expired(self, name: str, partitions: list[int]) -> None:
        read = await self._cluster.committed(self._service, name, partitions) if partitions else {}
        for p, first in (await self._cluster.starts(name, read)).items():
            expired = first - max(read[p][0], 0)
            if expired > 0:
                self._log.error("%d records of %s partition %d expired unread", expired, name, p)

    async def _handle(self, records: Sequence[ConsumerRecord]) -> None:
        self._idle_positions = {}
        async with self._taking:
            while not (self._errors.first or self._is_stopping):
                pulse.beat(self._names[0])
                try:
                    await self._take_all(records)
                    return
                except UnavailableError as error:
                    self._log.warning("%s; trying again", error)
                    await asyncio.sleep(2 * _TICK_SECONDS)
                except Exception as error:
                    self._errors.first = error

    async def _take_all(self, records: Sequence[ConsumerRecord]) -> None:
        for topic, group in groupby(records, attrgetter("topic")):
            of_topic = list(group)
            await self._take(topic, of_topic)
            last_offsets = {record.partition: record.offset for record in of_topic}
            for partition, offset in last_offsets.items():
                self._done[TopicPartition(topic, partition)] = offset + 1

    async def _pass_markers(self) -> None:
        """Transaction markers take up offsets, and would otherwise show as a lag for ever.

        A position counts as done only if no batch has followed it for a whole tick.
        """
        consumer: Any = self._subscriber.consumer
        self._done |= self._idle_positions
        positions = self._idle_positions = {}
        with suppress(UnavailableError):
            async with answered(_TICK_SECONDS):
                for place in consumer.assignment():
                    positions[place] = await consumer.position(place)

    async def _commit(self) -> None:
        """A commit that fails costs only duplicates."""
        consumer: Any = self._subscriber.consumer
        done = {place: end for place, end in self._done.items() if place in consumer.assignment()}
        if done and done != self._committed:
            with suppress(UnavailableError):
                async with answered(3):
                    await consumer.commit(done)
                self._committed = done


class _FirstError:
    """FastStream's logger, which is how it tells of a poll that failed.

    It polls again after one, though aiokafka may have moved past records that it never returned.
    """

    first: Exception | None = None

    def log(self, level: int, msg: object, /, *, exc_info: Any = None, **_: Any) -> None:
        if level >= logging.ERROR and exc_info and self.first is None:
            self.first = UnavailableError(f"cannot read from Kafka: {type(exc_info).__name__}")


async def _unparsed(records: Sequence[ConsumerRecord]) -> StreamMessage[Sequence[ConsumerRecord]]:
    """FastStream's own parser drops a whole batch for one header that is not text."""
    return StreamMessage(records, b"")


async def _records(message: StreamMessage[Any]) -> Any:
    return message.raw_message
