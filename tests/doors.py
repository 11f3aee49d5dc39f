"""One call, made over HTTP or over gRPC."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import grpc
import httpx
from google.protobuf import json_format, message_factory

from knowtree import v1

RPCS = {
    f"{service.name}.{method.name}": method
    for file in Path(v1.__file__).parent.glob("*_pb2.py")
    for service in import_module(f"knowtree.v1.{file.stem}").DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
_STATUSES = {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "INTERNAL": 500, "UNKNOWN": 500}


class Call(NamedTuple):
    route: str
    rpc: str
    query: Mapping = MappingProxyType({})
    body: object = None
    """Bytes are a file, and a list is the message's first field."""


class Doors(ExitStack):
    """Each method prepares a call, and returns a function that makes it and gives its status."""

    def __init__(self, address):
        super().__init__()
        self._http = self.enter_context(
            httpx.Client(base_url=address["http"], trust_env=False, timeout=300)
        )
        options = [("grpc.max_receive_message_length", -1)]
        self._channel = self.enter_context(grpc.insecure_channel(address["grpc"], options))

    def over_http(self, call, headers):
        content = call.body if isinstance(call.body, bytes) else json.dumps(call.body)
        if call.route.endswith("/stream"):
            content = "\n".join(map(json.dumps, call.body))
        given = {"params": dict(call.query), "content": content, "headers": headers}
        request = self._http.build_request(*call.route.split(), **given)
        return lambda: self._http.send(request).status_code

    def over_grpc(self, call, headers):
        method, body = RPCS[call.rpc], call.body
        request = message_factory.GetMessageClass(method.input_type)()
        if isinstance(body, list):
            body = {method.input_type.fields[0].name: body}
        if isinstance(body, bytes):
            request.file, body = body, None
        content = json_format.ParseDict(call.query | (body or {}), request).SerializeToString()
        kind = (
            self._channel.stream_stream if method.client_streaming else self._channel.unary_stream
        )
        stub = kind(f"/{method.containing_service.full_name}/{method.name}")

        def make():
            try:
                sent = iter([content]) if method.client_streaming else content
                list(stub(sent, metadata=list(headers.items())))
            except grpc.RpcError as error:
                return _STATUSES.get(error.code().name, 400)
            return 200

        return make

    def every(self, call, headers):
        return [
            door(call, headers) for door in (self.over_http, self.over_grpc)[: 1 + bool(call.rpc)]
        ]
