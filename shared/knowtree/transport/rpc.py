"""The gRPC server around the services' servicers."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, TypeVar

import grpc
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Value
from google.protobuf.timestamp_pb2 import Timestamp
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from pydantic import BaseModel, ValidationError

from knowtree import limits
from knowtree.contracts.events import EPOCH
from knowtree.errors import (
    ConflictError,
    KnowtreeError,
    LimitError,
    NotFoundError,
    UnavailableError,
    explained,
)
from knowtree.transport.access import REFUSAL, is_allowed

Context = grpc.aio.ServicerContext[Any, Any]
Reply = TypeVar("Reply", bound=Message)
Query = TypeVar("Query", bound=BaseModel)

_CODES = {
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    ConflictError: grpc.StatusCode.FAILED_PRECONDITION,
    LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    KnowtreeError: grpc.StatusCode.INVALID_ARGUMENT,
}
_NESTED = {"answered_at", "judged_at", "graded_at", "enrolled_at", "response", "settings"}


def fields_of(message: Message) -> dict[str, Any]:
    """The fields that are set, as they would come in JSON."""
    fields = {field.name: value for field, value in message.ListFields()}
    for name in fields.keys() & _NESTED:
        try:
            fields[name] = _plain(fields[name])
        except (ValueError, OverflowError):
            fields[name] = float("nan")  # which validation refuses, naming the field
    return fields


def _plain(value: Timestamp | Value) -> object:
    if isinstance(value, Timestamp):
        return EPOCH + timedelta(0, value.seconds, value.nanos // 1000)
    return MessageToDict(value)


@asynccontextmanager
async def refusals(context: Context) -> AsyncIterator[None]:
    """End the call with the status that suits a refusal."""
    try:
        yield
    except KnowtreeError as error:
        await context.abort(
            next(_CODES[kind] for kind in _CODES if isinstance(error, kind)), str(error)
        )
    except ValidationError as error:
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, explained(error))


async def replied(
    message: Callable[..., Reply], reply: Awaitable[Mapping[str, object]], context: Context
) -> Reply:
    async with refusals(context):
        return message(**await reply)


def unary(
    handler: Callable[[Query], Awaitable[Mapping[str, object]]],
    query: type[Query],
    message: Callable[..., Reply],
) -> Callable[[Message, Context], Awaitable[Reply]]:
    """A method whose request has the fields of a `query`."""

    async def method(request: Message, context: Context) -> Reply:
        async with refusals(context):
            return message(**await handler(query(**fields_of(request))))

    return method


class _Guard(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._token = token

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        shown = str(dict(handler_call_details.invocation_metadata).get("authorization", ""))
        is_health = handler_call_details.method.startswith(f"/{health.SERVICE_NAME}/")
        if is_health or is_allowed(shown.encode(errors="replace"), self._token):
            return await continuation(handler_call_details)
        # As a stream, so that the refusal does not wait for the request's body.
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(_: object, context: Any) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, REFUSAL)


def new_server(token: str) -> grpc.aio.Server:
    # gRPC shares a port by default, which would split calls between two servers unnoticed.
    options = [("grpc.max_receive_message_length", limits.MODEL_BYTES), ("grpc.so_reuseport", 0)]
    return grpc.aio.server(interceptors=[_Guard(token)], options=options)


async def announce(server: grpc.aio.Server, services: list[str]) -> None:
    """Add health checks and reflection for these services."""
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for service in services:
        await checks.set(service, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection(
        [*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
