"""One replica of difficulty, on Kafka."""

from knowtree.runtime.backends import Backends
from knowtree.runtime.options import Options
from knowtree.runtime.replica import run_replica
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree_difficulty import wiring


def main(options: Options, token: str) -> None:
    run_replica("difficulty", _wire, options, token)


async def _wire(server: Server, backends: Backends, options: Options) -> list[Background]:
    _, beside = wiring.add_calls(server, backends.registry(), Worker(), options)
    return beside
