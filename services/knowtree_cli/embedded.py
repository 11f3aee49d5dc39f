"""Wires the handlers to SQLite, HTTP and gRPC in one process."""

import asyncio
import gc
import ipaddress
import json
import os
import signal
import socket
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import filelock
import uvicorn

from knowtree.backends.folder import FolderArtifacts
from knowtree.backends.sqlite import SqliteBackend
from knowtree.catalog import Catalog
from knowtree.errors import KnowtreeError
from knowtree.evidence.warm_up import compile_kernels
from knowtree.tables.writer import replacing
from knowtree.transport import http, rpc
from knowtree.transport.worker import Worker
from knowtree_belief import rpc as belief_rpc
from knowtree_belief.http import belief_routes
from knowtree_belief.students import Students
from knowtree_cli import display
from knowtree_cli.folder import DataFolder
from knowtree_ingest import rpc as ingest_rpc
from knowtree_ingest.evidence import Ingest
from knowtree_ingest.http import catalog_routes, event_schemas, evidence_routes
from knowtree_ingest.publishing import Publishing

_GRACE_SECONDS = 10
_SHORTEST_TOKEN = 16


class Settings(NamedTuple):
    data: Path
    host: str
    port: int
    grpc_port: int
    token: str | None
    cache_bytes: int


def run(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM, then finish the calls in progress."""
    folder = DataFolder(settings.data)
    os.umask(0o077)
    with ExitStack() as stack:
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder.path / "lock", timeout=0))
            token = (settings.token or folder.ensure_token()).strip()
        except filelock.Timeout as error:
            raise KnowtreeError(f"another server is using {folder.path}") from error
        except OSError as error:
            raise KnowtreeError(f"cannot use {folder.path}: {error.strerror}") from error
        if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
            raise KnowtreeError(f"the token must be at least {_SHORTEST_TOKEN} ASCII characters")
        folder.address.unlink(missing_ok=True)
        stack.callback(folder.address.unlink, missing_ok=True)
        backend = stack.enter_context(closing(SqliteBackend(folder.path / "knowtree.sqlite")))
        worker = stack.enter_context(Worker())
        listener = stack.enter_context(_listen(settings.host, settings.port))
        with display.progress("Compiling the network (only the first start takes long)"):
            compile_kernels()
        with asyncio.Runner(loop_factory=uvicorn.Config("").get_loop_factory()) as runner:
            runner.run(_serve(settings, folder, token, backend, worker, listener))


async def _serve(
    settings: Settings,
    folder: DataFolder,
    token: str,
    backend: SqliteBackend,
    worker: Worker,
    listener: socket.socket,
) -> None:
    catalog = Catalog(backend, FolderArtifacts(folder.path / "artifacts"))
    ingest, publishing = Ingest(catalog, backend, worker), Publishing(catalog, backend, worker)
    students = Students(catalog, backend, backend, worker, settings.cache_bytes)

    rpc_server = rpc.new_server(token)
    services = ingest_rpc.add_servicers(rpc_server, ingest, publishing)
    await rpc.announce(rpc_server, services + belief_rpc.add_servicers(rpc_server, students))
    ip, port = listener.getsockname()[:2]
    host = f"[{ip}]" if ":" in ip else ip
    try:
        grpc_port = rpc_server.add_insecure_port(f"{host}:{settings.grpc_port}")
    except RuntimeError as error:
        message = f"cannot listen on {host}:{settings.grpc_port}; choose another --grpc-port"
        raise KnowtreeError(message) from error
    await rpc_server.start()

    routers = [belief_routes(students), evidence_routes(ingest), catalog_routes(publishing)]
    # No access log: query strings hold students' ids.
    config = uvicorn.Config(
        http.application(routers, token, event_schemas()),
        lifespan="off",
        ws="none",
        access_log=False,
        log_level="warning",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    http_server = uvicorn.Server(config)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, http_server.handle_exit)
    # A batch makes many short-lived objects and no cycles, so collecting often only costs time.
    gc.freeze()
    gc.set_threshold(100_000)
    _announce(
        folder, settings, ip, {"http": f"http://{host}:{port}", "grpc": f"{host}:{grpc_port}"}
    )
    try:
        await http_server.serve([listener])
    finally:
        await rpc_server.stop(_GRACE_SECONDS)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise KnowtreeError(f"cannot listen on {host}:{port}: {error.strerror}") from error


def _announce(folder: DataFolder, settings: Settings, ip: str, address: dict[str, str]) -> None:
    with replacing(folder.address) as out:
        out.write(json.dumps(address).encode())
    display.say(f"HTTP on {address['http']}, gRPC on {address['grpc']}")
    if not settings.token:
        display.say(f"The token is in {folder.token}")
    if not ipaddress.ip_address(ip).is_loopback:
        display.note("this server speaks plain text; put a TLS proxy between it and the network")
