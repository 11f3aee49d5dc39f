"""Serves handlers over HTTP and gRPC, for the embedded server and for each distributed service."""

import asyncio
import gc
import ipaddress
import logging
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import grpc
import httpx
import uvicorn
from fastapi import APIRouter
from starlette.types import ASGIApp

from knowtree.client import Client
from knowtree.errors import KnowtreeError
from knowtree.settings import Security
from knowtree.telemetry import pulse
from knowtree.transport import rpc_server
from knowtree.transport.application import application
from knowtree.transport.credentials import Credentials
from knowtree.transport.provider import Provider
from knowtree.transport.tls import Certificate
from knowtree.transport.worker import first_refusal
from knowtree_belief import rpc as belief_rpc
from knowtree_belief.classes import Classes
from knowtree_belief.http import belief_routes, class_routes
from knowtree_belief.students import Students
from knowtree_difficulty import rpc as difficulty_rpc
from knowtree_difficulty.http import difficulty_routes
from knowtree_difficulty.predicting import Predictor
from knowtree_forecast import rpc as forecast_rpc
from knowtree_forecast.forecasting import Forecaster
from knowtree_forecast.http import forecast_routes
from knowtree_ingest import http as ingest_http
from knowtree_ingest import rpc as ingest_rpc
from knowtree_ingest.held import Holdings
from knowtree_ingest.privacy import Privacy
from knowtree_ingest.publishing import Publishing
from knowtree_ingest.records import Intake
from knowtree_ingest.standard_routes import standard_routes
from knowtree_scoring import rpc as scoring_rpc
from knowtree_scoring.http import scoring_routes
from knowtree_scoring.suggesting import Scorer
from knowtree_training import http as training_http
from knowtree_training import rpc as training_rpc
from knowtree_training.jobs import Queue
from knowtree_training.versions import Versions

GRACE_SECONDS = 10
_log = logging.getLogger(__name__)


class Endpoint(NamedTuple):
    host: str
    port: int
    grpc_port: int
    stall_seconds: float
    """A consume loop that does not turn for so long fails the health checks."""


def _credentials_of(token: str, security: Security) -> Credentials:
    provider = security.issuer and Provider(security.issuer, security.jwks, security.tls_ca)
    return Credentials(token, provider or None, security.audience)


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    with asyncio.Runner(
        loop_factory=uvicorn.Config("", log_config=None).get_loop_factory()
    ) as runner:
        runner.run(main)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _log_address(address: dict[str, str]) -> None:
    _log.info("HTTP on %s, gRPC on %s", address["http"], address["grpc"])


class Front:
    def __init__(self, endpoint: Endpoint, token: str) -> None:
        self._endpoint, self._security = endpoint, (security := Security.read())
        self._credentials = _credentials_of(token, security)
        chain, key = security.tls_certificate, security.tls_key
        self._certificate = Certificate(chain, key) if chain and key else None
        self._rpc: grpc.aio.Server = rpc_server.new_server(self._credentials)
        self._services: list[str] = []
        self._routers: list[APIRouter] = []
        self._urls: Mapping[str, str | None] | None = None
        self.stopping = asyncio.Event()
        """Set by SIGINT and SIGTERM."""

    def client(self, url: str, urls: Mapping[str, str | None] | None = None) -> Client:
        """For another service."""
        token, ca = self._credentials.token, self._security.tls_ca
        return Client(url, token, urls=urls, proxies=False, ca=ca)

    def add_ingest(
        self, intake: Intake, publishing: Publishing, privacy: Privacy, holdings: Holdings
    ) -> None:
        ingest, standards = intake
        self._services += ingest_rpc.add_servicers(self._rpc, ingest, publishing, privacy)
        self._routers += [
            ingest_http.evidence_routes(ingest),
            ingest_http.held_routes(holdings),
            standard_routes(standards),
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

    async def serve(self, ready: Callable[[dict[str, str]], None] = _log_address) -> None:
        """Until `stopping` is set and the calls in progress are done."""
        async with first_refusal() as tasks:
            if self._certificate:
                tasks.create_task(self._certificate.run(self.stopping))
            with self._listen() as listener:
                await self._serve(listener, ready)

    async def _serve(
        self, listener: socket.socket, ready: Callable[[dict[str, str]], None]
    ) -> None:
        pages, schemas = self._console(listener), ingest_http.event_schemas()
        stalled = partial(pulse.stalled, self._endpoint.stall_seconds)
        certificate, origins = self._certificate, self._security.origins
        # No access log: query strings hold students' ids.
        config = uvicorn.Config(
            application(self._routers, self._credentials, schemas, stalled, pages, origins),
            lifespan="off",
            ws="none",
            access_log=False,
            log_config=None,
            ssl_context_factory=(lambda *_: certificate.context) if certificate else None,
            # Longer than proxies keep an idle connection, so that none sends on one being closed.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        server, loop = _Server(config), asyncio.get_running_loop()

        def stop(*_: object) -> None:
            server.should_exit = True
            loop.call_soon_threadsafe(self.stopping.set)

        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, stop)
        checks = rpc_server.announce(self._rpc, self._services, stalled)
        address = await self._start_rpc(listener)
        gc.freeze()
        if not (certificate or ipaddress.ip_address(listener.getsockname()[0]).is_loopback):
            _log.warning("this server speaks plain text; set KNOWTREE_TLS_CERTIFICATE and _KEY")
        try:
            ready(address)
            await server.serve([listener])
        finally:
            checks.cancel()
            await self._rpc.stop(GRACE_SECONDS)

    def _console(self, listener: socket.socket) -> ASGIApp | None:
        if self._urls is None:
            return None
        from knowtree_console.app import console

        if url := self._urls.get("ingest"):
            return console(self.client(url, self._urls), self._credentials, self._security)
        ip, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(ip, f"[{ip}]" if ":" in ip else ip)
        # The socket is this process's own, and its certificate need not name this address.
        own = httpx.create_ssl_context(verify=False)
        url, token = f"{self._scheme}://{host}:{port}", self._credentials.token
        return console(Client(url, token, proxies=False, ca=own), self._credentials, self._security)

    @property
    def _scheme(self) -> str:
        return "https" if self._certificate else "http"

    async def _start_rpc(self, listener: socket.socket) -> dict[str, str]:
        ip, port = listener.getsockname()[:2]
        host = f"[{ip}]" if ":" in ip else ip
        asked = f"{host}:{self._endpoint.grpc_port}"
        try:
            grpc_port = (
                self._rpc.add_secure_port(asked, self._certificate.for_grpc())
                if self._certificate
                else self._rpc.add_insecure_port(asked)
            )
        except RuntimeError as error:
            raise KnowtreeError(f"cannot listen on {asked}; choose another --grpc-port") from error
        await self._rpc.start()
        return {"http": f"{self._scheme}://{host}:{port}", "grpc": f"{host}:{grpc_port}"}

    def _listen(self) -> socket.socket:
        host, port, *_ = self._endpoint
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family)
        except OSError as error:
            raise KnowtreeError(f"cannot listen on {host}:{port}: {error.strerror}") from error
