"""One service's gRPC calls to another."""

import time
from collections.abc import Mapping
from typing import Any

import grpc

from knowtree.errors import UnavailableError
from knowtree.runtime import channels
from knowtree.runtime.access import Caller
from knowtree.runtime.credentials import Credentials
from knowtree.runtime.rpc import messages_of, path_of
from knowtree.runtime.security import Security
from knowtree.telemetry import tracing

_WAIT_SECONDS = 15
_TOKEN_SECONDS = 300


class Peer:
    """A channel to one address. It is for the event loop."""

    def __init__(self, address: str, security: Security, passport: Passport, name: str) -> None:
        """With a `name`, the call is over TLS, and the peer's certificate must be for that name."""
        self._passport = passport
        if name:
            trust = channels.trusting(security.tls_ca)
            options = [*channels.OPTIONS, ("grpc.ssl_target_name_override", name)]
            self._channel = grpc.aio.secure_channel(address, trust, options)
        else:
            self._channel = grpc.aio.insecure_channel(address, channels.OPTIONS)
        self._methods: dict[str, Any] = {}

    async def call(self, rpc: str, fields: Mapping[str, object]) -> Any:
        """The reply's message. A refusal is raised as the error that the peer had."""
        request, reply = messages_of(rpc)
        if rpc not in self._methods:
            self._methods[rpc] = self._channel.unary_unary(
                path_of(rpc), request.SerializeToString, reply.FromString
            )
        trace = [(name, value.decode()) for name, value in tracing.headers(tracing.current())]
        metadata = [("authorization", f"Bearer {self._passport.token()}"), *trace]
        try:
            return await self._methods[rpc](
                request(**fields), timeout=_WAIT_SECONDS, metadata=metadata
            )
        except grpc.aio.AioRpcError as error:
            kind = channels.kind_of(error)
            if error.code() is grpc.StatusCode.UNAUTHENTICATED:  # no fault of our own caller's
                kind = UnavailableError
            raise kind(f"{rpc} failed: {error.details()}") from None

    async def close(self) -> None:
        await self._channel.close(_WAIT_SECONDS)


class Passport:
    """A short-lived token with only these grants, so that the server's own is never sent."""

    def __init__(self, credentials: Credentials, caller: Caller) -> None:
        self._credentials, self._caller = credentials, caller
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        if time.time() > self._renew_at:
            self._token = self._credentials.sign(self._caller, _TOKEN_SECONDS)
            self._renew_at = time.time() + _TOKEN_SECONDS / 5
        return self._token
