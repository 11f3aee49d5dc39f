"""One replica of ingest, on Kafka and Redis."""

import asyncio
import logging

from knowtree.errors import UnavailableError
from knowtree.runtime.backends import Backends
from knowtree.runtime.options import Options
from knowtree.runtime.replica import run_replica
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree.storage.kafka.index import KafkaIndex
from knowtree.storage.survey import keep_gauges
from knowtree_ingest import wiring
from knowtree_ingest.belief_calls import BeliefReplicas
from knowtree_ingest.redrive import WaitingRecords
from knowtree_ingest.stream import subscription

_LINGER_SECONDS = 0.001
"""Each write costs round trips here and in belief, so concurrent callers are worth gathering."""


def main(options: Options, token: str) -> None:
    run_replica("ingest", _wire, options, token, with_redis=True)


async def _wire(server: Server, backends: Backends, options: Options) -> list[Background]:
    """Answers are taken even while Redis is away."""
    backends.watch(keep_gauges(backends.cluster, backends.topic, backends.redis))
    try:
        await asyncio.to_thread(backends.redis.connection.check)
    except UnavailableError as error:
        logging.getLogger("knowtree_ingest").warning("%s; starting without it", error)
    storage = storage_on(backends)
    intake = wiring.intake_on(storage, Worker(), _LINGER_SECONDS)
    belief = BeliefReplicas(server, backends, options.urls.get("belief"))
    wiring.add_calls(server, storage, intake, belief.choose)
    reading, catalog = subscription(backends.cluster, intake), storage.registry.catalog
    return [reading, WaitingRecords(backends.cluster, intake, catalog, storage.worker, reading)]


def storage_on(backends: Backends) -> wiring.Storage:
    index = KafkaIndex(backends.cluster, backends.redis)
    return wiring.Storage(
        backends.registry(), backends.log, backends.store, index, Worker(), Worker()
    )
