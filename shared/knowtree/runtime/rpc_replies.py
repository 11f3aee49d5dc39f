"""Reads a gRPC reply as the value that HTTP gives for the same call."""

from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from knowtree.runtime.rpc import reader_of


class _Field(NamedTuple):
    read: Callable[[Any], object] | None
    is_required: bool
    has_presence: bool


def value_of(kind: Any, message: Any) -> dict[str, Any]:
    """The message as a TypedDict, as the fields of a model, or as the first of a union to fit.

    Protobuf leaves out a field that is zero, and so the contract says which of those to fill in.
    """
    given = {field.name for field, _ in message.ListFields()}
    shapes = _shapes_of(kind, message.DESCRIPTOR)
    fields = next((shape for shape in shapes if given <= shape.keys()), shapes[0])
    found: dict[str, Any] = {}
    for name, (read, is_required, has_presence) in fields.items():
        if name in given or (is_required and not has_presence):
            value = getattr(message, name)
            found[name] = value if read is None else read(value)
        elif is_required:
            found[name] = None
    return found


@cache
def _shapes_of(kind: Any, descriptor: Any) -> list[dict[str, _Field]]:
    choices = get_args(kind) if get_origin(kind) is Union else (kind,)
    return [_shape_of(choice, descriptor) for choice in choices if choice is not NoneType]


def _shape_of(kind: Any, descriptor: Any) -> dict[str, _Field]:
    if issubclass(kind, BaseModel):
        required = {name for name, field in kind.model_fields.items() if field.is_required()}
    else:
        required = kind.__required_keys__
    hints = get_type_hints(kind)
    return {
        field.name: _Field(
            _reader(hints[field.name], field), field.name in required, field.has_presence
        )
        for field in descriptor.fields
        if field.name in hints
    }


def _reader(hint: Any, field: Any) -> Callable[[Any], object] | None:
    kind = field.message_type
    if kind is None or kind.GetOptions().map_entry or kind.full_name.startswith("google."):
        return reader_of(field)
    if field.is_repeated:
        [part] = get_args(hint)
        return lambda messages: [value_of(part, message) for message in messages]
    return lambda message: value_of(hint, message)
