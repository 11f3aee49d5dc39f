"""What the services are measured against. Each runs as a process of its own."""

import asyncio
import sys
import time
import uuid
from datetime import datetime

import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from faststream.kafka import KafkaBroker
from pydantic import BaseModel


class Event(BaseModel):
    id: str
    course: str
    student: str
    item: str
    answered_at: datetime
    correct: bool


async def subscriber(kafka: str, topic: str, events: str) -> None:
    """FastStream with its defaults, less its log line for each message. Prints its rate."""
    broker, done = KafkaBroker(kafka, logger=None), asyncio.Event()
    seen, start = 0, 0.0

    @broker.subscriber(topic, group_id=f"{topic}.{uuid.uuid4()}", auto_offset_reset="earliest")
    async def parse(event: Event) -> None:
        nonlocal seen, start
        seen += 1
        if seen == 1:
            start = time.process_time()
        elif seen == int(events):
            print(seen / (time.process_time() - start))
            done.set()

    await broker.start()
    await done.wait()
    await broker.stop()


async def relay(kafka: str, source: str, target: str) -> None:
    """One hop, which copies batches and waits for the replicas, as the services do."""
    async with (
        AIOKafkaConsumer(source, bootstrap_servers=kafka, fetch_max_wait_ms=100) as consumer,
        AIOKafkaProducer(bootstrap_servers=kafka, acks="all", max_batch_size=2**20) as producer,
    ):
        await consumer.seek_to_end()
        print("ready", flush=True)
        while True:
            sent = []
            for place, records in (
                await consumer.getmany(timeout_ms=100, max_records=4000)
            ).items():
                batch = producer.create_batch()
                for record in records:
                    batch.append(timestamp=None, key=None, value=record.value)
                sent.append(await producer.send_batch(batch, target, partition=place.partition))
            await asyncio.gather(*sent)


if __name__ == "__main__":
    uvloop.run({"subscriber": subscriber, "relay": relay}[sys.argv[1]](*sys.argv[2:]))
