"""Which records the stream takes in a step."""

import asyncio

from aiokafka import TopicPartition

from knowtree.storage.kafka.cluster import Cluster
from knowtree_belief.stream.polling import Poller
from tests.stack.deployment import Deployment


def test_under_a_backlog_partitions_take_turns_and_no_record_is_lost(servers, tmp_path):
    sizes = {0: 1000, 1: 1000, 2: 3}

    async def steps(deployment):
        async with Cluster(deployment.parsed()) as cluster, cluster.consumer() as consumer:
            await cluster.send("answers", {p: [(None, b"x", [])] * n for p, n in sizes.items()})
            places = [TopicPartition(cluster.topic("answers"), p) for p in sizes]
            consumer.assign(places)
            poller, taken, left = Poller(consumer), [], sum(sizes.values())
            while left:
                fetched = await poller.poll(places, may_wait=True)
                if fetched:
                    taken.append({p.partition: [r.offset for r in fetched[p]] for p in fetched})
                    left -= sum(map(len, fetched.values()))
                    poller.note_step(100, 100, seconds=0.5)
            return taken

    with Deployment(servers, tmp_path, partitions=3) as deployment:
        taken = asyncio.run(asyncio.wait_for(steps(deployment), 60))
    for partition, size in sizes.items():
        assert [offset for step in taken for offset in step.get(partition, ())] == [*range(size)]
    assert all(len(step) == 1 for step in taken[1:3])
    assert {partition for step in taken[:4] for partition in step} == {0, 1, 2}
