"""Ingest's subscription to the `answers` and `grades` topics, on FastStream."""

import asyncio
import codecs
import logging
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

from aiokafka import ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import ConsumerStoppedError
from faststream import AckPolicy
from faststream.kafka import KafkaBroker
from faststream.message import StreamMessage

from knowtree.backends.kafka import rejected
from knowtree.backends.kafka.cluster import Cluster, answered, security_of, stop
from knowtree.backends.kafka.topics import INTAKE
from knowtree.errors import UnavailableError
from knowtree.telemetry import pulse, tracing
from knowtree_ingest.records import Intake

_log = logging.getLogger(__name__)
_BATCH, _TICK_SECONDS = 5000, 0.25


class AnswerStream(ConsumerRebalanceListener):  # type: ignore[misc]
    """A record's offset is committed only once the record is in `evidence` or in `rejected`."""

    def __init__(self, cluster: Cluster, intake: Intake) -> None:
        self._cluster, self._intake = cluster, intake
        self._done: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._fault: Exception | None = None
        self._broker = KafkaBroker(
            cluster.settings.kafka,
            security=security_of(cluster.settings),
            client_id="knowtree",
            consumer_only=True,
            allow_auto_create_topics=False,
            apply_types=False,
            logger=None,
            graceful_timeout=10,
        )
        self._subscriber = self._broker.subscriber(
            *map(cluster.topic, INTAKE),
            batch=True,
            max_records=_BATCH,
            batch_timeout_ms=int(1000 * _TICK_SECONDS),
            ack_policy=AckPolicy.MANUAL,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            listener=self,
            parser=_unparsed,
            decoder=_records,
            no_reply=True,
            **cluster.group_options("ingest"),
        )
        self._subscriber(self._handle)

    async def run(self, stopping: asyncio.Event) -> None:
        """Once `stopping` is set, finish the batch in progress, commit, and leave the group."""
        codecs.register_error("strict", _lenient_on_header_names)
        pulse.beat("answers")
        try:
            async with answered(60):
                await self._broker.start()
            consumer: Any = self._subscriber.consumer
            consumer.getmany = partial(self._poll, consumer.getmany)
            while not stopping.is_set():
                await asyncio.sleep(_TICK_SECONDS)
                if self._fault:
                    raise self._fault
                await self._commit()
            self._subscriber.running = False
            await self._subscriber.lock.wait_release(10)
            await self._commit()
        finally:
            await stop(self._broker.stop())

    async def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        await self._commit()
        self._done, self._committed = {}, {}

    async def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        for name in INTAKE:
            own = sorted(p for topic, p in assigned if topic == self._cluster.topic(name))
            _log.info("reading %s partitions %s", name, own)
            with suppress(UnavailableError):
                read = await self._cluster.committed("ingest", name, own) if own else {}
                for p, first in (await self._cluster.starts(name, read)).items():
                    if (expired := first - max(read[p][0], 0)) > 0:
                        _log.error("%d records of %s partition %d expired unread", expired, name, p)

    async def _poll(self, getmany: Callable[..., Awaitable[Any]], **limits: int) -> Any:
        """FastStream would sleep after an empty poll, and go on after one that failed, though
        aiokafka may by then have moved past records that it never returned."""
        consumer: Any = self._subscriber.consumer
        while self._fault is None and self._subscriber.running:
            pulse.beat("answers")
            try:
                if fetched := await getmany(**limits):
                    return fetched
            except ConsumerStoppedError:
                raise
            except Exception as error:
                self._fault = UnavailableError(
                    f"cannot read the answers and grades topics: {error!r}"
                )
                break
            # Transaction markers take up offsets, and would otherwise show as a lag for ever.
            with suppress(UnavailableError):
                async with answered(_TICK_SECONDS):
                    for place in consumer.assignment():
                        self._done[place] = await consumer.position(place)
        return {}

    async def _handle(self, records: Sequence[ConsumerRecord]) -> None:
        """FastStream would go on to the next batch after an exception, so none is let out."""
        while self._fault is None:
            pulse.beat("answers")
            try:
                for topic, own in groupby(records, attrgetter("topic")):
                    await self._take(topic, list(own))
                return
            except UnavailableError as error:
                _log.warning("%s; trying again", error)
                await asyncio.sleep(2 * _TICK_SECONDS)
            except Exception as error:
                self._fault = error

    async def _take(self, topic: str, records: Sequence[ConsumerRecord]) -> None:
        parents = [tracing.of_record(r.headers) if r.headers else b"" for r in records]
        with tracing.consuming(f"process {topic}", parents) as traces:
            incoming = [
                (r.value, rejected.content_type(r) if r.headers else None, r.timestamp, traces[p])
                for r, p in zip(records, parents, strict=True)
            ]
            refused = await self._intake.admit(topic, incoming)
        if refused:
            rejections = (
                rejected.Rejection.of(records[n], why)._replace(value=value)
                for n, (why, value) in refused.items()
            )
            await rejected.put(self._cluster, rejections)
        for partition, offset in {record.partition: record.offset for record in records}.items():
            self._done[TopicPartition(topic, partition)] = offset + 1

    async def _commit(self) -> None:
        """A commit that fails costs only duplicates."""
        consumer: Any = self._subscriber.consumer
        done = {place: end for place, end in self._done.items() if place in consumer.assignment()}
        if done and done != self._committed:
            with suppress(UnavailableError):
                async with answered(3):
                    await consumer.commit(done)
                self._committed = done


async def _unparsed(records: Sequence[ConsumerRecord]) -> StreamMessage[Sequence[ConsumerRecord]]:
    """FastStream's own parser drops a whole batch for one header that is not text."""
    return StreamMessage(records, b"")


async def _records(message: StreamMessage[Any]) -> Any:
    return message.raw_message


def _lenient_on_header_names(error: UnicodeError) -> tuple[str, int]:
    """Kafka takes a header whose name is not UTF-8, and aiokafka then cannot read past it."""
    caller = sys._getframe(1).f_globals.get("__name__")
    if isinstance(error, UnicodeDecodeError) and caller == "aiokafka.consumer.fetcher":
        return "\N{REPLACEMENT CHARACTER}", error.end
    raise error
