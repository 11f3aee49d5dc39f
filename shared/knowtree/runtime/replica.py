"""Runs one replica of a service on Kafka."""

from collections.abc import Awaitable, Callable, Sequence

from knowtree.runtime.backends import Backends, opened
from knowtree.runtime.options import Options
from knowtree.runtime.server import Background, Server, run_loop
from knowtree.storage.settings import Settings
from knowtree.telemetry import logs, tracing

Wiring = Callable[[Server, Backends, Options], Awaitable[Sequence[Background]]]
"""Adds a service's calls to the server, and returns the work that must run beside them."""


def run_replica(
    service: str, wire: Wiring, options: Options, token: str, *, with_redis: bool = False
) -> None:
    """Until SIGINT or SIGTERM. Then the calls and the batch in progress are finished."""
    settings = Settings.read()
    logs.start(service)
    tracing.start(service)

    async def serve() -> None:
        server = Server(options, token)
        async with opened(settings, with_redis=with_redis) as backends:
            server.credentials.withdrawn = backends.log.notebook.withdrawn
            await server.serve(await wire(server, backends, options))

    run_loop(serve())
