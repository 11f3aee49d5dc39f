"""Adds training's calls to a server, whether that is embedded or on Kafka."""

from knowtree.contracts import calls
from knowtree.runtime.options import Options
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Board
from knowtree.storage.registry import Registry
from knowtree_training.claims import Claims
from knowtree_training.job_protocol import Place
from knowtree_training.jobs import Queue
from knowtree_training.runner import Runner
from knowtree_training.schedule import Schedule, intervals_of
from knowtree_training.versions import Versions


def add_calls(
    server: Server,
    registry: Registry,
    board: Board,
    worker: Worker,
    options: Options,
    place: Place,
    lease_seconds: float,
) -> list[Background]:
    """The registry is used on `worker`. Returns what must run beside the calls."""
    queue, versions = Queue(board, registry.catalog, worker), Versions(registry, worker)
    server.add(
        {
            calls.START_JOB: queue.start,
            calls.LIST_JOBS: lambda asked: queue.latest(asked.limit),
            calls.GET_JOB: lambda asked: queue.get(asked.id),
            calls.CANCEL_JOB: lambda asked: queue.cancel(asked.id),
            calls.LIST_VERSIONS: lambda asked: versions.listed(asked.kind, asked.name),
            calls.ADD_VERSION: lambda asked: versions.add(
                asked.kind, asked.name, asked.file, asked.activate
            ),
            calls.ADD_TABLE: lambda asked: versions.add_table(asked.name, asked.file),
            calls.GET_VERSION_FILE: lambda asked: versions.file(
                asked.kind, asked.name, asked.version
            ),
            calls.ACTIVATE: lambda asked: versions.activate(asked.kind, asked.name, asked.version),
            calls.ROLL_BACK: lambda asked: versions.roll_back(
                asked.kind, asked.name, asked.replaces
            ),
        }
    )
    runner = Runner(Claims(board, lease_seconds), registry, worker, place)
    return [runner, Schedule(intervals_of(options.schedule), queue, board, registry, worker)]
