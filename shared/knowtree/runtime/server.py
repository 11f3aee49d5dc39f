"""Serves handlers over HTTP and gRPC, for the embedded server and for each distributed service."""

import asyncio
import gc
import ipaddress
import logging
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol

import grpc
import uvicorn
from starlette.types import ASGIApp

from knowtree.contracts.calls import Call
from knowtree.errors import KnowtreeError
from knowtree.runtime import rpc_server
from knowtree.runtime.application import application
from knowtree.runtime.credentials import Credentials
from knowtree.runtime.http import Handler
from knowtree.runtime.options import Options
from knowtree.runtime.provider import provider_of
from knowtree.runtime.security import Security
from knowtree.runtime.tls import Certificate
from knowtree.runtime.worker import first_refusal
from knowtree.telemetry import pulse

GRACE_SECONDS = 10
_log = logging.getLogger("knowtree_server")


class Background(Protocol):
    """Work that runs beside a server's calls."""

    async def run(self, stopping: asyncio.Event) -> None: ...


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    with asyncio.Runner(
        loop_factory=uvicorn.Config("", log_config=None).get_loop_factory()
    ) as runner:
        runner.run(main)


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _log_address(address: dict[str, str]) -> None:
    _log.info("HTTP on %s, gRPC on %s", address["http"], address["grpc"])


class Server:
    """Add a service's calls, and then `serve`."""

    def __init__(self, options: Options, token: str) -> None:
        self._options = options
        self.security = security = Security.read()
        self.credentials = Credentials(token, provider_of(security), security.audience)
        chain, key = security.tls_certificate, security.tls_key
        self._certificate = Certificate(chain, key) if chain and key else None
        self._rpc: grpc.aio.Server = rpc_server.new_server(self.credentials)
        self._handlers: dict[Call, Handler] = {}
        self.console: ASGIApp | None = None
        self.fault: Callable[[], str] = lambda: ""
        """Says why the server cannot take writes now, if it cannot."""
        self.stopping = asyncio.Event()
        """Set by SIGINT and SIGTERM."""

    def add(self, handlers: Mapping[Call, Handler]) -> None:
        self._handlers |= handlers

    @cached_property
    def address(self) -> dict[str, str]:
        """The `http` and `grpc` addresses. The first use takes both ports."""
        ip, port = self._listener.getsockname()[:2]
        asked = f"{_bracketed(ip)}:{self._options.grpc_port}"
        try:
            grpc_port = (
                self._rpc.add_secure_port(asked, self._certificate.for_grpc())
                if self._certificate
                else self._rpc.add_insecure_port(asked)
            )
        except RuntimeError as error:
            raise KnowtreeError(f"cannot listen on {asked}; choose another --grpc-port") from error
        scheme, host = "https" if self._certificate else "http", _bracketed(ip)
        return {"http": f"{scheme}://{host}:{port}", "grpc": f"{host}:{grpc_port}"}

    def advertised_address(self) -> str:
        """Where another machine can make gRPC calls to this very process."""
        bound, _, port = self.address["grpc"].rpartition(":")
        host = _bracketed(self._options.advertised_host.strip("[]")) or bound
        return f"{socket.gethostname() if host in ('0.0.0.0', '[::]') else host}:{port}"

    async def serve(
        self,
        beside: Sequence[Background] = (),
        ready: Callable[[dict[str, str]], None] = _log_address,
    ) -> None:
        """Until `stopping` is set, and the calls in progress and the work `beside` are done."""
        async with first_refusal() as tasks:
            for work in (*beside, *filter(None, [self._certificate])):
                tasks.create_task(work.run(self.stopping))
            with self._listener:
                await self._serve(ready)

    async def _serve(self, ready: Callable[[dict[str, str]], None]) -> None:
        http, loop = _Uvicorn(self._http_config()), asyncio.get_running_loop()

        def stop(*_: object) -> None:
            http.should_exit = True
            loop.call_soon_threadsafe(self.stopping.set)

        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, stop)
        services = rpc_server.add_calls(self._rpc, self._handlers)
        checks = rpc_server.announce(self._rpc, services, self._troubles)
        address = self.address
        await self._rpc.start()
        gc.freeze()
        is_local = ipaddress.ip_address(self._listener.getsockname()[0]).is_loopback
        if not (self._certificate or is_local):
            _log.warning("this server speaks plain text; set KNOWTREE_TLS_CERTIFICATE and _KEY")
        try:
            ready(address)
            await http.serve([self._listener])
        finally:
            checks.cancel()
            await self._rpc.stop(GRACE_SECONDS)

    def _troubles(self) -> list[str]:
        loops = pulse.stalled(self._options.stall_seconds)
        stalls = [f"the loop that reads {name} has stalled; restart the server" for name in loops]
        return [*stalls, *filter(None, [self.fault()])]

    def _http_config(self) -> uvicorn.Config:
        services = {call.service for call in self._handlers}
        about = {"x-services": sorted(services | {"console"} if self.console else services)}
        certificate, origins = self._certificate, self.security.origins
        grpc_port = self.address["grpc"].rpartition(":")[2]
        return uvicorn.Config(
            application(
                self._handlers,
                self.credentials,
                self._troubles,
                about,
                grpc_port,
                self.console,
                origins,
            ),
            lifespan="off",
            ws="none",
            access_log=False,  # query strings hold students' ids
            log_config=None,
            ssl_context_factory=(lambda *_: certificate.context) if certificate else None,
            # Longer than proxies keep an idle connection, so that none sends on one being closed.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )

    @cached_property
    def _listener(self) -> socket.socket:
        host, port = self._options.host, self._options.port
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family)
        except OSError as error:
            raise KnowtreeError(f"cannot listen on {host}:{port}: {error.strerror}") from error


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
