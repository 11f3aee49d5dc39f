import asyncio

from aiokafka import TopicPartition
from aiokafka.errors import NodeNotReadyError

from knowtree.runtime.backends import opened
from knowtree.runtime.worker import Worker
from knowtree.storage.kafka.cluster import stop
from knowtree_belief.stream.consumer import EvidenceStream
from knowtree_belief.wiring import engine_on
from tests.stack.deployment import Deployment


def test_no_partition_is_claimed_between_a_revocation_and_the_next_assignment(servers, tmp_path):
    async def owners_around_a_revocation():
        async with opened(deployment.parsed()) as b:
            engine = engine_on(b.catalog(), b.log, b.store, Worker(), 2**20)
            stream = EvidenceStream(b.cluster, b.topic, b.redis, engine)
            running = asyncio.create_task(stream.run(stopping := asyncio.Event()))
            async with asyncio.timeout(30):
                while b.redis.states([0])[0].floor is None:
                    await asyncio.sleep(0.05)
            await stream.on_partitions_revoked([])
            before = b.redis.states([0])[0].owner
            await asyncio.sleep(1)
            stopping.set()
            await running
            return before, b.redis.states([0])[0].owner

    with Deployment(servers, tmp_path, partitions=1) as deployment:
        before, after = deployment.platform.wait(owners_around_a_revocation())
    assert before == after


def test_a_consumer_stops_and_disconnects_while_a_failed_fetch_backs_off(servers, tmp_path):
    async def connected_after_a_stop():
        async with opened(deployment.parsed()) as b:
            consumer, failed = b.cluster.consumer(retry_backoff_ms=60_000), asyncio.Event()
            await consumer.start()
            consumer.assign([place := TopicPartition(b.cluster.topic("evidence"), 0)])
            await consumer.position(place)

            async def refuse(*_, **__):
                failed.set()
                raise NodeNotReadyError

            consumer._client.send = refuse
            await asyncio.wait_for(failed.wait(), 30)
            await stop(consumer.stop())
            return [each.connected() for each in consumer._client._conns.values()]

    with Deployment(servers, tmp_path, partitions=1) as deployment:
        assert set(deployment.platform.wait(connected_after_a_stop())) == {False}
