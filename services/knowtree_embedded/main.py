"""Wires the handlers to SQLite in one process."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path
from typing import Any

import filelock
import httpx

from knowtree.client import Client
from knowtree.engine.warm_up import compile_kernels
from knowtree.errors import KnowtreeError
from knowtree.formats.tables.writer import replacing
from knowtree.runtime.access import OWNER, acting_as
from knowtree.runtime.credentials import Credentials
from knowtree.runtime.options import Options
from knowtree.runtime.server import Background, Server, run_loop
from knowtree.runtime.worker import Worker
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.backups import DATABASE
from knowtree.storage.folder import DataFolder
from knowtree.storage.registry import Registry
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree.telemetry import logs, tracing
from knowtree_belief import wiring as belief
from knowtree_console.app import console
from knowtree_difficulty import wiring as difficulty
from knowtree_embedded.disk import DiskWatch
from knowtree_forecast import wiring as forecast
from knowtree_ingest import wiring as ingest
from knowtree_scoring import wiring as scoring
from knowtree_training import wiring as training
from knowtree_training.job_protocol import Place
from knowtree_training.schedule import intervals_of

_LEASE_SECONDS = 4
"""How long after a restart a job that was running is taken up again."""


def main(
    data: Path,
    options: Options,
    given_token: str | None,
    say: Callable[[str], None],
    progress: Callable[[str], AbstractContextManager[object]],
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the calls in progress."""
    folder = DataFolder(data)
    intervals_of(options.schedule)  # a bad one is refused before anything slow
    os.umask(0o077)
    logs.start("server", is_talkative=False)
    tracing.start("server")

    def ready(address: dict[str, str]) -> None:
        with replacing(folder.address) as out:
            out.write(json.dumps(address).encode())
        say(f"HTTP on {address['http']}, gRPC on {address['grpc']}")
        if not given_token:
            say(f"The token is in {folder.token}")
        say(f"The console is at {address['http']}/console/; `knowtree console` signs in")

    async def serve() -> None:
        server = Server(options, token)
        server.credentials.withdrawn = log.notebook.withdrawn
        server.fault = lambda: log.fault
        beside = _wire(server, folder, log, worker, options)
        server.console = console(_client_of(server), server.credentials, server.security)
        await server.serve(beside, ready)

    with ExitStack() as stack:
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder.path / "lock", timeout=0))
            token = Credentials(given_token or folder.ensure_token()).token
        except filelock.Timeout as error:
            raise KnowtreeError(f"another server is using {folder.path}") from error
        except OSError as error:
            raise KnowtreeError(f"cannot use {folder.path}: {error.strerror}") from error
        folder.address.unlink(missing_ok=True)
        stack.callback(folder.address.unlink, missing_ok=True)
        log = stack.enter_context(closing(SqliteBackend(folder.path / DATABASE)))
        worker = stack.enter_context(Worker())
        with progress("Compiling the network (only the first start takes long)"):
            compile_kernels()
        run_loop(serve())


def _wire(
    server: Server, folder: DataFolder, log: SqliteBackend, worker: Worker, options: Options
) -> list[Background]:
    """The log is also the store, the index and the board. One worker does all that uses it."""
    registry = Registry(log, Artifacts(folder.path / "artifacts"))
    predictor, beside_difficulty = difficulty.add_calls(server, registry, worker, options)
    _, beside_scoring = scoring.add_calls(server, registry, worker, options)
    engine = belief.engine_on(registry.catalog, log, log, worker, options.cache_bytes)
    students = belief.add_calls(server, engine, log, worker, predictor.predict)

    async def choose(queries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        with acting_as(OWNER):
            return await students.next_items(queries)

    storage = ingest.Storage(registry, log, log, log, worker, worker)
    intake = ingest.intake_on(storage, worker)
    intake.ingest.sample = engine.drift.offer
    ingest.add_calls(server, storage, intake, choose)
    place = Place(data=folder.path.absolute(), files=options.files or folder.path / "files")
    return [
        DiskWatch(log, worker),
        engine.drift,
        *beside_difficulty,
        *beside_scoring,
        *forecast.add_calls(server, registry, log, log, worker, options),
        *training.add_calls(server, registry, log, worker, options, place, _LEASE_SECONDS),
    ]


def _client_of(server: Server) -> Client:
    """For the console, which calls this same process."""
    url = server.address["http"].replace("//0.0.0.0:", "//127.0.0.1:").replace("[::]", "[::1]")
    # The socket is this process's own, and its certificate need not name this address.
    unchecked = httpx.create_ssl_context(verify=False)
    return Client(url, server.credentials.token, proxies=False, ca=unchecked)
