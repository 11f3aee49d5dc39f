import asyncio
from functools import partial

import grpc
import httpx
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import CorruptRecordException
from grpc_health.v1 import health_pb2, health_pb2_grpc

from knowtree.errors import UnavailableError
from knowtree.runtime import rpc_server
from knowtree.runtime.application import application
from knowtree.runtime.backends import opened
from knowtree.runtime.credentials import Credentials
from knowtree.runtime.subscription import Subscription
from knowtree.storage.kafka.cluster import Cluster
from knowtree.telemetry import pulse
from tests.stack.deployment import Deployment


def test_health_fails_while_the_consume_loop_is_stuck(servers, tmp_path, monkeypatch):
    monkeypatch.setattr(pulse, "_beats", {})
    stalled, credentials = partial(pulse.stalled, 1), Credentials("t" * 32)
    transport = httpx.ASGITransport(application({}, credentials, stalled, {}, "8471"))

    async def statuses(address):
        async with (
            httpx.AsyncClient(transport=transport) as http,
            grpc.aio.insecure_channel(address) as channel,
        ):
            said = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            return (await http.get("http://here/healthz")).status_code, said.status

    async def watch():
        server, stopping, stuck = (
            rpc_server.new_server(credentials),
            asyncio.Event(),
            asyncio.Event(),
        )
        address, checks = (
            f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
            rpc_server.announce(server, [], stalled),
        )
        await server.start()
        async with opened(deployment.parsed()) as backends:
            stream = Subscription(backends.cluster, "ingest", ["answers"], lambda *_: stuck.wait())
            running = asyncio.create_task(stream.run(stopping))
            await asyncio.sleep(2.5)
            seen = [await statuses(address)]
            await backends.cluster.send("answers", {0: [(None, b"{}", [])]})
            await asyncio.sleep(2.5)
            seen.append(await statuses(address))
            stuck.set(), stopping.set(), checks.cancel()
            await running
        await server.stop(0)
        return seen

    says = health_pb2.HealthCheckResponse
    with Deployment(servers, tmp_path, partitions=1) as deployment:
        assert asyncio.run(watch()) == [(200, says.SERVING), (503, says.NOT_SERVING)]


@pytest.mark.parametrize("error", [CorruptRecordException(), ValueError()])
def test_a_poll_that_fails_ends_the_loop_with_nothing_committed(
    servers, tmp_path, monkeypatch, error
):
    """aiokafka may have moved past records that such a poll never returned."""
    getmany, taken = AIOKafkaConsumer.getmany, []

    async def losing_once(consumer, **limits):
        if await getmany(consumer, **limits):
            monkeypatch.undo()
            raise error
        return {}

    async def take(topic, records):
        taken.extend(records)

    async def run():
        async with Cluster(deployment.parsed()) as cluster:
            await cluster.send("answers", {0: [(None, b"{}", [])]})
            monkeypatch.setattr(AIOKafkaConsumer, "getmany", losing_once)
            with pytest.raises(UnavailableError, match="cannot read"):
                async with asyncio.timeout(20):
                    await Subscription(cluster, "ingest", ["answers"], take).run(asyncio.Event())
            return await cluster.committed("ingest", "answers", [0])

    with Deployment(servers, tmp_path, partitions=1) as deployment:
        assert asyncio.run(run())[0][0] <= 0 and not taken
