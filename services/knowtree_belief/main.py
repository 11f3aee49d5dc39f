"""One replica of belief, on Kafka and Redis."""

import asyncio
from functools import partial

from knowtree.engine.warm_up import compile_kernels
from knowtree.runtime.backends import Backends
from knowtree.runtime.options import Options
from knowtree.runtime.replica import run_replica
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree.storage.kafka.framing import partition_of
from knowtree.storage.survey import keep_gauges
from knowtree_belief import wiring
from knowtree_belief.arrivals import Arrivals
from knowtree_belief.stream.consumer import EvidenceStream
from knowtree_belief.stream.warm_up import compile_stream
from knowtree_belief.textbook import textbook_at


def main(options: Options, token: str) -> None:
    run_replica("belief", _wire, options, token, with_redis=True)


async def _wire(server: Server, backends: Backends, options: Options) -> list[Background]:
    cluster, topic, log, redis, store, *_ = backends
    backends.watch(keep_gauges(cluster, topic, redis))
    await asyncio.to_thread(redis.connection.check)
    for compile_ in (compile_kernels, compile_stream):
        await asyncio.to_thread(compile_)
    arrivals = Arrivals(partial(partition_of, partitions=topic.layout.partitions))
    engine = wiring.engine_on(
        backends.catalog(), log, store, Worker(), options.cache_bytes, arrivals
    )
    url = options.urls.get("difficulty")
    wiring.add_calls(server, engine, log, Worker(), textbook_at(url, server) if url else None)
    stream = EvidenceStream(cluster, topic, redis, engine, server.advertised_address())
    return [stream, engine.drift]
