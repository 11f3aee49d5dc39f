"""One replica of the console. It calls the others over gRPC, and needs neither Kafka nor Redis."""

from knowtree.errors import KnowtreeError
from knowtree.runtime.options import Options
from knowtree.runtime.rpc_client import RpcClient
from knowtree.runtime.server import Server, run_loop
from knowtree.telemetry import logs, tracing
from knowtree_console.app import console

_NEEDED = {"ingest": "URL", "belief": "BELIEF_URL", "training": "TRAINING_URL"}


def main(options: Options, token: str) -> None:
    """A service with no address of its own is called at ingest's."""
    for service, variable in _NEEDED.items():
        if not options.urls[service]:
            raise KnowtreeError(f"set KNOWTREE_{variable} to the HTTP address of {service}")
    logs.start("console")
    tracing.start("console")

    async def serve() -> None:
        server = Server(options, token)
        url, ca = str(options.urls["ingest"]), server.security.tls_ca
        services = RpcClient(url, token, options.urls, ca)
        server.console = console(services, server.credentials, server.security)
        await server.serve()

    run_loop(serve())
