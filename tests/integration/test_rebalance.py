import asyncio

from knowtree_belief.stream.consumer import EvidenceStream
from knowtree_cli.backends import opened
from tests.stack.deployment import Deployment


def test_no_partition_is_claimed_between_a_revocation_and_the_next_assignment(servers, tmp_path):
    async def owners_around_a_revocation():
        async with opened(deployment.parsed()) as b:
            stream = EvidenceStream(b.cluster, b.topic, b.catalog(), b.redis, 2**20)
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
