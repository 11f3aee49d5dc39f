"""Kafka as a platform sees it: plain aiokafka clients, behind blocking calls."""

import asyncio
import threading

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

_SET_ON_TOPIC = 1


class Platform:
    def __init__(self, address, prefix):
        self._options = {
            "bootstrap_servers": address,
            "request_timeout_ms": 10_000,
            "metadata_max_age_ms": 10_000,
        }
        self._prefix, self._producer = prefix, None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        if self._producer:
            self.wait(self._producer.stop())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def wait(self, call):
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()

    def topic(self, name):
        return f"{self._prefix}.{name}"

    def produce(self, values, name="answers", **options):
        """Return each record's source, once all are acknowledged."""

        async def produce():
            if self._producer is None:
                producer = AIOKafkaProducer(**self._options, acks="all", max_batch_size=2**18)
                await producer.start()
                self._producer = producer
            sent = [await self._producer.send(self.topic(name), v, **options) for v in values]
            return [f"{r.topic}/{r.partition}/{r.offset}" for r in await asyncio.gather(*sent)]

        return self.wait(produce())

    def produce_as(self, send, **options):
        """Run `send` with a producer of other settings."""

        async def produce():
            async with AIOKafkaProducer(**self._options, **options) as producer:
                return await send(producer, self.topic("answers"))

        return self.wait(produce())

    def read(self, name, each=None):
        """All that a topic holds now: returned, or handed to `each` record by record."""
        found = []

        async def read():
            async with AIOKafkaConsumer(
                self.topic(name),
                **self._options,
                auto_offset_reset="earliest",
                fetch_max_wait_ms=50,
            ) as consumer:
                for place, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
                    while await consumer.position(place) < end:
                        for records in (await consumer.getmany(timeout_ms=50)).values():
                            for record in records:
                                (each or found.append)(record)

        self.wait(read())
        return found

    def rewind(self, service, name, partitions, note=""):
        """As `kafka-consumer-groups --reset-offsets --to-earliest` does to a stopped group."""
        starts = {self.place(name, partition): (0, note) for partition in range(partitions)}

        async def rewind():
            group = {"group_id": self.topic(service), "enable_auto_commit": False}
            async with AIOKafkaConsumer(**self._options, **group) as consumer:
                consumer.assign(list(starts))
                await consumer.commit(starts)

        self.wait(rewind())

    def administer(self, call, **options):
        async def administer():
            admin = AIOKafkaAdminClient(**self._options | options)
            await admin.start()
            try:
                return await call(admin)
            finally:
                await admin.close()

        return self.wait(administer())

    def configure(self, name, settings):
        """Change some of a topic's settings, and return what they were."""

        def resource(configs=None):
            return [ConfigResource(ConfigResourceType.TOPIC, self.topic(name), configs)]

        async def current(admin):
            [reply] = await admin.describe_configs(resource())
            return reply.resources[0][-1]

        async def configure(admin):
            entries = await current(admin)
            own = {entry[0]: entry[1] for entry in entries if entry[3] == _SET_ON_TOPIC}
            wanted = own | {key: str(value) for key, value in settings.items()}
            [reply] = await admin.alter_configs(resource(wanted))
            assert not reply.resources[0][0], reply
            await asyncio.sleep(0.3)
            return {entry[0]: entry[1] for entry in entries if entry[0] in settings}

        return self.administer(configure)

    def place(self, name, partition):
        return TopicPartition(self.topic(name), partition)
