"""One replica of forecast, on Kafka and Redis."""

from knowtree.runtime.backends import Backends
from knowtree.runtime.options import Options
from knowtree.runtime.replica import run_replica
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree_forecast import wiring


def main(options: Options, token: str) -> None:
    run_replica("forecast", _wire, options, token, with_redis=True)


async def _wire(server: Server, backends: Backends, options: Options) -> list[Background]:
    return wiring.add_calls(
        server, backends.registry(), backends.log, backends.store, Worker(), options
    )
