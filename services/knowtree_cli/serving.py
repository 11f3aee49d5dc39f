"""Serves handlers over HTTP and gRPC, for the embedded server and for each distributed service."""

import asyncio
import gc
import ipaddress
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import grpc
import uvicorn
from fastapi import APIRouter
from starlette.types import ASGIApp

from knowtree.client import Client
from knowtree.contracts.jobs import Kind
from knowtree.errors import KnowtreeError
from knowtree.transport import http, rpc
from knowtree_belief import rpc as belief_rpc
from knowtree_belief.classes import Classes
from knowtree_belief.http import belief_routes, class_routes
from knowtree_belief.students import Students
from knowtree_cli import display
from knowtree_difficulty import rpc as difficulty_rpc
from knowtree_difficulty.http import difficulty_routes
from knowtree_difficulty.predicting import Predictor
from knowtree_forecast import rpc as forecast_rpc
from knowtree_forecast.forecasting import Forecaster
from knowtree_forecast.http import forecast_routes
from knowtree_ingest import http as ingest_http
from knowtree_ingest import rpc as ingest_rpc
from knowtree_ingest.evidence import Ingest
from knowtree_ingest.privacy import Privacy
from knowtree_ingest.publishing import Publishing
from knowtree_scoring import rpc as scoring_rpc
from knowtree_scoring.http import scoring_routes
from knowtree_scoring.suggesting import Scorer
from knowtree_training import http as training_http
from knowtree_training import rpc as training_rpc
from knowtree_training.jobs import Queue
from knowtree_training.versions import Versions

if TYPE_CHECKING:
    from knowtree.items.difficulty import DifficultyModel
    from knowtree.items.points import PointsModel

GRACE_SECONDS = 10
_SHORTEST_TOKEN = 16


class Endpoint(NamedTuple):
    host: str
    port: int
    grpc_port: int


class Resources(NamedTuple):
    cache_bytes: int
    difficulty: Path | None
    points: Path | None
    threads: int
    files: Path | None
    schedule: dict[Kind, int]
    urls: Mapping[str, str | None] = {}
    """The other services' addresses."""

    def difficulty_model(self) -> "DifficultyModel | None":
        if self.difficulty is None:
            return None
        from knowtree import difficulty

        return difficulty.load(self.difficulty, threads=self.threads)

    def points_model(self) -> "PointsModel | None":
        if self.points is None:
            return None
        from knowtree import points

        return points.load(self.points)


class Background(Protocol):
    async def run(self, stopping: asyncio.Event) -> None: ...


def checked_token(token: str) -> str:
    token = token.strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise KnowtreeError(f"the token must be at least {_SHORTEST_TOKEN} ASCII characters")
    return token


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    with asyncio.Runner(loop_factory=uvicorn.Config("").get_loop_factory()) as runner:
        runner.run(main)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class Front:
    def __init__(self, endpoint: Endpoint, token: str) -> None:
        self._endpoint, self.token = endpoint, token
        self._rpc: grpc.aio.Server = rpc.new_server(token)
        self._services: list[str] = []
        self._routers: list[APIRouter] = []
        self._urls: Mapping[str, str | None] | None = None
        self.stopping = asyncio.Event()
        """Set by SIGINT and SIGTERM."""

    def add_ingest(self, ingest: Ingest, publishing: Publishing, privacy: Privacy) -> None:
        self._services += ingest_rpc.add_servicers(self._rpc, ingest, publishing, privacy)
        self._routers += [
            ingest_http.evidence_routes(ingest),
            ingest_http.catalog_routes(publishing),
            ingest_http.privacy_routes(privacy),
        ]

    def add_belief(self, students: Students, classes: Classes) -> None:
        self._services += belief_rpc.add_servicers(self._rpc, students, classes)
        self._routers += [belief_routes(students), class_routes(classes)]

    def add_console(self, urls: Mapping[str, str | None]) -> None:
        """A service with no address in `urls` is called at ingest's, and that at this server's."""
        self._urls = urls

    def add_difficulty(self, predictor: Predictor) -> None:
        self._services += difficulty_rpc.add_servicers(self._rpc, predictor)
        self._routers.append(difficulty_routes(predictor))

    def add_scoring(self, scorer: Scorer) -> None:
        self._services += scoring_rpc.add_servicers(self._rpc, scorer)
        self._routers.append(scoring_routes(scorer))

    def add_forecast(self, forecaster: Forecaster) -> None:
        self._services += forecast_rpc.add_servicers(self._rpc, forecaster)
        self._routers.append(forecast_routes(forecaster))

    def add_training(self, queue: Queue, versions: Versions) -> None:
        self._services += training_rpc.add_servicers(self._rpc, queue, versions)
        self._routers += [training_http.job_routes(queue), training_http.registry_routes(versions)]

    async def serve(self, ready: Callable[[dict[str, str]], None] = lambda _: None) -> None:
        """Until `stopping` is set and the calls in progress are done."""
        with self._listen() as listener:
            await self._serve(listener, ready)

    async def _serve(
        self, listener: socket.socket, ready: Callable[[dict[str, str]], None]
    ) -> None:
        pages = self._console(listener)
        # No access log: query strings hold students' ids.
        config = uvicorn.Config(
            http.application(self._routers, self.token, ingest_http.event_schemas(), pages),
            lifespan="off",
            ws="none",
            access_log=False,
            log_level="warning",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        server, loop = _Server(config), asyncio.get_running_loop()

        def stop(*_: object) -> None:
            server.should_exit = True
            loop.call_soon_threadsafe(self.stopping.set)

        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, stop)
        address = await self._start_rpc(listener)
        gc.freeze()
        display.say(f"HTTP on {address['http']}, gRPC on {address['grpc']}")
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            display.note(
                "this server speaks plain text; put a TLS proxy between it and the network"
            )
        try:
            ready(address)
            await server.serve([listener])
        finally:
            await self._rpc.stop(GRACE_SECONDS)

    def _console(self, listener: socket.socket) -> ASGIApp | None:
        if self._urls is None:
            return None
        from knowtree_console.app import console

        ip, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(ip, f"[{ip}]" if ":" in ip else ip)
        server = Client(f"http://{host}:{port}", self.token, urls=self._urls, proxies=False)
        return console(server, self.token)

    async def _start_rpc(self, listener: socket.socket) -> dict[str, str]:
        await rpc.announce(self._rpc, self._services)
        ip, port = listener.getsockname()[:2]
        host = f"[{ip}]" if ":" in ip else ip
        asked = f"{host}:{self._endpoint.grpc_port}"
        try:
            grpc_port = self._rpc.add_insecure_port(asked)
        except RuntimeError as error:
            raise KnowtreeError(f"cannot listen on {asked}; choose another --grpc-port") from error
        await self._rpc.start()
        return {"http": f"http://{host}:{port}", "grpc": f"{host}:{grpc_port}"}

    def _listen(self) -> socket.socket:
        host, port, _ = self._endpoint
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family)
        except OSError as error:
            raise KnowtreeError(f"cannot listen on {host}:{port}: {error.strerror}") from error
