"""Wires the handlers to SQLite in one process."""

import json
import os
from contextlib import ExitStack, closing
from pathlib import Path

import filelock

from knowtree.backends.artifacts import Artifacts
from knowtree.backends.backups import DATABASE
from knowtree.backends.sqlite import SqliteBackend
from knowtree.errors import KnowtreeError
from knowtree.evidence.warm_up import compile_kernels
from knowtree.registry import Registry
from knowtree.tables.writer import replacing
from knowtree.telemetry import logs, tracing
from knowtree.transport.credentials import Credentials
from knowtree.transport.worker import Worker, first_refusal
from knowtree_cli import display, wiring
from knowtree_cli.folder import DataFolder
from knowtree_cli.resources import Resources
from knowtree_cli.serving import Endpoint, Front, run_loop
from knowtree_ingest.evidence import Ingest
from knowtree_ingest.held import Holdings
from knowtree_ingest.privacy import Privacy
from knowtree_ingest.publishing import Publishing
from knowtree_ingest.records import Intake
from knowtree_ingest.standards import Standards
from knowtree_training.brief import Place

_LEASE_SECONDS = 4
"""How long after a restart a job that was running is taken up again."""


def run(data: Path, endpoint: Endpoint, own_token: str | None, resources: Resources) -> None:
    """Serve until SIGINT or SIGTERM, then finish the calls in progress."""
    folder = DataFolder(data)
    os.umask(0o077)
    logs.start("server", is_talkative=False)
    tracing.start("server")

    def ready(address: dict[str, str]) -> None:
        with replacing(folder.address) as out:
            out.write(json.dumps(address).encode())
        display.say(f"HTTP on {address['http']}, gRPC on {address['grpc']}")
        if not own_token:
            display.say(f"The token is in {folder.token}")
        display.say(f"The console is at {address['http']}/console/; `knowtree console` signs in")

    async def serve() -> None:
        registry = Registry(log, Artifacts(folder.path / "artifacts"))
        catalog, front = registry.catalog, Front(endpoint, token)
        students, drift = wiring.belief(
            front, catalog, log, log, worker, worker, resources.cache_bytes
        )
        for_items, predictor = wiring.difficulty(front, registry, worker, resources)
        students.look_up = predictor.predict
        front.add_console({})
        ingest = Ingest(catalog, log, log, worker)
        ingest.sample = drift.offer
        front.add_ingest(
            Intake(ingest, Standards(ingest, catalog, log, worker, worker)),
            Publishing(catalog, log, worker, worker),
            Privacy(catalog, log, log, worker, worker),
            Holdings(catalog, log, log, worker, worker),
        )
        place = Place(data=data.absolute(), files=resources.files or data / "files")
        beside = [
            drift,
            *for_items,
            wiring.scoring(front, registry, worker, resources)[0],
            wiring.forecast(front, registry, worker, resources, log, log),
            *wiring.training(front, registry, worker, resources, log, place, _LEASE_SECONDS),
        ]
        async with first_refusal() as tasks:
            for each in beside:
                tasks.create_task(each.run(front.stopping))
            await front.serve(ready)

    with ExitStack() as stack:
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder.path / "lock", timeout=0))
            token = Credentials(own_token or folder.ensure_token()).token
        except filelock.Timeout as error:
            raise KnowtreeError(f"another server is using {folder.path}") from error
        except OSError as error:
            raise KnowtreeError(f"cannot use {folder.path}: {error.strerror}") from error
        folder.address.unlink(missing_ok=True)
        stack.callback(folder.address.unlink, missing_ok=True)
        log = stack.enter_context(closing(SqliteBackend(folder.path / DATABASE)))
        worker = stack.enter_context(Worker())
        with display.progress("Compiling the network (only the first start takes long)"):
            compile_kernels()
        run_loop(serve())
