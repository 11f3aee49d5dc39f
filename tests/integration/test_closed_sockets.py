import asyncio

import pytest
import uvloop
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from knowtree.storage.kafka.cluster import Cluster
from tests.stack.deployment import Deployment


def test_a_request_just_after_its_socket_closed_is_an_outage(servers, tmp_path):
    async def ask(settings):
        async with Cluster(settings):
            connection = await create_conn("127.0.0.1", servers.kafka.port)
            assert (await connection.send(MetadataRequest([]))).brokers
            connection._writer.transport.abort()
            await asyncio.sleep(0)
            with pytest.raises(KafkaConnectionError):
                await connection.send(MetadataRequest([]))

    with Deployment(servers, tmp_path, founded=False) as deployment:
        uvloop.run(ask(deployment.parsed()))
