"""One replica of scoring, on Kafka."""

from knowtree.runtime.backends import Backends
from knowtree.runtime.options import Options
from knowtree.runtime.replica import run_replica
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree_scoring import wiring
from knowtree_scoring.stream import ItemStream


def main(options: Options, token: str) -> None:
    run_replica("scoring", _wire, options, token)


async def _wire(server: Server, backends: Backends, options: Options) -> list[Background]:
    registry, worker = backends.registry(), Worker()
    scorer, beside = wiring.add_calls(server, registry, worker, options)
    return [*beside, ItemStream(backends.cluster, registry.catalog, worker, scorer)]
