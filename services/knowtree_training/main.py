"""One replica of training, on Kafka."""

from knowtree.runtime.backends import Backends
from knowtree.runtime.options import Options
from knowtree.runtime.replica import run_replica
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree.storage.kafka.jobs import JobsTopic
from knowtree_training import wiring
from knowtree_training.job_protocol import Place


def main(options: Options, token: str) -> None:
    run_replica("training", _wire, options, token)


async def _wire(server: Server, backends: Backends, options: Options) -> list[Background]:
    board = JobsTopic(backends.cluster)
    await board.read()
    backends.watch(board.follow())
    place, lease = Place(files=options.files), backends.cluster.settings.session_seconds
    return wiring.add_calls(server, backends.registry(), board, Worker(), options, place, lease)
