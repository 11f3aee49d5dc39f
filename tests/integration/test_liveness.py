import asyncio
from functools import partial

import grpc
import httpx
from grpc_health.v1 import health_pb2, health_pb2_grpc

from knowtree.runtime import rpc_server
from knowtree.runtime.application import application
from knowtree.runtime.backends import opened
from knowtree.runtime.credentials import Credentials
from knowtree.runtime.worker import Worker
from knowtree.telemetry import pulse
from knowtree_ingest.stream import AnswerStream
from tests.stack.deployment import Deployment


def test_health_fails_while_the_consume_loop_is_stuck(servers, tmp_path, monkeypatch):
    monkeypatch.setattr(pulse, "_beats", {})
    stalled, credentials = partial(pulse.stalled, 1), Credentials("t" * 32)
    transport = httpx.ASGITransport(application([], credentials, {}, stalled))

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
            stream = AnswerStream(backends.cluster, backends.intake(backends.catalog(), Worker()))
            stream._take = lambda *_: stuck.wait()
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
