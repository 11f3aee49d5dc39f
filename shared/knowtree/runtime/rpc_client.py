"""The client with which one service calls the others: `Client`'s methods, over gRPC."""

import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import httpx
from google.protobuf.json_format import ParseDict, ParseError
from pydantic_core import from_json

from knowtree.client import Client
from knowtree.client.session import send, with_retries
from knowtree.contracts.calls import EVERY_CALL, Call
from knowtree.errors import KnowtreeError, NotFoundError, UnavailableError
from knowtree.runtime import channels
from knowtree.runtime.application import GRPC_PORT_HEADER
from knowtree.runtime.documents import one_or_many
from knowtree.runtime.rpc import messages_of, path_of
from knowtree.runtime.rpc_replies import value_of

_WAIT_SECONDS = 300
_BY_ROUTE = {call.route: call for call in EVERY_CALL.values()}
# A headless service's name has every replica's address.
_OPTIONS = [*channels.OPTIONS, ("grpc.lb_policy_name", "round_robin")]


class RpcClient(Client):
    """It is given HTTP addresses, and asks at each for the gRPC port on the same host.

    A request of the kind "each" must be an array of events to submit.
    """

    def __init__(
        self, url: str, token: str, urls: Mapping[str, str | None], ca: Path | None
    ) -> None:
        super().__init__(url, token, urls=urls, proxies=False, ca=ca)
        self._ca = ca
        self._addresses: dict[httpx.URL, str] = {}
        self._channels: dict[str, grpc.Channel] = {}
        self._connecting = threading.Lock()

    def close(self) -> None:
        super().close()
        for channel in self._channels.values():
            channel.close()

    def _call(
        self, service: str, method: str, path: str, body: bytes | None = None, /, **query: Any
    ) -> Any:
        call = _BY_ROUTE[f"{method} /{path}"]
        reply = self._reply_to(call, body, query)
        if call.body == "each":
            return {"results": [value_of(call.reply, result) for result in reply.results]}
        return from_json(reply.file) if hasattr(reply, "file") else value_of(call.reply, reply)

    def _fetch(
        self, service: str, method: str, path: str, body: bytes | None = None, /, **query: Any
    ) -> bytes:
        return bytes(self._reply_to(_BY_ROUTE[f"{method} /{path}"], body, query).file)

    def _reply_to(self, call: Call, body: bytes | None, query: dict[str, Any]) -> Any:
        session = self._session_of(call.service)
        attempt = partial(self._send, session, call, _request_of(call, body or b"", query))
        return with_retries(attempt, session.base_url)

    def _send(self, session: httpx.Client, call: Call, request: Any) -> Any:
        method = self._channel_to(session).unary_unary(
            path_of(call.rpc), type(request).SerializeToString, messages_of(call.rpc)[1].FromString
        )
        try:
            return method(request, _WAIT_SECONDS, tuple(self._headers.items()))
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                raise NotFoundError(f"{call.service} does not run at {session.base_url}") from None
            kind = channels.kind_of(error)
            if kind is UnavailableError:  # it may have started again on another port
                self._addresses.pop(session.base_url, None)
            raise kind(error.details()) from None

    def _channel_to(self, session: httpx.Client) -> grpc.Channel:
        url = session.base_url
        address = self._addresses.get(url)
        if address is None:
            health = send(session, session.build_request("GET", "/healthz"))
            port = health.headers.get(GRPC_PORT_HEADER)
            if port is None:
                raise UnavailableError("it names no gRPC port, so it may be an earlier release")
            host = f"[{url.host}]" if ":" in url.host else url.host
            address = self._addresses[url] = f"{host}:{port}"
        with self._connecting:
            if address not in self._channels:
                self._channels[address] = (
                    grpc.secure_channel(address, channels.trusting(self._ca), _OPTIONS)
                    if url.scheme == "https"
                    else grpc.insecure_channel(address, _OPTIONS)
                )
            return self._channels[address]


def _request_of(call: Call, body: bytes, query: dict[str, Any]) -> Any:
    """The message for what HTTP would have in a request's body and query string."""
    kind, _ = messages_of(call.rpc)
    if call.body == "each":
        return kind(json=map(bytes, one_or_many(body)))
    fields = from_json(body) if call.body == "json" else query
    if call.body == "items":
        fields = query | {"items": from_json(body)}
    try:
        return ParseDict(fields, kind(file=body) if call.body == "file" else kind())
    except ParseError as error:
        raise KnowtreeError(str(error)) from error
