"""One process's connections to Kafka. Every wait is bounded, and ends in UnavailableError."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.helpers import create_ssl_context
from faststream.kafka.security import parse_security
from faststream.security import BaseSecurity, SASLPlaintext, SASLScram256, SASLScram512

from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.storage.kafka import closed_sockets, header_names
from knowtree.storage.settings import Settings

Outgoing = tuple[bytes | None, bytes | None, Sequence[tuple[str, bytes]]]
"""Key, value and headers."""

NO_HEADERS: list[tuple[str, bytes]] = []

RECORD_BYTES = 2 * 2**20
"""The most that a value may have. Topics take twice this, so that a full batch fits too."""
_WAIT_SECONDS = 10
_REQUEST_SECONDS = 5
"""aiokafka leaves a silent broker only when this timer fires, so it is shorter than our wait."""
_METADATA_SECONDS = 5
"""A call that is cancelled fires no timer, so leaders are also looked up this often."""
GROUP_TIMEOUTS: dict[str, Any] = {
    "request_timeout_ms": 1000 * _WAIT_SECONDS,  # joining a group waits for its other members
    "metadata_max_age_ms": 1000 * _METADATA_SECONDS,
}
_MECHANISMS = {"PLAIN": SASLPlaintext, "SCRAM-SHA-256": SASLScram256, "SCRAM-SHA-512": SASLScram512}


@asynccontextmanager
async def answered(seconds: float = _WAIT_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError as error:
        raise UnavailableError(f"Kafka did not answer in {seconds:g} seconds") from error
    except (KafkaError, OSError) as error:
        raise UnavailableError(f"Kafka failed: {error}") from error


async def stop(closing: Coroutine[Any, Any, None]) -> None:
    """A client that cannot reach the cluster would wait for it for ever. Or it cancels a fetch that
    is backing off and lets the CancelledError out, which a task of its own keeps from this one."""
    with suppress(UnavailableError):
        async with answered(3):
            [ended] = await asyncio.gather(closing, return_exceptions=True)
            if isinstance(ended, Exception):
                raise ended


class _Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    async def start(self) -> None:
        """aiokafka leaks the connection of a start that is cancelled, so it gets time to finish."""
        starting = asyncio.ensure_future(super().start())
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            with suppress(UnavailableError):
                async with answered(1):
                    await starting
            raise

    async def stop(self) -> None:
        """aiokafka closes the connections last, so a stop that is cut short would leak them."""
        try:
            await super().stop()
        finally:
            await self._client.close()


def security_of(settings: Settings) -> BaseSecurity:
    context = None
    if settings.kafka_tls:
        try:
            context = create_ssl_context(
                cafile=settings.kafka_ca,
                certfile=settings.kafka_certificate,
                keyfile=settings.kafka_key,
            )
        except ssl.SSLError as error:
            raise KnowtreeError(f"cannot read the certificates for Kafka: {error}") from error
    if settings.kafka_username is None or settings.kafka_password is None:
        return BaseSecurity(context)
    password = settings.kafka_password.get_secret_value()
    return _MECHANISMS[settings.kafka_mechanism](settings.kafka_username, password, context)


class Cluster:
    def __init__(self, settings: Settings) -> None:
        closed_sockets.tolerate()
        header_names.tolerate()
        self.settings = settings
        self._options = {
            "bootstrap_servers": settings.brokers,
            "client_id": "knowtree",
            "request_timeout_ms": 1000 * _REQUEST_SECONDS,
            "metadata_max_age_ms": 1000 * _METADATA_SECONDS,
            **parse_security(security_of(settings)),
        }
        self._loop = asyncio.get_running_loop()

    async def __aenter__(self) -> Self:
        # A repeated record is harmless on every topic, so the producer need not be idempotent.
        self._producer = AIOKafkaProducer(**self._options, acks="all", max_batch_size=2**19)
        # Apart from every reader, whose long polls would hold up its connections.
        self._offsets = self.consumer()
        # It would look up every topic of the cluster, and it follows no leader.
        self.admin = AIOKafkaAdminClient(**self._options | {"metadata_max_age_ms": 300_000})
        try:
            for client in (self.admin, self._producer, self._offsets):
                await self.start(client)
        except UnavailableError as error:
            await self.__aexit__()
            raise UnavailableError(
                f"cannot connect to Kafka at {self.settings.kafka}; check the address, and the "
                f"settings for TLS and SASL ({error})"
            ) from error
        return self

    async def __aexit__(self, *_: object) -> None:
        closing = (self._producer.stop(), self._offsets.stop(), self.admin.close())
        await asyncio.gather(*map(stop, closing))

    async def start(self, client: Any) -> None:
        """aiokafka tries the addresses one by one, and a silent one takes a whole request.

        Brokers that were only slow are tried again. A refusal comes at once, and is raised.
        """
        async with answered(_WAIT_SECONDS + _REQUEST_SECONDS * len(self.settings.brokers)):
            while True:
                start = self._loop.time()
                try:
                    await client.start()
                    return
                except KafkaConnectionError:
                    if self._loop.time() - start < _REQUEST_SECONDS - 1:
                        raise

    def topic(self, name: str) -> str:
        return f"{self.settings.prefix}.{name}"

    def consumer(self, **options: object) -> AIOKafkaConsumer:
        return _Consumer(
            **self._options | options, enable_auto_commit=False, auto_offset_reset="earliest"
        )

    def group_options(self, service: str, fetch_bytes: int = 2**18) -> dict[str, Any]:
        """A fetch that finds nothing holds up the broker's other partitions, so it is short."""
        session = int(1000 * self.settings.session_seconds)
        return {
            "group_id": self.topic(service),
            "session_timeout_ms": session,
            "heartbeat_interval_ms": session // 10,
            "fetch_max_wait_ms": 100,
            "max_partition_fetch_bytes": fetch_bytes,
        }

    def wait[Result](self, call: Coroutine[Any, Any, Result]) -> Result:
        """For handlers, which run on other threads than the event loop's."""
        return asyncio.run_coroutine_threadsafe(call, self._loop).result(3 * _WAIT_SECONDS)

    async def send(
        self, name: str, records: Mapping[int, Sequence[Outgoing]]
    ) -> dict[int, list[int]]:
        """The offsets in each partition, once every in-sync replica has the records."""
        async with answered():
            sent = await asyncio.gather(
                *(self._send(self.topic(name), *each) for each in records.items()),
                return_exceptions=True,
            )
            offsets = {}
            for partition, result in zip(records, sent, strict=True):
                if isinstance(result, BaseException):
                    raise result
                offsets[partition] = result
        return offsets

    async def _send(self, topic: str, partition: int, records: Sequence[Outgoing]) -> list[int]:
        batches = [batch := self._producer.create_batch()]
        for key, value, headers in records:
            while batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
                batch = self._producer.create_batch()
                batches.append(batch)
        offsets: list[int] = []
        for batch in batches if records else ():
            first = await (await self._producer.send_batch(batch, topic, partition=partition))
            offsets += range(first.offset, first.offset + batch.record_count())
        return offsets

    async def starts(self, name: str, partitions: Iterable[int]) -> dict[int, int]:
        """The first offset that retention has left in each partition."""
        return await self._listed(self._offsets.beginning_offsets, name, partitions)

    async def ends(self, name: str, partitions: Iterable[int]) -> dict[int, int]:
        """The offset that each partition's next record will get."""
        return await self._listed(self._offsets.end_offsets, name, partitions)

    async def _listed(self, ask: Any, name: str, partitions: Iterable[int]) -> dict[int, int]:
        async with answered():
            found = await ask([TopicPartition(self.topic(name), p) for p in partitions])
        return {place.partition: offset for place, offset in found.items()}

    async def committed(
        self, service: str, name: str, partitions: Iterable[int]
    ) -> dict[int, tuple[int, str]]:
        """A service's offset and note in each partition of a topic; -1 where it has none."""
        asked = [TopicPartition(self.topic(name), partition) for partition in partitions]
        async with answered():
            found = await self.admin.list_consumer_group_offsets(self.topic(service), None, asked)
        # aiokafka drops the error of a coordinator that is still loading, and returns nothing.
        if len(found) < len(asked):
            raise UnavailableError("Kafka has not yet loaded the group's offsets")
        return {tp.partition: (each.offset, each.metadata or "") for tp, each in found.items()}

    async def scan(
        self, name: str, ends: Mapping[int, int], start: int = 0, page: int = 5000
    ) -> AsyncGenerator[list[ConsumerRecord]]:
        """All that these partitions still hold from `start`, and before these offsets."""
        left = {TopicPartition(self.topic(name), p): end for p, end in ends.items() if end > start}
        if not left:
            return
        consumer = self.consumer(fetch_max_wait_ms=50)
        try:
            await self.start(consumer)
            consumer.assign(list(left))
            for place in left if start else ():
                consumer.seek(place, start)
            while left:
                async with answered():
                    fetched = await consumer.getmany(timeout_ms=200, max_records=page)
                    reached = [tp for tp in left if await consumer.position(tp) >= left[tp]]
                    if not (fetched or reached):
                        await self.ends(name, ends)  # a silent cluster ends the scan
                yield [r for tp, records in fetched.items() for r in records if r.offset < left[tp]]
                consumer.pause(*reached)
                left = {tp: end for tp, end in left.items() if tp not in reached}
        finally:
            await stop(consumer.stop())
