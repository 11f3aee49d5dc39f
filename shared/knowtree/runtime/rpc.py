"""Turns a gRPC call into a call of a handler, as the table of calls describes it."""

from collections.abc import AsyncIterator, Callable, Iterator
from datetime import timedelta
from functools import cache
from importlib import import_module
from typing import Any

import grpc
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message
from pydantic import BaseModel
from pydantic_core import to_json

from knowtree import limits
from knowtree.contracts.calls import Call
from knowtree.contracts.events import EPOCH
from knowtree.runtime.access import caller
from knowtree.runtime.documents import validated
from knowtree.runtime.http import Handler

Context = grpc.aio.ServicerContext[Any, Any]

PACKAGE = "knowtree.v1"
_FILES = {"Registry": "training"}
"""Each other service is in the file of its own name."""
_PLAIN = ("google.protobuf.Value", "google.protobuf.ListValue", "google.protobuf.Struct")


@cache
def messages_of(rpc: str) -> tuple[Any, Any]:
    """The classes of a method's request and reply."""
    service, _ = rpc.split(".")
    import_module(f"{PACKAGE}.{_FILES.get(service, service.lower())}_pb2")
    method = descriptor_pool.Default().FindMethodByName(f"{PACKAGE}.{rpc}")
    class_of = message_factory.GetMessageClass
    return class_of(method.input_type), class_of(method.output_type)


def path_of(rpc: str) -> str:
    return f"/{PACKAGE}.{rpc.replace('.', '/')}"


def fields_of(message: Message) -> dict[str, Any]:
    """The fields that are set, as they would come in JSON."""
    fields = {}
    for field, value in message.ListFields():
        read = reader_of(field)
        try:
            fields[field.name] = value if read is None else read(value)
        except ValueError, OverflowError:
            fields[field.name] = float("nan")  # which validation refuses, naming the field
    if "among_if_any" in fields:
        fields["among"] = fields.pop("among_if_any")
    return fields


@cache
def reader_of(field: Any) -> Callable[[Any], object] | None:
    """What makes a field's value plain, unless it is so already."""
    kind = field.message_type
    if kind is None:
        return list if field.is_repeated else None
    if kind.GetOptions().map_entry:
        return dict
    if kind.full_name == "google.protobuf.Timestamp":
        return lambda time: EPOCH + timedelta(0, time.seconds, time.nanos // 1000)
    read = MessageToDict if kind.full_name in _PLAIN else fields_of
    return (lambda messages: list(map(read, messages))) if field.is_repeated else read


def methods_of(call: Call, handler: Handler) -> Iterator[tuple[str, Any]]:
    """Each gRPC method of a call, with what the server is to run for it."""

    async def once(request: Any, _: Context) -> Message:
        if call.scopes:
            caller().require(*call.scopes)
        return _filled(messages_of(call.rpc)[1], await handler(_request_of(call, request)))

    async def each(batch: Any, _: Context) -> Message:
        messages, texts = (
            getattr(batch, batch.DESCRIPTOR.fields[0].name),
            getattr(batch, "json", ()),
        )
        limits.check_events(len(messages) + len(texts))
        limits.check_request(batch.ByteSize())
        results = await handler([*map(fields_of, messages), *texts])
        return _filled(messages_of(call.rpc)[1], {"results": results})

    async def single(request: Message, _: Context) -> Message:
        limits.check_request(request.ByteSize())
        [result] = await handler([fields_of(request)])
        return _filled(messages_of(call.single_rpc)[1], result)

    async def streamed(batches: AsyncIterator[Message], context: Context) -> AsyncIterator[Message]:
        async for batch in batches:
            yield await each(batch, context)

    for rpc, wrap, method in (
        (call.rpc, grpc.unary_unary_rpc_method_handler, each if call.body == "each" else once),
        (call.single_rpc, grpc.unary_unary_rpc_method_handler, single),
        (call.stream_rpc, grpc.stream_stream_rpc_method_handler, streamed),
    ):
        if rpc:
            request, reply = messages_of(rpc)
            yield rpc, wrap(method, request.FromString, reply.SerializeToString)


def _request_of(call: Call, message: Any) -> BaseModel:
    if call.body == "items":
        limits.check_items(len(message.items))
        limits.check_request(message.ByteSize())
    # A flag that is not `optional` cannot say that it is false, and HTTP's default may be true.
    flags = {
        field.name: False
        for field in message.DESCRIPTOR.fields
        if field.type == field.TYPE_BOOL and not field.has_presence
    }
    return validated(call.request, flags | fields_of(message))


def _filled(kind: type[Message], reply: Any) -> Message:
    """The reply as a message. One that has only a `file` holds bytes, or else the reply's JSON."""
    if isinstance(reply, BaseModel):
        fields = reply.model_dump(mode="json", exclude_none=True)
        return ParseDict(fields, kind(), ignore_unknown_fields=True)
    if "file" in kind.DESCRIPTOR.fields_by_name:
        reply = {"file": reply if isinstance(reply, bytes) else to_json(reply)}
    return kind(**reply)
