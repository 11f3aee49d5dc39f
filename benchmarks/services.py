"""The calls of `server`, on one replica of each distributed service."""

import tempfile
from pathlib import Path

from benchmarks.server import Doors, measure
from tests.stack.deployment import Deployment
from tests.stack.servers import running


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(folder)) as servers,
        Deployment(servers, Path(folder), session_seconds=10) as deployment,
    ):
        replicas = deployment.scale(ingest=1, belief=1).replicas
        addresses = ({"http": replica.url, "grpc": replica.grpc} for replica in replicas)
        doors = Doors(*addresses, replicas[0].metadata, deployment.settle)
        measure(doors, deployment.run, Path(folder))
