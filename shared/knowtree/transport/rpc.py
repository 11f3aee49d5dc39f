"""What the services' gRPC servicers share. A refusal that they raise becomes a status."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Value
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import BaseModel

from knowtree.contracts.events import EPOCH

Context = grpc.aio.ServicerContext[Any, Any]

_NESTED = {"at", "answered_at", "judged_at", "graded_at", "enrolled_at", "response", "settings"}


def fields_of(message: Message) -> dict[str, Any]:
    """The fields that are set, as they would come in JSON."""
    fields = {field.name: value for field, value in message.ListFields()}
    for name in fields.keys() & _NESTED:
        try:
            fields[name] = _plain(fields[name])
        except ValueError, OverflowError:
            fields[name] = float("nan")  # which validation refuses, naming the field
    return fields


def _plain(value: Timestamp | Value) -> object:
    if isinstance(value, Timestamp):
        return EPOCH + timedelta(0, value.seconds, value.nanos // 1000)
    return MessageToDict(value)


def unary[Query: BaseModel, Reply: Message](
    handler: Callable[[Query], Awaitable[Mapping[str, object]]],
    query: type[Query],
    message: Callable[..., Reply],
) -> Callable[[Message, Context], Awaitable[Reply]]:
    """A method whose request has the fields of a `query`."""

    async def method(request: Message, context: Context) -> Reply:
        return message(**await handler(query(**fields_of(request))))

    return method


def filled[Reply: Message](message: Callable[..., Reply], reply: Mapping[str, object]) -> Reply:
    """protobuf takes nested dictionaries, though its stubs do not say so."""
    return message(**reply)
