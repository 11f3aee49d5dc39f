"""A server's certificate, which is taken up afresh when its files change."""

import asyncio
import logging
import ssl
from pathlib import Path

import grpc

from knowtree.errors import KnowtreeError
from knowtree.runtime.worker import until

_log = logging.getLogger("knowtree_tls")
_LOOK_SECONDS = 2


class Certificate:
    def __init__(self, chain: Path, key: Path) -> None:
        self._chain, self._key, self._pair = chain, key, (b"", b"")
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._load()

    def for_grpc(self) -> grpc.ServerCredentials:
        def current() -> grpc.ServerCertificateConfiguration:
            return grpc.ssl_server_certificate_configuration([self._pair])

        return grpc.dynamic_ssl_server_credentials(current(), current)

    async def run(self, stopping: asyncio.Event) -> None:
        async def loop() -> None:
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                try:
                    self._load()
                except KnowtreeError as error:
                    _log.error("%s; keeping the certificate before it", error)

        await until(stopping, loop())

    def _load(self) -> None:
        try:
            pair = (self._key.read_bytes(), self._chain.read_bytes())
            if pair != self._pair:
                # A load that fails halfway spoils its context, so another takes the risk.
                for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.context):
                    context.load_cert_chain(self._chain, self._key, password="")
                self._pair = pair
        except OSError as error:
            raise KnowtreeError(
                f"{self._chain} and {self._key} are not a certificate and its key in PEM, "
                f"with no passphrase ({error.strerror})"
            ) from error
